"""Running a user's whole loop, which keeps its own clock and its own rows."""

import math
import time
from dataclasses import replace

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.rules import AdaptiveLoop, Loop, Method, StepFunction
from testbench.problems.ode.case import OdeCase
from testbench.results.records import Status
from testbench.solvers.ode.foreign import MOST_CALLS, Foreign
from testbench.solvers.ode.settings import Stepping
from testbench.solvers.ode.solution import Solution, Watch, extreme_rows
from testbench.solvers.ode.user_code import StepFailed, contained

OUTPUTS = 32
"""For an adaptive loop that wants a first step, or times to report at."""
CALLS_A_STEP = 8, 200
"""The most that are waited for: of an adaptive loop, and of one that may iterate."""
PATIENT_STEPS = 100_000
"""The time limit is for so many."""
DRIFT = 1e-9
"""Of the span: a clock that has added up this far past the end is at the end."""


def runs_whole(method: Method, case: OdeCase) -> bool:
    """Events can be looked for only between single steps."""
    return bool(getattr(method.rule, "loop", None)) and not case.equations.events


def whole_run(
    case: OdeCase, stepping: Stepping, foreign: Foreign, most_rows: float, watch: Watch | None
) -> Solution:
    """It is started again at each break point, and for a last step that is short."""
    rule, (start, end) = foreign.method.rule, case.span
    assert isinstance(rule, StepFunction | AdaptiveLoop) and rule.loop
    adaptive, breaks = isinstance(rule, AdaptiveLoop), foreign.work.breaks.tolist()
    steps = stepping.max_steps if adaptive else case.duration / (stepping.dt or 1)
    foreign.most = MOST_CALLS * (not adaptive) + steps * CALLS_A_STEP[not adaptive]
    times, states, failure = [np.array([start])], [case.initial[None]], ""
    started = time.perf_counter()
    with contained(foreign.method.name, rule.timeout * max(1, steps / PATIENT_STEPS)):
        try:
            for edge in breaks:
                if len(breaks) > 1:  # the equations may jump there
                    foreign.fence = math.nextafter(times[-1][-1], edge), math.nextafter(edge, start)
                _cover(rule.loop, foreign, times, states, edge, stepping, DRIFT * case.duration)
        except StepFailed as error:
            failure = str(error)
    seconds = time.perf_counter() - started

    t, y = np.concatenate(times), np.concatenate(states)
    status: Status = "failed" if failure else "finished"
    message = f"Failed after t = {t[-1]:.12g}: {failure}." if failure else f"Reached t = {t[-1]:g}."
    if not (finite := np.isfinite(y).all(axis=1)).all():
        status, message = "diverged", f"It is not finite from t = {t[finite.argmin()]:.12g}."
        t, y = t[: finite.argmin()], y[: finite.argmin()]
    count = (len(t) - 1) * getattr(rule, "counted", True) if adaptive else round(steps)
    stride = int(len(t) / most_rows) + 1
    rows = np.append(np.arange(0, len(t), stride), len(t) - 1)
    if watch and stride > 1:
        whole = Solution(status, message, t, y.T, np.zeros(len(t), np.int64), [], end)
        rows = np.append(rows, extreme_rows(watch, whole))
    rows = np.unique(rows)
    run = Solution(
        status, message, t[rows], y[rows].T, 0 * rows, [], end, steps=count, stride=stride
    )
    return replace(
        run,
        evaluations=foreign.evaluations,
        seconds=seconds,
        hit_limit=foreign.evaluations > foreign.most,
        lengths=np.diff(run.t, prepend=start) * (count == len(rows) - 1),
    )


def _cover(
    loop: Loop,
    foreign: Foreign,
    times: list[Floats],
    states: list[Floats],
    edge: float,
    stepping: Stepping,
    drift: float,
) -> None:
    """Add its rows up to `edge`."""

    def add(h: float, n: int, *tolerances: tuple[float, float]) -> float:
        """Gives the time that it reached."""
        t, y = loop(foreign.f, float(times[-1][-1]), states[-1][-1], h, n, *tolerances)
        if not np.all(np.diff(t) >= 0):
            raise StepFailed("the times that it returns do not rise")
        kept = 1 + np.flatnonzero(t[1:] <= edge + drift)
        if len(kept):
            times.append(np.where(t[kept] > edge - drift, edge, t[kept]))
            states.append(y[kept])
        return float(t[-1])

    left, dt = edge - times[-1][-1], stepping.dt
    if not dt:
        reached, allowed = (
            add(left / OUTPUTS, OUTPUTS, (stepping.rtol, stepping.atol)),
            1.5 * left / OUTPUTS,
        )
    else:
        count, allowed = math.floor(left / dt + 1e-6), 1.5 * dt
        reached = add(dt, count) if count else edge - left
        # Many a loop leaves out its last row, and that is no fault of its method.
        rest, last = edge - times[-1][-1], edge == foreign.work.breaks[-1]
        if drift < rest <= 2 * dt and (left - count * dt > drift or not last):
            reached = add(rest / math.ceil(rest / dt - 1e-6), math.ceil(rest / dt - 1e-6))
    if reached < edge - allowed:
        raise StepFailed(f"its times end at {reached:.9g}, short of {edge:g}")
