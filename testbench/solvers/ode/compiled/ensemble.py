"""Many members stepped side by side. A lane whose member is done takes the next one.

The arithmetic of a step is vectorised over the lanes; each lane keeps a clock of its own, and its
steps are chosen by the same rules as those of a single run.
"""

import math
from typing import Any, NamedTuple

from testbench.base.arrays import Floats, Ints
from testbench.base.bundles import bundle
from testbench.solvers.ode.compiled.control import accepts, error_norm, first_size
from testbench.solvers.ode.compiled.primitives import (
    all_finite,
    call,
    copy,
    entry,
    inline,
    inner,
    rhs,
)
from testbench.solvers.ode.compiled.state import Ending, Work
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
    holds,
    propose,
    unit_for,
)
from testbench.solvers.ode.compiled.timeline import adaptive_step, fixed_step

# Columns of a member's row, before its state and then its parameters.
START, END, DT, TIME, STEPS, ENDING, STATE = range(7)
IDLE = -1


@bundle
class Batch(NamedTuple):
    runs: Any
    member: Ints
    """Which one each lane holds. One entry more says which is next."""
    room: Floats
    """A column a lane: t, h and the new t, and more. The states below are parts of it."""
    p: Floats
    y: Floats
    f: Floats
    y_new: Floats
    f_new: Floats
    estimates: Floats


@inner
def _board(w: Work, batch: Batch, members: Floats, lane: int) -> None:
    """Put the next member in the lane, or leave it idle."""
    index, n = batch.member[-1], len(w.y)
    if index == len(members):
        batch.member[lane] = IDLE
        return
    batch.member[lane], batch.member[-1] = index, index + 1
    row, first = members[index], w.run.clock
    copy(row[STATE : STATE + n], w.y)
    copy(row[STATE + n :], w.p)
    first.t, first.limit, first.dt = row[START], row[END], row[DT]
    first.direction = 1.0 if row[END] > row[START] else -1.0
    rhs(w, first.t, w.y, w.f)
    run = batch.runs[lane]
    c = run.clock
    c.start = c.t = first.t
    c.end = c.limit = first.limit
    c.dt, c.direction = first.dt, first.direction
    c.size = first_size(w) if c.dt == 0 else 0.0
    run.counts.steps = run.counts.rejected = c.rejections = 0
    run.ending.code = Ending.RUNNING
    copy(w.p, batch.p[:, lane])
    copy(w.y, batch.y[:, lane])
    copy(w.f, batch.f[:, lane])


@inline
def _going(run: Any, batch: Batch, lane: int) -> bool:
    c, counts, ending = run.clock, run.counts, run.ending
    if ending.code == Ending.RUNNING:
        if c.t == c.limit:
            ending.code = Ending.FINISHED
        elif counts.steps + counts.rejected >= run.control.max_steps:
            ending.code = Ending.TOO_MANY_STEPS
        elif not all_finite(batch.f[:, lane]):
            ending.code = Ending.NOT_FINITE
    return ending.code == Ending.RUNNING


@inline
def _refill(w: Work, batch: Batch, members: Floats, lane: int) -> bool:
    """Fill in the rows of the lane's members that are done. False if no member is left for it."""
    run = batch.runs[lane]
    if batch.member[lane] == IDLE:
        _board(w, batch, members, lane)
    while batch.member[lane] != IDLE and not _going(run, batch, lane):
        row = members[batch.member[lane]]
        row[TIME], row[STEPS], row[ENDING] = run.clock.t, run.counts.steps, run.ending.code
        copy(batch.y[:, lane], row[STATE:])
        _board(w, batch, members, lane)
    return batch.member[lane] != IDLE


@inline
def _accept(run: Any, batch: Batch, lane: int) -> None:
    run.clock.t = run.clock.t_new
    run.counts.steps += 1
    for i in range(len(batch.y)):
        batch.y[i, lane], batch.f[i, lane] = batch.y_new[i, lane], batch.f_new[i, lane]


@inline
def _squared_error(w: Work, batch: Batch, lane: int) -> float:
    return error_norm(w, batch.y[:, lane], batch.y_new[:, lane], batch.estimates[:, :, lane])


@entry
def march(w: Work, batch: Batch, members: Floats, rounds: int) -> bool:
    """Take up to `rounds` steps in every lane. True once all the members' rows are filled in."""
    room = batch.room
    for _ in range(rounds):
        busy = False
        for lane in range(len(batch.runs)):
            if _refill(w, batch, members, lane):
                busy, c = True, batch.runs[lane].clock
                if c.dt > 0:
                    fixed_step(c)
                else:
                    adaptive_step(batch.runs[lane])
                room[T, lane], room[H, lane], room[T_NEW, lane] = c.t, c.h, c.t_new
        if not busy:
            return True
        call(w.run.functions.kernel, 0.0, room, w.p, w.room)
        for lane in range(len(batch.runs)):
            run = batch.runs[lane]
            if batch.member[lane] == IDLE or run.ending.code != Ending.RUNNING:
                continue
            if run.clock.dt > 0 and not all_finite(batch.y_new[:, lane]):
                run.ending.code = Ending.NOT_FINITE
            elif run.clock.dt > 0 or accepts(run, _squared_error(w, batch, lane)):
                _accept(run, batch, lane)
    return False


@entry
def march_series(
    w: Work, batch: Batch, members: Floats, rounds: int, functions: Ints, rows: Floats
) -> bool:
    """The same for the Taylor method. A member whose series are of no use ends unfinished."""
    room = batch.room
    for _ in range(rounds):
        busy = False
        for lane in range(len(batch.runs)):
            if _refill(w, batch, members, lane):
                busy, run = True, batch.runs[lane]
                room[T, lane] = run.clock.t
                if run.counts.steps + run.counts.rejected == 0:
                    run.clock.size = 0.0
                    room[UNIT, lane] = unit_for(run.clock, 0.0)
                    for i in range(len(batch.y)):
                        rows[CARRY, i, lane] = 0.0
        if not busy:
            return True
        call(functions[EXPAND], 0.0, room, batch.p, room)
        for lane in range(len(batch.runs)):
            run = batch.runs[lane]
            if batch.member[lane] != IDLE and not propose(run, room[SIZE, lane]):
                run.ending.code = Ending.STEP_UNDERFLOW
            room[H, lane], room[T_NEW, lane] = run.clock.h, run.clock.t_new
        call(functions[EVALUATE], 0.0, room, batch.p, room)
        for lane in range(len(batch.runs)):
            run = batch.runs[lane]
            if batch.member[lane] == IDLE or run.ending.code != Ending.RUNNING:
                continue
            defect = _squared_error(w, batch, lane)
            if math.isnan(defect):
                run.ending.code = Ending.NOT_FINITE
            elif holds(run, defect):
                _accept(run, batch, lane)
                room[UNIT, lane] = unit_for(run.clock, room[UNIT, lane])
                for i in range(len(batch.y)):
                    rows[CARRY, i, lane] = rows[NEW_CARRY, i, lane]
    return False
