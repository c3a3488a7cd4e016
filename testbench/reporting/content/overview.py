"""The overview: rows for each case and its chief methods, and the methods that are unstable."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from testbench.analysis.cost import can_rank_by_time
from testbench.reporting.content.case_view import (
    CaseView,
    FindingT,
    for_method,
    group_by,
)
from testbench.reporting.content.cells import marked_text, study_name, tone_of, verdict_cell
from testbench.reporting.content.checks import Check, checks_of
from testbench.reporting.content.order import format_order
from testbench.reporting.content.recommendation import cheapest_choice, is_exact
from testbench.reporting.document import (
    Block,
    Heading,
    Paragraph,
    Row,
    Table,
    Text,
    without_blank_columns,
)
from testbench.reporting.wording import format_number, list_all
from testbench.results.records import Convergence, Stability
from testbench.sentences.phrases import counted

MAX_METHODS_WITH_ROWS = 4
"""If a case has more methods than this, the built-in ones that pass are left to the matrix."""
_COLUMN_DESCRIPTIONS = {
    "Checks": "the checks that each method passed",
    "Order": "the observed order",
    "Error": "the verdict on its error",
    "Order or error": "the observed order or the verdict on a single run's error",
    "Stable below": "the limit on a stable step",
    "Accurate up to": "the largest step that keeps the error within 1%",
    "Drift": "what the method's error does to the first invariant",
}
_ORDER_SUFFIXES = {
    "confirmed": "",
    "observed": "",
    "converges": "",
    "higher": "\u00a0↑",
    "lower": "\u00a0↓",
}
"""The verdicts that are shown as the observed order, with what follows the number."""


def overview_section(views: Sequence[CaseView]) -> Iterator[Block]:
    """Yield the table of cases, and the list of unstable methods."""
    if any(view.findings for view in views):
        yield _overview_table(views)
    yield from _unstable_methods(views)


def _overview_table(views: Sequence[CaseView]) -> Table:
    targets = {view.case.cheapest.target for view in views if view.case.cheapest}
    studies = {study_name(finding) for view in views for finding in view.case.convergence}
    columns = [
        "Case",
        "Checks",
        "Method",
        "Step",
        " or ".join(sorted(studies, reverse=True)).capitalize(),
        "Stable below",
        "Accurate up to",
        "Drift",
        f"Cheapest for {format_number(min(targets))}" if len(targets) == 1 else "Cheapest",
    ]
    rows = [row for view in views for row in _case_rows(view, shows_target=len(targets) > 1)]
    table = without_blank_columns(Table("findings-by-case", "", columns, rows))

    caption = "The cases and their methods"
    described = [text for column, text in _COLUMN_DESCRIPTIONS.items() if column in table.columns]
    if described:
        caption += f": {list_all(described)}"
    caption += "."
    if any("↑" in cell.text or "↓" in cell.text for row in rows for cell in row.cells):
        caption += " An arrow marks an order that is above or below the one expected."
    if targets:
        caption += (
            " The cheapest method takes the least time to reach the target error, or is one of "
            "those that are too quick to time."
        )
    return replace(table, caption=caption)


def _case_rows(view: CaseView, shows_target: bool) -> Iterator[Row]:
    """Yield a row for each chief method, and one for any checks that belong to no method."""
    checks = group_by(checks_of(view), lambda check: check.method)
    methods = _chief_methods(view, checks)
    if "" in checks or not methods:
        methods.append("")
    for method in methods:
        cells = [
            Text(view.case.name, link=view.slug),
            _checks_cell(checks.get(method, [])),
            *_method_cells(view, method),
            _cheapest_cell(view, shows_target) if method == methods[0] else Text(""),
        ]
        yield Row(cells)


def _chief_methods(view: CaseView, checks: Mapping[str, list[Check]]) -> list[str]:
    """Return the methods that get a row, starting with the case's own if that was studied."""
    methods = sorted(view.case.methods, key=lambda method: method != view.case.method)
    if len(methods) <= MAX_METHODS_WITH_ROWS:
        return methods
    return [
        method
        for method in methods
        if method == methods[0]
        or view.families.get(method, "user") == "user"
        or any(check.tone != "pass" for check in checks.get(method, []))
    ]


def _method_cells(view: CaseView, method: str) -> list[Text]:
    """Return a method's name, step, order, stable step, accurate step and drift."""
    case = view.case
    convergence = representative_finding(case.convergence, method)
    stability = representative_finding(case.stability, method)
    drifts = for_method(case.energy, method)
    order = order_cell(view, convergence) if convergence else Text("")
    # An exact method is accurate at any step, and not only up to the largest that was tried.
    accurate_dt = stability.accurate_dt if stability and not is_exact(view, method) else None
    drift = verdict_cell(drifts[0], view.finding_anchor(drifts[0])) if drifts else Text("")
    if drifts and view.is_constraint(drifts[0].invariant):
        drift = replace(drift, text=f"{drift.text} (constraint)")
    return [
        Text(method),
        _step_cell(view, case.dt if method == case.method else None, view.format_step),
        order,
        _stability_cell(view, stability) if stability else Text(""),
        _step_cell(view, accurate_dt, view.format_limit),
        drift,
    ]


