"""What an event does: resetting the state, and noticing when resets accumulate."""

import math

from testbench.solvers.ode.compiled.primitives import copy, inline, inner
from testbench.solvers.ode.compiled.state import EPSILON, REMEMBERED, Ending, Events, Work
from testbench.solvers.ode.compiled.surfaces import impact, surfaces
from testbench.solvers.ode.compiled.timeline import note_arrival, record, restart


@inline
def rate(w: Work, events: Events, k: int) -> float:
    """How fast the equations say that event k's function changes as the run goes on."""
    return events.impact[k] * w.run.clock.direction


@inline
def noise(events: Events, k: int) -> float:
    bound = 4 * EPSILON * events.impact[len(events.g) + k]
    return bound if math.isfinite(bound) else 0.0


@inner
def survey(w: Work, events: Events) -> None:
    """Evaluate all that events need at the present state."""
    surfaces(w, events, w.run.clock.t, w.y)
    impact(w, events, w.run.clock.t, w.y)


@inner
def assign(w: Work, events: Events, k: int, at_rest: bool) -> None:
    """Apply event k's `set` or `rest`. All right-hand sides see the state before it."""
    survey(w, events)
    for j in range(len(events.assignments)):
        line = events.assignments[j]
        if line.event == k and line.at_rest == at_rest:
            value = events.impact[2 * len(events.g) + j]
            if value != w.y[line.state]:
                _release(events, line.state)
            w.y[line.state] = value


@inner
def _release(events: Events, state: int) -> None:
    """A held state that another event changes is free again."""
    for j in range(len(events.assignments)):
        line = events.assignments[j]
        if line.at_rest and line.state == state and events.resting[line.event]:
            events.resting[line.event] = 0
            events.each[line.event].count = 0
            events.each[line.event].side = 0


@inner
def reset(w: Work, events: Events) -> None:
    """Apply the events that are due, in the order of the file, and take new bearings."""
    c = w.run.clock
    survey(w, events)
    for k in range(len(events.g)):
        event = events.each[k]
        event.value = events.g[k]
        if event.due:
            event.band = 2 * abs(event.value)
    for k in range(len(events.g)):
        if events.each[k].due and events.each[k].sets:
            assign(w, events, k, False)
            w.run.output.arc += 1
    survey(w, events)
    record(w, c.t, w.y, 0)
    restart(w.run.memory)
    if w.run.control.matlab:
        c.size = 0.0

    for k in range(len(events.g)):
        event, came_from = events.each[k], -events.each[k].side
        if event.due or events.g[k] != event.value:
            away = abs(events.g[k]) > event.band + noise(events, k)
            event.side = math.copysign(1.0, events.g[k]) if away else 0.0
        if event.due and event.sets:
            event.leaving = rate(w, events, k) * came_from
            event.wall = came_from if event.side == 0 and event.leaving >= 0 else 0.0
            _remember(w, events, k)
    for k in range(len(events.g)):
        if events.each[k].due and events.each[k].sets:
            if w.run.ending.code == Ending.RUNNING and _piling_up(w, events, k):
                accumulate(w, events, k)
            events.each[k].peak = 0.0


@inner
def _remember(w: Work, events: Events, k: int) -> None:
    past, event = events.past[k], events.each[k]
    for j in range(REMEMBERED - 1, 0, -1):
        copy(past[j - 1], past[j])
    past[0, 0] = w.run.clock.t
    copy(w.y, past[0, 1:])
    if event.count == 0:
        event.first = w.run.clock.t
    event.count += 1


@inner
def _remainder(events: Events, k: int) -> float:
    """The sum of all the cycles still to come, in units of the last; inf if they don't shrink.

    A cycle is two intervals, since an event that fires in both directions may alternate.
    """
    past = events.past[k]
    if events.each[k].count < 5 or past[2, 0] == past[4, 0]:
        return math.inf
    ratio = (past[0, 0] - past[2, 0]) / (past[2, 0] - past[4, 0])
    return ratio / (1 - ratio) if ratio < 1 else math.inf


@inner
def _piling_up(w: Work, events: Events, k: int) -> bool:
    """Whether the intervals shrink geometrically, and so little is left that it can be summed."""
    c, event, past = w.run.clock, events.each[k], events.past[k]
    if event.count < REMEMBERED:
        return False
    last, middle = abs(past[0, 0] - past[2, 0]), abs(past[2, 0] - past[4, 0])
    first, elapsed = abs(past[4, 0] - past[6, 0]), abs(c.t - event.first)
    if last <= 64 * EPSILON * abs(c.t):
        return True
    steady = last < middle < first and 0.5 < (last / middle) / (middle / first) < 2
    left = last * _remainder(events, k)
    # On a surface far from zero, the hops sink into round-off sooner.
    enough = 1e-3 if event.peak <= 1e5 * noise(events, k) else 1e-6
    return steady and left <= min(enough * elapsed, abs(c.end - c.t)) and last <= 1e-3 * elapsed


@inner
def accumulate(w: Work, events: Events, k: int) -> None:
    """Jump to the limit of event k's resets. From there its `rest` holds, or the run ends."""
    c, past = w.run.clock, events.past[k]
    remainder = _remainder(events, k)
    if remainder < math.inf:
        limit = past[0, 0] + remainder * (past[0, 0] - past[2, 0])
        if 0 < (limit - c.t) * c.direction <= min(abs(c.end - c.t), 1e-3 * abs(c.t - c.start)):
            c.t = limit
            for i in range(len(w.y)):
                w.y[i] = past[0, i + 1] + remainder * (past[0, i + 1] - past[2, i + 1])
    if math.isnan(w.run.ending.accumulation):
        w.run.ending.accumulation = c.t
        w.run.ending.accumulated = k
    w.run.output.arc += 1
    restart(w.run.memory)
    if events.each[k].rests:
        assign(w, events, k, True)
        events.resting[k] = 1
        survey(w, events)
        for j in range(len(events.g)):
            if events.g[j] * events.each[j].side <= noise(events, j):
                events.each[j].side = 0.0
        note_arrival(w)
    else:
        w.run.ending.code = Ending.PILED_UP
    record(w, c.t, w.y, 0)
