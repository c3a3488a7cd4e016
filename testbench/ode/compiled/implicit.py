"""Implicit Runge–Kutta methods with fixed steps.

The stage equations are solved down to round-off, so that what is measured is the method and not its
solver. Old factors are reused for as long as they converge fast; after that it is Newton's method.
"""

import math
from typing import NamedTuple

from testbench.base.arrays import Floats, Ints
from testbench.ode.compiled.basics import combine, entry, hermite, inline, inner, slope
from testbench.ode.compiled.events import finish
from testbench.ode.compiled.linear import back_substitute, factor, jacobian
from testbench.ode.compiled.state import EPSILON, Events, Outcome, Work
from testbench.ode.compiled.timeline import fixed_step, ready

MAX_ITERATIONS = 100
NOISE = 1e-11
"""Corrections below this that stop shrinking are round-off."""


class Implicit(NamedTuple):
    a: Floats
    b: Floats
    c: Floats
    d: Floats
    """y_new = y + Σ d·z, which keeps stiff slopes out of the result; empty if no d does that."""
    z: Floats
    """Each stage less the starting state."""
    k: Floats
    correction: Floats
    jacobian: Floats
    matrix: Floats
    pivots: Ints
    probe: Floats


@inline
def _stage(w: Work, rk: Implicit, base: Floats, s: int) -> float:
    """Put stage s in `w.stage` and return its time."""
    for i in range(len(base)):
        w.stage[i] = base[i] + rk.z[s, i]
    return w.clock.t + rk.c[s] * w.clock.h


@inner
def _linearise(w: Work, rk: Implicit, base: Floats) -> None:
    n, h = len(base), w.clock.h
    for r in range(len(rk.b)):
        jacobian(w, _stage(w, rk, base, r), w.stage, rk.probe, rk.jacobian)
        for s in range(len(rk.b)):
            for i in range(n):
                for j in range(n):
                    identity = 1.0 if s == r and i == j else 0.0
                    rk.matrix[s * n + i, r * n + j] = identity - h * rk.a[s, r] * rk.jacobian[j, i]
    factor(rk.matrix, rk.pivots)
    w.clock.factored = h


@inline
def _iterate(w: Work, rk: Implicit, base: Floats) -> float:
    """Improve the stages once. Returns the relative size of the correction."""
    n, stages = len(base), len(rk.b)
    for s in range(stages):
        slope(w, _stage(w, rk, base, s), w.stage, rk.k[s])
    largest = 1e-300
    for s in range(stages):
        for i in range(n):
            total = 0.0
            for r in range(stages):
                total += rk.a[s, r] * rk.k[r, i]
            rk.correction[s * n + i] = w.clock.h * total - rk.z[s, i]
            largest = max(largest, abs(base[i]))
    back_substitute(rk.matrix, rk.pivots, rk.correction)
    size = 0.0
    for s in range(stages):
        for i in range(n):
            change = rk.correction[s * n + i]
            rk.z[s, i] += change
            scale = abs(base[i]) + abs(rk.z[s, i]) + 1e-4 * largest
            size = max(size, abs(change) / scale) + 0.0 * change
            size = size if size == size else math.inf
    return size


@inline
def _converges(w: Work, rk: Implicit, base: Floats, fresh: bool) -> bool:
    for s in range(len(rk.b)):
        for i in range(len(base)):
            rk.z[s, i] = 0.0
    before, slow = math.inf, fresh
    for count in range(MAX_ITERATIONS):
        if slow:
            _linearise(w, rk, base)
        size = _iterate(w, rk, base)
        ratio = size / before
        if size <= EPSILON or (count > 0 and size * ratio <= EPSILON / 8):
            return True
        if size <= NOISE and ratio > 0.3:
            return True
        slow = ratio > 0.01 and size > NOISE
        if size == math.inf or (slow and not fresh):
            return False
        before = size
    return False


@entry
def solve_step(w: Work, rk: Implicit, base: Floats) -> bool:
    """Take a step from `base` into `w.y_new`, or set the outcome and return False."""
    c = w.clock
    fresh = c.factored != c.h
    while not _converges(w, rk, base, fresh):
        if fresh:
            c.outcome = Outcome.NO_CONVERGENCE
            return False
        fresh = True
    if len(rk.d):
        combine(base, 1.0, rk.d, rk.z, len(rk.d), w.y_new)
    else:
        for s in range(len(rk.b)):
            slope(w, _stage(w, rk, base, s), w.stage, rk.k[s])
        combine(base, c.h, rk.b, rk.k, len(rk.b), w.y_new)
    return True


@entry
def march(w: Work, events: Events, rk: Implicit) -> None:
    while ready(w):
        fixed_step(w.clock)
        if solve_step(w, rk, w.y):
            if w.clock.wants_dense:
                hermite(w)
            finish(w, events)
