"""A solution that can be read at any time, and how far a run is from it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.ode.path import Path
from testbench.ode.steppers import dense_basis


@dataclass(frozen=True, eq=False)
class Curve:
    """Smooth arcs, parted by resets."""

    direction: float
    arcs: Ints
    """The number of each arc. Resets at one instant skip numbers."""
    starts: Floats
    ends: Floats
    read: Callable[[Floats, Ints], Floats]
    """The states at given times, each on the arc with the given index into `arcs`."""

    def index_at(self, t: Floats) -> Ints:
        found = np.searchsorted(self.starts * self.direction, t * self.direction, side="right")
        return np.maximum(found - 1, 0)

    def at(self, t: Floats, index: Ints | None = None) -> Floats:
        """A row for each state. A time outside its arc is moved to the arc's nearer end."""
        index = self.index_at(t) if index is None else index
        ends = self.starts[index], self.ends[index]
        return self.read(np.clip(t, np.minimum(*ends), np.maximum(*ends)), index)

    def differences(self, path: Path, accumulation: float | None) -> Floats:
        """The run less this curve, a column for each of the run's times.

        Arc is compared with arc. Otherwise a run that bounces a nanosecond late would for that
        nanosecond be wrong by twice its speed.
        """
        matched = np.searchsorted(self.arcs, path.arcs).clip(max=len(self.arcs) - 1)
        same = self.arcs[matched] == path.arcs
        blind = ~same & (path.arcs < self.arcs[-1])  # between two resets that belong together
        if path.accumulation_time is not None:
            same &= (path.t - path.accumulation_time) * self.direction < 0
        if accumulation is not None:
            resting = self.index_at(np.array([accumulation]))[0]
            same &= matched < resting - 1
            # The last hops before the limit were summed, not followed, so there is nothing to read.
            summed = abs(accumulation - self.starts[max(resting - 1, 0)])
            blind = ~same & (np.abs(path.t - accumulation) <= 2 * summed)
        gaps = path.y - self.at(path.t, np.where(same, matched, self.index_at(path.t)))
        return np.where(blind, 0, gaps)


def arc_rows(path: Path) -> tuple[Ints, Ints, Ints]:
    """The number, the first row and the last row of each arc."""
    arcs, first = np.unique(path.arcs, return_index=True)
    return arcs, first, np.append(first[1:] - 1, len(path.t) - 1)


def interpolated(path: Path, direction: float) -> Curve:
    """The curve of a run that kept its interpolants."""
    arcs, first, last = arc_rows(path)
    forward = path.t * direction

    def read(t: Floats, index: Ints) -> Floats:
        row = np.searchsorted(forward, t * direction).clip(first[index] + 1, None)
        row = np.minimum(row, last[index])
        stepped = row > first[index]
        theta = np.divide(t - path.t[row - 1], path.lengths[row], out=0 * t, where=stepped)
        change = np.einsum("tj,tji->it", dense_basis(theta, path.dense.shape[1]), path.dense[row])
        return np.where(stepped, path.y[:, row - 1] + change, path.y[:, row])

    return Curve(direction, arcs, path.t[first], path.t[last], read)
