"""Finds the jumps in a saved series: changes within one row that dwarf the rest, and last."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from testbench.base.arrays import Floats, Ints

WINDOWS = {3: 15, 24: 6}
"""For a window of so many rows, a jump is this many standard deviations of the rows on each side.
The short window finds a jump in a smooth series, and the long one finds it in noise."""
MIN_JUMP_CHANGES = 4
"""A jump is at least this many times the change from one row to the next that is usual near it."""
USUAL_CHANGE_ROWS = 50
"""The usual change is the upper quartile of those this many rows to each side."""
MIN_JUMP_FRACTION = 0.01
"""A change under this fraction of the series' whole range is not worth listing."""
MAX_CANDIDATES = 20_000
"""No more than this many of the largest changes are examined."""
MIN_STAIRCASE_JUMPS = 3
"""Fewer jumps the same way may be chance."""
MIN_STAIRCASE_NET = 0.8
"""Jumps whose sum is this fraction of the sum of their sizes all go one way."""


def find_series_jumps(values: Floats, noise: float) -> tuple[Ints, Floats, Floats]:
    """Return the row before each jump, the jump's size, and the standard error of that size.

    A spike, as at a close encounter, is no jump, since the series comes back from it.
    """
    changes = np.diff(values)
    sizes = np.abs(changes)
    least = max(
        MIN_JUMP_FRACTION * float(np.ptp(values)),
        MIN_JUMP_CHANGES * max(noise, float(np.percentile(sizes, 25))),
    )
    # One row at either end can't show that a change lasts.
    rows = 1 + np.flatnonzero(sizes[1:-1] > least)
    rows = np.sort(rows[np.argsort(-sizes[rows])[:MAX_CANDIDATES]])
    nearby = sliding_window_view(
        np.pad(sizes, USUAL_CHANGE_ROWS, mode="reflect"), 2 * USUAL_CHANGE_ROWS + 1
    )
    usual = np.percentile(nearby[rows], 75, axis=1) if len(rows) else np.zeros(0)
    stands_out = sizes[rows] > MIN_JUMP_CHANGES * usual
    rows, usual = rows[stands_out], usual[stands_out]
    if not len(rows):
        return rows, np.zeros(0), np.zeros(0)

    # The series would have changed about as much as in the rows on either side.
    before, after = changes[rows - 1], changes[rows + 1]
    heights = changes[rows] - np.where(before * after > 0, (before + after) / 2, 0)
    stderr = np.maximum(np.abs(after - before) / 2, usual)
    slope = np.delete(changes, rows).mean()
    is_jump = np.zeros(len(rows), bool)
    for width, deviations in WINDOWS.items():
        windows = sliding_window_view(np.pad(values, width, mode="edge"), width)
        earlier, later = windows[rows + 1], windows[rows + 1 + width]
        shift = later.mean(axis=1) - earlier.mean(axis=1)
        scatter = np.maximum(earlier.std(axis=1), later.std(axis=1))
        found = (np.abs(shift) > deviations * scatter) & (np.abs(shift / changes[rows] - 1) < 0.5)
        is_jump |= found
        # In noise, the means of the two sides give the height better than two rows do.
        is_better = found & (scatter < stderr) & (width == max(WINDOWS))
        heights = np.where(is_better, shift - slope * width, heights)
        stderr = np.where(is_better, scatter * np.sqrt(2 / width), stderr)
    return rows[is_jump], heights[is_jump], stderr[is_jump]


def is_staircase(heights: Floats) -> bool:
    """Return whether jumps add up, as the losses at each pass of an eccentric orbit do."""
    if len(heights) < MIN_STAIRCASE_JUMPS:
        return False
    net = abs(heights.sum())
    beyond_chance = net > MIN_STAIRCASE_JUMPS * np.linalg.norm(heights)
    return bool(beyond_chance or net >= MIN_STAIRCASE_NET * np.abs(heights).sum())
