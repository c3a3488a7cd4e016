"""Where a step ends, and moving on once it is taken."""

import math
from typing import Any

from testbench.base.arrays import Floats
from testbench.solvers.ode.compiled.primitives import (
    all_finite,
    call,
    copy,
    entry,
    inline,
    inner,
    interpolate,
    rhs,
)
from testbench.solvers.ode.compiled.state import (
    ARC,
    EPSILON,
    LENGTH,
    STATES,
    STEP,
    TIME,
    Ending,
    Work,
)

SPARE_ROWS = 8
"""The most rows that one step writes."""


@inline
def ready(w: Work) -> bool:
    """Whether to take another step now. If so, its starting slope is in `w.f`."""
    c = w.run.clock
    if w.run.ending.code != Ending.RUNNING or w.run.output.rows + SPARE_ROWS > len(w.rows):
        return False
    if w.run.counts.evaluations + w.run.counts.pieces >= w.run.control.pause:
        return False
    if w.run.counts.steps + w.run.counts.rejected >= w.run.control.max_steps:
        w.run.ending.code = Ending.TOO_MANY_STEPS
        return False
    if not w.run.memory.f_known:
        rhs(w, c.t, w.y, w.f)
        w.run.memory.f_known = True
    if not all_finite(w.f):
        copy(w.f, w.y_new)
        w.run.ending.code = Ending.NOT_FINITE
        return False
    w.run.memory.f_new_known = False
    c.limit = w.breaks[c.next_break] if math.isnan(c.aim) else c.aim
    return True


@inline
def fixed_step(c: Any) -> None:
    """Go to the next time of the form start + k·dt. Counting keeps the clock from drifting."""
    jitter = 4 * EPSILON * (abs(c.t) + abs(c.start))
    close = min(1e-9 * c.dt + jitter, c.dt / 4)
    count = math.floor((abs(c.t - c.start) + close) / c.dt) + 1
    c.t_new = c.start + c.direction * count * c.dt
    if (c.limit - c.t_new) * c.direction <= close:
        c.t_new = c.limit
    c.h = c.t_new - c.t
    if abs(abs(c.h) - c.dt) <= min(jitter, close):  # a whole step, but for the rounding of t
        c.h = c.direction * c.dt


@inline
def sprint(w: Work, evaluations: int) -> None:
    """Take in one go the whole steps that come before the next row of output."""
    c, n = w.run.clock, len(w.y)
    count = min(
        ~w.run.counts.steps & (w.run.output.stride - 1),
        int(abs(c.limit - c.t) / c.dt) - 2,
        w.run.control.max_steps - w.run.counts.steps - 1,
    )
    if count < 1:
        return
    w.room[0], w.room[1], w.room[2], w.room[3] = (
        c.start,
        c.direction * c.dt,
        w.run.counts.steps,
        count,
    )
    copy(w.f, w.room[4:])
    call(w.run.functions.sprint, c.t, w.y, w.p, w.room)
    if not all_finite(w.room):
        w.run.functions.sprint = 0  # go over it again step by step, to find where it broke down
        return
    for i in range(n):
        w.y[i], w.f[i] = w.room[4 + n + i], w.room[4 + i]
    w.run.counts.steps += count
    w.run.counts.evaluations += count * evaluations
    c.t = c.start + c.direction * w.run.counts.steps * c.dt


@inline
def adaptive_step(run: Any) -> bool:
    """Try the proposed size, unless it is too small to move the clock."""
    c, control = run.clock, run.control
    size = min(c.size, control.max_step)
    if size * control.stretch >= abs(c.limit - c.t):
        c.t_new = c.limit
    elif size >= max(16 * EPSILON * abs(c.t), 1e-300):
        c.t_new = c.t + c.direction * size
    else:
        run.ending.code = Ending.STEP_UNDERFLOW
        return False
    c.h = c.t_new - c.t
    return True


@inline
def record(w: Work, t: float, y: Floats, step: int) -> None:
    """Write a row. One with step 0 is never thinned out."""
    row = w.rows[w.run.output.rows]
    row[TIME] = t
    row[STEP] = step
    row[ARC] = w.run.output.arc
    row[LENGTH] = 0
    copy(y, row[STATES:])
    w.run.output.rows += 1


@inner
def record_interior(w: Work, reached: float) -> None:
    """Points from the interpolant, up to the fraction of the step that is kept."""
    c = w.run.clock
    for i in range(1, w.run.output.refine):
        theta = reached * i / w.run.output.refine
        interpolate(w, theta, w.stage)
        record(w, c.t + theta * c.h, w.stage, w.run.counts.steps)


@inner
def record_interpolant(w: Work) -> None:
    """Add to the last row the interpolant that leads to it from the row before."""
    n, row = len(w.y), w.rows[w.run.output.rows - 1]
    row[LENGTH] = w.run.clock.h
    for j in range(len(w.dense)):
        for i in range(n):
            row[STATES + (j + 1) * n + i] = w.dense[j, i] if j < w.run.output.terms else 0.0


@inline
def advance(w: Work) -> None:
    """Accept the whole step."""
    c = w.run.clock
    w.run.counts.steps += 1
    if w.run.counts.steps & (w.run.output.stride - 1) == 0:
        if w.run.output.refine > 1:
            record_interior(w, 1.0)
        record(w, c.t_new, w.y_new, w.run.counts.steps)
        if w.run.output.keep_dense:
            record_interpolant(w)
    c.t = c.t_new
    for i in range(len(w.y)):
        w.y[i] = w.y_new[i]
        w.f[i] = w.f_new[i]
    w.run.memory.f_known = w.run.memory.f_new_known
    w.run.memory.history += 1
    if c.t == c.limit:
        note_arrival(w)


@entry
def arrive(w: Work) -> None:
    note_arrival(w)


@inner
def note_arrival(w: Work) -> None:
    """Note any break points that the clock has reached, and the end."""
    c, last = w.run.clock, len(w.breaks) - 1
    c.aim = math.nan
    while (c.t - w.breaks[c.next_break]) * c.direction >= 0:
        if c.next_break == last:
            w.run.ending.code = Ending.FINISHED
            return
        c.next_break += 1
        c.size = 0.0
        restart(w.run.memory)
    # Evaluations keep to their side of a break point, clear of the round-off in its formula.
    behind, ahead = -c.direction * math.inf, c.direction * math.inf
    if c.next_break > 0:
        behind = _moved(w.breaks[c.next_break - 1], c.direction)
    if c.next_break < last:
        ahead = _moved(w.breaks[c.next_break], -c.direction)
    c.earliest, c.latest = min(behind, ahead), max(behind, ahead)


@inline
def _moved(point: float, side: float) -> float:
    return point + side * (4 * EPSILON * abs(point) + 1e-300)


@inline
def restart(memory: Any) -> None:
    """Forget all that was learnt from earlier steps."""
    memory.f_known = False
    memory.history = 0
    memory.factored = 0.0
    memory.jacobian_fresh = False
