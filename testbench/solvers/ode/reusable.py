"""A solver that is kept ready for a short run that keeps being asked for, as in a fit or a sweep.

Checking the arguments and allocating take longer than such a run itself. Here only the values of
the parameters and the initial state are new each time.
"""

import math
import struct
from collections.abc import Collection, Mapping
from time import perf_counter

import numpy as np

from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import symbols
from testbench.methods.rules import Method
from testbench.problems.ode.formulas import FormulaCase
from testbench.results.records import Status
from testbench.sentences import runs as run_sentences
from testbench.solvers.ode.compiled.events import open_events, search_address
from testbench.solvers.ode.compiled.state import RUN, SEGMENT, STATES, TIME, Ending
from testbench.solvers.ode.compiled.timeline import open_break_points
from testbench.solvers.ode.ending import describe_ending
from testbench.solvers.ode.marching import build_march, specialiser_for
from testbench.solvers.ode.output import Occurrences
from testbench.solvers.ode.settings import Stepping
from testbench.solvers.ode.solution import Solution
from testbench.solvers.ode.steppers import March
from testbench.solvers.ode.workspace import workspace

MAX_PATH_VALUES = 2**17
"""The path has to fit in one buffer of this many numbers."""
MAX_RUN_SECONDS = 0.01
"""Only a run that is quicker than this is worth keeping a solver for.

A later run may take ten times as many evaluations, and Ctrl-C waits for no more than those.
"""


def _offset(record: np.dtype, name: str) -> int:
    assert record.fields is not None
    return record.fields[name][1]


def _field_reader(*fields: tuple[str, str]) -> struct.Struct:
    """Return a reader of these fields of a `RUN`, which must be given in its order.

    NumPy takes ten times as long to read them.
    """
    layout, reached = "=", 0
    for part, name in fields:
        offset = _offset(RUN, part) + _offset(RUN[part], name)
        kind = "d" if RUN[part][name].kind == "f" else "q"
        layout, reached = f"{layout}{offset - reached}x{kind}", offset + 8
    return struct.Struct(layout)


_read_outcome = _field_reader(
    *(("output", name) for name in ("segment", "rows", "events_logged")),
    *(("counts", name) for name in ("steps", "rejected", "evaluations", "jacobians")),
    *(("ending", name) for name in ("code", "accumulation_time")),
).unpack_from
_ONE_SEGMENT = np.zeros(MAX_PATH_VALUES // STATES, np.int64)
_FINISHED = int(Ending.FINISHED)
_COMPLETE = Ending.FINISHED, Ending.STOPPED, Ending.ACCUMULATED


def can_reuse_solver(
    case: FormulaCase, method: Method, names: Collection[str], run: Solution
) -> bool:
    """Return whether `run` was short, and the values of `names` have no say in when steps end."""
    timing = [*case.ends, *case.breaks, *case.steps.values(), *case.equations.table_lookups]
    short = (
        run.seconds < MAX_RUN_SECONDS and 2 * len(run.t) * (STATES + len(run.y)) < MAX_PATH_VALUES
    )
    plain = case.t_eval is None and not case.dense_output and symbols(timing).isdisjoint(names)
    if case.dae and (names or case.index > 1 or len(case.break_points)):
        return False  # the start has to be checked, or states to be projected
    return method.compiled and run.completed and short and plain


class ReusableSolver:
    """One case and method, with a workspace that is reset for each run."""

    def __init__(
        self,
        case: FormulaCase,
        method: Method,
        stepping: Stepping,
        names: Collection[str],
        evaluations: int,
    ) -> None:
        """Set up for runs that each give values to the parameters and states in `names`.

        `evaluations` is the count of an earlier run, which bounds the work of later ones.
        """
        self.case, self.method, self.stepping = case, method, stepping
        self.rtol = stepping.rtol
        work, events, binding = workspace(case, method, stepping, False, None, MAX_PATH_VALUES)
        self.work, self.events = work, events
        march = build_march(case, method, work, events, binding)
        if specialiser := specialiser_for(case, method, work):
            specialiser.install(march)
        if len(work.breaks) > 1:
            open_break_points(work)
        self.open_events = None
        if len(events.g):
            work.run["functions"]["search"] = search_address(work, events)
            self.open_events = March(open_events, work, events).prepared()
        self.march = march.prepared()
        work.run["control"]["pause_at"] = 10 * evaluations + 1000
        work.run["output"]["rows"] = 1
        work.rows[0] = 0
        work.rows[0, TIME] = case.span[0]
        self.first_state = work.rows[0, STATES:]
        self.first_state[:] = case.initial

        changing = [work.run.base, work.y]
        if self.open_events:
            changing += [events.records, events.resting]
        views = [array.view(np.uint8).data for array in changing]
        self.run_bytes = views[0]
        self.snapshots = [(view, bytes(view)) for view in views]
        """The memory that a run changes, with its contents at the start."""
        places = {name: (work.p, i) for i, name in enumerate(case.parameters)}
        places |= {name: (work.y, i) for i, name in enumerate(case.states)}
        self.places = [places[name] for name in names]
        """The array and the index at which each given value goes."""
        self.derived_states = [
            i
            for i, start in enumerate(case.starts)
            if case.states[i] not in names and not symbols([start]).isdisjoint(names)
        ]
        """The states whose initial values are formulas in the given ones."""
        self.finished_message = run_sentences.reached(case.span[1])

    def solve(self, values: Mapping[str, float] | None) -> Solution | None:
        """Run with these values. Return None unless all goes well and quickly.

        The caller then solves in the general way, which explains what is wrong.
        """
        for view, start in self.snapshots:
            view[:] = start
        if values and not self._set_values(values):
            return None
        if self.open_events:
            self.open_events()
        started = perf_counter()
        self.march()
        seconds = perf_counter() - started
        outcome = _read_outcome(self.run_bytes)
        segment, rows, logged, steps, rejected, evaluations, jacobians, code, limit = outcome
        work = self.work
        accumulation = None if math.isnan(limit) else limit
        status: Status
        if code == _FINISHED and accumulation is None:
            status, message = "finished", self.finished_message
        elif code in _COMPLETE:
            status, message = describe_ending(self.case, self.method, self.stepping, work, None)
        else:
            return None
        columns = work.rows[:rows].T.copy()
        return Solution(
            status,
            message,
            columns[TIME],
            columns[STATES:],
            columns[SEGMENT].astype(np.int64) if segment else _ONE_SEGMENT[:rows],
            Occurrences(self.case, self.events.log[:logged]) if logged else [],
            self.case.span[1],
            accumulation,
            steps,
            rejected,
            evaluations,
            jacobians,
            seconds,
        )

    def _set_values(self, values: Mapping[str, float]) -> bool:
        """Put the values in the workspace, and return whether they are all finite numbers."""
        for (array, i), value in zip(self.places, values.values(), strict=True):
            if not (isinstance(value, float | int) and math.isfinite(value)):
                return False
            array[i] = value
        if self.derived_states:
            case, start = self.case, self.case.span[0]
            known = {**case.parameters, **values, "t": start, "t0": start}
            self.work.y[self.derived_states] = evaluate(
                [case.starts[i] for i in self.derived_states], known
            )
            if not np.isfinite(self.work.y).all():
                return False
        self.first_state[:] = self.work.y
        return True
