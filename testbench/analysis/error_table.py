"""A column of errors as samples. Nobody has said where its round-off begins, so that is inferred.

A table gives neither the size of the solution nor how its errors were computed. Rows are taken for
round-off only if they are as small as rounding can explain, and do not level off smoothly as an
error that stalls does.
"""

from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

import numpy as np

from testbench.analysis.floor import EPSILON, round_off
from testbench.analysis.judge.thresholds import FLOOR_MARGIN, STALLED, TOO_COARSE, tolerance_for
from testbench.base.arrays import Floats
from testbench.contracts import ROUND_OFF, Judgement, Obstacle, Sample
from testbench.results.findings import Why
from testbench.results.records import Level

COARSEST_STEPS = 8
"""Taken for the coarsest row, to estimate how many roundings the others have added up."""
MOST_IN_DIFFERENCES = 1e-7
"""A first difference loses eps/h. No more than this is put down to that, as h may have a unit."""
LEAST_REACH, MOST_REACH = 1e-8, 1e-5
"""Second differences and linear solves lose eps/h². That is kept between these two."""
SINGLE_REACH = 1e-4
"""Single precision may leave errors up to this."""
TWO_DIGITS = 19.9
"""A number that is printed with two digits or more is at least this many times its rounding."""
SATURATED = 5
"""A run that has lost its solution of size 1 altogether has an error of up to about this."""
FITTED_ROWS, FITS = 5, 0.02
"""A level is real if it and two powers of h give so many of the finest errors, to this fraction."""
LEVEL = 0.05
"""Or if the last two rates are both under this."""
GRID = Why("other-floor", "hidden by the error of the grid in space")
DIGITS = Why("too-few-digits", "0, or too small for the digits printed")


@dataclass(frozen=True)
class ErrorTable:
    """Coarsest first. Each error may be off by its `rounding`, from printing."""

    h: Floats
    errors: Floats
    rounding: Floats
    of_field: bool = False
    """They are norms over a grid, so space and time may both add to them."""
    in_time: bool = False
    """It is the time step that is refined."""

    def samples(self) -> list[Sample]:
        # With fixed decimals the smallest errors keep a digit or none. 1e-3, 1e-4 are no such case.
        hidden = FLOOR_MARGIN * float(self.rounding[0]) if np.ptp(self.rounding) == 0 else 0.0
        # However small the step, a field keeps the error of its grid.
        of_grid = FLOOR_MARGIN * self.level if self.in_time and self._has_other_floor else 0.0
        rows = zip(self.h, self.errors, self.rounding, self._possible_floors(), strict=True)
        samples = []
        for h, error, rounding, possible in (map(float, row) for row in rows):
            floor, why = max(
                [(0.0, ROUND_OFF), (hidden * (hidden > possible), DIGITS), (of_grid, GRID)],
                key=itemgetter(0),
            )
            # An error that is printed with one digit may be a round number, and not a rounded one.
            stderr = rounding / 3**0.5 / error if error > TWO_DIGITS * rounding else 0.0
            samples.append(
                Sample(Level(h, error), floor, why, None, stderr, possible, saturates=False)
            )
        return samples

    @property
    def _has_other_floor(self) -> bool:
        """Whether a field's errors fall for some rows before they level off."""
        return self.of_field and 0 < FLOOR_MARGIN * self.level < self.errors[1]

    def obstacles(self, seen: Judgement) -> list[Obstacle]:
        """What could explain errors that fall too slowly, and at no whole order."""
        order = seen.order or 0
        on_order = round(order) > 0 and abs(order - round(order)) <= tolerance_for(order)
        if seen.outcome != "fail" or (seen.reason == "below-claim" and on_order):
            return []
        if self._has_other_floor and not self.in_time:
            said = f"The errors level off at {self.level:.2g}, which may not be the grid's doing."
            return [Obstacle("other-floor", said, blocks="failure")]
        if TOO_COARSE < self.errors[-1] < SATURATED and seen.reason != "error-grows":
            said = (
                f"The finest error, {self.errors[-1]:.2g}, may be as large as the solution, and "
                "such errors need not fall at any order."
            )
            return [Obstacle("too-coarse", said, blocks="failure")]
        if seen.reason == "below-claim" or self.level:
            return []
        if self.errors.min() > (SINGLE_REACH if self._turns_up else self._reach[-1]):
            return []
        said = (
            f"Errors near {self.errors.min():.0e} may be round-off. Repeat the finest run in a "
            "higher precision, or with a tighter tolerance for any iteration."
        )
        return [Obstacle("round-off", said, blocks="failure")]

    @cached_property
    def level(self) -> float:
        """The constant that the errors tend to, if they approach one smoothly; otherwise 0."""
        h, errors = self.h[-FITTED_ROWS:], self.errors[-FITTED_ROWS:]
        if len(h) < 3 or not errors.all() or errors[-1] <= self._accumulated[-1]:
            return 0.0
        if fitted := _fitted_level(h, errors):
            return fitted
        rates = np.diff(np.log(errors[-3:])) / np.diff(np.log(h[-3:]))
        clear = errors[-1] > self._in_differences[-1]
        return float(errors[-1]) if clear and np.abs(rates).max() < LEVEL else 0.0

    @property
    def _accumulated(self) -> Floats:
        return np.array([round_off(int(min(COARSEST_STEPS * self.h[0] / h, 1e7))) for h in self.h])

    @property
    def _in_differences(self) -> Floats:
        return np.minimum(FLOOR_MARGIN * EPSILON / self.h, MOST_IN_DIFFERENCES)

    @property
    def _reach(self) -> Floats:
        return np.clip(3 * FLOOR_MARGIN * EPSILON / self.h / self.h, LEAST_REACH, MOST_REACH)

    @property
    def _turns_up(self) -> bool:
        return bool(self.errors[-1] > self.errors.min())

    def _possible_floors(self) -> Floats:
        if self.level:
            return self._accumulated
        floors, least = self._accumulated + self._in_differences, int(self.errors.argmin())
        if self._turns_up and self.errors[least] <= self._reach[least]:
            # The rows from the turn on are round-off, and show how much the earlier ones have.
            after = slice(least, least + 3)
            noise = float((self.errors[after] * self.h[after]).max())
            if (self.errors[least:] <= np.maximum(self._reach, 1e3 * noise / self.h)[least:]).all():
                floors = np.maximum(floors, 3 * noise / self.h)
        return floors


def _fitted_level(h: Floats, errors: Floats) -> float | None:
    """The level c of errors that are |c + a·h^p + b·h^(p+1)|, which may pass through zero."""
    if len(h) < FITTED_ROWS or errors.min() < EPSILON * errors.max():
        return None
    fits = []
    for power in range(1, 9):
        terms = (h / h[0])[:, None] ** np.array([0, power, power + 1]) / errors[:, None]
        for crossing in range(len(h)):
            signs = np.where(np.arange(len(h)) < crossing, -1.0, 1.0)
            weights = np.linalg.lstsq(terms / terms.max(axis=0), signs)[0] / terms.max(axis=0)
            fits.append((np.abs(terms @ weights - signs).max(), abs(weights[0])))
    miss, level = min(fits)
    return float(level) if miss < FITS and level > STALLED * errors[-1] else None
