"""Page one: what passed, what did not and why, which method to use, and the largest stable step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from testbench.reporting.content.exhibits import exhibit_anchor, finding_runs
from testbench.reporting.content.order import observed
from testbench.reporting.content.subject import (
    Judged,
    Record,
    Subject,
    grouped,
    marked,
    records_of,
    tone_of,
    verdict_of,
    verdict_words,
)
from testbench.reporting.document import (
    Block,
    Heading,
    Paragraph,
    Row,
    Table,
    Text,
    Tone,
    paragraph,
    without_blank_columns,
)
from testbench.reporting.wording import count, duration, listed, number, sentences, tidied
from testbench.results.exhibits import Statement
from testbench.results.records import Convergence, Drift, Stability

LISTED = 6
"""Page one explains this many failures, and leaves the rest to a table."""
_STUDIES = {Convergence: "order", Stability: "stability", Drift: "drift"}


@dataclass(frozen=True)
class Check:
    subject: Subject
    study: str
    what: str
    """The method, or a finding's title."""
    verdict: str
    tone: Tone
    message: str
    anchor: str


def checks_of(subject: Subject) -> list[Check]:
    checks = []
    for x in records_of(subject.case):
        study, verdict, anchor = _STUDIES[type(x)], verdict_words(x), subject.anchor(x)
        checks.append(
            Check(
                subject, study, _named(subject, x), verdict, tone_of(x), tidied(x.message), anchor
            )
        )
    for anchor, found in _findings(subject):
        verdict, tone = (
            {"pass": "passed", "fail": "failed"}.get(found.outcome, found.outcome),
            tone_of(found),
        )
        checks.append(Check(subject, "other", found.title, verdict, tone, found.message, anchor))
    return [check for check in checks if check.tone]  # the rest could not have failed


def _named(subject: Subject, record: Judged) -> str:
    """Its method, and what sets it apart if the method has several records of its kind."""
    if isinstance(record, Drift):
        return f"{record.method} ({record.invariant})"
    ladders = sum(x.method == record.method for x in subject.case.convergence)
    if isinstance(record, Convergence) and ladders > 1:
        return f"{record.method} (refining {record.refined})"
    return record.method


def _findings(subject: Subject) -> Iterator[tuple[str, Statement]]:
    for name, shown in (("solution", subject.case.solution), ("evidence", subject.case.exhibits)):
        for i, exhibit in enumerate(shown, 1):
            if isinstance(exhibit, Statement):
                yield exhibit_anchor(subject, name, i), exhibit


def summary(subjects: Sequence[Subject]) -> Iterator[Block]:
    checks = [check for subject in subjects for check in checks_of(subject)]
    yield Heading("Findings", "findings", level=1)
    yield _headline(subjects, checks)
    if any(records_of(subject.case) for subject in subjects):
        yield _overview(subjects)
    yield from _failures([check for check in checks if check.tone != "pass"])
    yield from _unstable_steps(subjects)
    remarks = [x for subject in subjects for x in _findings(subject) if x[1].passed]
    if (
        0 < len(remarks) <= LISTED
        and len({x.method for s in subjects for x in records_of(s.case)}) < 2
    ):
        yield Heading("What was found", "found")
        for anchor, finding in remarks:
            title, *rest = finding_runs(finding)
            yield Paragraph([replace(title, link=anchor), *rest], item=True)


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
        "order": "the order was as expected or better in",
        "stability": "the measured stability agreed with theory in",
        "drift": "an invariant drifted no more than theory allows in",
        "other": "other checks held in",
    }
    parts = [
        f"{claims[study]} {sum(x.tone == 'pass' for x in group):,} of {len(group):,}"
        for study, group in grouped(checks, lambda check: check.study).items()
    ]
    methods = {x.method for subject in subjects for x in records_of(subject.case)}
    scope = count(len(subjects), "case") + (
        f" and {count(len(methods), 'method')}" if methods else ""
    )
    detail = f"Over {scope}, {listed(parts)}." if methods else ""
    return paragraph(sentences(detail, unchecked), f"{lead}.")


def _overview(subjects: Sequence[Subject]) -> Table:
    targets = {s.case.cheapest.target for s in subjects if s.case.cheapest}
    cheapest = f"Cheapest for {number(min(targets))}" if len(targets) == 1 else "Cheapest"
    columns = ["Case", "Checks", "Method", "Step", "Order", "Stable up to", "Invariant", cheapest]
    caption = sentences(
        "Each case with its own method and step: the observed order, the largest stable step and "
        "what happens to its first invariant.",
        "The last column is the method to use: the fastest to reach that error, "
        "and how many others are within the spread of the timings."
        if targets
        else "",
    )
    rows = [Row(_overview_row(subject, len(targets) > 1)) for subject in subjects]
    return without_blank_columns(Table("findings-by-case", caption, columns, rows))


