"""Every claim of a case that could have failed, whatever its study."""

from collections.abc import Iterator
from dataclasses import dataclass

from testbench.reporting.content.exhibits import exhibit_anchor
from testbench.reporting.content.subject import (
    Judged,
    Subject,
    records_of,
    study_of,
    tone_of,
    verdict_words,
)
from testbench.reporting.document import (
    Tone,
)
from testbench.reporting.wording import tidied
from testbench.results.exhibits import Statement
from testbench.results.records import Convergence, Drift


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
        study, verdict, anchor = study_of(x), verdict_words(x), subject.anchor(x)
        if (
            isinstance(x, Convergence)
            and x.refined == "spacing"
            and not (x.expected_order or x.part)
        ):
            study = "convergence"  # all that is claimed is that the error falls
        checks.append(
            Check(
                subject, study, _named(subject, x), verdict, tone_of(x), tidied(x.message), anchor
            )
        )
    for anchor, found in statements_of(subject):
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
        return f"{record.method} ({record.part}{', ' * bool(record.part)}refining {record.refined})"
    return record.method


def statements_of(subject: Subject) -> Iterator[tuple[str, Statement]]:
    for name, shown in (("solution", subject.case.solution), ("evidence", subject.case.evidence)):
        for i, exhibit in enumerate(shown, 1):
            if isinstance(exhibit, Statement):
                yield exhibit_anchor(subject, name, i), exhibit
