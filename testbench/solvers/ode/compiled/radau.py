"""Three-stage Radau IIA with adaptive steps, after Hairer and Wanner, section IV.8.

In the eigenvectors of the tableau, the Newton system falls apart into a real and a complex one,
each of the size of the problem.
"""

import math
from typing import NamedTuple

from testbench.base.arrays import Complexes, Floats
from testbench.base.bundles import bundle
from testbench.solvers.ode.compiled.control import (
    allowed_error,
    initial_step_size,
    reject,
    scaled_norm,
)
from testbench.solvers.ode.compiled.events import finish_step
from testbench.solvers.ode.compiled.linear import Jacobians, System, factor, linearise, solve
from testbench.solvers.ode.compiled.mass import multiply_by_mass, rescale, weighed
from testbench.solvers.ode.compiled.primitives import (
    all_finite,
    end_rhs,
    inline,
    inner,
    rhs,
    squared,
    unrolled_entry,
)
from testbench.solvers.ode.compiled.state import EPSILON, Events, Record, Workspace
from testbench.solvers.ode.compiled.timeline import plan_adaptive_step, prepare_step

MAX_NEWTON_ITERATIONS = 7
"""A step whose simplified Newton iteration would need more than this is rejected."""


@bundle
class Radau(NamedTuple):
    """The transformed tableau, and the arrays that its steps work in."""

    c: Floats
    real_root: float
    """The real eigenvalue of the inverse of the tableau."""
    complex_root: complex
    """One of its pair of complex eigenvalues."""
    to_modes: Complexes
    """Rows that take the stages to the real and to the complex mode."""
    from_modes: Complexes
    errors: Floats
    """The weights of z in the error estimate."""
    to_dense: Floats
    """The matrix that takes z to the coefficients of `Workspace.dense`."""
    z: Floats
    """Each stage's state less the starting state."""
    mass_z: Floats
    """The mass matrix times z. For an ODE it is the same array as z."""
    k: Floats
    jacobians: Jacobians
    real: System
    paired: System


@inner
def _factor(work: Workspace, radau: Radau) -> None:
    """Factor both systems for this step size, with a new Jacobian if one is due."""
    clock = work.run.clock
    if work.run.memory.factored_h == 0 and not work.run.memory.jacobian_fresh:
        linearise(work, radau.jacobians, 0, clock.t, work.y)
        work.run.memory.jacobian_fresh = True
    factor(radau.real, radau.jacobians, radau.real_root / clock.h, 1.0)
    factor(radau.paired, radau.jacobians, radau.complex_root / clock.h, 1.0)
    if work.run.control.has_mass:
        rescale(work, radau.real, radau.jacobians, 1.0)
    work.run.memory.factored_h = clock.h


@inline
def _predict(work: Workspace, radau: Radau) -> None:
    """Start the stages on the last step's polynomial, carried forward."""
    clock, dense = work.run.clock, work.dense
    for s in range(3):
        theta = 1 + radau.c[s] * abs(clock.h) / work.run.memory.last_h
        for i in range(len(work.y)):
            ahead = (
                theta * (dense[0, i] + (1 - theta) * (dense[1, i] + theta * dense[2, i]))
                - dense[0, i]
            )
            radau.z[s, i] = ahead if work.run.memory.steps_since_restart > 0 else 0.0


@inline
def _iterate(work: Workspace, radau: Radau) -> float:
    """Improve the stages once. Return the size of the correction, in units of the tolerance."""
    clock, n = work.run.clock, len(work.y)
    for s in range(3):
        for i in range(n):
            work.stage[i] = work.y[i] + radau.z[s, i]
        rhs(work, clock.t + radau.c[s] * clock.h, work.stage, radau.k[s])
    has_mass = work.run.control.has_mass
    if has_mass:
        multiply_by_mass(radau.jacobians, radau.z, radau.mass_z)
    real_rate, paired_rate = radau.real_root / clock.h, radau.complex_root * (1 / clock.h)
    for i in range(n):
        radau.real.x[i] = radau.paired.x[i] = 0.0
        for s in range(3):
            radau.real.x[i] += radau.to_modes[0, s].real * (
                radau.k[s, i] - real_rate * radau.mass_z[s, i]
            )
            radau.paired.x[i] += radau.to_modes[1, s] * (
                radau.k[s, i] - paired_rate * radau.mass_z[s, i]
            )
    solve(radau.real)
    solve(radau.paired)
    total = 0.0
    for i in range(n):
        weight = 1 / allowed_error(work.run.control, work.y[i], work.stage[i], work.weights[i])
        for s in range(3):
            change = (
                radau.from_modes[0, s].real * radau.real.x[i]
                + (radau.from_modes[1, s] * radau.paired.x[i]).real
            )
            radau.z[s, i] += change
            if has_mass:
                change = weighed(radau.jacobians, i, change)
            total += squared(change * weight)
    return math.sqrt(total / (3 * n))


