"""Running one method on one case.

The compiled loop comes back here every so often, so that Ctrl-C works, progress can be shown and
the output can be thinned to a fixed amount of memory.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.base.progress import Progress, silent
from testbench.methods.needs import arranged
from testbench.methods.rules import (
    Method,
)
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.compiled.events import open_events, search_address
from testbench.solvers.ode.compiled.state import (
    ARC,
    LENGTH,
    STATES,
    TIME,
    Ending,
)
from testbench.solvers.ode.compiled.timeline import arrive
from testbench.solvers.ode.ending import describe, fault_of
from testbench.solvers.ode.foreign import Foreign, foreign_stepper
from testbench.solvers.ode.marching import march_for, written_forms
from testbench.solvers.ode.output import Output, Sampled
from testbench.solvers.ode.settings import Stepping
from testbench.solvers.ode.solution import Solution, Watch
from testbench.solvers.ode.specialised import Specialised
from testbench.solvers.ode.whole import runs_whole, whole_run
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
    watch: Watch | None = None,
    most_values: int = MAX_VALUES,
    keep_dense: bool = False,
    times: Floats | None = None,
    landmarks: Floats | None = None,
    specialise: bool = False,
    progress: Progress = silent,
) -> Solution:
    """Run to the end of the span, or until something stops the run.

    Thinning spares the step that reaches each of `marks`, and the extremes of what `watch` gives.
    With `keep_dense` there is no thinning.
    With `times`, the solution is given at those in place of the steps.
    `landmarks` are further break points. Studies leave `specialise` off, since they run hundreds of
    pairs once each, and time them all on the same footing.
    """
    whole = keep_dense or times is not None
    if method.rule.needs.mechanical:
        method = arranged(method, case.equations.velocity_of)
    work, events, binding = workspace(case, method, stepping, whole, landmarks)
    run, n = work.run, len(case.states)
    functions, counts, ending = run["functions"], run["counts"], run["ending"]
    room = math.inf if whole else min(max_rows or math.inf, most_values // (STATES + n))
    if runs_whole(method, case):
        with binding.running():
            return whole_run(case, stepping, Foreign(method, work, events), room, watch)
    planned = case.duration / stepping.dt if stepping.dt and not len(events.g) else 0
    output = (
        Output(case, work, room, marks, planned, watch)
        if times is None
        else Sampled(case, work, times)
    )
    forms = written_forms(case, method, work) if specialise else None
    if isinstance(forms, Specialised) and output.stride > 1 and not watch:
        functions["sprint"] = forms.sprint(
            work.p.tolist() if planned >= BUILT_IN_PARAMETERS else ()
        )
    seconds, effort = 0.0, max(1, binding.effort // n ** (3 if method.implicit else 1))
    longest = min(SLICE, stepping.max_seconds / 2)

    with binding.running():
        foreign = None
        march: Callable[[], float]
        if method.compiled:
            march = march_for(case, method, work, events, binding)
        else:
            foreign = foreign_stepper(method, work, events, binding.scipy_options(method))
            march = partial(foreign.march, longest)
        if len(work.breaks) > 1:
            arrive(work)
        if stepping.first_step:
            run["clock"]["size"] = stepping.first_step
        if len(events.g):
            functions["search"] = search_address(work, events)
            open_events(work, events)
        while True:
            if forms and forms.pays(seconds):
                forms.install(march)
            run["control"]["pause"] = pause = counts["evaluations"] + counts["pieces"] + effort
            elapsed = march()
            seconds += elapsed
            output.collect(events)
            if len(output.events) > MAX_EVENTS:
                ending["code"] = Ending.TOO_MANY_EVENTS
            if seconds > stepping.max_seconds and not ending["code"]:
                ending["code"] = Ending.TOO_MANY_STEPS
            if ending["code"]:
                break
            if counts["evaluations"] + counts["pieces"] >= pause:
                effort = max(1, int(effort * min(4, longest / max(elapsed, 1e-9))))
            progress(method.name, abs(run["clock"]["t"] - case.span[0]) / case.duration)

    if forms:
        forms.runs += 1
    rows, fault = output.close(), fault_of(case, work) or binding.fault
    status, message = describe(case, method, stepping, work, fault)
    if foreign and foreign.failure and status == "failed" and not fault:
        message = f"Failed at t = {rows[-1, TIME]:.12g}: {foreign.failure}."
    refused = fault and fault.refuses and status == "failed"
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
        refusal=InputError(f"{case.name}: {message}") if refused else None,
        stride=output.stride,
        gap=foreign.gap if foreign else 0,
        hit_limit=code in (Ending.TOO_MANY_STEPS, Ending.TOO_MANY_EVENTS),
        lengths=rows[:, LENGTH].copy() if keep_dense else _NOT_KEPT,
        dense=rows[:, STATES + n :].reshape(-1, *work.dense.shape) if keep_dense else _NOT_KEPT,
    )
