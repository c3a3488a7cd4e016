"""Checks a solve of a Python model against its equations, at many more points than its steps.

Two high-accuracy solves can both step over a narrow pulse, and agree. But inside the pulse the
slope of their curve is not what the equations give.
"""

from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Floats
from testbench.problems.ode.case import OdeCase
from testbench.sentences import references as reference_sentences
from testbench.solvers.ode.compiled.state import EPSILON
from testbench.solvers.ode.reference import precision
from testbench.solvers.ode.reference.curve import MAX_TIMES_AT_ONCE, Curve

MAX_EVEN_POINTS = 2**16
"""Up to this many points are spread evenly in time."""
MAX_EXTRA_POINTS = 2**17
"""Up to this many more are added where a state moves fast."""
MAX_MOVE_FRACTION = 1 / 1500
"""Points are added until no state moves by more than this fraction of its range between two."""
MAX_OPERATIONS = 2e9
"""A slow function gets fewer points, so that each set costs no more than this."""
MIN_OUTLIER_RATIO = 1000
"""A missed feature has this many times the defect that nine points in ten stay under."""
NEGLIGIBLE_FRACTION = 1e-7
"""A defect is harmless if over its step it adds under this fraction of a state's size."""
DIFFERENCE_FRACTION = 1e-3
"""The curve's slope is a central difference over this fraction of a step on each side."""


@dataclass(frozen=True, eq=False)
class Scan:
    """Where a curve fails to solve the equations, and how finely it was checked."""

    missed: Floats
    """The times at which the curve does not solve the equations."""
    allowed: Floats
    """For each state, the largest defect that is taken as solving them."""
    points: int
    time_fraction: float
    """The longest time between two points, as a fraction of the span."""
    state_fraction: float
    """The most that a state moves between two points, as a fraction of its range."""

    @property
    def resolution_note(self) -> str:
        """How narrow a feature the scan may have missed, in sentences."""
        return reference_sentences.scan_resolution(
            self.points, self.time_fraction, self.state_fraction
        )


def scan(case: OdeCase, curve: Curve, nodes: Floats, scale: Floats) -> Scan:
    """Check the curve against the equations. `nodes` are the times that its solve stepped on."""
    affordable = MAX_OPERATIONS / case.equations.operations
    count = int(np.clip(affordable, 16, MAX_EVEN_POINTS))
    even = curve.starts[0] + (np.arange(count) + 0.382) / count * (curve.ends[-1] - curve.starts[0])
    known = np.union1d(even, nodes)
    travel = np.append(0, np.cumsum(_relative_moves(curve, known, scale)))
    max_move = max(MAX_MOVE_FRACTION, travel[-1] / min(affordable, MAX_EXTRA_POINTS))
    extra = np.interp(np.arange(max_move / 2, travel[-1], max_move), travel, known)
    # They are needed only where the even points are too far apart.
    gaps = np.abs(np.diff(np.interp(np.sort(even), known, travel), prepend=0, append=travel[-1]))
    needed = gaps[np.searchsorted(np.sort(even), extra)] > max_move
    times = np.sort(np.append(even, extra[needed]))

    defects = _defects(case, curve, nodes, scale, times)
    allowed = MIN_OUTLIER_RATIO * np.quantile(defects, 0.9, axis=1)
    missed = times[(defects > allowed[:, None]).any(axis=0)]
    state_fraction = max(float(_relative_moves(curve, times, scale).max()), EPSILON)
    return Scan(missed, allowed, len(times), 1 / count, min(state_fraction, 1))


def inconsistent_times(
    times: Floats, case: OdeCase, curve: Curve, nodes: Floats, scale: Floats, earlier: Scan
) -> Floats:
    """Return those of `times` at which the curve does not solve the equations."""
    defects = _defects(case, curve, nodes, scale, times)
    return times[(defects > earlier.allowed[:, None]).any(axis=0)]


def _relative_moves(curve: Curve, times: Floats, scale: Floats) -> Floats:
    """Return the most that a state moves from each time to the next, as a fraction of its range."""
    states = curve.at(times)
    ranges = np.maximum(np.ptp(states, axis=1), NEGLIGIBLE_FRACTION * scale)
    return (np.abs(np.diff(states)) / ranges[:, None]).max(axis=0)


def _defects(case: OdeCase, curve: Curve, nodes: Floats, scale: Floats, times: Floats) -> Floats:
    """Return for each state and time how far the curve's slope is from f, beyond its round-off."""
    nodes = np.unique(nodes)

    def at(t: Floats) -> Floats:
        step = np.diff(nodes)[np.searchsorted(nodes, t).clip(1, len(nodes) - 1) - 1]
        delta = DIFFERENCE_FRACTION * step
        with np.errstate(all="ignore"):
            slopes = case.rhs(t, curve.at(t))
            curve_slopes = (curve.at(t + delta) - curve.at(t - delta)) / (2 * delta)
            rounding = 100 * EPSILON * (scale[:, None] + np.abs(slopes * t)) / delta
            negligible = max(NEGLIGIBLE_FRACTION, precision.least_visible_change(case))
            harmless = negligible * scale[:, None] / step + DIFFERENCE_FRACTION**2 * np.abs(slopes)
            defects = np.abs(slopes - curve_slopes) - rounding - harmless
        inside = (t - delta > nodes[0]) & (t + delta < nodes[-1])
        return np.where(inside, np.nan_to_num(defects, posinf=0, neginf=0).clip(0), 0.0)

    return np.hstack(
        [at(part) for part in np.array_split(times, len(times) // MAX_TIMES_AT_ONCE + 1)]
    )
