"""The choice of the size of adaptive steps."""

import math

import numpy as np

from testbench.base.arrays import Floats
from testbench.solvers.ode.compiled.primitives import inline, inner, rhs, squared
from testbench.solvers.ode.compiled.state import EPSILON, Record, Workspace


@inline
def allowed_error(control: Record, y: float, y_new: float, weight: float) -> float:
    """Return the error allowed in one state: atol + rtol·|y|, or for ode45 the larger term."""
    relative, absolute = control.rtol * max(abs(y), abs(y_new)), control.atol * weight
    return max(relative, absolute) if control.ode45_rules else relative + absolute


@inline
def scaled_norm(work: Workspace, values: Floats, y_new: Floats) -> float:
    """Return the root mean square of `values`, in units of the tolerance."""
    total = 0.0
    for i in range(len(values)):
        allowed = allowed_error(work.run.control, work.y[i], y_new[i], work.weights[i])
        total += squared(values[i] / allowed)
    return math.sqrt(total / len(values))


@inline
def squared_error_norm(work: Workspace, y: Floats, y_new: Floats, estimates: Floats) -> float:
    """Return the square of a step's error, in units of the tolerance; NaN if the state overflowed.

    The norm is the root mean square, or for ode45 the maximum. Two estimates are combined as in
    DOP853: e₁⁴/(e₁² + 0.01·e₂²).
    """
    control = work.run.control
    first_sum = second_sum = largest = 0.0
    for i in range(len(y)):
        weight = 1 / allowed_error(control, y[i], y_new[i], work.weights[i])
        square = squared(estimates[0, i] * weight)
        first_sum += square + 0.0 * y_new[i]
        largest = max(largest, square)
        if len(estimates) > 1:
            second_sum += squared(estimates[1, i] * weight)
    if control.ode45_rules:
        return largest + 0.0 * first_sum
    if second_sum > 0:
        first_sum *= first_sum / (first_sum + 0.01 * second_sum)
    return first_sum * (1 / len(y))


@inner
def initial_step_size(work: Workspace) -> float:
    """Return the size of the first step: Hairer, Nørsett and Wanner's (section II.4) or ode45's."""
    clock, control = work.run.clock, work.run.control
    remaining = abs(clock.limit - clock.t)
    min_step = max(100 * EPSILON * abs(clock.t), 1e-200)
    if control.ode45_rules:
        max_rate = 0.0
        for i in range(len(work.y)):
            scale = max(abs(work.y[i]), control.atol / control.rtol)
            max_rate = max(max_rate, abs(work.f[i]) / scale)
        h = control.safety_factor * control.rtol**control.exponent / max_rate
        return max(min(h, control.max_step), min_step)

    y_norm, f_norm = scaled_norm(work, work.y, work.y), scaled_norm(work, work.f, work.y)
    euler_h = min(1e-6 if min(y_norm, f_norm) < 1e-5 else 0.01 * y_norm / f_norm, remaining)
    for i in range(len(work.y)):
        work.stage[i] = work.y[i] + clock.direction * euler_h * work.f[i]
    rhs(work, clock.t + clock.direction * euler_h, work.stage, work.f_new)
    for i in range(len(work.y)):
        work.stage[i] = work.f_new[i] - work.f[i]
    second_derivative = scaled_norm(work, work.stage, work.y) / euler_h
    largest = second_derivative if second_derivative > f_norm else f_norm
    guess = max(1e-6, euler_h * 1e-3) if largest <= 1e-15 else (0.01 / largest) ** control.exponent
    return max(min(100 * euler_h, guess), min_step)


@inline
def control_step(run: Record, squared_error: float) -> bool:
    """Return whether a step with this error is accepted, and set the size of the next step."""
    clock, control = run.clock, run.control
    # The next step waits for this power, and single precision is plenty for a step size.
    factor = control.safety_factor * np.float32(squared_error) ** np.float32(
        -0.5 * control.exponent
    )
    if squared_error <= 1:
        if control.ode45_rules and clock.rejections:  # ode45 keeps a step that it had to search for
            factor = 1.0
        max_factor = 1.0 if clock.rejections else control.max_step_factor
        clock.proposed_size = abs(clock.h) * min(factor, max_factor)
        clock.rejections = 0
        return True
    if control.ode45_rules and clock.rejections:
        factor = 0.5
    reject(run, factor if factor > control.min_step_factor else control.min_step_factor)
    return False


@inline
def reject(run: Record, factor: float) -> None:
    """Count the step as rejected, and multiply its size by `factor` for the next attempt."""
    clock = run.clock
    clock.proposed_size = abs(clock.h) * factor
    clock.rejections += 1
    run.counts.rejected += 1
