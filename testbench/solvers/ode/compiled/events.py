"""The end of a step, in which events may happen."""

import math

from testbench.base.numba_internals import call_at_address, native_address
from testbench.solvers.ode.compiled.impacts import (
    accumulate,
    assign,
    evaluate_event_data,
    event_rate,
    event_round_off,
    reset,
)
from testbench.solvers.ode.compiled.primitives import (
    all_finite,
    copy,
    inline,
    inner,
    plain_entry,
)
from testbench.solvers.ode.compiled.search import (
    evaluate_at_nodes,
    evaluate_events_at,
    find_root,
    is_resolved,
    time_at,
)
from testbench.solvers.ode.compiled.state import (
    EPSILON,
    SEARCH_NODES,
    Ending,
    Events,
    Record,
    Workspace,
)
from testbench.solvers.ode.compiled.surfaces import evaluate_impact
from testbench.solvers.ode.compiled.timeline import (
    advance,
    pass_break_points,
    record_interior,
    record_interpolant,
    record_row,
)

MAX_PIECES = 1_000_000
"""A step that has to be searched in more pieces than this ends the run, so that it can't hang."""
SIMULTANEITY_TOLERANCE = 1e-11
"""Events closer than this fraction of the time elapsed are at one instant."""
MAX_HALVINGS = 40
"""A step is halved at most this often, to resolve a hop off an event's surface."""
MAX_LANDINGS = 3
"""A step is taken again at most this often, to end on an event."""
_addresses: list[int] = []


@inline
def finish_step(work: Workspace, events: Events) -> None:
    """Accept the step that has just been taken, up to the first event that changes its course."""
    if not all_finite(work.y_new):
        work.run.ending.code = Ending.NOT_FINITE
    elif len(events.g) == 0 or call_at_address(work.run.functions.search, work, events):
        advance(work)


def search_address(work: Workspace, events: Events) -> int:
    """Return the address of the compiled event search.

    A direct call would compile the search into every stepper, even for a case with no events.
    """
    if not _addresses:
        _addresses.append(native_address(search_step, work, events))
    return _addresses[0]


@plain_entry
def open_events(work: Workspace, events: Events) -> None:
    """Find which side of each event's surface the run starts on.

    To start on a surface is no event, unless the state is moving into a wall that reflects it.
    """
    evaluate_event_data(work, events)
    for k in range(len(events.g)):
        event = events.records[k]
        event.initial_value = events.g[k]
        if abs(events.g[k]) > event_round_off(events, k):
            event.side = math.copysign(1.0, events.g[k])
        elif event.rests and event_rate(work, events, k) == 0:
            event.wall = -event.direction
    for k in range(len(events.g)):
        event = events.records[k]
        if event.side == 0 and event.sets and event_rate(work, events, k) * event.direction > 0:
            copy(work.y, work.stage)
            assign(work, events, k, False)
            evaluate_event_data(work, events)
            reflects = event_rate(work, events, k) * event.direction <= 0
            copy(work.stage, work.y)
            evaluate_event_data(work, events)
            if reflects and not event.stops:
                event.side = event.direction
                event.due = True
                _log_event(work, events, k, work.run.clock.t)
                reset(work, events)
                event.due = False


@plain_entry
def search_step(work: Workspace, events: Events) -> bool:
    """Search the step for events. Return False if one cut it short, or it must be taken again."""
    clock = work.run.clock
    logged_before, pieces_before = work.run.output.events_logged, work.run.counts.pieces
    _prepare_search(work, events)
    left, width = 0.0, 1.0
    while left < 1:
        right = min(left + width, 1.0)
        work.run.counts.pieces += 1
        evaluate_at_nodes(work, events, left, right)
        if not _can_search(work, events, pieces_before):
            return False
        divisible = right - left > 4 * EPSILON * max(right, abs(clock.t / clock.h))
        if divisible and not _all_resolved(events):
            width = (right - left) / 2
            continue
        wall = _update_sides(events)
        if wall >= 0:
            _halve_or_accumulate(work, events, wall, logged_before)
            return False
        theta = _first_crossing(work, events, left, right)
        if theta > right:
            left, width = right, 2 * (right - left)
            continue
        left = theta
        if not _fire(work, events, theta, logged_before):
            return False
    return True


