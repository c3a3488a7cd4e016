"""Many members stepped side by side. A lane whose member is done takes the next one.

The arithmetic of a step is vectorised over the lanes; each lane keeps a clock of its own, and its
steps are chosen by the same rules as those of a single run.
"""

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
    """A column a lane: t, h and the new t, then the five below, which are parts of it."""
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
    c.limit, c.dt, c.direction = first.limit, first.dt, first.direction
    c.size = first_size(w) if c.dt == 0 else 0.0
    run.counts.steps = run.counts.rejected = c.rejections = 0
    run.ending.code = Ending.RUNNING
    copy(w.p, batch.p[:, lane])
    copy(w.y, batch.y[:, lane])
    copy(w.f, batch.f[:, lane])


@inline
def _plan(run: Any, batch: Batch, lane: int) -> bool:
    """Choose the lane's next step. False if its member is done."""
    c, counts, ending = run.clock, run.counts, run.ending
    if ending.code == Ending.RUNNING:
        if c.t == c.limit:
            ending.code = Ending.FINISHED
        elif counts.steps + counts.rejected >= run.control.max_steps:
            ending.code = Ending.TOO_MANY_STEPS
        elif not all_finite(batch.f[:, lane]):
            ending.code = Ending.NOT_FINITE
        elif c.dt > 0:
            fixed_step(c)
        else:
            adaptive_step(run)
    batch.room[0, lane], batch.room[1, lane], batch.room[2, lane] = c.t, c.h, c.t_new
    return ending.code == Ending.RUNNING


@inline
def _settle(w: Work, run: Any, batch: Batch, lane: int) -> None:
    c = run.clock
    y, y_new = batch.y[:, lane], batch.y_new[:, lane]
    if c.dt > 0 and not all_finite(y_new):
        run.ending.code = Ending.NOT_FINITE
    elif c.dt > 0 or accepts(run, error_norm(w, y, y_new, batch.estimates[:, :, lane])):
        c.t = c.t_new
        run.counts.steps += 1
        copy(y_new, y)
        copy(batch.f_new[:, lane], batch.f[:, lane])


@entry
def march(w: Work, batch: Batch, members: Floats, rounds: int) -> bool:
    """Take up to `rounds` steps in every lane. True once all the members' rows are filled in."""
    for _ in range(rounds):
        busy = False
        for lane in range(len(batch.runs)):
            run = batch.runs[lane]
            if batch.member[lane] == IDLE:
                _board(w, batch, members, lane)
            while batch.member[lane] != IDLE and not _plan(run, batch, lane):
                row = members[batch.member[lane]]
                row[TIME], row[STEPS], row[ENDING] = run.clock.t, run.counts.steps, run.ending.code
                copy(batch.y[:, lane], row[STATE:])
                _board(w, batch, members, lane)
            busy |= batch.member[lane] != IDLE
        if not busy:
            return True
        call(w.run.functions.kernel, 0.0, batch.room, w.p, w.room)
        for lane in range(len(batch.runs)):
            if batch.member[lane] != IDLE:
                _settle(w, batch.runs[lane], batch, lane)
    return False
