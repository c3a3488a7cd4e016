"""What the pattern of passes and failures over the battery says about a stepper."""

from collections.abc import Sequence
from dataclasses import dataclass

from testbench.analysis.judge.thresholds import HIGH_ORDER
from testbench.contracts import Defect, Evidence, Note, Obstacle
from testbench.diagnosis import pairs, tableaus
from testbench.methods.rules import Recovered, Tableau
from testbench.problems.ode.case import OdeCase
from testbench.results.records import Convergence
from testbench.sentences import battery as battery_sentences
from testbench.sentences import coefficients as coefficient_sentences

ORDER_TOLERANCE = 0.2
"""An order that is further than this from an integer is not that integer."""
_STEP_CONTROL_REASONS = (
    "ignores-tolerance",
    "estimate-order",
    "error-over-tolerance",
    "interpolant-order",
    "interpolant-ends",
)
"""Findings with these reasons are about an adaptive solver's parts, and are quoted as they are."""


@dataclass(frozen=True)
class BatteryPattern:
    """A stepper's finding on each problem, the easiest first, and the `worst` of them."""

    cases: Sequence[OdeCase]
    findings: Sequence[Convergence]
    worst: Convergence

    @property
    def order(self) -> float:
        """The order that the stepper should have on every problem.

        With no claim this is its order on the easiest. But the leading error of a high-order method
        may all but vanish on that one, so there the worst problem's order may be one less.
        """
        if self.worst.expected_order:
            return self.worst.expected_order
        on_easiest = round(self.findings[0].order or 0)
        on_worst = round(self.worst.order or 0)
        return on_worst if on_worst >= max(HIGH_ORDER, on_easiest - 1) else on_easiest

    @property
    def failing_cases(self) -> list[OdeCase]:
        """The problems on which the stepper does not show that order."""

        def falls_short(finding: Convergence) -> bool:
            if not finding.passed:
                return True
            at_most = (finding.order or 0) + (finding.uncertainty or 0)
            return finding.verdict == "observed" and at_most < self.order - ORDER_TOLERANCE

        results = zip(self.cases, self.findings, strict=True)
        return [case for case, finding in results if falls_short(finding)]

    def evidence(self, summary: str) -> list[Evidence]:
        """Return what the findings show together, which none of them shows alone."""
        ratio = max(finding.worst_ratio or 0 for finding in self.findings)
        evidence: list[Evidence] = [Note(facts={"worst_ratio": ratio or None})]
        if ratio and not self.failing_cases:
            evidence.append(Note(battery_sentences.worst_ratio(ratio)))
        if self.worst.claimed_by == "resemblance":
            evidence.append(Note(battery_sentences.order_from_resemblance(self.order)))
        elif self.worst.verdict == "observed" and self.failing_cases:
            evidence.append(Obstacle("mixed-orders", battery_sentences.mixed_orders(summary)))
        elif self.worst.verdict == "observed":
            evidence.append(Note(battery_sentences.no_claim()))
        return evidence

    def summary(self, wrong_stage_times: bool) -> str:
        """Return the message for the battery as a whole.

        Wrong stage times are blamed only if the stepper falls short on just the forced problems.
        """
        worst = self.worst
        failing = self.failing_cases
        names = [finding.case for finding in self.findings]
        if not failing:
            return self._summary_of_pass(names)
        if worst.reason in _STEP_CONTROL_REASONS:
            return battery_sentences.on_problem(worst.case, worst.message)
        if worst.verdict == "stalled" and (error := worst.levels[-1].error) is not None:
            return battery_sentences.error_stalls(worst.case, error)
        if worst.verdict not in ("lower", "observed") or worst.order is None:
            return battery_sentences.does_not_pass(
                len(failing), len(names), worst.case, worst.message
            )
        if len(failing) == len(names):
            observed = [_observed_order(finding) for finding in self.findings]
            return battery_sentences.low_on_every_problem(self.order, names, observed)
        return self._summary_of_contrast(all(map(_is_forced, failing)) and wrong_stage_times)

    def _summary_of_pass(self, names: Sequence[str]) -> str:
        where = battery_sentences.on_every_problem(names)
        if self.worst.refined == "tolerance":
            return battery_sentences.follows_tolerance(where)
        with_fixed_steps = sum(finding.refined == "dt" for finding in self.findings)
        if with_fixed_steps < len(self.findings):
            where = battery_sentences.on_fixed_step_problems(with_fixed_steps)
        if self.worst.verdict == "higher":
            return battery_sentences.above_order(self.order, where, _observed_order(self.worst))
        return battery_sentences.has_order(self.order, where)

    def _summary_of_contrast(self, wrong_stage_times: bool) -> str:
        """Contrast the problems on which the stepper keeps its order with the others."""
        failing = self.failing_cases
        unforced = [
            finding
            for case, finding in zip(self.cases, self.findings, strict=True)
            if case in failing and not _is_forced(case)
        ]
        observed = _observed_order(self.worst)
        with_forcing = None
        if unforced and self.worst not in unforced and _observed_order(unforced[0]) != observed:
            with_forcing = observed
            observed = _observed_order(unforced[0])
        return battery_sentences.low_on_some_problems(
            self.order,
            _describe_groups(self.cases, failing),
            observed,
            with_forcing=with_forcing,
            wrong_stage_times=wrong_stage_times,
        )


