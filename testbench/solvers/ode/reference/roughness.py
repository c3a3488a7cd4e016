"""Where a Python function changes abruptly. It has no formulas, so that is found by sampling."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from testbench.base.arrays import Floats
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.reference.curve import Curve
from testbench.solvers.ode.solution import Solution

MAX_POINTS = 2**13
"""The function is evaluated at up to this many even times in the span."""
MAX_OPERATIONS = 2e8
"""A slow function gets fewer points, so that together they cost no more than this."""
MIN_SUDDEN_RATIO = 1000
"""A third difference this many times the usual one is a pulse or a jump."""
MAX_SUDDEN_TIMES = 400
"""About this many of the sudden times are returned, at most."""
MIN_COLLAPSE_RATIO = 100
"""At a kink, the steps of a high-accuracy solve shrink by this factor and recover."""
RECOVERY_STEPS = 6
"""They recover within this many steps, having shrunk within twice as many.

A smooth solution would need many more to get down and up again.
"""


def sudden_forcing(case: OdeCase, curve: Curve) -> Floats:
    """Return times inside and around each pulse in t, which a long step might pass over."""
    count = int(np.clip(MAX_OPERATIONS / case.equations.operations, 16, MAX_POINTS))
    t = np.linspace(curve.starts[0], curve.ends[-1], count)
    states = curve.at(t[[count // 3]])  # any state on the path will do
    weights = np.random.default_rng(0).uniform(1, 2, len(states))
    parts = np.array_split(t, count * len(states) // 2**20 + 1)
    forcing = np.nan_to_num(
        np.concatenate([weights @ case.rhs(part, states) for part in parts]), posinf=0, neginf=0
    )
    third_differences = np.abs(np.diff(forcing, 3))
    sudden = np.flatnonzero(
        third_differences
        > MIN_SUDDEN_RATIO * np.median(third_differences) + 1e-9 * np.abs(forcing).max()
    )
    return t[sudden[:: len(sudden) // MAX_SUDDEN_TIMES + 1] + 1]


def step_collapses(solution: Solution, stops: Floats) -> Floats:
    """Return when the steps collapse, other than at the `stops` that they were made to end on."""
    step_sizes = np.abs(np.diff(solution.t))
    # The step that ends on a stop is cut short, and those after it start small again.
    forced = np.isin(solution.t[1:], stops) | (step_sizes == 0)
    after_stop = np.convolve(np.append(True, forced), np.ones(3))[1 : len(step_sizes) + 1] > 0
    around = sliding_window_view(np.pad(step_sizes, 2 * RECOVERY_STEPS), 4 * RECOVERY_STEPS + 1)
    before, after = (
        around[:, : 2 * RECOVERY_STEPS],
        around[:, 2 * RECOVERY_STEPS + 1 : 3 * RECOVERY_STEPS + 1],
    )
    collapsed = MIN_COLLAPSE_RATIO * step_sizes < np.minimum(before.max(axis=1), after.max(axis=1))
    return solution.t[1:][collapsed & ~after_stop & (step_sizes <= after.min(axis=1))]
