"""The size of each state, which errors and absolute tolerances are measured against."""

import numpy as np

from testbench.base.arrays import Floats
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.compiled.state import EPSILON
from testbench.solvers.ode.solution import Solution

MIN_GRID_SCALE_FRACTION = 0.01
"""No value of a field is measured against less than this fraction of the largest."""


def state_scale(case: OdeCase, solution: Solution) -> Floats:
    """Return each state's largest magnitude. One that is only round-off takes that of its terms."""
    largest = np.abs(solution.y).max(axis=1)
    if case.on_grid:
        return np.maximum(largest, MIN_GRID_SCALE_FRACTION * largest.max() or 1)
    terms = case.rounding(solution.t, solution.y)
    with np.errstate(over="ignore"):
        swept = np.nan_to_num(terms[:, 1:], posinf=0) @ np.abs(np.diff(solution.t))
    scale = np.where(largest > 100 * EPSILON * swept, largest, np.minimum(swept, largest.max()))
    return np.where(scale > 0, scale, scale.max() or 1)


def early_scale(case: OdeCase, solution: Solution, scale: Floats) -> Floats:
    """Return each state's size near the start of the span.

    A solution that grows takes its early errors with it, so they must be small at the time.
    """
    if case.on_grid:
        return scale
    sizes = np.abs(solution.y)
    early = sizes[:, np.abs(solution.t - solution.t[0]) <= case.duration / 30].max(axis=1)
    return np.where((case.initial != 0) & (sizes.max(axis=1) == scale), early, scale)