def _overview_row(subject: Subject, with_target: bool) -> list[Text]:
    case = subject.case
    methods = [x.method for x in records_of(case)]
    method = case.method if case.method in methods or not methods else methods[0]

    def own(records: Sequence[Record]) -> Record | None:
        return next((x for x in records if x.method == method), None)

    tones = [check.tone for check in checks_of(subject)]
    tone: Tone = "fail" if "fail" in tones else "warn" if "warn" in tones else "pass"
    order, limit, drift = own(case.convergence), own(case.stability), own(case.energy)
    return [
        Text(case.name, link=subject.slug),
        marked(f"{tones.count('pass')}/{len(tones)}", tone) if tones else Text(""),
        Text(method),
        Text(subject.step(case.dt), case.dt) if case.dt and method == case.method else Text(""),
        order_verdict(subject, order) if order else Text(""),
        _limit(subject, limit) if limit else Text(""),
        verdict_of(drift, subject.anchor(drift)) if drift else Text(""),
        _cheapest(subject, with_target),
    ]


def order_verdict(subject: Subject, study: Convergence) -> Text:
    words = dict.fromkeys(["confirmed", "observed"], observed(study)) | {
        "higher": f"{observed(study)}\u00a0↑"
    }
    words["lower"] = f"{observed(study)}\u00a0↓"
    text = words.get(study.verdict, "") if study.order is not None else ""
    if study.refined == "tolerance" and study.passed and study.verdict != "exact":
        text = "tolerance"  # its slope is not the method's order, so it must not look like one
    return marked(text or study.verdict, tone_of(study), subject.anchor(study))


def _limit(subject: Subject, study: Stability) -> Text:
    words = {"never": "no step", "always": "any step"}.get(study.verdict, study.verdict)
    if study.verdict == "conditional" and study.critical_dt:
        words = subject.step(study.critical_dt, 4)
        if study.spacing:
            words += f" at dx\u00a0=\u00a0{number(study.spacing)}"
    return marked(words, "" if study.passed else tone_of(study), subject.anchor(study))


def _cheapest(subject: Subject, with_target: bool) -> Text:
    cheapest, link = subject.case.cheapest, f"{subject.slug}-cost"
    if not cheapest:
        return Text("")
    target = f" for {number(cheapest.target)}" if with_target else ""
    if not cheapest.costs:
        return Text(f"none reached it{target}", link=link)
    best, *others = cheapest.costs
    ties = sum(x.seconds - x.spread <= best.seconds + best.spread for x in others)
    tied = f" or {count(ties, 'other')}" if ties else ""
    return Text(f"{best.method}{tied}{target} ({duration(best.seconds)})", link=link)


def _failures(checks: list[Check]) -> Iterator[Block]:
    if not checks:
        return
    yield Heading("What did not pass, and why", "failures")
    ranked = sorted(checks, key=lambda check: check.tone != "fail")
    for check in ranked[:LISTED]:
        study = "" if check.study == "other" else f"{check.study} "
        where = Text(f"{check.subject.case.name}, {check.what}", link=check.anchor, strong=True)
        verdict = marked(study + check.verdict, check.tone)
        yield Paragraph([where, Text(": "), verdict, Text(f". {check.message}")], item=True)
    if len(ranked) > LISTED:
        more = Text(f"{len(ranked) - LISTED:,} more", link="not-passed")
        yield Paragraph([more, Text(" are explained after the matrix of verdicts.")], item=True)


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


def _unstable_steps(subjects: Sequence[Subject]) -> Iterator[Block]:
    """A divergence that theory predicts passes its check, but the reader must still hear of it."""
    items = []
    for subject in subjects:
        dt = subject.case.dt
        never = [x for x in subject.case.stability if x.verdict == "never"]
        over = [x for x in subject.case.stability if dt and 0 < (x.critical_dt or 0) < dt]
        parts = [f"{listed([x.method for x in never])} at any step"] if never else []
        if over and dt:
            parts.append(f"{listed([x.method for x in over])} at its step of {subject.step(dt)}")
        if parts:
            items.append(("; ".join(parts), subject))
    groups = list(grouped(items, lambda item: item[0]).items())
    if groups:
        yield Heading("What is unstable", "unstable")
    for text, group in groups:
        runs = []
        for _, subject in group:
            name = Text(subject.case.name, link=f"{subject.slug}-stability", strong=True)
            runs += [name, Text(", ")]
        yield Paragraph([*runs[:-1], Text(f": {text}.")], item=True)
