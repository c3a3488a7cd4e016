"""The status of a run that has ended, and the message that explains it."""

import math

import numpy as np

from testbench.expressions.graph import symbols
from testbench.methods.rules import Method
from testbench.problems.ode.case import Fault, OdeCase
from testbench.results.records import Status
from testbench.sentences import dae as dae_sentences
from testbench.sentences import runs as run_sentences
from testbench.solvers.ode.compiled.state import Ending, Workspace
from testbench.solvers.ode.settings import Stepping

RUNAWAY_FACTOR = 1e12
"""A fixed-step run that breaks down at this many times its starting size has diverged."""
_ENDINGS_IF_UNDEFINED = (
    Ending.NOT_FINITE, Ending.STEP_UNDERFLOW, Ending.NO_CONVERGENCE, Ending.EVENT_NOT_FINITE,
)  # fmt: skip
"""The endings that equations with no value can cause."""
MIN_OVERFLOW_STEP = 100
"""A result that is not finite is an overflow if h·f is over this many times the state's size."""


def find_fault(case: OdeCase, work: Workspace) -> Fault | None:
    """Return the fault, if the run ended because the equations have no value in the step ahead."""
    t, clock = float(work.undefined[0]), work.run["clock"]
    if (
        math.isnan(t)
        or work.run["ending"]["code"] not in _ENDINGS_IF_UNDEFINED
        or _has_run_away(case, work)
    ):
        return None
    ahead = (t - clock["t"]) * clock["direction"] >= 0
    return case.fault_at(t, work.undefined[1:]) if ahead else None


def _has_run_away(case: OdeCase, work: Workspace) -> bool:
    return bool(np.abs(work.y).max() > RUNAWAY_FACTOR * max(1, np.abs(case.initial).max()))


def _step_overflowed(work: Workspace) -> bool:
    """Return whether the last step was so long that it overflowed within its own stages."""
    with np.errstate(all="ignore"):
        relative_step = np.abs(work.run["clock"]["h"] * work.f).max() / max(1, np.abs(work.y).max())
    return bool(MIN_OVERFLOW_STEP < relative_step < np.inf)


def describe_ending(
    case: OdeCase, method: Method, stepping: Stepping, work: Workspace, fault: Fault | None
) -> tuple[Status, str]:
    """Return the status and the message of a run that has ended."""
    ending, events = work.run["ending"], case.equations.events
    code = Ending(int(ending["code"]))
    t = float(work.run["clock"]["t"])
    if code == Ending.STOPPED:
        return "stopped", run_sentences.stopped_by_event(events[ending["event"]].name, t)
    limit = float(ending["accumulation_time"])
    if code in (Ending.FINISHED, Ending.ACCUMULATED) and not math.isnan(limit):
        event = events[ending["accumulating_event"]].name
        if code == Ending.ACCUMULATED:
            return "accumulated", run_sentences.accumulated_and_ended(event, limit, t)
        return "accumulated", run_sentences.accumulated_and_rested(event, limit, t)
    if code == Ending.FINISHED:
        return "finished", run_sentences.reached(t)

    ran_away = _has_run_away(case, work)
    overflowed = code == Ending.NOT_FINITE and _step_overflowed(work)
    hit_limit = code in (Ending.TOO_MANY_STEPS, Ending.TOO_MANY_EVENTS)
    if (ran_away or overflowed) and stepping.dt and not hit_limit:
        return "diverged", run_sentences.diverged(t, case.states, work.y, stepping.dt, method.name)
    cause = fault.message if fault else _failure_cause(case, code, stepping, work, ran_away)
    return "failed", run_sentences.failed(t, case.states, work.y, cause)


def _failure_cause(
    case: OdeCase, code: Ending, stepping: Stepping, work: Workspace, ran_away: bool
) -> str:
    """Return why a run failed, where the case itself names no fault."""
    if not np.isfinite(work.y).all():
        return run_sentences.state_not_finite()
    not_finite = np.flatnonzero(~np.isfinite(work.y_new))
    underflowed_on_nan = code == Ending.STEP_UNDERFLOW and len(not_finite) > 0 and not ran_away
    if code == Ending.NOT_FINITE or underflowed_on_nan:
        first = not_finite[0]
        at_start = not np.isfinite(work.f).all()
        return run_sentences.derivative_not_finite(case.states[first], work.y_new[first], at_start)
    if code == Ending.TOO_MANY_STEPS:
        if stepping.max_seconds < math.inf:
            return run_sentences.out_of_time()
        has_state_switch = bool(symbols(case.equations.switches) & set(case.states))
        return run_sentences.out_of_steps(stepping.max_steps, has_state_switch)
    if code == Ending.EVENT_NOT_FINITE:
        event = case.equations.events[work.run["ending"]["event"]]
        return run_sentences.event_not_finite(event.name)
    if code == Ending.STEP_UNDERFLOW and case.index:
        return dae_sentences.step_underflow()
    sentence = {
        Ending.STEP_UNDERFLOW: run_sentences.step_underflow,
        Ending.NO_CONVERGENCE: run_sentences.no_convergence,
        Ending.EVENT_TOO_FAST: run_sentences.event_too_fast,
        Ending.TOO_MANY_EVENTS: run_sentences.too_many_events,
    }[code]
    return sentence()
