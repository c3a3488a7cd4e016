"""Phase and amplitude error of an oscillator, from its path in the phase plane."""

from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Floats

MIN_TURNS = 1.9


@dataclass(frozen=True)
class OscillationError:
    phase: float
    """Radians gained in a period."""
    amplitude: float
    """The fraction gained in a period."""


def turning_points(values: Floats) -> np.ndarray:
    return np.flatnonzero(np.diff(values[:-1]) * np.diff(values[1:]) < 0) + 1


def oscillation_error(t: Floats, computed: Floats, true: Floats) -> OscillationError | None:
    """Both paths have two rows, such as position and velocity. None unless the true one circles.

    For each computed point, find when the true path had the same angle about the centre. The
    difference in time is the phase error, and the ratio of the radii the amplitude error.
    """
    extremes = [row[turning_points(row)] for row in true]
    if min(map(len, extremes)) < 3 or not np.isfinite(computed).all():
        return None
    centre = np.array([[_centre(each)] for each in extremes])
    size = np.abs(true - centre).max(axis=1, keepdims=True)
    truth, run = (np.array([1, 1j]) @ ((path - centre) / size) for path in (true, computed))
    sense = np.sign(np.angle(truth[1] / truth[0]))
    true_angle, angle = sense * np.unwrap(np.angle(truth)), sense * np.unwrap(np.angle(run))

    # A damped path is followed only while it is large enough to keep circling the centre.
    circling = (np.diff(true_angle) > 0) & (np.abs(truth[1:]) > 0.05)
    end = len(t) if circling.all() else int(circling.argmin())
    turns = (true_angle[end - 1] - true_angle[0]) / (2 * np.pi) if end else 0
    usable = (angle >= true_angle[0]) & (angle <= true_angle[end - 1]) & (np.abs(run) > 0.01)
    usable[end:] = False
    if turns < MIN_TURNS or usable.sum() < 4 * turns or np.abs(np.diff(angle[:end])).max() > 2:
        return None

    period = (t[end - 1] - t[0]) / turns
    periods = (t[usable] - t[0]) / period
    lead = np.interp(angle[usable], true_angle[:end], t[:end]) - t[usable]
    radius = np.interp(angle[usable], true_angle[:end], np.abs(truth[:end]))
    return OscillationError(
        phase=float(2 * np.pi * np.polyfit(periods, lead / period, 1)[0]),
        amplitude=float(np.expm1(np.polyfit(periods, np.log(np.abs(run[usable]) / radius), 1)[0])),
    )


def _centre(extremes: Floats) -> float:
    """The point that successive extremes close in on, or swing evenly about (Aitken's formula)."""
    a, b, c = extremes[:-2], extremes[1:-1], extremes[2:]
    return float(np.median(c - (c - b) ** 2 / (c - 2 * b + a)))
