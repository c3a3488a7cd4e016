"""Telling conserved, bounded, growing and decaying apart, from a deviation over time."""

from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Floats
from testbench.contracts import ROUND_OFF, Deviation
from testbench.results.findings import Why
from testbench.results.records import DriftVerdict

WINDOWS = 6
MIN_SAMPLES = 2 * WINDOWS
NEGLIGIBLE = 1e-4
"""Far from the origin rounding may explain a larger change, but it may also hide a drift."""
SHIFT = 0.05
"""Of the largest deviation. Where a swing is cut by a window moves its figures by less."""
RETURNING = 0.8
"""A last window that reaches only this fraction as far as the one before is on its way back."""


@dataclass(frozen=True)
class DriftFit:
    verdict: DriftVerdict
    max_deviation: float
    drift: float
    """The net change: the last deviation, or that of the trend line if it swings."""
    undecided: Why | None = None


def classify_drift(found: Deviation) -> DriftFit:
    """Bounded means that it keeps coming back or is on its way, in a band that does not shift."""
    t, deviation = found.t, found.values
    if not np.isfinite(deviation).all():
        said = "Its change can't be told: a state is missing, or there is no reference to hand."
        return DriftFit("unresolved", np.nan, np.nan, Why("no-reference", said))
    largest, last = float(np.abs(deviation).max()), float(deviation[-1])
    if largest <= found.noise and len(t) > 1:
        if found.floored_by == ROUND_OFF and largest < NEGLIGIBLE:
            return DriftFit("conserved", largest, last)
        said = f"A change under {found.noise:.0e} can't be told: it is {found.floored_by.words}."
        return DriftFit("unresolved", largest, last, Why(found.floored_by.reason, said))
    if len(t) < MIN_SAMPLES:
        said = f"With {len(t) - 1} steps to see there are too few to tell. Run for longer."
        return DriftFit("unresolved", largest, last, Why("too-few-steps", said))

    shape = deviation / largest
    trend = float(np.polyfit((t - t[0]) / (t[-1] - t[0]), shape, 1)[0] * largest)
    if not (direction := _direction(shape)):
        return DriftFit("bounded", largest, trend)
    # The last value may be on a swing to the other side.
    change = next((x for x in (last, trend) if x * direction > 0), None)
    if change is None:
        return DriftFit("bounded", largest, trend)
    return DriftFit("growing" if direction > 0 else "decaying", largest, change)


def _direction(shape: Floats) -> float:
    """The sign of the drift, or 0 if there is none. The largest size in `shape` is 1."""
    late = shape[-len(shape) // 3 :]
    near_zero = max(np.abs(late).max() / 4, SHIFT)
    reach = [np.abs(window).max() for window in np.array_split(shape, WINDOWS)]
    comes_back = late.min() <= near_zero and late.max() >= -near_zero
    if not comes_back and reach[-1] >= RETURNING * reach[-2]:
        return float(np.sign(late[-1]))
    return next((sign for sign in (1, -1) if _rises(sign * shape)), 0)


def _rises(shape: Floats) -> bool:
    """Though it keeps coming back."""
    bottoms, lows, middles, highs, tops = np.transpose(
        [np.percentile(window, [0, 25, 50, 75, 100]) for window in np.array_split(shape, WINDOWS)]
    )
    band_shifts = _climbs(tops) and _climbs(bottoms)
    # Close encounters make spikes, which reach back to zero long after the rest has left it.
    bulk_shifts = _climbs(middles) and lows[-1] > abs(highs[0])
    pushed_out = _climbs(tops) and tops[-1] == 1 and tops[WINDOWS // 2 - 1] < 2 / 3
    return bool(band_shifts or bulk_shifts or (pushed_out and bottoms[-2:].min() > -0.5))


def _climbs(edge: Floats) -> bool:
    return bool(np.all(np.diff(edge) > 0) and edge[-1] - edge[0] > SHIFT)
