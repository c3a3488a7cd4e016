"""The search for every crossing of every event function inside a step.

Each function is sampled along the interpolant and expanded in Chebyshev polynomials. A piece of the
step is resolved when the expansion proves that the function keeps away from zero there, or is
monotone and so has at most one root. Otherwise the piece is halved. Looking at the two ends of the
step alone, as most solvers do, misses every pair of roots between them.
"""

import math

import numpy as np

from testbench.solvers.ode.compiled.primitives import inline, inner, interpolate
from testbench.solvers.ode.compiled.state import EPSILON, SEARCH_NODES, Events, Workspace
from testbench.solvers.ode.compiled.surfaces import evaluate_surfaces

_DEGREE = SEARCH_NODES - 1
_ANGLES = np.pi * np.arange(_DEGREE, -1, -1) / _DEGREE
NODES = (1 + np.cos(_ANGLES)) / 2
"""The Chebyshev points of the second kind, on [0, 1]."""
_TO_CHEBYSHEV = np.linalg.inv(np.cos(np.outer(_ANGLES, np.arange(SEARCH_NODES)))).copy()
"""The matrix that takes values at the nodes to Chebyshev coefficients."""


MAX_ROOT_ITERATIONS = 200
"""The search for one root stops after this many evaluations."""


@inline
def time_at(work: Workspace, theta: float) -> float:
    return work.run.clock.t_new if theta == 1 else work.run.clock.t + theta * work.run.clock.h


@inner
def evaluate_events_at(work: Workspace, events: Events, theta: float) -> None:
    """Put the state at `theta` in `work.stage`, and each event's function there in `events.g`."""
    interpolate(work, theta, work.stage)
    evaluate_surfaces(work, events, time_at(work, theta), work.stage)


@inner
def evaluate_at_nodes(work: Workspace, events: Events, left: float, right: float) -> None:
    """Evaluate every event function at the nodes of the piece from θ = `left` to `right`."""
    for j in range(SEARCH_NODES):
        theta = right if j == _DEGREE else left + (right - left) * NODES[j]
        interpolate(work, theta, work.stage)
        evaluate_surfaces(work, events, time_at(work, theta), work.stage)
        for k in range(len(events.g)):
            events.node_values[k, j] = events.g[k]


@inner
def is_resolved(values: np.ndarray, noise: float) -> bool:
    """Return whether the ends of a piece show all its roots, given the values at its nodes."""
    mean = linear = higher_terms = max_slope = tail = 0.0
    for degree in range(SEARCH_NODES):
        coefficient = 0.0
        for j in range(SEARCH_NODES):
            coefficient += _TO_CHEBYSHEV[degree, j] * values[j]
        coefficient = abs(coefficient)
        if degree == 0:
            mean = coefficient
        elif degree == 1:
            linear = coefficient
        else:
            higher_terms += coefficient
            max_slope += degree * degree * coefficient  # Markov's bound on the polynomial's slope
        if degree >= _DEGREE - 1:
            tail += coefficient
    if linear + higher_terms <= noise:
        return True
    if tail > 0.01 * (linear + higher_terms) + noise:  # the expansion has not converged
        return False
    clear_of_zero = mean > linear + higher_terms + 4 * tail + noise
    return clear_of_zero or linear > max_slope + 4 * SEARCH_NODES**2 * tail


@inner
def find_root(work: Workspace, events: Events, k: int, left: float, right: float) -> float:
    """Return the θ of event k's one root in the piece, by regula falsi with the Illinois rule.

    Every eighth iteration is a bisection.
    """
    side = events.records[k].side
    near, far = events.node_values[k, 0] * side, events.node_values[k, _DEGREE] * side
    if near <= 0 or far >= 0:
        return left if near <= 0 else right
    last_moved = 0
    for count in range(MAX_ROOT_ITERATIONS):
        theta = left + (right - left) * (near / (near - far) if count % 8 < 7 else 0.5)
        if not left < theta < right or right - left <= 2 * EPSILON * right:
            return min(max(theta, left), right)
        evaluate_events_at(work, events, theta)
        value = events.g[k] * side
        if value == 0 or math.isnan(value):
            return theta
        if value > 0:
            left, near, far = theta, value, far / 2 if last_moved > 0 else far
            last_moved = 1
        else:
            right, far, near = theta, value, near / 2 if last_moved < 0 else near
            last_moved = -1
    return left
