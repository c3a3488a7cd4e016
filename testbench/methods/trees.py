"""Butcher's rooted-tree conditions give the order of a Runge–Kutta method from its coefficients.

A tree is the tuple of its root's children. Where the stage times c are not the row sums of A, a
leaf may also be `TIME`, which gives the further conditions for equations that depend on t.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.sentences import methods as method_sentences

MAX_ORDER = 12
"""The order conditions are checked up to this order."""
CONDITION_TOLERANCE = 1e-9
"""This is relative to the terms of a condition, so coefficients need about ten digits."""
STAGE_ORDER_TOLERANCE = 1e-9
"""This is the absolute tolerance on the conditions for the stage order."""
TIME = ("t",)
"""This leaf stands for a derivative of f with respect to t."""

Tree = tuple[Any, ...]


@dataclass(frozen=True)
class Condition:
    """An order condition that does not hold."""

    order: int
    formula: str
    """The condition as text, such as `b·(c*(A·c)) = 1/8`, where * is entry by entry."""
    value: float
    """The value of the left-hand side."""
    required_value: float

    def __str__(self) -> str:
        return method_sentences.order_condition_fails(self.order, self.formula, self.value)


@cache
def trees(order: int, timed: bool = False) -> tuple[Tree, ...]:
    """Return every rooted tree with `order` vertices, including `TIME` leaves if `timed`."""
    branches: list[tuple[Tree, int]] = [(TIME, 1)] if timed else []
    branches += [(tree, size) for size in range(1, order) for tree in trees(size, timed)]

    def forests(vertices: int, first: int) -> Iterator[Tree]:
        if vertices == 0:
            yield ()
        for i in range(first, len(branches)):
            branch, size = branches[i]
            if size > vertices:
                break
            yield from ((branch, *rest) for rest in forests(vertices - size, i))

    return tuple(forests(order - 1, 0))


def first_failure(
    a: Floats,
    b: Floats,
    c: Floats,
    up_to: int = MAX_ORDER,
    tolerance: float = CONDITION_TOLERANCE,
    gamma: Floats | None = None,
) -> Condition | None:
    """Return the lowest order condition that fails, or None if all hold up to order `up_to`.

    `gamma` is the Γ of a Rosenbrock method, which adds to A at each vertex that has one child.
    """
    timed = not np.allclose(a.sum(axis=1), c, rtol=0, atol=tolerance)
    a_and_abs = np.array([a, np.abs(a)])
    unbranched = a_and_abs if gamma is None else a_and_abs + np.array([gamma, np.abs(gamma)])
    c_and_abs = np.array([c, np.abs(c)])

    @cache
    def weights(tree: Tree) -> Floats:
        """Return a tree's stage weights, and in a second row their values if nothing cancelled."""
        matrices = unbranched if len(tree) == 1 else a_and_abs
        factors = [
            c_and_abs if child == TIME else np.einsum("kij,kj->ki", matrices, weights(child))
            for child in tree
        ]
        return prod(factors, start=np.ones_like(c_and_abs))

    for order in range(1, up_to + 1):
        for tree in trees(order, timed):
            value = b @ weights(tree)[0]
            scale = np.abs(b) @ weights(tree)[1]
            density = _density(tree)
            if not abs(value - 1 / density) <= tolerance * scale:
                product = _format_tree(tree, timed, gamma is not None) if tree else None
                formula = method_sentences.tree_condition("b", product, density)
                return Condition(order, formula, float(value), 1 / density)
    return None


def attained_order(a: Floats, b: Floats, c: Floats, tolerance: float = CONDITION_TOLERANCE) -> int:
    """Return the highest order, up to `MAX_ORDER`, whose conditions all hold."""
    failure = first_failure(a, b, c, tolerance=tolerance)
    return failure.order - 1 if failure else MAX_ORDER


def stage_order(a: Floats, c: Floats) -> int:
    """Return the stage order: the largest q for which A·c^(k−1) = c^k/k holds for all k ≤ q."""
    for k in range(1, MAX_ORDER + 1):
        if not np.allclose(a @ c ** (k - 1), c**k / k, atol=STAGE_ORDER_TOLERANCE):
            return k - 1
    return MAX_ORDER


@cache
def _vertex_count(tree: Tree) -> int:
    return 1 if tree == TIME else 1 + sum(map(_vertex_count, tree))


@cache
def _density(tree: Tree) -> int:
    """Return Butcher's γ: the tree's number of vertices times the densities of its children."""
    return 1 if tree == TIME else _vertex_count(tree) * prod(map(_density, tree))


def _format_tree(tree: Tree, timed: bool, rosenbrock: bool) -> str:
    """Return a tree's stage weights as text, such as "(c*(A·c))"."""
    matrix = "(A + Γ)" if rosenbrock and len(tree) == 1 else "A"
    leaves = {TIME: "c", (): f"({matrix}·1)" if timed or matrix != "A" else "c"}
    factors = [
        leaves.get(child) or f"({matrix}·{_format_tree(child, timed, rosenbrock)})"
        for child in tree
    ]
    return factors[0] if len(factors) == 1 else f"({'*'.join(factors)})"
