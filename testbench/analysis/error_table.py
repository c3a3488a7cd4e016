"""Turns a table's column of errors into samples, and infers where its round-off begins.

A table gives neither the size of the solution nor how its errors were computed. Rows are taken for
round-off only if they are as small as rounding can explain, and do not level off smoothly as an
error that stalls does.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from testbench.analysis.floor import EPSILON, round_off
from testbench.analysis.judge.thresholds import (
    FLOOR_MARGIN,
    MAX_STALLED_RATE,
    MAX_USABLE_ERROR,
    ORDER_GAP,
    order_tolerance,
)
from testbench.analysis.sampling import with_standard_errors
from testbench.base.arrays import Floats
from testbench.contracts import ROUND_OFF, Judgement, Obstacle, Sample
from testbench.results.findings import Why
from testbench.results.records import Level
from testbench.sentences import grids as grid_sentences

ASSUMED_COARSEST_STEPS = 8
"""The coarsest row is taken to have this many steps, to estimate the roundings in the others."""
MAX_FIRST_DIFFERENCE_LOSS = 1e-7
"""A first difference loses eps/h. No more than this is put down to that, as h may have a unit."""
MIN_SECOND_DIFFERENCE_LOSS = 1e-8
"""Second differences and linear solves lose eps/h², which is taken to be at least this."""
MAX_SECOND_DIFFERENCE_LOSS = 1e-5
"""No more than this is put down to the loss of eps/h²."""
MAX_DERIVATIVE = 4
"""Differences of up to this order are allowed for. A fourth difference loses eps/h⁴."""
MIN_STEEP_GROWTH = 1.5
"""An error that grows faster than 1/h to this power may be the round-off of a high difference."""
MAX_SINGLE_PRECISION_ERROR = 1e-4
"""Single precision may leave errors up to this."""
MIN_TWO_DIGIT_RATIO = 19.9
"""A number that is printed with two digits or more is at least this many times its rounding."""
MAX_SATURATED_ERROR = 5
"""A run that has lost its solution of size 1 altogether has an error of up to about this."""
PLATEAU_FIT_ROWS = 5
"""A constant and two powers of h are fitted to this many of the finest errors."""
PLATEAU_FIT_TOLERANCE = 0.02
"""The constant is a real plateau if the fit gives each of those errors to this fraction."""
MAX_PLATEAU_RATE = 0.05
"""Without such a fit, errors are on a plateau if the last two rates are both under this."""

HIDDEN_BY_GRID = Why("other-floor", grid_sentences.hidden_by_grid())
HIDDEN_BY_PRINTING = Why("too-few-digits", grid_sentences.hidden_by_printing())


@dataclass(frozen=True)
class ErrorTable:
    """A column of errors against h, coarsest first."""

    h: Floats
    errors: Floats
    rounding: Floats
    """How far printing may have moved each error."""
    is_field_norm: bool = False
    """Whether the errors are norms over a grid, so that space and time may both add to them."""
    refines_time: bool = False
    """Whether h is the time step."""
    stderr: Floats | None = None
    """The standard error of each error, if they are estimated by sampling."""

    def samples(self) -> list[Sample]:
        """Return a sample for each row, with the floor that is certain and one that is possible."""
        # With fixed decimals the smallest errors keep a digit or none. 1e-3, 1e-4 are no such case.
        fixed_decimals = np.ptp(self.rounding) == 0
        printing_floor = FLOOR_MARGIN * float(self.rounding[0]) if fixed_decimals else 0.0
        # However small the step, a field keeps the error of its grid.
        grid_floor = 0.0
        if self.refines_time and self.plateau and self._has_other_floor:
            grid_floor = FLOOR_MARGIN * self.plateau

        samples = []
        for row in zip(self.h, self.errors, self.rounding, self._possible_floors(), strict=True):
            h, error, rounding, possible_floor = map(float, row)
            floor, floored_by = 0.0, ROUND_OFF
            if printing_floor > possible_floor:
                floor, floored_by = printing_floor, HIDDEN_BY_PRINTING
            if grid_floor > floor:
                floor, floored_by = grid_floor, HIDDEN_BY_GRID
            # A rounding error that is uniform on ±r has a standard deviation of r/√3.
            stderr = rounding / 3**0.5 / error if error and not self._is_exact_power else 0.0
            level = Level(h, error)
            samples.append(
                Sample(level, floor, floored_by, None, stderr, possible_floor, saturates=False)
            )
        return with_standard_errors(samples, self.stderr)

    def obstacles(self, judgement: Judgement) -> list[Obstacle]:
        """Return what stands against a judgement that was made from the samples alone.

        Too few digits can block a pass. A failure is blocked by anything else that could explain
        it, unless the errors fall steadily at a whole order.
        """
        is_rough = (judgement.uncertainty or 0) > ORDER_GAP / 2
        if judgement.passed and self._has_one_digit and is_rough:
            return [Obstacle("too-few-digits", grid_sentences.one_digit_errors(), blocks="pass")]
        order = judgement.order or 0
        at_whole_order = round(order) > 0 and abs(order - round(order)) <= order_tolerance(order)
        if judgement.outcome != "fail" or (judgement.reason == "below-claim" and at_whole_order):
            return []
        if self.plateau and self._has_other_floor and not self.refines_time:
            message = grid_sentences.other_floor(self.plateau)
            return [Obstacle("other-floor", message, blocks="failure")]
        finest = self.errors[-1]
        if MAX_USABLE_ERROR < finest < MAX_SATURATED_ERROR and judgement.reason != "error-grows":
            return [Obstacle("too-coarse", grid_sentences.too_coarse(finest), blocks="failure")]
        if judgement.reason == "below-claim" or self.plateau:
            return []

        wobbles = self._turns_up or (np.diff(self.errors[-4:]) > 0).any()
        round_off_limit = (
            MAX_SINGLE_PRECISION_ERROR if wobbles else self._second_difference_loss[-1]
        )
        if self.errors.min() > round_off_limit:
            return []
        message = grid_sentences.may_be_round_off(self.errors.min())
        coarser_run = 2 * float(self.h[0]) if self._turns_up else None
        return [Obstacle("round-off", message, blocks="failure", next_run=coarser_run)]

    @cached_property
    def plateau(self) -> float | None:
        """The positive constant that the errors tend to, if they approach one smoothly."""
        h, errors = self.h[-PLATEAU_FIT_ROWS:], self.errors[-PLATEAU_FIT_ROWS:]
        if len(h) < 3 or not errors.all() or errors[-1] <= self._accumulated_round_off[-1]:
            return None
        if fitted := _fit_plateau(h, errors):
            return fitted
        rates = np.diff(np.log(errors[-3:])) / np.diff(np.log(h[-3:]))
        above_round_off = errors[-1] > self._first_difference_loss[-1]
        if above_round_off and np.abs(rates).max() < MAX_PLATEAU_RATE:
            return float(errors[-1])
        return None

    @cached_property
    def _is_exact_power(self) -> bool:
        """Whether the errors are exactly a power of h.

        Errors with few digits, such as 1e-3, 1e-4 and 1e-5, are then round and not rounded.
        """
        with np.errstate(all="ignore"):
            rates = np.diff(np.log(self.errors)) / np.diff(np.log(self.h))
        return bool(len(rates) and np.ptp(rates) < 1e-9)

    @property
    def _has_one_digit(self) -> bool:
        """Whether every error was rounded to a single digit."""
        if self._is_exact_power:
            return False
        return bool((self.errors < MIN_TWO_DIGIT_RATIO * self.rounding).all())

    @property
    def _has_other_floor(self) -> bool:
        """Whether a field's errors fall for some rows before they level off."""
        if not self.is_field_norm or self.plateau is None:
            return False
        return bool(FLOOR_MARGIN * self.plateau < self.errors[1])

    @property
    def _accumulated_round_off(self) -> Floats:
        """For each row, the round-off that a run of its likely number of steps adds up."""
        steps = np.minimum(ASSUMED_COARSEST_STEPS * self.h[0] / self.h, 1e7)
        return np.array([round_off(int(count)) for count in steps])

    @property
    def _first_difference_loss(self) -> Floats:
        """For each row, the floor of about eps/h."""
        return np.minimum(FLOOR_MARGIN * EPSILON / self.h, MAX_FIRST_DIFFERENCE_LOSS)

    @property
    def _second_difference_loss(self) -> Floats:
        """For each row, the floor of about eps/h²."""
        loss = 3 * FLOOR_MARGIN * EPSILON / self.h / self.h
        return np.clip(loss, MIN_SECOND_DIFFERENCE_LOSS, MAX_SECOND_DIFFERENCE_LOSS)

    @property
    def _turns_up(self) -> bool:
        """Whether the finest error is larger than an earlier one."""
        return bool(self.errors[-1] > self.errors.min())

    def _possible_floors(self) -> Floats:
        """Return for each row the largest error that round-off might explain."""
        if self.plateau:
            return self._accumulated_round_off
        floors = self._accumulated_round_off + self._first_difference_loss
        turn = int(self.errors.argmin())
        if self._turns_up and self.errors[turn] <= self._second_difference_loss[turn]:
            # The rows from the turn on are round-off, and show how much the earlier ones have.
            noise = float((self.errors * self.h)[turn : turn + 3].max())
            explained = np.maximum(self._second_difference_loss, 1e3 * noise / self.h)
            if (self.errors[turn:] <= explained[turn:]).all():
                floors = np.maximum(floors, 3 * noise / self.h)
        if self._grows_as_in_high_differences:
            noise = float((self.errors * self.h**MAX_DERIVATIVE)[turn:].max())
            floors = np.maximum(floors, FLOOR_MARGIN * noise / self.h**MAX_DERIVATIVE)
        return floors

    @property
    def _grows_as_in_high_differences(self) -> bool:
        """Whether the errors climb as steeply as the round-off of a third or fourth difference."""
        turn = int(self.errors.argmin())
        h, errors = self.h[turn:], self.errors[turn:]
        if len(h) < 3 or not 0 < errors[0] <= MAX_SECOND_DIFFERENCE_LOSS:
            return False
        steep = np.diff(np.log(errors)) / np.diff(np.log(h)) < -MIN_STEEP_GROWTH
        explained = errors <= 3 * FLOOR_MARGIN * EPSILON / h**MAX_DERIVATIVE
        return bool(steep[:2].all() and explained.all())


def _fit_plateau(h: Floats, errors: Floats) -> float | None:
    """Return |c| if the errors are |c + a·h^p + b·h^(p+1)|, and c is a large part of the finest.

    The signed error may pass through zero, so each row is tried as the place where its sign flips.
    """
    if len(h) < PLATEAU_FIT_ROWS or errors.min() < EPSILON * errors.max():
        return None
    fits = []
    for power in range(1, 9):
        terms = (h / h[0])[:, None] ** np.array([0, power, power + 1]) / errors[:, None]
        column_scales = terms.max(axis=0)
        for crossing in range(len(h)):
            signs = np.where(np.arange(len(h)) < crossing, -1.0, 1.0)
            coefficients = np.linalg.lstsq(terms / column_scales, signs)[0] / column_scales
            fits.append((np.abs(terms @ coefficients - signs).max(), abs(coefficients[0])))
    residual, plateau = min(fits)
    if residual < PLATEAU_FIT_TOLERANCE and plateau > MAX_STALLED_RATE * errors[-1]:
        return float(plateau)
    return None
