"""Slips of programming rather than of numerics, found by probing a stepper."""

import numpy as np

from testbench.base.arrays import Floats
from testbench.diagnosis.differences import ROUNDED_TOLERANCE
from testbench.diagnosis.probing import SAME_STEP_TOLERANCE, probe_problem
from testbench.methods.user_rules import StepFunction
from testbench.sentences import slips as slip_sentences

PROBE_STEP = 1 / 64
"""This is the step of the short runs that look for slips."""


def programming_slips(rule: StepFunction) -> list[str]:
    """Return a sentence about the first slip that is found, or none."""
    try:
        slip = _slip_in_states(rule) or _slip_in_times(rule)
    except Exception:  # the battery's runs have already reported that the stepper raises
        return []
    return [slip] if slip else []


def has_wrong_stage_times(rule: StepFunction) -> bool:
    """Return whether a stepper's recovered stage times are not the row sums of its tableau."""
    if not rule.tableau:
        return False
    row_sums = rule.tableau.a.sum(axis=1)
    return not np.allclose(rule.tableau.c, row_sums, rtol=0, atol=ROUNDED_TOLERANCE)


def _slip_in_states(rule: StepFunction) -> str | None:
    """Look for a slip in how the stepper stores and returns its states."""
    f, y = probe_problem(rule.needs)
    times, rows = rule.march(f, 1.0, y, PROBE_STEP, 8)
    if np.array_equal(rows[-1], y):
        return slip_sentences.returns_y_unchanged()
    if np.array_equal(rows[1:], np.round(rows[1:])):
        return slip_sentences.returns_integers()
    if len(times) > 3 and np.array_equal(rows[1], rows[-1]):
        return slip_sentences.aliased_rows()
    if rule.overwrites_y(f, 1.0, y, PROBE_STEP):
        return slip_sentences.overwrites_y()
    return None


def _slip_in_times(rule: StepFunction) -> str | None:
    """Look for a slip in how a run keeps time. With y' = 1 the state is a clock to compare with."""
    start = 0 * probe_problem(rule.needs)[1]
    call_times: list[float] = []

    def f(t: float, y: Floats) -> Floats:
        call_times.append(t)
        return np.append(y[1:], 1) if rule.needs.mechanical else np.ones(len(start))

    def steps_ahead(n: int) -> float:
        """Return by how many steps the last state of a run of n is ahead of its time."""
        call_times.clear()
        times, rows = rule.march(f, 1.0, start, PROBE_STEP, n)
        return (rows[-1, -1] / (times[-1] - 1) - 1) * n

    leads = [steps_ahead(16), steps_ahead(32)]
    if all(abs(abs(lead) - 1) < 0.1 for lead in leads):
        return slip_sentences.off_by_one_step(behind=leads[0] < 0)
    if not rule.needs.autonomous and np.ptp(call_times) <= PROBE_STEP + SAME_STEP_TOLERANCE:
        return slip_sentences.time_stands_still()
    return None
