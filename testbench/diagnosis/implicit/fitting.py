"""Single steps of a solver on rough problems, and the same steps by any coefficients.

The slope swings within a step, so that only the solver's own coefficients give its results.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from testbench.base.arrays import Floats
from testbench.diagnosis.implicit.order_runs import SYSTEM_SIZE
from testbench.diagnosis.probing import exact_jacobian
from testbench.methods.equations import Equations
from testbench.methods.multistep import MAX_FIXED_POINT_ITERATIONS
from testbench.methods.trees import Condition, first_failure
from testbench.methods.user_rules import StepFunction

NUMBERS_PER_FIT = 72
"""A fit has this many results to match, which is twice the coefficients of five stages."""
COUPLING = 0.25
"""The size of the entries of J, which is small so that any iteration converges."""
STAGE_TOLERANCE = 1e-14
"""The stages of a tableau are iterated until they change by less than this."""
INCREMENT = 1e-6
"""A coefficient is moved by this to find its effect."""
MAX_ITERATIONS = 20
"""A fit that has not ended after this many iterations is not going to."""

Kind = Literal["nonlinear", "linear", "one-way"]
"""One Newton iteration solves a linear problem, and two sweeps of any kind a one-way problem."""


class Coefficients(NamedTuple):
    """A Runge–Kutta method, or with `gamma` a Rosenbrock one. The arrays may hold a stack."""

    a: Floats
    b: Floats
    c: Floats
    gamma: Floats | None = None

    def failure(self, tolerance: float) -> Condition | None:
        """Return the lowest order condition that fails."""
        return first_failure(self.a, self.b, self.c, tolerance=tolerance, gamma=self.gamma)


@dataclass(frozen=True, eq=False)
class Steps:
    """A solver's steps from random times and states, with random sizes."""

    rule: StepFunction
    kind: Kind
    autonomous: bool
    """Whether the first state stands for the time."""
    seed: int

    @cached_property
    def _size(self) -> int:
        return 1 if self.rule.needs.scalar else SYSTEM_SIZE + self.autonomous

    @cached_property
    def _constants(self) -> tuple[Floats, Floats, Floats]:
        """The frequencies, the phases and the couplings."""
        random, size = np.random.default_rng(self.seed), self._size
        couplings = COUPLING * random.uniform(0.5, 1, (size, size))
        couplings *= random.choice([-1, 1], (size, size))
        if self.kind == "one-way":
            couplings = 4 * np.outer(np.arange(size) == 0, np.arange(size) > 0) * couplings
        return random.uniform(3, 8, size), random.uniform(0, 6, size), couplings

    @cached_property
    def _starts(self) -> tuple[Floats, Floats, Floats]:
        """The times, the states and the sizes of the steps."""
        random, count = np.random.default_rng(self.seed), NUMBERS_PER_FIT // self._size
        states = random.uniform(-1, 1, (count, self._size))
        return random.uniform(0, 3, count), states, random.uniform(0.3, 0.6, count)

    def f(self, t: Any, y: Floats) -> Floats:
        """Return the slopes. The last axis of y is the state, and t has the other axes."""
        frequencies, phases, couplings = self._constants
        angles = (
            frequencies * (y[..., :1] if self.autonomous else np.asarray(t)[..., None]) + phases
        )
        if self.kind == "nonlinear":
            y = np.sin(y + np.cos(angles) / 2)
        slopes: Floats = y @ couplings
        if self.kind == "one-way":
            slopes *= np.cos(angles)
        slopes += np.sin(angles)
        if self.autonomous:
            slopes[..., 0] = 1
        return slopes

    @cached_property
    def results(self) -> Floats:
        """The solver's state after each step. This raises whatever the solver does."""
        f = Equations(self.f, lambda t, y: exact_jacobian(self.f, t, y))
        starts = zip(*self._starts, strict=True)
        return np.array(
            [self.rule.independent_step(f, float(t), y, float(h)) for t, y, h in starts]
        )

    def residuals(self, methods: Sequence[Coefficients]) -> Floats:
        """Return a row for each of some methods of one shape: its results minus the solver's."""
        a, b, c = (np.array([method[i] for method in methods]) for i in range(3))
        if methods[0].gamma is None:
            increments = self._runge_kutta_stages(a, c)
        else:
            increments = self._rosenbrock_stages(a, np.array([method.gamma for method in methods]))
        ends = self._starts[1] + (b[:, None, None] @ increments)[:, :, 0]
        differences = (ends - self.results).reshape(len(methods), -1)
        return np.clip(np.nan_to_num(differences, nan=1e6), -1e6, 1e6)

    def mismatch(self, method: Coefficients) -> float:
        """Return how far a method's results are from the solver's."""
        return float(np.abs(self.residuals([method])).max())

    def _runge_kutta_stages(self, a: Floats, c: Floats) -> Floats:
        """Return h·k, by method, step, stage and state."""
        t, y, h = self._starts
        times = t[:, None] + h[:, None] * c[:, None]
        stages = np.zeros((*times.shape, self._size))
        for _ in range(MAX_FIXED_POINT_ITERATIONS):
            previous = stages
            stages = h[:, None, None] * self.f(times, y[:, None] + a[:, None] @ stages)
            if not np.abs(stages - previous).max() > STAGE_TOLERANCE:
                break
        return stages

    @cached_property
    def _scaled_jacobians(self) -> Floats:
        """h·J at the start of each step."""
        return np.array(
            [h * exact_jacobian(self.f, t, y) for t, y, h in zip(*self._starts, strict=True)]
        )

    def _rosenbrock_stages(self, alpha: Floats, gamma: Floats) -> Floats:
        """Return k, by method, step, stage and state. The problem must be autonomous."""
        (t, y, h), jacobians = self._starts, self._scaled_jacobians
        stages = np.zeros((len(alpha), len(t), alpha.shape[1], self._size))
        for i in range(alpha.shape[1]):
            moved, coupled = ((each[:, None, None, i] @ stages)[:, :, 0] for each in (alpha, gamma))
            right = (h[:, None] * self.f(t, y + moved))[..., None] + jacobians @ coupled[..., None]
            matrices = np.eye(self._size) - gamma[:, i, i, None, None, None] * jacobians
            stages[:, :, i] = np.linalg.solve(matrices, right)[..., 0]
        return stages


