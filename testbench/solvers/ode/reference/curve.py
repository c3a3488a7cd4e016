"""A solution that can be read at any time, and how far a run is from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.solvers.ode.solution import Solution
from testbench.solvers.ode.steppers import dense_basis

_NO_ARC = 2**62
STENCIL = 8
AT_ONCE = 2**14
"""Times. Reading each takes the memory of a whole interpolant."""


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
        t = np.clip(t, np.minimum(*ends), np.maximum(*ends))
        parts = [slice(i, i + AT_ONCE) for i in range(0, max(len(t), 1), AT_ONCE)]
        return np.hstack([self.read(t[part], index[part]) for part in parts])

    def differences(self, solution: Solution) -> Floats:
        """The run less this curve, a column for each of the run's times.

        Arc is compared with arc. Otherwise a run that bounces a nanosecond late would for that
        nanosecond be wrong by twice its speed.
        """
        arcs, blind = solution.arcs, np.zeros(len(solution.t), bool)
        settled = arcs >= _resting_arc(solution)
        if self.resting is None:
            arcs = np.where(settled, _NO_ARC, arcs)
        else:
            # The last hops were summed, not followed, and two runs need not sum the same ones.
            last_hop, rest = self.resting - 1, self.resting
            summed = 2 * abs(self.starts[rest] - self.starts[last_hop])
            late = ~settled & (arcs >= self.arcs[last_hop])
            for limit in (self.starts[rest], solution.accumulation_time):
                blind |= limit is not None and late & (np.abs(solution.t - limit) <= summed)
            rebased = arcs - _resting_arc(solution) + self.arcs[rest]
            arcs = np.where(settled, rebased, np.where(late, _NO_ARC, arcs))
        matched = np.searchsorted(self.arcs, arcs).clip(max=len(self.arcs) - 1)
        same = self.arcs[matched] == arcs
        blind |= ~same & (arcs < self.arcs[-1])  # between two resets that belong together
        gaps = solution.y - self.at(solution.t, np.where(same, matched, self.index_at(solution.t)))
        return np.where(blind, 0, gaps)

    def largest_differences(self, solution: Solution) -> Floats:
        """For each state, over all of the run's times."""
        return np.abs(self.differences(solution)).max(axis=1)


def _resting_arc(solution: Solution) -> int:
    """The number of the arc that begins where the run's events accumulate."""
    if solution.accumulation_time is None:
        return _NO_ARC
    return int(solution.arcs[solution.t == solution.accumulation_time][-1])


def arc_rows(solution: Solution) -> tuple[Ints, Ints, Ints]:
    """The number, the first row and the last row of each arc."""
    arcs, first = np.unique(solution.arcs, return_index=True)
    return arcs, first, np.append(first[1:] - 1, len(solution.t) - 1)


def through_steps(solution: Solution, direction: float) -> Curve:
    """The curve of a run with no resets, as polynomials through its nearest states."""
    forward = solution.t * direction

    @cache
    def stencil(row: int) -> list[int]:
        """For the step that ends at `row`. Nodes that crowd together would magnify their errors."""
        rows, least = [row - 1, row], (forward[row] - forward[row - 1]) / 3
        while len(rows) < STENCIL:
            before = int(np.searchsorted(forward, forward[rows[0]] - least)) - 1
            after = int(np.searchsorted(forward, forward[rows[-1]] + least, "right"))
            left = forward[row - 1] - forward[before] if before >= 0 else np.inf
            right = forward[after] - forward[row] if after < len(forward) else np.inf
            if left == right == np.inf:
                break
            rows = [before, *rows] if left < right else [*rows, after]
        return rows

    def read(t: Floats, index: Ints) -> Floats:
        if len(forward) < 2:
            return solution.y + 0 * t
        steps = np.searchsorted(forward, t * direction).clip(1, len(forward) - 1)
        y = np.empty((len(t), len(solution.y)))
        for step in np.unique(steps).tolist():
            rows, here = stencil(step), steps == step
            nodes, same = solution.t[rows], np.eye(len(rows), dtype=bool)
            factors = (t[here, None, None] - nodes) / (nodes[:, None] - nodes + same)
            y[here] = np.where(same, 1, factors).prod(axis=2) @ solution.y[:, rows].T
        return y.T

    return Curve(direction, np.zeros(1, np.int64), solution.t[:1], solution.t[-1:], read)


def interpolated(solution: Solution, direction: float) -> Curve:
    """The curve of a run that kept its interpolants."""
    arcs, first, last = arc_rows(solution)
    forward = solution.t * direction
    resting = (
        None
        if solution.accumulation_time is None
        else int(arcs.searchsorted(_resting_arc(solution)))
    )

    def read(t: Floats, index: Ints) -> Floats:
        row = np.searchsorted(forward, t * direction).clip(first[index] + 1, None)
        row = np.minimum(row, last[index])
        stepped = row > first[index]
        theta = np.divide(t - solution.t[row - 1], solution.lengths[row], out=0 * t, where=stepped)
        change = np.einsum(
            "tj,tji->it", dense_basis(theta, solution.dense.shape[1]), solution.dense[row]
        )
        return np.where(stepped, solution.y[:, row - 1] + change, solution.y[:, row])

    return Curve(direction, arcs, solution.t[first], solution.t[last], read, resting)
