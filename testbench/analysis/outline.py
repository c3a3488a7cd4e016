"""Long curves, cut down to what a figure can show."""

from typing import Literal

import numpy as np

from testbench.base.arrays import Floats
from testbench.results.exhibits import Series, series


def outline(
    label: str,
    x: Floats,
    y: Floats,
    role: Literal["computed", "reference"] = "computed",
    points: int = 400,
) -> Series:
    """Keeps the ends, and the highest and lowest point of each stretch, so no peak is lost."""
    kept = np.arange(len(x))
    if len(x) > points:
        stretches, heights = np.array_split(kept, points // 2), np.nan_to_num(y)
        peaks = [part[pick(heights[part])] for part in stretches for pick in (np.argmin, np.argmax)]
        kept = np.unique([0, *peaks, len(x) - 1])
    return series(label, x[kept], y[kept], role)
