"""Measures the phase and amplitude error of an oscillator, from its path in the phase plane."""

from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Floats

MIN_TURNS = 1.9
"""The true path must circle its centre about twice for an error per period to be fitted."""


@dataclass(frozen=True)
class OscillationError:
    """The error that a solver adds to an oscillation in each period."""

    phase: float
    """The phase gained in a period, in radians."""
    amplitude: float
    """The fraction of the amplitude that is gained in a period."""


def turning_points(values: Floats) -> np.ndarray:
    """Return the indices of the strict local maxima and minima."""
    return np.flatnonzero(np.diff(values[:-1]) * np.diff(values[1:]) < 0) + 1


def oscillation_error(t: Floats, computed: Floats, true: Floats) -> OscillationError | None:
    """Return the error per period, or None unless the true path circles a centre.

    Both paths have two rows, such as position and velocity. For each computed point, this finds
    when the true path had the same angle about the centre. The difference in time is the phase
    error, and the ratio of the radii is the amplitude error.
    """
    extremes = [row[turning_points(row)] for row in true]
    if min(map(len, extremes)) < 3 or not np.isfinite(computed).all():
        return None
    centre = np.array([[_centre(row)] for row in extremes])
    size = np.abs(true - centre).max(axis=1, keepdims=True)
    # Each path becomes a complex number, whose argument is the angle about the centre.
    true_z = np.array([1, 1j]) @ ((true - centre) / size)
    computed_z = np.array([1, 1j]) @ ((computed - centre) / size)
    direction = np.sign(np.angle(true_z[1] / true_z[0]))
    true_angle = direction * np.unwrap(np.angle(true_z))
    angle = direction * np.unwrap(np.angle(computed_z))

    # A damped path is followed only while it is large enough to keep circling the centre.
    circling = (np.diff(true_angle) > 0) & (np.abs(true_z[1:]) > 0.05)
    end = len(t) if circling.all() else int(circling.argmin())
    turns = (true_angle[end - 1] - true_angle[0]) / (2 * np.pi) if end else 0
    usable = (angle >= true_angle[0]) & (angle <= true_angle[end - 1]) & (np.abs(computed_z) > 0.01)
    usable[end:] = False
    if turns < MIN_TURNS or usable.sum() < 4 * turns or np.abs(np.diff(angle[:end])).max() > 2:
        return None

    period = (t[end - 1] - t[0]) / turns
    periods = (t[usable] - t[0]) / period
    lead = np.interp(angle[usable], true_angle[:end], t[:end]) - t[usable]
    radius = np.interp(angle[usable], true_angle[:end], np.abs(true_z[:end]))
    log_gain = np.log(np.abs(computed_z[usable]) / radius)
    return OscillationError(
        phase=float(2 * np.pi * np.polyfit(periods, lead / period, 1)[0]),
        amplitude=float(np.expm1(np.polyfit(periods, log_gain, 1)[0])),
    )


def _centre(extremes: Floats) -> float:
    """Return the point that successive extremes close in on, or swing about, by Aitken's Δ²."""
    a, b, c = extremes[:-2], extremes[1:-1], extremes[2:]
    return float(np.median(c - (c - b) ** 2 / (c - 2 * b + a)))
