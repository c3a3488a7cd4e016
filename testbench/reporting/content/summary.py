"""Page one: how many checks passed, which did not and why, and what each scenario shows."""

from collections.abc import Iterator, Sequence

from testbench.reporting.content.answers import (
    anchors_moved_to_page_one,
    answers_section,
    best_values_section,
)
from testbench.reporting.content.case_view import CaseView, group_by
from testbench.reporting.content.cells import marked_text
from testbench.reporting.content.checks import Check, checks_of, unmet_checks
from testbench.reporting.content.overview import overview_section
from testbench.reporting.content.scenarios import MAX_CARDS, scenario_cards, scenarios_of
from testbench.reporting.document import (
    Block,
    Heading,
    Paragraph,
    Row,
    Table,
    Text,
    plain_paragraph,
)
from testbench.reporting.wording import join_sentences
from testbench.sentences.phrases import counted

MAX_LISTED_FINDINGS = 6
"""Page one explains at most this many findings. Further failures are left to a table."""
_PASS_DESCRIPTIONS = {
    "convergence": "Where theory gives no order, the error fell in {}.",
    "order": "The order was as expected or better in {}.",
    "error": "The error was within its bound in {}.",
    "stability": "Stability agreed with theory in {}.",
    "drift": "Drift was within what is allowed in {}.",
    "other": "Other claims held in {}.",
}
"""What a pass means in each study, as a sentence with a place for "3 of 4 checks"."""


def summary_section(views: Sequence[CaseView], renamings: str = "") -> Iterator[Block]:
    """Yield page one. `renamings` explains the names that a merge has given to solvers."""
    checks = [check for view in views for check in checks_of(view)]
    not_passed = [check for view in views for check in unmet_checks(view)]
    unresolved = list(_unresolved_orders(views))
    cards = list(scenario_cards(scenarios_of(views)))

    yield Heading("Findings", "findings", level=1)
    yield _headline(views, checks)
    if renamings:
        yield plain_paragraph(f"{renamings}.", "Names.")
    yield from _failure_list(not_passed)
    yield from unresolved
    if cards and (unresolved or not_passed):
        yield Heading("The cases", "cases")
    yield from cards
    yield from best_values_section(views)
    yield from answers_section(views)
    if not is_summarised_by_scenario(views):
        yield from overview_section(views)


def is_summarised_by_scenario(views: Sequence[CaseView]) -> bool:
    """Return whether scenarios' cards cover every case, so that page one needs no table."""
    return all(view.case.scenario for view in views) and len(scenarios_of(views)) <= MAX_CARDS


def _method_count(views: Sequence[CaseView]) -> int:
    return len({method for view in views for method in view.case.methods})


def _headline(views: Sequence[CaseView], checks: list[Check]) -> Paragraph:
    """Return the opening paragraph, which counts the checks by outcome and by study."""
    measured = sum(finding.outcome == "measured" for view in views for finding in view.findings)
    unclaimed = f"Nothing was claimed for {counted(measured, 'measurement')}." if measured else ""
    are_tests = bool(views) and all(view.case.kind == "test" for view in views)
    # The battery as a whole is no further case.
    cases = sum(not any(map(view.source_of_runs, view.case.convergence)) for view in views)
    scope = counted(cases, "test" if are_tests else "case")
    if not checks:
        return plain_paragraph(
            join_sentences(f"This report covers {scope} and makes no checks.", unclaimed)
        )

    tones = [check.tone for check in checks]
    lead = f"{tones.count('pass'):,} of {counted(len(checks), 'check')} passed"
    if "fail" in tones:
        lead += f"; {tones.count('fail'):,} failed"
    if "warn" in tones:
        lead += f"; {tones.count('warn'):,} could not be decided"

    sentences = []
    if methods := _method_count(views):
        if any(view.case.scenario for view in views):
            scope += f" in {counted(len(scenarios_of(views)), 'scenario')}"
        if not are_tests:
            scope = f"{counted(methods, 'method')} on {scope}"
        sentences.append(f"The report covers {scope}.")
    by_study = group_by(checks, lambda check: check.study)
    if len(by_study) > 1:  # otherwise the lead has given the count
        for study, group in by_study.items():
            passed = sum(check.tone == "pass" for check in group)
            count = f"{passed:,} of {counted(len(group), 'check')}"
            sentences.append(_PASS_DESCRIPTIONS[study].format(count))
    return plain_paragraph(join_sentences(*sentences, unclaimed), f"{lead}.")


def _failure_list(checks: list[Check]) -> Iterator[Block]:
    """Yield the first few of the checks that failed or are undecided, each with its message."""
    if not checks:
        return
    yield Heading("What did not pass, and why", "failures")
    for check in _choose_failures_to_list(checks):
        anchors = anchors_moved_to_page_one(check.view, check.anchor)
        link = check.view.slug if anchors else check.anchor
        name = Text(f"{check.view.case.name}, {check.name}", link=link, strong=True)
        label = check.verdict if check.study == "other" else f"{check.study} {check.verdict}"
        spans = [name, Text(": "), marked_text(label, check.tone), Text(f". {check.message}")]
        yield Paragraph(spans, anchors, is_list_item=True)
    if len(checks) > MAX_LISTED_FINDINGS:
        more = Text(f"{len(checks) - MAX_LISTED_FINDINGS:,} more", link="not-passed")
        spans = [more, Text(" are explained among the verdicts.")]
        yield Paragraph(spans, is_list_item=True)


def _choose_failures_to_list(checks: list[Check]) -> list[Check]:
    """Return the checks that page one explains, with failures before undecided ones.

    The solvers take turns, so that one's many failures can't crowd out another's only one.
    """
    groups = group_by(checks, lambda check: (check.name, check.tone)).values()
    turns = [(turn, check) for group in groups for turn, check in enumerate(group)]
    turns.sort(key=lambda pair: (pair[0], pair[1].tone != "fail"))
    chosen = [check for _, check in turns[:MAX_LISTED_FINDINGS]]
    return sorted(chosen, key=lambda check: check.tone != "fail")


def _unresolved_orders(views: Sequence[CaseView]) -> Iterator[Block]:
    """Name the passes that claim only a falling error, so that none is read as an order."""
    spans: list[Text] = []
    for view in views:
        for finding in view.case.convergence:
            if finding.order_is_unresolved and finding.passed:
                name = f"{finding.method} on {view.case.name}"
                spans += [Text(name, link=view.finding_anchor(finding), strong=True), Text(", ")]
    if len(spans) > 2:
        spans[-3] = Text(" and ")
    if spans:
        yield Heading("Unresolved orders", "unresolved")
        text = ". Theory gives no order in space, and the slopes have not settled on one."
        yield Paragraph([Text("The error falls for "), *spans[:-1], Text(text)])


def failures_table(views: Sequence[CaseView]) -> Iterator[Table]:
    """Yield a table of every check that did not pass, if there are more than page one lists."""
    rows = [
        Row(
            [
                Text(view.case.name, link=view.slug),
                Text(check.name),
                Text(check.study),
                marked_text(check.verdict, check.tone, check.anchor),
                Text(check.message),
            ]
        )
        for view in views
        for check in unmet_checks(view)
    ]
    if len(rows) > MAX_LISTED_FINDINGS:
        columns = ["Case", "Of", "Check", "Verdict", "Why"]
        yield Table("not-passed", "Every check that did not pass.", columns, rows)
