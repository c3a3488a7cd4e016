"""What all experiments on an ODE case share, whoever's solver they run."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from testbench.adapters.ode.invariants import Quantity
from testbench.adapters.ode.linear import modes_of
from testbench.analysis.floor import EPSILON
from testbench.analysis.growth import RESOLUTION, Growth, Scan, fitted_growth
from testbench.analysis.order import Claim, OrderFit
from testbench.contracts import Axis, Experiment, Invariant, Promise, Setting, Theory
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.reference.reference import Reference, reference_for
from testbench.solvers.ode.solution import Solution

NO_INVARIANTS = 'invariants: is missing. Add [invariants], as in energy = "v^2/2 + g*y".'
TRIAL_STEPS = 200
"""Enough to fit a recurrence to."""
BOUND = 4
"""A run that gets this many times as large as the true solution has not stayed bounded."""


@dataclass(frozen=True, eq=False, kw_only=True)
class OdeExperiment(Experiment):
    problem: OdeCase
    claim: Claim | None
    most_steps: int
    """In a trial."""
    any_span: bool = True
    """It can be run to any end, not just the case's."""

    @property
    def reference(self) -> Reference:
        return reference_for(self.problem)

    @abstractmethod
    def run(self, setting: Setting) -> Solution: ...

    def rounding(self, run: Solution) -> float:
        """Of its states, as a fraction of their size."""
        return EPSILON

    def not_smooth(self, fit: OrderFit) -> OrderFit | None:
        """A jump or a kink that no step ends on limits the order of any solver."""
        if fit.passed or not len(switches := self.reference.switches):
            return None
        note = (
            f"The equations are not smooth at t = {switches[0]:.9g}, which limits any method's "
            "order unless a step ends there. Declare a fixed time in break_points; make a "
            "condition on the state an event that sets a switch."
        )
        if fit.verdict not in ("lower", "unresolved", "erratic"):
            return fit.noted(note)
        return replace(fit.noted(note), verdict="erratic", reason="not-smooth")

    def theory(self) -> Theory:
        """With no way to freeze the equations for the solver, only trials can tell."""
        case, fastest = self.problem, modes_of(self.problem).fastest
        steps = 1.5 ** np.arange(-8, 18) / (fastest or 100 / case.duration)
        if not self._lengthened:
            least, most = case.duration / self.most_steps, case.duration / 4
            steps = np.unique(np.clip(steps, least, most))
        start = int(np.abs(np.log(steps * (fastest or 1 / steps[0]) * 2)).argmin())
        if self._recurs:
            words = "That is from the growth of its own runs, step by step."
            return Theory(Scan(steps, start, 1e-3, faint=1 / fastest), words)
        words = (
            f"Its runs were taken to hold while within {BOUND} times the size of the true "
            "solution; a longer span may need a smaller step."
        )
        return Theory(Scan(steps, start, 1e-2), words)

    @property
    def _recurs(self) -> bool:
        """Whether a run is a linear recurrence in which nothing should grow."""
        return modes_of(self.problem).recurs

    @property
    def _lengthened(self) -> bool:
        return self._recurs and self.any_span

    def trial(self, dt: float) -> Growth:
        start, end = self.problem.span
        until = start + math.copysign(TRIAL_STEPS * dt, end - start) if self._lengthened else None
        run = self.run(Setting(dt, until=until))
        if not run.completed:
            return Growth(math.inf, math.inf if run.status == "diverged" else math.nan, run.message)
        states = np.nan_to_num(run.y)  # a program need not print them all
        if self._recurs and (fitted := fitted_growth(states, self.rounding(run))):
            factor = fitted[0] ** (dt / abs(run.t[1] - run.t[0]))
            return Growth((fitted[0] - 1) / (RESOLUTION + fitted[1]), factor)
        size = np.abs(states).max() / self.reference.solved.scale.max()
        return Growth(size / BOUND, max(size, 1) ** (1 / max(run.steps, 1)))

    def invariants(self) -> list[Invariant]:
        case, dt = self.problem, self.own.dt
        # A long run needs no reference of its own just to find an invariant's scale.
        known = min(case, case.ending_at(self.own.until), key=lambda each: each.duration)
        claim = None if len(reference_for(known).switches) else self.claim
        refinement = Axis("dt", claim, coarsest=dt, base=self.own) if dt else None
        found = []
        for name, formula in case.invariants.items():
            quantity = Quantity(known, formula, self.rounding)
            found.append(Invariant(name, quantity.deviation, refinement, self.promise(quantity)))
        return found

    def promise(self, quantity: Quantity) -> Promise:
        return ""
