"""Many members of an ensemble, stepped side by side in the lanes of a vector.

The arithmetic of a step is vectorised over the lanes. Each lane keeps a clock of its own, and its
steps are chosen by the same rules as those of a single run. A lane whose member has ended takes the
next one.
"""

import math
from typing import NamedTuple

from testbench.base.arrays import Floats, Ints
from testbench.base.bundles import bundle
from testbench.solvers.ode.compiled.control import (
    control_step,
    initial_step_size,
    squared_error_norm,
)
from testbench.solvers.ode.compiled.primitives import (
    all_finite,
    call,
    copy,
    inline,
    inner,
    plain_entry,
    rhs,
)
from testbench.solvers.ode.compiled.state import Ending, Record, Records, Workspace
from testbench.solvers.ode.compiled.taylor import (
    CARRY,
    EVALUATE,
    EXPAND,
    NEW_CARRY,
    SIZE,
    T_NEW,
    UNIT,
    H,
    T,
    check_defect,
    plan_series_step,
    time_unit,
)
from testbench.solvers.ode.compiled.timeline import plan_adaptive_step, plan_fixed_step

# Columns of a member's row, before its state and then its parameters.
START, END, DT, TIME, STEPS, ENDING, STATE = range(7)
IDLE = -1
"""Stands in `Batch.member` for a lane that holds no member."""


@bundle
class Batch(NamedTuple):
    """The state of all the lanes. Each array of states has a column for each lane."""

    runs: Records
    """A `RUN` for each lane."""
    member: Ints
    """The index of the member in each lane, and last that of the next member to start."""
    buffer: Floats
    """What the kernel works on: t, h, the new t and more. The arrays below are parts of it."""
    p: Floats
    y: Floats
    f: Floats
    y_new: Floats
    f_new: Floats
    estimates: Floats


@inner
def _load_next_member(work: Workspace, batch: Batch, members: Floats, lane: int) -> None:
    """Put the next member in the lane, or leave it idle."""
    index, n = batch.member[-1], len(work.y)
    if index == len(members):
        batch.member[lane] = IDLE
        return
    batch.member[lane], batch.member[-1] = index, index + 1
    row = members[index]
    initial = work.run.clock
    copy(row[STATE : STATE + n], work.y)
    copy(row[STATE + n :], work.p)
    initial.t, initial.limit, initial.dt = row[START], row[END], row[DT]
    initial.direction = 1.0 if row[END] > row[START] else -1.0
    rhs(work, initial.t, work.y, work.f)
    run = batch.runs[lane]
    clock = run.clock
    clock.start = clock.t = initial.t
    clock.end = clock.limit = initial.limit
    clock.dt, clock.direction = initial.dt, initial.direction
    clock.proposed_size = initial_step_size(work) if clock.dt == 0 else 0.0
    run.counts.steps = run.counts.rejected = clock.rejections = 0
    run.ending.code = Ending.RUNNING
    copy(work.p, batch.p[:, lane])
    copy(work.y, batch.y[:, lane])
    copy(work.f, batch.f[:, lane])


@inline
def _is_running(run: Record, batch: Batch, lane: int) -> bool:
    """Return whether the lane's member has more steps to take. If not, record how it ended."""
    clock, counts, ending = run.clock, run.counts, run.ending
    if ending.code == Ending.RUNNING:
        if clock.t == clock.limit:
            ending.code = Ending.FINISHED
        elif counts.steps + counts.rejected >= run.control.max_steps:
            ending.code = Ending.TOO_MANY_STEPS
        elif not all_finite(batch.f[:, lane]):
            ending.code = Ending.NOT_FINITE
    return ending.code == Ending.RUNNING


@inline
def _refill(work: Workspace, batch: Batch, members: Floats, lane: int) -> bool:
    """Write out the lane's members that have ended. Return False if no member is left for it."""
    run = batch.runs[lane]
    if batch.member[lane] == IDLE:
        _load_next_member(work, batch, members, lane)
    while batch.member[lane] != IDLE and not _is_running(run, batch, lane):
        row = members[batch.member[lane]]
        row[TIME], row[STEPS], row[ENDING] = run.clock.t, run.counts.steps, run.ending.code
        copy(batch.y[:, lane], row[STATE:])
        _load_next_member(work, batch, members, lane)
    return batch.member[lane] != IDLE


