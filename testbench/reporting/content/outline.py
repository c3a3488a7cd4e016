"""The order in which a report says things."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from testbench.reporting.content.checks import checks_of
from testbench.reporting.content.comparison import comparison
from testbench.reporting.content.conclusions import conclusion, nearly_all_exact, tally
from testbench.reporting.content.cost import cost_section
from testbench.reporting.content.drift import drift_section
from testbench.reporting.content.exhibits import exhibit_blocks
from testbench.reporting.content.matrix import matrices
from testbench.reporting.content.order import has_orders, order_section
from testbench.reporting.content.overview import overview
from testbench.reporting.content.scenarios import Scenario, scenarios_of
from testbench.reporting.content.stability import stability_section
from testbench.reporting.content.subject import PANEL_LIMIT, Subject, grouped, subjects
from testbench.reporting.content.summary import all_failures, summary, told_by_scenario
from testbench.reporting.document import (
    END,
    Aside,
    Block,
    Contents,
    Document,
    Equations,
    Heading,
    Paragraph,
    Table,
    Text,
    numbered,
    paragraph,
)
from testbench.reporting.maths import GREEK
from testbench.reporting.wording import listed, number, sentences, tidied
from testbench.results.exhibits import Exhibit
from testbench.results.records import CaseResult, Convergence, Drift, Results, Stability


def compose(results: Results) -> Document:
    cases = subjects(results)
    blocks: list[Block] = [*summary(cases), Contents()]
    rows = overview(cases) if told_by_scenario(cases) else []
    if verdicts := [*rows, *matrices(cases), *all_failures(cases)]:
        blocks += [Heading("Verdicts", "verdicts", level=1), *verdicts]
    for scenario in scenarios_of(cases):
        blocks += _scenario(scenario)
    blocks += _provenance(results.provenance)
    facts = {key.lower(): value for key, value in results.provenance.items()}
    subtitle = " · ".join(filter(None, [results.author, facts.get("date", "").rpartition("; ")[2]]))
    return Document(results.title, subtitle, numbered(blocks), results.author)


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
        blocks += exhibit_blocks(subject, subject.case.evidence, "evidence")
    return Document("", "", blocks)


def _scenario(scenario: Scenario) -> Iterator[Block]:
    if scenario.title:
        yield Heading(scenario.title, scenario.anchor, level=1)
    for subject in scenario.subjects:
        for block in _case(subject, leads=subject is scenario.subjects[0]):
            if scenario.title and isinstance(block, Heading):
                block = replace(block, level=block.level + 1)
            yield block


def _case(subject: Subject, leads: bool) -> Iterator[Block]:
    """Evidence that is dull, or much like that of the case before it, is left to the screen."""
    case = subject.case
    yield Heading(case.title or case.name, subject.slug, level=1)
    if said := conclusion(subject):
        yield paragraph(said, "In short.")
    yield from _definition(subject)
    solution: list[Block] = []
    if case.solution:
        solution = [Heading("Solution", f"{subject.slug}-solution")]
        solution += exhibit_blocks(subject, case.solution, "solution")
    evidence = list(_studies(subject))
    if case.evidence and (evidence or solution):
        evidence.append(Heading("Further evidence", f"{subject.slug}-evidence"))
    evidence += exhibit_blocks(subject, case.evidence, "evidence")

    repeats = not leads and len(subject.case.methods) > PANEL_LIMIT
    if (repeats or nearly_all_exact(subject)) and all(x.tone == "pass" for x in checks_of(subject)):
        yield from solution[1:] * leads
        yield _brief(subject)
        yield from [Aside("The evidence"), *solution * (not leads), *evidence, END]
    else:
        for block in (*solution, *evidence):
            listing = isinstance(block, Table) and block.anchor.startswith(f"{subject.slug}-runs-")
            yield from [Aside("Its runs"), block, END] if listing and case.scenario else [block]
    yield from comparison(subject)


def _studies(subject: Subject) -> Iterator[Block]:
    case = subject.case
    for section, verdicts in [
        (order_section, tally(case.convergence)),
        (stability_section, tally(case.stability)),
        (drift_section, _drifts(subject)),
        (cost_section, ""),
    ]:
        blocks = list(section(subject))
        several = verdicts and len(subject.case.methods) > 1
        yield from [*blocks[:1], *[paragraph(verdicts)] * bool(several), *blocks[1:]]


def _drifts(subject: Subject) -> str:
    invariants = grouped(subject.case.energy, lambda drift: drift.invariant)
    named = len(invariants) > 1
    return sentences(*(f"Of {name}. " * named + tally(group) for name, group in invariants.items()))


def _brief(subject: Subject) -> Paragraph:
    case = subject.case
    parts = {
        "Order." if has_orders(case.convergence) else "Error.": tally(case.convergence),
        "Stability.": tally(case.stability),
        "Drift.": _drifts(subject),
    }
    runs = [run for lead, text in parts.items() if text for run in paragraph(f"{text} ", lead).runs]
    rest = "No check failed; the evidence is in report.html and in results/."
    return Paragraph([*runs, Text(rest, tone="quiet")])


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
