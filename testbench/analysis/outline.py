"""Thins long curves down to what a figure can show."""

import numpy as np

from testbench.base.arrays import Floats
from testbench.results.exhibits import Role, Series, series


def outline(
    label: str,
    x: Floats,
    y: Floats,
    role: Role = "computed",
    points: int = 400,
) -> Series:
    """Return a curve with about `points` points at most, and with none of its peaks lost.

    The ends are kept, with the highest and the lowest point of each stretch.
    """
    kept = np.arange(len(x))
    if len(x) > points:
        stretches = np.array_split(kept, points // 2)
        heights = np.nan_to_num(y)
        peaks = [part[pick(heights[part])] for part in stretches for pick in (np.argmin, np.argmax)]
        kept = np.unique([0, *peaks, len(x) - 1])
    return series(label, x[kept], y[kept], role)