def coefficient_evidence(recovered: Recovered, claimed_order: float | None) -> list[Evidence]:
    """Return what the coefficients prove, since they can be wrong by less than runs can show."""
    expected = claimed_order or 1
    explanation = Note(recovered.explain(expected))
    if recovered.order >= expected:
        return [explanation]
    message = coefficient_sentences.wrong_coefficients(recovered.order, expected)
    return [Defect("wrong-coefficients", message, recovered.order), explanation]


def estimate_is_low(pair: Tableau | None, claimed_order: float | None) -> bool:
    """Return whether a pair's error estimate is known to have less than the order it needs."""
    if not (pair and pair.errors):
        return False
    return pairs.estimate_order(pair) < _needed_estimate_order(pair, claimed_order)


def estimate_evidence(pair: Tableau, claimed_order: float | None) -> Evidence:
    """Return a defect if a pair's error estimate has too low an order, and otherwise a note."""
    if not pair.errors:
        return Note()
    explanation = pairs.explain_estimate(pair, _needed_estimate_order(pair, claimed_order))
    if estimate_is_low(pair, claimed_order):
        return Defect("estimate-order", coefficient_sentences.estimate_order(explanation))
    return Note(explanation)


def _needed_estimate_order(pair: Tableau, claimed_order: float | None) -> float:
    """Return the estimate's claimed order. With no claim, a pair's methods are one order apart."""
    order = tableaus.order_of(pair)
    return min(order, claimed_order or order - 1)


def _observed_order(finding: Convergence) -> str:
    """Return a finding's order as it is compared and shown, or its verdict if it has no order."""
    if finding.order is None:
        return finding.verdict
    nearest = round(finding.order)
    if abs(finding.order - nearest) < ORDER_TOLERANCE:
        return str(nearest)
    return f"{finding.order:.1f}"


def _is_forced(case: OdeCase) -> bool:
    return case.dependence.forced


def _is_nonlinear(case: OdeCase) -> bool:
    return case.dependence.nonlinear


def _common_feature(cases: Sequence[OdeCase]) -> battery_sentences.Feature | None:
    """Return the first feature that all of these problems have, if there is one."""
    if all(map(_is_forced, cases)):
        return "forcing"
    if all(map(_is_nonlinear, cases)):
        return "nonlinearity"
    if all(_is_nonlinear(case) or _is_forced(case) for case in cases):
        return "nonlinearity-or-forcing"
    if all(case.equations.velocity_of and case.equations.velocities_in_forces for case in cases):
        return "damping"
    if all(len(case.states) > 1 for case in cases):
        return "systems"
    return None


def _describe_groups(
    cases: Sequence[OdeCase], failing: Sequence[OdeCase]
) -> battery_sentences.Groups:
    """Describe the problems that the stepper gets right, and those that it gets wrong."""
    if feature := _common_feature(failing):
        return battery_sentences.groups_by_feature(feature)
    passed = [case.name for case in cases if case not in failing]
    failed = [case.name for case in cases if case in failing]
    return battery_sentences.groups_by_name(passed, failed)
