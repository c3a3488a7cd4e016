"""Why a method's ladder came out as it did: its coefficients, the case, or steps too coarse."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from testbench.adapters.ode import kinks
from testbench.adapters.ode.linear import predicted_limit
from testbench.analysis.order import Claim, OrderFit
from testbench.analysis.tolerance import needing_steps
from testbench.contracts import Axis
from testbench.diagnosis import pairs, tableaus
from testbench.methods.rules import AdaptiveLoop, Method, Tableau
from testbench.problems.ode.case import OdeCase
from testbench.results.findings import Why
from testbench.solvers.ode.reference.reference import Reference, reference_for
from testbench.solvers.ode.solution import Solution

NEAR_LIMIT = 8
"""Three halvings: a ladder that ends no further under the stability limit has no usable range."""
RESOLVING = 30
"""Steps in the solution's shortest time scale, short of which errors are not yet asymptotic."""
ROUGH = 0.01
"""Nor are they while they are above this."""


@dataclass(frozen=True, eq=False)
class Explainer:
    case: OdeCase
    method: Method
    claim: Claim | None
    estimate: Claim | None
    """What is claimed for its error estimate."""
    excused: Callable[[OrderFit], OrderFit | None]
    """The verdict, if it is the case that limits the order."""

    @property
    def reference(self) -> Reference:
        return reference_for(self.case)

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
        fit = kinks.if_hidden(self.case, fit)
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
        wanted = (self.estimate or Claim(claim.order - 1)).order
        sound = pair and pair.errors and tableaus.order_of(pair) >= claim.order
        if pair and sound and pairs.estimate_order(pair) < min(wanted, claim.order):
            return fit.noted(pairs.explain_estimate(pair, wanted))
        return fit

    def _with_events(self, fit: OrderFit, runs: Mapping[float, Solution]) -> OrderFit:
        """A pass also needs the finest run to find the reference's events, and at their times."""
        case, reference, finest = self.case, self.reference, fit.levels[-1]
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
        case, finest, time_scale = self.case, fit.levels[-1], self.reference.time_scale
        if last.status == "diverged":
            fit = fit.withdrawn("error-grows", "Even the finest run diverges.")
            fit = replace(fit, verdict="diverged")
        elif not last.completed:
            fit = fit.withdrawn("run-failed", f"Even the finest run fails. {last.message}")
        limit = predicted_limit(case, self.method)
        if limit and limit.verdict == "conditional" and limit.dt < NEAR_LIMIT * finest.h:
            why = Why(
                "unstable-steps",
                f"{self.method.name} is stable here only for dt < {limit.dt:.3g}, which is "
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
