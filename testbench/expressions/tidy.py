"""Clearing away what differentiating leaves behind, so that people can read the result."""

import math
from collections.abc import Sequence

from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import ONE, ZERO, Expr, apply, multiply, nodes, number


def tidied(roots: Sequence[Expr]) -> list[Expr]:
    """Constants are worked out, and a product's numbers and signs come together in front."""
    new: dict[Expr, tuple[float, Expr]] = {}  # a factor, and what it multiplies
    for node in nodes(roots):
        if node.args:
            new[node] = _operation(node.op, [new[arg] for arg in node.args])
        else:
            new[node] = (node.value, ONE) if node.op == "number" else (1.0, node)
    return [_whole(*new[root]) for root in roots]


def _whole(factor: float, rest: Expr) -> Expr:
    if rest is ONE or factor == 0:
        return number(factor + 0.0)
    return apply("negate", rest) if factor == -1 else multiply(number(factor), rest)


def _operation(op: str, args: list[tuple[float, Expr]]) -> tuple[float, Expr]:
    (a, left), (b, right) = args[0], args[-1]
    if op == "negate":
        return -a, left
    if op == "*" and math.isfinite(a * b):
        return (a * b, multiply(left, right)) if a * b else (0.0, ONE)
    if op == "/" and b and math.isfinite(a / b):
        return a / b, left if right is ONE or not a else apply("/", left, right)
    if op in ("+", "-"):
        b *= -1 if op == "-" else 1
        if not (a and b):
            return (a, left) if a else (b, right)
        if left is right and math.isfinite(a + b):
            return a + b, left if a + b else ONE
        return 1.0, apply("+" if b > 0 else "-", _whole(a, left), _whole(abs(b), right))
    node = apply(op, *(_whole(*arg) for arg in args))
    if op == "^" and node.args[1] in (ZERO, ONE):
        return (a, left) if b else (1.0, ONE)
    constant = all(rest is ONE for _, rest in args)
    if constant and math.isfinite(value := float(evaluate([node], {})[0])):
        return value, ONE
    return 1.0, node
