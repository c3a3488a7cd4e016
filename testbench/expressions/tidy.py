"""Tidying clears away what differentiation leaves behind, so that people can read the result."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import ONE, ZERO, Expr, apply, multiply, nodes, number


class _Scaled(NamedTuple):
    """The product factor · rest. A plain number has `ONE` as its rest."""

    factor: float
    rest: Expr = ONE


def tidied(roots: Sequence[Expr]) -> list[Expr]:
    """Return the roots with constants worked out, and each product's numbers and signs in front."""
    scaled: dict[Expr, _Scaled] = {}
    for node in nodes(roots):
        if node.args:
            scaled[node] = _simplify(node.op, [scaled[arg] for arg in node.args])
        elif node.op == "number":
            scaled[node] = _Scaled(node.value)
        else:
            scaled[node] = _Scaled(1.0, node)
    return [_to_expression(*scaled[root]) for root in roots]


def _to_expression(factor: float, rest: Expr) -> Expr:
    if rest is ONE or factor == 0:
        return number(factor + 0.0)  # Adding zero turns -0.0 into 0.0.
    return apply("negate", rest) if factor == -1 else multiply(number(factor), rest)


def _simplify(op: str, args: list[_Scaled]) -> _Scaled:
    """Return an operation on tidied arguments, with any numerical factor taken out in front."""
    a, left = args[0]
    b, right = args[-1]
    if op == "negate":
        return _Scaled(-a, left)
    if op == "*" and math.isfinite(a * b):
        return _Scaled(0.0) if a * b == 0 else _Scaled(a * b, multiply(left, right))
    if op == "/" and b != 0 and math.isfinite(a / b):
        if right is ONE or a == 0:
            return _Scaled(a / b, left)
        return _Scaled(a / b, apply("/", left, right))
    if op == "+":
        return _simplify_sum(args[0], args[1])
    if op == "-":
        return _simplify_sum(args[0], _Scaled(-b, right))
    node = apply(op, *(_to_expression(*arg) for arg in args))
    if op == "^" and node.args[1] in (ZERO, ONE):
        return _Scaled(1.0) if b == 0 else args[0]
    if all(arg.rest is ONE for arg in args):
        value = float(evaluate([node], {})[0])
        if math.isfinite(value):
            return _Scaled(value)
    return _Scaled(1.0, node)


def _simplify_sum(first: _Scaled, second: _Scaled) -> _Scaled:
    """Return a sum, dropping a zero term, combining like terms and writing a + (−b) as a − b."""
    if first.factor == 0:
        return second
    if second.factor == 0:
        return first
    total = first.factor + second.factor
    if first.rest is second.rest and math.isfinite(total):
        return _Scaled(total) if total == 0 else _Scaled(total, first.rest)
    op = "+" if second.factor > 0 else "-"
    second_term = _to_expression(abs(second.factor), second.rest)
    return _Scaled(1.0, apply(op, _to_expression(*first), second_term))
