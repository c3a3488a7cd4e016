"""The values of the event functions, and what else an event needs to know at a point."""

import math

from testbench.base.arrays import Floats
from testbench.solvers.ode.compiled.primitives import call, inline, inner, track_undefined
from testbench.solvers.ode.compiled.state import Events, Workspace

PERTURBATION_FRACTION = 1e-9
"""The relative change in t and y that shows how sensitive a function with no formula is."""


@inline
def evaluate_surfaces(work: Workspace, events: Events, t: float, y: Floats) -> None:
    """Fill in `events.g`."""
    if work.run.functions.surfaces:
        call(work.run.functions.surfaces, t, y, work.p, events.g)
    else:
        _evaluate_separately(work, events, t, y)
    track_undefined(work, t, y, events.g)


@inline
def evaluate_impact(work: Workspace, events: Events, t: float, y: Floats) -> None:
    """Fill in `events.impact`."""
    if work.run.functions.impact:
        call(work.run.functions.impact, t, y, work.p, events.impact)
    else:
        _estimate_round_off(work, events, t, y)


@inner
def _evaluate_separately(work: Workspace, events: Events, t: float, y: Floats) -> None:
    """Fill in `events.g`, by calling each event's own function."""
    for k in range(len(events.g)):
        call(events.records[k].function, t, y, work.p, events.g[k:])
        # A flag that drops to 0 and stays there never crosses zero, but solve_ivp counts it.
        if events.g[k] == 0 and _perturbed_value(work, events, k, t, y, 1.0) == 0:
            events.g[k] = -events.records[k].initial_value


@inner
def _estimate_round_off(work: Workspace, events: Events, t: float, y: Floats) -> None:
    """Estimate each function's round-off. An event that sets nothing needs no rate."""
    m = len(events.g)
    for k in range(m):
        call(events.records[k].function, t, y, work.p, work.scratch)
        value = work.scratch[0]
        change = abs(_perturbed_value(work, events, k, t, y, 0.0) - value) / PERTURBATION_FRACTION
        events.impact[k], events.impact[m + k] = 0.0, abs(value) + change


@inner
def _perturbed_value(
    work: Workspace, events: Events, k: int, t: float, y: Floats, min_size: float
) -> float:
    """Return event k's function at a point close by.

    No two states move alike, so that a function of their difference changes too.
    """
    perturbed = work.scratch[4:]
    for i in range(len(y)):
        perturbed[i] = y[i] + PERTURBATION_FRACTION * (abs(y[i]) + min_size) * math.cos(2.4 * i)
    call(
        events.records[k].function,
        t + PERTURBATION_FRACTION * (abs(t) + min_size),
        perturbed,
        work.p,
        work.scratch,
    )
    return work.scratch[0]
