"""A solver that is kept ready for a short run that keeps being asked for, as in a fit or a sweep.

Checking the arguments and allocating take longer than such a run itself. Here only the values of
the parameters and the initial state are new each time.
"""

import math
import struct
from collections.abc import Collection, Mapping
from time import perf_counter
from typing import Any

import numpy as np

from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import symbols
from testbench.methods.rules import Method
from testbench.problems.ode.formulas import FormulaCase
from testbench.solvers.ode.compiled.events import open_events, search_address
from testbench.solvers.ode.compiled.state import ARC, RUN, STATES, TIME, Ending
from testbench.solvers.ode.compiled.timeline import arrive
from testbench.solvers.ode.ending import describe
from testbench.solvers.ode.marching import march_for, written_forms
from testbench.solvers.ode.output import Occurrences
from testbench.solvers.ode.settings import Stepping
from testbench.solvers.ode.solution import Solution
from testbench.solvers.ode.steppers import March
from testbench.solvers.ode.workspace import workspace

MOST_VALUES = 2**17
"""Of the path, which has to fit in one buffer."""
MOST_SECONDS = 0.01
"""Of a run for which this is worth it. Ctrl-C waits for ten times as many evaluations at most."""


def _offset(record: Any, name: str) -> int:
    return record.fields[name][1]


def _reader(*fields: tuple[str, str]) -> struct.Struct:
    """For these numbers of a `RUN`, in its order. numpy takes ten times as long."""
    form, reached = "=", 0
    for part, name in fields:
        offset = _offset(RUN, part) + _offset(RUN[part], name)
        kind = "d" if RUN[part][name].kind == "f" else "q"
        form, reached = f"{form}{offset - reached}x{kind}", offset + 8
    return struct.Struct(form)


_OUTCOME = _reader(
    *(("output", name) for name in ("arc", "rows", "logged")),
    *(("counts", name) for name in ("steps", "rejected", "evaluations", "jacobians")),
    *(("ending", name) for name in ("code", "accumulation")),
).unpack_from
_ONE_ARC = np.zeros(MOST_VALUES // STATES, np.int64)
_FINISHED, _COMPLETE = int(Ending.FINISHED), (Ending.FINISHED, Ending.STOPPED, Ending.PILED_UP)


def can_stand(case: FormulaCase, method: Method, names: Collection[str], run: Solution) -> bool:
    """If `run` was short, and the values of `names` have no say in when steps end."""
    timing = [*case.ends, *case.breaks, *case.steps.values(), *case.equations.look_ups]
    short = run.seconds < MOST_SECONDS and 2 * len(run.t) * (STATES + len(run.y)) < MOST_VALUES
    plain = case.t_eval is None and not case.dense_output and symbols(timing).isdisjoint(names)
    return method.compiled and run.completed and short and plain


class Standing:
    def __init__(
        self,
        case: FormulaCase,
        method: Method,
        stepping: Stepping,
        names: Collection[str],
        evaluations: int,
    ) -> None:
        """`names` are the parameters and states that each run gives values to."""
        self.case, self.method, self.stepping, self.rtol = case, method, stepping, stepping.rtol
        work, events, binding = workspace(case, method, stepping, False, None, MOST_VALUES)
        self.work, self.events, self.n = work, events, len(case.states)
        march = march_for(case, method, work, events, binding)
        if forms := written_forms(case, method, work):
            forms.install(march)
        if len(work.breaks) > 1:
            arrive(work)
        self.open = None
        if len(events.g):
            work.run["functions"]["search"] = search_address(work, events)
            self.open = March(open_events, work, events).prepared()
        self.march = march.prepared()
        work.run["control"]["pause"], work.run["output"]["rows"] = 10 * evaluations + 1000, 1
        self.first = work.rows[0, STATES:]
        work.rows[0], work.rows[0, TIME], self.first[:] = 0, case.span[0], case.initial

        changing = [work.run.base, work.y, *([events.each, events.resting] if self.open else [])]
        views = [each.view(np.uint8).data for each in changing]
        self.record, self.start = views[0], [(view, bytes(view)) for view in views]
        places = {name: (work.p, i) for i, name in enumerate(case.parameters)}
        places |= {name: (work.y, i) for i, name in enumerate(case.states)}
        self.places = [places[name] for name in names]
        self.derived = [
            i
            for i, start in enumerate(case.starts)
            if case.states[i] not in names and not symbols([start]).isdisjoint(names)
        ]
        self.reached = f"Reached t = {case.span[1]:.12g}."

    def solve(self, values: Mapping[str, float] | None) -> Solution | None:
        """None unless all goes well and quickly. The general way then has the words for it."""
        for view, start in self.start:
            view[:] = start
        if values and not self._given(values):
            return None
        if self.open:
            self.open()
        started = perf_counter()
        self.march()
        seconds = perf_counter() - started
        outcome = _OUTCOME(self.record)
        arc, rows, logged, steps, rejected, evaluations, jacobians, code, piled_up = outcome
        work, accumulation = self.work, None if math.isnan(piled_up) else piled_up
        if code == _FINISHED and accumulation is None:
            status, message = "finished", self.reached
        elif code in _COMPLETE:
            status, message = describe(self.case, self.method, self.stepping, work, None)
        else:
            return None
        columns = work.rows[:rows].T.copy()
        return Solution(
            status,  # type: ignore[arg-type]
            message,
            columns[TIME],
            columns[STATES:],
            columns[ARC].astype(np.int64) if arc else _ONE_ARC[:rows],
            Occurrences(self.case, self.events.log[:logged]) if logged else [],
            self.case.span[1],
            accumulation,
            steps,
            rejected,
            evaluations,
            jacobians,
            seconds,
        )

    def _given(self, values: Mapping[str, float]) -> bool:
        for (array, i), value in zip(self.places, values.values(), strict=True):
            if not (isinstance(value, float | int) and math.isfinite(value)):
                return False
            array[i] = value
        if self.derived:
            case, start = self.case, self.case.span[0]
            known = {**case.parameters, **values, "t": start, "t0": start}
            self.work.y[self.derived] = evaluate([case.starts[i] for i in self.derived], known)
            if not np.isfinite(self.work.y).all():
                return False
        self.first[:] = self.work.y
        return True
