"""The values of the event functions, and what else an event needs to know at a point."""

import math

from testbench.base.arrays import Floats
from testbench.solvers.ode.compiled.primitives import call, inline, inner, watch
from testbench.solvers.ode.compiled.state import Events, Work

SHAKE = 1e-9
"""The relative change by which a function that has no formula is felt out."""


@inline
def surfaces(w: Work, events: Events, t: float, y: Floats) -> None:
    """Fill in `events.g`."""
    if w.run.functions.surfaces:
        call(w.run.functions.surfaces, t, y, w.p, events.g)
    else:
        _one_by_one(w, events, t, y)
    watch(w, t, y, events.g)


@inline
def impact(w: Work, events: Events, t: float, y: Floats) -> None:
    """Fill in `events.impact`."""
    if w.run.functions.impact:
        call(w.run.functions.impact, t, y, w.p, events.impact)
    else:
        _feel_out(w, events, t, y)


@inner
def _one_by_one(w: Work, events: Events, t: float, y: Floats) -> None:
    for k in range(len(events.g)):
        call(events.each[k].function, t, y, w.p, events.g[k:])
        # A flag that drops to 0 and stays there never crosses zero, but solve_ivp counts it.
        if events.g[k] == 0 and _shaken(w, events, k, t, y, 1.0) == 0:
            events.g[k] = -events.each[k].at_start


@inner
def _feel_out(w: Work, events: Events, t: float, y: Floats) -> None:
    """Only the round-off, since an event that sets nothing needs no rate."""
    m = len(events.g)
    for k in range(m):
        call(events.each[k].function, t, y, w.p, w.room)
        value = w.room[0]
        change = abs(_shaken(w, events, k, t, y, 0.0) - value) / SHAKE
        events.impact[k], events.impact[m + k] = 0.0, abs(value) + change


@inner
def _shaken(w: Work, events: Events, k: int, t: float, y: Floats, least: float) -> float:
    """Event k's function close by. No two states move alike, so that a difference feels it."""
    moved = w.room[4:]
    for i in range(len(y)):
        moved[i] = y[i] + SHAKE * (abs(y[i]) + least) * math.cos(2.4 * i)
    call(events.each[k].function, t + SHAKE * (abs(t) + least), moved, w.p, w.room)
    return w.room[0]
