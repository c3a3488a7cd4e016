"""This module prints a case's sources, solution and gradients as functions in a user's language.

Of the user's text, only names get into it, and those as ASCII letters, digits and underscores.
"""

import re
import textwrap
import unicodedata
from collections.abc import Collection

from testbench.base.errors import InputError, suggest
from testbench.base.names import unique
from testbench.expressions.graph import Expr, number, substitute_all, symbol
from testbench.expressions.partials import derivative
from testbench.expressions.tidy import tidied
from testbench.problems.field.body import Body
from testbench.problems.field.case import FieldCase
from testbench.problems.field.languages import LANGUAGES, Language

MAX_NAME_LENGTH = 40
"""A field's name is cut to this, so that its functions' fit the 63 of Fortran and MATLAB."""
MAX_VARIABLE_LENGTH = 10
"""A coordinate's name is cut to this, for the same reason."""


def listing(case: FieldCase, emit: str) -> str:
    """Return source code in the language `emit`, with the parameters' values written in."""
    if str(emit).lower() not in LANGUAGES:
        raise InputError(f"emit: unknown language '{emit}'. {suggest(str(emit), LANGUAGES)}")
    language = LANGUAGES[emit.lower()]
    suffixes = _variable_identifiers(case)
    names = _field_identifiers(case, suffixes.values(), ignore_case=emit.lower() == "fortran")
    roots = {f"source_{names[field]}": case.sources[field] for field in case.fields}
    for field, exact in case.exact.items():
        roots[f"exact_{names[field]}"] = exact
        roots |= {
            f"exact_{names[field]}_{suffix}": derivative(exact, by)
            for by, suffix in suffixes.items()
        }
    arguments = {variable: _argument(suffix) for variable, suffix in suffixes.items()}
    replacements = {name: number(value) for name, value in case.parameters.items()}
    replacements |= {variable: symbol(argument) for variable, argument in arguments.items()}
    formulas = tidied(substitute_all(list(roots.values()), replacements))
    functions = "".join(
        _function_source(language, name, [*arguments.values()], root)
        for name, root in zip(roots, formulas, strict=True)
    )
    preamble = "".join(
        line for pattern, line in language.optional_head if re.search(pattern, functions)
    )
    header = [
        language.comment.format(line) + "\n"
        for line in textwrap.wrap(_header_text(case, names), 90)
    ]
    return "".join([*header, language.head, preamble, functions, language.tail])


def _to_ascii(name: str) -> str:
    """Return a name with Greek letters spelt out, accents dropped, and other letters numbered."""

    def spelt(letter: str) -> str:
        name_parts = unicodedata.name(letter, "").replace("LAMDA", "LAMBDA").split()
        if name_parts[:1] == ["GREEK"]:
            return name_parts[-1].title() if letter.isupper() else name_parts[-1].lower()
        return "" if unicodedata.combining(letter) else f"u{ord(letter):04x}"

    plain = unicodedata.normalize("NFKD", name)
    return re.sub("[^A-Za-z0-9_]", lambda match: spelt(match[0]), plain)[:MAX_NAME_LENGTH]


def _variable_identifiers(case: FieldCase) -> dict[str, str]:
    """Return an identifier for each coordinate and for t, which differ even in Fortran."""
    names: dict[str, str] = {}
    for variable in sorted(case.variables, key=lambda name: name != "t"):
        plain = _to_ascii(variable)[:MAX_VARIABLE_LENGTH]
        plain = plain if plain[:1].isalpha() else f"c{plain}"
        taken = {name.lower() for name in names.values()}
        names[variable] = plain + unique(plain.lower(), taken, "{}_{}")[len(plain) :]
    return {variable: names[variable] for variable in case.variables}


def _argument(identifier: str) -> str:
    """Return a name for an argument that is no keyword, function or local name in any language."""
    return identifier if re.fullmatch("(?![fFvV])[A-Za-z][0-9]?", identifier) else f"{identifier}_"


def _field_identifiers(
    case: FieldCase, variables: Collection[str], ignore_case: bool
) -> dict[str, str]:
    """Return an identifier for each field, such that no two give a function the same name.

    Otherwise u and u_x would clash, as would u and U in Fortran.
    """
    fold = str.lower if ignore_case else str
    names: dict[str, str] = {}
    taken: set[str] = set()
    for field in sorted(case.fields, key=lambda name: (name != _to_ascii(name), len(name))):
        plain = _to_ascii(field)
        names[field] = plain + unique(fold(plain), taken, "{}_{}")[len(plain) :]
        taken |= {
            fold(names[field] + suffix)
            for suffix in ("", *(f"_{variable}" for variable in variables))
        }
    return names


def _header_text(case: FieldCase, names: dict[str, str]) -> str:
    """Return the opening comment, which gives the box, the parameters and any renamed field."""
    ranges = {**case.box, **({"t": case.span} if case.span else {})}
    where = ", ".join(
        f"{_to_ascii(axis)} in [{low:g}, {high:g}]" for axis, (low, high) in ranges.items()
    )
    values = ", ".join(f"{_to_ascii(name)} = {value!r}" for name, value in case.parameters.items())
    if values:
        where += f", with {values}"
    renamed = "".join(
        f" Field {i} is called {names[field]}."
        for i, field in enumerate(case.fields, 1)
        if names[field] != field
    )
    return (
        f"A manufactured solution from `testbench mms`, for {where}. Each equation equals its "
        f"source. Take boundary and initial values from exact_*.{renamed}"
    )


def _function_source(language: Language, name: str, arguments: list[str], root: Expr) -> str:
    """Return the source of one function of `arguments`, which computes `root`."""
    body = Body(root, language, arguments)
    unused = [argument for argument in arguments if argument not in body.arguments]
    if unused and language.broadcast and root.args and not body.value.isidentifier():
        body.name_value()
    lines = [language.unused.format(argument) for argument in unused]
    names = textwrap.wrap(", ".join(body.names), 70)
    lines += [language.declaration.format(line.rstrip(",")) for line in names]
    return language.function.format(
        name=name,
        arguments=", ".join(map(language.argument.format, arguments)),
        body="".join(f"    {line}\n" for line in [*lines, *body.lines] if line),
        value=body.value + "".join(map(language.broadcast.format, unused)),
    )
