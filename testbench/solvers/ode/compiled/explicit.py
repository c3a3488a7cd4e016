"""Explicit Runge–Kutta methods, with fixed or adaptive steps."""

from typing import NamedTuple

from testbench.base.arrays import Floats
from testbench.base.bundles import bundle
from testbench.solvers.ode.compiled.control import accepts, error_norm, first_size
from testbench.solvers.ode.compiled.events import finish
from testbench.solvers.ode.compiled.primitives import (
    call,
    combine,
    copy,
    entry,
    hermite,
    inline,
    inner,
    rhs,
    weighted,
)
from testbench.solvers.ode.compiled.state import Events, Work
from testbench.solvers.ode.compiled.timeline import adaptive_step, fixed_step, ready, sprint


@bundle
class Explicit(NamedTuple):
    a: Floats
    b: Floats
    c: Floats
    errors: Floats
    dense: Floats
    stages: int
    """Those that a step needs; the rest are for the interpolant."""
    last_is_end: bool
    room: Floats
    """What a kernel works on: h, then the three below, which are parts of it."""
    k: Floats
    estimates: Floats
    """Of the error."""
    result: Floats


@inline
def _stages(w: Work, rk: Explicit, first: int, last: int) -> None:
    c = w.run.clock
    for s in range(first, last):
        combine(w.y, c.h, rk.a[s], rk.k, s, w.stage)
        rhs(w, c.t + rk.c[s] * c.h, w.stage, rk.k[s])


@inline
def step(w: Work, rk: Explicit) -> None:
    c, first = w.run.clock, 1 if rk.c[0] == 0 else 0
    copy(w.f, rk.k[0])
    if w.run.functions.kernel:
        rk.room[0] = c.h
        call(w.run.functions.kernel, c.t, w.y, w.p, rk.room)
        w.run.counts.evaluations += rk.stages - first
        copy(rk.result, w.y_new)
    else:
        _stages(w, rk, first, rk.stages)
        combine(w.y, c.h, rk.b, rk.k, rk.stages, w.y_new)
        for row in range(0 if c.dt > 0 else len(rk.errors)):
            for i in range(len(w.y)):
                rk.estimates[row, i] = weighted(c.h, rk.errors[row], rk.k, rk.stages, i)
    if rk.last_is_end:
        copy(rk.k[rk.stages - 1], w.f_new)
        w.run.memory.f_new_known = True


@inner
def _interpolant(w: Work, rk: Explicit) -> None:
    hermite(w)
    _stages(w, rk, rk.stages, len(rk.b))
    for row in range(len(rk.dense)):
        for i in range(len(w.y)):
            w.dense[3 + row, i] = weighted(w.run.clock.h, rk.dense[row], rk.k, len(rk.b), i)
    w.run.output.terms += len(rk.dense)


@entry
def march(w: Work, events: Events, rk: Explicit) -> None:
    c = w.run.clock
    while ready(w):
        if c.dt > 0:
            if w.run.functions.sprint:
                sprint(w, rk.stages - rk.last_is_end)
            fixed_step(c)
        else:
            if c.size == 0:
                c.size = first_size(w)
            if not adaptive_step(w.run):
                return
        step(w, rk)
        if c.dt > 0 or accepts(w.run, error_norm(w, w.y, w.y_new, rk.estimates)):
            if w.run.output.wants_dense:
                _interpolant(w, rk)
            finish(w, events)
