"""A fixed step of an implicit Runge–Kutta method. The loop is `multistep.march_implicit`.

The stage equations are solved down to round-off, so that what is measured is the method and not its
solver. Old factors are reused for as long as they converge fast; after that it is Newton's method.
"""

import math
from typing import NamedTuple

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.bundles import bundle
from testbench.solvers.ode.compiled.linear import Jacobians, System, factor, linearise, solve
from testbench.solvers.ode.compiled.mass import WEIGHT, multiply_by_mass, rescale, weighed
from testbench.solvers.ode.compiled.primitives import (
    all_finite,
    cold,
    combine,
    copy,
    hermite,
    inline,
    inner,
    rhs,
)
from testbench.solvers.ode.compiled.state import EPSILON, Ending, Workspace

MAX_NEWTON_ITERATIONS = 100
"""Newton's iteration is given up after this many corrections."""
MAX_SETTLING_ITERATIONS = 6
"""A multiplier that Newton's method can find at all has settled after this many corrections."""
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
    mass_z: Floats
    """The mass matrix times z. For an ODE it is the same array as z."""
    to_dense: Floats
    """With a mass matrix, the matrix that takes z to the coefficients of `Workspace.dense`."""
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
    if work.run.control.has_mass:
        rescale(work, rk.system, rk.jacobians, h)
    work.run.memory.factored_h = h


@inline
def _iterate(work: Workspace, rk: Implicit, base: Floats, h: float) -> float:
    """Improve the stages once, and return the relative size of the correction."""
    n, stages = len(base), len(rk.b)
    for s in range(stages):
        rhs(work, _load_stage(work, rk, base, h, s), work.stage, rk.k[s])
    has_mass = work.run.control.has_mass
    if has_mass:
        multiply_by_mass(rk.jacobians, rk.z, rk.mass_z)
    largest = 1e-300
    for s in range(stages):
        for i in range(n):
            total = 0.0
            for r in range(stages):
                total += rk.a[s, r] * rk.k[r, i]
            rk.system.x[i * stages + s] = h * total - rk.mass_z[s, i]
            largest = max(largest, abs(base[i]))
    solve(rk.system)
    size = 0.0
    for s in range(stages):
        for i in range(n):
            change = rk.system.x[i * stages + s]
            rk.z[s, i] += change
            if has_mass:
                change = weighed(rk.jacobians, i, change)
            scale = abs(base[i]) + abs(rk.z[s, i]) + 1e-4 * largest
            size = max(size, abs(change) / scale) + 0.0 * change
            size = size if size == size else math.inf
    return size


@cold
def _settle_multipliers(work: Workspace, rk: Implicit, base: Floats, h: float) -> None:
    """Take some steps of Newton's method in which every variable counts in full.

    At a high index the first corrections throw a multiplier far off, however short the step is.
    That would look like divergence, or at its small weight like a stall at round-off.
    """
    for _ in range(MAX_SETTLING_ITERATIONS):
        _linearise(work, rk, base, h)
        for i in range(len(base)):
            rk.jacobians.scaling[WEIGHT, i] = 1.0
        if not 1e-3 < _iterate(work, rk, base, h) < math.inf:
            break


@inner
def _converges(work: Workspace, rk: Implicit, base: Floats, h: float, strategy: np.int64) -> bool:
    """Iterate from the initial guess while the corrections shrink as fast as `strategy` demands.

    Return whether they reached round-off.
    """
    for s in range(len(rk.b)):
        copy(rk.initial_guess[s], rk.z[s])
    if work.run.control.index > 1 and strategy != OLD_FACTORS:
        _settle_multipliers(work, rk, base, h)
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


@cold
def _clear_guess(rk: Implicit) -> None:
    for s in range(len(rk.b)):
        for i in range(rk.z.shape[1]):
            rk.initial_guess[s, i] = 0.0


@cold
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


@cold
def _solve_within_domain(work: Workspace, rk: Implicit, base: Floats) -> bool:
    """Start from the present state, and halve any correction that leaves the domain of f.

    A multistep method's `base` can lie outside it, as a negative concentration does.
    """
    n, stages, h = len(base), len(rk.b), work.run.clock.h
    for s in range(stages):
        for i in range(n):
            rk.z[s, i] = work.y[i] - base[i]
    for _ in range(MAX_NEWTON_ITERATIONS):
        _linearise(work, rk, base, h)
        size = _iterate(work, rk, base, h)
        if not 1e-8 < size < math.inf:
            break
        fraction = 1.0
        while fraction > EPSILON and not _stages_are_in_domain(work, rk, base, h):
            fraction /= 2
            for s in range(stages):
                for i in range(n):
                    rk.z[s, i] -= fraction * rk.system.x[i * stages + s]
    return size <= 1e-8


@inline
def _stages_are_in_domain(work: Workspace, rk: Implicit, base: Floats, h: float) -> bool:
    for s in range(len(rk.b)):
        rhs(work, _load_stage(work, rk, base, h, s), work.stage, rk.k[s])
        if not all_finite(rk.k[s]):
            return False
    return True


@inner
def solve_step(work: Workspace, rk: Implicit, base: Floats) -> bool:
    """Take a step from `base` into `work.y_new`, or end the run and return False."""
    clock = work.run.clock
    # At index 3, old factors would turn a multiplier's round-off into a drift of the velocities.
    has_factors = work.run.memory.factored_h == clock.h and work.run.control.index < 3
    solved = has_factors and _converges(work, rk, base, clock.h, OLD_FACTORS)
    solved = solved or _solve_by_continuation(work, rk, base)
    if not (solved or (work.run.control.has_mass and _solve_within_domain(work, rk, base))):
        work.run.ending.code = Ending.NO_CONVERGENCE
        return False
    if len(rk.d):
        combine(base, 1.0, rk.d, rk.z, len(rk.d), work.y_new)
    else:
        for s in range(len(rk.b)):
            rhs(work, _load_stage(work, rk, base, clock.h, s), work.stage, rk.k[s])
        combine(base, clock.h, rk.b, rk.k, len(rk.b), work.y_new)
    return True


@inner
def fill_interpolant(work: Workspace, rk: Implicit, base: Floats) -> None:
    """Fill in `work.dense`. With a mass matrix f is no slope, so it goes through the stages."""
    if not work.run.control.has_mass:
        hermite(work)
        return
    for j in range(len(rk.b)):
        for i in range(len(base)):
            work.dense[j, i] = 0.0
            for s in range(len(rk.b)):
                work.dense[j, i] += rk.to_dense[j, s] * (base[i] - work.y[i] + rk.z[s, i])
    work.run.output.terms = len(rk.b)
