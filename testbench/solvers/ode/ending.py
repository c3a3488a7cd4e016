"""Saying how a run ended."""

import math
from collections.abc import Sequence

import numpy as np

from testbench.base.arrays import Floats
from testbench.expressions.graph import symbols
from testbench.methods.rules import Method
from testbench.problems.ode.case import Fault, OdeCase
from testbench.results.records import Status
from testbench.solvers.ode.compiled.state import Ending, Work
from testbench.solvers.ode.settings import Stepping

RUNAWAY = 1e12
"""A fixed-step run that breaks down at this many times its starting size has diverged."""
_UNDEFINED = (
    Ending.NOT_FINITE, Ending.STEP_UNDERFLOW, Ending.NO_CONVERGENCE, Ending.EVENT_NOT_FINITE,
)  # fmt: skip


def fault_of(case: OdeCase, work: Work) -> Fault | None:
    """If the run ended since the equations have no value in the step ahead."""
    t, clock = float(work.undefined[0]), work.run["clock"]
    if math.isnan(t) or work.run["ending"]["code"] not in _UNDEFINED or _huge(case, work):
        return None
    ahead = (t - clock["t"]) * clock["direction"] >= 0
    return case.fault_at(t, work.undefined[1:]) if ahead else None


def _huge(case: OdeCase, work: Work) -> bool:
    return bool(np.abs(work.y).max() > RUNAWAY * max(1, np.abs(case.initial).max()))


def describe(
    case: OdeCase, method: Method, stepping: Stepping, work: Work, fault: Fault | None
) -> tuple[Status, str]:
    clock, ending, events = work.run["clock"], work.run["ending"], case.equations.events
    code, t = Ending(int(ending["code"])), f"t = {float(clock['t']):.12g}"
    if code == Ending.STOPPED:
        return (
            "stopped",
            f"Event '{events[ending['culprit']].name}' stopped the run at {t}.",
        )
    if code in (Ending.FINISHED, Ending.PILED_UP) and not math.isnan(ending["accumulation"]):
        limit = f"Event '{events[ending['accumulated']].name}' accumulates at "
        limit += f"t = {ending['accumulation']:.12g}"
        if code == Ending.PILED_UP:
            return "accumulated", f"{limit}. The run ends at {t}; give the event a `rest` to go on."
        return "accumulated", f"{limit}, and its rest state holds from there. Reached {t}."
    if code == Ending.FINISHED:
        return "finished", f"Reached {t}."

    place = f"at {t}, with {_listed(case.states, work.y)}"
    huge = _huge(case, work)
    with np.errstate(all="ignore"):  # a step far too long can overflow within its own stages
        leap = np.abs(clock["h"] * work.f).max() / max(1, np.abs(work.y).max())
    overflowed = code == Ending.NOT_FINITE and 100 < leap < np.inf
    if (
        (huge or overflowed)
        and stepping.dt
        and code not in (Ending.TOO_MANY_STEPS, Ending.TOO_MANY_EVENTS)
    ):
        return "diverged", (
            f"Diverged {place}. Either dt = {stepping.dt:g} is past the stability limit of "
            f"{method.name}, or the true solution blows up."
        )
    cause = fault.words if fault else _cause(case, code, stepping, work, huge)
    return "failed", f"Failed {place}: {cause}"


def _cause(case: OdeCase, code: Ending, stepping: Stepping, work: Work, huge: bool) -> str:
    broken = [
        f"{state} is {'NaN' if math.isnan(value) else 'infinite'}"
        for state, value in zip(case.states, work.y_new, strict=True)
        if not math.isfinite(value)
    ]
    if not np.isfinite(work.y).all():
        return "an event set a state to a value that is not finite. Check its `set`."
    if code == Ending.NOT_FINITE or (code == Ending.STEP_UNDERFLOW and broken and not huge):
        where = "there" if not np.isfinite(work.f).all() else "within the next step"
        return (
            f"the derivative of {broken[0]} {where}. Look for 0/0, or for a root or logarithm of a "
            "negative number."
        )
    if code == Ending.TOO_MANY_STEPS and stepping.max_seconds < math.inf:
        return "it takes too long."
    if code == Ending.TOO_MANY_STEPS and symbols(case.equations.switches) & set(case.states):
        return (
            f"the budget of {stepping.max_steps:,} steps is spent. The run may be chattering on a "
            "switch such as sign(v): smooth it, as in tanh(v/1e-6), and use radau5."
        )
    if code == Ending.EVENT_NOT_FINITE:
        name = case.equations.events[work.run["ending"]["culprit"]].name
        return f"event '{name}' is not finite within the next step. Check its `when`."
    return {
        Ending.STEP_UNDERFLOW: "the step underflowed, as at a blow-up or a tolerance too tight.",
        Ending.NO_CONVERGENCE: "the implicit equations could not be solved. Use a smaller dt.",
        Ending.TOO_MANY_STEPS: (
            f"the budget of {stepping.max_steps:,} steps is spent. If the case is stiff use "
            "radau5; otherwise loosen the tolerance or raise max-steps."
        ),
        Ending.EVENT_TOO_FAST: "an event changes too fast to search. Give the case a max_step.",
        Ending.TOO_MANY_EVENTS: "there are too many events to keep. Shorten the span.",
    }[code]


def _listed(states: Sequence[str], y: Floats) -> str:
    """The state, or in a large one its six largest parts."""
    shown = sorted(np.argsort(-np.abs(y))[:6])
    text = ", ".join(f"{states[i]} = {y[i]:.9g}" for i in shown)
    return text + (", ..." if len(states) > len(shown) else "")
