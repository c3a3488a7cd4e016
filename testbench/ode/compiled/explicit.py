"""Explicit Runge–Kutta methods, with fixed or adaptive steps."""

import math
from typing import NamedTuple

from testbench.base.arrays import Floats
from testbench.ode.compiled.basics import combine, copy, entry, hermite, inline, inner, slope
from testbench.ode.compiled.control import accepts, allowed, first_size
from testbench.ode.compiled.events import finish
from testbench.ode.compiled.state import Events, Work
from testbench.ode.compiled.timeline import adaptive_step, fixed_step, ready


class Explicit(NamedTuple):
    a: Floats
    b: Floats
    c: Floats
    errors: Floats
    dense: Floats
    stages: int
    """Those that a step needs; the rest are for the interpolant."""
    last_is_end: bool
    """Whether the last stage is the slope at the end of the step (FSAL)."""
    k: Floats


@inline
def _stages(w: Work, rk: Explicit, first: int, last: int) -> None:
    c = w.clock
    for s in range(first, last):
        combine(w.y, c.h, rk.a[s], rk.k, s, w.stage)
        slope(w, c.t + rk.c[s] * c.h, w.stage, rk.k[s])


@inline
def step(w: Work, rk: Explicit) -> None:
    c = w.clock
    copy(w.f, rk.k[0])
    _stages(w, rk, 1 if rk.c[0] == 0 else 0, rk.stages)
    if rk.last_is_end:
        copy(w.stage, w.y_new)
        copy(rk.k[rk.stages - 1], w.f_new)
        c.f_new_known = True
    else:
        combine(w.y, c.h, rk.b, rk.k, rk.stages, w.y_new)


@inline
def _error(w: Work, rk: Explicit) -> float:
    c, n = w.clock, len(w.y)
    first = second = largest = 0.0
    for i in range(n):
        scale = allowed(c, w.y[i], w.y_new[i])
        for row in range(len(rk.errors)):
            total = 0.0
            for s in range(rk.stages):
                total += rk.errors[row, s] * rk.k[s, i]
            square = (c.h * total / scale) ** 2
            if row == 0:
                first += square + 0.0 * w.y_new[i]  # NaN if the state overflowed
                largest = max(largest, square)
            else:
                second += square
    if c.matlab:
        return math.sqrt(largest + 0.0 * first)
    return first / math.sqrt((first + 0.01 * second) * n) if first != 0 else 0.0


@inner
def _interpolant(w: Work, rk: Explicit) -> None:
    hermite(w)
    _stages(w, rk, rk.stages, len(rk.b))
    for row in range(len(rk.dense)):
        for i in range(len(w.y)):
            total = 0.0
            for s in range(len(rk.b)):
                total += rk.dense[row, s] * rk.k[s, i]
            w.dense[3 + row, i] = w.clock.h * total
    w.clock.terms += len(rk.dense)


@entry
def march(w: Work, events: Events, rk: Explicit) -> None:
    c = w.clock
    while ready(w):
        if c.dt > 0:
            fixed_step(c)
        else:
            if c.size == 0:
                c.size = first_size(w)
            if not adaptive_step(c):
                return
        step(w, rk)
        if c.dt > 0 or accepts(c, _error(w, rk)):
            if c.wants_dense:
                _interpolant(w, rk)
            finish(w, events)
