"""Collects what a run writes, in a bounded amount of memory."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import overload

import numpy as np

from testbench.base.arrays import Floats
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.compiled.state import (
    LENGTH,
    SEGMENT,
    STATES,
    STEP,
    TIME,
    Events,
    Workspace,
)
from testbench.solvers.ode.solution import Occurrence, Solution, Watch, extreme_rows
from testbench.solvers.ode.steppers import dense_basis

THINNED_ROWS = 2**17
"""A run that is known from the start to be too long to keep in full keeps this many rows."""


class Occurrences(Sequence[Occurrence]):
    """The events in the rows of a log. They are decoded when first asked for."""

    def __init__(self, case: OdeCase, log: Floats) -> None:
        self.case, self.log = case, log.copy()

    @cached_property
    def decoded(self) -> list[Occurrence]:
        names = [self.case.equations.events[int(k)].name for k in self.log[:, 1].tolist()]
        return list(map(Occurrence, names, self.log[:, 0].tolist(), self.log[:, 2:]))

    def __len__(self) -> int:
        return len(self.log)

    @overload
    def __getitem__(self, index: int) -> Occurrence: ...
    @overload
    def __getitem__(self, index: slice) -> list[Occurrence]: ...
    def __getitem__(self, index: int | slice) -> Occurrence | list[Occurrence]:
        return self.decoded[index]


class Output:
    """Empties the compiled loop's buffers. Past `max_rows` it drops every second step, and so on.

    Resets are always kept, and so are the step that reaches each of `marks`, and the steps at which
    what is watched is least and greatest.
    """

    def __init__(
        self,
        case: OdeCase,
        work: Workspace,
        max_rows: float,
        marks: Floats | None,
        planned_steps: float,
        watch: Watch | None = None,
    ) -> None:
        self.watch = watch
        self.case, self.work, self.max_rows = case, work, max_rows
        self.clock, self.record = work.run["clock"], work.run["output"]
        self.marks = None if marks is None else np.sort(marks * self.clock["direction"])
        self.chunks: list[Floats] = []
        self.events: list[Occurrence] = []
        self.rows_kept = 0
        self.stride = 1
        self.marks_passed = 0
        self._record_present()
        if planned_steps > max_rows:
            self._set_stride(2 ** math.ceil(math.log2(planned_steps / min(max_rows, THINNED_ROWS))))

    def _record_present(self) -> None:
        """Write the present time and state as the buffer's only row."""
        row = self.work.rows[0]
        row[:] = 0
        row[TIME], row[SEGMENT] = self.clock["t"], self.record["segment"]
        row[STATES : STATES + len(self.work.y)] = self.work.y
        self.record["rows"] = 1

    def _set_stride(self, stride: int) -> None:
        """Keep one step in `stride`. The loop skips the rest, unless some may be spared."""
        self.stride = stride
        if self.marks is None and self.watch is None:
            self.record["stride"] = stride

    def _thinned(self, rows: Floats) -> Floats:
        return rows[rows[:, STEP].astype(np.int64) & (self.stride - 1) == 0]

    def _rows_to_keep(self, rows: Floats) -> Floats:
        """Return a copy of those of the new rows that are to be kept."""
        return self._thinned(self._with_extremes_spared(rows)) if self.stride > 1 else rows.copy()

    def _with_extremes_spared(self, rows: Floats) -> Floats:
        """Return the rows, with step 0 on those where a watched quantity is extreme."""
        if self.watch and len(rows):
            t, y = rows[:, TIME], rows[:, STATES : STATES + len(self.work.y)].T
            segments = rows[:, SEGMENT].astype(np.int64)
            part = Solution("finished", "", t, y, segments, self.events, self.case.span[1])
            rows[extreme_rows(self.watch, part), STEP] = 0
        return rows

    def collect(self, events: Events) -> None:
        """Take the loop's new rows and events, and thin the path if it is too long."""
        rows = self.work.rows[: self.record["rows"]]
        if self.marks is not None:
            times = rows[:, TIME] * self.clock["direction"]
            reached = np.searchsorted(times, self.marks[self.marks_passed :])
            reached = reached[reached < len(rows)]
            rows[reached, STEP] = 0
            self.marks_passed += len(reached)
        self.chunks.append(self._rows_to_keep(rows))
        if self.record["events_logged"]:
            self.events += Occurrences(
                self.case, events.log[: self.record["events_logged"]]
            ).decoded
        self.record["rows"] = self.record["events_logged"] = 0

        self.rows_kept += len(self.chunks[-1])
        if self.rows_kept > self.max_rows:
            rows = np.concatenate(self.chunks)
            if self.stride == 1:
                rows = self._with_extremes_spared(rows)
            while (droppable := int(np.count_nonzero(rows[:, STEP]))) > self.max_rows:
                self._set_stride(2 * self.stride)
                rows = self._thinned(rows)
            self.chunks = [rows]
            self.rows_kept = droppable

    def close(self) -> Floats:
        """Return all the rows that were kept, ending with the run's last state."""
        rows = self.chunks[0] if len(self.chunks) == 1 else np.concatenate(self.chunks)
        if rows[-1, TIME] == self.clock["t"]:
            return rows
        self._record_present()
        return np.concatenate([rows, self.work.rows[:1]])


class OutputAtTimes(Output):
    """Keeps the solution at given times only, read from each step's interpolant."""

    def __init__(self, case: OdeCase, work: Workspace, times: Floats) -> None:
        super().__init__(case, work, math.inf, None, 0)
        self.times, self.last = times, work.rows[:1].copy()

    def _rows_to_keep(self, rows: Floats) -> Floats:
        """Return a row for each of the given times that the new steps have reached."""
        rows = np.vstack([self.last, rows])
        sign, n = self.clock["direction"], len(self.work.y)
        count = np.searchsorted(self.times * sign, rows[-1, TIME] * sign, "right")
        t, self.times = self.times[:count], self.times[count:]
        self.last = rows[-1:]
        kept = np.zeros((count, STATES + n))
        kept[:, TIME] = t
        steps = np.searchsorted(rows[:, TIME] * sign, t * sign).clip(1)
        for step in np.unique(steps):
            before, row = rows[step - 1], rows[step]
            in_step = steps == step
            theta = (t[in_step] - before[TIME]) / (row[LENGTH] or 1)
            change = dense_basis(theta, len(self.work.dense)) @ row[STATES + n :].reshape(-1, n)
            kept[in_step, STATES:] = before[STATES : STATES + n] + change
        return kept

    def close(self) -> Floats:
        """Return the rows at the given times, or the last state if the run reached none of them."""
        rows = np.concatenate(self.chunks)
        return rows if len(rows) else self.last
