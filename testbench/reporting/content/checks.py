"""The checks of a case: every finding that had a claim and so could have failed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from testbench.reporting.content.case_view import CaseView, MethodFinding, for_method
from testbench.reporting.content.cells import study_name, tone_of, verdict_label
from testbench.reporting.content.exhibits import exhibit_anchor
from testbench.reporting.content.shared_findings import describe_parts, sharing_groups
from testbench.reporting.document import Tone
from testbench.reporting.wording import reformat_numbers
from testbench.results.exhibits import Statement
from testbench.results.records import Convergence, Drift

_OUTCOME_LABELS = {"pass": "passed", "fail": "failed"}


@dataclass(frozen=True)
class Check:
    """A finding of any study, in the one form that page one counts and lists."""

    view: CaseView
    study: str
    name: str
    """What was checked: a method, or a statement's title."""
    verdict: str
    tone: Tone
    message: str
    anchor: str
    method: str
    """The method that was checked, or "" for a statement that is of none."""


def checks_of(view: CaseView) -> list[Check]:
    """Return the case's checks. A finding that was only measured is not one."""
    checks = [
        Check(
            view,
            study=_checked_property(finding),
            name=_check_name(view, finding),
            verdict=verdict_label(finding),
            tone=tone_of(finding),
            message=reformat_numbers(finding.message),
            anchor=view.finding_anchor(finding),
            method=finding.method,
        )
        for finding in view.findings
        if finding.outcome != "measured"
    ]
    checks += [
        Check(
            view,
            study="other",
            name=statement.title,
            verdict=_OUTCOME_LABELS.get(statement.outcome, statement.outcome),
            tone=tone_of(statement),
            message=reformat_numbers(statement.message),
            anchor=anchor,
            method=view.method_of(statement) or "",
        )
        for anchor, statement in statements_of(view)
        if statement.outcome != "measured"
    ]
    return checks


def unmet_checks(view: CaseView) -> list[Check]:
    """Return the checks that did not pass, with one for all the fields and norms that share it."""
    checks = {check.anchor: check for check in checks_of(view) if check.tone != "pass"}
    for group in sharing_groups([each for each in view.case.convergence if not each.passed]):
        speaker, *others = group
        if not others:
            continue
        for other in others:
            del checks[view.finding_anchor(other)]
        check = checks[view.finding_anchor(speaker)]
        name = f"{speaker.method} ({describe_parts(group)}, refining {speaker.refined})"
        message = f"For {speaker.field} in {speaker.norm}: {check.message}"
        checks[check.anchor] = replace(check, name=name, message=message)
    return list(checks.values())


def _checked_property(finding: MethodFinding) -> str:
    """Return the study's name, or "convergence" if the only claim is that the error falls."""
    if (
        isinstance(finding, Convergence)
        and finding.refined == "spacing"
        and not (finding.expected_order or finding.part)
    ):
        return "convergence"
    return study_name(finding)


def _check_name(view: CaseView, finding: MethodFinding) -> str:
    """Return the method, with what sets this finding apart from the method's others."""
    if isinstance(finding, Drift):
        return f"{finding.method} ({view.invariant_label(finding.invariant)})"
    if (
        isinstance(finding, Convergence)
        and len(for_method(view.case.convergence, finding.method)) > 1
    ):
        details = ", ".join(filter(None, [finding.component, f"refining {finding.refined}"]))
        return f"{finding.method} ({details})"
    return finding.method


def statements_of(view: CaseView) -> Iterator[tuple[str, Statement]]:
    """Yield the anchor of each statement among the case's exhibits, with the statement."""
    for section, exhibits in (("solution", view.case.solution), ("evidence", view.case.evidence)):
        for position, exhibit in enumerate(exhibits, 1):
            if isinstance(exhibit, Statement):
                yield exhibit_anchor(view, section, position), exhibit
