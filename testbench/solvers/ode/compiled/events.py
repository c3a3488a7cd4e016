"""Finishing a step in which events may happen."""

import math
from typing import Any

from testbench.base.numba_internals import call_inner, inner_address
from testbench.solvers.ode.compiled.impacts import accumulate, assign, noise, rate, reset, survey
from testbench.solvers.ode.compiled.primitives import (
    all_finite,
    copy,
    entry,
    inline,
    inner,
)
from testbench.solvers.ode.compiled.search import look, root, sample, settled, time_at
from testbench.solvers.ode.compiled.state import EPSILON, SAMPLES, Ending, Events, Work
from testbench.solvers.ode.compiled.surfaces import impact
from testbench.solvers.ode.compiled.timeline import (
    advance,
    note_arrival,
    record,
    record_interior,
    record_interpolant,
)

MAX_PIECES = 1_000_000
SIMULTANEOUS = 1e-11
"""Events closer than this fraction of the time elapsed are at one instant."""
_addresses: list[int] = []


@inline
def finish(w: Work, events: Events) -> None:
    """Accept the step that has just been taken, up to the first event that changes its course."""
    if not all_finite(w.y_new):
        w.run.ending.code = Ending.NOT_FINITE
    elif len(events.g) == 0 or call_inner(w.run.functions.search, w, events):
        advance(w)


def search_address(w: Work, events: Events) -> int:
    """A direct call would compile the search into every stepper, even for a case with no events."""
    if not _addresses:
        _addresses.append(inner_address(uneventful, w, events))
    return _addresses[0]


@entry
def open_events(w: Work, events: Events) -> None:
    """Take first bearings. To start on a surface is no event, unless it is a wall being entered."""
    survey(w, events)
    for k in range(len(events.g)):
        event = events.each[k]
        event.at_start = events.g[k]
        if abs(events.g[k]) > noise(events, k):
            event.side = math.copysign(1.0, events.g[k])
        elif event.rests and rate(w, events, k) == 0:
            event.wall = -event.direction
    for k in range(len(events.g)):
        event = events.each[k]
        if event.side == 0 and event.sets and rate(w, events, k) * event.direction > 0:
            copy(w.y, w.stage)
            assign(w, events, k, False)
            survey(w, events)
            reflects = rate(w, events, k) * event.direction <= 0
            copy(w.stage, w.y)
            survey(w, events)
            if reflects and not event.stops:
                event.side = event.direction
                event.due = True
                _log(w, events, k, w.run.clock.t)
                reset(w, events)
                event.due = False


@entry
def uneventful(w: Work, events: Events) -> bool:
    """Walk through the step. False if an event cut it short, or it has to be taken again."""
    c = w.run.clock
    logged, pieces = w.run.output.logged, w.run.counts.pieces
    _measure_noise(w, events)
    left, width = 0.0, 1.0
    while left < 1:
        right = min(left + width, 1.0)
        w.run.counts.pieces += 1
        sample(w, events, left, right)
        if not _searchable(w, events, pieces):
            return False
        if right - left > 4 * EPSILON * max(right, abs(c.t / c.h)) and not _settled(events):
            width = (right - left) / 2
            continue
        wall = _follow(events)
        if wall >= 0:
            _shorten(w, events, wall, logged)
            return False
        theta = _first_crossing(w, events, left, right)
        if theta > right:
            left, width = right, 2 * (right - left)
            continue
        left = theta
        if not _fire(w, events, theta, logged):
            return False
    return True


@inner
def _measure_noise(w: Work, events: Events) -> None:
    c = w.run.clock
    impact(w, events, c.t, w.y)
    for k in range(len(events.g)):
        events.each[k].noise = noise(events, k)
        events.each[k].side_before_step = events.each[k].side
        events.each[k].spared_before_step = events.each[k].spared
    impact(w, events, c.t_new, w.y_new)
    for k in range(len(events.g)):
        events.each[k].noise = max(events.each[k].noise, noise(events, k))


@inner
def _searchable(w: Work, events: Events, pieces_before: int) -> bool:
    if w.run.counts.pieces - pieces_before > MAX_PIECES:
        w.run.ending.code = Ending.EVENT_TOO_FAST
    for k in range(len(events.g)):
        if not all_finite(events.samples[k]):
            w.run.ending.code = Ending.EVENT_NOT_FINITE
            w.run.ending.culprit = k
    return w.run.ending.code == Ending.RUNNING


@inner
def _settled(events: Events) -> bool:
    for k in range(len(events.g)):
        if not events.resting[k] and not settled(events.samples[k], 4 * events.each[k].noise):
            return False
    return True


@inner
def _follow(events: Events) -> int:
    """Note the side on which each function leaves its surface. Returns any that broke a wall."""
    for k in range(len(events.g)):
        event, value = events.each[k], events.samples[k, SAMPLES - 1]
        event.peak = max(event.peak, abs(value))
        if event.side == 0 and not events.resting[k] and abs(value) > event.band + event.noise:
            if value * event.wall < 0:
                return k
            event.side = math.copysign(1.0, value)
    return -1


