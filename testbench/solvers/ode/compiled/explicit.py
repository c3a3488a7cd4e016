"""Explicit Runge–Kutta methods, with fixed or adaptive steps."""

from typing import NamedTuple

from testbench.base.arrays import Floats
from testbench.base.bundles import bundle
from testbench.solvers.ode.compiled.control import (
    control_step,
    initial_step_size,
    squared_error_norm,
)
from testbench.solvers.ode.compiled.events import finish_step
from testbench.solvers.ode.compiled.primitives import (
    call,
    combine,
    copy,
    entry,
    hermite,
    inline,
    inner,
    rhs,
    weighted_sum,
)
from testbench.solvers.ode.compiled.state import Events, Workspace
from testbench.solvers.ode.compiled.timeline import (
    plan_adaptive_step,
    plan_fixed_step,
    prepare_step,
    take_fused_steps,
)


@bundle
class Explicit(NamedTuple):
    """An explicit tableau, and the arrays that its steps work in."""

    a: Floats
    b: Floats
    c: Floats
    errors: Floats
    """The weights of each error estimate, a row each."""
    dense: Floats
    """The weights of each term of the interpolant beyond the cubic, a row each."""
    stages: int
    """How many stages a step needs. Any others are for the interpolant."""
    fsal: bool
    """First same as last: the last stage is the slope at the end of the step."""
    buffer: Floats
    """What a specialised kernel works on: h, then the three arrays below, which are parts of it."""
    k: Floats
    estimates: Floats
    """Each estimate of the step's error, a row each."""
    result: Floats


@inline
def _stages(work: Workspace, rk: Explicit, first: int, last: int) -> None:
    """Evaluate the stages from `first` up to, but not including, `last`."""
    clock = work.run.clock
    for s in range(first, last):
        combine(work.y, clock.h, rk.a[s], rk.k, s, work.stage)
        rhs(work, clock.t + rk.c[s] * clock.h, work.stage, rk.k[s])


@inline
def step(work: Workspace, rk: Explicit) -> None:
    """Take one step into `work.y_new`, with its error estimates if the run is adaptive."""
    clock = work.run.clock
    first = 1 if rk.c[0] == 0 else 0  # a stage at the start of the step is already known
    copy(work.f, rk.k[0])
    if work.run.functions.kernel:
        rk.buffer[0] = clock.h
        call(work.run.functions.kernel, clock.t, work.y, work.p, rk.buffer)
        work.run.counts.evaluations += rk.stages - first
        copy(rk.result, work.y_new)
    else:
        _stages(work, rk, first, rk.stages)
        combine(work.y, clock.h, rk.b, rk.k, rk.stages, work.y_new)
        for row in range(0 if clock.dt > 0 else len(rk.errors)):
            for i in range(len(work.y)):
                rk.estimates[row, i] = weighted_sum(clock.h, rk.errors[row], rk.k, rk.stages, i)
    if rk.fsal:
        copy(rk.k[rk.stages - 1], work.f_new)
        work.run.memory.f_new_known = True


@inner
def _interpolant(work: Workspace, rk: Explicit) -> None:
    """Fill in `work.dense`: the Hermite cubic, and the method's own further terms."""
    hermite(work)
    _stages(work, rk, rk.stages, len(rk.b))
    for row in range(len(rk.dense)):
        for i in range(len(work.y)):
            work.dense[3 + row, i] = weighted_sum(
                work.run.clock.h, rk.dense[row], rk.k, len(rk.b), i
            )
    work.run.output.terms += len(rk.dense)


@entry
def march(work: Workspace, events: Events, rk: Explicit) -> None:
    """Take steps until the run ends or pauses."""
    clock = work.run.clock
    while prepare_step(work):
        if clock.dt > 0:
            if work.run.functions.fused_steps:
                take_fused_steps(work, rk.stages - rk.fsal)
            plan_fixed_step(clock)
        else:
            if clock.proposed_size == 0:
                clock.proposed_size = initial_step_size(work)
            if not plan_adaptive_step(work.run):
                return
        step(work, rk)
        if clock.dt > 0 or control_step(
            work.run, squared_error_norm(work, work.y, work.y_new, rk.estimates)
        ):
            if work.run.output.wants_dense:
                _interpolant(work, rk)
            finish_step(work, events)
