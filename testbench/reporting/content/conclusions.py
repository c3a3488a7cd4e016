"""The conclusion on a case, and tallies of verdicts, which go before the evidence."""

from collections.abc import Sequence
from dataclasses import replace

from testbench.analysis.cost import can_rank_by_time, ranked_costs
from testbench.reporting.content.case_view import (
    CaseView,
    MethodFinding,
    for_method,
    group_by,
    is_field_norm,
)
from testbench.reporting.content.cells import verdict_label
from testbench.reporting.content.verdict_table import MIN_ROWS_TO_MERGE
from testbench.reporting.wording import format_duration, format_number, join_sentences, list_all
from testbench.results.records import Convergence, Drift
from testbench.sentences.phrases import counted

MAX_NAMED_METHODS = 3
"""A tally counts the methods with one verdict, and does not name them, if there are more."""
_TALLY_LABELS = {
    "confirmed": "as expected",
    "higher": "above the expected order",
    "lower": "below the expected order",
    "conditional": "stable up to a limit",
}


def conclusion(view: CaseView, name_the_case: bool = False) -> str:
    """Return the error and the stable step of the case's own method, and what to use instead.

    The text is empty if there is nothing to conclude.
    """
    case = view.case
    if not case.method:
        return ""
    owner = f"The {case.name} case's" if name_the_case else "The case's"
    step = f" at {view.format_step(case.dt)}" if case.dt else ""
    subject = f"{owner} own method, {case.method}{step},"

    drifts = for_method(case.energy, case.method)
    if drifts and any(finding.variable == drifts[0].invariant for finding in case.convergence):
        drifts = [replace(drifts[0], invariant=f"constraint on {drifts[0].invariant}")]
    clauses = [_error_clause(view), _drift_clause(drifts[0]) if drifts else None]
    sentences = []
    if any(clauses):
        sentences.append(f"{subject} {list_all([clause for clause in clauses if clause])}.")
        subject = "The method"
    if stability := _stability_phrase(view):
        sentences.append(f"{subject} is {stability}.")
    if recommendation := _recommendation(view):
        sentences.append(recommendation)
    return join_sentences(*sentences)


def _percentage(fraction: float) -> str:
    return f"{format_number(100 * abs(fraction), 2)}%"


def _error_clause(view: CaseView) -> str | None:
    """Return what to say of the own method's error, as in "has order 2.0 in the step"."""
    findings = for_method(view.case.convergence, view.case.method)
    if findings and findings[0].verdict == "exact":
        return "is exact except for round-off"
    if view.case.error is not None:
        return f"has an error of up to {_percentage(view.case.error)} of the solution's size"
    if not findings:
        return None
    finding = findings[0]
    axis = "step" if finding.refined == "dt" else finding.refined
    if finding.verdict in ("erratic", "stalled", "diverged"):
        return f"does not converge steadily as the {axis} is refined"
    if finding.order_is_unresolved:
        verb = "converges" if finding.passed else "is not shown to converge"
        return f"{verb} as the {axis} is refined"
    if finding.order and finding.passed:
        return f"has {finding.measured} {finding.order:.1f} in the {axis}"
    return None


def _drift_clause(drift: Drift) -> str | None:
    """Return what a method does to an invariant, as in "keeps the energy within 5%"."""
    if drift.verdict == "bounded" and drift.max_deviation is not None:
        return f"keeps the {drift.invariant} within {_percentage(drift.max_deviation)}"
    if drift.verdict in ("growing", "decaying") and drift.drift:
        verb = "gains" if drift.drift > 0 else "loses"
        return f"{verb} {_percentage(drift.drift)} in {drift.invariant}"
    if drift.verdict == "conserved":
        return f"conserves the {drift.invariant}"
    if drift.verdict == "diverged":
        return "blows up"
    return None


