"""What all experiments on an ODE case share, whoever's solver they run."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from testbench.adapters.ode import kinks
from testbench.adapters.ode.invariants import Quantity, quantity_of
from testbench.adapters.ode.linear import modes_of
from testbench.adapters.ode.trials import BOUND, RECURRENCE_STEPS, Trials
from testbench.analysis.floor import EPSILON
from testbench.analysis.growth import Growth, Limit
from testbench.analysis.order import (
    MIN_POINTS,
    STALLED,
    Claim,
    OrderFit,
    Sample,
    judge_order,
    tolerance_for,
)
from testbench.contracts import Axis, Experiment, Invariant, Promise, Setting, Theory
from testbench.methods.catalogue import METHODS
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference.reference import Reference, reference_for
from testbench.solvers.ode.settings import Stepping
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
    claim: Claim | None
    any_span: bool = True
    """It can be run to any end, not just the case's."""
    ends_on_breaks: ClassVar[bool] = True
    """Its steps are made to end on the case's break points."""

    @property
    def reference(self) -> Reference:
        return reference_for(self.problem)

    @abstractmethod
    def run(self, setting: Setting) -> Solution: ...

    def rounding(self, run: Solution) -> float:
        """Of its states, as a fraction of their size."""
        return EPSILON

    def excused(self, fit: OrderFit) -> OrderFit | None:
        """The verdict, if it is the case that limits the order and not the solver."""
        case, switches = self.problem, self.reference.switches
        used = [level.h for level in fit.levels if level.error is not None][-2 * MIN_POINTS :]
        table = None if self.ends_on_breaks else kinks.passed_over(case, used)
        if table and kinks.is_below_them(case, table, fit):
            return None
        table = table or next((x for x in case.kinks if x.of_state and len(switches)), None)
        if fit.passed:
            return fit.noted(kinks.explanation(case, table)) if table and not fit.claim else None
        if not (table or len(switches)):
            return self._if_shared(fit)
        if table:
            note = kinks.explanation(case, table)
        else:
            note = (
                f"The equations are not smooth at t = {switches[0]:.9g}, which limits any "
                "method's order unless a step ends there. Declare a fixed time in break_points"
                + "; make a condition on the state an event that sets a switch" * case.portable
                + "."
            )
        aliased = table and fit.verdict == "stalled" and kinks.is_coarser(case, fit)
        if fit.verdict not in ("lower", "unresolved", "erratic") and not aliased:
            return fit.noted(note)
        return replace(fit.noted(note), verdict="erratic", reason="not-smooth")

    def _if_shared(self, fit: OrderFit) -> OrderFit | None:
        """What an eighth-order method suffers too, at the same steps, is the case's doing."""
        reference = self.reference
        fell_short = fit.verdict in ("lower", "erratic") or fit.reason == "fractional-order"
        if not fell_short or reference.blind or reference.solved.stiff:
            return None
        samples = []
        for h in (level.h for level in fit.levels if level.error is not None):
            run = integrate(self.problem, METHODS["dop853"], Stepping(h), max_rows=2048)
            floor = max(reference.floor, reference.round_off(run.steps))
            samples.append(Sample.of(run, h, reference.error_of(run), floor))
            if samples[-1].at_floor:
                break
        control = judge_order(samples, None)
        if control.order is None or not control.order > STALLED:
            return None
        limited = not fit.claim or control.order < fit.claim.order - tolerance_for(fit.claim.order)
        if not limited or abs((fit.order or control.order) - control.order) > 2 * STALLED:
            return None
        times = reference.solved.solution.t
        note = (
            f"The case limits the order, not the solver: an eighth-order method has order "
            f"{control.order:.2f} here too. The solution is not smooth near t = "
            f"{times[np.abs(np.diff(times))[:-1].argmin()]:.3g}, as with a term such as "
            f"t^{control.order:.2g}. Try it on a smooth case."
        )
        found = f"Order {fit.order:.2f}. " if fit.order else ""
        return replace(fit, verdict="unresolved", reason="case-limits-order", message=found + note)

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

    def invariants(self) -> list[Invariant]:
        case, dt = self.problem, self.own.dt
        # A long run needs no reference of its own just to find an invariant's scale.
        known = min(case, case.ending_at(self.own.until), key=lambda each: each.duration)
        rough = len(reference_for(known).switches) or len(kinks.sample_times(case))
        claim = None if rough else self.claim
        refinement = Axis("dt", claim, coarsest=dt, base=self.own) if dt else None
        found = []
        for name in case.invariants:
            quantity = quantity_of(known, name)
            deviation = partial(quantity.deviation, self.rounding)
            found.append(Invariant(name, deviation, refinement, self.promise(quantity)))
        return found

    def promise(self, quantity: Quantity) -> Promise:
        return ""
