"""Finding every crossing of every event function inside a step.

Each function is sampled along the interpolant and expanded in Chebyshev polynomials. A piece of the
step is settled when the expansion proves that the function keeps away from zero there, or is
monotone and so has at most one root. Otherwise the piece is halved. Looking at the two ends of the
step alone, as most solvers do, misses every pair of roots between them.
"""

import math

import numpy as np

from testbench.solvers.ode.compiled.primitives import inline, inner, interpolate
from testbench.solvers.ode.compiled.state import EPSILON, SAMPLES, Events, Work
from testbench.solvers.ode.compiled.surfaces import surfaces

_DEGREE = SAMPLES - 1
_ANGLES = np.pi * np.arange(_DEGREE, -1, -1) / _DEGREE
NODES = (1 + np.cos(_ANGLES)) / 2
_EXPAND = np.linalg.inv(np.cos(np.outer(_ANGLES, np.arange(SAMPLES)))).copy()


@inline
def time_at(w: Work, theta: float) -> float:
    return w.run.clock.t_new if theta == 1 else w.run.clock.t + theta * w.run.clock.h


@inner
def look(w: Work, events: Events, theta: float) -> None:
    """Put the state at `theta` in `w.stage`, and each event's function there in `events.g`."""
    interpolate(w, theta, w.stage)
    surfaces(w, events, time_at(w, theta), w.stage)


@inner
def sample(w: Work, events: Events, left: float, right: float) -> None:
    for j in range(SAMPLES):
        theta = right if j == _DEGREE else left + (right - left) * NODES[j]
        interpolate(w, theta, w.stage)
        surfaces(w, events, time_at(w, theta), w.stage)
        for k in range(len(events.g)):
            events.samples[k, j] = events.g[k]


@inner
def settled(values: np.ndarray, noise: float) -> bool:
    """Whether the ends of a piece tell all about the roots in it."""
    mean = linear = swing = steepest = tail = 0.0
    for degree in range(SAMPLES):
        size = 0.0
        for j in range(SAMPLES):
            size += _EXPAND[degree, j] * values[j]
        size = abs(size)
        if degree == 0:
            mean = size
        elif degree == 1:
            linear = size
        else:
            swing += size
            steepest += degree * degree * size  # Markov's bound on the polynomial's slope
        if degree >= _DEGREE - 1:
            tail += size
    if linear + swing <= noise:
        return True
    if tail > 0.01 * (linear + swing) + noise:  # the expansion has not converged
        return False
    clear = mean > linear + swing + 4 * tail + noise
    return clear or linear > steepest + 4 * SAMPLES**2 * tail


@inner
def root(w: Work, events: Events, k: int, left: float, right: float) -> float:
    """Event k's one root in the sampled piece, by regula falsi with the Illinois rule."""
    side = events.each[k].side
    near, far = events.samples[k, 0] * side, events.samples[k, _DEGREE] * side
    if near <= 0 or far >= 0:
        return left if near <= 0 else right
    moved = 0
    for count in range(200):
        theta = left + (right - left) * (near / (near - far) if count % 8 < 7 else 0.5)
        if not left < theta < right or right - left <= 2 * EPSILON * right:
            return min(max(theta, left), right)
        look(w, events, theta)
        value = events.g[k] * side
        if value == 0 or math.isnan(value):
            return theta
        if value > 0:
            left, near, far = theta, value, far / 2 if moved > 0 else far
            moved = 1
        else:
            right, far, near = theta, value, near / 2 if moved < 0 else near
            moved = -1
    return left
