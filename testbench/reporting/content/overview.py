"""The overview: a row for each case with its own method, and the methods that are unstable."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from testbench.analysis.cost import can_rank_by_time, ranked_costs, tied_with_first
from testbench.reporting.content.case_view import (
    CaseView,
    FindingT,
    for_method,
    group_by,
    is_field_norm,
)
from testbench.reporting.content.cells import marked_text, tone_of, verdict_cell
from testbench.reporting.content.checks import checks_of
from testbench.reporting.content.order import format_order, has_orders
from testbench.reporting.document import (
    Block,
    Heading,
    Paragraph,
    Row,
    Table,
    Text,
    without_blank_columns,
)
from testbench.reporting.wording import format_duration, format_number, list_all
from testbench.results.findings import worst_finding
from testbench.results.records import Convergence, Stability
from testbench.sentences.phrases import counted

_COLUMN_DESCRIPTIONS = {
    "Order": "the observed order",
    "Error": "the verdict on its error",
    "Stable up to": "the largest stable step",
    "Accurate up to": "the largest step that keeps the error within 1%",
    "Invariant": "what happens to the case's first invariant",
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
    convergence = [finding for view in views for finding in view.case.convergence]
    columns = [
        "Case",
        "Checks",
        "Method",
        "Step",
        "Order" if has_orders(convergence) else "Error",
        "Stable up to",
        "Accurate up to",
        "Invariant",
        f"Cheapest for {format_number(min(targets))}" if len(targets) == 1 else "Cheapest",
    ]
    rows = [_overview_row(view, shows_target=len(targets) > 1) for view in views]
    table = without_blank_columns(Table("findings-by-case", "", columns, rows))

    caption = "Each case with its own method"
    described = [text for column, text in _COLUMN_DESCRIPTIONS.items() if column in table.columns]
    if described:
        caption += f": {list_all(described)}"
    caption += "."
    if targets:
        caption += (
            " The last column is the cheapest method for the target error: the fastest or, where "
            "runs are too short to time, the one with the fewest evaluations."
        )
    return replace(table, caption=caption)


def _overview_row(view: CaseView, shows_target: bool) -> Row:
    """Return the row of the case's own method or, if that was not studied, of the first method."""
    case = view.case
    method = case.method
    if case.methods and method not in case.methods:
        method = case.methods[0]
    convergence = _representative_finding(case.convergence, method)
    stability = _representative_finding(case.stability, method)
    drift = _representative_finding(case.energy, method)
    cells = [
        Text(case.name, link=view.slug),
        _checks_cell(view),
        Text(method),
        _step_cell(view, case.dt if method == case.method else None),
        order_cell(view, convergence) if convergence else Text(""),
        _stability_cell(view, stability) if stability else Text(""),
        _step_cell(view, stability.accurate_dt if stability else None),
        verdict_cell(drift, view.finding_anchor(drift)) if drift else Text(""),
        _cheapest_cell(view, shows_target),
    ]
    return Row(cells)


def _representative_finding(findings: Sequence[FindingT], method: str) -> FindingT | None:
    """Return the method's first finding or, if it has one for each field and norm, its worst."""
    own = for_method(findings, method)
    if any(map(is_field_norm, own)):
        return worst_finding(own)
    return own[0] if own else None


def _checks_cell(view: CaseView) -> Text:
    """Return how many checks passed, as in "7/8", in the tone of the worst."""
    tones = [check.tone for check in checks_of(view)]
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
    cell = marked_text(text, tone_of(finding), view.finding_anchor(finding))
    return replace(cell, sort_value=sort_value)


def _stability_cell(view: CaseView, finding: Stability) -> Text:
    """Return the largest stable step, in words that follow "stable up to"."""
    if finding.verdict == "conditional" and finding.critical_dt:
        text = view.format_step(finding.critical_dt, 4)
        if finding.spacing:
            text += f" at dx\u00a0=\u00a0{format_number(finding.spacing)}"
    else:
        text = {"never": "no step", "always": "any step"}.get(finding.verdict, finding.verdict)
    cell = marked_text(
        text, "" if finding.passed else tone_of(finding), view.finding_anchor(finding)
    )
    sort_value = {"never": 0, "always": sys.float_info.max}.get(finding.verdict)
    return replace(cell, value=finding.critical_dt, unit=view.case.time_unit, sort_value=sort_value)


def _step_cell(view: CaseView, dt: float | None) -> Text:
    return Text(view.format_step(dt), dt, unit=view.case.time_unit) if dt else Text("")


def _cheapest_cell(view: CaseView, shows_target: bool) -> Text:
    """Return the cheapest method, with its time and its ties if the runs could be timed."""
    cheapest = view.case.cheapest
    if not cheapest:
        return Text("")
    link = f"{view.slug}-cost"
    target = f" for {format_number(cheapest.target)}" if shows_target else ""
    if not cheapest.costs:
        return Text(f"none is accurate enough{target}", link=link)
    best = ranked_costs(cheapest.costs)[0]
    if not can_rank_by_time(cheapest.costs):
        return Text(f"{best.method}{target}", link=link)
    ties = len(tied_with_first(cheapest.costs))
    others = f" or {counted(ties, 'other')}" if ties else ""
    return Text(f"{best.method}{others}{target} ({format_duration(best.seconds)})", link=link)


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
            finding.method for finding in findings if 0 < (finding.critical_dt or 0) < case.dt
        ]
        if past_limit:
            clauses.append(
                f"{list_all(past_limit)} at the case's step of {view.format_step(case.dt)}"
            )
    return "; ".join(clauses) or None
