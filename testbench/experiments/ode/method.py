"""A method on an ODE case: built in, a user's tableau, or a user's Python."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from testbench.analysis.floor import EPSILON, SINGLE_EPSILON, is_single_precision
from testbench.analysis.judge.thresholds import FLOOR_MARGIN
from testbench.base.cache import digest
from testbench.base.errors import InputError
from testbench.contracts import (
    FINITE_DIFFERENCE_FLOOR,
    ROUND_OFF,
    SINGLE_PRECISION_FLOOR,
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
from testbench.diagnosis.control import (
    LOOSEST_TOLERANCE,
    Inspection,
    StepControl,
    lowest_estimate_order,
)
from testbench.experiments.ode import kinks, pricing
from testbench.experiments.ode.evidence import MethodEvidence
from testbench.experiments.ode.experiment import NO_INVARIANTS_MESSAGE, RepeatableExperiment
from testbench.experiments.ode.inspection import inspect_steps
from testbench.experiments.ode.invariants import InvariantQuantity
from testbench.experiments.ode.linear import linear_theory, modes_of
from testbench.experiments.ode.searches import add_searches
from testbench.experiments.ode.stability_map import StabilityMap, stability_map
from testbench.experiments.ode.trials import LINEAR_LIMIT_FRACTIONS, MAX_SIZE_RATIO, TrialPlanner
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.results.findings import Why
from testbench.sentences import floors as floor_sentences
from testbench.sentences import implicit as implicit_sentences
from testbench.sentences import ode as ode_sentences
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.settings import Stepping, choose_stepping
from testbench.solvers.ode.solution import Solution

ROUNDED_COEFFICIENTS = Why("too-few-digits", floor_sentences.rounded_coefficients())
ITERATION_FLOOR = Why("round-off", implicit_sentences.iteration_floor())
MIN_LADDER_STEPS = 5
"""The fewest steps in the coarsest run of a ladder."""
MAX_KEPT_ROWS = {"solution": None, "errors": 2048, "size": 1024, "invariants": 2**15, "nothing": 64}
"""The most rows that a run records, by what it is made for. None keeps them all."""
MIN_STIFFNESS = 10
"""From this |λ|·dt on, an implicit method does not resolve the fastest mode at all."""
MAX_BOUNDED_ENERGY_STEP = 0.5
"""In |λ|·dt: symplectic methods promise a bounded energy only well inside their limit of 2."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MethodExperiment(RepeatableExperiment):
    """A method that the ODE engine runs, and so can be inspected as well as measured."""

    method: Method
    choices: Choices
    maps_stability: bool = False
    """Whether stability is also checked over a range of one of the case's parameters."""

    # Convergence

    def axes(self) -> list[Axis]:
        case, method = self.problem, self.method
        has_reference = not self.reference.too_inaccurate
        count = max(MIN_LADDER_STEPS, math.ceil(case.duration / (case.max_step or math.inf)))
        if len(kinks.sample_times(case)):  # a longer step would be cut short at every sample
            fewest = kinks.fewest_steps(case)
            count = fewest * math.ceil(count / fewest)
        norm = ode_sentences.norm(self.reference.norm, has_reference)
        work = Halving.max_work / (1 if method.compiled else pricing.PYTHON_ALLOWANCE)
        axes = []
        if method.takes_fixed_steps:
            steps = self.choices.steps or Halving(case.duration / count, case.duration, work)
            claim = self.claim and self._allow_for_stiffness(self.claim)
            distance = None if has_reference else _distance_between
            axes.append(Axis("dt", claim, steps, norm=norm, distance=distance))
        if method.adaptive:
            tolerances = self.choices.tolerances or Halving(LOOSEST_TOLERANCE)
            axes.append(
                Axis(
                    "tolerance",
                    ToleranceClaim(self.choices.within, self.order),
                    tolerances,
                    norm=norm,
                )
            )
        return axes

    @property
    def order(self) -> float | None:
        return self.claim.order if self.claim else None

    def _allow_for_stiffness(self, claim: OrderClaim) -> OrderClaim:
        """Let the claimed order fall to the stage order at steps where the case is stiff."""
        rule = self.method.rule.coefficients
        if not rule or rule.stage_order is None or not modes_of(self.problem).fastest:
            return claim
        stiff_step = MIN_STIFFNESS / modes_of(self.problem).fastest
        return replace(claim, stage_order=rule.stage_order, stiff_from=stiff_step)

    def run(self, setting: Setting) -> Solution:
        case, method = self.problem.ending_at(setting.until), self.method
        if setting.budget:
            return self._run_like_user(case, setting, setting.budget)
        if setting.tolerance:
            stepping = self._stepping_for_tolerance(setting.tolerance)
        elif setting.dt and setting.keep != "invariants":  # events add steps of their own
            max_steps = 2 * int(case.duration / setting.dt) + len(case.break_points) + 100_000
            stepping = Stepping(setting.dt, max_steps=max_steps)
        else:
            stepping = choose_stepping(case, method, setting.dt)
        if setting.keep == "invariants" and method.control:
            # Interpolated points would hide the drift under their own error.
            method = replace(method, control=replace(method.control, refine=1))
        rows = MAX_KEPT_ROWS[setting.keep]
        marks = None
        if rows and setting.keep == "errors" and not self.reference.too_inaccurate:
            marks = self.reference.nodes(rows // 2)[0]
        watch = self.drifts_along if setting.keep == "invariants" else None
        return integrate(case, method, stepping, max_rows=rows, marks=marks, watch=watch)

    def _run_like_user(self, case: OdeCase, setting: Setting, budget: float) -> Solution:
        """Time a run as `tb.solve` would make it, and stop it after `budget` seconds."""
        method = self.method
        stepping = choose_stepping(case, method, setting.dt, setting.tolerance, setting.atol)
        timed = integrate(case, method, replace(stepping, max_seconds=budget), times=case.t_eval)
        if timed.stride == 1 or not timed.completed:
            return timed
        # Thinning may have dropped the largest error, so a second run watches for it.
        unlimited = replace(stepping, max_seconds=math.inf)
        watched = integrate(case, method, unlimited, watch=self.reference.errors_along)
        return replace(watched, seconds=timed.seconds)

    def _stepping_for_tolerance(self, rtol: float) -> Stepping:
        """Return tolerances whose `atol` is small enough not to hide the smallest state."""
        file = self.problem.file
        ratio = float(self.reference.numerical.early_scale.min())
        if file.atol and file.rtol:
            ratio = min(ratio, file.atol / file.rtol)
        return Stepping(None, rtol, rtol * ratio, self._costs.max_adaptive_steps)

    def relative_rounding(self, run: Solution) -> float:
        method = self.method
        single = method.rule.single_precision or (
            not method.compiled and is_single_precision(run.y[:, 1:])
        )
        return SINGLE_EPSILON if single else super().relative_rounding(run)

    @cached_property
    def _coefficient_rounding(self) -> float:
        tableau = self.method.rule.tableau
        return tableaus.order_condition_residual(tableau) if tableau else 0

    def _floors(self, run: Solution) -> dict[Why, float]:
        """Return each floor under a run's error, by its cause."""
        reference = self.reference
        single = self.relative_rounding(run) == SINGLE_EPSILON
        arithmetic = SINGLE_PRECISION_FLOOR if single else ROUND_OFF
        floors = {arithmetic: reference.round_off(run.steps, single)}
        if reference.too_inaccurate:
            return floors
        margin = FLOOR_MARGIN * reference.numerical.amplification
        rounding = self._coefficient_rounding + self.method.rule.state_rounding * run.steps
        floors[ROUNDED_COEFFICIENTS] = margin * rounding
        if increment := self.method.rule.difference_step:
            # The Jacobian is off by this much, which adds an error of first order.
            step = min(1, self.problem.duration / max(run.steps, 1) / reference.time_scale)
            floors[FINITE_DIFFERENCE_FLOOR] = margin * (increment + EPSILON / increment) * step
        floors[ITERATION_FLOOR] = self.method.rule.iteration_error * run.steps
        is_only_round_off = reference.exact and not self.problem.equations.coarse_rounding
        cause = arithmetic if is_only_round_off else reference.floored_by
        floors[cause] = max(reference.floor, floors.get(cause, 0))
        return floors

    def measure(self, run: Solution, h: float) -> Sample:
        reference, floors = self.reference, self._floors(run)
        why = max(floors, key=floors.__getitem__)
        if reference.too_inaccurate or not run.completed:
            return Sample.from_run(run, h, None, floors[why], why)
        sample = Sample.from_run(run, h, reference.error_of(run), floors[why], why)
        from_jacobian = self.method.rule.jacobian_error * min(1, h / reference.time_scale)
        possible_floor = FLOOR_MARGIN * max(floors[ITERATION_FLOOR], from_jacobian)
        sample = replace(sample, possible_floor=possible_floor)
        if not self.problem.equations.events:
            return sample
        lag = reference.event_error(run)
        return replace(sample, level=replace(sample.level, events=len(run.events), event_error=lag))

    def diagnose(
        self, axis: Axis, runs: Mapping[float, Solution], judgement: Judgement
    ) -> list[Evidence]:
        estimate_claim = self.choices.claim("estimate")
        evidence = MethodEvidence(self.problem, self.method, self.claim, estimate_claim)
        return evidence.gather(axis, runs, judgement)

    def diagnose_control(self, adaptive: Judgement, fixed: Judgement | None) -> list[Evidence]:
        def inspect_at(rtol: float) -> Inspection | None:
            if self.problem.dae:  # single steps are compared with an explicit method's
                return None
            return inspect_steps(self.problem, self.method, self._stepping_for_tolerance(rtol))

        return StepControl(self.claim, inspect_at, self._estimate_order).diagnose(adaptive, fixed)

    def _estimate_order(self, order: float) -> float | None:
        """Return the order that the error estimate should have, given that of the step.

        A pair's two methods are one order apart. An implicit method's may be further.
        """
        if claim := self.choices.claim("estimate"):
            return claim.order
        if self.method.rule.hides_steps:
            return lowest_estimate_order(order)
        return None if self.method.implicit else order - 1

    # Work and advice

    @cached_property
    def _costs(self) -> pricing.CostModel:
        return pricing.cost_model(self.problem, self.method)

    def work(self, run: Solution, setting: Setting) -> float:
        return self._costs.work(run, setting.dt)

    def counts(self, run: Solution) -> tuple[dict[str, int], dict[str, int]]:
        method = self.method
        adaptive = not choose_stepping(self.problem, method).dt
        counts = {"evaluations": run.evaluations, "steps": run.steps}
        if adaptive:
            counts["rejected steps"] = run.rejected
        if method.implicit or run.jacobians:
            counts["Jacobians"] = run.jacobians
        if not method.compiled:  # what another's code does not show is unknown, and not 0
            counts = {name: count for name, count in counts.items() if count}
        # A user's stepper iterates if some steps took more evaluations than others.
        iterates = not method.compiled and run.evaluations % max(run.steps, 1) > 2
        inexact = adaptive or method.implicit or iterates or self.problem.equations.events
        return ({}, counts) if inexact else (counts, {})

    def repeatable_setting(self, setting: Setting, budget: float) -> Setting:
        if setting.tolerance:
            exponent = math.floor(math.log10(self.reference.numerical.early_scale.min()) + 0.5)
            setting = replace(setting, atol=float(f"{setting.tolerance * 10.0**exponent:.3g}"))
        return replace(setting, keep="solution", budget=budget)

    def min_seconds(self) -> float:
        stiff = not self.method.implicit and self.reference.numerical.stiff
        return pricing.min_explicit_seconds(self.problem) if stiff else 0

    # Stability and invariants

    @cached_property
    def trial_planner(self) -> TrialPlanner:
        return self._costs.trial_planner()

    @cached_property
    def _linear_theory(self) -> Theory | None:
        """The theory on frozen equations, or None for a stepper that keeps its own history."""
        return None if self.method.rule.remembers else linear_theory(self.problem, self.method)

    def theory(self) -> Theory:
        if self.problem.dae:
            return Theory(None)
        if not self._linear_theory:
            return super().theory()
        theory = add_searches(self._linear_theory, self.trial_planner)
        return replace(theory, evidence=self._map_evidence)

    @cached_property
    def parameter_map(self) -> StabilityMap | None:
        """The stability over dt and one parameter. Only the case's own method has such a map."""
        return stability_map(self.problem, self.method) if self.maps_stability else None

    def _map_evidence(self) -> list[Evidence]:
        return self.parameter_map.evidence() if self.parameter_map else []

    def trial(self, dt: float) -> Growth:
        if not self._linear_theory:
            return super().trial(dt)
        limit, planner = self._linear_theory.linearised, self.trial_planner
        if not (limit and modes_of(self.problem).constant):
            return planner.growth_from_size(self.run(Setting(dt, keep="size")))
        affordable = dt * planner.max_total_steps / len(LINEAR_LIMIT_FRACTIONS)
        until = self.time_after(min(self.problem.duration, affordable))
        # Near its limit even a stable oscillation swells like this, as Verlet's does.
        max_ratio = MAX_SIZE_RATIO / math.sqrt(1 - (dt / limit.dt) ** 2)
        return planner.growth_from_size(self.run(Setting(dt, until=until, keep="size")), max_ratio)

    def promise_for(self, quantity: InvariantQuantity) -> Promise:
        """Return what the theory of geometric integration guarantees.

        Any unsplit method conserves linear invariants, and a symplectic one quadratic invariants
        too. A symplectic method or a splitting keeps a Hamiltonian bounded at small steps.
        """
        equations, rule = self.problem.equations, self.method.rule.coefficients
        dt = self.drift_setting.dt
        if self.problem.dae:  # its methods end every step on the constraints
            return "conserved" if dt and quantity.name in self.problem.constraints else ""
        if not (dt and rule and quantity.conserved) or equations.events or equations.switches:
            return ""
        stiffness = dt * modes_of(self.problem).spectral_radius
        if not rule.partitioned:
            degree = quantity.polynomial_degree
            if degree is not None and degree <= (2 if rule.symplectic else 1):
                # Stiff stages magnify the rounding.
                return "conserved" if stiffness < MIN_STIFFNESS else ""
        symplectic = rule.symplectic or (rule.partitioned and not equations.velocities_in_forces)
        if symplectic and stiffness < MAX_BOUNDED_ENERGY_STEP and quantity.is_hamiltonian:
            return "bounded"
        return ""


def method_experiment(
    case: OdeCase, method: Method, claim: OrderClaim | None, drift: Setting, choices: Choices
) -> MethodExperiment:
    """Return the experiment of a method, whose invariants are followed at the setting `drift`."""
    declined: dict[Study, str] = {}
    if method.takes_fixed_steps:
        for dt in choices.steps or ():
            choose_stepping(case, method, dt)  # refuses a ladder that is too long up front
    else:
        declined["stability"] = f"{method.name} can't take fixed steps, so it has no step limit."
    try:
        stepping = choose_stepping(case.ending_at(drift.until), method, drift.dt)
        drift = replace(drift, dt=stepping.dt)
    except InputError as error:  # such as the case's dt being too small for a Python stepper
        declined["energy"] = str(error)
    if not case.invariants:
        declined["energy"] = f"{case.name}: {NO_INVARIANTS_MESSAGE}"
    claim = claim or _default_claim(method, case)
    identity = digest(case.fingerprint, method.fingerprint, claim, drift, choices)
    return MethodExperiment(
        problem=case,
        name=method.name,
        family=method.family,
        drift_setting=replace(drift, keep="invariants"),
        declined_studies=declined,
        obstacles=method.rule.obstacles,
        fingerprint=identity if method.portable and case.portable else "",
        seconds=0.03 if method.compiled else 0.3,
        claim=claim,
        method=method,
        choices=choices,
    )


def _default_claim(method: Method, case: OdeCase) -> OrderClaim | None:
    """Return the order to expect of a method on this case, when the user claims none."""
    if method.order is None:
        return None
    rule = method.rule.coefficients
    if rule and rule.partitioned and case.equations.velocities_in_forces and method.order > 1:
        velocity = case.equations.velocities_in_forces[0]
        note = ode_sentences.forces_depend_on_velocity(method.name, velocity, method.order)
        return OrderClaim(1, "theory", note)
    if method.family == "user" and not method.compiled:
        note = ode_sentences.order_from_resemblance(method.summary) if method.summary else ""
        return OrderClaim(method.order, "resemblance", note)
    return OrderClaim(method.order, "user" if method.family == "user" else "catalogue")


def _distance_between(coarse: Solution, fine: Solution) -> float:
    """Return the largest relative difference at the times that two runs share; NaN if too few."""
    dt = np.ptp(coarse.t) / coarse.steps
    # The imaginary part keeps the two sides of a reset apart.
    keys = [np.round((run.t - run.t[0]) / dt, 6) + 1j * run.segments for run in (coarse, fine)]
    _, coarse_rows, fine_rows = np.intersect1d(*keys, return_indices=True)
    if 2 * len(coarse_rows) < min(len(coarse.t), 100):
        return math.nan
    with np.errstate(all="ignore"):
        size = np.abs(fine.y).max(axis=1)
        gaps = np.abs(coarse.y[:, coarse_rows] - fine.y[:, fine_rows]).max(axis=1)
        return float((gaps / np.where(size > 0, size, 1)).max())
