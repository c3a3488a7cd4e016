"""The reference solution as a curve to draw, and limits that a diverging run can't flatten."""

from collections.abc import Iterable

import numpy as np

from testbench.base.arrays import Floats
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.reference.reference import reference_for

CURVE_POINTS = 1000
"""The reference is drawn through this many evenly spaced times, besides nodes of its own."""
MAX_REFERENCE_FLOOR = 0.1
"""A reference whose own error may be larger than this is not drawn."""
MAX_OVERSHOOT = 1.5
"""A plot follows a run for at most this many times the reference's range beyond that range."""


def reference_curve(case: OdeCase) -> tuple[Floats, Floats]:
    """Return the reference's times and states, with both sides of every reset.

    The arrays are empty if the reference can't be trusted.
    """
    reference = reference_for(case)
    if reference.floor > MAX_REFERENCE_FLOOR:
        return np.empty(0), np.empty((len(case.states), 0))
    curve = reference.curve
    even_t = np.linspace(curve.starts[0], curve.ends[-1], CURVE_POINTS)
    node_t, node_y = reference.nodes(CURVE_POINTS)
    t = np.append(node_t, even_t)
    y = np.hstack([node_y, curve.at(even_t)])
    by_time = np.argsort(t * curve.direction, kind="stable")
    return t[by_time], y[:, by_time]


def limits_around_reference(reference: Floats, runs: Iterable[Floats]) -> tuple[float, float]:
    """Return limits that hold the reference's values, and those of the runs that stay near them.

    If there is no reference, the run with the smallest values takes its place.
    """
    run_values = [run.ravel() for run in runs]
    if not reference.size:
        reference = min(run_values, key=lambda values: np.abs(values).max())
    low, high = float(np.nanmin(reference)), float(np.nanmax(reference))
    scale = high - low or abs(high) or 1.0
    overshoot = MAX_OVERSHOOT * scale
    shown = np.clip(np.concatenate([[low, high], *run_values]), low - overshoot, high + overshoot)
    low, high = float(np.nanmin(shown)), float(np.nanmax(shown))
    margin = 0.06 * (high - low or scale)
    return low - margin, high + margin


def hide_far_values(values: Floats, limits: tuple[float, float]) -> Floats:
    """Return the values with NaN for those far out of view, whose lines would only be clutter.

    The first of a series of such values is kept, so that the curve is seen to leave the plot.
    """
    low, high = limits
    distance = 10 * (high - low)
    is_far = ~((values > low - distance) & (values < high + distance))
    is_hidden = is_far & np.roll(is_far, 1, axis=-1)
    return np.where(is_hidden, np.nan, np.clip(values, low - 100 * distance, high + 100 * distance))
