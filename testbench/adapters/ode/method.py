"""A method on an ODE case: built in, a user's tableau, or a user's Python."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from testbench.adapters.ode import kinks, pricing
from testbench.adapters.ode.experiment import NO_INVARIANTS, OdeExperiment
from testbench.adapters.ode.explanation import Explainer
from testbench.adapters.ode.inspection import inspect
from testbench.adapters.ode.invariants import Quantity
from testbench.adapters.ode.linear import linear_theory, modes_of
from testbench.adapters.ode.searches import with_searches
from testbench.adapters.ode.trials import BOUND, LINEAR_STEPS, Trials
from testbench.adapters.request import Choices
from testbench.analysis.bound import FLOOR_MARGIN
from testbench.analysis.floor import SINGLE_EPSILON, is_single
from testbench.analysis.growth import Growth
from testbench.analysis.order import BEYOND_REFERENCE, ROUND_OFF, SINGLE, Claim, OrderFit, Sample
from testbench.analysis.tolerance import LOOSEST, least_estimate
from testbench.base.cache import digest
from testbench.base.errors import InputError
from testbench.contracts import Axis, Promise, Setting, Study, Theory
from testbench.diagnosis import tableaus
from testbench.methods.amplification import coefficients
from testbench.methods.rules import AdaptiveLoop, Method, Splitting, Tableau, UserCode
from testbench.methods.trees import stage_order
from testbench.problems.ode.case import OdeCase
from testbench.results.findings import Why
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.settings import Stepping, choose_stepping
from testbench.solvers.ode.solution import Solution

FEWEST_STEPS = 5
ROWS = {"solution": None, "errors": 2048, "size": 1024, "invariants": 2**15, "nothing": 64}
STIFF = 10
"""From this |λ|·dt on, an implicit method does not resolve the fastest mode at all."""
SMALL_STEP = 0.5
"""In |λ|·dt. Symplectic methods promise a bounded energy only well inside their limit of 2."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MethodExperiment(OdeExperiment):
    method: Method
    choices: Choices

    def axes(self) -> list[Axis]:
        case, method, blind = self.problem, self.method, self.reference.blind
        count = max(FEWEST_STEPS, math.ceil(case.duration / (case.max_step or math.inf)))
        if len(kinks.sample_times(case)):  # a longer step would be cut short at every sample
            whole = kinks.fewest_steps(case)
            count = whole * math.ceil(count / whole)
        truth = "the next finer run" if blind else "the reference"
        step = Axis(
            "dt",
            self.claim and self._allowing_for_stiffness(self.claim),
            self.choices.steps or (),
            case.duration / count,
            case.duration,
            norm=f"{self.reference.norm}, against {truth}",
            distance=_distance if blind else None,
            most_work=Axis.most_work / (1 if method.compiled else pricing.PYTHON_ALLOWANCE),
        )
        tolerance = Axis(
            "tolerance",
            self.claim,
            self.choices.tolerances or (),
            LOOSEST,
            norm=step.norm,
            within=self.choices.within,
            inspect=lambda rtol: inspect(case, method, self._at_tolerance(rtol)),
            estimate=self._estimate_order,
        )
        return [step] * method.takes_fixed_steps + [tolerance] * method.adaptive

    def _estimate_order(self, order: float) -> float | None:
        """A pair's two methods are one order apart. An implicit method's may be further."""
        if claim := self.choices.claim("estimate"):
            return claim.order
        if isinstance(self.method.rule, AdaptiveLoop):
            return least_estimate(order)
        return None if self.method.implicit else order - 1

    def _allowing_for_stiffness(self, claim: Claim) -> Claim:
        rule = coefficients(self.method)
        if not (isinstance(rule, Tableau) and rule.implicit and modes_of(self.problem).fastest):
            return claim
        stiff_from = STIFF / modes_of(self.problem).fastest
        return replace(claim, stage_order=stage_order(rule.a, rule.c), stiff_from=stiff_from)

    def run(self, setting: Setting) -> Solution:
        case, method, marks = self.problem.ending_at(setting.until), self.method, None
        if setting.budget:
            stepping = choose_stepping(case, method, setting.dt, setting.tolerance, setting.atol)
            stepping = replace(stepping, max_seconds=setting.budget)
            return integrate(case, method, stepping, times=case.t_eval)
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
        return integrate(case, method, stepping, max_rows=rows, marks=marks)

    def as_used(self, setting: Setting, budget: float) -> Setting:
        if setting.tolerance:
            size = math.floor(math.log10(self.reference.solved.early.min()) + 0.5)
            setting = replace(setting, atol=float(f"{setting.tolerance * 10.0**size:.3g}"))
        return super().as_used(setting, budget)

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
        single = not self.method.compiled and is_single(run.y[:, 1:])
        return SINGLE_EPSILON if single else super().rounding(run)

    @cached_property
    def _inexactness(self) -> float:
        tableau = getattr(self.method.rule, "tableau", None)
        return tableaus.inexactness(tableau) if tableau else 0

    def measure(self, run: Solution, h: float) -> Sample:
        reference, single = self.reference, self.rounding(run) == SINGLE_EPSILON
        floor, why = reference.round_off(run.steps, single), SINGLE if single else ROUND_OFF
        if reference.blind or not run.completed:
            return Sample.of(run, h, None, floor, why)
        if (typed := self._inexactness * FLOOR_MARGIN * reference.solved.amplification) > floor:
            floor, why = typed, Why("too-few-digits", "hidden by the rounding of its coefficients")
        if reference.floor > floor:
            floor, why = reference.floor, why if reference.exact else BEYOND_REFERENCE
        sample = Sample.of(run, h, reference.error_of(run), floor, why)
        if not self.problem.equations.events:
            return sample
        lag = reference.event_error(run)
        return replace(sample, level=replace(sample.level, events=len(run.events), event_error=lag))

    def explain(self, fit: OrderFit, axis: Axis, runs: Mapping[float, Solution]) -> OrderFit:
        explainer = Explainer(
            self.problem, self.method, self.claim, self.choices.claim("estimate"), self.excused
        )
        return explainer.explain(fit, axis, runs)

    @cached_property
    def trials(self) -> Trials:
        return self._prices.trials()

    @cached_property
    def _linear(self) -> Theory | None:
        remembers = getattr(self.method.rule, "remembers", False)
        return None if remembers else linear_theory(self.problem, self.method)

    def theory(self) -> Theory:
        return with_searches(self._linear, self.trials) if self._linear else super().theory()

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
        equations, rule, dt = self.problem.equations, coefficients(self.method), self.own.dt
        if not (dt and rule and quantity.conserved) or equations.events or equations.switches:
            return ""
        reach = dt * np.abs(modes_of(self.problem).spectrum).max(initial=0)
        gauss = isinstance(rule, Tableau) and rule.symplectic
        if not isinstance(rule, Splitting) and quantity.degree <= 1 + gauss:
            return "conserved" if reach < STIFF else ""  # stiff stages magnify the rounding
        splits = isinstance(rule, Splitting) and not equations.velocities_in_forces
        return (
            "bounded" if (gauss or splits) and reach < SMALL_STEP and quantity.hamiltonian else ""
        )


