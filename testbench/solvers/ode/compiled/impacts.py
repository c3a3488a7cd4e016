"""What an event does: it resets the state, and its resets may accumulate at a finite time.

Each event has a function g of the state, whose zero is its surface. In `events.impact` are the rate
of change of each g, the size of its round-off, and the values that a reset assigns. `state.py`
describes the other fields, such as an event's `side`, `wall` and `peak`.
"""

import math

from testbench.solvers.ode.compiled.primitives import copy, inline, inner
from testbench.solvers.ode.compiled.state import EPSILON, RESETS_KEPT, Ending, Events, Workspace
from testbench.solvers.ode.compiled.surfaces import evaluate_impact, evaluate_surfaces
from testbench.solvers.ode.compiled.timeline import pass_break_points, record_row, restart


@inline
def event_rate(work: Workspace, events: Events, k: int) -> float:
    """Return the rate of change of event k's function, in the direction of the run."""
    return events.impact[k] * work.run.clock.direction


@inline
def event_round_off(events: Events, k: int) -> float:
    """Return a bound on the round-off in event k's function."""
    bound = 4 * EPSILON * events.impact[len(events.g) + k]
    return bound if math.isfinite(bound) else 0.0


@inner
def evaluate_event_data(work: Workspace, events: Events) -> None:
    """Evaluate the event functions and the impact data at the present state."""
    evaluate_surfaces(work, events, work.run.clock.t, work.y)
    evaluate_impact(work, events, work.run.clock.t, work.y)


@inner
def assign(work: Workspace, events: Events, k: int, at_rest: bool) -> None:
    """Apply event k's `set` or `rest`. All right-hand sides see the state before it."""
    evaluate_event_data(work, events)
    for j in range(len(events.assignments)):
        assignment = events.assignments[j]
        if assignment.event == k and assignment.at_rest == at_rest:
            value = events.impact[2 * len(events.g) + j]
            if value != work.y[assignment.state]:
                _release(events, assignment.state)
            work.y[assignment.state] = value


@inner
def _release(events: Events, state: int) -> None:
    """Free a state that an event's `rest` holds, because another event has changed it."""
    for j in range(len(events.assignments)):
        assignment = events.assignments[j]
        if assignment.at_rest and assignment.state == state and events.resting[assignment.event]:
            events.resting[assignment.event] = 0
            events.records[assignment.event].resets = 0
            events.records[assignment.event].side = 0


@inner
def reset(work: Workspace, events: Events) -> None:
    """Apply the events that are due, in the order of the file, and update each event's side."""
    clock = work.run.clock
    evaluate_event_data(work, events)
    for k in range(len(events.g)):
        event = events.records[k]
        event.value_before_reset = events.g[k]
        if event.due:
            event.surface_band = 2 * abs(event.value_before_reset)
    for k in range(len(events.g)):
        if events.records[k].due and events.records[k].sets:
            assign(work, events, k, False)
            work.run.output.segment += 1
    evaluate_event_data(work, events)
    record_row(work, clock.t, work.y, 0)  # a row with step 0 is never thinned out
    restart(work.run.memory)
    if work.run.control.ode45_rules:
        clock.proposed_size = 0.0

    for k in range(len(events.g)):
        event, came_from = events.records[k], -events.records[k].side
        if event.due or events.g[k] != event.value_before_reset:
            away = abs(events.g[k]) > event.surface_band + event_round_off(events, k)
            event.side = math.copysign(1.0, events.g[k]) if away else 0.0
        if event.due and event.sets:
            event.leaving_speed = event_rate(work, events, k) * came_from
            event.wall = came_from if event.side == 0 and event.leaving_speed >= 0 else 0.0
            _record_reset(work, events, k)
    for k in range(len(events.g)):
        if events.records[k].due and events.records[k].sets:
            if work.run.ending.code == Ending.RUNNING and _is_accumulating(work, events, k):
                accumulate(work, events, k)
            events.records[k].peak = 0.0


@inner
def _record_reset(work: Workspace, events: Events, k: int) -> None:
    """Add the present time and state to event k's history of resets."""
    history, event = events.reset_history[k], events.records[k]
    for j in range(RESETS_KEPT - 1, 0, -1):
        copy(history[j - 1], history[j])
    history[0, 0] = work.run.clock.t
    copy(work.y, history[0, 1:])
    if event.resets == 0:
        event.first_reset_time = work.run.clock.t
    event.resets += 1


@inner
def _remaining_cycles(events: Events, k: int) -> float:
    """Return the sum r/(1 − r) of the cycles to come, in units of the last; inf if r ≥ 1.

    r is the ratio of the last two cycles. A cycle is two intervals, since an event that fires in
    both directions may alternate.
    """
    history = events.reset_history[k]
    if events.records[k].resets < 5 or history[2, 0] == history[4, 0]:
        return math.inf
    ratio = (history[0, 0] - history[2, 0]) / (history[2, 0] - history[4, 0])
    return ratio / (1 - ratio) if ratio < 1 else math.inf


@inner
def _is_accumulating(work: Workspace, events: Events, k: int) -> bool:
    """Return whether the intervals shrink geometrically, and little enough is left to sum."""
    clock, event, history = work.run.clock, events.records[k], events.reset_history[k]
    if event.resets < RESETS_KEPT:
        return False
    last, middle = abs(history[0, 0] - history[2, 0]), abs(history[2, 0] - history[4, 0])
    first, elapsed = abs(history[4, 0] - history[6, 0]), abs(clock.t - event.first_reset_time)
    if last <= 64 * EPSILON * abs(clock.t):
        return True
    geometric = last < middle < first and 0.5 < (last / middle) / (middle / first) < 2
    time_left = last * _remaining_cycles(events, k)
    # On a surface far from zero, the bounce heights sink into round-off sooner.
    max_fraction = 1e-3 if event.peak <= 1e5 * event_round_off(events, k) else 1e-6
    return (
        geometric
        and time_left <= min(max_fraction * elapsed, abs(clock.end - clock.t))
        and last <= 1e-3 * elapsed
    )


@inner
def accumulate(work: Workspace, events: Events, k: int) -> None:
    """Jump to the limit of event k's resets. From there its `rest` holds, or the run ends."""
    clock, history = work.run.clock, events.reset_history[k]
    remainder = _remaining_cycles(events, k)
    if remainder < math.inf:
        limit = history[0, 0] + remainder * (history[0, 0] - history[2, 0])
        max_jump = min(abs(clock.end - clock.t), 1e-3 * abs(clock.t - clock.start))
        if 0 < (limit - clock.t) * clock.direction <= max_jump:
            clock.t = limit
            for i in range(len(work.y)):
                work.y[i] = history[0, i + 1] + remainder * (history[0, i + 1] - history[2, i + 1])
    if math.isnan(work.run.ending.accumulation_time):
        work.run.ending.accumulation_time = clock.t
        work.run.ending.accumulating_event = k
    work.run.output.segment += 1
    restart(work.run.memory)
    if events.records[k].rests:
        assign(work, events, k, True)
        events.resting[k] = 1
        evaluate_event_data(work, events)
        for j in range(len(events.g)):
            if events.g[j] * events.records[j].side <= event_round_off(events, j):
                events.records[j].side = 0.0
        pass_break_points(work)
    else:
        work.run.ending.code = Ending.ACCUMULATED
    record_row(work, clock.t, work.y, 0)  # a row with step 0 is never thinned out
