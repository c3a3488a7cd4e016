"""What a solver adds to the error between one row of its table and the next."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.methods.known import EIGHTH_ORDER, tableau_step
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.reference.reference import Reference

SAMPLED, FEWEST = 40, 4
MOST_PARTS = 256
NOISE, HUGE = 1e-15, 1e100


@dataclass(frozen=True, eq=False)
class Rows:
    """A whole run. A time is a column, as in a `Solution`."""

    reference: Reference
    t: Floats
    y: Floats
    rounding: float
    """Of the values, as a fraction of their size."""
    _spreads: "dict[tuple[int, bool], Intervals | None]" = field(default_factory=dict)

    @property
    def case(self) -> OdeCase:
        return self.reference.case

    @property
    def noise(self) -> float:
        return max(self.rounding, NOISE)

    def spread(self, first: int = 0, even: bool = False) -> "Intervals | None":
        """From all over the run. If `even`, only those that have the usual length."""
        if (first, even) not in self._spreads:
            self._spreads[first, even] = self._spread(first, even)
        return self._spreads[first, even]

    def _spread(self, first: int, even: bool) -> "Intervals | None":
        gaps = np.diff(self.t)
        usual = np.abs(gaps / np.median(gaps) - 1) < 1e-3 if even and len(gaps) else gaps != 0
        starts = np.flatnonzero(usual[first:]) + first
        starts = starts[:: len(starts) // SAMPLED + 1]
        return Intervals(self, starts) if len(starts) >= FEWEST and usual.mean() > 0.8 else None


@dataclass(frozen=True, eq=False)
class Intervals:
    """Each from one of these rows to the next."""

    rows: Rows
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
    def before(self) -> "Intervals":
        return Intervals(self.rows, self.starts - 1)

    def miss(self, ends: Floats) -> Floats:
        """How far the next rows are from these, as a fraction of each state's size."""
        return (self.rows.y[:, self.starts + 1] - ends) / self.rows.reference.solved.scale[:, None]

    @cached_property
    def true_ends(self) -> Floats:
        """Of the true solution through each row; NaN if that can't be followed, as when stiff."""
        scale, before = self.rows.reference.solved.scale[:, None], self.flow(self.lengths, 1)
        for parts in (2**i for i in range(1, MOST_PARTS.bit_length())):
            before, ends = self.flow(self.lengths, parts), before
            # The finer of the two is 2⁸ times nearer to the truth than to the other.
            if size((ends - before) / scale) < max(10 * NOISE, size(self.miss(before)) / 1e4):
                return before
        return before * np.nan

    @cached_property
    def defects(self) -> Floats:
        return self.miss(self.true_ends)

    def flow(self, lengths: Floats, parts: int) -> Floats:
        y, h = self.y, lengths / parts
        for i in range(parts):
            y = tableau_step(EIGHTH_ORDER, self.rows.case.rhs, self.t + i * h, y, h)
        return y


def size(misses: Floats) -> float:
    """Not the largest, since an event may fall in an interval."""
    return float(np.quantile(np.nan_to_num(np.abs(misses), nan=HUGE, posinf=HUGE).max(axis=0), 0.8))
