"""Page one: how many checks passed, which did not and why, and what each scenario shows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from testbench.reporting.content.checks import Check, checks_of, statements_of
from testbench.reporting.content.estimates import estimates_section
from testbench.reporting.content.exhibits import finding_runs
from testbench.reporting.content.overview import overview
from testbench.reporting.content.scenarios import MOST_CARDS, cards, scenarios_of
from testbench.reporting.content.subject import (
    Subject,
    grouped,
    marked,
    records_of,
)
from testbench.reporting.document import (
    Block,
    Heading,
    Paragraph,
    Row,
    Table,
    Text,
    paragraph,
)
from testbench.reporting.wording import count, listed, sentences

LISTED = 6
"""Page one explains this many failures, and leaves the rest to a table."""


def summary(subjects: Sequence[Subject]) -> Iterator[Block]:
    checks = [check for subject in subjects for check in checks_of(subject)]
    yield Heading("Findings", "findings", level=1)
    yield _headline(subjects, checks)
    yield from _failures([check for check in checks if check.tone != "pass"])
    unresolved = list(_unresolved_orders(subjects))
    yield from unresolved
    pictured = list(cards(scenarios_of(subjects)))
    if pictured and (unresolved or any(check.tone != "pass" for check in checks)):
        yield Heading("The cases", "cases")
    yield from pictured
    yield from estimates_section(subjects)
    if not told_by_scenario(subjects):
        yield from overview(subjects)
    remarks = [x for subject in subjects for x in statements_of(subject) if x[1].passed]
    if (
        0 < len(remarks) <= LISTED
        and len({x.method for s in subjects for x in records_of(s.case)}) < 2
    ):
        yield Heading("What was found", "found")
        for anchor, finding in remarks:
            title, *rest = finding_runs(finding)
            yield Paragraph([replace(title, link=anchor), *rest], item=True)


def told_by_scenario(subjects: Sequence[Subject]) -> bool:
    """Then page one has no need of a row for each case."""
    return all(x.case.scenario for x in subjects) and len(scenarios_of(subjects)) <= MOST_CARDS


def _headline(subjects: Sequence[Subject], checks: list[Check]) -> Paragraph:
    measured = sum(x.outcome == "measured" for each in subjects for x in records_of(each.case))
    unchecked = f"Nothing was claimed for {count(measured, 'measurement')}." if measured else ""
    if not checks:
        covers = f"This report covers {count(len(subjects), 'case')} and makes no checks."
        return paragraph(sentences(covers, unchecked))
    tones = [check.tone for check in checks]
    passed, failed, undecided = tones.count("pass"), tones.count("fail"), tones.count("warn")
    lead = f"{passed:,} of {count(len(checks), 'check')} passed"
    lead += f"; {failed:,} failed" if failed else ""
    lead += f"; {undecided:,} could not be decided" if undecided else ""
    claims = {
        "convergence": "the error fell, where theory gives no order, in",
        "order": "the order was as expected or better in",
        "error": "the error was within its bound in",
        "stability": "the measured stability agreed with theory in",
        "drift": "an invariant drifted no more than theory allows in",
        "other": "other checks held in",
    }
    parts = [
        f"{claims[study]} {sum(x.tone == 'pass' for x in group):,} of {len(group):,}"
        for study, group in grouped(checks, lambda check: check.study).items()
    ]
    methods = {x.method for subject in subjects for x in records_of(subject.case)}
    scope = count(len(subjects), "case")
    if any(subject.case.scenario for subject in subjects):
        scope += f" in {count(len(scenarios_of(subjects)), 'scenario')}"
    scope += f" and {count(len(methods), 'method')}"
    detail = f"Over {scope}, {listed(parts)}." if methods else ""
    return paragraph(sentences(detail, unchecked), f"{lead}.")


def _failures(checks: list[Check]) -> Iterator[Block]:
    if not checks:
        return
    yield Heading("What did not pass, and why", "failures")
    # One solver's many failures must not crowd out another's only one.
    groups = grouped(checks, lambda check: (check.what, check.tone)).values()
    turns = [(i, check) for group in groups for i, check in enumerate(group)]
    first = sorted(turns, key=lambda turn: (turn[0], turn[1].tone != "fail"))
    ranked = [check for _, check in first]
    ranked[:LISTED] = sorted(ranked[:LISTED], key=lambda check: check.tone != "fail")
    for check in ranked[:LISTED]:
        study = "" if check.study == "other" else f"{check.study} "
        where = Text(f"{check.subject.case.name}, {check.what}", link=check.anchor, strong=True)
        verdict = marked(study + check.verdict, check.tone)
        yield Paragraph([where, Text(": "), verdict, Text(f". {check.message}")], item=True)
    if len(ranked) > LISTED:
        more = Text(f"{len(ranked) - LISTED:,} more", link="not-passed")
        yield Paragraph([more, Text(" are explained after the matrix of verdicts.")], item=True)


def _unresolved_orders(subjects: Sequence[Subject]) -> Iterator[Block]:
    """Where only a falling error is claimed, a pass must not be read as an order."""
    runs: list[Text] = []
    for subject in subjects:
        for each in subject.case.convergence:
            if each.order_is_unresolved:
                name = f"{subject.case.name}, {each.method}"
                runs += [Text(name, link=subject.anchor(each), strong=True), Text("; ")]
    if runs:
        yield Heading("Unresolved orders", "unresolved")
        said = ". Theory gives these no order in space, and their slopes have not settled on one."
        yield Paragraph([*runs[:-1], Text(said)])


def all_failures(subjects: Sequence[Subject]) -> Iterator[Table]:
    """If there are more than page one holds."""
    rows = [
        Row(
            [
                Text(subject.case.name, link=subject.slug),
                Text(check.what),
                Text(check.study),
                marked(check.verdict, check.tone, check.anchor),
                Text(check.message),
            ]
        )
        for subject in subjects
        for check in checks_of(subject)
        if check.tone != "pass"
    ]
    if len(rows) > LISTED:
        columns = ["Case", "Of", "Check", "Verdict", "Why"]
        yield Table("not-passed", "Every check that did not pass.", columns, rows)
