"""Rewriting formulas so that their Taylor series take the fewest products.

A constant factor costs nothing, and any power costs about as much as one product. So G·m/r/r/r,
with r = √s, becomes (G·m)·s^−1.5.
"""

from collections.abc import Collection
from typing import NamedTuple

from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import ONE, Expr, apply, multiply, nodes, number, symbols

MOST_MULTIPLIED = 1024
"""Whole powers up to this are products, whose series hold where the base is zero."""


class Monomial(NamedTuple):
    """factor · base^exponent, where only the base varies."""

    factor: Expr
    base: Expr = ONE
    exponent: float = 0

    @property
    def power(self) -> Expr:
        return _power(self.base, self.exponent)

    @property
    def whole(self) -> Expr:
        return multiply(self.factor, self.power)

    def to_the(self, exponent: float) -> "Monomial":
        if exponent % 1 == 0:
            factor = ONE if self.factor is ONE else apply("^", self.factor, number(exponent))
            return Monomial(factor, self.base, self.exponent * exponent)
        if self.factor is ONE and self.exponent % 1:  # √(x²) is not x, but here x is not negative
            return Monomial(ONE, self.base, self.exponent * exponent)
        return Monomial(ONE, self.whole, exponent)

    def times(self, other: "Monomial") -> "Monomial":
        factor = multiply(self.factor, other.factor)
        low, high = sorted([self, other], key=lambda each: each.exponent)
        if low.base is high.base or not (low.exponent and high.exponent):
            base = low.base if low.exponent else high.base
            return Monomial(factor, base, low.exponent + high.exponent)
        if low.exponent == -1:
            return Monomial(factor, apply("/", high.power, low.base), 1)
        return Monomial(factor, apply("*", self.power, other.power), 1)


def _power(base: Expr, exponent: float) -> Expr:
    if exponent in (-1, 0, 1):
        return apply("/", ONE, base) if exponent < 0 else base if exponent else ONE
    if exponent % 1 or not 0 < exponent <= MOST_MULTIPLIED:
        return apply("^", base, number(exponent))
    half = _power(base, exponent // 2)
    return multiply(apply("*", half, half), base if exponent % 2 else ONE)


class Gatherer:
    """Call it with a formula. What it gives back, it leaves as it is."""

    def __init__(self, varying: Collection[str]) -> None:
        self.varying = varying
        self.known: dict[Expr, Monomial] = {}

    def __call__(self, root: Expr) -> Expr:
        for node in nodes([root], lambda each: () if each in self.known else each.args):
            if node not in self.known:
                self.known[node] = found = self._monomial(node)
                self.known.setdefault(found.whole, found)
        return self.known[root].whole

    def _monomial(self, node: Expr) -> Monomial:
        args = [self.known[arg] for arg in node.args]
        if not (node.name in self.varying or any(arg.exponent for arg in args)):
            return Monomial(apply(node.op, *(arg.whole for arg in args)) if args else node)
        match node.op:
            case "symbol":
                return Monomial(ONE, node, 1)
            case "negate":
                return args[0].times(Monomial(number(-1)))
            case "*":
                return args[0].times(args[1])
            case "/":
                return args[0].times(args[1].to_the(-1))
            case "sqrt":
                return args[0].to_the(0.5)
            case "^" if not symbols(node.args[1:]):
                return args[0].to_the(float(evaluate(node.args[1:], {})[0]))
        return Monomial(ONE, apply(node.op, *(arg.whole for arg in args)), 1)
