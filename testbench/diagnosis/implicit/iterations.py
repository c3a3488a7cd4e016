"""How well a solver's inner iteration solves its equations."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from testbench.base.arrays import Floats
from testbench.diagnosis.implicit.budget import SOLVER_FAILURES, within_budget
from testbench.diagnosis.implicit.order_runs import START, Cause, OrderRuns
from testbench.diagnosis.probing import probe_problem, steps_agree
from testbench.methods.equations import Equations, Function
from testbench.methods.known import KnownMethod
from testbench.methods.known_implicit import KNOWN_IMPLICIT
from testbench.methods.rules import Tableau
from testbench.methods.user_rules import StepFunction
from testbench.sentences import implicit as sentences

QUIETEST_NOISE = -15
"""Noise of 10 to this power is round-off, which no iteration can hope to get under."""
NOISE_STEP = 2.0
"""With this step, a stage's residual is about as large as the noise in f."""
MEMORY_STEPS = 8
"""A run of this many steps gets past the starter of a multistep method."""
MAX_TIGHT_TOLERANCE = 1e-10
"""An iteration that stops at a residual of at most this is taken to solve its equations."""
TIGHT_RESIDUAL = 1e-12
"""A problem is scaled up until an absolute tolerance is this fraction of its solution."""


def with_iteration_tolerance(rule: StepFunction) -> StepFunction:
    """Return the rule, marked with where its iteration stops if it has one."""
    tolerance = iteration_tolerance(within_budget(rule))
    error = tolerance if tolerance and tolerance <= MAX_TIGHT_TOLERANCE else 0
    return replace(rule, iteration_tolerance=tolerance, iteration_error=error)


def iteration_tolerance(rule: StepFunction) -> float | None:
    """Return about the residual at which a solver stops iterating, as a power of ten.

    That is the least noise in f which makes it call f more often. Return None if none does.
    """
    size = 1 if rule.needs.scalar else 2

    def calls_with(noise: float) -> int:
        calls = 0

        def f(t: float, y: Floats) -> Floats:
            nonlocal calls
            calls += 1
            return np.full(size, noise * np.cos(calls**2))

        equations = Equations(f, lambda t, y: np.zeros((size, size)), lambda t, y: np.zeros(size))
        with suppress(*SOLVER_FAILURES):
            steps = MEMORY_STEPS if rule.remembers else 2
            rule.march(equations, START, np.ones(size), NOISE_STEP, steps)
        return calls

    # A solver with a very tight tolerance may stop at once only if there is no noise at all.
    quiet = max(calls_with(0), calls_with(10.0**QUIETEST_NOISE))
    for power in range(QUIETEST_NOISE + 1, 2):
        if calls_with(3 * 10.0**power) > quiet:
            return 10.0**power
    return None


def find_few_sweeps(rule: StepFunction, order: float) -> tuple[KnownMethod, int] | None:
    """Return an implicit method, and the count of sweeps with which it gives the solver's steps."""
    methods = [known for known in KNOWN_IMPLICIT if known.order >= order]
    for sweeps, known in product(range(1, math.ceil(order) + 1), methods):
        assert isinstance(known.rule, Tableau)
        for from_slope, in_turn in product([False, True], repeat=2):
            step = partial(_swept_step, known.rule, sweeps, from_slope, in_turn)
            if steps_agree(rule.independent_step, step, *probe_problem(rule.needs)):
                return known, sweeps
    return None


def _swept_step(
    tableau: Tableau,
    sweeps: int,
    from_slope: bool,
    in_turn: bool,
    f: Function,
    t: float,
    y: Floats,
    h: float,
) -> Floats:
    """Return a step whose slopes start from f(t, y) or 0, and are renewed in turn or together."""
    k = np.outer(np.full(len(tableau.b), from_slope), f(t, y))
    for _ in range(sweeps):
        previous = k if in_turn else k.copy()
        for i, (row, c) in enumerate(zip(tableau.a, tableau.c, strict=True)):
            k[i] = f(t + c * h, y + h * row @ previous)
    return y + h * tableau.b @ k


def find_loose_tolerance(runs: OrderRuns) -> Cause | None:
    """Return a cause if the order comes back in units that make an absolute tolerance tight."""
    tolerance = runs.rule.iteration_tolerance
    if not tolerance or runs.rule.iteration_error:
        return None
    factor = tolerance / TIGHT_RESIDUAL
    # A solution that is not far above the tolerance shows what finer steps would show of any.
    problems = runs.general, runs.general.scaled(100 * tolerance)
    if any(map(runs.loses_order, problems)) and runs.keeps_order(runs.general.scaled(factor)):
        return Cause("loose-iteration", sentences.loose_tolerance(tolerance, factor))
    return None
