"""How a solver is to be called, and the way that a user writes that down."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from testbench.base.errors import InputError, suggest
from testbench.usercode.steppers.results import RESULTS, Layout
from testbench.usercode.steppers.roles import FUNCTIONS, ROLES, lacking, roles_for

CONTAINERS = ("array", "list", "float")
_ARGUMENTS = ("t", "y", "x", "v", "out", "_")
EXAMPLE = "f(y, t), y0, t0, t1, n -> t, y"
Argument = tuple[int | str, str]
"""Of f: its place or keyword, and whether it is t, y, x, v, or the array to write `out` to."""


@dataclass(frozen=True)
class Form:
    """What is None or empty is still to be found out."""

    roles: Mapping[str, str]
    """By the name of the parameter."""
    constants: Mapping[str, Any] = field(default_factory=dict)
    arguments: Sequence[Argument] | None = None
    container: str = ""
    """What a state is passed as."""
    points: bool | None = None
    """Its n counts the start too."""
    returns: Sequence[str] = ()
    layout: Layout | None = None

    def has(self, *roles: str) -> bool:
        """Any of these."""
        return any(role in roles for role in self.roles.values())

    @property
    def mechanical(self) -> bool:
        return self.has("x")

    def gives_f(self, what: str) -> bool:
        return any(kind == what for _, kind in self.arguments or ())

    def written(self, required: Sequence[str], in_full: bool = False) -> str:
        """As a `Statement` reads it."""
        words = {name: self._word(role, in_full) for name, role in self.roles.items()}
        words |= {name: repr(value) for name, value in self.constants.items()}
        given = [words.pop(name) for name in required if name in words]
        given += [f"{name}={word}" for name, word in words.items()]
        returns = self.layout.words if self.layout else self.returns
        return ", ".join(given) + f" -> {', '.join(returns)}" * bool(returns)

    def _word(self, role: str, in_full: bool) -> str:
        if role in FUNCTIONS and self.arguments:
            kinds = dict(self.arguments)
            places = range(max((x + 1 for x in kinds if isinstance(x, int)), default=0))
            words = [kinds.get(i, "_") for i in places]
            words += [f"{name}={kind}" for name, kind in kinds.items() if isinstance(name, str)]
            return f"{role}({', '.join(words)})"
        if role in ("y", "x") and (in_full or self.container not in ("", "array")):
            return f"{self.container}({role})"
        return "points" if role == "n" and self.points else role


@dataclass(frozen=True)
class Statement:
    """A form as a user wrote it."""

    entries: Sequence[ast.expr]
    named: Mapping[str, ast.expr]
    returns: Sequence[str]

    @classmethod
    def of(cls, text: str) -> "Statement":
        given, _, returned = text.replace("→", "->").partition("->")
        try:
            call = ast.parse(f"_({given.strip()})", mode="eval").body
            assert isinstance(call, ast.Call) and isinstance(call.func, ast.Name)
        except (SyntaxError, ValueError, AssertionError, RecursionError, MemoryError):
            raise InputError(f"form: can't be read. Write it as in '{EXAMPLE}'.") from None
        whole = call.args[0] if len(call.args) == 1 and not call.keywords else None
        call = whole if isinstance(whole, ast.Call) else call  # with the solver's name
        entries = whole.elts if isinstance(whole, ast.Tuple) else call.args
        return cls(entries, {str(x.arg): x.value for x in call.keywords}, _returns(returned))

    def form(self, names: Sequence[str]) -> Form:
        """`names` are the solver's parameters, in order."""
        found: dict[str, Any] = {"roles": {}, "constants": {}, "returns": self.returns}
        for name, node in {**dict(zip(names, self.entries, strict=False)), **self.named}.items():
            _note(name, node, found)
        # A velocity tells a position from a state, and a force from f.
        paired = "v" in found["roles"].values()
        swaps = {"y": "x", "f": "force"} if paired else {"x": "y"}
        found["roles"] = {name: swaps.get(role, role) for name, role in found["roles"].items()}
        if missing := lacking(found["roles"].values()):
            raise InputError(f"form: needs {missing}. Write it as in '{EXAMPLE}'.")
        if found.get("arguments") and not paired:
            found["arguments"] = [(at, swaps.get(x, x)) for at, x in found["arguments"]]
        return Form(**found)


def _note(name: str, node: ast.expr, found: dict[str, Any]) -> None:
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") in CONTAINERS and node.args:
        found["container"], node = getattr(node.func, "id", ""), node.args[0]
    if isinstance(node, ast.Call):
        passed = [*enumerate(node.args), *((str(x.arg), x.value) for x in node.keywords)]
        kinds = [(place, _known(ast.unparse(x), _ARGUMENTS)) for place, x in passed]
        found["arguments"], node = [x for x in kinds if x[1] != "_"], node.func
        if getattr(node, "id", "") == "a":
            node = ast.Name("force")
    if not isinstance(node, ast.Name):
        try:
            found["constants"][name] = ast.literal_eval(node)
        except (ValueError, TypeError):
            raise InputError(
                f"form: '{ast.unparse(node)}' is neither a role nor a value."
            ) from None
    elif node.id in ("n", "points"):
        found["roles"][name], found["points"] = "n", node.id == "points" or None
    else:
        usual = () if node.id in ROLES else roles_for(node.id)
        found["roles"][name] = usual[0] if usual else _known(node.id, ROLES)


def _returns(text: str) -> list[str]:
    words = [word.strip() for word in text.strip(" ()").split(",") if word.strip()]
    return [_known(word, [*RESULTS, "_"]) for word in words]


def _known(word: str, words: Sequence[str]) -> str:
    if word not in words:
        raise InputError(f"form: unknown '{word}'. {suggest(word, words)}")
    return word