def fit(steps: Steps, build: Callable[[Floats], Coefficients], start: Floats) -> Floats:
    """Return the values near `start` from which `build` best gives the solver's results."""
    from scipy.optimize import least_squares

    def jacobian(values: Floats) -> Floats:
        moved = values + INCREMENT * np.eye(len(values) + 1, len(values), -1)
        rows = steps.residuals([*map(build, moved)])
        return np.transpose(rows[1:] - rows[0]) / INCREMENT

    solution = least_squares(
        lambda values: steps.residuals([build(values)])[0],
        start,
        jacobian,
        ftol=1e-2,
        xtol=1e-13,
        gtol=None,
        max_nfev=MAX_ITERATIONS,
    )
    return np.asarray(solution.x)


def fit_each(
    steps: Steps, builds: Sequence[Callable[[float], Coefficients]], starts: Floats
) -> tuple[Floats, Floats]:
    """Fit the one value of each of many builds at once, and return the values and the mismatches.

    A build is given up as soon as an iteration fails to halve its mismatch.
    """

    def residuals(chosen: np.ndarray, shift: float) -> Floats:
        return steps.residuals([builds[i](float(values[i]) + shift) for i in chosen])

    values, mismatches = starts.copy(), np.full(len(builds), np.inf)
    active = np.arange(len(builds))
    for iteration in range(MAX_ITERATIONS):
        rows = residuals(active, 0)
        sizes = np.abs(rows).max(axis=1)
        # The first correction of a gross slip may overshoot.
        improving = (sizes < mismatches[active] / 2) | (iteration < 2)
        mismatches[active] = sizes
        active, rows = active[improving], rows[improving]
        if not len(active):
            break
        slopes = (residuals(active, INCREMENT) - rows) / INCREMENT
        corrections = (slopes * rows).sum(axis=1) / ((slopes**2).sum(axis=1) + 1e-12)
        values[active] -= np.clip(corrections, -100, 100)
    return values, mismatches
