"""The error that round-off alone may leave. A smaller error says nothing about a solver."""

import math

import numpy as np

from testbench.base.arrays import Floats

EPSILON = float(np.finfo(float).eps)
SINGLE_EPSILON = float(np.finfo(np.float32).eps)
ROUND_OFF_MARGIN = 30
"""The floor is this many times the likely round-off."""
SINGLE_ROUND_OFF_MARGIN = 3
"""Single precision has too few digits to spare a wider margin."""
MAX_ROUND_OFF = 1e-3
"""Where round-off is amplified beyond this, it is the reference that can't be trusted."""
MIN_SINGLE_PRECISION_VALUES = 8
"""This many values must be evidently 32-bit floats, so that they are not so by chance."""


def round_off(
    steps: int, amplification: float = 1, clock: float = 0, single: bool = False
) -> float:
    """Return the round-off floor of a run, as a fraction of the solution's size.

    Each step's rounding walks at random and is then amplified, a sixteenth of it may be biased,
    and an interpolant's large coefficients round like a hundred steps. `clock` is the most that
    the solution magnifies the rounding of t. `single` adds the round-off of 32-bit floats.
    """
    random_walk = math.sqrt(steps)
    roundings = amplification * (random_walk + 20) + steps / 16 + 100 + clock
    floor = min(ROUND_OFF_MARGIN * EPSILON * roundings, MAX_ROUND_OFF)
    if single:
        floor += SINGLE_ROUND_OFF_MARGIN * SINGLE_EPSILON * amplification * (random_walk + 3)
    return floor


def is_single_precision(values: Floats, rounding: Floats | float = 0) -> bool:
    """Return whether the values are all 32-bit floats, as far as their printed digits can tell."""
    with np.errstate(all="ignore"):
        single = values.astype(np.float32)
        if not (np.abs(single - values) <= 1.001 * rounding + 4 * EPSILON * np.abs(values)).all():
            return False
    # Short binary fractions, such as 0.75, are 32-bit floats in any precision.
    uses_last_bits = single.view(np.int32) & 0xF > 0
    printed_in_full = rounding < np.abs(np.spacing(single)) / 4
    return int((printed_in_full & uses_last_bits).sum()) >= MIN_SINGLE_PRECISION_VALUES