def representative_finding(findings: Sequence[FindingT], method: str) -> FindingT | None:
    """Return the method's first failure, or else its first undecided finding, or else its first.

    Among a DAE's variables, the one of the lowest order comes first.
    """

    def rank(finding: FindingT) -> tuple[bool, bool, float]:
        order = finding.order if isinstance(finding, Convergence) and finding.variable else None
        return finding.passed, finding.outcome != "fail", round(order) if order else math.inf

    return min(for_method(findings, method), key=rank, default=None)


def _checks_cell(checks: Sequence[Check]) -> Text:
    """Return how many checks passed, as in "7/8", in the tone of the worst."""
    tones = [check.tone for check in checks]
    for tone in ("fail", "warn", "pass"):
        if tone in tones:
            return marked_text(f"{tones.count('pass')}/{len(tones)}", tone)
    return Text("")


def order_cell(view: CaseView, finding: Convergence) -> Text:
    """Return the observed order or, where no number would be right, the verdict."""
    sort_value = None
    if finding.refined == "tolerance" and finding.passed and finding.verdict != "exact":
        text = "tolerance"  # the slope is not the method's order, so it must not look like one
    elif finding.order is not None and finding.verdict in _ORDER_SUFFIXES:
        text = format_order(finding.order) + _ORDER_SUFFIXES[finding.verdict]
        sort_value = finding.order
    else:
        text = finding.verdict
    if part := finding.sense or finding.variable:
        text += f" ({part})"
    cell = marked_text(text, tone_of(finding), view.finding_anchor(finding))
    return replace(cell, sort_value=sort_value)


def _stability_cell(view: CaseView, finding: Stability) -> Text:
    """Return the limit on the step, in words that follow "stable below"."""
    if finding.verdict == "conditional" and finding.critical_dt:
        text = view.format_limit(finding.critical_dt)
        if finding.spacing:
            text += f" at dx\u00a0=\u00a0{format_number(finding.spacing)}"
    else:
        text = {"never": "no step", "always": "any step"}.get(finding.verdict, finding.verdict)
    cell = marked_text(
        text, "" if finding.passed else tone_of(finding), view.finding_anchor(finding)
    )
    sort_value = {"never": 0, "always": sys.float_info.max}.get(finding.verdict)
    return replace(cell, value=finding.critical_dt, unit=view.case.time_unit, sort_value=sort_value)


def _step_cell(view: CaseView, dt: float | None, formatter: Callable[[float], str]) -> Text:
    return Text(formatter(dt), dt, unit=view.case.time_unit) if dt else Text("")


def _cheapest_cell(view: CaseView, shows_target: bool) -> Text:
    """Return the cheapest method, and how many others tie with it."""
    cheapest = view.case.cheapest
    if not cheapest:
        return Text("")
    link = f"{view.slug}-cost"
    target = f" for {format_number(cheapest.target)}" if shows_target else ""
    choice = cheapest_choice(view)
    if not choice:
        why = "none passes its checks" if cheapest.costs else "none is accurate enough"
        return Text(f"{why}{target}", link=link)
    is_timed = can_rank_by_time([choice.cost])  # otherwise most methods may tie
    others = f" or {counted(choice.ties, 'other')}" if is_timed and choice.ties else ""
    return Text(f"{choice.cost.method}{others}{target}", link=link)


def _unstable_methods(views: Sequence[CaseView]) -> Iterator[Block]:
    """Yield a list of the unstable methods on each case.

    A divergence that theory predicts passes its check, but the reader must still hear of it.
    """
    by_description = group_by(views, _describe_instability)
    by_description.pop(None, None)
    if by_description:
        yield Heading("What is unstable", "unstable")
    for description, group in by_description.items():
        spans = []
        for view in group:
            spans += [Text(view.case.name, link=f"{view.slug}-stability", strong=True), Text(", ")]
        yield Paragraph([*spans[:-1], Text(f": {description}.")], is_list_item=True)


def _describe_instability(view: CaseView) -> str | None:
    """Name the methods that are unstable at any step, and those that are at the case's step."""
    case = view.case
    clauses = []
    never_stable = [finding.method for finding in case.stability if finding.verdict == "never"]
    if never_stable:
        clauses.append(f"{list_all(never_stable)} at any step")
    if case.dt:
        # Each SPH scheme has a step of its own, so the case's step applies to its own scheme only.
        findings = for_method(case.stability, case.method) if case.kind == "sph" else case.stability
        past_limit = [
            finding.method for finding in findings if 0 < (finding.critical_dt or 0) <= case.dt
        ]
        if past_limit:
            clauses.append(
                f"{list_all(past_limit)} at the case's step of {view.format_step(case.dt)}"
            )
    return "; ".join(clauses) or None
