"""Why a method's ladder came out as it did: its coefficients, the case, or steps too coarse."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from testbench.contracts import Axis, Defect, Evidence, Judgement, Note, Obstacle, OrderClaim
from testbench.diagnosis import pairs, tableaus
from testbench.diagnosis.control import uncounted_step_obstacles
from testbench.experiments.ode import kinks, limitations
from testbench.experiments.ode.linear import predicted_limit
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.sentences import ode as ode_sentences
from testbench.solvers.ode.reference.reference import Reference, reference_for
from testbench.solvers.ode.solution import Solution

MIN_STABLE_RANGE = 8
"""A ladder has a usable range only if it ends three halvings under the stability limit."""
MIN_STEPS_PER_TIME_SCALE = 30
"""With fewer steps in the solution's shortest time scale, errors are not yet asymptotic."""
MAX_ASYMPTOTIC_ERROR = 0.01
"""Errors above this are not yet asymptotic either."""


@dataclass(frozen=True, eq=False)
class MethodEvidence:
    """The source of the evidence on one method's ladders for one case."""

    case: OdeCase
    method: Method
    claim: OrderClaim | None
    estimate_claim: OrderClaim | None
    """What is claimed for the method's error estimate."""

    @property
    def reference(self) -> Reference:
        return reference_for(self.case)

    def gather(
        self, axis: Axis, runs: Mapping[float, Solution], judgement: Judgement
    ) -> list[Evidence]:
        """Return the evidence on one ladder, given the judgement on its errors alone."""
        reference, rule = self.reference, self.method.rule
        evidence: list[Evidence] = [Note(facts={"reading": rule.reading})]
        if reference.breakdown:
            message = ode_sentences.no_solution(reference.breakdown)
            return [*evidence, Obstacle("no-solution", message)]
        evidence += self._missing_reference(axis)
        evidence += kinks.close_sample_obstacles(self.case, judgement)
        if axis.name == "dt":
            from_case = limitations.case_evidence(self.case, judgement, ends_on_breaks=True)
            if judgement.passed:
                evidence += from_case + self._event_evidence(judgement, runs)
            else:
                evidence += from_case or self._coarseness_obstacles(judgement, runs[min(runs)])
        elif rule.hides_steps and not rule.embedded_pair:
            evidence += uncounted_step_obstacles(
                judgement, self.claim, ode_sentences.return_every_step()
            )
        if axis.name == "dt" or rule.hides_steps:
            evidence += self._coefficient_evidence(judgement)
        return evidence

    def _missing_reference(self, axis: Axis) -> list[Evidence]:
        """Without a reference, steps are judged by self-convergence, and tolerances not at all."""
        reference = self.reference
        if not reference.too_inaccurate:
            return []
        amplification = reference.numerical.amplification if reference.chaotic else None
        if axis.name == "tolerance":
            message = ode_sentences.no_reference(reference.source, amplification)
            return [Obstacle("no-reference", message)]
        return [Note(ode_sentences.self_convergence(reference.source, amplification))]

    def _coefficient_evidence(self, judgement: Judgement) -> list[Evidence]:
        """Return what the method's coefficients say, if that contradicts the claim."""
        rule, claim = self.method.rule, self.claim
        if not claim or claim.by == "catalogue":
            return []
        if rule.recovered and rule.recovered.order < claim.order:
            explanation = rule.recovered.explain(claim.order)
            if rule.hides_steps and judgement.passed:  # runs with tolerances show no order
                return [Defect("wrong-coefficients", explanation)]
            caveat = Note(ode_sentences.passes_on_this_case_only(), only_if="pass")
            return [caveat, Note(explanation)]
        pair = rule.embedded_pair
        if not (pair and pair.errors and tableaus.order_of(pair) >= claim.order):
            return []
        needed = self.estimate_claim.order if self.estimate_claim else claim.order - 1
        if pairs.estimate_order(pair) < min(needed, claim.order):
            return [Note(pairs.explain_estimate(pair, needed))]
        return []

    def _event_evidence(
        self, judgement: Judgement, runs: Mapping[float, Solution]
    ) -> list[Evidence]:
        """Block a pass unless the finest run finds the reference's events, and at their times."""
        case, reference = self.case, self.reference
        finest = judgement.levels[-1]
        if finest.event_error is None:
            return []
        # Whether an event at the very end, or in the last of an accumulation, is found is chance.
        slack = case.duration * max((finest.error or 0) ** 0.5, 1e-5)
        start = case.span[0]
        end = case.span[1] if reference.accumulation_time is None else reference.accumulation_time
        horizon = abs(end - start) - slack
        events, true_events = runs[finest.h].events, reference.events
        required = Counter(e.name for e in true_events if abs(e.t - start) < horizon - slack)
        counted = Counter(e.name for e in events if abs(e.t - start) < horizon)
        allowed = Counter(e.name for e in true_events)
        if not required <= counted <= allowed or finest.event_error > slack:
            message = ode_sentences.events_differ(len(events), len(true_events), finest.event_error)
            return [Obstacle("events-differ", message, blocks="pass")]
        return [Note(ode_sentences.events_agree(finest.event_error))] if true_events else []

    def _coarseness_obstacles(self, judgement: Judgement, finest_run: Solution) -> list[Evidence]:
        """Return why the ladder never got fine enough to show a failure, if it did not."""
        if not judgement.levels:
            return []
        finest = judgement.levels[-1]
        time_scale = self.reference.time_scale
        limit = predicted_limit(self.case, self.method)
        if limit and limit.verdict == "conditional" and limit.dt < MIN_STABLE_RANGE * finest.h:
            steps = self.case.duration / limit.dt
            message = ode_sentences.unstable_steps(self.method.name, limit.dt, steps, finest.h)
            return [Obstacle("unstable-steps", message, "failure", limit.dt / MIN_STABLE_RANGE)]

        asymptotic = judgement.settled and finest.h < time_scale  # as the slope shows
        resolving_step = time_scale / MIN_STEPS_PER_TIME_SCALE
        if finest.trusted and not asymptotic and finest.h > resolving_step:
            message = ode_sentences.time_scale_unresolved(time_scale, finest.h)
            return [Obstacle("too-coarse", message, "failure", min(finest.h / 2, resolving_step))]
        if not (finest_run.completed or finest_run.status == "diverged"):
            return [Obstacle("run-failed", ode_sentences.finest_run_failed(finest_run.message))]
        error = finest.error or 0
        is_large = finest.trusted and error > MAX_ASYMPTOTIC_ERROR
        if is_large and not asymptotic and judgement.verdict != "stalled":
            return [Obstacle("too-coarse", ode_sentences.error_still_large(error), "failure")]
        return []