@inner
def _prepare_search(work: Workspace, events: Events) -> None:
    """Bound each event function's round-off over the step, and save what a retake restores."""
    clock = work.run.clock
    evaluate_impact(work, events, clock.t, work.y)
    for k in range(len(events.g)):
        events.records[k].noise = event_round_off(events, k)
        events.records[k].side_before_step = events.records[k].side
        events.records[k].firings_before_step = events.records[k].firings_before_stop
    evaluate_impact(work, events, clock.t_new, work.y_new)
    for k in range(len(events.g)):
        events.records[k].noise = max(events.records[k].noise, event_round_off(events, k))


@inner
def _can_search(work: Workspace, events: Events, pieces_before: int) -> bool:
    """Return whether the search can go on. If not, record why the run ends."""
    if work.run.counts.pieces - pieces_before > MAX_PIECES:
        work.run.ending.code = Ending.EVENT_TOO_FAST
    for k in range(len(events.g)):
        if not all_finite(events.node_values[k]):
            work.run.ending.code = Ending.EVENT_NOT_FINITE
            work.run.ending.event = k
    return work.run.ending.code == Ending.RUNNING


@inner
def _all_resolved(events: Events) -> bool:
    """Return whether the ends of the piece show every root of every active event."""
    for k in range(len(events.g)):
        noise = 4 * events.records[k].noise
        if not events.resting[k] and not is_resolved(events.node_values[k], noise):
            return False
    return True


@inner
def _update_sides(events: Events) -> int:
    """Note the side on which each function leaves its surface.

    Return the index of an event whose function has passed through its wall, or -1.
    """
    for k in range(len(events.g)):
        event, value = events.records[k], events.node_values[k, SEARCH_NODES - 1]
        event.peak = max(event.peak, abs(value))
        off_surface = abs(value) > event.surface_band + event.noise
        if event.side == 0 and not events.resting[k] and off_surface:
            if value * event.wall < 0:
                return k
            event.side = math.copysign(1.0, value)
    return -1


@inline
def _can_halve(clock: Record) -> bool:
    return clock.retakes < MAX_HALVINGS and abs(clock.h) > 1e-12 * abs(clock.t)


@inner
def _halve_or_accumulate(work: Workspace, events: Events, k: int, logged_before: int) -> None:
    """Halve a step that is too long to show a hop off event k's wall.

    If no step would be short enough, the hops are over, and the run jumps to their limit.
    """
    clock = work.run.clock
    if (events.records[k].leaving_speed > 0 or events.records[k].wall == 0) and _can_halve(clock):
        _retake(work, events, clock.t + clock.h / 2, logged_before)
    else:
        work.run.output.events_logged = logged_before
        clock.retakes = 0
        accumulate(work, events, k)


@inner
def _retake(work: Workspace, events: Events, until: float, logged_before: int) -> None:
    """Undo the search of this step, and have the step taken again to end at `until`."""
    clock = work.run.clock
    clock.retake_until = until
    work.run.output.events_logged = logged_before
    work.run.memory.steps_since_restart = 0
    clock.retakes += 1
    work.run.counts.rejected += 1
    for k in range(len(events.g)):
        events.records[k].side = events.records[k].side_before_step
        events.records[k].firings_before_stop = events.records[k].firings_before_step


