"""Implicit Runge–Kutta methods with fixed steps.

The stage equations are solved down to round-off, so that what is measured is the method and not its
solver. Old factors are reused for as long as they converge fast; after that it is Newton's method.
"""

import math
from typing import NamedTuple

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.bundles import bundle
from testbench.solvers.ode.compiled.events import finish
from testbench.solvers.ode.compiled.linear import Jacobians, System, factor, linearise, solve
from testbench.solvers.ode.compiled.primitives import (
    combine,
    copy,
    hermite,
    inline,
    inner,
    rhs,
    unrolled_entry,
)
from testbench.solvers.ode.compiled.state import EPSILON, Ending, Events, Work
from testbench.solvers.ode.compiled.timeline import fixed_step, ready

MAX_ITERATIONS = 100
OLD_FACTORS, NEWTON, ANY_ROOT = np.arange(3)  # not Python ints, which numba compiles one by one
_SLOWEST = np.array([0.01, 0.25, np.inf])
"""For each of these efforts, the largest ratio of one correction to the last."""


@bundle
class Implicit(NamedTuple):
    a: Floats
    b: Floats
    c: Floats
    d: Floats
    """y_new = y + Σ d·z, which keeps stiff slopes out of the result; empty if no d does that."""
    z: Floats
    """Each stage less the starting state."""
    anchor: Floats
    """Where the iteration starts from; zero between steps."""
    k: Floats
    jacobians: Jacobians
    system: System


@inline
def _stage(w: Work, rk: Implicit, base: Floats, h: float, s: int) -> float:
    """Put stage s in `w.stage` and return its time."""
    for i in range(len(base)):
        w.stage[i] = base[i] + rk.z[s, i]
    return w.run.clock.t + rk.c[s] * h


@inner
def _linearise(w: Work, rk: Implicit, base: Floats, h: float) -> None:
    for r in range(len(rk.b)):
        linearise(w, rk.jacobians, r, _stage(w, rk, base, h, r), w.stage)
    factor(rk.system, rk.jacobians, 1.0, h)
    w.run.memory.factored = h


@inline
def _iterate(w: Work, rk: Implicit, base: Floats, h: float) -> float:
    """Improve the stages once. Returns the relative size of the correction."""
    n, stages = len(base), len(rk.b)
    for s in range(stages):
        rhs(w, _stage(w, rk, base, h, s), w.stage, rk.k[s])
    largest = 1e-300
    for s in range(stages):
        for i in range(n):
            total = 0.0
            for r in range(stages):
                total += rk.a[s, r] * rk.k[r, i]
            rk.system.x[i * stages + s] = h * total - rk.z[s, i]
            largest = max(largest, abs(base[i]))
    solve(rk.system)
    size = 0.0
    for s in range(stages):
        for i in range(n):
            change = rk.system.x[i * stages + s]
            rk.z[s, i] += change
            scale = abs(base[i]) + abs(rk.z[s, i]) + 1e-4 * largest
            size = max(size, abs(change) / scale) + 0.0 * change
            size = size if size == size else math.inf
    return size


@inner
def _converges(w: Work, rk: Implicit, base: Floats, h: float, effort: np.int64) -> bool:
    """Iterate from `rk.anchor`, for as long as the corrections shrink as `effort` demands."""
    for s in range(len(rk.b)):
        copy(rk.anchor[s], rk.z[s])
    before = math.inf
    for count in range(MAX_ITERATIONS):
        if effort != OLD_FACTORS and before > 1e-8:
            _linearise(w, rk, base, h)
        size = _iterate(w, rk, base, h)
        ratio = size / before
        if size <= EPSILON or (count > 0 and size * ratio <= EPSILON / 8):
            return True
        if ratio > 0.25 and size <= (1e-11 if effort == OLD_FACTORS else 1e-8):  # round-off
            return True
        if size == math.inf or (size > 1e-11 and ratio > _SLOWEST[effort]):
            return False
        before = size
    return False


@inner
def _clear(rk: Implicit) -> None:
    for s in range(len(rk.b)):
        for i in range(rk.z.shape[1]):
            rk.anchor[s, i] = 0.0


@inner
def _follow_root(w: Work, rk: Implicit, base: Floats) -> bool:
    """Newton's method; where that is not plainly closing in, the step is grown from nothing.

    A long step's equations have several roots. The method's own is the one that is joined to the
    starting state, and the others give such things as negative concentrations.
    """
    done, more = 0.0, 1.0
    while done < 1 and more > max(1e-3 * done, 1e-30):
        trial = min(done + more, 1.0)
        if _converges(w, rk, base, trial * w.run.clock.h, NEWTON):
            done, more = trial, 2 * more
            for s in range(len(rk.b)):
                copy(rk.z[s], rk.anchor[s])
        else:
            more = (trial - done) / 4
    _clear(rk)
    return done == 1 or _converges(w, rk, base, w.run.clock.h, ANY_ROOT)


@inner
def solve_step(w: Work, rk: Implicit, base: Floats) -> bool:
    """Take a step from `base` into `w.y_new`, or set the outcome and return False."""
    c = w.run.clock
    quick = w.run.memory.factored == c.h and _converges(w, rk, base, c.h, OLD_FACTORS)
    if not (quick or _follow_root(w, rk, base)):
        w.run.ending.code = Ending.NO_CONVERGENCE
        return False
    if len(rk.d):
        combine(base, 1.0, rk.d, rk.z, len(rk.d), w.y_new)
    else:
        for s in range(len(rk.b)):
            rhs(w, _stage(w, rk, base, c.h, s), w.stage, rk.k[s])
        combine(base, c.h, rk.b, rk.k, len(rk.b), w.y_new)
    return True


@unrolled_entry
def march(w: Work, events: Events, rk: Implicit) -> None:
    while ready(w):
        fixed_step(w.run.clock)
        if solve_step(w, rk, w.y):
            if w.run.output.wants_dense:
                hermite(w)
            finish(w, events)
