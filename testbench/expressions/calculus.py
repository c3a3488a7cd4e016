"""These functions give an expression's derivatives, the size of its terms, and its round-off."""

from collections.abc import Mapping, Sequence
from functools import reduce

from testbench.base.errors import InputError
from testbench.expressions.graph import ONE, ZERO, Expr, add, apply, multiply, nodes, number
from testbench.expressions.operations import OPERATIONS_AND_TABLE
from testbench.expressions.parser import fill


def differentiate(roots: Sequence[Expr], rates: Mapping[str, Expr]) -> list[Expr]:
    """Return each root's derivative when the named symbols change at `rates`, in forward mode.

    `{"x": ONE}` gives the partial derivative by x. The result is about as large as the roots.
    """
    tangents: dict[Expr, Expr] = {}
    for node in nodes(roots):
        if not node.args:
            tangents[node] = rates.get(node.name, ZERO)
        elif all(tangents[arg] is ZERO for arg in node.args):
            tangents[node] = ZERO
        elif node.op == "where":
            # The chain rule would multiply in the branch not taken, which may be NaN.
            condition, if_true, if_false = node.args
            tangents[node] = apply("where", condition, tangents[if_true], tangents[if_false])
        else:
            terms = [
                multiply(partial_derivative(node, i), tangents[arg])
                for i, arg in enumerate(node.args)
                if tangents[arg] is not ZERO
            ]
            tangents[node] = reduce(add, terms)
    return [tangents[root] for root in roots]


def partial_derivative(node: Expr, index: int) -> Expr:
    """Return the derivative of one operation with respect to its argument number `index`."""
    formula = OPERATIONS_AND_TABLE[node.op].partials[index]
    if formula is None:
        raise InputError(f"argument {index + 1} of {node.op}() must be constant.")
    if node.op == "table":
        order = node.args[2].value
        # A negative order asks for `PARITY` or `POSITION`, which are treated as constants.
        return ZERO if order < 0 else apply("table", *node.args[:2], number(order + 1))
    if node.op == "^" and index == 0 and node.args[1].op == "number":
        base, exponent = node.args
        simple_powers: dict[float, Expr] = {0: ZERO, 1: ONE, 2: base}
        if exponent.value in simple_powers:
            return multiply(exponent, simple_powers[exponent.value])
        return multiply(exponent, apply("^", base, number(exponent.value - 1)))
    return fill(formula, *node.args)


def magnitude(root: Expr) -> Expr:
    """Return an expression for the size that `root` would have if none of its terms cancelled."""
    sizes: dict[Expr, Expr] = {}
    for node in nodes([root]):
        arg_sizes = [sizes[arg] for arg in node.args]
        if node.op in ("+", "-"):
            sizes[node] = apply("+", *arg_sizes)
        elif node.op == "*":
            sizes[node] = apply("*", *arg_sizes)
        elif node.op == "/":
            sizes[node] = apply("/", arg_sizes[0], apply("abs", node.args[1]))
        elif node.op == "negate":
            sizes[node] = arg_sizes[0]
        else:
            sizes[node] = apply("abs", node)
    return sizes[root]


def round_off(root: Expr) -> Expr:
    """Return a first-order bound on the rounding error of `root`, in units of the machine epsilon.

    The bound on w = g(a, b, ...) is |w| + |∂g/∂a|·bound(a) + |∂g/∂b|·bound(b) + ..., where numbers
    and exponents are taken to be exact.
    """
    bounds: dict[Expr, Expr] = {}
    for node in nodes([root]):
        if node.op == "number":
            bounds[node] = ZERO
        elif node.op == "where":
            condition, if_true, if_false = node.args
            bounds[node] = apply("where", condition, bounds[if_true], bounds[if_false])
        else:
            inherited = [
                multiply(apply("abs", partial_derivative(node, i)), bounds[arg])
                for i, arg in enumerate(node.args)
                if OPERATIONS_AND_TABLE[node.op].partials[i] not in (None, "0")
                and not (node.op == "^" and i == 1)
            ]
            bounds[node] = reduce(add, inherited, apply("abs", node))
    return bounds[root]
