"""Linear multistep formulas, their order conditions, and the classical ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.trees import MAX_ORDER, TOLERANCE, Condition

MOST_ITERATIONS = 60


@dataclass(frozen=True)
class Formula:
    """y[n+1] = Σ alpha[j]·y[n−j] + h·Σ beta[j]·f[n−j] + h·gamma·f[n+1]."""

    alpha: Sequence[float]
    beta: Sequence[float]
    gamma: float = 0

    @property
    def steps(self) -> int:
        return max(len(self.alpha), len(self.beta))

    def failure(self, tolerance: float = TOLERANCE) -> Condition | None:
        """Order q is being exact for y = t^q, here with t[n] = 0 and h = 1."""
        for q in range(MAX_ORDER + 1):
            terms = [x * (-j) ** q for j, x in enumerate(self.alpha)] + [q * self.gamma]
            terms += [q * x * (-j) ** (q - 1) for j, x in enumerate(self.beta) if q]
            if not abs(sum(terms) - 1) <= tolerance * sum(map(abs, terms)):
                formula = f"y(1) = 1 for y = t{f'^{q}' * (q > 1)}" if q else "sum(α) = 1"
                return Condition(q, formula, sum(terms), 1)
        return None

    def order(self, tolerance: float = TOLERANCE) -> int:
        failure = self.failure(tolerance)
        return max(0, failure.order - 1) if failure else MAX_ORDER

    @property
    def zero_stable(self) -> bool:
        """Dahlquist's root condition. A double root is found only to half the digits."""
        roots = np.roots([1, *(-x for x in self.alpha)])
        outer = roots[np.abs(roots) > 1 - 1e-6]
        apart = np.abs(outer[:, None] - outer) + np.eye(len(outer))
        return bool(np.all(np.abs(outer) < 1 + 1e-6) and np.all(apart > 1e-5))

    def known_part(self, states: Sequence[Floats], slopes: Sequence[Floats], h: Any) -> Floats:
        """All but the term in f[n+1]. The newest come first."""
        past = sum(x * y for x, y in zip(self.alpha, states, strict=False))
        return past + h * sum(x * k for x, k in zip(self.beta, slopes, strict=False))


@dataclass(frozen=True)
class Formulas:
    """A predictor and its correctors, each taking f[n+1] from the one before; or one alone."""

    each: Sequence[Formula]

    @property
    def implicit(self) -> bool:
        return bool(self.each[0].gamma)

    @property
    def steps(self) -> int:
        return max(formula.steps for formula in self.each)

    def order(self, tolerance: float = TOLERANCE) -> int:
        """Each correction gains one order, up to the corrector's own."""
        order = self.each[0].order(tolerance)
        for corrector in self.each[1:]:
            order = min(order + 1, corrector.order(tolerance))
        return order * self.each[-1].zero_stable

    def march(self, f: Any, t: Any, past: Sequence[Floats], h: Any, count: int) -> Floats:
        """`past` has the newest first. An implicit formula is iterated, so h must be small."""
        states, slopes = list(past), [f(t - j * h, y) for j, y in enumerate(past)]
        for n in range(1, count + 1):
            y, slope = states[0], slopes[0]
            for formula in list(self.each) * (MOST_ITERATIONS if self.implicit else 1):
                before, y = y, formula.known_part(states, slopes, h) + h * formula.gamma * slope
                slope = f(t + n * h, y)
                if self.implicit and settled(before, y):
                    break
            states, slopes = [y, *states[:-1]], [slope, *slopes[:-1]]
        return states[0]


def settled(before: Floats, after: Floats) -> bool:
    """Whether an iteration has come to rest, or is lost."""
    return not np.abs(after - before).max() > 1e-15 * np.abs(after).max()


def _adams(denominator: int, newest: int, *weights: int) -> Formula:
    return Formula([1], [x / denominator for x in weights], newest / denominator)


def _backward(denominator: int, newest: int, *shares: int) -> Formula:
    return Formula([x / denominator for x in shares], [], newest / denominator)


# The tests hold each against the order conditions.
BASHFORTH = {
    1: _adams(1, 0, 1),
    2: _adams(2, 0, 3, -1),
    3: _adams(12, 0, 23, -16, 5),
    4: _adams(24, 0, 55, -59, 37, -9),
    5: _adams(720, 0, 1901, -2774, 2616, -1274, 251),
    6: _adams(1440, 0, 4277, -7923, 9982, -7298, 2877, -475),
}
MOULTON = {
    1: _adams(1, 1),
    2: _adams(2, 1, 1),
    3: _adams(12, 5, 8, -1),
    4: _adams(24, 9, 19, -5, 1),
    5: _adams(720, 251, 646, -264, 106, -19),
    6: _adams(1440, 475, 1427, -798, 482, -173, 27),
}
BACKWARD = {
    2: _backward(3, 2, 4, -1),
    3: _backward(11, 6, 18, -9, 2),
    4: _backward(25, 12, 48, -36, 16, -3),
    5: _backward(137, 60, 300, -300, 200, -75, 12),
    6: _backward(147, 60, 360, -450, 400, -225, 72, -10),
}
MILNE = Formula([0, 0, 0, 1], [8 / 3, -4 / 3, 8 / 3])
SIMPSON = Formula([0, 1], [4 / 3, 1 / 3], 1 / 3)
HAMMING = Formula([9 / 8, 0, -1 / 8], [3 / 4, -3 / 8], 3 / 8)
FORMULAS = {
    "forward Euler": BASHFORTH[1],
    "backward Euler": MOULTON[1],
    "the trapezoid rule": MOULTON[2],
    **{f"Adams–Bashforth of order {p}": x for p, x in BASHFORTH.items() if p > 1},
    **{f"Adams–Moulton of order {p}": x for p, x in MOULTON.items() if p > 2},
    **{f"the backward differentiation formula of order {p}": x for p, x in BACKWARD.items()},
    "the two-step midpoint rule": Formula([0, 1], [2]),
    "Nyström's three-step formula": Formula([0, 1], [7 / 3, -2 / 3, 1 / 3]),
    "Milne's predictor": MILNE,
    "Milne and Simpson's formula": SIMPSON,
    "Hamming's corrector": HAMMING,
}
