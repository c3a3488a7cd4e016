"""Saying how a run ended."""

import math
from collections.abc import Sequence

import numpy as np

from testbench.base.arrays import Floats
from testbench.expressions.graph import symbols
from testbench.model.ode.case import OdeCase
from testbench.ode.compiled.state import Outcome, Work
from testbench.ode.methods.rules import Method
from testbench.ode.settings import Stepping
from testbench.results.records import Status

RUNAWAY = 1e12
"""A fixed-step run that breaks down at this many times its starting size has diverged."""


def describe(case: OdeCase, method: Method, stepping: Stepping, work: Work) -> tuple[Status, str]:
    clock, events = work.clock, case.equations.events
    outcome, t = Outcome(int(clock["outcome"])), f"t = {float(clock['t']):.12g}"
    if outcome == Outcome.STOPPED:
        return "stopped", f"Event '{events[clock['culprit']].name}' stopped the run at {t}."
    if outcome in (Outcome.FINISHED, Outcome.PILED_UP) and not math.isnan(clock["accumulation"]):
        limit = f"Event '{events[clock['accumulated']].name}' accumulates at "
        limit += f"t = {clock['accumulation']:.12g}"
        if outcome == Outcome.PILED_UP:
            return "accumulated", f"{limit}. The run ends at {t}; give the event a `rest` to go on."
        return "accumulated", f"{limit}, and its rest state holds from there. Reached {t}."
    if outcome == Outcome.FINISHED:
        return "finished", f"Reached {t}."

    place = f"at {t}, with {_listed(case.states, work.y)}"
    huge = np.abs(work.y).max() > RUNAWAY * max(1, np.abs(case.initial).max())
    with np.errstate(all="ignore"):  # a step far too long can overflow within its own stages
        leap = np.abs(clock["h"] * work.f).max() / max(1, np.abs(work.y).max())
    overflowed = outcome == Outcome.NOT_FINITE and 100 < leap < np.inf
    if (
        (huge or overflowed)
        and stepping.dt
        and outcome not in (Outcome.OVER_BUDGET, Outcome.TOO_MANY_EVENTS)
    ):
        return "diverged", (
            f"Diverged {place}. Either dt = {stepping.dt:g} is past the stability limit of "
            f"{method.name}, or the true solution blows up."
        )
    return "failed", f"Failed {place}: {_cause(case, outcome, stepping, work, huge)}"


def _cause(case: OdeCase, outcome: Outcome, stepping: Stepping, work: Work, huge: bool) -> str:
    broken = [
        f"{state} is {'NaN' if math.isnan(value) else 'infinite'}"
        for state, value in zip(case.states, work.y_new, strict=True)
        if not math.isfinite(value)
    ]
    if not np.isfinite(work.y).all():
        return "an event set a state to a value that is not finite. Check its `set`."
    if outcome == Outcome.NOT_FINITE or (outcome == Outcome.STEP_UNDERFLOW and broken and not huge):
        where = "there" if not np.isfinite(work.f).all() else "within the next step"
        return (
            f"the derivative of {broken[0]} {where}. Look for 0/0, or for a root or logarithm of a "
            "negative number."
        )
    if outcome == Outcome.OVER_BUDGET and symbols(case.equations.switches) & set(case.states):
        return (
            f"the budget of {stepping.budget:,} steps is spent. The run may be chattering on a "
            "switch such as sign(v): smooth it, as in tanh(v/1e-6), and use radau5."
        )
    if outcome == Outcome.EVENT_NOT_FINITE:
        name = case.equations.events[work.clock["culprit"]].name
        return f"event '{name}' is not finite within the next step. Check its `when`."
    return {
        Outcome.STEP_UNDERFLOW: "the step underflowed, as at a blow-up or a tolerance too tight.",
        Outcome.NO_CONVERGENCE: "the implicit equations could not be solved. Use a smaller dt.",
        Outcome.OVER_BUDGET: (
            f"the budget of {stepping.budget:,} steps is spent. If the case is stiff use radau5; "
            "otherwise loosen the tolerance or raise max-steps."
        ),
        Outcome.EVENT_TOO_FAST: "an event changes too fast to search. Give the case a max_step.",
        Outcome.TOO_MANY_EVENTS: "there are too many events to keep. Shorten the span.",
    }[outcome]


def _listed(states: Sequence[str], y: Floats) -> str:
    """The state, or in a large one its six largest parts."""
    shown = sorted(np.argsort(-np.abs(y))[:6])
    text = ", ".join(f"{states[i]} = {y[i]:.9g}" for i in shown)
    return text + (", ..." if len(states) > len(shown) else "")
