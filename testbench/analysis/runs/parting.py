"""Finds the time at which the runs of a chaotic model part, after which they can't be compared."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from testbench.analysis.runs.differences import Difference
from testbench.analysis.runs.records import Sampled

PARTING_FRACTION = 0.05
"""Runs part when they differ by this fraction of their range."""
MIN_LOST_FRACTION = 0.4
"""They have parted for good if they later differ by this fraction of the signal's own deviation."""
MIN_REMAINING_FRACTION = 0.03
"""That must last for this fraction of the span, unlike a jump that one run makes a little late."""
LINEAR_FRACTION = 0.5
"""The order is from this much of the time before the runs part, while the errors are still tiny."""
MIN_COMPARED_TIMES = 5
"""An order needs this many times before the runs part."""


def before_parting(
    finest: Sampled, pairs: Sequence[Difference]
) -> tuple[float | None, list[Difference]]:
    """Return when the two finest runs part, if they do, and the differences while they are small.

    A coarse pair that parts much sooner than the two finest pairs is left out.
    """
    times = [_parting_time(finest, pair) for pair in pairs]
    start = finest.points[0].min()
    until = min(times[:2])
    if np.isinf(until):
        until = finest.points[0].max()
    kept = next(
        (i for i in range(2, len(pairs)) if times[i] - start < (until - start) / 2), len(pairs)
    )
    until = start + LINEAR_FRACTION * (min(times[:kept]) - start)
    windows = [pair.layout.lines[0] < until for pair in pairs[:kept]]
    parts_at = None if np.isinf(times[0]) else times[0]
    if min(window.sum() for window in windows) < MIN_COMPARED_TIMES:
        return None, list(pairs)
    judged = [
        replace(pair, weights=pair.weights * window)
        for pair, window in zip(pairs, windows, strict=False)
    ]
    return parts_at, judged


def _parting_time(finest: Sampled, pair: Difference) -> float:
    """Return the time at which a pair of runs parts for good, which is infinite if it does not."""
    t, sizes = pair.layout.lines[0], np.abs(pair.values)
    is_large = sizes > PARTING_FRACTION * np.ptp(finest.values)
    if not is_large.any():
        return np.inf
    first = int(is_large.argmax())
    if t[-1] - t[first] < MIN_REMAINING_FRACTION * (t[-1] - t[0]):
        return np.inf
    later_half = sizes[(first + len(t)) // 2 :]
    deviation = np.abs(finest.values - finest.values.mean()).mean()
    return float(t[first]) if later_half.mean() > MIN_LOST_FRACTION * deviation else np.inf
