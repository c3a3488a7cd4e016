"""Runs of a user's loop, which covers a span in one call with its own clock and its own rows."""

import math
import time

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.rules import Method
from testbench.methods.user_rules import AdaptiveLoop, Loop, StepFunction
from testbench.problems.ode.case import OdeCase
from testbench.results.records import Status
from testbench.sentences import runs as run_sentences
from testbench.solvers.ode.python_steppers import MAX_CALLS_PER_STEP, PythonStepper
from testbench.solvers.ode.settings import Stepping
from testbench.solvers.ode.solution import Solution, Watch, extreme_rows
from testbench.solvers.ode.user_code import StepFailed, guarding_user_code

OUTPUT_INTERVALS = 32
"""An adaptive loop that wants a first step, or times to report at, gets this many intervals."""
MAX_CALLS_PER_ADAPTIVE_STEP = 8
"""An adaptive loop may call f this often for each step of its budget."""
MAX_CALLS_PER_FIXED_STEP = 200
"""A loop with fixed steps may call f this often for each step, since it may iterate."""
STEPS_PER_TIMEOUT = 100_000
"""The solver's time limit is for this many steps, and grows in proportion beyond them."""
CLOCK_TOLERANCE = 1e-9
"""A clock that has added up to within this fraction of the span of the end is at the end."""


def uses_own_loop(method: Method, case: OdeCase) -> bool:
    """Return whether the method's own loop is run.

    Events rule that out, since they can be searched for only between single steps.
    """
    return bool(getattr(method.rule, "loop", None)) and not case.equations.events


def run_user_loop(
    case: OdeCase, stepping: Stepping, driver: PythonStepper, max_rows: float, watch: Watch | None
) -> Solution:
    """Run a user's loop. It is started again at each break point, and for a short last step."""
    rule = driver.method.rule
    assert isinstance(rule, StepFunction | AdaptiveLoop) and rule.loop
    start, end = case.span
    breaks = driver.work.breaks.tolist()
    if isinstance(rule, AdaptiveLoop):
        steps: float = stepping.max_steps
        driver.max_evaluations = steps * MAX_CALLS_PER_ADAPTIVE_STEP
    else:
        steps = case.duration / (stepping.dt or 1)
        driver.max_evaluations = MAX_CALLS_PER_STEP + steps * MAX_CALLS_PER_FIXED_STEP

    times, states = [np.array([start])], [case.initial[None]]
    failure = None
    started = time.perf_counter()
    with guarding_user_code(driver.method.name, rule.timeout * max(1, steps / STEPS_PER_TIMEOUT)):
        try:
            for edge in breaks:
                if len(breaks) > 1:  # the equations may jump there
                    driver.time_bounds = (
                        math.nextafter(times[-1][-1], edge),
                        math.nextafter(edge, start),
                    )
                _run_to(
                    rule.loop,
                    driver,
                    times,
                    states,
                    edge,
                    stepping,
                    CLOCK_TOLERANCE * case.duration,
                )
        except StepFailed as error:
            failure = str(error)
    seconds = time.perf_counter() - started

    t, y = np.concatenate(times), np.concatenate(states)
    finite = np.isfinite(y).all(axis=1)
    status: Status
    if not finite.all():
        first_bad = finite.argmin()
        status, message = "diverged", run_sentences.loop_not_finite(t[first_bad])
        t, y = t[:first_bad], y[:first_bad]
    elif failure:
        status, message = "failed", run_sentences.loop_failed(t[-1], failure)
    else:
        status, message = "finished", run_sentences.reached(t[-1], digits=6)

    if isinstance(rule, AdaptiveLoop):
        steps_taken = len(t) - 1 if rule.returns_every_step else 0
    else:
        steps_taken = round(steps)
    stride = int(len(t) / max_rows) + 1
    rows = np.append(np.arange(0, len(t), stride), len(t) - 1)
    if watch and stride > 1:
        unthinned = Solution(status, message, t, y.T, np.zeros(len(t), np.int64), [], end)
        rows = np.append(rows, extreme_rows(watch, unthinned))
    rows = np.unique(rows)
    rows_are_steps = steps_taken == len(rows) - 1
    return Solution(
        status,
        message,
        t=t[rows],
        y=y[rows].T,
        segments=np.zeros_like(rows),
        events=[],
        until=end,
        steps=steps_taken,
        evaluations=driver.evaluations,
        seconds=seconds,
        hit_limit=driver.evaluations > driver.max_evaluations,
        stride=stride,
        step_sizes=np.diff(t[rows], prepend=start) if rows_are_steps else np.zeros(len(rows)),
    )


def _run_to(
    loop: Loop,
    driver: PythonStepper,
    times: list[Floats],
    states: list[Floats],
    edge: float,
    stepping: Stepping,
    clock_tolerance: float,
) -> None:
    """Run the loop on from the last of `times` to `edge`, and append its times and states."""

    def run_steps(h: float, n: int, *tolerances: tuple[float, float]) -> float:
        """Call the loop for n steps of h, and return the time that it reached."""
        t, y = loop(driver.f, float(times[-1][-1]), states[-1][-1], h, n, *tolerances)
        if not np.all(np.diff(t) >= 0):
            raise StepFailed(run_sentences.times_not_increasing())
        kept = 1 + np.flatnonzero(t[1:] <= edge + clock_tolerance)
        if len(kept):
            times.append(np.where(t[kept] > edge - clock_tolerance, edge, t[kept]))
            states.append(y[kept])
        return float(t[-1])

    interval, dt = edge - times[-1][-1], stepping.dt
    if not dt:
        max_shortfall = 1.5 * interval / OUTPUT_INTERVALS
        reached = run_steps(
            interval / OUTPUT_INTERVALS, OUTPUT_INTERVALS, (stepping.rtol, stepping.atol)
        )
    else:
        max_shortfall = 1.5 * dt
        count = math.floor(interval / dt + 1e-6)
        reached = run_steps(dt, count) if count else edge - interval
        # Many a loop leaves out its last row, and that is no fault of its method.
        remainder = edge - times[-1][-1]
        is_end_of_span = edge == driver.work.breaks[-1]
        if clock_tolerance < remainder <= 2 * dt and (
            interval - count * dt > clock_tolerance or not is_end_of_span
        ):
            last_steps = math.ceil(remainder / dt - 1e-6)
            reached = run_steps(remainder / last_steps, last_steps)
    if reached < edge - max_shortfall:
        raise StepFailed(run_sentences.ended_early(reached, edge))
