"""Probing whether a solver keeps anything from one step, or run, to the next."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.contracts import Obstacle
from testbench.diagnosis.probing import oscillator_rhs, oscillator_start, probe_problem
from testbench.methods.user_rules import StepFunction
from testbench.sentences import slips as slip_sentences
from testbench.solvers.ode.user_code import Rhs, StepFailed
from testbench.usercode.steppers.calling import Caller

PROBE_STEPS = 12
"""A run of this many steps gets past the start-up of any multistep method."""
SAME_END_TOLERANCE = 1e-9
"""Runs end alike if they agree to this, as an iteration may start from its last answer."""


def probe_memory(caller: Caller, rule: StepFunction) -> StepFunction:
    """Return the rule, marked with whether its steps depend on earlier ones.

    A solver whose runs can't be repeated gets an obstacle. If the solver does not need its
    checkpoint, the caller stops restoring that.
    """
    problems = [(*probe_problem(rule.needs), 0.07)]
    if not rule.needs.scalar:  # it may take y to be a position and its velocity
        problems.append((oscillator_rhs, oscillator_start(), 0.1))
    twice_over = problems + problems

    ends = [_end_of_run(rule, *problem) for problem in twice_over]
    ends_of_single_steps = [_end_of_single_steps(rule, *problem) for problem in twice_over]
    has_memory = not _agree(ends, ends_of_single_steps)

    caller.restores_checkpoint = False
    unrestored_ends = [_end_of_run(rule, *problem) for problem in twice_over]
    keeps_memory_outside_instance = has_memory and not caller.entry.constructor
    caller.restores_checkpoint = keeps_memory_outside_instance or not _agree(ends, unrestored_ends)
    caller.reset()

    if _agree(ends[: len(problems)], ends[len(problems) :]):
        return replace(rule, remembers=has_memory, obstacles=[])
    obstacle = Obstacle("keeps-state", slip_sentences.keeps_state())
    return replace(rule, remembers=False, obstacles=[obstacle])


def _end_of_run(rule: StepFunction, f: Rhs, y: Floats, h: float) -> Floats:
    """Return the state after the probe's steps are taken in one run, or NaN if that fails."""
    with suppress(InputError, StepFailed):
        times, rows = rule.march(f, 0.0, y, h, PROBE_STEPS + 1)  # a loop may omit its last row
        if len(rows) == 2:  # or give no other
            times, rows = rule.march(f, 0.0, y, h, PROBE_STEPS)
        return rows[np.abs(times - PROBE_STEPS * h).argmin()]
    return y * np.nan


def _end_of_single_steps(rule: StepFunction, f: Rhs, y: Floats, h: float) -> Floats:
    """Return the state after each step is taken from a fresh start, or NaN if one fails."""
    with suppress(InputError, StepFailed):
        for i in range(PROBE_STEPS):
            y = rule.independent_step(f, i * h, y, h)
        return y
    return y * np.nan


def _agree(ends: list[Floats], others: list[Floats]) -> bool:
    return np.allclose(
        np.hstack(ends), np.hstack(others), rtol=0, atol=SAME_END_TOLERANCE, equal_nan=True
    )
