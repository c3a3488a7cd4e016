"""A method on an ODE case: built in, a user's tableau, or a user's Python."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from testbench.analysis.floor import EPSILON, SINGLE_EPSILON, is_single
from testbench.analysis.judge.thresholds import FLOOR_MARGIN
from testbench.base.cache import digest
from testbench.base.errors import InputError
from testbench.contracts import (
    BEYOND_REFERENCE,
    DIFFERENCES,
    ROUND_OFF,
    SINGLE,
    Axis,
    Choices,
    Evidence,
    Growth,
    Halving,
    Judgement,
    OrderClaim,
    Promise,
    Sample,
    Setting,
    Study,
    Theory,
    ToleranceClaim,
)
from testbench.diagnosis import tableaus
from testbench.diagnosis.control import LOOSEST, Inspection, StepControl, least_estimate
from testbench.experiments.ode import kinks, pricing
from testbench.experiments.ode.evidence import MethodEvidence
from testbench.experiments.ode.experiment import NO_INVARIANTS, RepeatableExperiment
from testbench.experiments.ode.inspection import inspect
from testbench.experiments.ode.invariants import Quantity
from testbench.experiments.ode.linear import linear_theory, modes_of
from testbench.experiments.ode.searches import with_searches
from testbench.experiments.ode.stability_map import StabilityMap, stability_map
from testbench.experiments.ode.trials import BOUND, LINEAR_STEPS, Trials
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.results.findings import Why
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.settings import Stepping, choose_stepping
from testbench.solvers.ode.solution import Solution

TYPED = Why("too-few-digits", "hidden by the rounding of its coefficients")
FEWEST_STEPS = 5
ROWS = {"solution": None, "errors": 2048, "size": 1024, "invariants": 2**15, "nothing": 64}
STIFF = 10
"""From this |λ|·dt on, an implicit method does not resolve the fastest mode at all."""
SMALL_STEP = 0.5
"""In |λ|·dt. Symplectic methods promise a bounded energy only well inside their limit of 2."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MethodExperiment(RepeatableExperiment):
    method: Method
    choices: Choices
    mapped: bool = False
    """Its stability is also checked over a range of one of the case's parameters."""

    def axes(self) -> list[Axis]:
        case, method, blind = self.problem, self.method, self.reference.blind
        count = max(FEWEST_STEPS, math.ceil(case.duration / (case.max_step or math.inf)))
        if len(kinks.sample_times(case)):  # a longer step would be cut short at every sample
            whole = kinks.fewest_steps(case)
            count = whole * math.ceil(count / whole)
        truth = "the next finer run" if blind else "the reference"
        norm = f"{self.reference.norm}, against {truth}"
        most_work = Halving.most_work / (1 if method.compiled else pricing.PYTHON_ALLOWANCE)
        axes = []
        if method.takes_fixed_steps:
            steps = self.choices.steps or Halving(case.duration / count, case.duration, most_work)
            claim = self.claim and self._allowing_for_stiffness(self.claim)
            axes.append(Axis("dt", claim, steps, norm=norm, distance=_distance if blind else None))
        if method.adaptive:
            tolerances = self.choices.tolerances or Halving(LOOSEST)
            axes.append(
                Axis("tolerance", ToleranceClaim(self.choices.within), tolerances, norm=norm)
            )
        return axes

    @property
    def order(self) -> float | None:
        return self.claim.order if self.claim else None

    def _allowing_for_stiffness(self, claim: OrderClaim) -> OrderClaim:
        rule = self.method.rule.coefficients
        if not rule or rule.stage_order is None or not modes_of(self.problem).fastest:
            return claim
        stiff_from = STIFF / modes_of(self.problem).fastest
        return replace(claim, stage_order=rule.stage_order, stiff_from=stiff_from)

    def run(self, setting: Setting) -> Solution:
        case, method, marks = self.problem.ending_at(setting.until), self.method, None
        if setting.budget:
            stepping = choose_stepping(case, method, setting.dt, setting.tolerance, setting.atol)
            stepping = replace(stepping, max_seconds=setting.budget)
            first = integrate(case, method, stepping, times=case.t_eval)
            if first.stride == 1 or not first.completed:
                return first
            unhurried = replace(stepping, max_seconds=math.inf)
            watched = integrate(case, method, unhurried, watch=self.reference.errors_along)
            return replace(watched, seconds=first.seconds)
        if setting.tolerance:
            stepping = self._at_tolerance(setting.tolerance)
        elif setting.dt and setting.keep != "invariants":  # events add steps of their own
            most = 2 * int(case.duration / setting.dt) + len(case.break_points) + 100_000
            stepping = Stepping(setting.dt, max_steps=most)
        else:
            stepping = choose_stepping(case, method, setting.dt)
        if setting.keep == "invariants" and method.control:
            # Interpolated points would hide the drift under their own error.
            method = replace(method, control=replace(method.control, refine=1))
        rows = ROWS[setting.keep]
        if rows and setting.keep == "errors" and not self.reference.blind:
            marks = self.reference.nodes(rows // 2)[0]
        watch = self.drifts_along if setting.keep == "invariants" else None
        return integrate(case, method, stepping, max_rows=rows, marks=marks, watch=watch)

    def as_used(self, setting: Setting, budget: float) -> Setting:
        if setting.tolerance:
            size = math.floor(math.log10(self.reference.solved.early.min()) + 0.5)
            setting = replace(setting, atol=float(f"{setting.tolerance * 10.0**size:.3g}"))
        return replace(setting, keep="solution", budget=budget)

    def least_seconds(self) -> float:
        stiff = not self.method.implicit and self.reference.solved.stiff
        return pricing.least_explicit_seconds(self.problem) if stiff else 0

    def _at_tolerance(self, rtol: float) -> Stepping:
        file, ratio = self.problem.file, float(self.reference.solved.early.min())
        if file.atol and file.rtol:
            ratio = min(ratio, file.atol / file.rtol)
        return Stepping(None, rtol, rtol * ratio, self._prices.most_adaptive_steps)

    @cached_property
    def _prices(self) -> pricing.Prices:
        return pricing.prices_of(self.problem, self.method)

    def work(self, run: Solution, setting: Setting) -> float:
        return self._prices.work(run, setting.dt)

    def counts(self, run: Solution) -> tuple[dict[str, int], dict[str, int]]:
        counts, method = {"evaluations": run.evaluations, "steps": run.steps}, self.method
        adaptive = not choose_stepping(self.problem, method).dt
        counts |= {"rejected steps": run.rejected} if adaptive else {}
        counts |= {"Jacobians": run.jacobians} if method.implicit or run.jacobians else {}
        if not method.compiled:  # what another's code does not show is unknown, and not 0
            counts = {name: count for name, count in counts.items() if count}
        # A user's stepper iterates if some steps took more evaluations than others.
        uneven = not method.compiled and run.evaluations % max(run.steps, 1) > 2
        inexact = adaptive or method.implicit or uneven or self.problem.equations.events
        return ({}, counts) if inexact else (counts, {})

    def rounding(self, run: Solution) -> float:
        method = self.method
        single = method.rule.single_precision or (not method.compiled and is_single(run.y[:, 1:]))
        return SINGLE_EPSILON if single else super().rounding(run)

    @cached_property
    def _inexactness(self) -> float:
        tableau = self.method.rule.tableau
        return tableaus.inexactness(tableau) if tableau else 0

    def _floors(self, run: Solution) -> dict[Why, float]:
        reference, single = self.reference, self.rounding(run) == SINGLE_EPSILON
        rounding = SINGLE if single else ROUND_OFF
        floors = {rounding: reference.round_off(run.steps, single)}
        if reference.blind:
            return floors
        margin = FLOOR_MARGIN * reference.solved.amplification
        floors[TYPED] = margin * self._inexactness
        if increment := self.method.rule.difference_step:
            # The Jacobian is off by this much, which adds an error of first order.
            step = min(1, self.problem.duration / max(run.steps, 1) / reference.time_scale)
            floors[DIFFERENCES] = margin * (increment + EPSILON / increment) * step
        of_reference = rounding if reference.exact else BEYOND_REFERENCE
        return floors | {of_reference: max(reference.floor, floors.get(of_reference, 0))}

    def measure(self, run: Solution, h: float) -> Sample:
        reference, floors = self.reference, self._floors(run)
        why = max(floors, key=floors.__getitem__)
        if reference.blind or not run.completed:
            return Sample.of(run, h, None, floors[why], why)
        sample = Sample.of(run, h, reference.error_of(run), floors[why], why)
        if not self.problem.equations.events:
            return sample
        lag = reference.event_error(run)
        return replace(sample, level=replace(sample.level, events=len(run.events), event_error=lag))

    def diagnose(
        self, axis: Axis, runs: Mapping[float, Solution], seen: Judgement
    ) -> list[Evidence]:
        estimate = self.choices.claim("estimate")
        return MethodEvidence(self.problem, self.method, self.claim, estimate).on(axis, runs, seen)

    def diagnose_control(self, adaptive: Judgement, fixed: Judgement | None) -> list[Evidence]:
        def inspected(rtol: float) -> Inspection | None:
            return inspect(self.problem, self.method, self._at_tolerance(rtol))

        return StepControl(self.claim, inspected, self._estimate_order).diagnose(adaptive, fixed)

    def _estimate_order(self, order: float) -> float | None:
        """A pair's two methods are one order apart. An implicit method's may be further."""
        if claim := self.choices.claim("estimate"):
            return claim.order
        if self.method.rule.whole_span:
            return least_estimate(order)
        return None if self.method.implicit else order - 1

    @cached_property
    def trials(self) -> Trials:
        return self._prices.trials()

    @cached_property
    def _linear(self) -> Theory | None:
        return None if self.method.rule.remembers else linear_theory(self.problem, self.method)

    def theory(self) -> Theory:
        if not self._linear:
            return super().theory()
        theory = with_searches(self._linear, self.trials)
        return replace(theory, evidence=lambda: self.map.evidence() if self.map else [])

    @cached_property
    def map(self) -> StabilityMap | None:
        """Only the case's own method has one."""
        return stability_map(self.problem, self.method) if self.mapped else None

    def trial(self, dt: float) -> Growth:
        limit = self._linear and self._linear.linearised
        if not self._linear:
            return super().trial(dt)
        if not (limit and modes_of(self.problem).constant):
            return self.trials.growth(self.run(Setting(dt, keep="size")))
        until = self.after(
            min(self.problem.duration, dt * self.trials.most_steps / len(LINEAR_STEPS))
        )
        # Near its limit even a stable oscillation swells like this, as Verlet's does.
        bound = BOUND / math.sqrt(1 - (dt / limit.dt) ** 2)
        return self.trials.growth(self.run(Setting(dt, until=until, keep="size")), bound)

    def promise(self, quantity: Quantity) -> Promise:
        equations, rule, dt = self.problem.equations, self.method.rule.coefficients, self.own.dt
        if not (dt and rule and quantity.conserved) or equations.events or equations.switches:
            return ""
        reach = dt * np.abs(modes_of(self.problem).spectrum).max(initial=0)
        gauss = rule.symplectic
        if not rule.partitioned and quantity.degree <= 1 + gauss:
            return "conserved" if reach < STIFF else ""  # stiff stages magnify the rounding
        splits = rule.partitioned and not equations.velocities_in_forces
        return (
            "bounded" if (gauss or splits) and reach < SMALL_STEP and quantity.hamiltonian else ""
        )


def method_experiment(
    case: OdeCase, method: Method, claim: OrderClaim | None, own: Setting, choices: Choices
) -> MethodExperiment:
    for dt in (choices.steps or ()) if method.takes_fixed_steps else ():
        choose_stepping(case, method, dt)  # refuses a ladder that is too long up front
    declines: dict[Study, str] = {}
    if not method.takes_fixed_steps:
        declines["stability"] = f"{method.name} can't take fixed steps, so it has no step limit."
    try:
        own = replace(own, dt=choose_stepping(case.ending_at(own.until), method, own.dt).dt)
    except InputError as error:  # such as the case's dt being too small for a Python stepper
        declines["energy"] = str(error)
    if not case.invariants:
        declines["energy"] = f"{case.name}: {NO_INVARIANTS}"
    claim = claim or _claim_for(method, case)
    identity = digest(case.fingerprint, method.fingerprint, claim, own, choices)
    return MethodExperiment(
        problem=case,
        name=method.name,
        family=method.family,
        own=replace(own, keep="invariants"),
        declines=declines,
        obstacles=method.rule.obstacles,
        fingerprint=identity if method.portable and case.portable else "",
        seconds=0.03 if method.compiled else 0.3,
        claim=claim,
        method=method,
        choices=choices,
    )


def _claim_for(method: Method, case: OdeCase) -> OrderClaim | None:
    rule = method.rule.coefficients
    splits = rule and rule.partitioned
    if method.order is None:
        return None
    if splits and (velocities := case.equations.velocities_in_forces) and method.order > 1:
        note = (
            f"The forces depend on {velocities[0]}, which {method.name} knows only half a step "
            f"late, so it falls from order {method.order} to 1."
        )
        return OrderClaim(1, "theory", note)
    if method.family == "user" and not method.compiled:
        note = f"No order was claimed; it seems meant to be {method.summary}."
        note *= bool(method.summary)
        return OrderClaim(method.order, "resemblance", note)
    return OrderClaim(method.order, "user" if method.family == "user" else "catalogue")


def _distance(coarse: Solution, fine: Solution) -> float:
    """At the times that the two share; NaN if those are too few."""
    dt = np.ptp(coarse.t) / coarse.steps
    grids = [np.round((run.t - run.t[0]) / dt, 6) + 1j * run.arcs for run in (coarse, fine)]
    _, mine, theirs = np.intersect1d(*grids, return_indices=True)
    if 2 * len(mine) < min(len(coarse.t), 100):
        return math.nan
    with np.errstate(all="ignore"):
        size = np.abs(fine.y).max(axis=1)
        gaps = np.abs(coarse.y[:, mine] - fine.y[:, theirs]).max(axis=1)
        return float((gaps / np.where(size > 0, size, 1)).max())
