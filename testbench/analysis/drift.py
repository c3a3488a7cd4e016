"""Classifies the deviation of an invariant as conserved, bounded, growing or decaying."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from testbench.base.arrays import Floats
from testbench.contracts import ROUND_OFF, Deviation
from testbench.results.findings import Why
from testbench.results.records import DriftVerdict
from testbench.sentences import drift as drift_sentences

WINDOWS = 6
"""A run is cut into this many equal windows, whose ranges are compared."""
MIN_POINTS = 2 * WINDOWS
"""Each window needs two points to have a range."""
MAX_CONSERVED_DEVIATION = 1e-4
"""With very large states, rounding may explain a larger deviation. But it may also hide a drift."""
MIN_SHIFT_FRACTION = 0.05
"""A band has shifted if it moves by this fraction of the largest deviation. A steady oscillation
moves it by less, at whatever phase the windows begin."""
RETURNING_FRACTION = 0.8
"""A last window that reaches under this fraction as far as the one before is on its way back."""


@dataclass(frozen=True)
class DriftFit:
    """What the deviation of an invariant does over one run."""

    verdict: DriftVerdict
    max_deviation: float
    drift: float
    """The net change: the last deviation or, if that oscillates, the rise of its trend line."""
    undecided: Why | None = None
    """Why the verdict is "unresolved", if it is."""


def classify_drift(deviation: Deviation) -> DriftFit:
    """Classify the deviation of an invariant over one run.

    It is bounded if it keeps coming back, or is on its way back, in a band that does not shift.
    """
    t, values = deviation.t, deviation.values
    if not np.isfinite(values).all():
        why = Why("no-reference", drift_sentences.no_reference())
        return DriftFit("unresolved", np.nan, np.nan, why)
    largest = float(np.abs(values).max())
    last = float(values[-1])
    if largest <= deviation.noise and len(t) > 1:
        if deviation.floored_by == ROUND_OFF and largest < MAX_CONSERVED_DEVIATION:
            return DriftFit("conserved", largest, last)
        reason, cause = deviation.floored_by
        why = Why(reason, drift_sentences.under_floor(deviation.noise, cause))
        return DriftFit("unresolved", largest, last, why)
    if len(t) < MIN_POINTS:
        why = Why("too-few-steps", drift_sentences.too_few_steps(len(t) - 1, MIN_POINTS - 1))
        return DriftFit("unresolved", largest, last, why)

    scaled = values / largest
    trend = float(np.polyfit((t - t[0]) / (t[-1] - t[0]), scaled, 1)[0] * largest)
    if sign := _drift_sign(scaled):
        # The last value may be on a swing to the other side, and then the trend line is used.
        for change in (last, trend):
            if change * sign > 0:
                return DriftFit("growing" if sign > 0 else "decaying", largest, change)
    return DriftFit("bounded", largest, trend)


def _drift_sign(scaled: Floats) -> Literal[1, -1] | None:
    """Return the sign of the drift, or None if there is none. `scaled` has a largest size of 1."""
    last_third = scaled[-len(scaled) // 3 :]
    near_zero = max(np.abs(last_third).max() / 4, MIN_SHIFT_FRACTION)
    amplitudes = [np.abs(window).max() for window in np.array_split(scaled, WINDOWS)]
    comes_back = last_third.min() <= near_zero and last_third.max() >= -near_zero
    if not comes_back and amplitudes[-1] >= RETURNING_FRACTION * amplitudes[-2]:
        return 1 if last_third[-1] > 0 else -1
    if _band_rises(scaled):
        return 1
    if _band_rises(-scaled):
        return -1
    return None


def _band_rises(scaled: Floats) -> bool:
    """Return whether a deviation that keeps coming back to zero is nonetheless moving upwards."""
    minima, lower_quartiles, medians, upper_quartiles, maxima = np.transpose(
        [np.percentile(window, [0, 25, 50, 75, 100]) for window in np.array_split(scaled, WINDOWS)]
    )
    band_shifts = _climbs(maxima) and _climbs(minima)
    # Near misses of bodies make spikes, which reach back to zero long after the rest has left it.
    bulk_shifts = _climbs(medians) and lower_quartiles[-1] > abs(upper_quartiles[0])
    peaks_grow = _climbs(maxima) and maxima[-1] == 1 and maxima[WINDOWS // 2 - 1] < 2 / 3
    one_sided = minima[-2:].min() > -0.5
    return bool(band_shifts or bulk_shifts or (peaks_grow and one_sided))


def _climbs(by_window: Floats) -> bool:
    """Return whether a figure rises from each window to the next, and appreciably in all."""
    rise = by_window[-1] - by_window[0]
    return bool(np.all(np.diff(by_window) > 0) and rise > MIN_SHIFT_FRACTION)
