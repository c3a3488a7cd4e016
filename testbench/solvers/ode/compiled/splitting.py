"""Symplectic methods: kicks and drifts in turn."""

from typing import NamedTuple

from testbench.base.arrays import Floats, Ints
from testbench.base.bundles import bundle
from testbench.solvers.ode.compiled.events import finish
from testbench.solvers.ode.compiled.primitives import copy, entry, hermite, inline, rhs
from testbench.solvers.ode.compiled.state import Events, Work
from testbench.solvers.ode.compiled.timeline import fixed_step, ready, sprint


@bundle
class Split(NamedTuple):
    kicks: Floats
    drifts: Floats
    velocity_of: Ints
    """For a position, the index of its velocity; for any other state, -1."""
    reuse: bool
    """Whether the last kick's forces are still right after it, and the next step can use them."""


@inline
def _step(w: Work, split: Split) -> None:
    c, y, f = w.run.clock, w.y_new, w.f_new
    copy(w.y, y)
    copy(w.f, f)
    elapsed = 0.0
    for s in range(len(split.kicks)):
        if s > 0:
            rhs(w, c.t + elapsed * c.h, y, f)
        for i in range(len(y)):
            if split.velocity_of[i] < 0:
                y[i] += split.kicks[s] * c.h * f[i]
        for i in range(len(y)):
            if split.velocity_of[i] >= 0:
                f[i] = y[split.velocity_of[i]]
                y[i] += split.drifts[s] * c.h * f[i]
        elapsed += split.drifts[s]
    w.run.memory.f_new_known = split.reuse


@entry
def march(w: Work, events: Events, split: Split) -> None:
    while ready(w):
        if w.run.functions.sprint:
            sprint(w, len(split.kicks) - split.reuse)
        fixed_step(w.run.clock)
        _step(w, split)
        if w.run.output.wants_dense:
            hermite(w)
        finish(w, events)
