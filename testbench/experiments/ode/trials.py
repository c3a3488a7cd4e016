"""Real runs of an ODE case at one step after another: which to make, and whether each held."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from testbench.analysis.growth import RESOLUTION, fitted_growth
from testbench.base.arrays import Floats
from testbench.contracts import Growth, Limit, Scan
from testbench.experiments.ode.linear import modes_of
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.solution import Solution

BOUND = 4
"""A run that gets this many times as large as the true solution has not stayed bounded."""
RECURRENCE_STEPS = 200
"""Enough to fit a recurrence to."""
STRIDE = 1.25
SPACING = 0.01
"""Between the steps that are tried under the first failure, where more may lie scattered."""
DEPTH = 8
"""They are tried this far under it, and as far as a step that resolves the case."""
MARGIN = 0.9
"""Of the lowest failure of a nonlinear case, for rare ones between the steps that were tried."""
LINEAR_STEPS = np.array([1 / 64, 1 / 16, 1 / 4, 0.5, 0.7, 0.9, 0.995])
"""As fractions of the eigenvalues' limit, which is kept to 0.5%."""


@dataclass(frozen=True)
class Trials:
    case: OdeCase
    most_steps: float
    """That all the trials of one search may take together."""
    overhead: float = 0
    """Of starting a run, in steps."""

    def _steps(self, ratio: float, largest: float) -> Floats:
        """Down from `largest`, as far as the sum of all the runs can be afforded; rising."""
        least = self.case.duration / (self.most_steps * (1 - 1 / ratio))
        count = max(0, math.floor(math.log(largest / least, ratio)))
        return largest / ratio ** np.arange(count, -1.0, -1)

    def for_accuracy(self) -> Scan | None:
        blind = reference_for(self.case).blind
        return None if blind else Scan(self._steps(2, self.case.duration / 4), precision=0.03)

    def for_transients(self, limit: Limit) -> Scan:
        """With constant coefficients the growth only rises with the step."""
        return Scan(limit.dt * LINEAR_STEPS, len(LINEAR_STEPS) - 1, 0.005)

    def for_recurrence(self, any_span: bool) -> Scan:
        fastest, duration = modes_of(self.case).fastest, self.case.duration
        steps = 1.5 ** np.arange(-8.0, 18) / fastest
        if not any_span:
            steps = np.unique(np.clip(steps, duration / self.most_steps, duration / 4))
        return Scan(steps, int(np.abs(steps * fastest - 0.5).argmin()), 1e-3, faint=1 / fastest)

    def for_bands(self, guess: float, largest: float) -> Scan:
        """Where stability may come and go: up from a guess, and then closely under the failure."""
        steps = self._steps(STRIDE, largest)
        start = int(np.searchsorted(steps, guess, "right").clip(1)) - 1
        ragged = BOUND**-0.5 if modes_of(self.case).nonlinear else 1
        return Scan(steps, start, SPACING, lambda top: list(self._under(top))[::-1], ragged)

    def _under(self, top: float) -> Iterator[float]:
        """A band that resonance with the coefficients opens is a step in the span wide, or more."""
        duration, resolved = self.case.duration, reference_for(self.case).time_scale / DEPTH
        first = duration / top
        # While it can be afforded, every whole number of steps is tried.
        count, left = first, self.most_steps * (not modes_of(self.case).nonlinear)
        last = max(
            2 * first, min(max(DEPTH * first, duration / resolved), SPACING * self.most_steps)
        )
        spacing = max(SPACING, (last + self.overhead * math.log(last / first)) / self.most_steps)
        while count < last:
            count += min(1, spacing * count) if left > count else spacing * count
            left -= count + self.overhead
            yield duration / count

    @cached_property
    def _true_sizes(self) -> Floats:
        return self._sizes(reference_for(self.case).nodes(4096)[1])

    def _sizes(self, states: Floats) -> Floats:
        """From zero and from the start, so that neither an offset nor a decay hides growth."""
        largest = partial(np.nanmax, initial=0)  # a program need not print every state
        return np.array([largest(np.abs(states - x)) for x in (0, self.case.initial[:, None])])

    def growth(self, run: Solution, bound: float = BOUND) -> Growth:
        if not run.completed:
            return Growth(math.inf, math.inf if run.status == "diverged" else math.nan, run.message)
        true = self._true_sizes
        size = float((self._sizes(run.y) / (np.maximum(true, RESOLUTION * true[0]) + 1e-300)).max())
        return Growth(size / bound, max(size, 1) ** (1 / max(run.steps, 1)))

    def recurrence(self, run: Solution, dt: float, rounding: float) -> Growth:
        """On an unforced linear case a run shows its growth factor, however slight that is."""
        fitted = run.completed and fitted_growth(np.nan_to_num(run.y), rounding)
        if not fitted:
            return self.growth(run)
        factor, doubt = fitted
        return Growth(
            (factor - 1) / (RESOLUTION + doubt), factor ** (dt / abs(run.t[1] - run.t[0]))
        )
