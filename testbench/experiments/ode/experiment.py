"""What all experiments on an ODE case share, whoever's solver they run."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from testbench.analysis.floor import EPSILON
from testbench.base.arrays import Floats
from testbench.contracts import (
    Axis,
    Experiment,
    Growth,
    Halving,
    Invariant,
    Limit,
    OrderClaim,
    Promise,
    Setting,
    Theory,
)
from testbench.experiments.ode import kinks
from testbench.experiments.ode.invariants import InvariantQuantity, invariant_quantity
from testbench.experiments.ode.linear import modes_of
from testbench.experiments.ode.trials import MAX_SIZE_RATIO, RECURRENCE_STEPS, TrialPlanner
from testbench.experiments.ode.variables import variable_experiments
from testbench.problems.ode.case import OdeCase
from testbench.sentences import linear_theory as theory_sentences
from testbench.solvers.ode.reference.reference import Reference, reference_for
from testbench.solvers.ode.solution import Solution

NO_INVARIANTS_MESSAGE = (
    'invariants: is missing. Add [invariants], as in energy = "v^2/2 + g*y"; or to tb.Case, as in '
    'invariants={"energy": function}.'
)


@dataclass(frozen=True, eq=False, kw_only=True)
class OdeExperiment(Experiment):
    """Any solver on an ODE case."""

    problem: OdeCase
    claim: OrderClaim | None
    variable_claims: Mapping[str, OrderClaim] = field(default_factory=dict)
    """The orders that are claimed for a DAE's variables, by name."""

    def parts(self) -> Sequence[Experiment]:
        return variable_experiments(self)

    @property
    def reference(self) -> Reference:
        return reference_for(self.problem)

    @abstractmethod
    def run(self, setting: Setting) -> Solution: ...

    def relative_rounding(self, run: Solution) -> float:
        """Return the rounding of a run's states, as a fraction of their size."""
        return EPSILON


@dataclass(frozen=True, eq=False, kw_only=True)
class RepeatableExperiment(OdeExperiment):
    """A solver that can be run at any step, and so has a stability limit and invariants."""

    drift_setting: Setting
    """The setting of the run in which the invariants are followed."""
    takes_any_span: bool = True
    """Whether the solver can be run to any end, and not just the case's."""

    @property
    @abstractmethod
    def trial_planner(self) -> TrialPlanner: ...

    def theory(self) -> Theory:
        """Plan a search by trials alone, since the equations can't be frozen for this solver."""
        modes, planner = modes_of(self.problem), self.trial_planner
        if self.reference.breakdown:
            return Theory(None, self.reference.source, linearised=Limit("unresolved", 0))
        if modes.is_linear_recurrence:
            scan = planner.recurrence_scan(self.takes_any_span)
            message = theory_sentences.from_recurrence()
        else:
            scan = planner.band_scan(1 / (modes.fastest or 1e-300), self.problem.duration / 4)
            message = theory_sentences.holds_for_span_only(MAX_SIZE_RATIO)
        return Theory(scan, message, accuracy=planner.accuracy_scan())

    def trial(self, dt: float) -> Growth:
        if not modes_of(self.problem).is_linear_recurrence:
            return self.trial_planner.growth_from_size(self.run(Setting(dt, keep="size")))
        until = self.time_after(RECURRENCE_STEPS * dt) if self.takes_any_span else None
        run = self.run(Setting(dt, until=until))
        return self.trial_planner.growth_from_recurrence(run, dt, self.relative_rounding(run))

    def time_after(self, duration: float) -> float:
        """Return the time that is `duration` from the start, in the direction of the span."""
        start, end = self.problem.span
        return start + math.copysign(duration, end - start)

    @cached_property
    def _shorter_case(self) -> OdeCase:
        """The case over its own span or the drift run's, whichever is shorter.

        A long run needs no reference of its own just to find an invariant's scale.
        """
        cases = self.problem, self.problem.ending_at(self.drift_setting.until)
        return min(cases, key=lambda case: case.duration)

    @cached_property
    def _quantities(self) -> dict[str, InvariantQuantity]:
        names = self.problem.invariants
        return {name: invariant_quantity(self._shorter_case, name) for name in names}

    def drifts_along(self, stretch: Solution) -> Floats:
        """Return each invariant's drift, so that a thinned path keeps the largest deviations."""
        return np.array([quantity.drift(stretch) for quantity in self._quantities.values()])

    def invariants(self) -> list[Invariant]:
        setting = self.drift_setting
        switches = reference_for(self._shorter_case).switches
        is_smooth = not (len(switches) or len(kinks.sample_times(self.problem)))
        # At a higher index, an invariant's order depends on which variables are in it.
        claim = self.claim if is_smooth and self.problem.index < 2 else None
        refinement = Axis("dt", claim, Halving(setting.dt), setting) if setting.dt else None
        invariants = []
        for name, quantity in self._quantities.items():
            deviation = partial(quantity.deviation, self.relative_rounding)
            promise = self.promise_for(quantity)
            invariants.append(Invariant(name, setting, deviation, refinement, promise))
        return invariants

    def promise_for(self, quantity: InvariantQuantity) -> Promise:
        """Return what theory guarantees for this invariant, which by default is nothing."""
        return ""