def method_experiment(
    case: OdeCase, method: Method, claim: Claim | None, own: Setting, choices: Choices
) -> MethodExperiment:
    for dt in (choices.steps or ()) if method.takes_fixed_steps else ():
        choose_stepping(case, method, dt)  # refuses a ladder that is too long up front
    unable: dict[Study, str] = {}
    if not method.takes_fixed_steps:
        unable["stability"] = f"{method.name} can't take fixed steps, so it has no step limit."
    try:
        own = replace(own, dt=choose_stepping(case.ending_at(own.until), method, own.dt).dt)
    except InputError as error:  # such as the case's dt being too small for a Python stepper
        unable["energy"] = str(error)
    if not case.invariants:
        unable["energy"] = f"{case.name}: {NO_INVARIANTS}"
    claim = claim or _claim_for(method, case)
    identity = digest(case.fingerprint, method.fingerprint, claim, own, choices)
    return MethodExperiment(
        problem=case,
        name=method.name,
        family=method.family,
        own=replace(own, keep="invariants"),
        unable=unable,
        doubt=getattr(method.rule, "doubt", None),
        fingerprint=identity if method.portable and case.portable else "",
        seconds=0.03 if method.compiled else 0.3,
        claim=claim,
        method=method,
        choices=choices,
    )


def _claim_for(method: Method, case: OdeCase) -> Claim | None:
    rule, splits = method.rule, isinstance(coefficients(method), Splitting)
    if method.order is None:
        return None
    if splits and (velocities := case.equations.velocities_in_forces) and method.order > 1:
        note = (
            f"The forces depend on {velocities[0]}, which {method.name} knows only half a step "
            f"late, so it falls from order {method.order} to 1."
        )
        return Claim(1, "theory", note)
    if isinstance(rule, UserCode):
        note = f"No order was claimed; it seems meant to be {method.summary}."
        note *= bool(method.summary)
        return Claim(method.order, "resemblance", note)
    return Claim(method.order, "user" if method.family == "user" else "catalogue")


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
