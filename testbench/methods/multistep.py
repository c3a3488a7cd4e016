"""This module has the order conditions of linear multistep formulas, and the classical formulas."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.rules import RightHandSide, Times
from testbench.methods.trees import CONDITION_TOLERANCE, MAX_ORDER, Condition
from testbench.sentences import methods as method_sentences

MAX_FIXED_POINT_ITERATIONS = 60
"""An implicit formula or stage is iterated at most this many times."""
FIXED_POINT_TOLERANCE = 1e-15
"""An iteration has converged when its relative change is down to round-off."""
UNIT_CIRCLE_TOLERANCE = 1e-6
"""A root this near the unit circle is on it. A double root is found to only half the digits."""
MIN_ROOT_SEPARATION = 1e-5
"""Two roots on the unit circle that are closer than this count as a double root."""


@dataclass(frozen=True)
class Formula:
    """The formula y[n+1] = Σ alpha[j]·y[n−j] + h·Σ beta[j]·f[n−j] + h·gamma·f[n+1]."""

    alpha: Sequence[float]
    beta: Sequence[float]
    gamma: float = 0

    @property
    def steps(self) -> int:
        return max(len(self.alpha), len(self.beta))

    def failure(self, tolerance: float = CONDITION_TOLERANCE) -> Condition | None:
        """Return the lowest order condition that fails, or None if all hold up to `MAX_ORDER`.

        The condition of order q is that the formula is exact for y = t^q, with t[n] = 0 and h = 1.
        """
        for q in range(MAX_ORDER + 1):
            terms = [alpha * (-j) ** q for j, alpha in enumerate(self.alpha)]
            terms.append(q * self.gamma)
            if q > 0:
                terms += [q * beta * (-j) ** (q - 1) for j, beta in enumerate(self.beta)]
            if not abs(sum(terms) - 1) <= tolerance * sum(map(abs, terms)):
                return Condition(q, method_sentences.multistep_condition(q), sum(terms), 1)
        return None

    def order(self, tolerance: float = CONDITION_TOLERANCE) -> int:
        """Return the order of consistency, which is 0 for an inconsistent formula."""
        failure = self.failure(tolerance)
        return max(0, failure.order - 1) if failure else MAX_ORDER

    @property
    def zero_stable(self) -> bool:
        """Whether Dahlquist's root condition holds.

        No root of the first characteristic polynomial may lie outside the unit circle, and those
        on the circle must be simple.
        """
        roots = np.roots([1, *(-alpha for alpha in self.alpha)])
        outer_roots = roots[np.abs(roots) > 1 - UNIT_CIRCLE_TOLERANCE]
        # Adding the identity hides each root's distance from itself.
        separations = np.abs(outer_roots[:, None] - outer_roots) + np.eye(len(outer_roots))
        return bool(
            np.all(np.abs(outer_roots) < 1 + UNIT_CIRCLE_TOLERANCE)
            and np.all(separations > MIN_ROOT_SEPARATION)
        )

    def explicit_part(self, states: Sequence[Floats], slopes: Sequence[Floats], h: Times) -> Floats:
        """Return y[n+1] without its term in f[n+1]. The newest state and slope come first."""
        state_terms = sum(alpha * y for alpha, y in zip(self.alpha, states, strict=False))
        slope_terms = sum(beta * k for beta, k in zip(self.beta, slopes, strict=False))
        return cast(Floats, state_terms + h * slope_terms)


@dataclass(frozen=True)
class MultistepScheme:
    """A multistep method, which is either a single formula or a predictor and its correctors."""

    formulas: Sequence[Formula]
    """The formulas in the order of use. A corrector takes f[n+1] from the formula before it."""

    @property
    def implicit(self) -> bool:
        return bool(self.formulas[0].gamma)

    @property
    def steps(self) -> int:
        return max(formula.steps for formula in self.formulas)

    def order(self, tolerance: float = CONDITION_TOLERANCE) -> int:
        """Return the order of convergence, which is 0 unless the last formula is zero-stable.

        Each correction gains one order, up to the corrector's own.
        """
        order = self.formulas[0].order(tolerance)
        for corrector in self.formulas[1:]:
            order = min(order + 1, corrector.order(tolerance))
        return order if self.formulas[-1].zero_stable else 0

    def march(
        self, f: RightHandSide, t: Times, past: Sequence[Floats], h: Times, count: int
    ) -> Floats:
        """Return the state after `count` steps from the states in `past`, whose newest is first.

        An implicit formula is solved by fixed-point iteration, so h must be small.
        """
        states = list(past)
        slopes = [f(t - j * h, y) for j, y in enumerate(past)]
        sweeps = MAX_FIXED_POINT_ITERATIONS if self.implicit else 1
        for n in range(1, count + 1):
            y, slope = states[0], slopes[0]
            for formula in list(self.formulas) * sweeps:
                previous = y
                y = formula.explicit_part(states, slopes, h) + h * formula.gamma * slope
                slope = f(t + n * h, y)
                if self.implicit and iteration_has_stopped(previous, y):
                    break
            states = [y, *states[:-1]]
            slopes = [slope, *slopes[:-1]]
        return states[0]


def iteration_has_stopped(previous: Floats, current: Floats) -> bool:
    """Return whether a fixed-point iteration has converged, or is no longer finite."""
    return not np.abs(current - previous).max() > FIXED_POINT_TOLERANCE * np.abs(current).max()


def _adams(denominator: int, gamma: int, *betas: int) -> Formula:
    """Return an Adams formula, from the numerators of its coefficients."""
    return Formula([1], [beta / denominator for beta in betas], gamma / denominator)


def _bdf(denominator: int, gamma: int, *alphas: int) -> Formula:
    """Return a backward differentiation formula, from the numerators of its coefficients."""
    return Formula([alpha / denominator for alpha in alphas], [], gamma / denominator)


# Each family is keyed by order. The tests check every formula against the order conditions.
ADAMS_BASHFORTH = {
    1: _adams(1, 0, 1),
    2: _adams(2, 0, 3, -1),
    3: _adams(12, 0, 23, -16, 5),
    4: _adams(24, 0, 55, -59, 37, -9),
    5: _adams(720, 0, 1901, -2774, 2616, -1274, 251),
    6: _adams(1440, 0, 4277, -7923, 9982, -7298, 2877, -475),
}
ADAMS_MOULTON = {
    1: _adams(1, 1),
    2: _adams(2, 1, 1),
    3: _adams(12, 5, 8, -1),
    4: _adams(24, 9, 19, -5, 1),
    5: _adams(720, 251, 646, -264, 106, -19),
    6: _adams(1440, 475, 1427, -798, 482, -173, 27),
}
BDF = {
    2: _bdf(3, 2, 4, -1),
    3: _bdf(11, 6, 18, -9, 2),
    4: _bdf(25, 12, 48, -36, 16, -3),
    5: _bdf(137, 60, 300, -300, 200, -75, 12),
    6: _bdf(147, 60, 360, -450, 400, -225, 72, -10),
}
MILNE = Formula([0, 0, 0, 1], [8 / 3, -4 / 3, 8 / 3])
SIMPSON = Formula([0, 1], [4 / 3, 1 / 3], 1 / 3)
HAMMING = Formula([9 / 8, 0, -1 / 8], [3 / 4, -3 / 8], 3 / 8)
FORMULAS = {
    "forward Euler": ADAMS_BASHFORTH[1],
    "backward Euler": ADAMS_MOULTON[1],
    "the trapezoid rule": ADAMS_MOULTON[2],
    **{f"Adams–Bashforth of order {p}": formula for p, formula in ADAMS_BASHFORTH.items() if p > 1},
    **{f"Adams–Moulton of order {p}": formula for p, formula in ADAMS_MOULTON.items() if p > 2},
    **{f"the backward differentiation formula of order {p}": formula for p, formula in BDF.items()},
    "the two-step midpoint rule": Formula([0, 1], [2]),
    "Nyström's three-step formula": Formula([0, 1], [7 / 3, -2 / 3, 1 / 3]),
    "Milne's predictor": MILNE,
    "Milne and Simpson's formula": SIMPSON,
    "Hamming's corrector": HAMMING,
}
