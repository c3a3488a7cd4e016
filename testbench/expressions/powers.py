"""Formulas are rewritten here so that their Taylor series take the fewest products.

A constant factor costs nothing, and any power costs about as much as one product. So G·m/r/r/r,
with r = √s, becomes (G·m)·s^−1.5.
"""

from collections.abc import Collection
from typing import NamedTuple

from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import ONE, Expr, apply, multiply, nodes, number, symbols

MAX_MULTIPLIED_EXPONENT = 1024
"""Whole powers up to this become products, whose series are valid even where the base is zero."""


class Monomial(NamedTuple):
    """The product factor · base^exponent, where only the base varies."""

    factor: Expr
    base: Expr = ONE
    exponent: float = 0

    @property
    def power(self) -> Expr:
        return _power(self.base, self.exponent)

    @property
    def expression(self) -> Expr:
        return multiply(self.factor, self.power)

    def raised_to(self, exponent: float) -> "Monomial":
        """Return this monomial to a constant power, merging the exponents where that is valid."""
        if exponent % 1 == 0:
            factor = ONE if self.factor is ONE else apply("^", self.factor, number(exponent))
            return Monomial(factor, self.base, self.exponent * exponent)
        # In general √(x²) is not x, but a base with a fractional exponent is not negative.
        if self.factor is ONE and self.exponent % 1:
            return Monomial(ONE, self.base, self.exponent * exponent)
        return Monomial(ONE, self.expression, exponent)

    def times(self, other: "Monomial") -> "Monomial":
        """Return the product, adding the exponents if the bases agree or one side is constant."""
        factor = multiply(self.factor, other.factor)
        low, high = sorted([self, other], key=lambda monomial: monomial.exponent)
        if low.base is high.base or not (low.exponent and high.exponent):
            base = low.base if low.exponent else high.base
            return Monomial(factor, base, low.exponent + high.exponent)
        if low.exponent == -1:
            return Monomial(factor, apply("/", high.power, low.base), 1)
        return Monomial(factor, apply("*", self.power, other.power), 1)


def _power(base: Expr, exponent: float) -> Expr:
    """Return base^exponent, by repeated squaring if the exponent is a small positive integer."""
    if exponent == -1:
        return apply("/", ONE, base)
    if exponent == 0:
        return ONE
    if exponent == 1:
        return base
    if exponent % 1 or not 0 < exponent <= MAX_MULTIPLIED_EXPONENT:
        return apply("^", base, number(exponent))
    half = _power(base, exponent // 2)
    return multiply(apply("*", half, half), base if exponent % 2 else ONE)


class PowerGatherer:
    """A callable that gathers the powers and constant factors in a formula.

    Only the symbols in `varying` change with time. Gathering a result again leaves it unchanged.
    """

    def __init__(self, varying: Collection[str]) -> None:
        self.varying = varying
        self.monomials: dict[Expr, Monomial] = {}

    def __call__(self, root: Expr) -> Expr:
        for node in nodes([root], self._unvisited_args):
            if node not in self.monomials:
                monomial = self._monomial(node)
                self.monomials[node] = monomial
                self.monomials.setdefault(monomial.expression, monomial)
        return self.monomials[root].expression

    def _unvisited_args(self, node: Expr) -> tuple[Expr, ...]:
        return () if node in self.monomials else node.args

    def _monomial(self, node: Expr) -> Monomial:
        """Return a node as a monomial, given the monomials of its arguments."""
        args = [self.monomials[arg] for arg in node.args]
        if not (node.name in self.varying or any(arg.exponent for arg in args)):
            return Monomial(apply(node.op, *(arg.expression for arg in args)) if args else node)
        match node.op:
            case "symbol":
                return Monomial(ONE, node, 1)
            case "negate":
                return args[0].times(Monomial(number(-1)))
            case "*":
                return args[0].times(args[1])
            case "/":
                return args[0].times(args[1].raised_to(-1))
            case "sqrt":
                return args[0].raised_to(0.5)
            case "^" if not symbols(node.args[1:]):
                return args[0].raised_to(float(evaluate(node.args[1:], {})[0]))
        return Monomial(ONE, apply(node.op, *(arg.expression for arg in args)), 1)
