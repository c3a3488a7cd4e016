"""Implicit Runge–Kutta methods with fixed steps.

The stage equations are solved down to round-off, so that what is measured is the method and not its
solver. Old factors are reused for as long as they converge fast; after that it is Newton's method.
"""

import math
from typing import NamedTuple

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.bundles import bundle
from testbench.solvers.ode.compiled.events import finish_step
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
from testbench.solvers.ode.compiled.state import EPSILON, Ending, Events, Workspace
from testbench.solvers.ode.compiled.timeline import plan_fixed_step, prepare_step

MAX_NEWTON_ITERATIONS = 100
"""Newton's iteration is given up after this many corrections."""
# The strategies, from the cheapest. They are not Python ints, which numba compiles one by one.
OLD_FACTORS, NEWTON, ANY_ROOT = np.arange(3)
_MAX_CONTRACTION = np.array([0.01, 0.25, np.inf])
"""For each strategy, the largest ratio of one correction to the last that is tolerated."""


@bundle
class Implicit(NamedTuple):
    """An implicit tableau, and the arrays that its stage equations are solved in."""

    a: Floats
    b: Floats
    c: Floats
    d: Floats
    """y_new = y + Σ d·z, which keeps stiff slopes out of the result; empty if no d does that."""
    z: Floats
    """Each stage's state less the starting state."""
    initial_guess: Floats
    """The value of z that the iteration starts from. It is zero between steps."""
    k: Floats
    jacobians: Jacobians
    system: System


@inline
def _load_stage(work: Workspace, rk: Implicit, base: Floats, h: float, s: int) -> float:
    """Put stage s in `work.stage` and return its time."""
    for i in range(len(base)):
        work.stage[i] = base[i] + rk.z[s, i]
    return work.run.clock.t + rk.c[s] * h


@inner
def _linearise(work: Workspace, rk: Implicit, base: Floats, h: float) -> None:
    """Evaluate the Jacobian at each stage, and factor the Newton matrix."""
    for r in range(len(rk.b)):
        linearise(work, rk.jacobians, r, _load_stage(work, rk, base, h, r), work.stage)
    factor(rk.system, rk.jacobians, 1.0, h)
    work.run.memory.factored_h = h


@inline
def _iterate(work: Workspace, rk: Implicit, base: Floats, h: float) -> float:
    """Improve the stages once, and return the relative size of the correction."""
    n, stages = len(base), len(rk.b)
    for s in range(stages):
        rhs(work, _load_stage(work, rk, base, h, s), work.stage, rk.k[s])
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
def _converges(work: Workspace, rk: Implicit, base: Floats, h: float, strategy: np.int64) -> bool:
    """Iterate from the initial guess while the corrections shrink as fast as `strategy` demands.

    Return whether they reached round-off.
    """
    for s in range(len(rk.b)):
        copy(rk.initial_guess[s], rk.z[s])
    previous_size = math.inf
    for count in range(MAX_NEWTON_ITERATIONS):
        if strategy != OLD_FACTORS and previous_size > 1e-8:
            _linearise(work, rk, base, h)
        size = _iterate(work, rk, base, h)
        ratio = size / previous_size
        if size <= EPSILON or (count > 0 and size * ratio <= EPSILON / 8):
            return True
        if ratio > 0.25 and size <= (1e-11 if strategy == OLD_FACTORS else 1e-8):
            return True  # the corrections have stalled at round-off
        if size == math.inf or (size > 1e-11 and ratio > _MAX_CONTRACTION[strategy]):
            return False
        previous_size = size
    return False


@inner
def _clear_guess(rk: Implicit) -> None:
    for s in range(len(rk.b)):
        for i in range(rk.z.shape[1]):
            rk.initial_guess[s, i] = 0.0


@inner
def _solve_by_continuation(work: Workspace, rk: Implicit, base: Floats) -> bool:
    """Solve by Newton's method, with continuation in the step size where it converges slowly.

    A long step's equations have several roots. The method's own is the one that is joined to the
    starting state, and the others give such things as negative concentrations. Return whether
    a root was found.
    """
    reached, increment = 0.0, 1.0
    while reached < 1 and increment > max(1e-3 * reached, 1e-30):
        fraction = min(reached + increment, 1.0)
        if _converges(work, rk, base, fraction * work.run.clock.h, NEWTON):
            reached, increment = fraction, 2 * increment
            for s in range(len(rk.b)):
                copy(rk.z[s], rk.initial_guess[s])
        else:
            increment = (fraction - reached) / 4
    _clear_guess(rk)
    return reached == 1 or _converges(work, rk, base, work.run.clock.h, ANY_ROOT)


@inner
def solve_step(work: Workspace, rk: Implicit, base: Floats) -> bool:
    """Take a step from `base` into `work.y_new`, or end the run and return False."""
    clock = work.run.clock
    solved = work.run.memory.factored_h == clock.h and _converges(
        work, rk, base, clock.h, OLD_FACTORS
    )
    if not (solved or _solve_by_continuation(work, rk, base)):
        work.run.ending.code = Ending.NO_CONVERGENCE
        return False
    if len(rk.d):
        combine(base, 1.0, rk.d, rk.z, len(rk.d), work.y_new)
    else:
        for s in range(len(rk.b)):
            rhs(work, _load_stage(work, rk, base, clock.h, s), work.stage, rk.k[s])
        combine(base, clock.h, rk.b, rk.k, len(rk.b), work.y_new)
    return True


@unrolled_entry
def march(work: Workspace, events: Events, rk: Implicit) -> None:
    """Take steps until the run ends or pauses."""
    while prepare_step(work):
        plan_fixed_step(work.run.clock)
        if solve_step(work, rk, work.y):
            if work.run.output.wants_dense:
                hermite(work)
            finish_step(work, events)
