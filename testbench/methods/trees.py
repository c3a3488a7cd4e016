"""Butcher's rooted-tree conditions: the order of a Runge–Kutta method from its coefficients.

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

MAX_ORDER = 12
TOLERANCE = 1e-9
"""Relative to the terms of a condition, so coefficients need about ten digits."""
TIME = ("t",)

Tree = tuple[Any, ...]


@dataclass(frozen=True)
class Condition:
    """An order condition that does not hold."""

    order: int
    formula: str
    """Such as `b·(c*(A·c)) = 1/8`, where * is entry by entry."""
    value: float
    wanted: float

    def __str__(self) -> str:
        return f"the order-{self.order} condition {self.formula} fails: it gives {self.value:.12g}"


@cache
def trees(order: int, timed: bool = False) -> tuple[Tree, ...]:
    """Every rooted tree with `order` vertices."""
    branches = [(TIME, 1)] * timed + [(t, n) for n in range(1, order) for t in trees(n, timed)]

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
    a: Floats, b: Floats, c: Floats, up_to: int = MAX_ORDER, tolerance: float = TOLERANCE
) -> Condition | None:
    """The lowest order condition that fails, if any does up to order `up_to`."""
    timed = not np.allclose(a.sum(axis=1), c, rtol=0, atol=tolerance)
    both_a, both_c = np.array([a, np.abs(a)]), np.array([c, np.abs(c)])

    @cache
    def weights(tree: Tree) -> Floats:
        """The stage weights of a tree, and below them what they would be with no cancelling."""
        factors = [
            both_c if child == TIME else np.einsum("kij,kj->ki", both_a, weights(child))
            for child in tree
        ]
        return prod(factors, start=np.ones_like(both_c))

    for order in range(1, up_to + 1):
        for tree in trees(order, timed):
            value, size = b @ weights(tree)[0], np.abs(b) @ weights(tree)[1]
            density = _density(tree)
            if not abs(value - 1 / density) <= tolerance * size:
                wanted = f"1/{density}" if density > 1 else "1"
                formula = f"b·{_formula(tree, timed)}" if tree else "sum(b)"
                return Condition(order, f"{formula} = {wanted}", float(value), 1 / density)
    return None


def attained_order(a: Floats, b: Floats, c: Floats, tolerance: float = TOLERANCE) -> int:
    failure = first_failure(a, b, c, tolerance=tolerance)
    return failure.order - 1 if failure else MAX_ORDER


def stage_order(a: Floats, c: Floats) -> int:
    """The degree of the polynomials that every stage follows exactly."""
    order = 0
    while order < MAX_ORDER and np.allclose(
        a @ c**order, c ** (order + 1) / (order + 1), atol=1e-9
    ):
        order += 1
    return order


@cache
def _size(tree: Tree) -> int:
    return 1 if tree == TIME else 1 + sum(map(_size, tree))


@cache
def _density(tree: Tree) -> int:
    return 1 if tree == TIME else _size(tree) * prod(map(_density, tree))


def _formula(tree: Tree, timed: bool) -> str:
    leaves = {TIME: "c", (): "(A·1)" if timed else "c"}
    factors = [leaves.get(child) or f"(A·{_formula(child, timed)})" for child in tree]
    return factors[0] if len(factors) == 1 else f"({'*'.join(factors)})"
