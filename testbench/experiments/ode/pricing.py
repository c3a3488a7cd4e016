"""What a method's runs of a case cost, so that studies stop by work and never by the clock."""

import math
from dataclasses import dataclass

import numpy as np

from testbench.contracts import Halving
from testbench.experiments.ode.linear import modes_of
from testbench.experiments.ode.trials import Trials
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.schema import MAX_STATES
from testbench.solvers.ode.solution import Solution

ROUTINE_WORK = 1e7
"""In operations, of about a nanosecond each."""
PYTHON_ALLOWANCE = 10
"""A method in Python may take this many times as long over routine runs, but no longer in all."""
TRIAL_WORK, RUN_OVERHEAD = 100, 0.03
"""In routine runs: for one search by trials, and for starting each of them."""
LONG_STEP_JACOBIANS = 1000
"""What a run of a few long implicit steps costs, as it follows their roots."""
STEP_EVALUATIONS = 8
"""About as many as a step takes."""


@dataclass(frozen=True, eq=False)
class Prices:
    """In routine runs."""

    case: OdeCase
    method: Method
    evaluation: float
    step: float
    jacobian: float

    def of(self, evaluations: int, steps: int, jacobians: int) -> float:
        return self.evaluation * evaluations + self.step * steps + self.jacobian * jacobians

    def work(self, run: Solution, dt: float | None) -> float:
        work = self.of(run.evaluations, run.steps, run.jacobians)
        if run.completed or not dt:
            return math.inf if run.hit_limit else work
        # What the whole run would have cost, without its last struggle.
        each = self.evaluation * min(run.evaluations / (run.steps + 1), STEP_EVALUATIONS)
        return max(work, self.case.duration / dt * each)

    @property
    def most_adaptive_steps(self) -> int:
        most = Halving.most_work / (STEP_EVALUATIONS * self.evaluation)
        most /= PYTHON_ALLOWANCE if self.method.rule.whole_span else 1
        return int(most) + 3 * len(self.case.break_points)

    def trials(self) -> Trials:
        """An implicit step iterates about three times, each with fresh Jacobians."""
        case, rule, implicit = self.case, self.method.rule.coefficients, self.method.implicit
        stages = len(getattr(rule, "weights", getattr(rule, "kicks", range(4))))
        stages *= 1 + 2 * implicit
        per_step = self.of(stages, 1, stages * implicit)
        work = TRIAL_WORK if self.method.compiled and case.portable else TRIAL_WORK / 5
        struggle = LONG_STEP_JACOBIANS * self.jacobian * (implicit and case.large)
        return Trials(case, work / per_step, (RUN_OVERHEAD + struggle) / per_step)


def prices_of(case: OdeCase, method: Method) -> Prices:
    """Fitted to timings, roughly."""
    equations = case.equations
    n, width = len(case.states), min(len(case.states), 2 * equations.bandwidth + 1)
    evaluation = 12 + 4 * n + equations.operations
    jacobian, solve = n * evaluation + n**2 * (16 + width) / 2, 30 + n * n
    if case.sparse or case.large:
        fill = min(width, n**0.5)  # as on a plane grid, at worst
        jacobian = (min(width, 8) if case.sparse else n) * evaluation + 10 * n * fill
        solve = 10_000 + n * (20 + fill)
    if not method.compiled:
        evaluation = (evaluation + 5000) / PYTHON_ALLOWANCE
    elif method.implicit:
        evaluation += solve
    patience = max(1, n / MAX_STATES) ** 0.5  # nobody expects a large case to be as quick
    search = len(equations.events) * (150 if case.portable else 12 * equations.operations)
    routine = ROUTINE_WORK * patience
    return Prices(case, method, evaluation / routine, search / routine, jacobian / routine)


def least_explicit_seconds(case: OdeCase) -> float:
    """No explicit method here is stable beyond |λ|·dt = 2 for each evaluation of a step."""
    modes = modes_of(case)
    decay = -modes.spectrum.reshape(len(modes.times), -1).real.min(axis=1, initial=0)
    least = np.minimum(decay[1:], decay[:-1]) @ np.abs(np.diff(modes.times))
    evaluations = (decay[0] * case.duration if modes.constant else least) / 2
    return float(evaluations * case.equations.operations * 1e-9)
