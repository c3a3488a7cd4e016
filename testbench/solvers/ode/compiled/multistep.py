"""Linear multistep methods. A one-step method takes over wherever the past steps are uneven."""

from typing import NamedTuple

from testbench.base.arrays import Floats
from testbench.base.bundles import bundle
from testbench.solvers.ode.compiled import explicit
from testbench.solvers.ode.compiled.events import finish_step
from testbench.solvers.ode.compiled.explicit import Explicit
from testbench.solvers.ode.compiled.implicit import Implicit, fill_interpolant, solve_step
from testbench.solvers.ode.compiled.primitives import (
    copy,
    entry,
    hermite,
    inline,
    rhs,
    unrolled_entry,
)
from testbench.solvers.ode.compiled.state import Events, Workspace
from testbench.solvers.ode.compiled.timeline import plan_fixed_step, prepare_step


@bundle
class History(NamedTuple):
    """A multistep method's coefficients, and the states and slopes of its latest steps.

    The formula is y_new = Σ alpha[j]·y[j] + h·Σ beta[j]·f[j] + h·gamma·f_new.
    """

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
def _push_history(work: Workspace, history: History) -> bool:
    """Add the present to the history. Return whether it and this step all have the full size dt."""
    clock = work.run.clock
    if abs(clock.h) != clock.dt:
        work.run.memory.steps_since_restart = -1  # 0 once this step is taken
        return False
    for j in range(len(history.y) - 1, 0, -1):
        copy(history.y[j - 1], history.y[j])
        copy(history.f[j - 1], history.f[j])
    copy(work.y, history.y[0])
    copy(work.f, history.f[0])
    return work.run.memory.steps_since_restart >= len(history.y) - 1


@inline
def _extrapolate(work: Workspace, history: History, beta: Floats, out: Floats) -> None:
    """Write Σ alpha[j]·y[j] + h·Σ beta[j]·f[j] to `out`."""
    # The alphas add up to 1, but not once rounded; in differences that can't bias the solution.
    for i in range(len(out)):
        change = 0.0
        for j in range(len(beta)):
            change += (
                history.alpha[j] * (history.y[j, i] - work.y[i])
                + work.run.clock.h * beta[j] * history.f[j, i]
            )
        out[i] = work.y[i] + change


@entry
def march_explicit(work: Workspace, events: Events, history: History, starter: Explicit) -> None:
    """Take explicit or predictor–corrector steps until the run ends or pauses."""
    clock = work.run.clock
    while prepare_step(work):
        plan_fixed_step(clock)
        if _push_history(work, history):
            _extrapolate(work, history, history.beta, work.y_new)
            if history.gamma != 0:
                _extrapolate(work, history, history.predictor, work.stage)
                rhs(work, clock.t_new, work.stage, work.f_new)
                for i in range(len(work.y)):
                    work.y_new[i] += clock.h * history.gamma * work.f_new[i]
        else:
            explicit.step(work, starter)
        if work.run.output.wants_dense:
            hermite(work)
        finish_step(work, events)


@unrolled_entry
def march_implicit(
    work: Workspace, events: Events, history: History, corrector: Implicit, starter: Implicit
) -> None:
    """Take implicit steps until the run ends or pauses.

    A Runge–Kutta method is a starter with an empty history. That way Newton's iteration, which
    takes seconds to compile, is compiled once for both families.
    """
    clock = work.run.clock
    while prepare_step(work):
        plan_fixed_step(clock)
        rk, base = starter, work.y
        if len(history.y) == 0:
            solved = solve_step(work, rk, base)
        elif _push_history(work, history):
            _extrapolate(work, history, history.beta, history.known)
            rk, base = corrector, history.known
            solved = solve_step(work, rk, base)
        else:
            # The starter and the corrector have separate factors, but share this record of them.
            work.run.memory.factored_h = 0.0
            solved = solve_step(work, rk, base)
            work.run.memory.factored_h = 0.0
        if solved:
            if work.run.output.wants_dense:
                fill_interpolant(work, rk, base)
            finish_step(work, events)
