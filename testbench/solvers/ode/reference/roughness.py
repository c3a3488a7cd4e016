"""Where a Python function changes abruptly. It has no formulas, so that is found by sampling."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from testbench.base.arrays import Floats
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.reference.curve import Curve
from testbench.solvers.ode.solution import Solution

SAMPLES, MOST_OPERATIONS = 2**13, 2e8
"""In the span, and what they may cost together."""
SUDDEN = 1000
"""A third difference this many times the usual one is a pulse or a jump."""
MOST_MARKS = 400
COLLAPSE, NEARBY = 100, 6
"""At a kink, a close solve's steps shrink this much and recover, within so many on each side. A
smooth solution would need many more to get down and up again."""


def sudden_forcing(case: OdeCase, curve: Curve) -> Floats:
    """Times inside and around each pulse in t, which a long step might pass over unawares."""
    count = int(np.clip(MOST_OPERATIONS / case.equations.operations, 16, SAMPLES))
    t = np.linspace(curve.starts[0], curve.ends[-1], count)
    states = curve.at(t[[count // 3]])
    mix = np.random.default_rng(0).uniform(1, 2, len(states))
    parts = np.array_split(t, count * len(states) // 2**20 + 1)
    forcing = np.nan_to_num(
        np.concatenate([mix @ case.rhs(x, states) for x in parts]), posinf=0, neginf=0
    )
    jerks = np.abs(np.diff(forcing, 3))
    sudden = np.flatnonzero(jerks > SUDDEN * np.median(jerks) + 1e-9 * np.abs(forcing).max())
    return t[sudden[:: len(sudden) // MOST_MARKS + 1] + 1]


def collapses(solution: Solution, stops: Floats) -> Floats:
    """Times at which the steps collapse, other than the `stops` that they were made to end on."""
    lengths = np.abs(np.diff(solution.t))
    # The step that ends on a stop is cut short, and those after it start small again.
    forced = np.isin(solution.t[1:], stops) | (lengths == 0)
    fresh = np.convolve(np.append(True, forced), np.ones(3))[1 : len(lengths) + 1] > 0
    around = sliding_window_view(np.pad(lengths, 2 * NEARBY), 4 * NEARBY + 1)
    before, after = around[:, : 2 * NEARBY], around[:, 2 * NEARBY + 1 : 3 * NEARBY + 1]
    deep = COLLAPSE * lengths < np.minimum(before.max(axis=1), after.max(axis=1))
    return solution.t[1:][deep & ~fresh & (lengths <= after.min(axis=1))]