@inline
def _can_halve(c: Any) -> bool:
    return c.retakes < 40 and abs(c.h) > 1e-12 * abs(c.t)


@inner
def _shorten(w: Work, events: Events, k: int, logged: int) -> None:
    """The step is too long to show a hop off event k's wall. If any would be, the hops are over."""
    c = w.run.clock
    if (events.each[k].leaving > 0 or events.each[k].wall == 0) and _can_halve(c):
        _retake(w, events, c.t + c.h / 2, logged)
    else:
        w.run.output.logged, c.retakes = logged, 0
        accumulate(w, events, k)


@inner
def _retake(w: Work, events: Events, until: float, logged: int) -> None:
    c = w.run.clock
    c.aim, w.run.output.logged, w.run.memory.history = until, logged, 0
    c.retakes += 1
    w.run.counts.rejected += 1
    for k in range(len(events.g)):
        events.each[k].side = events.each[k].side_before_step
        events.each[k].spared = events.each[k].spared_before_step


@inner
def _first_crossing(w: Work, events: Events, left: float, right: float) -> float:
    """Mark the event that crosses first in a settled piece as due, and return where; 2 if none."""
    first, theta = -1, 2.0
    at_end = right == 1 and w.run.clock.t_new == w.run.clock.end
    for k in range(len(events.g)):
        event = events.each[k]
        event.due = False
        if event.side == 0 or events.resting[k]:
            continue
        near, far = events.samples[k, 0] * event.side, events.samples[k, SAMPLES - 1] * event.side
        # Only a move beyond round-off is a crossing, or creeping up to a level would count as one.
        if far < -event.noise or (at_end and far <= event.noise and near > 1000 * event.noise):
            crossing = root(w, events, k, left, right)
            if crossing < theta:
                first, theta = k, crossing
    if first >= 0:
        events.each[first].due = True
    return theta


@inner
def _fire(w: Work, events: Events, theta: float, logged: int) -> bool:
    """Deal with the crossings at `theta`. True if the step goes on."""
    c, t = w.run.clock, time_at(w, theta)
    look(w, events, theta)
    impact(w, events, t, w.stage)
    instant = SIMULTANEOUS * abs(t - c.start) + 4 * EPSILON * abs(t)
    fires = stops = sets = False
    spurious = -1
    for k in range(len(events.g)):
        event = events.each[k]
        approach = -rate(w, events, k) * event.side
        if approach > 0 and abs(events.g[k]) <= approach * instant and not events.resting[k]:
            event.due = True
        if event.due:
            event.side = -event.side
            event.due = event.side * event.direction >= 0
        fires |= event.due
        stops |= event.due and event.stops and event.spared <= 0
        sets |= event.due and event.sets
        if event.due and event.sets and approach < 0:
            spurious = k

    # A crossing that the equations deny comes from a step too coarse for its own interpolant.
    if spurious >= 0 and (events.each[spurious].wall != 0 or _can_halve(c)):
        _shorten(w, events, spurious, logged)
        return False
    # The interpolant is exact at the ends of a step, so ending there keeps a high order.
    lands = (fires and w.run.control.land_on_all) or (
        (stops or sets) and w.run.control.land_on_changes
    )
    if lands and c.retakes < 3 and 1e-4 < theta < 1 - 1e-4 and t != c.t:
        _retake(w, events, t, logged)
        return False

    for k in range(len(events.g)):
        if events.each[k].due:
            _log(w, events, k, t)
            c.retakes = 0
            if events.each[k].stops and events.each[k].spared <= 0:
                w.run.ending.culprit = k
            events.each[k].spared -= 1
    full = w.run.output.logged + len(events.g) > len(events.log)
    if stops or sets or full:
        _cut(w, events, theta, stops, sets)
    return not (stops or sets or full)


@inner
def _log(w: Work, events: Events, k: int, t: float) -> None:
    row = events.log[w.run.output.logged]
    row[0], row[1] = t, k
    copy(w.stage, row[2:])
    w.run.output.logged += 1
    if 2 * w.run.output.logged > len(events.log):
        w.run.control.pause = (
            0  # so that it is emptied between steps, and fills only within a single one
        )


@inner
def _cut(w: Work, events: Events, theta: float, stops: bool, sets: bool) -> None:
    """End the step at `theta`, and keep the state on both sides of what happens there."""
    c = w.run.clock
    w.run.counts.steps += 1
    record_interior(w, theta)
    look(w, events, theta)
    c.t = time_at(w, theta)
    copy(w.stage, w.y)
    record(w, c.t, w.y, 0)
    if w.run.output.keep_dense:
        record_interpolant(w)
    w.run.memory.f_known, w.run.memory.history = False, 0
    note_arrival(w)
    if stops:
        w.run.ending.code = Ending.STOPPED
    if sets:
        reset(w, events)
