"""Collecting what a run writes, in a bounded amount of memory."""

import math

import numpy as np

from testbench.base.arrays import Floats
from testbench.model.ode.case import OdeCase
from testbench.ode.compiled.state import ARC, STATES, STEP, TIME, Events, Work
from testbench.ode.path import Occurrence

THINNED_ROWS = 2**17
"""Kept of a run that is known from the start to be too long to keep whole."""


class Output:
    """Empties the compiled loop's buffers. Past `max_rows` it drops every second step, and so on.

    Resets are always kept, and so is the step that reaches each of `marks`.
    """

    def __init__(
        self, case: OdeCase, work: Work, max_rows: float, marks: Floats | None, planned: float
    ) -> None:
        self.case, self.work, self.max_rows = case, work, max_rows
        self.marks = None if marks is None else np.sort(marks * work.clock["direction"])
        self.chunks: list[Floats] = []
        self.events: list[Occurrence] = []
        self.kept, self.stride, self.marks_passed = 0, 1, 0
        self._record_present()
        if planned > max_rows:
            self._set_stride(2 ** math.ceil(math.log2(planned / min(max_rows, THINNED_ROWS))))

    def _record_present(self) -> None:
        clock, row = self.work.clock, self.work.rows[0]
        row[:] = 0
        row[TIME], row[ARC] = clock["t"], clock["arc"]
        row[STATES : STATES + len(self.work.y)] = self.work.y
        clock["rows"] = 1

    def _set_stride(self, stride: int) -> None:
        self.stride = stride
        if self.marks is None:
            self.work.clock["stride"] = stride

    def _thinned(self, rows: Floats) -> Floats:
        return rows[rows[:, STEP].astype(np.int64) & (self.stride - 1) == 0]

    def collect(self, events: Events) -> None:
        clock = self.work.clock
        rows = self.work.rows[: clock["rows"]]
        if self.marks is not None:
            times = rows[:, TIME] * clock["direction"]
            reached = np.searchsorted(times, self.marks[self.marks_passed :])
            reached = reached[reached < len(rows)]
            rows[reached, STEP] = 0
            self.marks_passed += len(reached)
        self.chunks.append(self._thinned(rows) if self.stride > 1 else rows.copy())
        if clock["logged"]:
            log = events.log[: clock["logged"]]
            names = [self.case.equations.events[int(k)].name for k in log[:, 1].tolist()]
            self.events += map(Occurrence, names, log[:, 0].tolist(), log[:, 2:].copy())
        clock["rows"] = clock["logged"] = 0

        self.kept += len(self.chunks[-1])
        if self.kept > self.max_rows:
            rows = np.concatenate(self.chunks)
            while (droppable := int(np.count_nonzero(rows[:, STEP]))) > self.max_rows:
                self._set_stride(2 * self.stride)
                rows = self._thinned(rows)
            self.chunks, self.kept = [rows], droppable

    def close(self) -> Floats:
        rows = self.chunks[0] if len(self.chunks) == 1 else np.concatenate(self.chunks)
        if rows[-1, TIME] == self.work.clock["t"]:
            return rows
        self._record_present()
        return np.concatenate([rows, self.work.rows[:1]])
