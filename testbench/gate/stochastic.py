"""Holds a stochastic solver to its orders on the battery."""

from dataclasses import dataclass

from testbench.base.progress import no_progress
from testbench.contracts import Choices
from testbench.gate.measures import Measures, order_measures
from testbench.gate.settings import Thresholds
from testbench.gate.subjects import MeasuresFor
from testbench.studies.stochastic_battery import verify_stochastic
from testbench.usercode.stochastic.solver import UserSolver


@dataclass(frozen=True)
class StochasticSolverOnBattery:
    """A stochastic solver, gated by its strong and weak orders. Its paths are seeded."""

    solver: UserSolver
    choices: Choices
    thresholds: Thresholds

    def measure(self, ulps: int) -> MeasuresFor:
        values: Measures = {}
        if not ulps:  # Sampling moves an order far more than round-off does.
            overall, *_ = verify_stochastic(self.solver, self.choices, no_progress, False)
            for finding in overall.convergence:
                if finding.outcome != "measured" or not self.choices.order:
                    values |= order_measures(finding, self.thresholds, finding.measured)
        return lambda stored: values
