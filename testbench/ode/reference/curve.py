"""A solution that can be read at any time, and how far a run is from it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.ode.path import Path
from testbench.ode.steppers import dense_basis

_NO_ARC = 2**62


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
    resting: int | None = None
    """The index of the arc that begins where events accumulate."""

    def index_at(self, t: Floats) -> Ints:
        found = np.searchsorted(self.starts * self.direction, t * self.direction, side="right")
        return np.maximum(found - 1, 0)

    def at(self, t: Floats, index: Ints | None = None) -> Floats:
        """A row for each state. A time outside its arc is moved to the arc's nearer end."""
        index = self.index_at(t) if index is None else index
        ends = self.starts[index], self.ends[index]
        return self.read(np.clip(t, np.minimum(*ends), np.maximum(*ends)), index)

    def differences(self, path: Path) -> Floats:
        """The run less this curve, a column for each of the run's times.

        Arc is compared with arc. Otherwise a run that bounces a nanosecond late would for that
        nanosecond be wrong by twice its speed.
        """
        arcs, blind = path.arcs, np.zeros(len(path.t), bool)
        settled = arcs >= _resting_arc(path)
        if self.resting is None:
            arcs = np.where(settled, _NO_ARC, arcs)
        else:
            # The last hops were summed, not followed, and two runs need not sum the same ones.
            last_hop, rest = self.resting - 1, self.resting
            summed = 2 * abs(self.starts[rest] - self.starts[last_hop])
            late = ~settled & (arcs >= self.arcs[last_hop])
            for limit in (self.starts[rest], path.accumulation_time):
                blind |= limit is not None and late & (np.abs(path.t - limit) <= summed)
            rebased = arcs - _resting_arc(path) + self.arcs[rest]
            arcs = np.where(settled, rebased, np.where(late, _NO_ARC, arcs))
        matched = np.searchsorted(self.arcs, arcs).clip(max=len(self.arcs) - 1)
        same = self.arcs[matched] == arcs
        blind |= ~same & (arcs < self.arcs[-1])  # between two resets that belong together
        gaps = path.y - self.at(path.t, np.where(same, matched, self.index_at(path.t)))
        return np.where(blind, 0, gaps)


def _resting_arc(path: Path) -> int:
    """The number of the arc that begins where the run's events accumulate."""
    if path.accumulation_time is None:
        return _NO_ARC
    return int(path.arcs[path.t == path.accumulation_time][-1])


def arc_rows(path: Path) -> tuple[Ints, Ints, Ints]:
    """The number, the first row and the last row of each arc."""
    arcs, first = np.unique(path.arcs, return_index=True)
    return arcs, first, np.append(first[1:] - 1, len(path.t) - 1)


def interpolated(path: Path, direction: float) -> Curve:
    """The curve of a run that kept its interpolants."""
    arcs, first, last = arc_rows(path)
    forward = path.t * direction
    resting = None if path.accumulation_time is None else int(arcs.searchsorted(_resting_arc(path)))

    def read(t: Floats, index: Ints) -> Floats:
        row = np.searchsorted(forward, t * direction).clip(first[index] + 1, None)
        row = np.minimum(row, last[index])
        stepped = row > first[index]
        theta = np.divide(t - path.t[row - 1], path.lengths[row], out=0 * t, where=stepped)
        change = np.einsum("tj,tji->it", dense_basis(theta, path.dense.shape[1]), path.dense[row])
        return np.where(stepped, path.y[:, row - 1] + change, path.y[:, row])

    return Curve(direction, arcs, path.t[first], path.t[last], read, resting)
