"""Expressions are printed here as users type them, or as the source of another language."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from testbench.base.errors import InputError
from testbench.expressions.graph import Expr, nodes
from testbench.expressions.operations import COMPARISONS

# These are the levels of precedence, from the loosest to the tightest.
_SUM, _PRODUCT, _POWER, _ATOM = range(4)
MAX_INLINE_LENGTH = 64
"""A sub-expression of more characters gets a name, since a line of Fortran holds only 132."""
MAX_QUOTED_LENGTH = 3 * MAX_INLINE_LENGTH
"""In a formula that is shown to a user, a sub-expression this long is cut short."""


@dataclass(frozen=True)
class Notation:
    """How one language writes numbers, operators and functions."""

    name: str
    number: Callable[[float], str]
    forms: Mapping[str, str | None] = field(default_factory=dict)
    """Each operation's form, with {0}, {1}, {2} as arguments, or None if the language lacks it."""
    function: str = "{name}({arguments})"
    """The form of every other function."""
    signs: Mapping[str, str] = field(default_factory=lambda: {"*": "*", "/": "/", "^": "^"})
    """The signs for *, / and ^. In a language with no sign for it, ^ is one of the `forms`."""
    whole_powers: bool = False
    """Whether a whole exponent has to be an integer, as for a negative base in Fortran."""


CASE_FILE_NOTATION = Notation(
    "a case file",
    lambda value: "pi" if value == math.pi else f"{value:.12g}",
    {op: f"({{0}} {op} {{1}})" for op in (*COMPARISONS, "and", "or")},
)


class Text(NamedTuple):
    """A printed expression, with the precedence of its outermost operator."""

    text: str
    precedence: int = _ATOM

    def bracketed_below(self, min_precedence: int) -> str:
        """Return the text, in brackets if it binds more loosely than `min_precedence`."""
        return self.text if self.precedence >= min_precedence else f"({self.text})"


def format_formula(root: Expr, names: Mapping[Expr, str]) -> str:
    """Return a formula as a user would type it, using the `names` of any definitions."""
    texts: dict[Expr, Text] = {}
    for node in nodes([root]):
        text = Text(names[node]) if node in names else format_node(node, texts, CASE_FILE_NOTATION)
        if len(text.text) >= MAX_QUOTED_LENGTH:
            text = Text(f"({text.text[:MAX_INLINE_LENGTH]}…)")
        texts[node] = text
    return texts[root].text


def format_node(node: Expr, texts: Mapping[Expr, Text], notation: Notation) -> Text:
    """Return the text of one node, given the texts of its arguments."""
    op = node.op
    args = [texts[arg] for arg in node.args]
    if op == "number":
        return Text(notation.number(node.value), _SUM if node.value < 0 else _ATOM)
    if op == "symbol":
        return Text(node.name)
    a, b = args[0], args[-1]
    if op in ("+", "-"):
        return Text(f"{a.text} {op} {b.bracketed_below(_PRODUCT)}", _SUM)
    if op == "negate":
        return Text(f"-{a.bracketed_below(_PRODUCT)}", _SUM)
    if op in ("*", "/"):
        starts_with_sign = node.args[0].op in ("number", "negate") and a.precedence == _SUM
        left = a.text if starts_with_sign else a.bracketed_below(_PRODUCT)
        right = b.bracketed_below(_PRODUCT if op == "*" and "/" not in b.text else _POWER)
        return Text(f"{left}{notation.signs[op]}{right}", _SUM if starts_with_sign else _PRODUCT)
    if op == "^" and op in notation.signs:
        exponent = node.args[1]
        is_small_integer = exponent.op == "number" and exponent.value in range(-999, 1000)
        if notation.whole_powers and is_small_integer:
            b = Text(str(int(exponent.value)), b.precedence)
        return Text(
            f"{a.bracketed_below(_ATOM)}{notation.signs[op]}{b.bracketed_below(_ATOM)}", _POWER
        )
    if op == "d" and node.args[0].op == "d" and a.text.startswith("d("):
        # d(d(u, x), y) is written as d(u, x, y).
        return Text(f"{a.text[:-1]}, {b.text})")
    if op not in notation.forms:
        arguments = ", ".join(arg.text for arg in args)
        return Text(notation.function.format(name=op, arguments=arguments))
    form = notation.forms[op]
    if form is None:
        raise InputError(f"{notation.name} has no function {op}(). Write the case without it.")
    return Text(form.format(*(arg.bracketed_below(_ATOM) for arg in args)))
