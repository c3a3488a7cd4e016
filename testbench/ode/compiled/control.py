"""Choosing the size of adaptive steps."""

import math
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.ode.compiled.basics import inline, inner, slope
from testbench.ode.compiled.state import EPSILON, Work


@inline
def allowed(c: Any, y: float, y_new: float) -> float:
    relative = c.rtol * max(abs(y), abs(y_new))
    return max(relative, c.atol) if c.matlab else relative + c.atol


@inline
def norm(w: Work, values: Floats, y_new: Floats) -> float:
    """The root mean square of `values`, in units of the tolerance."""
    total = 0.0
    for i in range(len(values)):
        total += (values[i] / allowed(w.clock, w.y[i], y_new[i])) ** 2
    return math.sqrt(total / len(values))


@inline
def error_norm(c: Any, y: Floats, y_new: Floats, estimates: Floats) -> float:
    """The square of a step's error, in units of the tolerance; NaN if the state overflowed."""
    first = second = largest = 0.0
    for i in range(len(y)):
        weight = 1 / allowed(c, y[i], y_new[i])
        square = (estimates[0, i] * weight) ** 2
        first += square + 0.0 * y_new[i]
        largest = max(largest, square)
        if len(estimates) > 1:
            second += (estimates[1, i] * weight) ** 2
    if c.matlab:
        return largest + 0.0 * first
    if second > 0:
        first *= first / (first + 0.01 * second)
    return first * (1 / len(y))


@inner
def first_size(w: Work) -> float:
    """After Hairer, Nørsett and Wanner, section II.4, or by ode45's rule."""
    c = w.clock
    room, least = abs(c.limit - c.t), max(100 * EPSILON * abs(c.t), 1e-200)
    if c.matlab:
        fastest = 0.0
        for i in range(len(w.y)):
            fastest = max(fastest, abs(w.f[i]) / max(abs(w.y[i]), c.atol / c.rtol))
        return max(min(c.safety * c.rtol**c.exponent / fastest, c.max_step), least)

    size, speed = norm(w, w.y, w.y), norm(w, w.f, w.y)
    trial = min(1e-6 if min(size, speed) < 1e-5 else 0.01 * size / speed, room)
    for i in range(len(w.y)):
        w.stage[i] = w.y[i] + c.direction * trial * w.f[i]
    slope(w, c.t + c.direction * trial, w.stage, w.f_new)
    for i in range(len(w.y)):
        w.stage[i] = w.f_new[i] - w.f[i]
    bend = norm(w, w.stage, w.y) / trial
    change = bend if bend > speed else speed
    guess = max(1e-6, trial * 1e-3) if change <= 1e-15 else (0.01 / change) ** c.exponent
    return max(min(100 * trial, guess), least)


@inline
def accepts(c: Any, squared_error: float) -> bool:
    """Judge a step by its error, and set the size of the next."""
    # The next step waits for this power, and single precision is plenty for a step size.
    factor = c.safety * np.float32(squared_error) ** np.float32(-0.5 * c.exponent)
    if squared_error <= 1:
        c.size = abs(c.h) * min(factor, 1.0 if c.rejections else c.most_growth)
        c.rejections = 0
        return True
    if c.matlab and c.rejections:
        factor = 0.5
    reject(c, factor if factor > c.most_shrinkage else c.most_shrinkage)
    return False


@inline
def reject(c: Any, factor: float) -> None:
    c.size = abs(c.h) * factor
    c.rejections += 1
    c.rejected += 1
