"""Holding a solve of a Python model against its equations, at many more points than it stepped on.

Two close solves can both step over a narrow pulse, and agree. But inside the pulse the slope of
their curve is not what the equations give.
"""

from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Floats
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.compiled.state import EPSILON
from testbench.solvers.ode.reference.curve import AT_ONCE, Curve

IN_TIME, MOST_IN_STATES = 2**16, 2**17
"""Points that are spread evenly in time, and further ones where a state moves fast."""
FINEST_WINDOW = 1 / 1500
"""Of a state's range: how far it may move from one point to the next."""
MOST_OPERATIONS = 2e9
"""A slow function gets fewer points."""
STANDS_OUT = 1000
"""Times the defect that nine points in ten stay under."""
NEGLIGIBLE = 1e-7
"""Of a state's size. A defect that could add no more in its whole step is no missed feature."""
DIFFERENCE = 1e-3
"""Of a step, for the curve's slope."""


@dataclass(frozen=True, eq=False)
class Scan:
    missed: Floats
    """The times at which the curve does not solve the equations."""
    allowed: Floats
    """For each state, the defect up to which it does."""
    points: int
    pulse: float
    """The longest time between two points, as a fraction of the span."""
    window: float
    """The most that a state moves between two points, as a fraction of its range."""

    @property
    def blind_spots(self) -> str:
        return (
            f"The reference was checked against the equations at {self.points:,} points. A pulse "
            f"shorter than 1/{1 / self.pulse:,.0f} of the span, or a window narrower than "
            f"1/{1 / self.window:,.0f} of a state's range, could still hide."
        )


def scan(case: OdeCase, curve: Curve, nodes: Floats, scale: Floats) -> Scan:
    """`nodes` are the times that the curve's solve stepped on."""
    affordable = MOST_OPERATIONS / case.equations.operations
    count = int(np.clip(affordable, 16, IN_TIME))
    even = curve.starts[0] + (np.arange(count) + 0.382) / count * (curve.ends[-1] - curve.starts[0])
    known = np.union1d(even, nodes)
    travel = np.append(0, np.cumsum(_moves(curve, known, scale)))
    apart = max(FINEST_WINDOW, travel[-1] / min(affordable, MOST_IN_STATES))
    further = np.interp(np.arange(apart / 2, travel[-1], apart), travel, known)
    # They are needed only where the even points are too far apart.
    gaps = np.abs(np.diff(np.interp(np.sort(even), known, travel), prepend=0, append=travel[-1]))
    times = np.sort(np.append(even, further[gaps[np.searchsorted(np.sort(even), further)] > apart]))

    defects = _defects(case, curve, nodes, scale, times)
    allowed = STANDS_OUT * np.quantile(defects, 0.9, axis=1)
    missed = times[(defects > allowed[:, None]).any(axis=0)]
    window = max(float(_moves(curve, times, scale).max()), EPSILON)
    return Scan(missed, allowed, len(times), 1 / count, min(window, 1))


def missed_among(
    times: Floats, case: OdeCase, curve: Curve, nodes: Floats, scale: Floats, earlier: Scan
) -> Floats:
    """Those of further times at which the curve does not solve the equations."""
    defects = _defects(case, curve, nodes, scale, times)
    return times[(defects > earlier.allowed[:, None]).any(axis=0)]


def _moves(curve: Curve, times: Floats, scale: Floats) -> Floats:
    """From each time to the next, the most that a state moves, as a fraction of its range."""
    states = curve.at(times)
    ranges = np.maximum(np.ptp(states, axis=1), NEGLIGIBLE * scale)
    return (np.abs(np.diff(states)) / ranges[:, None]).max(axis=0)


def _defects(case: OdeCase, curve: Curve, nodes: Floats, scale: Floats, times: Floats) -> Floats:
    """For each state and time, how far the curve's slope is from f, beyond its round-off."""
    nodes = np.unique(nodes)

    def at(t: Floats) -> Floats:
        step = np.diff(nodes)[np.searchsorted(nodes, t).clip(1, len(nodes) - 1) - 1]
        delta = DIFFERENCE * step
        with np.errstate(all="ignore"):
            slopes = case.rhs(t, curve.at(t))
            own = (curve.at(t + delta) - curve.at(t - delta)) / (2 * delta)
            rounding = 100 * EPSILON * (scale[:, None] + np.abs(slopes * t)) / delta
            harmless = NEGLIGIBLE * scale[:, None] / step + DIFFERENCE**2 * np.abs(slopes)
            defects = np.abs(slopes - own) - rounding - harmless
        inside = (t - delta > nodes[0]) & (t + delta < nodes[-1])
        return np.nan_to_num(defects, posinf=0, neginf=0).clip(0) * inside

    return np.hstack([at(part) for part in np.array_split(times, len(times) // AT_ONCE + 1)])
