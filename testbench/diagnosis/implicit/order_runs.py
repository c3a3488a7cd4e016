"""Short ladders that confirm a cause: the order is lost with the cause, and kept without it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from testbench.analysis.floor import EPSILON, round_off
from testbench.analysis.judge import decide
from testbench.analysis.judge.thresholds import FLOOR_MARGIN, MIN_RUNS
from testbench.base.arrays import Floats
from testbench.contracts import Judgement, OrderClaim, Sample
from testbench.diagnosis.implicit.budget import SOLVER_FAILURES
from testbench.diagnosis.probing import exact_jacobian, probe_problem
from testbench.methods.equations import Equations, Function
from testbench.methods.known import EIGHTH_ORDER, tableau_step
from testbench.methods.user_rules import StepFunction
from testbench.results.records import FailureCause, Level

START = 0.5
"""Every run here starts at this time, and lasts for one unit."""
STEP_COUNTS = (4, 6, 8, 12, 16, 32, 64, 128, 256, 512, 1024)
"""The first are close together, since a high order soon reaches round-off."""
MIN_FAILING_STEPS = 128
"""From this many steps on, a ladder that has settled on too low an order is not refined."""
REFERENCE_STEPS = 32
"""With this many steps the eighth-order method is exact to round-off on these problems."""
SYSTEM_SIZE = 3
"""This is the smallest size at which a band, a triangle and a diagonal all differ."""


@dataclass(frozen=True)
class Cause:
    """A fault that a run has confirmed."""

    code: FailureCause
    message: str
    order: int | None = None
    """The order that the fault leaves, if the coefficients prove that."""


@dataclass(frozen=True, eq=False)
class Problem:
    """A smooth problem on the unit span from `START`."""

    f: Function
    initial: Floats

    @cached_property
    def solution(self) -> Callable[[float], Floats]:
        """The function that gives the true state at a time."""

        @cache
        def at(end: float) -> Floats:
            y, h = self.initial, (end - START) / REFERENCE_STEPS
            for i in range(REFERENCE_STEPS):
                y = tableau_step(EIGHTH_ORDER, self.f, START + i * h, y, h)
            return y

        return at

    def scaled(self, factor: float) -> "Problem":
        """Return the same problem in units that make its solution `factor` times as large."""

        def jacobian(t: float, y: Floats) -> Floats:
            return exact_jacobian(self.f, t, y / factor)

        f = Equations(lambda t, y: factor * self.f(t, y / factor), jacobian)
        return Problem(f, factor * self.initial)

    def with_jacobian(self, change: Callable[[Floats], Floats]) -> "Problem":
        """Return the problem for which a solver that takes a Jacobian is handed a changed one."""
        f = Equations(self.f, lambda t, y: change(exact_jacobian(self.f, t, y)))
        return Problem(f, self.initial)

    def with_time_as_state(self) -> "Problem":
        """Return the autonomous problem whose last state is the time."""
        return Problem(
            lambda t, y: np.append(self.f(y[-1], y[:-1]), 1), np.append(self.initial, START)
        )


def system_with_entries(entries: np.ndarray) -> Problem:
    """Return a nonlinear autonomous system whose Jacobian is zero wherever `entries` is false."""
    random = np.random.default_rng(1)
    shape = SYSTEM_SIZE, SYSTEM_SIZE
    weights = entries * random.uniform(0.7, 1.5, shape) * random.choice([-1, 1], shape)
    phases, constants = random.uniform(0, 6, shape), random.uniform(0.5, 1.5, SYSTEM_SIZE)
    return Problem(
        lambda t, y: constants + (weights * np.sin(y + phases)).sum(axis=1),
        np.array([0.8, -0.5, 0.3]),
    )


def gradient_system() -> Problem:
    """Return a nonlinear autonomous system whose Jacobian is full and symmetric."""
    random = np.random.default_rng(2)
    waves = random.uniform(-1, 1, (4, SYSTEM_SIZE))
    phases = random.uniform(0, 6, 4)
    return Problem(lambda t, y: 1 + np.sin(waves @ y + phases) @ waves, np.array([0.8, -0.5, 0.3]))


class OrderRuns:
    """Tries whether one solver has one order, on any problem."""

    def __init__(self, rule: StepFunction, order: float) -> None:
        self.rule = rule
        self.order = order
        self.general = Problem(*probe_problem(rule.needs))
        """The hardest problem that the solver can be given, which is forced if it may be."""
        self.autonomous = system_with_entries(np.ones((SYSTEM_SIZE, SYSTEM_SIZE), bool))
        self._judgements: dict[Problem, Judgement] = {}

    def keeps_order(self, problem: Problem) -> bool:
        """Return whether runs on the problem prove the order."""
        return self.judge(problem).passed

    def loses_order(self, problem: Problem) -> bool:
        """Return whether they do not, though they end clear of round-off."""
        judgement = self.judge(problem)
        return not judgement.passed and judgement.levels[-1].trusted

    def judge(self, problem: Problem) -> Judgement:
        """Return the judgement on a ladder that goes on until it fails, or reaches the floor."""
        if problem not in self._judgements:
            samples: list[Sample] = []
            for steps in STEP_COUNTS:
                samples.append(self._sample(problem, steps))
                judgement = decide(samples, OrderClaim(self.order))
                has_failed = judgement.outcome == "fail" and judgement.settled
                if (samples[-1].at_floor and len(samples) > MIN_RUNS) or (
                    has_failed and steps >= MIN_FAILING_STEPS
                ):
                    break
            self._judgements[problem] = judgement
        return self._judgements[problem]

    def _sample(self, problem: Problem, steps: int) -> Sample:
        rule, h = self.rule, 1 / steps
        floor = round_off(steps, single=rule.single_precision) + steps * rule.iteration_error
        if increment := rule.difference_step:
            floor += FLOOR_MARGIN * (increment + EPSILON / increment) * h
        try:
            times, states = rule.march(problem.f, START, problem.initial, h, steps)
        except SOLVER_FAILURES:
            return Sample(Level(h, None), floor)
        true_end = problem.solution(round(float(times[-1]), 13))
        error = float(np.abs(states[-1] - true_end).max() / np.abs(true_end).max())
        level = Level(h, error if math.isfinite(error) else None, steps=steps)
        return Sample(level, floor, possible_floor=FLOOR_MARGIN * steps * rule.iteration_error)
