"""This module finds how coarsely a user's function is rounded, as one in JAX or PyTorch often is.

The type of its result tells, unless it computes only a part in single precision, or converts the
result. Then its values lie on a staircase: smooth between points that are far closer together than
two 32-bit floats, and with jumps between points that are about as far apart.
"""

from collections.abc import Callable

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.tensors import SINGLE_EPSILON

COARSE_SPACING = 2.0**-24
"""Points this far apart, relative to their size, straddle several 32-bit floats in all."""
FINE_SPACING = 2.0**-44
"""Points this far apart lie between two 32-bit floats, and differ as doubles."""
LINE_POINTS = 9
"""A line has this many points."""
DIFFERENCE_ORDER = 6
"""On so short a line, differences of this order leave nothing of a smooth function."""
JUMP_GAIN = 10
"""Those differences magnify a single jump by up to this factor."""
LINE_COUNT = 5
"""The median of this many lines counts, since one or two may cross a true discontinuity."""
MIN_COARSE_ROUNDING = 1e-11
"""Double precision can leave jumps up to this fraction of a value, where terms cancel."""
MIN_STAIRCASE_RATIO = 1000
"""A staircase is this many times as rough on the coarse line. Round-off is alike on both."""


def measure_rounding(
    f: Callable[[float, Floats], Floats], span: tuple[float, float], initial: Floats, sizes: Floats
) -> float:
    """Return the jumps in f as a fraction of its terms, or 0 if it has all of a double's digits."""
    rng = np.random.default_rng(2)
    duration = span[1] - span[0]
    # Far from t = 0, the rounding of t itself would pass for that of the function.
    time_range = duration if abs(duration) > 1e-3 * abs(span[0]) else 0.0
    roundings = []
    for _ in range(LINE_COUNT):
        t = span[0] + rng.uniform(0.2, 0.8) * duration
        # The states may be concentrations, which must stay positive.
        y = initial + sizes * rng.uniform(0.05, 0.3, len(sizes))
        direction = y * rng.uniform(0.7, 1.3, len(y)) * rng.choice([-1, 1], len(y))

        def along(
            spacing: float, t: float = t, y: Floats = y, direction: Floats = direction
        ) -> Floats:
            shifts = spacing * np.arange(LINE_POINTS)
            return np.array([f(t + s * time_range, y + s * direction) for s in shifts.tolist()])

        with np.errstate(all="ignore"):
            roundings.append(_jumps_on_line(along))
    return min(float(np.median(roundings, axis=0).max()), SINGLE_EPSILON)


def _jumps_on_line(along: Callable[[float], Floats]) -> Floats:
    """Return each derivative's relative jumps, given its values along a line at any spacing."""

    def roughness(values: Floats) -> Floats:
        return np.abs(np.diff(values, DIFFERENCE_ORDER, axis=0)).max(axis=0) / JUMP_GAIN

    values = along(COARSE_SPACING)
    terms = np.abs(values[0]) + np.ptp(values, axis=0) / (COARSE_SPACING * LINE_POINTS)
    jumps = roughness(values)
    is_coarse = jumps > MIN_COARSE_ROUNDING * terms
    if is_coarse.any():
        is_coarse &= jumps > MIN_STAIRCASE_RATIO * roughness(along(FINE_SPACING))
    return np.where(is_coarse, jumps / terms, 0)