def _stability_phrase(view: CaseView) -> str | None:
    """Return the own method's largest stable and accurate steps, as in "stable up to 0.2 s"."""
    case = view.case
    passed = [finding for finding in for_method(case.stability, case.method) if finding.passed]
    if not passed:
        return None
    stability = passed[0]
    if stability.verdict == "always":
        phrase = "stable at any step"
    elif stability.verdict == "never":
        phrase = "unstable at every step"
    else:
        phrase = f"stable up to {view.format_step(stability.critical_dt or 0)}"
    if stability.spacing:
        phrase += f" at a spacing of {format_number(stability.spacing)}"
    is_exact = any(
        finding.verdict == "exact" for finding in for_method(case.convergence, case.method)
    )
    if stability.accurate_dt and not is_exact:
        conjunction = "but" if stability.verdict == "never" else "and"
        phrase += (
            f", {conjunction} accurate to 1% up to {view.format_step(stability.accurate_dt, 2)}"
        )
    return phrase


def _recommendation(view: CaseView) -> str | None:
    """Return a sentence on which method to use. One that failed a check here is never named."""
    case = view.case
    failed = {finding.method for finding in view.findings if finding.outcome == "fail"}
    candidates = [finding for finding in case.convergence if finding.method not in failed]
    exact = [finding.method for finding in candidates if finding.verdict == "exact"]
    if case.method in exact:
        return None
    all_costs = case.cheapest.costs if case.cheapest else []
    costs = [cost for cost in all_costs if cost.method not in failed]

    if exact:
        fastest = next((cost.method for cost in costs if cost.method in exact), exact[0])
        others = f", as are {len(exact) - 1} others" if len(exact) > 2 else ""
        return f"Use {fastest}, which is exact here{others}."

    if case.cheapest and costs and len(case.convergence) > 1:
        best = ranked_costs(costs)[0]
        if can_rank_by_time(costs):
            price = format_duration(best.seconds)
        else:
            price = counted(round(best.evaluations), "evaluation")
        return f"For an error of {format_number(case.cheapest.target)} use {best.method} ({price})."

    own = for_method(case.convergence, case.method)
    if own and own[0].outcome != "pass":
        for finding in candidates:
            if finding.refined == own[0].refined and finding.order and finding.outcome == "pass":
                return f"Use {finding.method}, which converges at order {finding.order:.1f}."
    return None


def is_nearly_all_exact(view: CaseView) -> bool:
    """Return whether several methods, and at least three in four, are exact on the case."""
    exact = sum(finding.verdict == "exact" for finding in view.case.convergence)
    inexact = len(view.case.convergence) - exact
    return exact >= max(MIN_ROWS_TO_MERGE, 3 * inexact)


def tally_verdicts(findings: Sequence[MethodFinding]) -> str:
    """Return a tally such as "Bounded: 12 methods. Growing: euler and heun.", failures first."""
    groups = group_by(sorted(findings, key=lambda finding: finding.passed), _tally_label)
    return join_sentences(
        *(f"{label.capitalize()}: {_names_or_count(group)}." for label, group in groups.items())
    )


def _tally_label(finding: MethodFinding) -> str:
    if finding.passed:
        return _TALLY_LABELS.get(finding.verdict, verdict_label(finding))
    return "failed" if finding.outcome == "fail" else "undecided"


def _names_or_count(findings: Sequence[MethodFinding]) -> str:
    names = list(dict.fromkeys(map(_tally_name, findings)))
    if len(names) <= MAX_NAMED_METHODS:
        return list_all(names)
    if any(isinstance(each, Convergence) and (each.variable or each.sense) for each in findings):
        return counted(len(names), "order")
    return counted(len(names), "norm" if any(map(is_field_norm, findings)) else "method")


def _tally_name(finding: MethodFinding) -> str:
    name = finding.method
    if isinstance(finding, Convergence):
        if finding.component:
            name += f" ({finding.component})"
        if finding.refined == "spacing":
            name += " in space"
    return name
