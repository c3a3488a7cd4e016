"""A solution that can be read at any time, and how far a run is from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.solvers.ode.solution import Solution
from testbench.solvers.ode.steppers import dense_basis

_NO_SEGMENT = 2**62
"""A segment number beyond any real one, for times that are matched by time alone."""
STENCIL_SIZE = 8
"""A curve with no interpolants is read from a polynomial through this many states."""
MAX_TIMES_AT_ONCE = 2**14
"""At most this many times are read at once, since each takes the memory of an interpolant."""


@dataclass(frozen=True, eq=False)
class Curve:
    """A solution as smooth segments, which are parted by resets."""

    direction: float
    segments: Ints
    """The number of each segment. Resets at one instant skip numbers."""
    starts: Floats
    ends: Floats
    read: Callable[[Floats, Ints], Floats]
    """Returns the states at given times, each on the segment with the given index."""
    resting: int | None = None
    """The index of the segment that begins where events accumulate."""

    def index_at(self, t: Floats) -> Ints:
        """Return the index of the segment that each time lies in."""
        after = np.searchsorted(self.starts * self.direction, t * self.direction, side="right")
        return np.maximum(after - 1, 0)

    def at(self, t: Floats, index: Ints | None = None) -> Floats:
        """Return a row for each state. A time outside its segment is moved to the nearer end."""
        index = self.index_at(t) if index is None else index
        ends = self.starts[index], self.ends[index]
        t = np.clip(t, np.minimum(*ends), np.maximum(*ends))
        parts = [
            slice(i, i + MAX_TIMES_AT_ONCE) for i in range(0, max(len(t), 1), MAX_TIMES_AT_ONCE)
        ]
        return np.hstack([self.read(t[part], index[part]) for part in parts])

    def differences(self, solution: Solution) -> Floats:
        """Return the run less this curve, with a column for each of the run's times.

        Each segment of the run is compared with the same segment of the curve. Otherwise a run that
        bounces a nanosecond late would for that nanosecond be wrong by twice its speed.
        """
        segments = solution.segments
        ignored = np.zeros(len(solution.t), bool)
        at_rest = segments >= _resting_segment(solution)
        if self.resting is None:
            segments = np.where(at_rest, _NO_SEGMENT, segments)
        else:
            # The last hops were summed, not followed, and two runs need not sum the same ones.
            last_hop, rest = self.resting - 1, self.resting
            summed_time = 2 * abs(self.starts[rest] - self.starts[last_hop])
            late = ~at_rest & (segments >= self.segments[last_hop])
            for limit in (self.starts[rest], solution.accumulation_time):
                if limit is not None:
                    ignored |= late & (np.abs(solution.t - limit) <= summed_time)
            rebased = segments - _resting_segment(solution) + self.segments[rest]
            segments = np.where(at_rest, rebased, np.where(late, _NO_SEGMENT, segments))
        matched = np.searchsorted(self.segments, segments).clip(max=len(self.segments) - 1)
        same = self.segments[matched] == segments
        ignored |= ~same & (segments < self.segments[-1])  # between two resets that belong together
        gaps = solution.y - self.at(solution.t, np.where(same, matched, self.index_at(solution.t)))
        return np.where(ignored, 0, gaps)

    def largest_differences(self, solution: Solution) -> Floats:
        """Return each state's largest difference over all of the run's times."""
        return np.abs(self.differences(solution)).max(axis=1)


def _resting_segment(solution: Solution) -> int:
    """Return the number of the segment that begins where the run's events accumulate."""
    if solution.accumulation_time is None:
        return _NO_SEGMENT
    return int(solution.segments[solution.t == solution.accumulation_time][-1])


def segment_rows(solution: Solution) -> tuple[Ints, Ints, Ints]:
    """Return the number, the first row and the last row of each segment."""
    segments, first = np.unique(solution.segments, return_index=True)
    return segments, first, np.append(first[1:] - 1, len(solution.t) - 1)


def curve_through_steps(solution: Solution, direction: float) -> Curve:
    """Return the curve of a run with no resets, as polynomials through its nearest states."""
    forward = solution.t * direction

    @cache
    def stencil(row: int) -> list[int]:
        """Return the rows to interpolate through, for the step that ends at `row`.

        Nodes are kept a third of the step apart, since crowded ones would magnify their errors.
        """
        rows = [row - 1, row]
        min_spacing = (forward[row] - forward[row - 1]) / 3
        while len(rows) < STENCIL_SIZE:
            before = int(np.searchsorted(forward, forward[rows[0]] - min_spacing)) - 1
            after = int(np.searchsorted(forward, forward[rows[-1]] + min_spacing, "right"))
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
            rows, in_step = stencil(step), steps == step
            nodes, same = solution.t[rows], np.eye(len(rows), dtype=bool)
            # Lagrange's basis; `same` keeps its diagonal from dividing by zero.
            factors = (t[in_step, None, None] - nodes) / (nodes[:, None] - nodes + same)
            y[in_step] = np.where(same, 1, factors).prod(axis=2) @ solution.y[:, rows].T
        return y.T

    return Curve(direction, np.zeros(1, np.int64), solution.t[:1], solution.t[-1:], read)


def curve_from_interpolants(solution: Solution, direction: float) -> Curve:
    """Return the curve of a run that kept its interpolants."""
    segments, first, last = segment_rows(solution)
    forward = solution.t * direction
    resting = None
    if solution.accumulation_time is not None:
        resting = int(segments.searchsorted(_resting_segment(solution)))

    def read(t: Floats, index: Ints) -> Floats:
        row = np.searchsorted(forward, t * direction).clip(first[index] + 1, None)
        row = np.minimum(row, last[index])
        stepped = row > first[index]
        theta = np.divide(
            t - solution.t[row - 1], solution.step_sizes[row], out=0 * t, where=stepped
        )
        change = np.einsum(
            "tj,tji->it", dense_basis(theta, solution.dense.shape[1]), solution.dense[row]
        )
        return np.where(stepped, solution.y[:, row - 1] + change, solution.y[:, row])

    return Curve(direction, segments, solution.t[first], solution.t[last], read, resting)
