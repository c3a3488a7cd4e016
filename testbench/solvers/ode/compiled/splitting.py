"""Symplectic splitting methods, which alternate kicks and drifts."""

from typing import NamedTuple

from testbench.base.arrays import Floats, Ints
from testbench.base.bundles import bundle
from testbench.solvers.ode.compiled.events import finish_step
from testbench.solvers.ode.compiled.primitives import copy, entry, hermite, inline, rhs
from testbench.solvers.ode.compiled.state import Events, Workspace
from testbench.solvers.ode.compiled.timeline import plan_fixed_step, prepare_step, take_fused_steps


@bundle
class Split(NamedTuple):
    """A splitting's coefficients, and how the case's states pair up."""

    kicks: Floats
    drifts: Floats
    velocity_of: Ints
    """For a position, the index of its velocity; for any other state, -1."""
    fsal: bool
    """Whether the last kick's forces are still right after it, and the next step can use them."""


@inline
def _step(work: Workspace, split: Split) -> None:
    """Take one step into `work.y_new`."""
    clock, y, f = work.run.clock, work.y_new, work.f_new
    copy(work.y, y)
    copy(work.f, f)
    elapsed = 0.0
    for s in range(len(split.kicks)):
        if s > 0:
            rhs(work, clock.t + elapsed * clock.h, y, f)
        for i in range(len(y)):
            if split.velocity_of[i] < 0:
                y[i] += split.kicks[s] * clock.h * f[i]
        for i in range(len(y)):
            if split.velocity_of[i] >= 0:
                f[i] = y[split.velocity_of[i]]
                y[i] += split.drifts[s] * clock.h * f[i]
        elapsed += split.drifts[s]
    work.run.memory.f_new_known = split.fsal


@entry
def march(work: Workspace, events: Events, split: Split) -> None:
    """Take steps until the run ends or pauses."""
    while prepare_step(work):
        if work.run.functions.fused_steps:
            take_fused_steps(work, len(split.kicks) - split.fsal)
        plan_fixed_step(work.run.clock)
        _step(work, split)
        if work.run.output.wants_dense:
            hermite(work)
        finish_step(work, events)
