"""The error that rounding alone may leave. Nothing under it says anything about a solver."""

import math

import numpy as np

from testbench.base.arrays import Floats

EPSILON = float(np.finfo(float).eps)
SINGLE_EPSILON = float(np.finfo(np.float32).eps)
MARGIN, SINGLE_MARGIN = 30, 3
"""Over the likely rounding. Single precision has too few digits to spare more."""
HIGHEST = 1e-3
"""Where rounding is amplified beyond this, it is the reference that can't be trusted."""


def round_off(
    steps: int, amplification: float = 1, clock: float = 0, single: bool = False
) -> float:
    """As a fraction of the solution's size.

    Each step's rounding walks at random and is then amplified, a sixteenth of it may be biased,
    and an interpolant's large coefficients round like a hundred steps. `clock` is the most that
    the solution magnifies the rounding of t.
    """
    walk = math.sqrt(steps)
    floor = MARGIN * EPSILON * (amplification * (walk + 20) + steps / 16 + 100 + clock)
    return min(floor, HIGHEST) + single * SINGLE_MARGIN * SINGLE_EPSILON * amplification * (
        walk + 3
    )


def is_single(values: Floats, rounding: Floats | float = 0) -> bool:
    """Whether they are all 32-bit floats, as far as their digits can tell, and not by chance."""
    with np.errstate(all="ignore"):
        single = values.astype(np.float32)
        if not (np.abs(single - values) <= 1.001 * rounding + 4 * EPSILON * np.abs(values)).all():
            return False
    # Short binary fractions, such as 0.75, are 32-bit floats in any precision.
    telling = (rounding < np.abs(np.spacing(single)) / 4) & (single.view(np.int32) & 0xF > 0)
    return int(telling.sum()) >= 8
