"""Turns errors of unknown origin and scale into samples, and finds the floor that they run into.

Nothing is known of the code behind the errors, so the floor is read from the errors themselves.
Where they stop falling, the rest is a floor if round-off can be that large, and otherwise it is the
method's own error.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from testbench.analysis.error_table import MAX_DERIVATIVE, ErrorTable
from testbench.analysis.floor import EPSILON, ROUND_OFF_MARGIN, SINGLE_EPSILON
from testbench.analysis.judge.thresholds import FLOOR_MARGIN, ORDER_GAP
from testbench.analysis.sampling import with_standard_errors
from testbench.base.arrays import Floats
from testbench.contracts import ROUND_OFF, SINGLE_PRECISION_FLOOR, Judgement, Obstacle, Sample
from testbench.results.findings import Why
from testbench.sentences import floors as floor_sentences

MIN_FALL = 100
"""Errors that fall by this factor have shown convergence, which round-off alone does not."""
MIN_UNBROKEN_FALL = 4
"""This smaller factor is enough if every error is under the one before it."""
MAX_LEVEL_FLOOR = 1e-9
"""Errors may level off at this fraction of their scale for a cause outside the method."""
MAX_LEVEL_FRACTION = 1e-5
"""A smooth level must also be under this fraction of the first error, as the scale may be small."""
MAX_ROUNDINGS = 1e3
"""A formula that divides by h^k may lose this many times eps/h^k."""
MAX_SINGLE_ROUNDINGS = 30
"""Single precision is allowed fewer, since many real faults are not much larger."""
MAX_PAUSED_RATE = 0.4
"""An error that falls more slowly than this, which is under any usual order, has paused."""
MIN_ROUGHNESS = 0.05
"""The slopes of round-off differ by more than this, while those of a real error settle."""

CONSTANT_LEVEL = Why("beyond-reference", floor_sentences.reference_or_tolerance())


@dataclass(frozen=True)
class ErrorSequence:
    """Errors against h, coarsest first. They are finite and not negative."""

    h: Floats
    errors: Floats
    stderr: Floats | None = None
    """The standard error of each, if the errors are estimated by sampling."""
    single: bool = False
    """Whether the errors are known to have been computed in single precision."""

    def samples(self) -> list[Sample]:
        """Return a sample for each error."""
        if not len(self.h):
            return []
        with np.errstate(invalid="ignore"):  # An error of 0 has an infinite slope.
            samples = self._table.samples()
        if self._fall:
            samples = [self._with_floor(sample, row) for row, sample in enumerate(samples)]
        return with_standard_errors(samples, self.stderr)

    def obstacles(self, judgement: Judgement) -> list[Obstacle]:
        """Return what else could explain a failure that the samples alone seem to prove."""
        has_floor = any(not level.trusted for level in judgement.levels)
        if has_floor and judgement.reason == "below-claim":
            return []
        with np.errstate(invalid="ignore"):
            return self._table.obstacles(judgement)

    @property
    def plateau(self) -> float | None:
        """The positive constant that the errors tend to, if they approach one smoothly."""
        return self._table.plateau

    @property
    def first_converging_error(self) -> float:
        """The error at which convergence begins, or the last error if it does not."""
        return float(self.errors[self._fall[0] if self._fall else -1])

    @cached_property
    def _table(self) -> ErrorTable:
        return ErrorTable(self.h, self.errors, np.zeros(len(self.h)))

    @cached_property
    def _fall(self) -> range:
        """The rows over which the errors converge, which is none if they never clearly do."""
        positive = np.flatnonzero(self.errors)
        if len(positive) < 2:
            return range(0)
        falls = np.maximum.accumulate(self.errors[positive]) / self.errors[positive]
        lowest = positive[falls.argmax()]
        highest = int(self.errors[: lowest + 1].argmax())
        is_unbroken = len(self.h) > 2 and (np.diff(self.errors) < 0).all()
        needed = MIN_UNBROKEN_FALL if is_unbroken else MIN_FALL
        if falls.max() < needed:
            return range(0)
        rows = positive[(positive >= highest) & (positive <= lowest)]
        rates = np.diff(np.log(self.errors[rows])) / np.diff(np.log(self.h[rows]))
        # A coarse run that is unstable has an error that says nothing of the solution's size.
        first = rows[np.argmax(rates <= 2 * abs(np.median(rates)) + 1)]
        return range(first, lowest + 1)

    def _with_floor(self, sample: Sample, row: int) -> Sample:
        """Return a sample with the floor that the errors show, in place of an assumed one."""
        possible = sample.possible_floor if row >= self._fall[0] else 0
        if self._floor_of_tail:
            floors, floored_by = self._floor_of_tail
            sample = replace(sample, floor=float(floors[row]), floored_by=floored_by)
        elif self.single:
            possible += MAX_SINGLE_ROUNDINGS * SINGLE_EPSILON
        # Round-off may bend the errors above the smallest too, but not those far above it.
        most = FLOOR_MARGIN * max(sample.floor, float(self.errors[self._fall[-1]]))
        return replace(sample, possible_floor=min(possible, most))

    @cached_property
    def _floor_of_tail(self) -> tuple[Floats, Why] | None:
        """The floor under each row and its cause, if the errors end in a tail that is a floor."""
        start = self._start_of_tail()
        h, errors = self.h[start:], self.errors[start:]
        h, errors = h[errors > 0], errors[errors > 0]
        if start >= len(self.h) - 1 or not len(h):
            return None
        log_h, log_errors = np.log(h), np.log(errors)
        growth = -np.polyfit(log_h, log_errors, 1)[0] if len(h) > 1 else 0.0
        last_rates = (np.diff(log_errors) / np.diff(log_h))[-3:]
        is_rough = len(last_rates) == 3 and np.ptp(last_rates) > MIN_ROUGHNESS and not self.plateau
        is_level = self.plateau or (abs(growth) < ORDER_GAP and not is_rough and len(h) > 2)
        scale = max(1.0, self.first_converging_error)

        # An error that has just passed through zero grows steeply too, but only for one row.
        most_growth = min(MAX_DERIVATIVE if len(h) > 2 else 1, int(max(growth, 0) + 1))
        if is_level:
            most_growth = 0
        powers = sorted(range(most_growth + 1), key=lambda power: abs(power - growth))
        # The round-off of each row is at most noise/h^power.
        noises = {power: float((errors * h**power).max()) for power in powers}
        for power, noise in noises.items():
            is_small_level = power == 0 and noise <= MAX_LEVEL_FLOOR * scale
            if noise <= MAX_ROUNDINGS * EPSILON * scale or (is_small_level and is_rough):
                return ROUND_OFF_MARGIN * noise / self.h**power, ROUND_OFF
            if is_small_level and noise <= MAX_LEVEL_FRACTION * self.first_converging_error:
                return np.full(len(self.h), FLOOR_MARGIN * noise), CONSTANT_LEVEL
        # A result that has converged to a 32-bit float repeats to the last bit.
        repeats = len(h) > 1 and errors[-1] == errors[-2] <= 2 * SINGLE_EPSILON * scale
        if self.single or is_rough or repeats:
            for power, noise in noises.items():
                is_seen = power <= max(growth, 0) + ORDER_GAP
                if is_seen and noise <= MAX_SINGLE_ROUNDINGS * SINGLE_EPSILON * scale:
                    return FLOOR_MARGIN * noise / self.h**power, SINGLE_PRECISION_FLOOR
        return None

    def _start_of_tail(self) -> int:
        """Return the first row from which the errors no longer fall, but for a lucky one."""
        for row in self._fall:
            if row + 1 == len(self.h):
                break
            # The second smallest of the later errors is compared, as the smallest may be luck.
            later = np.sort(self.errors[row + 1 :][self.errors[row + 1 :] > 0])[:2]
            slow_fall = (self.h[row + 1] / self.h[row]) ** MAX_PAUSED_RATE
            pauses = self.errors[row + 1] > slow_fall * self.errors[row]
            if pauses and later[-1] * FLOOR_MARGIN > self.errors[row]:
                return row
        return self._fall[-1]
