"""The true solution as a curve to draw, and a view that a diverging run can't flatten."""

from collections.abc import Iterable

import numpy as np

from testbench.base.arrays import Floats
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.reference.reference import reference_for

POINTS = 1000


def true_curve(case: OdeCase) -> tuple[Floats, Floats]:
    """Times and states, with both sides of every reset. Empty if no reference can be trusted."""
    reference = reference_for(case)
    if reference.floor > 0.1:
        return np.empty(0), np.empty((len(case.states), 0))
    curve = reference.curve
    even = np.linspace(curve.starts[0], curve.ends[-1], POINTS)
    t, y = reference.nodes(POINTS)
    t, y = np.append(t, even), np.hstack([y, curve.at(even)])
    order = np.argsort(t * curve.direction, kind="stable")
    return t[order], y[:, order]


def view(true: Floats, runs: Iterable[Floats], room: float = 1.0) -> tuple[float, float]:
    """Round the true values, and as much of the runs as is within `room` times their range."""
    every = [run.ravel() for run in runs]
    core = true if true.size else min(every, key=lambda run: np.abs(run).max())
    low, high = float(np.nanmin(core)), float(np.nanmax(core))
    size = high - low or abs(high) or 1.0
    shown = np.clip(np.concatenate([[low, high], *every]), low - room * size, high + room * size)
    low, high = float(np.nanmin(shown)), float(np.nanmax(shown))
    margin = 0.06 * (high - low or size)
    return low - margin, high + margin


def bounded(values: Floats, limits: tuple[float, float]) -> Floats:
    """`values` until they are far out of view, where lines between them would only be clutter."""
    low, high = limits
    reach = 10 * (high - low)
    far = ~((values > low - reach) & (values < high + reach))
    lost = far & np.roll(far, 1, axis=-1)
    return np.where(lost, np.nan, np.clip(values, low - 100 * reach, high + 100 * reach))
