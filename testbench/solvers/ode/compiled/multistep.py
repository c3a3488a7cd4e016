"""Linear multistep methods. A one-step method takes over wherever the past steps are uneven."""

from typing import NamedTuple

from testbench.base.arrays import Floats
from testbench.base.bundles import bundle
from testbench.solvers.ode.compiled import explicit
from testbench.solvers.ode.compiled.events import finish
from testbench.solvers.ode.compiled.explicit import Explicit
from testbench.solvers.ode.compiled.implicit import Implicit, solve_step
from testbench.solvers.ode.compiled.primitives import (
    copy,
    entry,
    hermite,
    inline,
    rhs,
    unrolled_entry,
)
from testbench.solvers.ode.compiled.state import Events, Work
from testbench.solvers.ode.compiled.timeline import fixed_step, ready


@bundle
class History(NamedTuple):
    alpha: Floats
    beta: Floats
    predictor: Floats
    gamma: float
    y: Floats
    """The latest states, the newest first."""
    f: Floats
    known: Floats
    """The part of the new state that the past gives."""


@inline
def _has_history(w: Work, past: History) -> bool:
    """Shift the present into the past. True if that and this step are all whole steps."""
    c = w.run.clock
    if abs(c.h) != c.dt:
        w.run.memory.history = -1  # 0 once this step is taken
        return False
    for j in range(len(past.y) - 1, 0, -1):
        copy(past.y[j - 1], past.y[j])
        copy(past.f[j - 1], past.f[j])
    copy(w.y, past.y[0])
    copy(w.f, past.f[0])
    return w.run.memory.history >= len(past.y) - 1


@inline
def _extrapolate(w: Work, past: History, beta: Floats, out: Floats) -> None:
    # The alphas add up to 1, but not once rounded; in differences that can't bias the solution.
    for i in range(len(out)):
        change = 0.0
        for j in range(len(beta)):
            change += (
                past.alpha[j] * (past.y[j, i] - w.y[i]) + w.run.clock.h * beta[j] * past.f[j, i]
            )
        out[i] = w.y[i] + change


@entry
def march_explicit(w: Work, events: Events, past: History, starter: Explicit) -> None:
    c = w.run.clock
    while ready(w):
        fixed_step(c)
        if _has_history(w, past):
            _extrapolate(w, past, past.beta, w.y_new)
            if past.gamma != 0:
                _extrapolate(w, past, past.predictor, w.stage)
                rhs(w, c.t_new, w.stage, w.f_new)
                for i in range(len(w.y)):
                    w.y_new[i] += c.h * past.gamma * w.f_new[i]
        else:
            explicit.step(w, starter)
        if w.run.output.wants_dense:
            hermite(w)
        finish(w, events)


@unrolled_entry
def march_implicit(
    w: Work, events: Events, past: History, corrector: Implicit, starter: Implicit
) -> None:
    c = w.run.clock
    while ready(w):
        fixed_step(c)
        if _has_history(w, past):
            _extrapolate(w, past, past.beta, past.known)
            solved = solve_step(w, corrector, past.known)
        else:
            w.run.memory.factored = 0.0  # the two have separate factors but share this note of them
            solved = solve_step(w, starter, w.y)
            w.run.memory.factored = 0.0
        if solved:
            if w.run.output.wants_dense:
                hermite(w)
            finish(w, events)
