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
from testbench.methods.rules import Method, ScipySolver, StepFunction, Tableau
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.compiled.events import open_events, search_address
from testbench.solvers.ode.compiled.state import (
    ARC,
    DENSE_TERMS,
    LENGTH,
    STATES,
    TIME,
    Ending,
    Events,
    Work,
)
from testbench.solvers.ode.compiled.timeline import arrive
from testbench.solvers.ode.ending import describe
from testbench.solvers.ode.foreign import foreign_stepper
from testbench.solvers.ode.output import Output
from testbench.solvers.ode.settings import Stepping
from testbench.solvers.ode.solution import Solution
from testbench.solvers.ode.specialised import specialised
from testbench.solvers.ode.steppers import stepper
from testbench.solvers.ode.workspace import workspace

MAX_VALUES = 2**23
"""A longer path keeps every second step, or every fourth, and so on."""
BUILT_IN_PARAMETERS = 1e7
"""From this many steps on, it pays to compile the parameters' values into the loop."""
MAX_EVENTS = 1_000_000
SLICE = 0.05
"""Seconds between returns to Python."""
_NOT_KEPT = np.empty(0)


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
) -> Solution:
    """Run to the end of the span, or until something stops the run.

    Thinning spares the step that reaches each of `marks`; with `keep_dense` there is none.
    `landmarks` are further break points. Studies leave `specialise` off, since they run hundreds of
    pairs once each, and time them all on the same footing.
    """
    work, events = workspace(case, method, stepping, keep_dense, landmarks)
    run, n = work.run, len(case.states)
    functions, counts, ending = run["functions"], run["counts"], run["ending"]
    foreign = None if method.compiled else foreign_stepper(method, work, events)
    march = (
        partial(foreign.march, SLICE) if foreign else _march(case, method, stepping, work, events)
    )
    room = math.inf if keep_dense else max_rows or MAX_VALUES // (STATES + n)
    planned = case.duration / stepping.dt if stepping.dt and not len(events.g) else 0
    output = Output(case, work, room, marks, planned)
    forms = specialised(case.equations, method) if specialise and len(work.breaks) == 1 else None
    if forms and output.stride > 1:
        functions["sprint"] = forms.sprint(
            work.p.tolist() if planned >= BUILT_IN_PARAMETERS else ()
        )
    has_kernel = forms and isinstance(method.rule, Tableau)
    if len(work.breaks) > 1:
        arrive(work)
    if len(events.g):
        functions["search"] = search_address(work, events)
        open_events(work, events)

    seconds, effort = 0.0, max(1, 100_000 // n ** (3 if method.implicit else 1))
    while True:
        if forms and has_kernel and forms.pays(seconds):
            functions["kernel"] = forms.kernel
        run["control"]["pause"] = pause = counts["evaluations"] + counts["pieces"] + effort
        elapsed = march()
        seconds += elapsed
        output.collect(events)
        if len(output.events) > MAX_EVENTS:
            ending["code"] = Ending.TOO_MANY_EVENTS
        if ending["code"]:
            break
        if counts["evaluations"] + counts["pieces"] >= pause:
            effort = max(1, int(effort * min(4, SLICE / max(elapsed, 1e-9))))
        progress(method.name, abs(run["clock"]["t"] - case.span[0]) / case.duration)

    if forms:
        forms.runs, forms.seconds = forms.runs + 1, forms.seconds + seconds
    rows = output.close()
    status, message = describe(case, method, stepping, work)
    if foreign and foreign.failure and status == "failed":
        message = f"Failed at t = {rows[-1, TIME]:.12g}: {foreign.failure}."
    code, _, accumulation, _ = ending.item()
    steps, rejected, evaluations, jacobians, _ = counts.item()
    return Solution(
        status,
        message,
        t=rows[:, TIME].copy(),
        y=rows[:, STATES : STATES + n].T.copy(),
        arcs=rows[:, ARC].astype(np.int64),
        events=output.events,
        until=case.span[1],
        accumulation_time=None if math.isnan(accumulation) else accumulation,
        steps=steps,
        rejected=rejected,
        evaluations=evaluations,
        jacobians=jacobians,
        seconds=seconds,
        gap=foreign.gap if foreign else 0,
        hit_limit=code in (Ending.TOO_MANY_STEPS, Ending.TOO_MANY_EVENTS),
        lengths=rows[:, LENGTH].copy() if keep_dense else _NOT_KEPT,
        dense=rows[:, STATES + n :].reshape(-1, DENSE_TERMS, n) if keep_dense else _NOT_KEPT,
    )


def _march(
    case: OdeCase, method: Method, stepping: Stepping, work: Work, events: Events
) -> Callable[[], float]:
    """A function that steps until the next pause, and returns the seconds that stepping took."""
    assert not isinstance(method.rule, ScipySolver | StepFunction)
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
