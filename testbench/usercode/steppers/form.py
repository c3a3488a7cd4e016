"""How a solver is to be called, and the way that a user writes that down."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from testbench.base.errors import InputError, suggest
from testbench.usercode.steppers.results import RESULT_WORDS, Layout
from testbench.usercode.steppers.roles import (
    DERIVATIVE_ROLES,
    RHS_ROLES,
    ROLES,
    roles_for,
    unmet_requirement,
)

Container = Literal["array", "list", "float"]
"""The type as which a state is passed."""
RhsArgument = tuple[int | str, str]
"""The position or keyword of an argument of f, and its meaning: t, y, x, v, or an array `out`."""

CONTAINERS: tuple[Container, ...] = ("array", "list", "float")
"""These are tried in this order."""
EXAMPLE_FORM = "f(y, t), y0, t0, t1, n -> t, y"
"""Messages show this as the way to write a form."""
_RHS_ARGUMENT_WORDS = ("t", "y", "x", "v", "out", "_")


@dataclass(frozen=True)
class Form:
    """What each of a solver's parameters is given, and how its result is read.

    A field that is None is still to be found out.
    """

    roles: Mapping[str, str]
    """The role of each parameter, by its name."""
    constants: Mapping[str, Any] = field(default_factory=dict)
    """The value of each parameter that is given one in place of a role."""
    rhs_arguments: Sequence[RhsArgument] | None = None
    """What the solver passes to f."""
    container: Container | None = None
    counts_points: bool | None = None
    """Whether the solver's n counts the start too, and so is one more than its steps."""
    returns: Sequence[str] = ()
    """What the user says that the solver returns, if anything."""
    layout: Layout | None = None
    f2_arguments: Sequence[RhsArgument] | None = None
    """What a split solver passes to its second part."""

    def has(self, *roles: str) -> bool:
        """Return whether some parameter has any of these roles."""
        return any(role in roles for role in self.roles.values())

    @property
    def mechanical(self) -> bool:
        """Whether the solver takes positions and velocities, and not one state."""
        return self.has("x")

    @property
    def parts(self) -> tuple[str, ...]:
        """The names of a split solver's two functions. Any other solver has none."""
        name_of = {role: name for name, role in self.roles.items()}
        return (name_of["f"], name_of["f2"]) if "f2" in name_of else ()

    def arguments_of(self, role: str) -> Sequence[RhsArgument] | None:
        """Return what the solver passes to the function with this role, if that is known."""
        return self.f2_arguments if role == "f2" else self.rhs_arguments

    def with_arguments(self, role: str, arguments: Sequence[RhsArgument]) -> "Form":
        """Return the form in which the function with this role is passed these arguments."""
        if role == "f2":
            return replace(self, f2_arguments=arguments)
        return replace(self, rhs_arguments=arguments)

    def passes_to_rhs(self, meaning: str) -> bool:
        """Return whether the solver gives f, or each part, an argument with this meaning."""
        first = self.rhs_arguments or ()
        return all(meaning in dict(each).values() for each in (first, self.f2_arguments or first))

    def as_text(self, required: Sequence[str], show_container: bool = False) -> str:
        """Return the form as a user would write it, which `StatedForm.parse` reads back."""
        entries = {name: self._role_text(role, show_container) for name, role in self.roles.items()}
        entries |= {name: repr(value) for name, value in self.constants.items()}
        positional = [entries.pop(name) for name in required if name in entries]
        keywords = [f"{name}={entry}" for name, entry in entries.items()]
        text = ", ".join([*positional, *keywords])
        returns = self.layout.result_words if self.layout else self.returns
        return f"{text} -> {', '.join(returns)}" if returns else text

    def _role_text(self, role: str, show_container: bool) -> str:
        if role in (*RHS_ROLES, "f2") and (meanings := dict(self.arguments_of(role) or ())):
            count = max((key + 1 for key in meanings if isinstance(key, int)), default=0)
            arguments = [meanings.get(position, "_") for position in range(count)]
            arguments += [f"{key}={meanings[key]}" for key in meanings if isinstance(key, str)]
            return f"{role}({', '.join(arguments)})"
        if role in ("y", "x") and (show_container or self.container in ("list", "float")):
            return f"{self.container}({role})"
        return "points" if role == "n" and self.counts_points else role


