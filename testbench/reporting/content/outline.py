"""The order in which a report says things."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from testbench.reporting.content.cost import cost_section
from testbench.reporting.content.drift import drift_section
from testbench.reporting.content.exhibits import exhibit_blocks
from testbench.reporting.content.matrix import matrices
from testbench.reporting.content.order import order_section
from testbench.reporting.content.stability import stability_section
from testbench.reporting.content.subject import Subject, grouped, subjects
from testbench.reporting.content.summary import all_failures, summary
from testbench.reporting.document import (
    Block,
    Contents,
    Document,
    Equations,
    Heading,
    Paragraph,
    Text,
    numbered,
    paragraph,
)
from testbench.reporting.maths import GREEK
from testbench.reporting.wording import listed, number, tidied
from testbench.results.exhibits import Exhibit
from testbench.results.records import CaseResult, Convergence, Drift, Results, Stability


def compose(results: Results) -> Document:
    cases = subjects(results)
    blocks: list[Block] = [*summary(cases), Contents()]
    if verdicts := [*matrices(cases), *all_failures(cases)]:
        blocks += [Heading("Verdicts", "verdicts", level=1), *verdicts]
    for subject in cases:
        blocks += _case(subject)
    blocks += _provenance(results.provenance)
    facts = {key.lower(): value for key, value in results.provenance.items()}
    return Document(results.title, facts.get("date", ""), numbered(blocks))


def excerpt(records: Sequence[Convergence | Stability | Drift | Exhibit]) -> Document:
    """Only the tables and figures of these records."""
    cases = [
        CaseResult(
            name,
            name,
            "ode",
            convergence=[x for x in group if isinstance(x, Convergence)],
            stability=[x for x in group if isinstance(x, Stability)],
            energy=[x for x in group if isinstance(x, Drift)],
            exhibits=[x for x in group if isinstance(x, Exhibit)],
        )
        for name, group in grouped(records, lambda x: getattr(x, "case", "")).items()
    ]
    blocks: list[Block] = []
    for subject in subjects(Results("", cases)):
        for section in (order_section, stability_section, drift_section):
            blocks += [
                replace(x, text=f"{x.text}: {subject.case.name}") if isinstance(x, Heading) else x
                for x in section(subject)
            ]
        blocks += exhibit_blocks(subject, subject.case.exhibits, "evidence")
    return Document("", "", blocks)


def _case(subject: Subject) -> Iterator[Block]:
    case = subject.case
    yield Heading(case.title or case.name, subject.slug, level=1)
    yield from _definition(subject)
    if case.solution:
        yield Heading("Solution", f"{subject.slug}-solution")
        yield from exhibit_blocks(subject, case.solution, "solution")
    studies = [
        block
        for section in (order_section, stability_section, drift_section, cost_section)
        for block in section(subject)
    ]
    yield from studies
    if case.exhibits and (studies or case.solution):
        yield Heading("Further evidence", f"{subject.slug}-evidence")
    yield from exhibit_blocks(subject, case.exhibits, "evidence")


def _definition(subject: Subject) -> Iterator[Block]:
    case = subject.case
    yield from (
        paragraph(" ".join(part.split())) for part in case.description.split("\n\n") if part
    )
    if case.equations:
        yield Equations(case.equations)
    parameters = [
        "\u00a0".join([GREEK.get(name, name), "=", number(value, 15), case.units.get(name, "")])
        for name, value in case.parameters.items()
    ]
    step = f" at dt = {subject.step(case.dt, 6)}" if case.dt else ""
    facts = {
        "Case.": f"{case.name}, solved with {case.method}{step}." if case.method else "",
        "Parameters.": ",  ".join(map(str.strip, parameters)),
        "Reference.": tidied(case.reference),
        "Source.": case.credit,
    }
    if not case.reference and case.reference_error is not None:
        facts["Reference."] = f"Its own error is about {number(case.reference_error, 2)}."
    yield from (paragraph(text, lead) for lead, text in facts.items() if text)
    if case.unsuitable:
        reasons = grouped(case.unsuitable, lambda method: case.unsuitable[method].rstrip("."))
        text = " ".join(f"{listed(methods)}: {reason}." for reason, methods in reasons.items())
        yield replace(paragraph(text, "Not run."), anchors=[f"{subject.slug}-not-run"])


def _provenance(facts: dict[str, str]) -> Iterator[Block]:
    if facts:
        yield Heading("How this report was made", "provenance", level=1)
    for key, value in facts.items():
        lead = Text(f"{key[:1].upper()}{key[1:]}. ", strong=True)
        yield Paragraph([lead, Text(value, code=key.lower() in ("command", "commit"))])
