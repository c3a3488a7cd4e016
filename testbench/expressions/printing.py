"""Expressions as text: as users type them, or as the source of another language."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from testbench.base.errors import InputError
from testbench.expressions.graph import Expr, nodes
from testbench.expressions.operations import COMPARISONS

_SUM, _PRODUCT, _POWER, _ATOM = range(4)
LONGEST = 64
"""Characters of a sub-expression before it gets a name. Fortran's lines hold 132."""


@dataclass(frozen=True)
class Notation:
    name: str
    number: Callable[[float], str]
    forms: Mapping[str, str | None] = field(default_factory=dict)
    """By operation, with {0}, {1}, {2} for its arguments; None if the language lacks it."""
    function: str = "{name}({arguments})"
    """The form of every other function."""
    signs: Mapping[str, str] = field(default_factory=lambda: {"*": "*", "/": "/", "^": "^"})
    """Without a sign for it, a power is one of the `forms`."""
    whole_powers: bool = False
    """Whether a whole exponent has to be an integer, as for a negative base in Fortran."""


TYPED = Notation(
    "a case file",
    lambda value: "pi" if value == 3.141592653589793 else f"{value:.12g}",
    {op: f"({{0}} {op} {{1}})" for op in (*COMPARISONS, "and", "or")},
)


class _Text(NamedTuple):
    text: str
    binding: int = _ATOM

    def within(self, weakest: int) -> str:
        return self.text if self.binding >= weakest else f"({self.text})"


def typed(root: Expr, names: Mapping[Expr, str]) -> str:
    """As a user would type it, with the `names` of any definitions. A long one is cut short."""
    texts: dict[Expr, _Text] = {}
    for node in nodes([root]):
        text = _Text(names[node]) if node in names else _printed(node, texts, TYPED)
        texts[node] = text if len(text.text) < 3 * LONGEST else _Text(f"({text.text[:LONGEST]}…)")
    return texts[root].text


def statements(root: Expr, notation: Notation) -> tuple[list[tuple[str, str]], str]:
    """Each shared or long sub-expression under a name, in order, and then `root` in those names."""
    order = nodes([root])
    uses = Counter(arg for node in order for arg in node.args)
    texts: dict[Expr, _Text] = {}
    named: list[tuple[str, str]] = []

    def name(node: Expr) -> None:
        named.append((f"v{len(named) + 1}", texts[node].text))
        texts[node] = _Text(named[-1][0])

    for node in order:
        inline = [x for x in dict.fromkeys(node.args) if x.args and uses[x] == 1]
        inline.sort(key=lambda arg: len(texts[arg].text))
        while inline and len(_printed(node, texts, notation).text) > LONGEST:
            name(inline.pop())
        texts[node] = _printed(node, texts, notation)
        if node.args and uses[node] > 1:
            name(node)
    return named, texts[root].text


def _printed(node: Expr, texts: Mapping[Expr, _Text], notation: Notation) -> _Text:
    op, args = node.op, [texts[arg] for arg in node.args]
    if op == "number":
        return _Text(notation.number(node.value), _SUM if node.value < 0 else _ATOM)
    if op == "symbol":
        return _Text(node.name)
    a, b = args[0], args[-1]
    if op in ("+", "-"):
        return _Text(f"{a.text} {op} {b.within(_PRODUCT)}", _SUM)
    if op == "negate":
        return _Text(f"-{a.within(_PRODUCT)}", _SUM)
    if op in ("*", "/"):
        signed = node.args[0].op in ("number", "negate") and a.binding == _SUM
        left = a.text if signed else a.within(_PRODUCT)
        right = b.within(_PRODUCT if op == "*" and "/" not in b.text else _POWER)
        return _Text(f"{left}{notation.signs[op]}{right}", _SUM if signed else _PRODUCT)
    if op == "^" and op in notation.signs:
        power = node.args[1]
        if notation.whole_powers and power.op == "number" and power.value in range(-999, 1000):
            b = _Text(str(int(power.value)), b.binding)
        return _Text(f"{a.within(_ATOM)}{notation.signs[op]}{b.within(_ATOM)}", _POWER)
    if op == "d" and node.args[0].op == "d" and a.text.startswith("d("):
        return _Text(f"{a.text[:-1]}, {b.text})")
    if op not in notation.forms:
        return _Text(notation.function.format(name=op, arguments=", ".join(x.text for x in args)))
    if (form := notation.forms[op]) is None:
        raise InputError(f"{notation.name} has no function {op}(). Write the case without it.")
    return _Text(form.format(*(arg.within(_ATOM) for arg in args)))
