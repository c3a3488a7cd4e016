"""The Itô–Taylor expansion of one step, and increments on which a mean is found by quadrature."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from testbench.base.arrays import Floats
from testbench.expressions.calculus import differentiate
from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import ONE, Expr, add, multiply, number
from testbench.problems.sde.case import SdeCase
from testbench.solvers.sde.paths import Paths

Start = tuple[float, tuple[float, ...]]
"""The time and the states from which a step is taken."""
Index = tuple[int | None, ...]
"""The noises of an iterated integral, innermost first. None stands for the time."""


@dataclass(frozen=True)
class Increments:
    """What the noises do in a step of length 1, in a column for each of several outcomes."""

    w: Floats
    bridge: Floats
    """The integral ∫W·dt, less its expected value W/2."""
    areas: Floats
    weights: Floats | None = None
    """The weights of a quadrature rule, or None if the outcomes were drawn at random."""

    @classmethod
    def plain(cls, w: Floats, weights: Floats | None = None) -> "Increments":
        """Return increments along which the path is straight."""
        return cls(w, np.zeros_like(w), np.zeros((len(w), *w.shape)), weights)

    def over(self, h: float, steps: int = 1) -> Paths:
        """Return the same outcomes for steps of length h, which are all alike."""
        scaled = h**0.5 * self.w, h * self.areas, h**1.5 * (self.w / 2 + self.bridge)
        return Paths(h, *(np.repeat(x[None], steps, axis=0) for x in scaled))

    def in_turn(self, h: float) -> Paths:
        """Return paths of one noise, whose steps of length h take the rows one after another."""
        w, bridge = self.w[:, None], self.bridge[:, None]
        return Paths(h, h**0.5 * w, np.zeros_like(w[:, None]), h**1.5 * (w / 2 + bridge))


def quadrature(noises: int, nodes: int, with_integrals: bool, with_area: bool) -> Increments:
    """Return a Gauss–Hermite rule for one noise or two.

    The integrals and the area enter a step in lower powers, so they get half as many nodes.
    """
    for_bridge = nodes // 2 if with_integrals else 1
    for_area = nodes // 2 if with_area and noises == 2 else 1
    rules = [hermegauss(n) for n in [nodes] * noises + [for_bridge] * noises + [for_area]]
    points = np.array([*itertools.product(*(x for x, _ in rules))]).T
    weights = np.prod([*itertools.product(*(w / w.sum() for _, w in rules))], axis=1)
    w, bridge = points[:noises], points[noises:-1] / 12**0.5
    products = bridge[:, None] * w
    products[0, -1] += points[-1] / 12**0.5
    return Increments(w, bridge, products - products.swapaxes(0, 1), weights)


def sparse_quadrature(steps: int) -> Increments:
    """Return a rule of degree 5 for one noise, with a row for each of several independent steps.

    It is the three-point Gauss–Hermite rule, with at most two variables away from zero at a time.
    """
    n = 2 * steps
    singles = [sign * axis for axis in 3**0.5 * np.eye(n) for sign in (-1, 1)]
    pairs = [x + y for x, y in itertools.combinations(singles, 2) if x @ y == 0]
    points = np.array([np.zeros(n), *singles, *pairs]).T
    weights = np.repeat([1 + n * (n - 7) / 18, (4 - n) / 18, 1 / 36], [1, 2 * n, len(pairs)])
    return replace(Increments.plain(points[:steps], weights), bridge=points[steps:] / 12**0.5)


@lru_cache(maxsize=32)
def _formulas(case: SdeCase) -> dict[Index, Sequence[Expr]]:
    """Return the coefficient of each iterated integral, up to strong order 1.5 and weak order 2."""
    noises = range(len(case.noises))
    rates = dict(zip(case.states, case.drift("stratonovich"), strict=True)) | {"t": ONE}

    def generator(formulas: Sequence[Expr]) -> list[Expr]:
        total = differentiate(formulas, rates)
        for k in noises:
            twice = case.along(k, case.along(k, formulas))
            total = [add(x, multiply(number(0.5), y)) for x, y in zip(total, twice, strict=True)]
        return total

    terms: dict[Index, Sequence[Expr]] = {(None,): case.drift("ito")}
    terms |= {(k,): case.columns[k] for k in noises}
    for index, formulas in list(terms.items()):
        terms[None, *index] = generator(formulas)
        terms |= {(j, *index): case.along(j, formulas) for j in noises}
    for j, k, m in itertools.product(noises, repeat=3):
        terms[j, k, m] = case.along(j, terms[k, m])
    return terms


@lru_cache(maxsize=256)
def coefficients(case: SdeCase, start: Start) -> dict[Index, Floats]:
    """Return the value of each coefficient at the start of a step, with an entry for each state."""
    t, y = start
    formulas = _formulas(case)
    variables = case.deterministic.variables(np.array([t]), np.array(y)[:, None])
    values = evaluate([x for row in formulas.values() for x in row], variables)
    return dict(zip(formulas, values.reshape(len(formulas), -1), strict=True))


def taylor_move(case: SdeCase, start: Start, paths: Paths) -> Floats:
    """Return how far each state moves in one step, by the expansion.

    Its error is O(h²) on each path if the noises commute, O(h^1.5) if they do not, and O(h³) in
    every moment.
    """
    assert paths.areas is not None and paths.integrals is not None
    h, w, areas, z = paths.h, paths.increments[0], paths.areas[0], paths.integrals[0]

    def integral(index: Index) -> Floats | float:
        match index:
            case (None,):
                return h
            case (None, None):
                return h * h / 2
            case (int(k),):
                return w[k]
            case (int(k), None):
                return z[k]
            case (None, int(k)):
                return h * w[k] - z[k]
            case (int(j), int(k)):
                return (w[j] * w[k] - (h if j == k else 0)) / 2 + areas[j, k]
        # Only the part that is symmetric in the three noises follows from the increments.
        turns = [index[i:] + index[:i] for i in range(3)]
        paired = sum(w[first] for first, second, third in turns if second == third)
        return (w[index[0]] * w[index[1]] * w[index[2]] - h * paired) / 6

    move = np.zeros((len(case.states), paths.count))
    for index, values in coefficients(case, start).items():
        move += values[:, None] * integral(index)
    return move
