"""A method on an ODE case: built in, a user's tableau, or a user's Python."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from testbench.adapters.ode import kinks
from testbench.adapters.ode.experiment import NO_INVARIANTS, SPAN_ONLY, OdeExperiment
from testbench.adapters.ode.inspection import inspect
from testbench.adapters.ode.invariants import Quantity
from testbench.adapters.ode.linear import linear_theory, modes_of, predicted_limit
from testbench.adapters.ode.trials import BOUND, LINEAR_STEPS, MARGIN, SPACING, Trials
from testbench.adapters.request import Choices
from testbench.analysis.bound import FLOOR_MARGIN
from testbench.analysis.floor import SINGLE_EPSILON, is_single
from testbench.analysis.growth import Growth, Limit
from testbench.analysis.order import BEYOND_REFERENCE, ROUND_OFF, SINGLE, Claim, OrderFit, Sample
from testbench.analysis.tolerance import LOOSEST, least_estimate, needing_steps
from testbench.base.cache import digest
from testbench.base.errors import InputError
from testbench.contracts import Axis, Promise, Setting, Study, Theory
from testbench.diagnosis import pairs, tableaus
from testbench.methods.amplification import coefficients
from testbench.methods.rules import AdaptiveLoop, Method, Splitting, Tableau, UserCode
from testbench.methods.trees import stage_order
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.schema import MAX_STATES
from testbench.results.findings import Why
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.settings import Stepping, choose_stepping
from testbench.solvers.ode.solution import Solution

ROUTINE_WORK = 1e7
"""In operations, of about a nanosecond each."""
PYTHON_ALLOWANCE = 10
"""A method in Python may take this many times as long over routine runs, but no longer in all."""
TRIAL_WORK, RUN_OVERHEAD = 100, 0.03
"""In routine runs: for one search by trials, and for starting each of them."""
LONG_STEP_JACOBIANS = 1000
"""What a run of a few long implicit steps costs, as it follows their roots."""
FEWEST_STEPS = 5
ROWS = {"solution": None, "errors": 2048, "size": 1024, "invariants": 2**15, "nothing": 64}
STIFF = 10
"""From this |λ|·dt on, an implicit method does not resolve the fastest mode at all."""
NEAR_LIMIT = 8
"""Three halvings: a ladder that ends no further under the stability limit has no usable range."""
RESOLVING = 30
"""Steps in the solution's shortest time scale, short of which errors are not yet asymptotic."""
ROUGH = 0.01
"""Nor are they while they are above this."""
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
            most_work=Axis.most_work / (1 if method.compiled else PYTHON_ALLOWANCE),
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
        """No explicit method here is stable beyond |λ|·dt = 2 for each evaluation of a step."""
        if self.method.implicit or not self.reference.solved.stiff:
            return 0
        modes = modes_of(self.problem)
        decay = -modes.spectrum.reshape(len(modes.times), -1).real.min(axis=1, initial=0)
        least = np.minimum(decay[1:], decay[:-1]) @ np.abs(np.diff(modes.times))
        evaluations = (decay[0] * self.problem.duration if modes.constant else least) / 2
        return float(evaluations * self.problem.equations.operations * 1e-9)

    def _at_tolerance(self, rtol: float) -> Stepping:
        file, ratio = self.problem.file, float(self.reference.solved.early.min())
        if file.atol and file.rtol:
            ratio = min(ratio, file.atol / file.rtol)
        most = Axis.most_work / (8 * self._prices[0])  # a step takes about eight evaluations
        most /= PYTHON_ALLOWANCE if isinstance(self.method.rule, AdaptiveLoop) else 1
        return Stepping(None, rtol, rtol * ratio, int(most) + 3 * len(self.problem.break_points))

    @cached_property
    def _prices(self) -> np.ndarray:
        """Of an evaluation, a step and a Jacobian, in routine runs. Fitted to timings, roughly."""
        case, equations = self.problem, self.problem.equations
        n, width = len(case.states), min(len(case.states), 2 * equations.bandwidth + 1)
        evaluation = 12 + 4 * n + equations.operations
        jacobian, solve = n * evaluation + n**2 * (16 + width) / 2, 30 + n * n
        if case.sparse or case.large:
            fill = min(width, n**0.5)  # as on a plane grid, at worst
            jacobian = (min(width, 8) if case.sparse else n) * evaluation + 10 * n * fill
            solve = 10_000 + n * (20 + fill)
        if not self.method.compiled:
            evaluation = (evaluation + 5000) / PYTHON_ALLOWANCE
        elif self.method.implicit:
            evaluation += solve
        patience = max(1, n / MAX_STATES) ** 0.5  # nobody expects a large case to be as quick
        search = len(equations.events) * (150 if case.portable else 12 * equations.operations)
        return np.array([evaluation, search, jacobian]) / (ROUTINE_WORK * patience)

    def work(self, run: Solution, setting: Setting) -> float:
        work = float(self._prices @ [run.evaluations, run.steps, run.jacobians])
        if run.completed or not setting.dt:
            return math.inf if run.hit_limit else work
        # What the whole run would have cost, without its last struggle.
        each = self._prices[0] * min(run.evaluations / (run.steps + 1), 8)
        return max(work, self.problem.duration / setting.dt * each)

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
        reference, rule = self.reference, self.method.rule
        fit = replace(fit, reading=getattr(rule, "reading", ""))
        if reference.breakdown:
            note = f"The true solution does not reach the end of the span. {reference.breakdown}"
            return replace(fit.withdrawn("no-solution", note), verdict="diverged")
        if axis.name == "dt" and fit.passed:
            fit = self._diagnosed(self._with_events(fit, runs))
        elif axis.name == "dt":
            fit = self._diagnosed(self.excused(fit) or self._if_unresolved(fit, runs[min(runs)]))
        elif isinstance(rule, AdaptiveLoop):
            if not rule.pair:
                fit = needing_steps(fit, self.claim, "Return a row for each step.")
            fit = self._diagnosed(fit)
        fit = kinks.if_hidden(self.problem, fit)
        if not reference.blind:
            return fit
        growth = reference.solved.amplification
        cause = f"errors grow {growth:.0e} times over the span." if reference.chaotic else ""
        if axis.name == "tolerance":
            return fit.withdrawn(
                "no-reference", f"There is no reference: {cause or reference.source}"
            )
        return fit.noted(
            f"This is self-convergence, for want of a reference: {cause or reference.source}"
        )

    def _diagnosed(self, fit: OrderFit) -> OrderFit:
        """With what its coefficients say, if that is against the claim."""
        rule, claim = self.method.rule, self.claim
        found = getattr(rule, "recovered", None)
        pair = rule if isinstance(rule, Tableau) else getattr(rule, "pair", None)
        if not claim or claim.by == "catalogue":
            return fit
        if found and found.order < claim.order:
            hidden = isinstance(rule, AdaptiveLoop) and fit.passed  # its runs show no order
            fit = replace(fit, verdict="lower", reason="wrong-coefficients") if hidden else fit
            return fit.noted(
                "That holds on this case only." * fit.passed, found.explain(claim.order)
            )
        wanted = (self.choices.claim("estimate") or Claim(claim.order - 1)).order
        sound = pair and pair.errors and tableaus.order_of(pair) >= claim.order
        if pair and sound and pairs.estimate_order(pair) < min(wanted, claim.order):
            return fit.noted(pairs.explain_estimate(pair, wanted))
        return fit

    def _with_events(self, fit: OrderFit, runs: Mapping[float, Solution]) -> OrderFit:
        """A pass also needs the finest run to find the reference's events, and at their times."""
        case, reference, finest = self.problem, self.reference, fit.levels[-1]
        if finest.event_error is None:
            return fit
        # Whether an event at the very end, or in the last of an accumulation, is found is chance.
        slack = case.duration * max((finest.error or 0) ** 0.5, 1e-5)
        end = case.span[1] if reference.accumulation_time is None else reference.accumulation_time
        horizon = abs(end - case.span[0]) - slack
        found, true = runs[finest.h].events, reference.events
        sure = Counter(e.name for e in true if abs(e.t - case.span[0]) < horizon - slack)
        counted = Counter(e.name for e in found if abs(e.t - case.span[0]) < horizon)
        if not sure <= counted <= Counter(e.name for e in true) or finest.event_error > slack:
            return fit.doubted(
                "events-differ",
                f"The states converge, but the finest run has {len(found)} events where the "
                f"reference has {len(true)}, with times off by up to {finest.event_error:.2g}. An "
                "event that only grazes its surface does this.",
            )
        note = (
            f"The finest run finds the reference's events, within {finest.event_error:.1e} in time."
        )
        return fit.noted(note * bool(true))

    def _if_unresolved(self, fit: OrderFit, last: Solution) -> OrderFit:
        """Withdraw a failure if the ladder never got fine enough to show one."""
        if not fit.levels:
            return fit
        case, finest, time_scale = self.problem, fit.levels[-1], self.reference.time_scale
        if last.status == "diverged":
            fit = fit.withdrawn("error-grows", "Even the finest run diverges.")
            fit = replace(fit, verdict="diverged")
        elif not last.completed:
            fit = fit.withdrawn("run-failed", f"Even the finest run fails. {last.message}")
        limit = predicted_limit(case, self.method)
        if limit and limit.verdict == "conditional" and limit.dt < NEAR_LIMIT * finest.h:
            why = Why(
                "unstable-steps",
                f"{self.name} is stable here only for dt < {limit.dt:.3g}, which is "
                f"{case.duration / limit.dt:.2g} steps; the finest run had dt = {finest.h:.3g}.",
            )
        elif fit.settled and finest.h < time_scale:  # the slope shows that it is asymptotic
            return fit
        elif finest.trusted and finest.h > time_scale / RESOLVING:
            why = Why(
                "too-coarse",
                f"The solution can change by its own size in {time_scale:.2g}, and the finest run "
                f"had dt = {finest.h:.3g}. It needs smaller steps, or adaptive ones.",
            )
        elif finest.trusted and fit.verdict != "stalled" and (finest.error or 0) > ROUGH:
            said = f"In the finest run the error is still {finest.error:.2g}."
            why = Why("too-coarse", f"{said} The asymptotic range lies beyond it.")
        else:
            return fit
        if last.status == "diverged" or (fit.verdict, why.reason) == ("diverged", "unstable-steps"):
            return replace(fit.noted(why.words), reason=why.reason)
        return fit.doubted(*why)

    @cached_property
    def trials(self) -> Trials:
        """An implicit step iterates about three times, each with fresh Jacobians."""
        rule, implicit = coefficients(self.method), self.method.implicit
        stages = len(getattr(rule, "weights", getattr(rule, "kicks", range(4)))) * (
            1 + 2 * implicit
        )
        per_step = self._prices @ [stages, 1, stages * implicit]
        work = TRIAL_WORK if self.method.compiled and self.problem.portable else TRIAL_WORK / 5
        struggle = LONG_STEP_JACOBIANS * self._prices[2] * (implicit and self.problem.large)
        return Trials(self.problem, work / per_step, (RUN_OVERHEAD + struggle) / per_step)

    @cached_property
    def _linear(self) -> Theory | None:
        remembers = getattr(self.method.rule, "remembers", False)
        return None if remembers else linear_theory(self.problem, self.method)

    def theory(self) -> Theory:
        if not self._linear:
            return super().theory()
        case, trials, modes = self.problem, self.trials, modes_of(self.problem)
        theory, limit = self._linear, self._linear.linearised
        if self.reference.breakdown:
            words = f"No run can bear that out. {self.reference.source}"
            return replace(theory, words=f"{theory.words} {words}".strip())
        theory = replace(theory, accuracy=trials.for_accuracy())
        if modes.constant:
            if limit and limit.verdict == "conditional" and modes.may_surge:
                return replace(theory, scan=trials.for_transients(limit), cause="transient-growth")
            return theory
        if (limit and limit.verdict == "never" and modes.neutral) or theory.spirals:
            return theory
        guess = limit.dt if limit and limit.verdict != "never" else case.duration
        return replace(
            theory,
            scan=trials.for_bands(guess, case.duration),
            words=SPAN_ONLY,
            linearised=limit or Limit("always", math.inf),
            cause="nonlinearity" if modes.nonlinear else "varying-coefficients",
            margin=MARGIN if modes.nonlinear else 1 - SPACING,
        )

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
