"""Real runs of an ODE case at one step after another: which to make, and whether each held."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from testbench.analysis.growth import MIN_RESOLVED_GROWTH, fitted_growth
from testbench.base.arrays import Floats
from testbench.contracts import Growth, Limit, Scan
from testbench.experiments.ode.linear import modes_of
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.solution import Solution

MAX_SIZE_RATIO = 4
"""A run that gets this many times as large as the true solution has not stayed bounded."""
RECURRENCE_STEPS = 200
"""A run of this many steps is enough to fit a recurrence to."""
SCAN_RATIO = 1.25
"""The ratio between one step and the next on the way up to the first failure."""
BAND_RESOLUTION = 0.01
"""The relative gap between the steps tried under the first failure, where more may be scattered."""
BAND_DEPTH = 8
"""Those steps go down to the failure, or the case's time scale if that is less, over this."""
NONLINEAR_SAFE_FRACTION = 0.9
"""This much of a nonlinear case's lowest failure is safe, as rare ones lie between the trials."""
LINEAR_LIMIT_FRACTIONS = np.array([1 / 64, 1 / 16, 1 / 4, 0.5, 0.7, 0.9, 0.995])
"""The steps to try, as fractions of the eigenvalues' limit, which is kept to 0.5%."""


@dataclass(frozen=True)
class TrialPlanner:
    """Chooses the steps of a case's stability trials, and reads the growth from their runs."""

    case: OdeCase
    max_total_steps: float
    """The steps that all the trials of one search may take together."""
    overhead: float = 0
    """The cost of starting a run, in steps."""

    def _affordable_steps(self, ratio: float, largest: float) -> Floats:
        """Return a rising geometric series of steps up to `largest`, as long as can be afforded."""
        smallest = self.case.duration / (self.max_total_steps * (1 - 1 / ratio))
        count = max(0, math.floor(math.log(largest / smallest, ratio)))
        return largest / ratio ** np.arange(count, -1.0, -1)

    def accuracy_scan(self) -> Scan | None:
        """Return the search for the largest accurate step, which needs a reference."""
        if reference_for(self.case).too_inaccurate:
            return None
        return Scan(self._affordable_steps(2, self.case.duration / 4), precision=0.03)

    def transient_scan(self, limit: Limit) -> Scan:
        """Return a search down from the linear limit, for a case with constant coefficients.

        A few steps are enough, since there the growth only rises with the step.
        """
        return Scan(limit.dt * LINEAR_LIMIT_FRACTIONS, len(LINEAR_LIMIT_FRACTIONS) - 1, 0.005)

    def recurrence_scan(self, takes_any_span: bool) -> Scan:
        """Return a search from |λ|·dt = 0.5, for a case whose runs are linear recurrences."""
        fastest, duration = modes_of(self.case).fastest, self.case.duration
        steps = 1.5 ** np.arange(-8.0, 18) / fastest
        if not takes_any_span:
            steps = np.unique(np.clip(steps, duration / self.max_total_steps, duration / 4))
        return Scan(
            steps,
            int(np.abs(steps * fastest - 0.5).argmin()),
            1e-3,
            hidden_growth_below=1 / fastest,
        )

    def band_scan(self, guess: float, largest: float) -> Scan:
        """Return a search for a case whose stability may come and go as the step changes.

        The search goes up from a guess, and then looks closely under the first failure.
        """
        steps = self._affordable_steps(SCAN_RATIO, largest)
        start = int(np.searchsorted(steps, guess, "right").clip(1)) - 1
        margin = MAX_SIZE_RATIO**-0.5 if modes_of(self.case).nonlinear else 1
        return Scan(
            steps, start, BAND_RESOLUTION, lambda dt: list(self._steps_under(dt))[::-1], margin
        )

    def _steps_under(self, unstable_dt: float) -> Iterator[float]:
        """Yield closely spaced steps, falling from an unstable one.

        A band that resonance with the coefficients opens is at least as wide as one more step in
        the span. So on a linear case every whole number of steps is tried, while that is afforded.
        """
        duration = self.case.duration
        resolving_dt = reference_for(self.case).time_scale / BAND_DEPTH
        first_count = duration / unstable_dt
        wanted_count = max(BAND_DEPTH * first_count, duration / resolving_dt)
        last_count = max(2 * first_count, min(wanted_count, BAND_RESOLUTION * self.max_total_steps))
        cost = last_count + self.overhead * math.log(last_count / first_count)
        relative_gap = max(BAND_RESOLUTION, cost / self.max_total_steps)
        steps_left = 0.0 if modes_of(self.case).nonlinear else self.max_total_steps
        count = first_count
        while count < last_count:
            count += min(1, relative_gap * count) if steps_left > count else relative_gap * count
            steps_left -= count + self.overhead
            yield duration / count

    @cached_property
    def _true_sizes(self) -> Floats:
        return self._sizes(reference_for(self.case).nodes(4096)[1])

    def _sizes(self, states: Floats) -> Floats:
        """Return the largest distances from zero and from the start.

        With both, neither an offset nor a decay hides growth. A state that a program does not
        print is NaN, and is left out.
        """
        origins = 0, self.case.initial[:, None]
        return np.array([np.nanmax(np.abs(states - origin), initial=0) for origin in origins])

    def growth_from_size(self, run: Solution, max_ratio: float = MAX_SIZE_RATIO) -> Growth:
        """Return a run's growth, from how much larger than the true solution it gets."""
        if not run.completed:
            return Growth(math.inf, math.inf if run.status == "diverged" else math.nan, run.message)
        true_sizes = (
            np.maximum(self._true_sizes, MIN_RESOLVED_GROWTH * self._true_sizes[0]) + 1e-300
        )
        ratio = float((self._sizes(run.y) / true_sizes).max())
        return Growth(ratio / max_ratio, max(ratio, 1) ** (1 / max(run.steps, 1)))

    def growth_from_recurrence(self, run: Solution, dt: float, rounding: float) -> Growth:
        """Return the growth of a run on an unforced linear case, which shows however slight."""
        fitted = run.completed and fitted_growth(np.nan_to_num(run.y), rounding)
        if not fitted:
            return self.growth_from_size(run)
        factor, uncertainty = fitted
        rows_per_step = dt / abs(run.t[1] - run.t[0])
        return Growth((factor - 1) / (MIN_RESOLVED_GROWTH + uncertainty), factor**rows_per_step)
