"""One step for x'' = a(x) as a Runge–Kutta–Nyström method, which every splitting is."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.rules import Splitting, Tableau
from testbench.methods.trees import TOLERANCE, Condition

MAX_ORDER = 8
SAME = 1e-12

Tree = tuple[Any, ...]
"""The tuple of its root's branches. A branch is None for a velocity, or a tree for a force."""


@dataclass(frozen=True, eq=False)
class Nystrom:
    """Force i is taken at x + c[i]·h·v + h²·Σ a[i, j]·force j. A last row is the new position."""

    c: Floats
    a: Floats
    b: Floats
    """The new velocity is v + h·Σ b[j]·force j."""

    @classmethod
    def of(cls, rule: Splitting | Tableau) -> "Nystrom":
        if isinstance(rule, Tableau):
            rows = np.vstack([rule.a, rule.b])
            return cls(rows.sum(axis=1), rows @ rule.a, rule.b).condensed()
        c, b = np.cumsum([0.0, *rule.drifts]), np.array(rule.kicks, float)
        return cls(c, _carried(c, b), b).condensed()

    def condensed(self) -> "Nystrom":
        """Forces taken at one position are one, and a force without effect is none."""
        a, b, places = self.a.copy(), self.b.copy(), np.column_stack([self.c, self.a])
        for i in range(len(b)):
            for j in np.flatnonzero(np.abs(places[:i] - places[i]).max(axis=1) < SAME)[:1]:
                a[:, j], b[j], a[:, i], b[i] = a[:, j] + a[:, i], b[j] + b[i], 0, 0
                places = np.column_stack([self.c, a])
        live = np.abs(np.vstack([a, b])).max(axis=0) > SAME
        rows = np.append(live, True)
        return Nystrom(self.c[rows], a[rows][:, live], b[live])

    @property
    def splits(self) -> bool:
        """Whether it is made of kicks and drifts, and so is symplectic."""
        return np.allclose(self.a, _carried(self.c, self.b), rtol=0, atol=SAME)

    @property
    def drifts(self) -> Floats:
        """If it splits: one before each kick, and one after the last."""
        return np.diff(self.c, prepend=0)

    def step(self, f: Any, t: float, y: Floats, h: float) -> Floats:
        (x, v), forces = y, np.zeros(len(self.b))
        for i, (c, row) in enumerate(zip(self.c[:-1], self.a, strict=False)):
            forces[i] = f(t + c * h, np.array([x + c * h * v + h * h * row @ forces, v]))[1]
        x += self.c[-1] * h * v + h * h * self.a[-1] @ forces
        return np.array([x, v + h * self.b @ forces])

    def failure(self, tolerance: float = TOLERANCE) -> Condition | None:
        """The lowest of the conditions from Nyström's trees that fails."""
        if abs(self.c[-1] - 1) > tolerance:
            return Condition(1, "that the drifts add up to 1", float(self.c[-1]), 1)
        for order in range(1, MAX_ORDER + 1):
            for name, weights, lag in ("b", self.b, 1), ("b̄", self.a[-1], 2):
                for tree in _trees(order - lag):
                    terms = weights * self._stage_weights(tree)
                    density = _density(tree) * order * (order - 1 if lag == 2 else 1)
                    if not abs(terms.sum() - 1 / density) <= tolerance * max(1, abs(terms).sum()):
                        formula = f"{name}·{_formula(tree)}" if tree else f"sum({name})"
                        wanted = f"1/{density}" if density > 1 else "1"
                        return Condition(order, f"{formula} = {wanted}", terms.sum(), 1 / density)
        return None

    def order(self, tolerance: float = TOLERANCE) -> int:
        failure = self.failure(tolerance)
        return failure.order - 1 if failure else MAX_ORDER

    def _stage_weights(self, tree: Tree) -> Floats:
        parts = (self.c if x is None else self.a @ self._stage_weights(x) for x in tree)
        return prod(parts, start=np.ones(len(self.c)))[:-1]


def _carried(c: Floats, b: Floats) -> Floats:
    """A kick moves the position for as long as it drifts afterwards."""
    return np.tril((c[:, None] - c[:-1]) * b, -1)


@cache
def _trees(degree: int) -> tuple[Tree, ...]:
    """A velocity counts 1 in the degree, and a force 2."""
    branches = [(None, 1)] + [(x, n + 2) for n in range(degree - 1) for x in _trees(n)]

    def forests(left: int, first: int) -> Iterator[Tree]:
        if left == 0:
            yield ()
        for i, (branch, size) in list(enumerate(branches))[first:]:
            if size <= left:
                yield from ((branch, *rest) for rest in forests(left - size, i))

    return tuple(forests(degree, 0))


def _degree(tree: Tree) -> int:
    return sum(1 if x is None else _degree(x) + 2 for x in tree)


def _density(tree: Tree) -> int:
    return prod(_density(x) * (_degree(x) + 1) * (_degree(x) + 2) for x in tree if x is not None)


def _formula(tree: Tree) -> str:
    factors = ["c" if x is None else f"(A·{_formula(x) if x else 1})" for x in tree]
    return factors[0] if len(factors) == 1 else f"({'*'.join(factors)})"
