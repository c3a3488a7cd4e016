"""Faults in how an adaptive loop keeps time, found by giving it a state that is a clock."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from testbench.base.arrays import Floats
from testbench.contracts import Evidence, Note
from testbench.diagnosis.implicit.budget import SOLVER_FAILURES, limited_calls
from testbench.diagnosis.implicit.forcing import MAX_INCREMENT
from testbench.diagnosis.implicit.order_runs import START, Problem
from testbench.diagnosis.probing import probe_problem
from testbench.methods.user_rules import AdaptiveLoop
from testbench.sentences import implicit as implicit_sentences
from testbench.sentences import slips as slip_sentences

TOLERANCE = 1e-6
"""At this tolerance a lost order shows clearly, and a run with one is still short."""
OFFERED_STEPS = 64
"""The loop is offered the span divided by this as its first step."""
MAX_CLOCK_ERROR = 1e-4
"""Every method follows y' = 1 exactly, so not even single precision leaves it this far off."""
MIN_ERROR_RATIO = 30
"""Two forms of one problem give a sound solver errors that differ by less than this factor."""
MIN_WORK_RATIO = 4
"""They also give it numbers of calls of f that differ by less than this factor."""


class _Run(NamedTuple):
    error: float
    calls: int


@np.errstate(all="ignore")
def clock_evidence(rule: AdaptiveLoop) -> list[Evidence]:
    """Return a note on a fault in the times of a loop whose coefficients are not known."""
    needs = rule.needs
    if rule.recovered or needs.scalar or needs.autonomous or needs.mechanical:
        return []
    forced = Problem(*probe_problem(needs))
    with_clock = forced.with_time_as_state()
    gaps: list[float] = []

    def f(t: float, y: Floats) -> Floats:
        gaps.append(abs(t - y[-1]))
        return with_clock.f(t, y)

    with suppress(*SOLVER_FAILURES):
        times, rows = _solve(rule, Problem(f, with_clock.initial))
        if abs(rows[-1, -1] - times[-1]) > MAX_CLOCK_ERROR:
            # Weights that do not add up to 1 make the state run at another rate, but a steady one.
            steady = np.interp(times, times[[0, -1]], rows[[0, -1], -1])
            is_uneven = np.abs(rows[:, -1] - steady).max() > MAX_CLOCK_ERROR
            return [Note(slip_sentences.time_runs_apart())] if is_uneven else []
        # An iteration's first guess has a wrong clock too, so the gap must be shown to do harm.
        if max(gaps) > MAX_INCREMENT and _is_far_worse(_run(rule, forced), _run(rule, with_clock)):
            return [Note(implicit_sentences.wrong_stage_times_in_loop(), {"cause": "stage-times"})]
    return []


def _solve(rule: AdaptiveLoop, problem: Problem) -> tuple[Floats, Floats]:
    with limited_calls(problem.f, 10 * OFFERED_STEPS) as f:
        start, h = problem.initial.copy(), 1 / OFFERED_STEPS
        return rule.loop(f, START, start, h, OFFERED_STEPS, (TOLERANCE, TOLERANCE))


def _run(rule: AdaptiveLoop, problem: Problem) -> _Run:
    calls = 0

    def f(t: float, y: Floats) -> Floats:
        nonlocal calls
        calls += 1
        return problem.f(t, y)

    times, rows = _solve(rule, Problem(f, problem.initial))
    return _Run(float(np.abs(rows[-1] - problem.solution(float(times[-1]))).max()), calls)


def _is_far_worse(run: _Run, other: _Run) -> bool:
    """Return whether a run has a far larger error, or needs far more work for no smaller one."""
    if run.error > MIN_ERROR_RATIO * max(other.error, TOLERANCE):
        return True
    return run.calls > MIN_WORK_RATIO * other.calls and run.error >= other.error
