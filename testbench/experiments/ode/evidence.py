"""Why a method's ladder came out as it did: its coefficients, the case, or steps too coarse."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from testbench.contracts import Axis, Defect, Evidence, Judgement, Note, Obstacle, OrderClaim
from testbench.diagnosis import pairs, tableaus
from testbench.diagnosis.control import uncounted_steps
from testbench.experiments.ode import kinks, limitations
from testbench.experiments.ode.linear import predicted_limit
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.reference.reference import Reference, reference_for
from testbench.solvers.ode.solution import Solution

NEAR_LIMIT = 8
"""Three halvings: a ladder that ends no further under the stability limit has no usable range."""
RESOLVING = 30
"""Steps in the solution's shortest time scale, short of which errors are not yet asymptotic."""
ROUGH = 0.01
"""Nor are they while they are above this."""


@dataclass(frozen=True, eq=False)
class MethodEvidence:
    case: OdeCase
    method: Method
    claim: OrderClaim | None
    estimate: OrderClaim | None
    """What is claimed for its error estimate."""

    @property
    def reference(self) -> Reference:
        return reference_for(self.case)

    def on(self, axis: Axis, runs: Mapping[float, Solution], seen: Judgement) -> list[Evidence]:
        reference, rule = self.reference, self.method.rule
        evidence: list[Evidence] = [Note(facts={"reading": rule.reading})]
        if reference.breakdown:
            said = f"The true solution does not reach the end of the span. {reference.breakdown}"
            return [*evidence, Obstacle("no-solution", said)]
        evidence += [*self._without_reference(axis), *kinks.hidden_by_samples(self.case, seen)]
        if axis.name == "dt" and seen.passed:
            evidence += [*limitations.of_case(self.case, seen, True), *self._events(seen, runs)]
        elif axis.name == "dt":
            limited = limitations.of_case(self.case, seen, True)
            evidence += limited or self._unresolved(seen, runs[min(runs)])
        elif rule.whole_span and not rule.embedded_pair:
            evidence += uncounted_steps(seen, self.claim, "Return a row for each step.")
        if axis.name == "dt" or rule.whole_span:
            evidence += self._coefficients(seen)
        return evidence

    def _without_reference(self, axis: Axis) -> list[Evidence]:
        reference = self.reference
        if not reference.blind:
            return []
        growth = f"errors grow {reference.solved.amplification:.0e} times over the span."
        cause = growth if reference.chaotic else reference.source
        if axis.name == "tolerance":
            return [Obstacle("no-reference", f"There is no reference: {cause}")]
        return [Note(f"This is self-convergence, for want of a reference: {cause}")]

    def _coefficients(self, seen: Judgement) -> list[Evidence]:
        """What its coefficients say, if that is against the claim."""
        rule, claim = self.method.rule, self.claim
        if not claim or claim.by == "catalogue":
            return []
        if rule.recovered and rule.recovered.order < claim.order:
            said = rule.recovered.explain(claim.order)
            if rule.whole_span and seen.passed:  # runs with tolerances show no order
                return [Defect("wrong-coefficients", said)]
            return [Note("That holds on this case only.", only_if="pass"), Note(said)]
        pair, wanted = rule.embedded_pair, self.estimate.order if self.estimate else claim.order - 1
        sound = pair and pair.errors and tableaus.order_of(pair) >= claim.order
        if pair and sound and pairs.estimate_order(pair) < min(wanted, claim.order):
            return [Note(pairs.explain_estimate(pair, wanted))]
        return []

    def _events(self, seen: Judgement, runs: Mapping[float, Solution]) -> list[Evidence]:
        """A pass also needs the finest run to find the reference's events, and at their times."""
        case, reference, finest = self.case, self.reference, seen.levels[-1]
        if finest.event_error is None:
            return []
        # Whether an event at the very end, or in the last of an accumulation, is found is chance.
        slack = case.duration * max((finest.error or 0) ** 0.5, 1e-5)
        end = case.span[1] if reference.accumulation_time is None else reference.accumulation_time
        horizon = abs(end - case.span[0]) - slack
        found, true = runs[finest.h].events, reference.events
        sure = Counter(e.name for e in true if abs(e.t - case.span[0]) < horizon - slack)
        counted = Counter(e.name for e in found if abs(e.t - case.span[0]) < horizon)
        if not sure <= counted <= Counter(e.name for e in true) or finest.event_error > slack:
            said = (
                f"The states converge, but the finest run has {len(found)} events where the "
                f"reference has {len(true)}, with times off by up to {finest.event_error:.2g}. An "
                "event that only grazes its surface does this."
            )
            return [Obstacle("events-differ", said, blocks="pass")]
        within = f"within {finest.event_error:.1e} in time"
        return [Note(f"The finest run finds the reference's events, {within}.")] if true else []

    def _unresolved(self, seen: Judgement, last: Solution) -> list[Evidence]:
        """Why the ladder never got fine enough to show a failure, if it did not."""
        if not seen.levels:
            return []
        case, finest, time_scale = self.case, seen.levels[-1], self.reference.time_scale
        limit = predicted_limit(case, self.method)
        if limit and limit.verdict == "conditional" and limit.dt < NEAR_LIMIT * finest.h:
            said = (
                f"{self.method.name} is stable here only for dt < {limit.dt:.3g}, which is "
                f"{case.duration / limit.dt:.2g} steps; the finest run had dt = {finest.h:.3g}."
            )
            return [Obstacle("unstable-steps", said, "failure", limit.dt / NEAR_LIMIT)]
        asymptotic = seen.settled and finest.h < time_scale  # as the slope shows
        if finest.trusted and not asymptotic and finest.h > time_scale / RESOLVING:
            said = (
                f"The solution can change by its own size in {time_scale:.2g}, and the finest run "
                f"had dt = {finest.h:.3g}. It needs smaller steps, or adaptive ones."
            )
            next_run = min(finest.h / 2, time_scale / RESOLVING)
            return [Obstacle("too-coarse", said, "failure", next_run)]
        if not (last.completed or last.status == "diverged"):
            return [Obstacle("run-failed", f"Even the finest run fails. {last.message}")]
        rough = finest.trusted and (finest.error or 0) > ROUGH
        if rough and not asymptotic and seen.verdict != "stalled":
            said = f"In the finest run the error is still {finest.error:.2g}."
            return [
                Obstacle("too-coarse", f"{said} The asymptotic range lies beyond it.", "failure")
            ]
        return []
