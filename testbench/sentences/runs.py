"""Sentences about how a run of an ODE case ended.

The functions from `state_not_finite` on each return a cause: a clause that follows the colon in
`failed`, `stepper_failed` or `loop_failed`.
"""

import math
from collections.abc import Sequence

import numpy as np

from testbench.base.arrays import Floats

MAX_STATES_SHOWN = 6
"""A message gives the values of at most this many states, and picks the largest."""


def reached(t: float, digits: int = 12) -> str:
    """Say that the run reached the end of its span."""
    return f"Reached t = {t:.{digits}g}."


def stopped_by_event(event: str, t: float) -> str:
    """Say that an event stopped the run."""
    return f"Event '{event}' stopped the run at t = {t:.12g}."


def accumulated_and_ended(event: str, limit: float, t: float) -> str:
    """Say that an event's resets accumulate at `limit`, and that the run can't go on."""
    return (
        f"Event '{event}' accumulates at t = {limit:.12g}. The run ends at t = {t:.12g}; give the "
        "event a `rest` to go on."
    )


def accumulated_and_rested(event: str, limit: float, t: float) -> str:
    """Say that an event's resets accumulate at `limit`, and that the run went on at rest."""
    return (
        f"Event '{event}' accumulates at t = {limit:.12g}, and its rest state holds from there. "
        f"{reached(t)}"
    )


def diverged(t: float, states: Sequence[str], y: Floats, dt: float, method: str) -> str:
    """Say that a run with fixed steps grew without bound."""
    return (
        f"Diverged {_at_state(t, states, y)}. Either dt = {dt:g} is past the stability limit of "
        f"{method}, or the true solution blows up."
    )


def failed(t: float, states: Sequence[str], y: Floats, cause: str) -> str:
    """Say where a run failed and why. The cause ends with its own full stop."""
    return f"Failed {_at_state(t, states, y)}: {cause}"


def stepper_failed(t: float, cause: str) -> str:
    """Say that a user's stepper failed in the step from t."""
    return f"Failed at t = {t:.12g}: {cause}."


def loop_failed(t: float, cause: str) -> str:
    """Say that a user's loop failed, at some time after t."""
    return f"Failed after t = {t:.12g}: {cause}."


def loop_not_finite(t: float) -> str:
    """Say that the states that a user's loop returned stop being finite."""
    return f"The solution is not finite from t = {t:.12g}."


def stepped_past_the_end(breakdown: str) -> str:
    """Say that a run outlasted the true solution, given how the reference's solve ended."""
    return (
        "The run stepped past the end of the true solution, so its result means nothing. "
        f"A high-accuracy solve ended as follows. {breakdown}"
    )


def function_stops_short(source: str, clause: str) -> str:
    """Say that what a run function returned ends early. The clause says where."""
    return (
        f"In {source}, {clause}. Have the function run to the end of the span, which it is given "
        "if it has a parameter `until`."
    )


def table_not_finite(source: str, sentence: str) -> str:
    """Put the name of a table in front of the sentence that says where it stops being finite."""
    return f"In {source}, {sentence[0].lower()}{sentence[1:]}"


def first_failure(message: str) -> str:
    """Point to the coarsest of a ladder's runs that failed, given that run's message."""
    return f"The first run to fail ended as follows. {message}"


def other_tolerance(message: str, function: str, other: str) -> str:
    """Add to the `message` on a stalled error that the solver's `other` tolerance may set it."""
    return (
        f"{message} The solver's own {other} may be what stops the error from falling: write "
        f"{function}(rtol, atol), and pass on both."
    )


def span_is_fixed(solver: str) -> str:
    """Say that a code can't make a run of another length."""
    return f"{solver} does not take `until`, so it can't be run over another span."


def only_last_state(solver: str) -> str:
    """Say that an invariant can't be followed in a table that has just the end of the run."""
    return f"{solver} gives only the end of its run, which shows no drift. Have it give every step."


def limit_from_fixed_span(whole_steps: bool) -> str:
    """Say why a stability limit is rough for a code that always covers the case's span."""
    cause = "slow growth may go unseen in a run of few steps"
    if whole_steps:
        cause = f"only steps that divide it are tried, and {cause}"
    return (
        f"The solver always covers the case's span, so {cause}. For a sharper limit, let it take "
        "`until`."
    )


def return_every_step() -> str:
    """Advise how to let the steps of a run function that takes a tolerance be counted."""
    return "Return every step, and not only chosen times."


def _at_state(t: float, states: Sequence[str], y: Floats) -> str:
    """Return a time and a state, as in "at t = 1, with x = 2, v = 0"."""
    shown = sorted(np.argsort(-np.abs(y))[:MAX_STATES_SHOWN])
    values = [f"{states[i]} = {y[i]:.9g}" for i in shown]
    if len(states) > len(shown):
        values.append("...")
    return f"at t = {t:.12g}, with {', '.join(values)}"


def state_not_finite() -> str:
    """Blame an event that reset a state to NaN or infinity."""
    return "an event set a state to a value that is not finite. Check the event's `set`."


def derivative_not_finite(state: str, value: float, at_start: bool) -> str:
    """Blame a derivative that is NaN or infinite, at the start of the next step or within it."""
    kind = "NaN" if math.isnan(value) else "infinite"
    where = "there" if at_start else "within the next step"
    return (
        f"the derivative of {state} is {kind} {where}. Look for 0/0, or for a root or logarithm of "
        "a negative number."
    )


def event_not_finite(event: str) -> str:
    """Blame an event function that is NaN or infinite."""
    return f"event '{event}' is not finite within the next step. Check its `when`."


def out_of_time() -> str:
    """Blame the limit on the run's seconds."""
    return "the run took too long, and was stopped."


def out_of_steps(max_steps: int, has_state_switch: bool) -> str:
    """Blame the budget of steps. A switch on a state is the likely reason, if the case has one."""
    spent = f"the budget of {max_steps:,} steps is spent."
    if has_state_switch:
        return (
            f"{spent} The run may be chattering on a switch such as sign(v): smooth the switch, as "
            "in tanh(v/1e-6), and use radau5."
        )
    return (
        f"{spent} If the case is stiff use radau5; otherwise loosen the tolerance or raise "
        "max-steps."
    )


def step_underflow() -> str:
    """Blame a step that became too small to move the clock."""
    return (
        "the step size underflowed. Either the solution blows up there, or the tolerance is too "
        "tight."
    )


def no_convergence() -> str:
    """Blame Newton's method."""
    return "the implicit equations could not be solved. Use a smaller dt."


def event_too_fast() -> str:
    """Blame an event function with more roots in a step than the search can resolve."""
    return "an event changes too fast to search. Give the case a max_step."


def too_many_events() -> str:
    """Blame the limit on the number of events."""
    return "there are too many events to keep. Shorten the span."


def too_many_calls(method: str) -> str:
    """Blame a user's solver that never stops calling f."""
    return f"{method} went on calling f, and was stopped"


def result_not_finite() -> str:
    """Blame a user's stepper that returned NaN or infinity from finite slopes."""
    return "the stepper's result is not finite"


def times_not_increasing() -> str:
    """Blame a user's loop whose times go backwards."""
    return "the times that the solver returns do not increase"


def ended_early(last_time: float, end: float) -> str:
    """Blame a user's loop that stopped before the end that it was given."""
    return f"the solver's times end at {last_time:.9g}, short of {end:g}"
