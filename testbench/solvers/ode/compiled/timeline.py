"""Where a step ends, and how the run moves on once it is taken."""

import math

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
    EPSILON,
    LENGTH,
    SEGMENT,
    STATES,
    STEP,
    TIME,
    Ending,
    Record,
    Workspace,
)

MAX_ROWS_PER_STEP = 8
"""One step writes at most this many rows, so a run pauses when fewer are free."""


@inline
def prepare_step(work: Workspace) -> bool:
    """Return whether to take another step now. If so, its starting slope is in `work.f`."""
    clock = work.run.clock
    buffer_full = work.run.output.rows + MAX_ROWS_PER_STEP > len(work.rows)
    if work.run.ending.code != Ending.RUNNING or buffer_full:
        return False
    if work.run.counts.evaluations + work.run.counts.pieces >= work.run.control.pause_at:
        return False
    if work.run.counts.steps + work.run.counts.rejected >= work.run.control.max_steps:
        work.run.ending.code = Ending.TOO_MANY_STEPS
        return False
    if not work.run.memory.f_known:
        rhs(work, clock.t, work.y, work.f)
        work.run.memory.f_known = True
    if not all_finite(work.f):
        copy(work.f, work.y_new)
        work.run.ending.code = Ending.NOT_FINITE
        return False
    work.run.memory.f_new_known = False
    clock.limit = (
        work.breaks[clock.next_break] if math.isnan(clock.retake_until) else clock.retake_until
    )
    return True


@inline
def plan_fixed_step(clock: Record) -> None:
    """Plan a step to the next time of the form start + k·dt. Counting keeps t from drifting."""
    t_round_off = 4 * EPSILON * (abs(clock.t) + abs(clock.start))
    tolerance = min(1e-9 * clock.dt + t_round_off, clock.dt / 4)
    count = math.floor((abs(clock.t - clock.start) + tolerance) / clock.dt) + 1
    clock.t_new = clock.start + clock.direction * count * clock.dt
    if (clock.limit - clock.t_new) * clock.direction <= tolerance:
        clock.t_new = clock.limit
    clock.h = clock.t_new - clock.t
    # A step that is full but for the rounding of t has the size dt exactly.
    if abs(abs(clock.h) - clock.dt) <= min(t_round_off, tolerance):
        clock.h = clock.direction * clock.dt


@inline
def take_fused_steps(work: Workspace, evaluations_per_step: int) -> None:
    """Take the full steps before the next row of output in one call of generated code."""
    clock, n = work.run.clock, len(work.y)
    count = min(
        ~work.run.counts.steps & (work.run.output.stride - 1),
        int(abs(clock.limit - clock.t) / clock.dt) - 2,
        work.run.control.max_steps - work.run.counts.steps - 1,
    )
    if count < 1:
        return
    work.scratch[0] = clock.start
    work.scratch[1] = clock.direction * clock.dt
    work.scratch[2] = work.run.counts.steps
    work.scratch[3] = count
    copy(work.f, work.scratch[4:])
    call(work.run.functions.fused_steps, clock.t, work.y, work.p, work.scratch)
    if not all_finite(work.scratch):
        # The steps are taken again one by one, to find where they broke down.
        work.run.functions.fused_steps = 0
        return
    for i in range(n):
        work.y[i], work.f[i] = work.scratch[4 + n + i], work.scratch[4 + i]
    work.run.counts.steps += count
    work.run.counts.evaluations += count * evaluations_per_step
    clock.t = clock.start + clock.direction * work.run.counts.steps * clock.dt


@inline
def plan_adaptive_step(run: Record) -> bool:
    """Plan a step of the proposed size. Return False if that is too small to move the clock."""
    clock, control = run.clock, run.control
    size = min(clock.proposed_size, control.max_step)
    if size * control.max_stretch >= abs(clock.limit - clock.t):
        clock.t_new = clock.limit
    elif size >= max(16 * EPSILON * abs(clock.t), 1e-300):
        clock.t_new = clock.t + clock.direction * size
    else:
        run.ending.code = Ending.STEP_UNDERFLOW
        return False
    clock.h = clock.t_new - clock.t
    return True


