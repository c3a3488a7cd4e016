"""The local error of a solver: what it adds between one row of its table and the next."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.methods.known import EIGHTH_ORDER, tableau_step
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.reference.reference import Reference

MAX_INTERVALS = 40
"""At most this many intervals are picked from a run."""
MAX_PYTHON_INTERVALS = 10
"""A model in Python gets fewer, since it is called for one interval at a time."""
MIN_INTERVALS = 4
"""A run that offers fewer intervals is not examined."""
MIN_USABLE_FRACTION = 0.8
"""More than this fraction of a run's intervals must be of the kind that is asked for."""
EVEN_SPACING_TOLERANCE = 1e-3
"""An interval within this fraction of the median length has the usual length."""
MAX_SUBSTEPS = 256
"""The true solution is followed across an interval in at most this many steps."""
MIN_NOISE = 1e-15
"""Even a table in full double precision is rounded by this fraction of the solution's size."""
MAX_ERROR = 1e100
"""An error that is not finite counts as this, so that errors can be ranked."""


@dataclass(frozen=True, eq=False)
class TabulatedRun:
    """The rows of one run. `y` has a column for each time, as in a `Solution`."""

    reference: Reference
    t: Floats
    y: Floats
    rounding: float
    """The rounding of the values, as a fraction of their size."""
    has_every_step: bool = False
    """Whether each row is known to be one step from the last."""
    _picked: "dict[tuple[int, bool], Intervals | None]" = field(default_factory=dict)

    @property
    def case(self) -> OdeCase:
        return self.reference.case

    @property
    def noise(self) -> float:
        """The relative size of the smallest error that these rows can show."""
        return max(self.rounding, MIN_NOISE)

    @property
    def scale_column(self) -> Floats:
        """The size of each state, as a column that divides `y`."""
        return self.reference.numerical.scale[:, None]

    def pick_intervals(self, first_row: int = 0, even_only: bool = False) -> "Intervals | None":
        """Return intervals from all over the run, or None if it has too few.

        With `even_only`, only intervals of the usual length are picked.
        """
        key = first_row, even_only
        if key not in self._picked:
            self._picked[key] = self._pick_intervals(first_row, even_only)
        return self._picked[key]

    def _pick_intervals(self, first_row: int, even_only: bool) -> "Intervals | None":
        lengths = np.diff(self.t)
        usable = have_usual_length(lengths) if even_only and len(lengths) else lengths != 0
        starts = np.flatnonzero(usable[first_row:]) + first_row
        count = MAX_INTERVALS if self.case.portable else MAX_PYTHON_INTERVALS
        starts = starts[:: len(starts) // count + 1]
        if len(starts) >= MIN_INTERVALS and usable.mean() > MIN_USABLE_FRACTION:
            return Intervals(self, starts)
        return None


@dataclass(frozen=True, eq=False)
class Intervals:
    """Some intervals of a run, each from one of the rows in `starts` to the next row."""

    rows: TabulatedRun
    starts: Ints

    @cached_property
    def t(self) -> Floats:
        return self.rows.t[self.starts]

    @cached_property
    def y(self) -> Floats:
        return self.rows.y[:, self.starts]

    @cached_property
    def lengths(self) -> Floats:
        return self.rows.t[self.starts + 1] - self.t

    @cached_property
    def preceding(self) -> "Intervals":
        """The intervals that end where these start."""
        return Intervals(self.rows, self.starts - 1)

    def mismatch(self, ends: Floats) -> Floats:
        """Return the next rows minus `ends`, as a fraction of each state's size."""
        return (self.rows.y[:, self.starts + 1] - ends) / self.rows.scale_column

    @cached_property
    def true_ends(self) -> Floats:
        """The ends of the true solution through each row.

        They are NaN if that solution can't be followed, as when the case is stiff.
        """
        fine = self.flow(self.lengths, 1)
        for doublings in range(1, MAX_SUBSTEPS.bit_length()):
            coarse, fine = fine, self.flow(self.lengths, 2**doublings)
            # The finer of the two is 2⁸ times nearer to the truth than to the other.
            change = typical_size((coarse - fine) / self.rows.scale_column)
            noise = max(10 * MIN_NOISE, self.rows.case.equations.coarse_rounding)
            if change < max(noise, typical_size(self.mismatch(fine)) / 1e4):
                return fine
        return fine * np.nan

    @cached_property
    def local_errors(self) -> Floats:
        """The error that the solver adds in each interval, as a fraction of each state's size."""
        return self.mismatch(self.true_ends)

    def flow(self, lengths: Floats, substeps: int) -> Floats:
        """Advance each starting row by its length, in equal steps of an eighth-order method."""
        y = self.y
        h = lengths / substeps
        for i in range(substeps):
            y = tableau_step(EIGHTH_ORDER, self.rows.case.rhs, self.t + i * h, y, h)
        return y


def have_usual_length(lengths: Floats) -> np.ndarray:
    """Return a mask of the intervals whose length is about the median."""
    return np.abs(lengths / np.median(lengths) - 1) < EVEN_SPACING_TOLERANCE


def typical_size(errors: Floats) -> float:
    """Return the 80th percentile, over the intervals, of the largest error among the states.

    The largest of all would mislead, since an event may fall in an interval.
    """
    finite = np.nan_to_num(np.abs(errors), nan=MAX_ERROR, posinf=MAX_ERROR)
    return float(np.quantile(finite.max(axis=0), 0.8))
