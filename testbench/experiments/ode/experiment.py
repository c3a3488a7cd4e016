"""What all experiments on an ODE case share, whoever's solver they run."""

import math
from abc import abstractmethod
from dataclasses import dataclass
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
from testbench.experiments.ode.invariants import Quantity, quantity_of
from testbench.experiments.ode.linear import modes_of
from testbench.experiments.ode.trials import BOUND, RECURRENCE_STEPS, Trials
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.reference.reference import Reference, reference_for
from testbench.solvers.ode.solution import Solution

NO_INVARIANTS = (
    'invariants: is missing. Add [invariants], as in energy = "v^2/2 + g*y"; or to tb.Case, as in '
    'invariants={"energy": function}.'
)
SPAN_ONLY = (
    f"A run holds while it stays within {BOUND} times the true solution's size, so a longer span "
    "may need a smaller step."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class OdeExperiment(Experiment):
    problem: OdeCase
    claim: OrderClaim | None

    @property
    def reference(self) -> Reference:
        return reference_for(self.problem)

    @abstractmethod
    def run(self, setting: Setting) -> Solution: ...

    def rounding(self, run: Solution) -> float:
        """Of its states, as a fraction of their size."""
        return EPSILON


@dataclass(frozen=True, eq=False, kw_only=True)
class RepeatableExperiment(OdeExperiment):
    """One that can be run at any step, and so has a stability limit and invariants to follow."""

    own: Setting
    """For following the invariants."""
    any_span: bool = True
    """It can be run to any end, not just the case's."""

    @property
    @abstractmethod
    def trials(self) -> Trials: ...

    def theory(self) -> Theory:
        """With no way to freeze the equations for the solver, only trials can tell."""
        modes, trials = modes_of(self.problem), self.trials
        if self.reference.breakdown:
            return Theory(None, self.reference.source, linearised=Limit("unresolved", 0))
        if modes.recurs:
            words = "That is from the growth of its own runs, step by step."
            return Theory(
                trials.for_recurrence(self.any_span), words, accuracy=trials.for_accuracy()
            )
        scan = trials.for_bands(1 / (modes.fastest or 1e-300), self.problem.duration / 4)
        return Theory(scan, SPAN_ONLY, accuracy=trials.for_accuracy())

    def trial(self, dt: float) -> Growth:
        if not modes_of(self.problem).recurs:
            return self.trials.growth(self.run(Setting(dt, keep="size")))
        run = self.run(
            Setting(dt, until=self.after(RECURRENCE_STEPS * dt) if self.any_span else None)
        )
        return self.trials.recurrence(run, dt, self.rounding(run))

    def after(self, duration: float) -> float:
        start, end = self.problem.span
        return start + math.copysign(duration, end - start)

    @cached_property
    def _known(self) -> OdeCase:
        """A long run needs no reference of its own just to find an invariant's scale."""
        cases = self.problem, self.problem.ending_at(self.own.until)
        return min(cases, key=lambda each: each.duration)

    @cached_property
    def _quantities(self) -> dict[str, Quantity]:
        return {name: quantity_of(self._known, name) for name in self.problem.invariants}

    def drifts_along(self, stretch: Solution) -> Floats:
        """A `Watch`, so that a thinned path keeps each invariant's largest deviations."""
        return np.array([each.drift(stretch) for each in self._quantities.values()])

    def invariants(self) -> list[Invariant]:
        case, dt = self.problem, self.own.dt
        rough = len(reference_for(self._known).switches) or len(kinks.sample_times(case))
        claim = None if rough else self.claim
        refinement = Axis("dt", claim, Halving(dt), self.own) if dt else None
        return [
            Invariant(
                name, self.own, partial(x.deviation, self.rounding), refinement, self.promise(x)
            )
            for name, x in self._quantities.items()
        ]

    def promise(self, quantity: Quantity) -> Promise:
        return ""
