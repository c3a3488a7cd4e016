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
from testbench.analysis.judge.thresholds import (
    FLOOR_MARGIN,
    ORDER_GAP,
    STALLED,
    TOO_COARSE,
    tolerance_for,
)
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
HIGHEST_DERIVATIVE, STEEP = 4, 1.5
"""A fourth difference loses eps/h⁴. An error that grows faster than h^−STEEP may be that."""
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
            stderr = rounding / 3**0.5 / error if error and not self._is_exact_power else 0.0
            samples.append(
                Sample(Level(h, error), floor, why, None, stderr, possible, saturates=False)
            )
        return samples

    @cached_property
    def _is_exact_power(self) -> bool:
        """Then errors with few digits, such as 1e-3, 1e-4 and 1e-5, are round and not rounded."""
        with np.errstate(all="ignore"):
            rates = np.diff(np.log(self.errors)) / np.diff(np.log(self.h))
        return bool(len(rates) and np.ptp(rates) < 1e-9)

    @property
    def _has_other_floor(self) -> bool:
        """Whether a field's errors fall for some rows before they level off."""
        return self.of_field and 0 < FLOOR_MARGIN * self.level < self.errors[1]

    def obstacles(self, seen: Judgement) -> list[Obstacle]:
        """Why digits may not bear a pass, and what could explain a failure at no whole order."""
        order = seen.order or 0
        one_digit = not self._is_exact_power and (self.errors < TWO_DIGITS * self.rounding).all()
        if seen.passed and one_digit and (seen.uncertainty or 0) > ORDER_GAP / 2:
            said = "Errors with one digit are too rough to show the order. Print more digits."
            return [Obstacle("too-few-digits", said, blocks="pass")]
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
        wobbles = self._turns_up or (np.diff(self.errors[-4:]) > 0).any()
        if self.errors.min() > (SINGLE_REACH if wobbles else self._reach[-1]):
            return []
        said = (
            f"Errors near {self.errors.min():.0e} may be round-off. Repeat the finest run in a "
            "higher precision, or with a tighter tolerance for any iteration."
        )
        coarser = 2 * float(self.h[0]) if self._turns_up else None
        return [Obstacle("round-off", said, "failure", coarser)]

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
        if self._grows_as_in_high_differences:
            noise = float((self.errors * self.h**HIGHEST_DERIVATIVE)[least:].max())
            floors = np.maximum(floors, FLOOR_MARGIN * noise / self.h**HIGHEST_DERIVATIVE)
        return floors

    @property
    def _grows_as_in_high_differences(self) -> bool:
        """Third and fourth differences lose so much that their round-off climbs steeply."""
        least = int(self.errors.argmin())
        h, errors = self.h[least:], self.errors[least:]
        if len(h) < 3 or not 0 < errors[0] <= MOST_REACH:
            return False
        steep = np.diff(np.log(errors)) / np.diff(np.log(h)) < -STEEP
        explained = errors <= 3 * FLOOR_MARGIN * EPSILON / h**HIGHEST_DERIVATIVE
        return bool(steep[:2].all() and explained.all())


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
