"""Collecting what a run writes, in a bounded amount of memory."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.compiled.state import (
    ARC,
    LENGTH,
    STATES,
    STEP,
    TIME,
    Events,
    Work,
)
from testbench.solvers.ode.solution import Occurrence, Solution, Watch, extreme_rows
from testbench.solvers.ode.steppers import dense_basis

THINNED_ROWS = 2**17
"""Kept of a run that is known from the start to be too long to keep whole."""


class Occurrences(Sequence[Occurrence]):
    """The rows of a log of events, read when first asked for."""

    def __init__(self, case: OdeCase, log: Floats) -> None:
        self.case, self.log = case, log.copy()

    @cached_property
    def each(self) -> list[Occurrence]:
        names = [self.case.equations.events[int(k)].name for k in self.log[:, 1].tolist()]
        return list(map(Occurrence, names, self.log[:, 0].tolist(), self.log[:, 2:]))

    def __len__(self) -> int:
        return len(self.log)

    def __getitem__(self, index: Any) -> Any:
        return self.each[index]


class Output:
    """Empties the compiled loop's buffers. Past `max_rows` it drops every second step, and so on.

    Resets are always kept, and so are the step that reaches each of `marks`, and the steps at which
    what is watched is least and greatest.
    """

    def __init__(
        self,
        case: OdeCase,
        work: Work,
        max_rows: float,
        marks: Floats | None,
        planned: float,
        watch: Watch | None = None,
    ) -> None:
        self.watch = watch
        self.case, self.work, self.max_rows = case, work, max_rows
        self.clock, self.state = work.run["clock"], work.run["output"]
        self.marks = None if marks is None else np.sort(marks * self.clock["direction"])
        self.chunks: list[Floats] = []
        self.events: list[Occurrence] = []
        self.kept, self.stride, self.marks_passed = 0, 1, 0
        self._record_present()
        if planned > max_rows:
            self._set_stride(2 ** math.ceil(math.log2(planned / min(max_rows, THINNED_ROWS))))

    def _record_present(self) -> None:
        row = self.work.rows[0]
        row[:] = 0
        row[TIME], row[ARC] = self.clock["t"], self.state["arc"]
        row[STATES : STATES + len(self.work.y)] = self.work.y
        self.state["rows"] = 1

    def _set_stride(self, stride: int) -> None:
        self.stride = stride
        if self.marks is None and self.watch is None:
            self.state["stride"] = stride

    def _thinned(self, rows: Floats) -> Floats:
        return rows[rows[:, STEP].astype(np.int64) & (self.stride - 1) == 0]

    def _kept(self, rows: Floats) -> Floats:
        return self._thinned(self._with_extremes_spared(rows)) if self.stride > 1 else rows.copy()

    def _with_extremes_spared(self, rows: Floats) -> Floats:
        if self.watch and len(rows):
            t, y = rows[:, TIME], rows[:, STATES : STATES + len(self.work.y)].T
            arcs = rows[:, ARC].astype(np.int64)
            stretch = Solution("finished", "", t, y, arcs, self.events, self.case.span[1])
            rows[extreme_rows(self.watch, stretch), STEP] = 0
        return rows

    def collect(self, events: Events) -> None:
        rows = self.work.rows[: self.state["rows"]]
        if self.marks is not None:
            times = rows[:, TIME] * self.clock["direction"]
            reached = np.searchsorted(times, self.marks[self.marks_passed :])
            reached = reached[reached < len(rows)]
            rows[reached, STEP] = 0
            self.marks_passed += len(reached)
        self.chunks.append(self._kept(rows))
        if self.state["logged"]:
            self.events += Occurrences(self.case, events.log[: self.state["logged"]]).each
        self.state["rows"] = self.state["logged"] = 0

        self.kept += len(self.chunks[-1])
        if self.kept > self.max_rows:
            rows = np.concatenate(self.chunks)
            rows = self._with_extremes_spared(rows) if self.stride == 1 else rows
            while (droppable := int(np.count_nonzero(rows[:, STEP]))) > self.max_rows:
                self._set_stride(2 * self.stride)
                rows = self._thinned(rows)
            self.chunks, self.kept = [rows], droppable

    def close(self) -> Floats:
        rows = self.chunks[0] if len(self.chunks) == 1 else np.concatenate(self.chunks)
        if rows[-1, TIME] == self.clock["t"]:
            return rows
        self._record_present()
        return np.concatenate([rows, self.work.rows[:1]])


class Sampled(Output):
    """Keeps the solution at given times only, read from each step's interpolant."""

    def __init__(self, case: OdeCase, work: Work, times: Floats) -> None:
        super().__init__(case, work, math.inf, None, 0)
        self.times, self.last = times, work.rows[:1].copy()

    def _kept(self, rows: Floats) -> Floats:
        rows, sign, n = np.vstack([self.last, rows]), self.clock["direction"], len(self.work.y)
        count = np.searchsorted(self.times * sign, rows[-1, TIME] * sign, "right")
        t, self.times, self.last = self.times[:count], self.times[count:], rows[-1:]
        kept = np.zeros((count, STATES + n))
        kept[:, TIME] = t
        steps = np.searchsorted(rows[:, TIME] * sign, t * sign).clip(1)
        for step in np.unique(steps):
            before, row, here = rows[step - 1], rows[step], steps == step
            theta = (t[here] - before[TIME]) / (row[LENGTH] or 1)
            change = dense_basis(theta, len(self.work.dense)) @ row[STATES + n :].reshape(-1, n)
            kept[here, STATES:] = before[STATES : STATES + n] + change
        return kept

    def close(self) -> Floats:
        """With the last state, if it got to none of the times."""
        rows = np.concatenate(self.chunks)
        return rows if len(rows) else self.last
