"""The conclusion on a case, and tallies of verdicts, which go before the evidence."""

import math
from collections.abc import Sequence

from testbench.reporting.content.case_view import (
    CaseView,
    MethodFinding,
    for_method,
    group_by,
    is_field_norm,
    round_bound,
)
from testbench.reporting.content.cells import verdict_label
from testbench.reporting.content.recommendation import is_exact, recommendation
from testbench.reporting.content.verdict_table import MIN_ROWS_TO_MERGE
from testbench.reporting.wording import format_number, join_sentences, list_all
from testbench.results.records import Convergence, Drift
from testbench.sentences.phrases import counted

MAX_NAMED_METHODS = 3
"""A tally counts the methods with one verdict, and does not name them, if there are more."""
_TALLY_LABELS = {
    "confirmed": "as expected",
    "higher": "above the expected order",
    "lower": "below the expected order",
    "conditional": "stable below a limit",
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
    if case.methods and case.method not in case.methods:
        owner = f"For comparison, {owner[0].lower()}{owner[1:]}"
    subject = f"{owner} own method, {case.method}{step},"

    drifts = for_method(case.energy, case.method)
    clauses = [_error_clause(view), _drift_clause(view, drifts[0]) if drifts else None]
    sentences = []
    if any(clauses):
        sentences.append(f"{subject} {', and '.join(filter(None, clauses))}.")
        subject = "The method"
    if stability := _stability_phrase(view):
        sentences.append(f"{subject} is {stability}.")
    return join_sentences(*sentences, recommendation(view) or "")


def _upper_percentage(fraction: float) -> str:
    """Return a percentage that is rounded up, so that it holds as a bound."""
    return f"{format_number(round_bound(100 * fraction, 2, math.ceil), 2)}%"


def _error_clause(view: CaseView) -> str | None:
    """Return what to say of the own method's error, as in "has order 2.0 in the step"."""
    findings = for_method(view.case.convergence, view.case.method)
    if is_exact(view, view.case.method):
        return "is exact except for round-off"
    if view.case.error is not None:
        return f"has an error of up to {_upper_percentage(view.case.error)} of the solution's size"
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


def _drift_clause(view: CaseView, drift: Drift) -> str | None:
    """Return a method's error in an invariant, as in "keeps the error in the energy within 5%".

    The invariant itself may change, as a ball's energy does at a bounce, so nothing is said of it.
    """
    name = view.invariant_label(drift.invariant).removeprefix("the ")
    if drift.verdict == "bounded" and drift.max_deviation is not None:
        clause = f"keeps the error in the {name} within {_upper_percentage(drift.max_deviation)}"
    elif drift.verdict in ("growing", "decaying") and drift.drift:
        change = "gain" if drift.drift > 0 else "loss"
        size = format_number(100 * abs(drift.drift), 2)
        clause = f"has a numerical {change} of {size}% in the {name}"
    elif drift.verdict == "conserved":
        clause = f"adds no error to the {name}"
    elif drift.verdict == "diverged":
        clause = "blows up"
    else:
        return None
    return clause + _other_run(view, drift)


def _other_run(view: CaseView, drift: Drift) -> str:
    """Return words for the step and the end of a drift's run, where they are not the case's."""
    case, words = view.case, ""
    if drift.dt and not math.isclose(drift.dt, case.dt or 0):
        words += f" at a step of {view.format_step(drift.dt)}"
    end = drift.deviation.x[-1] if drift.deviation and drift.deviation.x else None
    if end is not None and case.span and not math.isclose(end, case.span[1]):
        words += f" up to t\u00a0=\u00a0{view.format_step(end)}"
    return words


def _stability_phrase(view: CaseView) -> str | None:
    """Return the own method's stable and accurate steps, as in "stable below 0.2 s"."""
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
        phrase = f"stable below {view.format_limit(stability.critical_dt or 0)}"
    if stability.spacing:
        phrase += f" at a spacing of {format_number(stability.spacing)}"
    if stability.accurate_dt and not is_exact(view, case.method):
        conjunction = "but" if stability.verdict == "never" else "and"
        phrase += (
            f", {conjunction} accurate to 1% up to {view.format_limit(stability.accurate_dt, 2)}"
        )
    return phrase


def is_nearly_all_exact(view: CaseView) -> bool:
    """Return whether several methods, and at least three in four, are exact on the case."""
    exact = sum(finding.verdict == "exact" for finding in view.case.convergence)
    inexact = len(view.case.convergence) - exact
    return exact >= max(MIN_ROWS_TO_MERGE, 3 * inexact)


def tally_verdicts(findings: Sequence[MethodFinding]) -> str:
    """Return a tally such as "Bounded: 12 methods. Growing: euler and heun.", failures first."""
    groups = group_by(sorted(findings, key=lambda finding: finding.passed), _tally_label)
    has_space = any(isinstance(x, Convergence) and x.refined == "spacing" for x in findings)
    return join_sentences(
        *(
            f"{label.capitalize()}: {_names_or_count(group, has_space)}."
            for label, group in groups.items()
        )
    )


def _tally_label(finding: MethodFinding) -> str:
    if finding.passed:
        return _TALLY_LABELS.get(finding.verdict, verdict_label(finding))
    return "failed" if finding.outcome == "fail" else "undecided"


def _names_or_count(findings: Sequence[MethodFinding], names_axis: bool) -> str:
    names = list(dict.fromkeys(_tally_name(finding, names_axis) for finding in findings))
    if len(names) <= MAX_NAMED_METHODS:
        return list_all(names)
    if any(isinstance(each, Convergence) and (each.variable or each.sense) for each in findings):
        return counted(len(names), "order")
    return counted(len(names), "norm" if any(map(is_field_norm, findings)) else "method")


def _tally_name(finding: MethodFinding, names_axis: bool) -> str:
    name = finding.method
    if isinstance(finding, Convergence):
        if finding.component:
            name += f" ({finding.component})"
        if names_axis:
            name += " in space" if finding.refined == "spacing" else " in time"
    return name
