"""A Runge–Kutta–Nyström method takes a step of x'' = a(x). Every splitting is such a method."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from math import prod

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.rules import RightHandSide, Splitting, Tableau
from testbench.methods.trees import CONDITION_TOLERANCE, Condition
from testbench.sentences import methods as method_sentences

MAX_ORDER = 8
"""The order conditions are checked up to this order."""
COEFFICIENT_TOLERANCE = 1e-12
"""Coefficients that differ by less than this are taken to be equal."""

Tree = tuple["Tree | None", ...]
"""A Nyström tree is the tuple of its root's branches: None for a velocity, a tree for a force."""


@dataclass(frozen=True, eq=False)
class Nystrom:
    """A method that takes force i at x + c[i]·h·v + h²·Σ a[i, j]·force j.

    `c` and `a` have one more row than there are forces, which gives the new position. The new
    velocity is v + h·Σ b[j]·force j.
    """

    c: Floats
    a: Floats
    b: Floats

    @classmethod
    def from_rule(cls, rule: Splitting | Tableau) -> "Nystrom":
        """Return the method that a splitting or a Runge–Kutta method becomes on x'' = a(x)."""
        if isinstance(rule, Tableau):
            rows = np.vstack([rule.a, rule.b])
            return cls(rows.sum(axis=1), rows @ rule.a, rule.b).condensed()
        c = np.cumsum([0.0, *rule.drifts])
        b = np.array(rule.kicks, float)
        return cls(c, _splitting_coefficients(c, b), b).condensed()

    def condensed(self) -> "Nystrom":
        """Return the same method, with forces at one position merged and unused forces dropped."""
        a, b = self.a.copy(), self.b.copy()
        for i in range(len(b)):
            positions = np.column_stack([self.c, a])
            distances = np.abs(positions[:i] - positions[i]).max(axis=1)
            duplicates = np.flatnonzero(distances < COEFFICIENT_TOLERANCE)
            if len(duplicates):
                first = duplicates[0]
                a[:, first] += a[:, i]
                b[first] += b[i]
                a[:, i] = 0
                b[i] = 0
        used = np.abs(np.vstack([a, b])).max(axis=0) > COEFFICIENT_TOLERANCE
        rows = np.append(used, True)
        return Nystrom(self.c[rows], a[rows][:, used], b[used])

    @property
    def is_splitting(self) -> bool:
        """Whether the method is made of kicks and drifts, and so is symplectic."""
        expected = _splitting_coefficients(self.c, self.b)
        return np.allclose(self.a, expected, rtol=0, atol=COEFFICIENT_TOLERANCE)

    @property
    def drifts(self) -> Floats:
        """The drifts of a splitting: one before each kick, and one after the last."""
        return np.diff(self.c, prepend=0)

    def step(self, f: RightHandSide, t: float, y: Floats, h: float) -> Floats:
        """Return the state after one step from y = (x, v), where f(t, y) = (v, force)."""
        x, v = y
        forces = np.zeros(len(self.b))
        for i, (c, row) in enumerate(zip(self.c[:-1], self.a, strict=False)):
            forces[i] = f(t + c * h, np.array([x + c * h * v + h * h * row @ forces, v]))[1]
        x += self.c[-1] * h * v + h * h * self.a[-1] @ forces
        return np.array([x, v + h * self.b @ forces])

    def failure(self, tolerance: float = CONDITION_TOLERANCE) -> Condition | None:
        """Return the lowest condition from Nyström's trees that fails, or None if all hold."""
        if abs(self.c[-1] - 1) > tolerance:
            return Condition(1, method_sentences.DRIFTS_SUM_TO_ONE, float(self.c[-1]), 1)
        for order in range(1, MAX_ORDER + 1):
            # The velocity is the force integrated once, and the position is it integrated twice.
            for name, weights, tree_degree, integration_factor in (
                ("b", self.b, order - 1, order),
                ("b̄", self.a[-1], order - 2, order * (order - 1)),
            ):
                for tree in _trees(tree_degree):
                    terms = weights * self._stage_weights(tree)
                    density = _density(tree) * integration_factor
                    if not abs(terms.sum() - 1 / density) <= tolerance * max(1, abs(terms).sum()):
                        product = _format_tree(tree) if tree else None
                        formula = method_sentences.tree_condition(name, product, density)
                        return Condition(order, formula, terms.sum(), 1 / density)
        return None

    def order(self, tolerance: float = CONDITION_TOLERANCE) -> int:
        failure = self.failure(tolerance)
        return failure.order - 1 if failure else MAX_ORDER

    def _stage_weights(self, tree: Tree) -> Floats:
        """Return the elementary weight of a tree at each force."""
        factors = (
            self.c if branch is None else self.a @ self._stage_weights(branch) for branch in tree
        )
        return prod(factors, start=np.ones(len(self.c)))[:-1]


def _splitting_coefficients(c: Floats, b: Floats) -> Floats:
    """Return a[i, j] = b[j]·(c[i] − c[j]), since a kick acts through all the drifts after it."""
    return np.tril((c[:, None] - c[:-1]) * b, -1)


@cache
def _trees(degree: int) -> tuple[Tree, ...]:
    """Return every Nyström tree of this degree, in which a velocity counts 1 and a force 2."""
    branches: list[tuple[Tree | None, int]] = [(None, 1)]
    branches += [(tree, n + 2) for n in range(degree - 1) for tree in _trees(n)]

    def forests(remaining_degree: int, first: int) -> Iterator[Tree]:
        if remaining_degree == 0:
            yield ()
        for i in range(first, len(branches)):
            branch, size = branches[i]
            if size <= remaining_degree:
                yield from ((branch, *rest) for rest in forests(remaining_degree - size, i))

    return tuple(forests(degree, 0))


def _degree(tree: Tree) -> int:
    return sum(1 if branch is None else _degree(branch) + 2 for branch in tree)


def _density(tree: Tree) -> int:
    """Return the divisor that comes from integrating each force in the tree twice."""
    forces = [branch for branch in tree if branch is not None]
    return prod(_density(force) * (_degree(force) + 1) * (_degree(force) + 2) for force in forces)


def _format_tree(tree: Tree) -> str:
    """Return a tree's elementary weight as text, such as "(c*(A·1))"."""
    factors = []
    for branch in tree:
        if branch is None:
            factors.append("c")
        elif branch:
            factors.append(f"(A·{_format_tree(branch)})")
        else:
            factors.append("(A·1)")
    return factors[0] if len(factors) == 1 else f"({'*'.join(factors)})"