@dataclass(frozen=True)
class StatedForm:
    """A form as a user wrote it, before it is matched to a solver's parameters."""

    positional: Sequence[ast.expr]
    keywords: Mapping[str, ast.expr]
    returns: Sequence[str]

    @classmethod
    def parse(cls, text: str) -> "StatedForm":
        """Return the entries of a form's text, or raise `InputError` if it can't be read."""
        arguments, _, results = text.replace("→", "->").partition("->")
        try:
            call = ast.parse(f"_({arguments.strip()})", mode="eval").body
            assert isinstance(call, ast.Call) and isinstance(call.func, ast.Name)
        except (SyntaxError, ValueError, AssertionError, RecursionError, MemoryError):
            raise InputError(f"form: can't be read. Write it as in '{EXAMPLE_FORM}'.") from None
        sole_entry = call.args[0] if len(call.args) == 1 and not call.keywords else None
        if isinstance(sole_entry, ast.Call):  # it was written with the solver's name
            call = sole_entry
        positional = sole_entry.elts if isinstance(sole_entry, ast.Tuple) else call.args
        keywords = {str(keyword.arg): keyword.value for keyword in call.keywords}
        return cls(positional, keywords, _parse_returns(results))

    def bind(self, names: Sequence[str]) -> Form:
        """Return the form for a solver whose parameters have these names, in order."""
        form = Form({}, returns=self.returns)
        entries = {**dict(zip(names, self.positional, strict=False)), **self.keywords}
        for name, entry in entries.items():
            form = _with_entry(form, name, entry)
        # A velocity tells a position from a state, and a force from f.
        has_velocity = form.has("v")
        synonyms = {"y": "x", "f": "force"} if has_velocity else {"x": "y"}
        roles = {name: synonyms.get(role, role) for name, role in form.roles.items()}
        if missing := unmet_requirement(roles.values()):
            raise InputError(f"form: needs {missing}. Write it as in '{EXAMPLE_FORM}'.")
        for role in () if has_velocity else ("f", "f2"):
            if arguments := form.arguments_of(role):
                renamed = [(key, synonyms.get(meaning, meaning)) for key, meaning in arguments]
                form = form.with_arguments(role, renamed)
        return replace(form, roles=roles)


def _with_entry(form: Form, name: str, entry: ast.expr) -> Form:
    """Return the form with what one entry, such as `h`, `list(y)` or `f(y, t)`, says added."""
    if isinstance(entry, ast.Call) and entry.args:
        called = getattr(entry.func, "id", None)
        if called in CONTAINERS:
            form = replace(form, container=called)
            entry = entry.args[0]
    if isinstance(entry, ast.Call):
        function = getattr(entry.func, "id", "")
        arguments = _parse_rhs_arguments(entry)
        if function not in DERIVATIVE_ROLES:  # those tell the time from the state at each call
            form = form.with_arguments(function, arguments)
        entry = ast.Name("force") if function == "a" else entry.func
    if not isinstance(entry, ast.Name):
        try:
            value = ast.literal_eval(entry)
        except (ValueError, TypeError):
            raise InputError(
                f"form: '{ast.unparse(entry)}' is neither a role nor a value."
            ) from None
        return replace(form, constants={**form.constants, name: value})
    if entry.id in ("n", "points"):
        counts_points = True if entry.id == "points" else None  # an n may count either
        return replace(form, roles={**form.roles, name: "n"}, counts_points=counts_points)
    if entry.id == "f1":
        return replace(form, roles={**form.roles, name: "f"})
    suggested = () if entry.id in ROLES else roles_for(entry.id)
    role = suggested[0] if suggested else _require_one_of(entry.id, ROLES)
    return replace(form, roles={**form.roles, name: role})


def _parse_rhs_arguments(call: ast.Call) -> list[RhsArgument]:
    """Return the arguments of an entry such as `f(y, t)`, leaving out any that are `_`."""
    passed: list[tuple[int | str, ast.expr]] = [*enumerate(call.args)]
    passed += [(str(keyword.arg), keyword.value) for keyword in call.keywords]
    arguments = [
        (key, _require_one_of(ast.unparse(node), _RHS_ARGUMENT_WORDS)) for key, node in passed
    ]
    return [(key, meaning) for key, meaning in arguments if meaning != "_"]


def _parse_returns(text: str) -> list[str]:
    """Return the words after a form's arrow."""
    entries = [entry.strip() for entry in text.strip(" ()").split(",")]
    return [_require_one_of(entry, [*RESULT_WORDS, "_"]) for entry in entries if entry]


def _require_one_of(word: str, allowed: Sequence[str]) -> str:
    if word not in allowed:
        raise InputError(f"form: unknown '{word}'. {suggest(word, allowed)}")
    return word
