"""Telling conserved, bounded, growing and decaying apart, from a deviation over time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from testbench.analysis.order import ROUND_OFF
from testbench.analysis.oscillation import OscillationError
from testbench.base.arrays import Floats
from testbench.results.findings import Why
from testbench.results.records import DriftVerdict

WINDOWS = 6
MIN_SAMPLES = 2 * WINDOWS
MANY_CYCLES = 12
"""Two to a window, so that each holds a whole swing."""


@dataclass(frozen=True)
class Deviation:
    """The part of an invariant's change in a run that the solver is to blame for."""

    t: Floats
    values: Floats
    """As fractions of `scale`, like `noise`. NaN if the physical change can't be taken off."""
    noise: float
    """Up to this it is round-off."""
    scale: float
    of: str
    """What the scale is, in words."""
    notes: Sequence[str] = ()
    cycles: float = math.inf
    """Of the motion. Too few can't tell a drift from one flank of a swing."""
    oscillation: OscillationError | None = None
    floored_by: Why = ROUND_OFF


@dataclass(frozen=True)
class DriftFit:
    verdict: DriftVerdict
    max_deviation: float
    drift: float
    """The net change: the last deviation, or for a bounded one that of its trend line."""
    undecided: Why | None = None


def judge_drift(found: Deviation) -> DriftFit:
    """Bounded means that it keeps coming back or is on its way, in a band that does not shift."""
    t, deviation = found.t, found.values
    if not np.isfinite(deviation).all():
        said = "Its change can't be told: a state is missing, or there is no reference to hand."
        return DriftFit("unresolved", np.nan, np.nan, Why("no-reference", said))
    largest, last = float(np.abs(deviation).max()), float(deviation[-1])
    if largest <= found.noise and len(t) > 1:
        if found.floored_by == ROUND_OFF:
            return DriftFit("conserved", largest, last)
        said = f"A change under {found.noise:.0e} is hidden by {found.floored_by.words}."
        return DriftFit("unresolved", largest, last, Why(found.floored_by.reason, said))
    if len(t) < MIN_SAMPLES:
        said = f"With {len(t) - 1} steps to see there are too few to tell. Run for longer."
        return DriftFit("unresolved", largest, last, Why("too-few-steps", said))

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