@inline
def _newton(work: Workspace, radau: Radau) -> tuple[int, float]:
    """Iterate, and return the count (0 if convergence is too slow) and the last contraction."""
    rtol = work.run.control.rtol
    tolerance = max(10 * EPSILON / rtol, min(0.03, math.sqrt(rtol)))
    previous_size = math.nan
    for count in range(1, MAX_NEWTON_ITERATIONS + 1):
        size = _iterate(work, radau)
        contraction = size / previous_size
        if size <= EPSILON / rtol or (
            contraction < 1 and size * contraction / (1 - contraction) < tolerance
        ):
            return count, contraction
        iterations_left = MAX_NEWTON_ITERATIONS + 1 - count
        hopeless = (
            contraction >= 1 or size * contraction**iterations_left / (1 - contraction) > tolerance
        )
        if hopeless or not math.isfinite(size):
            break
        previous_size = size
    return 0, math.nan


@inline
def _filtered_error(work: Workspace, radau: Radau, f: Floats) -> float:
    """Return the norm of the error estimate, with its stiff parts damped by the real system."""
    for i in range(len(work.y)):
        defect = (
            radau.errors[0] * radau.mass_z[0, i]
            + radau.errors[1] * radau.mass_z[1, i]
            + radau.errors[2] * radau.mass_z[2, i]
        )
        radau.real.x[i] = f[i] + defect / work.run.clock.h
    solve(radau.real)
    if not work.run.control.has_mass:
        return scaled_norm(work, radau.real.x, work.y_new)
    for i in range(len(work.y)):
        work.stage[i] = weighed(radau.jacobians, i, radau.real.x[i])
    return scaled_norm(work, work.stage, work.y_new)


@inline
def _error(work: Workspace, radau: Radau) -> float:
    """Write the new state, and return its error in units of the tolerance."""
    clock = work.run.clock
    for i in range(len(work.y)):
        work.y_new[i] = work.y[i] + radau.z[2, i]
    if work.run.control.has_mass:
        multiply_by_mass(radau.jacobians, radau.z, radau.mass_z)
    error = _filtered_error(work, radau, work.f)
    # A second pass damps the very stiff parts.
    if error > 1 and (clock.rejections or work.run.memory.steps_since_restart == 0):
        for i in range(len(work.y)):
            work.stage[i] = work.y[i] + radau.real.x[i]
        rhs(work, clock.t, work.stage, work.f_new)
        error = _filtered_error(work, radau, work.f_new)
    if work.run.control.has_mass and error <= 1:
        end_rhs(work)
        if not all_finite(work.f_new):  # the step has left the domain of f, so it is taken again
            return math.inf
    return error


@inline
def _attempt(work: Workspace, radau: Radau) -> bool:
    """Try the planned step, set the size of the next, and return whether this one is accepted."""
    clock, control, memory = work.run.clock, work.run.control, work.run.memory
    if abs(clock.h - memory.factored_h) > 1e-6 * abs(clock.h):
        _factor(work, radau)
    _predict(work, radau)
    iterations, contraction = _newton(work, radau)
    if iterations == 0:
        reject(work.run, 0.5 if memory.jacobian_fresh else 1.0)
        memory.factored_h = 0.0
        return False

    error = _error(work, radau)
    safety = (
        control.safety_factor
        * (2 * MAX_NEWTON_ITERATIONS + 1)
        / (2 * MAX_NEWTON_ITERATIONS + iterations)
    )
    growth = safety * error**-control.exponent
    if not error <= 1:
        reject(work.run, growth if growth > control.min_step_factor else control.min_step_factor)
        return False
    if memory.steps_since_restart > 0:  # Gustafsson's controller heeds the trend of the error
        trend = abs(clock.h) / memory.last_h * (memory.last_error / error) ** control.exponent
        growth *= min(1.0, trend)
    max_factor = 1.0 if clock.rejections else control.max_step_factor
    growth = min(max(growth, control.min_step_factor), max_factor)
    # At a high index, old factors would turn a multiplier's error into a drift of the velocities.
    if (iterations > 2 and contraction > 1e-3) or control.index > 1:
        memory.factored_h = 0.0
    elif 1 <= growth < 1.2:  # not worth new factors
        growth = 1.0
    clock.proposed_size = abs(clock.h) * growth
    clock.rejections = 0
    memory.last_h = abs(clock.h)
    memory.last_error = max(error, 0.01)
    memory.jacobian_fresh = False
    return True


@inline
def _avoid_short_steps(run: Record) -> None:
    """Start with a long step, and leave no sliver at the end: a high index magnifies round-off."""
    clock = run.clock
    if clock.proposed_size == 0:
        clock.proposed_size = abs(clock.end - clock.start) * run.control.rtol**run.control.exponent
    size, remaining = min(clock.proposed_size, run.control.max_step), abs(clock.limit - clock.t)
    if size < remaining < 2 * size:
        clock.proposed_size = remaining / 2


@unrolled_entry
def march(work: Workspace, events: Events, radau: Radau) -> None:
    """Take steps until the run ends or pauses."""
    clock = work.run.clock
    while prepare_step(work):
        if work.run.control.index > 1:
            _avoid_short_steps(work.run)
        elif clock.proposed_size == 0:
            clock.proposed_size = initial_step_size(work)
        if plan_adaptive_step(work.run) and _attempt(work, radau):
            for i in range(len(work.y)):
                for j in range(3):
                    row = radau.to_dense[j]
                    work.dense[j, i] = (
                        row[0] * radau.z[0, i] + row[1] * radau.z[1, i] + row[2] * radau.z[2, i]
                    )
            work.run.output.terms = 3
            finish_step(work, events)
