"""Derivatives of expressions, the size of their terms, and their round-off."""

from collections.abc import Mapping, Sequence
from functools import reduce

from testbench.base.errors import InputError
from testbench.expressions.graph import ONE, ZERO, Expr, add, apply, multiply, nodes, number
from testbench.expressions.operations import WITH_TABLES
from testbench.expressions.parser import fill


def differentiate(roots: Sequence[Expr], rates: Mapping[str, Expr]) -> list[Expr]:
    """How fast each root changes when the named symbols change at `rates` (forward mode).

    `{"x": ONE}` gives the partial derivative by x. The result is about as large as the roots.
    """
    rate: dict[Expr, Expr] = {}
    for node in nodes(roots):
        if not node.args:
            rate[node] = rates.get(node.name, ZERO)
        elif all(rate[arg] is ZERO for arg in node.args):
            rate[node] = ZERO
        elif node.op == "where":  # not by the chain rule: the branch not taken may be NaN
            rate[node] = apply("where", node.args[0], rate[node.args[1]], rate[node.args[2]])
        else:
            moving = [i for i, arg in enumerate(node.args) if rate[arg] is not ZERO]
            rate[node] = reduce(
                add, (multiply(partial_derivative(node, i), rate[node.args[i]]) for i in moving)
            )
    return [rate[root] for root in roots]


def partial_derivative(node: Expr, index: int) -> Expr:
    formula = WITH_TABLES[node.op].partials[index]
    if formula is None:
        raise InputError(f"argument {index + 1} of {node.op}() must be constant.")
    if node.op == "table":
        order = node.args[2].value
        return ZERO if order < 0 else apply("table", *node.args[:2], number(order + 1))
    if node.op == "^" and index == 0 and node.args[1].op == "number":
        base, exponent = node.args
        lowered = {0: ZERO, 1: ONE, 2: base}.get(exponent.value)  # type: ignore[call-overload]
        return multiply(exponent, lowered or apply("^", base, number(exponent.value - 1)))
    return fill(formula, *node.args)


def magnitude(root: Expr) -> Expr:
    """What `root` would be if none of its terms cancelled."""
    size: dict[Expr, Expr] = {}
    for node in nodes([root]):
        args = [size[arg] for arg in node.args]
        if node.op in ("+", "-", "*"):
            size[node] = apply("*" if node.op == "*" else "+", *args)
        elif node.op == "/":
            size[node] = apply("/", args[0], apply("abs", node.args[1]))
        else:
            size[node] = args[0] if node.op == "negate" else apply("abs", node)
    return size[root]


def round_off(root: Expr) -> Expr:
    """A first-order bound on the rounding error of `root`, in units of the machine epsilon."""
    bound: dict[Expr, Expr] = {}
    for node in nodes([root]):
        if node.op == "number":
            bound[node] = ZERO
        elif node.op == "where":
            bound[node] = apply("where", node.args[0], bound[node.args[1]], bound[node.args[2]])
        else:
            inherited = [
                multiply(apply("abs", partial_derivative(node, i)), bound[arg])
                for i, arg in enumerate(node.args)
                if WITH_TABLES[node.op].partials[i] not in (None, "0")
                and not (node.op == "^" and i == 1)
            ]
            bound[node] = reduce(add, inherited, apply("abs", node))
    return bound[root]
