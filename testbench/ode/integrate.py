"""Running one method on one case.

The compiled loop comes back here every so often, so that Ctrl-C works, progress can be shown and
the output can be thinned to a fixed amount of memory.
"""

import math
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.progress import Progress, silent
from testbench.model.ode.case import OdeCase
from testbench.ode.compiled.events import open_events
from testbench.ode.compiled.state import (
    ARC,
    DENSE_TERMS,
    EPSILON,
    LENGTH,
    STATES,
    STEP,
    TIME,
    Events,
    Outcome,
    Work,
)
from testbench.ode.compiled.timeline import arrive
from testbench.ode.foreign import foreign_stepper
from testbench.ode.methods.rules import Method, ScipySolver, StepFunction, Tableau
from testbench.ode.outcome import describe
from testbench.ode.path import Occurrence, Path
from testbench.ode.settings import Stepping
from testbench.ode.specialised import specialised
from testbench.ode.steppers import stepper
from testbench.ode.workspace import workspace

MAX_VALUES = 2**23
"""A longer path keeps every second step, or every fourth, and so on."""
THINNED_ROWS = 2**17
BUILT_IN_PARAMETERS = 1e7
"""From this many steps on, it pays to compile the parameters' values into the loop."""
MAX_EVENTS = 1_000_000
SLICE = 0.05
"""Seconds between returns to Python."""


def integrate(
    case: OdeCase,
    method: Method,
    stepping: Stepping,
    *,
    max_rows: int | None = None,
    marks: Floats | None = None,
    keep_dense: bool = False,
    landmarks: Floats | None = None,
    specialise: bool = False,
    progress: Progress = silent,
) -> Path:
    """Run to the end of the span, or until something stops the run.

    Thinning spares the step that reaches each of `marks`; with `keep_dense` there is none.
    `landmarks` are further break points. Studies leave `specialise` off, since they run hundreds of
    pairs once each, and time them all on the same footing.
    """
    work, events = workspace(case, method, stepping, keep_dense, landmarks)
    clock, n = work.clock, len(case.states)
    march = _march(case, method, stepping, work, events)
    room = math.inf if keep_dense else max_rows or MAX_VALUES // (STATES + n)
    planned = case.duration / stepping.dt if stepping.dt else 0
    output = _Output(case, work, room, marks, planned)
    forms = specialised(case.equations, method) if specialise and len(work.breaks) == 1 else None
    if forms and output.stride > 1 and not len(events.g) and _clock_is_even(case, stepping):
        clock["sprint"] = forms.sprint(work.p.tolist() if planned >= BUILT_IN_PARAMETERS else ())
    has_kernel = forms and isinstance(method.rule, Tableau)
    if len(work.breaks) > 1:
        arrive(work)
    if len(events.g):
        open_events(work, events)

    seconds, effort = 0.0, max(1, 100_000 // n ** (3 if method.implicit else 1))
    while not clock["outcome"]:
        if forms and has_kernel and forms.pays(seconds):
            clock["kernel"] = forms.kernel
        clock["pause"] = pause = clock["evaluations"] + clock["pieces"] + effort
        elapsed = march()
        seconds += elapsed
        if clock["evaluations"] + clock["pieces"] >= pause:
            effort = max(1, int(effort * min(4, SLICE / max(elapsed, 1e-9))))
        output.collect(events)
        if len(output.events) > MAX_EVENTS:
            clock["outcome"] = Outcome.TOO_MANY_EVENTS
        progress(method.name, abs(clock["t"] - clock["start"]) / case.duration)

    if forms:
        forms.runs, forms.seconds = forms.runs + 1, forms.seconds + seconds
    rows = output.close()
    status, message = describe(case, method, stepping, work)
    accumulation = float(clock["accumulation"])
    return Path(
        status,
        message,
        t=rows[:, TIME].copy(),
        y=rows[:, STATES : STATES + n].T.copy(),
        arcs=rows[:, ARC].astype(np.int64),
        events=output.events,
        accumulation_time=None if math.isnan(accumulation) else accumulation,
        steps=int(clock["steps"]),
        rejected=int(clock["rejected"]),
        evaluations=int(clock["evaluations"]),
        jacobians=int(clock["jacobians"]),
        seconds=seconds,
        over_budget=int(clock["outcome"]) in (Outcome.OVER_BUDGET, Outcome.TOO_MANY_EVENTS),
        lengths=rows[:, LENGTH].copy() if keep_dense else np.empty(0),
        dense=rows[:, STATES + n :].reshape(-1, DENSE_TERMS, n) if keep_dense else np.empty(0),
    )


def _clock_is_even(case: OdeCase, stepping: Stepping) -> bool:
    """Whether t is so finely resolved that every step is exactly dt."""
    return 8 * EPSILON * max(map(abs, case.span)) <= 1e-6 * (stepping.dt or 0)


def _march(
    case: OdeCase, method: Method, stepping: Stepping, work: Work, events: Events
) -> Callable[[], float]:
    """A function that steps until the next pause, and returns the seconds that stepping took."""
    if isinstance(method.rule, ScipySolver | StepFunction):
        return partial(foreign_stepper(method, work, events).march, SLICE)
    equations = case.equations
    march, arguments = stepper(
        method.rule,
        len(case.states),
        not stepping.dt,
        equations.velocity_of,
        bool(equations.velocities_in_forces),
    )
    if not march.overloads:  # type: ignore[attr-defined]
        march(work, events, *arguments)  # compiles, and returns at once since the pause is at 0

    def timed() -> float:
        started = time.perf_counter()
        march(work, events, *arguments)
        return time.perf_counter() - started

    return timed


class _Output:
    """Empties the compiled loop's buffers into lists."""

    def __init__(
        self, case: OdeCase, work: Work, max_rows: float, marks: Floats | None, planned: float
    ) -> None:
        self.names = [event.name for event in case.equations.events]
        self.work, self.max_rows = work, max_rows
        self.marks = None if marks is None else np.sort(marks * work.clock["direction"])
        self.chunks = [self._present()]
        self.kept, self.stride, self.marks_passed = 0, 1, 0
        self.events: list[Occurrence] = []
        if planned > max_rows:
            self._set_stride(2 ** math.ceil(math.log2(planned / min(max_rows, THINNED_ROWS))))

    def _set_stride(self, stride: int) -> None:
        self.stride = stride
        if self.marks is None:
            self.work.clock["stride"] = stride

    def _present(self) -> Floats:
        row = np.zeros((1, self.work.rows.shape[1]))
        row[0, TIME], row[0, ARC] = self.work.clock["t"], self.work.clock["arc"]
        row[0, STATES : STATES + len(self.work.y)] = self.work.y
        return row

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
        self.kept += int(np.count_nonzero(self.chunks[-1][:, STEP]))
        if clock["logged"]:
            log = events.log[: clock["logged"]]
            names = [self.names[int(k)] for k in log[:, 1].tolist()]
            self.events += map(Occurrence, names, log[:, 0].tolist(), log[:, 2:].copy())
        clock["rows"] = clock["logged"] = 0
        while self.kept > self.max_rows:
            self._set_stride(2 * self.stride)
            self.chunks = [self._thinned(np.concatenate(self.chunks))]
            self.kept = int(np.count_nonzero(self.chunks[0][:, STEP]))

    def close(self) -> Floats:
        rows = np.concatenate(self.chunks)
        ends_early = rows[-1, TIME] != self.work.clock["t"]
        return np.concatenate([rows, self._present()]) if ends_early else rows