@inner
def _first_crossing(work: Workspace, events: Events, left: float, right: float) -> float:
    """Mark the event that crosses first in a resolved piece as due. Return its θ, or 2 if none."""
    first, theta = -1, 2.0
    at_end = right == 1 and work.run.clock.t_new == work.run.clock.end
    for k in range(len(events.g)):
        event = events.records[k]
        event.due = False
        if event.side == 0 or events.resting[k]:
            continue
        near = events.node_values[k, 0] * event.side
        far = events.node_values[k, SEARCH_NODES - 1] * event.side
        # Only a move beyond round-off is a crossing, or creeping up to a level would count as one.
        if far < -event.noise or (at_end and far <= event.noise and near > 1000 * event.noise):
            crossing = find_root(work, events, k, left, right)
            if crossing < theta:
                first, theta = k, crossing
    if first >= 0:
        events.records[first].due = True
    return theta


@inner
def _fire(work: Workspace, events: Events, theta: float, logged_before: int) -> bool:
    """Log and apply the events that cross at `theta`. Return True if the step goes on."""
    clock = work.run.clock
    t = time_at(work, theta)
    evaluate_events_at(work, events, theta)
    evaluate_impact(work, events, t, work.stage)
    instant = SIMULTANEITY_TOLERANCE * abs(t - clock.start) + 4 * EPSILON * abs(t)
    fires = stops = sets = False
    spurious = -1
    for k in range(len(events.g)):
        event = events.records[k]
        approach = -event_rate(work, events, k) * event.side
        if approach > 0 and abs(events.g[k]) <= approach * instant and not events.resting[k]:
            event.due = True
        if event.due:
            event.side = -event.side
            event.due = event.side * event.direction >= 0
        fires |= event.due
        stops |= event.due and event.stops and event.firings_before_stop <= 0
        sets |= event.due and event.sets
        if event.due and event.sets and approach < 0:
            spurious = k

    # A crossing that the equations deny comes from a step too coarse for its own interpolant.
    if spurious >= 0 and (events.records[spurious].wall != 0 or _can_halve(clock)):
        _halve_or_accumulate(work, events, spurious, logged_before)
        return False
    # The interpolant is exact at the ends of a step, so ending there keeps a high order.
    control = work.run.control
    lands = (fires and control.land_on_all) or ((stops or sets) and control.land_on_changes)
    if lands and clock.retakes < MAX_LANDINGS and 1e-4 < theta < 1 - 1e-4 and t != clock.t:
        _retake(work, events, t, logged_before)
        return False

    for k in range(len(events.g)):
        if events.records[k].due:
            _log_event(work, events, k, t)
            clock.retakes = 0
            if events.records[k].stops and events.records[k].firings_before_stop <= 0:
                work.run.ending.event = k
            events.records[k].firings_before_stop -= 1
    log_full = work.run.output.events_logged + len(events.g) > len(events.log)
    if stops or sets or log_full:
        _end_step_at(work, events, theta, stops, sets)
    return not (stops or sets or log_full)


@inner
def _log_event(work: Workspace, events: Events, k: int, t: float) -> None:
    """Log event k at time t, with the state in `work.stage`."""
    row = events.log[work.run.output.events_logged]
    row[0], row[1] = t, k
    copy(work.stage, row[2:])
    work.run.output.events_logged += 1
    if 2 * work.run.output.events_logged > len(events.log):
        # Python then empties the log between steps, so that only a single step can fill it.
        work.run.control.pause_at = 0


@inner
def _end_step_at(work: Workspace, events: Events, theta: float, stops: bool, sets: bool) -> None:
    """End the step at `theta`, and keep the state on both sides of what happens there."""
    clock = work.run.clock
    work.run.counts.steps += 1
    record_interior(work, theta)
    evaluate_events_at(work, events, theta)
    clock.t = time_at(work, theta)
    copy(work.stage, work.y)
    record_row(work, clock.t, work.y, 0)
    if work.run.output.keep_dense:
        record_interpolant(work)
    work.run.memory.f_known = False
    work.run.memory.steps_since_restart = 0
    pass_break_points(work)
    if stops:
        work.run.ending.code = Ending.STOPPED
    if sets:
        reset(work, events)
