"""One run of one method on one case.

The compiled loop comes back here every so often, so that Ctrl-C works, progress can be shown and
the output can be thinned to a fixed amount of memory.
"""

import math
from collections.abc import Callable

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.base.progress import Progress, no_progress
from testbench.methods.needs import with_states_reordered
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.sentences import runs as run_sentences
from testbench.solvers.ode.binding import Binding
from testbench.solvers.ode.compiled.events import open_events, search_address
from testbench.solvers.ode.compiled.manual import end_step
from testbench.solvers.ode.compiled.state import (
    LENGTH,
    SEGMENT,
    STATES,
    TIME,
    Ending,
    Events,
    Workspace,
)
from testbench.solvers.ode.compiled.timeline import open_break_points
from testbench.solvers.ode.ending import describe_ending, find_fault
from testbench.solvers.ode.first_use import InterpretedMarch, may_interpret, should_interpret
from testbench.solvers.ode.marching import build_march, specialiser_for, stepper_for
from testbench.solvers.ode.output import Output, OutputAtTimes
from testbench.solvers.ode.projection import Restarts, project_output
from testbench.solvers.ode.python_steppers import PythonStepper, python_stepper_for
from testbench.solvers.ode.settings import Stepping
from testbench.solvers.ode.solution import Solution, Watch
from testbench.solvers.ode.specialised import SpecialisedSteps
from testbench.solvers.ode.user_loop import run_user_loop, uses_own_loop
from testbench.solvers.ode.workspace import workspace

MAX_PATH_VALUES = 2**23
"""A path with more numbers than this keeps every second step, or every fourth, and so on."""
MIN_STEPS_TO_INLINE_PARAMETERS = 1e7
"""From this many steps on, it pays to compile the parameters' values into the loop."""
MAX_EVENTS = 1_000_000
"""A run with more events than this is ended, since every one of them is kept."""
SECONDS_BETWEEN_PAUSES = 0.05
"""The compiled loop returns to Python after about this many seconds."""
_NOT_KEPT = np.empty(0)


