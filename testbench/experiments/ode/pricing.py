"""What a method's runs of a case cost, so that studies stop by work and never by the clock."""

import math
from dataclasses import dataclass

import numpy as np

from testbench.contracts import Halving
from testbench.experiments.ode.linear import modes_of
from testbench.experiments.ode.trials import TrialPlanner
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.schema import MAX_STATES
from testbench.solvers.ode.solution import Solution

ROUTINE_OPERATIONS = 1e7
"""The size of a routine run, in operations of about a nanosecond each."""
PYTHON_ALLOWANCE = 10
"""A method in Python may take this many times as long over routine runs, but no longer in all."""
MAX_SEARCH_WORK = 100
"""The work allowed for one search by trials, in routine runs."""
TRIAL_OVERHEAD = 0.03
"""The work of starting one trial, in routine runs."""
LONG_STEP_JACOBIANS = 1000
"""The Jacobians that a run of a few long implicit steps takes, as it follows their roots."""
EVALUATIONS_PER_STEP = 8
"""About as many evaluations as a step takes."""


@dataclass(frozen=True, eq=False)
class CostModel:
    """The cost of each part of a method's runs on a case, as a fraction of a routine run."""

    case: OdeCase
    method: Method
    per_evaluation: float
    per_step: float
    per_jacobian: float

    def _total(self, evaluations: int, steps: int, jacobians: int) -> float:
        work = self.per_evaluation * evaluations + self.per_step * steps
        return work + self.per_jacobian * jacobians

    def work(self, run: Solution, dt: float | None) -> float:
        """Return the cost of a run, or for one that broke off, what finishing would have cost."""
        work = self._total(run.evaluations, run.steps, run.jacobians)
        if run.completed or not dt:
            return math.inf if run.hit_limit else work
        # The step that failed may have taken far more evaluations than the others.
        evaluations = min(run.evaluations / (run.steps + 1), EVALUATIONS_PER_STEP)
        return max(work, self.case.duration / dt * (self.per_evaluation * evaluations))

    @property
    def max_adaptive_steps(self) -> int:
        """The most steps that a run at a tolerance can be afforded."""
        steps = Halving.max_work / (EVALUATIONS_PER_STEP * self.per_evaluation)
        if self.method.rule.hides_steps:
            steps /= PYTHON_ALLOWANCE
        return int(steps) + 3 * len(self.case.break_points)

    def trial_planner(self) -> TrialPlanner:
        """Return a planner with as many steps as one search for a stability limit can afford."""
        case, method = self.case, self.method
        rule = method.rule.coefficients
        evaluations = len(getattr(rule, "weights", getattr(rule, "kicks", range(4))))
        jacobians = 0
        overhead = TRIAL_OVERHEAD
        if method.implicit:  # a step iterates about three times, each with fresh Jacobians
            evaluations *= 3
            jacobians = evaluations
            if case.large:
                overhead += LONG_STEP_JACOBIANS * self.per_jacobian
        step_work = self._total(evaluations, 1, jacobians)
        work = MAX_SEARCH_WORK if method.compiled and case.portable else MAX_SEARCH_WORK / 5
        return TrialPlanner(case, work / step_work, overhead / step_work)


def cost_model(case: OdeCase, method: Method) -> CostModel:
    """Return the costs of a method on a case. The numbers are a rough fit to timings."""
    equations = case.equations
    n = len(case.states)
    width = min(n, 2 * equations.bandwidth + 1)
    evaluation = 12 + 4 * n + equations.operations
    jacobian = n * evaluation + n**2 * (16 + width) / 2
    linear_solve = 30 + n * n
    if case.sparse or case.large:
        fill = min(width, n**0.5)  # as on a plane grid, at worst
        jacobian = (min(width, 8) if case.sparse else n) * evaluation + 10 * n * fill
        linear_solve = 10_000 + n * (20 + fill)
    if not method.compiled:
        evaluation = (evaluation + 5000) / PYTHON_ALLOWANCE
    elif method.implicit:
        evaluation += linear_solve
    event_search = len(equations.events) * (150 if case.portable else 12 * equations.operations)
    # Nobody expects a large case to be as quick as a small one.
    routine = ROUTINE_OPERATIONS * max(1, n / MAX_STATES) ** 0.5
    return CostModel(case, method, evaluation / routine, event_search / routine, jacobian / routine)


def min_explicit_seconds(case: OdeCase) -> float:
    """Return a lower bound on the time of a stable run by an explicit method.

    No explicit method here is stable beyond |λ|·dt = 2 for each evaluation of a step, so a run
    takes at least ∫|Re λ| dt / 2 evaluations.
    """
    modes = modes_of(case)
    decay = -modes.spectrum.reshape(len(modes.times), -1).real.min(axis=1, initial=0)
    if modes.constant:
        integral = decay[0] * case.duration
    else:
        integral = np.minimum(decay[1:], decay[:-1]) @ np.abs(np.diff(modes.times))
    return float(integral / 2 * case.equations.operations * 1e-9)