@inline
def _accept(run: Record, batch: Batch, lane: int) -> None:
    """Move the lane on to the end of its step."""
    run.clock.t = run.clock.t_new
    run.counts.steps += 1
    for i in range(len(batch.y)):
        batch.y[i, lane], batch.f[i, lane] = batch.y_new[i, lane], batch.f_new[i, lane]


@inline
def _squared_error(work: Workspace, batch: Batch, lane: int) -> float:
    return squared_error_norm(
        work, batch.y[:, lane], batch.y_new[:, lane], batch.estimates[:, :, lane]
    )


@plain_entry
def march(work: Workspace, batch: Batch, members: Floats, rounds: int) -> bool:
    """Take up to `rounds` steps in every lane. Return True once every member has ended."""
    buffer = batch.buffer
    for _ in range(rounds):
        busy = False
        for lane in range(len(batch.runs)):
            if _refill(work, batch, members, lane):
                busy = True
                clock = batch.runs[lane].clock
                if clock.dt > 0:
                    plan_fixed_step(clock)
                else:
                    plan_adaptive_step(batch.runs[lane])
                buffer[T, lane] = clock.t
                buffer[H, lane] = clock.h
                buffer[T_NEW, lane] = clock.t_new
        if not busy:
            return True
        call(work.run.functions.kernel, 0.0, buffer, work.p, work.scratch)
        for lane in range(len(batch.runs)):
            run = batch.runs[lane]
            if batch.member[lane] == IDLE or run.ending.code != Ending.RUNNING:
                continue
            if run.clock.dt > 0 and not all_finite(batch.y_new[:, lane]):
                run.ending.code = Ending.NOT_FINITE
            elif run.clock.dt > 0 or control_step(run, _squared_error(work, batch, lane)):
                _accept(run, batch, lane)
    return False


@plain_entry
def march_series(
    work: Workspace, batch: Batch, members: Floats, rounds: int, functions: Ints, rows: Floats
) -> bool:
    """Do as `march` does, for the Taylor method. A member whose series fail ends unfinished."""
    buffer = batch.buffer
    for _ in range(rounds):
        busy = False
        for lane in range(len(batch.runs)):
            if _refill(work, batch, members, lane):
                busy = True
                run = batch.runs[lane]
                buffer[T, lane] = run.clock.t
                if run.counts.steps + run.counts.rejected == 0:
                    run.clock.proposed_size = 0.0
                    buffer[UNIT, lane] = time_unit(run.clock, 0.0)
                    for i in range(len(batch.y)):
                        rows[CARRY, i, lane] = 0.0
        if not busy:
            return True
        call(functions[EXPAND], 0.0, buffer, batch.p, buffer)
        for lane in range(len(batch.runs)):
            run = batch.runs[lane]
            if batch.member[lane] != IDLE and not plan_series_step(run, buffer[SIZE, lane]):
                run.ending.code = Ending.STEP_UNDERFLOW
            buffer[H, lane], buffer[T_NEW, lane] = run.clock.h, run.clock.t_new
        call(functions[EVALUATE], 0.0, buffer, batch.p, buffer)
        for lane in range(len(batch.runs)):
            run = batch.runs[lane]
            if batch.member[lane] == IDLE or run.ending.code != Ending.RUNNING:
                continue
            defect = _squared_error(work, batch, lane)
            if math.isnan(defect):
                run.ending.code = Ending.NOT_FINITE
            elif check_defect(run, defect):
                _accept(run, batch, lane)
                buffer[UNIT, lane] = time_unit(run.clock, buffer[UNIT, lane])
                for i in range(len(batch.y)):
                    rows[CARRY, i, lane] = rows[NEW_CARRY, i, lane]
    return False