def integrate(
    case: OdeCase,
    method: Method,
    stepping: Stepping,
    *,
    max_rows: int | None = None,
    marks: Floats | None = None,
    watch: Watch | None = None,
    max_values: int = MAX_PATH_VALUES,
    keep_dense: bool = False,
    times: Floats | None = None,
    extra_breaks: Floats | None = None,
    specialise: bool = False,
    progress: Progress = no_progress,
) -> Solution:
    """Run to the end of the span, or until something stops the run.

    The path is thinned to `max_rows` rows or `max_values` numbers. Thinning spares the step that
    reaches each of `marks`, and the extremes of what `watch` gives. With `keep_dense` every step is
    kept, with its interpolant. With `times`, the solution is given at those in place of the steps.
    `extra_breaks` are further break points. Studies leave `specialise` off, since they run hundreds
    of pairs of method and case once each, and time them all on the same footing.
    """
    needs_interpolants = keep_dense or times is not None
    if method.rule.needs.mechanical:
        method = with_states_reordered(method, case.equations.velocity_of)
    if stepping.mesh is not None:
        extra_breaks = np.append(stepping.mesh, () if extra_breaks is None else extra_breaks)
    is_own_loop = uses_own_loop(method, case)
    is_interpretable = not (specialise or is_own_loop) and may_interpret(case, method)
    work, events, binding = workspace(
        case, method, stepping, needs_interpolants, extra_breaks, link=not is_interpretable
    )
    run, n = work.run, len(case.states)
    functions, counts, ending = run["functions"], run["counts"], run["ending"]
    row_limit = (
        math.inf if needs_interpolants else min(max_rows or math.inf, max_values // (STATES + n))
    )
    if is_own_loop:
        with binding.running():
            return run_user_loop(
                case, stepping, PythonStepper(method, work, events), row_limit, watch
            )
    planned_steps = case.duration / stepping.dt if stepping.dt and not len(events.g) else 0
    if times is None:
        output = Output(case, work, row_limit, marks, planned_steps, watch)
    else:
        output = OutputAtTimes(case, work, times)
    specialiser = specialiser_for(case, method, work) if specialise else None
    if isinstance(specialiser, SpecialisedSteps) and output.stride > 1 and not watch:
        constants = work.p.tolist() if planned_steps >= MIN_STEPS_TO_INLINE_PARAMETERS else ()
        functions["fused_steps"] = specialiser.fused_steps_kernel(constants)
    restarts = Restarts(case, work, stepping.mesh) if case.index else None
    seconds = 0.0
    # The evaluations until the next pause. An implicit step's LU costs the cube of the states.
    effort = max(1, binding.quick_evaluations // n ** (3 if method.implicit else 1))
    pause_seconds = min(SECONDS_BETWEEN_PAUSES, stepping.max_seconds / 2)

    with binding.running():
        python_stepper = None
        if not method.compiled:
            python_stepper = python_stepper_for(method, work, events, binding.scipy_options(method))
            python_stepper.pause_after = pause_seconds
        march = _open_run(
            case, method, stepping, work, events, binding, python_stepper, is_interpretable
        )
        while True:
            if restarts:
                restarts.settle()
            if specialiser and specialiser.should_specialise(seconds):
                specialiser.install(march)
            run["control"]["pause_at"] = pause = counts["evaluations"] + counts["pieces"] + effort
            elapsed = march()
            seconds += elapsed
            output.collect(events)
            if restarts:
                restarts.cross_undeclared_jump()
            if len(output.events) > MAX_EVENTS:
                ending["code"] = Ending.TOO_MANY_EVENTS
            if seconds > stepping.max_seconds and not ending["code"]:
                ending["code"] = Ending.TOO_MANY_STEPS
            if ending["code"]:
                break
            if counts["evaluations"] + counts["pieces"] >= pause:
                effort = max(1, int(effort * min(4, pause_seconds / max(elapsed, 1e-9))))
            progress(method.name, abs(run["clock"]["t"] - case.span[0]) / case.duration)

    if specialiser:
        specialiser.runs += 1
    rows = output.close()
    fault = find_fault(case, work) or binding.fault
    status, message = describe_ending(case, method, stepping, work, fault)
    if python_stepper and python_stepper.failure and status == "failed" and not fault:
        message = run_sentences.stepper_failed(rows[-1, TIME], python_stepper.failure)
    refused = fault and fault.is_input_error and status == "failed"
    code, _, accumulation, _ = ending.item()
    steps, rejected, evaluations, jacobians, _ = counts.item()
    solution = Solution(
        status,
        message,
        t=rows[:, TIME].copy(),
        y=rows[:, STATES : STATES + n].T.copy(),
        segments=rows[:, SEGMENT].astype(np.int64),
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
        interpolant_gap=python_stepper.interpolant_gap if python_stepper else 0,
        hit_limit=code in (Ending.TOO_MANY_STEPS, Ending.TOO_MANY_EVENTS),
        step_sizes=rows[:, LENGTH].copy() if keep_dense else _NOT_KEPT,
        dense=rows[:, STATES + n :].reshape(-1, *work.dense.shape) if keep_dense else _NOT_KEPT,
    )
    if case.index > 1 and stepping.projects and not stepping.dt:
        project_output(case, solution, stepping.rtol)
    return solution


def _open_run(
    case: OdeCase,
    method: Method,
    stepping: Stepping,
    work: Workspace,
    events: Events,
    binding: Binding,
    python_stepper: PythonStepper | None,
    is_interpretable: bool,
) -> Callable[[], float]:
    """Ready the run for its first step, and return what steps it on and gives the seconds."""
    if is_interpretable:
        stepper = (end_step, ()) if python_stepper else stepper_for(case, method, work, binding)
        if should_interpret(stepper, work, events):
            interpreted = InterpretedMarch(
                method, stepper, work, events, binding, python_stepper, stepping.max_seconds
            )
            interpreted.open(stepping.first_step)
            return interpreted
        binding.link(work)
    march: Callable[[], float]
    if python_stepper:
        python_stepper.use(None)
        march = python_stepper.march
    else:
        march = build_march(case, method, work, events, binding)
    if len(work.breaks) > 1:
        open_break_points(work)
    if stepping.first_step:
        work.run["clock"]["proposed_size"] = stepping.first_step
    if len(events.g):
        work.run["functions"]["search"] = search_address(work, events)
        open_events(work, events)
    return march
