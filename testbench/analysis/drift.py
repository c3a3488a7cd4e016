"""Telling conserved, bounded, growing and decaying apart, from a deviation over time."""

from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Floats
from testbench.results.records import DriftVerdict

WINDOWS = 6
MIN_SAMPLES = 2 * WINDOWS


@dataclass(frozen=True)
class DriftFit:
    verdict: DriftVerdict
    max_deviation: float
    drift: float
    """The net change: the last deviation, or for a bounded one that of its trend line."""


def judge_drift(t: Floats, deviation: Floats, noise: float) -> DriftFit:
    """`deviation` starts at zero; up to `noise` it is taken for round-off.

    Bounded means that it keeps coming back or is on its way, and that the band it moves in is
    not shifting to one side.
    """
    if not np.isfinite(deviation).all():
        return DriftFit("unresolved", np.nan, np.nan)
    largest, last = float(np.abs(deviation).max()), float(deviation[-1])
    if largest <= noise and len(t) > 1:
        return DriftFit("conserved", largest, last)
    if len(t) < MIN_SAMPLES:
        return DriftFit("unresolved", largest, last)

    shape = deviation / largest
    late = shape[-len(shape) // 3 :]
    near_zero = np.abs(late).max() / 4
    windows = np.array_split(shape, WINDOWS)
    tops = np.array([window.max() for window in windows])
    bottoms = np.array([window.min() for window in windows])
    reach = np.maximum(tops, -bottoms)
    comes_back = (late.min() <= near_zero and late.max() >= -near_zero) or reach[-1] < 0.8 * reach[
        -2
    ]
    if not comes_back:
        direction = np.sign(late[-1])
    elif (_climbs(tops) and _climbs(bottoms)) or (_runs_away(tops) and late.min() > -0.5):
        direction = 1
    elif (_climbs(-tops) and _climbs(-bottoms)) or (_runs_away(-bottoms) and late.max() < 0.5):
        direction = -1
    else:
        trend = np.polyfit((t - t[0]) / (t[-1] - t[0]), shape, 1)[0]
        return DriftFit("bounded", largest, float(trend * largest))
    return DriftFit("growing" if direction > 0 else "decaying", largest, last)


def _climbs(edge: Floats) -> bool:
    return bool(np.all(np.diff(edge) > 0) and edge[-1] - edge[0] > 0.05)


def _runs_away(edge: Floats) -> bool:
    """The far edge of the band is pushed out all the way, however often the deviation returns."""
    return bool(np.all(np.diff(edge) > 0) and edge[-1] == 1 and edge[WINDOWS // 2 - 1] < 2 / 3)
