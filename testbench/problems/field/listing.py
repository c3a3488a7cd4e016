"""A case's sources, solution and gradients as functions in a user's own language.

Of the user's text, only names get into it, and those as ASCII letters, digits and underscores.
"""

import re
import textwrap
import unicodedata

from testbench.base.errors import InputError, suggest
from testbench.base.names import unique
from testbench.expressions.graph import Expr, number, substitute_all, symbols
from testbench.expressions.partials import derivative
from testbench.expressions.printing import statements
from testbench.expressions.tidy import tidied
from testbench.problems.field.case import FieldCase
from testbench.problems.field.languages import LANGUAGES, Language

LONGEST_NAME = 40
"""Of a field. With what goes round it, that is within the 63 of Fortran and MATLAB."""


def listing(case: FieldCase, emit: str) -> str:
    if str(emit).lower() not in LANGUAGES:
        raise InputError(f"emit: unknown language '{emit}'. {suggest(str(emit), LANGUAGES)}")
    language = LANGUAGES[emit.lower()]
    names = _names(case, any_case=emit.lower() == "fortran")
    roots = {f"source_{names[x]}": case.sources[x] for x in case.fields}
    for field, exact in case.exact.items():
        roots[f"exact_{names[field]}"] = exact
        roots |= {f"exact_{names[field]}_{by}": derivative(exact, by) for by in case.variables}
    numbers = {name: number(value) for name, value in case.parameters.items()}
    plain = tidied(substitute_all(list(roots.values()), numbers))
    functions = "".join(
        _function(language, name, case.variables, root)
        for name, root in zip(roots, plain, strict=True)
    )
    needed = "".join(line for pattern, line in language.needs if re.search(pattern, functions))
    about = [
        language.comment.format(line) + "\n" for line in textwrap.wrap(_about(case, names), 90)
    ]
    return "".join([*about, language.head, needed, functions, language.tail])


def _ascii(name: str) -> str:
    """A Greek letter is spelt out, an accent is dropped, and any other letter is its number."""

    def spelt(letter: str) -> str:
        words = unicodedata.name(letter, "").replace("LAMDA", "LAMBDA").split()
        if words[:1] == ["GREEK"]:
            return words[-1].title() if letter.isupper() else words[-1].lower()
        return "" if unicodedata.combining(letter) else f"u{ord(letter):04x}"

    plain = unicodedata.normalize("NFKD", name)
    return re.sub("[^A-Za-z0-9_]", lambda found: spelt(found[0]), plain)[:LONGEST_NAME]


def _names(case: FieldCase, any_case: bool) -> dict[str, str]:
    """No two may give a function the same name, as u and u_x would, or u and U in Fortran."""
    fold = str.lower if any_case else str
    names: dict[str, str] = {}
    taken: set[str] = set()
    for field in sorted(case.fields, key=lambda name: (name != _ascii(name), len(name))):
        plain = _ascii(field)
        names[field] = plain + unique(fold(plain), taken, "{}_{}")[len(plain) :]
        taken |= {fold(names[field] + end) for end in ("", *(f"_{x}" for x in case.variables))}
    return names


def _about(case: FieldCase, names: dict[str, str]) -> str:
    ranges = {**case.box, **({"t": case.span} if case.span else {})}
    where = ", ".join(f"{axis} in [{low:g}, {high:g}]" for axis, (low, high) in ranges.items())
    values = ", ".join(f"{_ascii(name)} = {x!r}" for name, x in case.parameters.items())
    renamed = [
        f" Field {i} is called {names[x]}." for i, x in enumerate(case.fields, 1) if names[x] != x
    ]
    return (
        "A manufactured solution from `testbench mms`, for "
        f"{where}{f', with {values}' * bool(values)}. Each equation equals its source. Take "
        "boundary and initial values from exact_*." + "".join(renamed)
    )


def _function(language: Language, name: str, arguments: list[str], root: Expr) -> str:
    locals_, value = statements(root, language.notation)
    unused = [x for x in arguments if x not in symbols([root])]
    if unused and language.spread and root.args:
        locals_.append((f"v{len(locals_) + 1}", value))
        value = locals_[-1][0]
    body = [language.unused.format(x) for x in unused]
    names = textwrap.wrap(", ".join(local for local, _ in locals_), 70)
    body += [language.declaration.format(line.rstrip(",")) for line in names]
    body += [language.local.format(name=local, value=text) for local, text in locals_]
    return language.function.format(
        name=name,
        arguments=", ".join(map(language.argument.format, arguments)),
        body="".join(body),
        value=value + "".join(map(language.spread.format, unused)),
    )
