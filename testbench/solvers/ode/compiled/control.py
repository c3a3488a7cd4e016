"""Choosing the size of adaptive steps."""

import math
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.solvers.ode.compiled.primitives import inline, inner, rhs
from testbench.solvers.ode.compiled.state import EPSILON, Work


@inline
def allowed(control: Any, y: float, y_new: float, weight: float) -> float:
    relative, absolute = control.rtol * max(abs(y), abs(y_new)), control.atol * weight
    return max(relative, absolute) if control.matlab else relative + absolute


@inline
def norm(w: Work, values: Floats, y_new: Floats) -> float:
    """The root mean square of `values`, in units of the tolerance."""
    total = 0.0
    for i in range(len(values)):
        total += (values[i] / allowed(w.run.control, w.y[i], y_new[i], w.weights[i])) ** 2
    return math.sqrt(total / len(values))


@inline
def error_norm(w: Work, y: Floats, y_new: Floats, estimates: Floats) -> float:
    """The square of a step's error, in units of the tolerance; NaN if the state overflowed."""
    control = w.run.control
    first = second = largest = 0.0
    for i in range(len(y)):
        weight = 1 / allowed(control, y[i], y_new[i], w.weights[i])
        square = (estimates[0, i] * weight) ** 2
        first += square + 0.0 * y_new[i]
        largest = max(largest, square)
        if len(estimates) > 1:
            second += (estimates[1, i] * weight) ** 2
    if control.matlab:
        return largest + 0.0 * first
    if second > 0:
        first *= first / (first + 0.01 * second)
    return first * (1 / len(y))


@inner
def first_size(w: Work) -> float:
    """After Hairer, Nørsett and Wanner, section II.4, or by ode45's rule."""
    c = w.run.clock
    room, least = abs(c.limit - c.t), max(100 * EPSILON * abs(c.t), 1e-200)
    if w.run.control.matlab:
        fastest = 0.0
        for i in range(len(w.y)):
            fastest = max(
                fastest, abs(w.f[i]) / max(abs(w.y[i]), w.run.control.atol / w.run.control.rtol)
            )
        return max(
            min(
                w.run.control.safety * w.run.control.rtol**w.run.control.exponent / fastest,
                w.run.control.max_step,
            ),
            least,
        )

    size, speed = norm(w, w.y, w.y), norm(w, w.f, w.y)
    trial = min(1e-6 if min(size, speed) < 1e-5 else 0.01 * size / speed, room)
    for i in range(len(w.y)):
        w.stage[i] = w.y[i] + c.direction * trial * w.f[i]
    rhs(w, c.t + c.direction * trial, w.stage, w.f_new)
    for i in range(len(w.y)):
        w.stage[i] = w.f_new[i] - w.f[i]
    bend = norm(w, w.stage, w.y) / trial
    change = bend if bend > speed else speed
    guess = (
        max(1e-6, trial * 1e-3) if change <= 1e-15 else (0.01 / change) ** w.run.control.exponent
    )
    return max(min(100 * trial, guess), least)


@inline
def accepts(run: Any, squared_error: float) -> bool:
    """Judge a step by its error, and set the size of the next."""
    c, control = run.clock, run.control
    # The next step waits for this power, and single precision is plenty for a step size.
    factor = control.safety * np.float32(squared_error) ** np.float32(-0.5 * control.exponent)
    if squared_error <= 1:
        if control.matlab and c.rejections:  # ode45 keeps a step that it had to search for
            factor = 1.0
        c.size = abs(c.h) * min(factor, 1.0 if c.rejections else control.most_growth)
        c.rejections = 0
        return True
    if control.matlab and c.rejections:
        factor = 0.5
    reject(run, factor if factor > control.most_shrinkage else control.most_shrinkage)
    return False


@inline
def reject(run: Any, factor: float) -> None:
    c = run.clock
    c.size = abs(c.h) * factor
    c.rejections += 1
    run.counts.rejected += 1
