"""Many members stepped side by side. A lane whose member is done takes the next one.

The arithmetic of a step is vectorised over the lanes; each lane keeps a clock of its own, and its
steps are chosen by the same rules as those of a single run.
"""

from typing import Any, NamedTuple

from testbench.base.arrays import Floats, Ints
from testbench.ode.compiled.basics import all_finite, call, copy, entry, inline, inner, slope
from testbench.ode.compiled.control import accepts, error_norm, first_size
from testbench.ode.compiled.state import Outcome, Work
from testbench.ode.compiled.timeline import adaptive_step, fixed_step

# Columns of a member's row, before its state and then its parameters.
START, END, DT, TIME, STEPS, OUTCOME, STATE = range(7)
IDLE = -1


class Lanes(NamedTuple):
    clocks: Any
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
def _board(w: Work, lanes: Lanes, members: Floats, lane: int) -> None:
    """Put the next member in the lane, or leave it idle."""
    index, n = lanes.member[-1], len(w.y)
    if index == len(members):
        lanes.member[lane] = IDLE
        return
    lanes.member[lane], lanes.member[-1] = index, index + 1
    row, first = members[index], w.clock
    copy(row[STATE : STATE + n], w.y)
    copy(row[STATE + n :], w.p)
    first.t, first.limit, first.dt = row[START], row[END], row[DT]
    first.direction = 1.0 if row[END] > row[START] else -1.0
    slope(w, first.t, w.y, w.f)
    c = lanes.clocks[lane]
    c.start = c.t = first.t
    c.limit, c.dt, c.direction = first.limit, first.dt, first.direction
    c.size = first_size(w) if c.dt == 0 else 0.0
    c.steps = c.rejected = c.rejections = 0
    c.outcome = Outcome.RUNNING
    copy(w.p, lanes.p[:, lane])
    copy(w.y, lanes.y[:, lane])
    copy(w.f, lanes.f[:, lane])


@inline
def _plan(c: Any, lanes: Lanes, lane: int) -> bool:
    """Choose the lane's next step. False if its member is done."""
    if c.outcome == Outcome.RUNNING:
        if c.t == c.limit:
            c.outcome = Outcome.FINISHED
        elif c.steps + c.rejected >= c.budget:
            c.outcome = Outcome.OVER_BUDGET
        elif not all_finite(lanes.f[:, lane]):
            c.outcome = Outcome.NOT_FINITE
        elif c.dt > 0:
            fixed_step(c)
        else:
            adaptive_step(c)
    lanes.room[0, lane], lanes.room[1, lane], lanes.room[2, lane] = c.t, c.h, c.t_new
    return c.outcome == Outcome.RUNNING


@inline
def _settle(c: Any, lanes: Lanes, lane: int) -> None:
    y, y_new = lanes.y[:, lane], lanes.y_new[:, lane]
    if c.dt > 0 and not all_finite(y_new):
        c.outcome = Outcome.NOT_FINITE
    elif c.dt > 0 or accepts(c, error_norm(c, y, y_new, lanes.estimates[:, :, lane])):
        c.t = c.t_new
        c.steps += 1
        copy(y_new, y)
        copy(lanes.f_new[:, lane], lanes.f[:, lane])


@entry
def march(w: Work, lanes: Lanes, members: Floats, rounds: int) -> bool:
    """Take up to `rounds` steps in every lane. True once all the members' rows are filled in."""
    for _ in range(rounds):
        busy = False
        for lane in range(len(lanes.clocks)):
            c = lanes.clocks[lane]
            if lanes.member[lane] == IDLE:
                _board(w, lanes, members, lane)
            while lanes.member[lane] != IDLE and not _plan(c, lanes, lane):
                row = members[lanes.member[lane]]
                row[TIME], row[STEPS], row[OUTCOME] = c.t, c.steps, c.outcome
                copy(lanes.y[:, lane], row[STATE:])
                _board(w, lanes, members, lane)
            busy |= lanes.member[lane] != IDLE
        if not busy:
            return True
        call(w.clock.kernel, 0.0, lanes.room, w.p, w.room)
        for lane in range(len(lanes.clocks)):
            if lanes.member[lane] != IDLE:
                _settle(lanes.clocks[lane], lanes, lane)
    return False