@inline
def record_row(work: Workspace, t: float, y: Floats, step: int) -> None:
    """Write a row of output. One with step 0 is never thinned out."""
    row = work.rows[work.run.output.rows]
    row[TIME] = t
    row[STEP] = step
    row[SEGMENT] = work.run.output.segment
    row[LENGTH] = 0
    copy(y, row[STATES:])
    work.run.output.rows += 1


@inner
def record_interior(work: Workspace, reached: float) -> None:
    """Write rows from the interpolant, up to the fraction of the step that is kept."""
    clock = work.run.clock
    for i in range(1, work.run.output.points_per_step):
        theta = reached * i / work.run.output.points_per_step
        interpolate(work, theta, work.stage)
        record_row(work, clock.t + theta * clock.h, work.stage, work.run.counts.steps)


@inner
def record_interpolant(work: Workspace) -> None:
    """Add to the last row the interpolant that leads to it from the row before."""
    n, row = len(work.y), work.rows[work.run.output.rows - 1]
    row[LENGTH] = work.run.clock.h
    for j in range(len(work.dense)):
        for i in range(n):
            row[STATES + (j + 1) * n + i] = work.dense[j, i] if j < work.run.output.terms else 0.0


@inline
def advance(work: Workspace) -> None:
    """Accept the step in full, write it out, and move to its end."""
    clock = work.run.clock
    work.run.counts.steps += 1
    if work.run.counts.steps & (work.run.output.stride - 1) == 0:
        if work.run.output.points_per_step > 1:
            record_interior(work, 1.0)
        record_row(work, clock.t_new, work.y_new, work.run.counts.steps)
        if work.run.output.keep_dense:
            record_interpolant(work)
    clock.t = clock.t_new
    for i in range(len(work.y)):
        work.y[i] = work.y_new[i]
        work.f[i] = work.f_new[i]
    work.run.memory.f_known = work.run.memory.f_new_known
    work.run.memory.steps_since_restart += 1
    if clock.t == clock.limit:
        pass_break_points(work)


@entry
def open_break_points(work: Workspace) -> None:
    """Do `pass_break_points` from Python, at the start of a run."""
    pass_break_points(work)


@inner
def pass_break_points(work: Workspace) -> None:
    """Move past any break points that the clock has reached, and finish the run at its end."""
    clock, last = work.run.clock, len(work.breaks) - 1
    clock.retake_until = math.nan
    while (clock.t - work.breaks[clock.next_break]) * clock.direction >= 0:
        if clock.next_break == last:
            work.run.ending.code = Ending.FINISHED
            return
        clock.next_break += 1
        clock.proposed_size = 0.0
        restart(work.run.memory)
        if work.run.control.has_mass:  # algebraic variables may jump here, which Python sees to
            work.run.control.pause_at = 0
    # Evaluations keep to their side of a break point, clear of the round-off in its formula.
    behind, ahead = -clock.direction * math.inf, clock.direction * math.inf
    if clock.next_break > 0:
        behind = _just_beside(work.breaks[clock.next_break - 1], clock.direction)
    if clock.next_break < last:
        ahead = _just_beside(work.breaks[clock.next_break], -clock.direction)
    clock.earliest, clock.latest = min(behind, ahead), max(behind, ahead)


@inline
def _just_beside(point: float, side: float) -> float:
    """Return a time just to one side of `point`, clear of its round-off."""
    return point + side * (4 * EPSILON * abs(point) + 1e-300)


@inline
def restart(memory: Record) -> None:
    """Forget all that was learnt from earlier steps."""
    memory.f_known = False
    memory.steps_since_restart = 0
    memory.factored_h = 0.0
    memory.jacobian_fresh = False
