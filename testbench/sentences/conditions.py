"""What a solver did under the battery's conditions.

A report on one condition joins a situation, such as "with 3 states", to a behaviour, such as "the
solver raises ValueError".
"""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

from testbench.sentences.phrases import counted, listed, paragraph

MAX_DESCRIBED = 2
"""So many of the conditions under which a solver fails are described. The rest are only named."""

Situation = Literal[
    "positions", "states", "start", "end", "negative", "changing-sign", "from-zero", "from-rest",
    "constant-state", "size", "duration", "left-over", "short-span", "uneven", "symmetric",
    "many-steps", "second-call", "mass", "backwards", "integers", "between-steps",
    "inside-last-step", "one-component", "fast-positive", "fast-negative", "opposite-errors",
    "small-atol", "large-atol", "rejections", "abrupt-end", "small-beside-large", "deep-decay",
    "left-over-from", "decimal-step", "many-jumps",
]  # fmt: skip

_SITUATIONS: dict[Situation, str] = {
    "positions": "on a system of size {0} (positions, each with its velocity)",
    "states": "on a system of size {0}",
    "start": "from t = {0:g}",
    "end": "on a span that ends at t = {0:g}",
    "negative": "on negative values",
    "changing-sign": "on values that change sign",
    "from-zero": "from initial values of zero",
    "from-rest": "from a state of rest",
    "constant-state": "when the first state never changes",
    "size": "on a solution of size {0:g}",
    "duration": "on a span of length {0:.2g}",
    "left-over": "with a step that does not divide the span ({0:g} of a step is left over)",
    "left-over-from": "with a step that does not divide a span from t = {0:g}",
    "decimal-step": "with a step of 0.1 on a span of 1",
    "many-jumps": "when f jumps again and again",
    "short-span": "on a span that is shorter than one step",
    "uneven": "on unevenly spaced times",
    "symmetric": "on times that are closest together at both ends",
    "many-steps": "over {0:,} steps",
    "second-call": "when it is called a second time, on another problem",
    "mass": "with a mass of {0:g}",
    "backwards": "on a span that runs backwards",
    "integers": "from initial values that are integers",
    "between-steps": "between the steps",
    "inside-last-step": "inside a shortened last step",
    "one-component": "when all of the error is in state {0} of {1}",
    "fast-positive": "on a fast solution that is positive",
    "fast-negative": "on a fast solution that is negative",
    "opposite-errors": "when two states have errors of opposite sign",
    "small-atol": "with atol far below rtol, on a solution of size {0:g}",
    "large-atol": "with atol far above rtol, on a solution of size {0:g}",
    "rejections": "across rejected steps",
    "abrupt-end": "when the last step should be rejected",
    "small-beside-large": "when a small, fast state lies beside a large one",
    "deep-decay": "on a solution that decays by many orders of magnitude",
}

UNTRIED = {
    "general-systems": "a position and its velocity",
    "forcing": "no forcing (the solver gives f no time)",
    "damping": "no damping",
}
"""For each kind of problem that a solver can't be given, what the other problems have instead."""

NEVER_ENDS = "the solver goes on calling f, and had to be stopped"
NO_INTERPOLANT = "the solver offers no interpolant"
STOPS_EARLY = "the solver stops before the end"


def situation(kind: Situation, *numbers: float) -> str:
    return _SITUATIONS[kind].format(*numbers)


def raises(error: BaseException) -> str:
    text = " ".join(f"{type(error).__name__}: {error}".split()).rstrip(".: ")
    return f"the solver raises {text:.100}"


def ends_off(steps_past_end: float) -> str:
    side = "past" if steps_past_end > 0 else "before"
    if abs(steps_past_end) < 1:
        return f"the solver's last row is {abs(steps_past_end):.2g} of a step {side} the end"
    return f"the solver's last row is {counted(round(abs(steps_past_end)), 'step')} {side} the end"


def inaccurate_with_steps(error: float, usual: float, steps: int, order: float | None) -> str:
    text = f"{_error_against(error, usual)} after {steps} steps"
    return f"{text}, and the order is {order:.1f}" if order else text


def inaccurate_at_tolerance(error: float, usual: float, tolerance: float) -> str:
    return f"{_error_against(error, usual)} at a tolerance of {tolerance:g}"


def inexact(error: float) -> str:
    return f"the solver has an error of {error:.2g} in a state that it otherwise follows exactly"


def unchecked(error: float) -> str:
    return f"the solver accepts steps that leave an error of {error:.2g} of the solution's size"


def poor_interpolant(error: float, at_steps: float, order: float | None, needed: float) -> str:
    text = f"the interpolant's error is {error:.2g}, against {at_steps:.2g} at the steps"
    return text if order is None else f"{text}, and its order is {order:.1f} but must be {needed:g}"


def with_warning(behaviour: str, warning: str) -> str:
    return f'{behaviour}, and the solver says "{warning}"'


def wrong_under(reports: Mapping[str, str]) -> str:
    """Describe the conditions under which a solver is wrong. `reports` are by their codes."""
    codes = list(reports)
    sentences = [f"{_capitalised(reports[code])} ({code})." for code in codes[:MAX_DESCRIBED]]
    if others := codes[MAX_DESCRIBED:]:
        sentences.append(f"The solver is also wrong under {listed(others, len(others))}.")
    return paragraph(sentences)


def fails_condition(summary: str, reports: Mapping[str, str]) -> str:
    """`summary` says how the solver did on the battery's problems."""
    first = next(iter(reports))
    advice = f"If the solver is not meant for that, leave it out with --skip {first}."
    lead = "But the solver gives a wrong answer without a warning."
    if first == "stiff":  # there a solver with a proven fault fails even if it raises
        lead = "But the solver fails where stiffness makes its Jacobian matter."
    return paragraph([summary, lead, wrong_under(reports), advice])


def only_sizes(sizes: Sequence[int]) -> str:
    return f"{' or '.join(map(str, sizes))} states (the solver refuses the others)"


def only_plain_numbers(mechanical: bool) -> str:
    return f"one {'position' if mechanical else 'equation'} (the solver takes plain numbers)"


def limits(untried: Sequence[str], skipped: Sequence[str], reports: Mapping[str, str]) -> str:
    """Say all that a finding on the battery does not cover."""
    sentences = []
    if untried:
        sentences.append(f"The solver was tried only on problems with {', '.join(untried)}.")
    if skipped:
        sentences.append(f"As asked, the solver was not tried under {', '.join(skipped)}.")
    sentences += [f"Limit ({code}): {report}." for code, report in reports.items()]
    return paragraph(sentences)


def _error_against(error: float, usual: float) -> str:
    if not math.isfinite(error):
        return "the solver's result is not finite"
    return f"the solver's error is {error:.2g}, in place of {usual:.2g},"


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]
