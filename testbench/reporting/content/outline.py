"""The outline of a report: which sections it has, and in what order."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from testbench.reporting.content.answers import without_repeats
from testbench.reporting.content.case_view import (
    MAX_CURVES_PER_PANEL,
    CaseView,
    case_views,
    group_by,
)
from testbench.reporting.content.checks import checks_of
from testbench.reporting.content.comparison import joint_figure, method_details
from testbench.reporting.content.conclusions import conclusion, is_nearly_all_exact, tally_verdicts
from testbench.reporting.content.cost import cost_section
from testbench.reporting.content.drift import drift_section
from testbench.reporting.content.exhibits import exhibit_blocks
from testbench.reporting.content.matrix import verdict_matrices
from testbench.reporting.content.order import has_orders, order_section
from testbench.reporting.content.overview import overview_section
from testbench.reporting.content.scenarios import Scenario, scenarios_of
from testbench.reporting.content.stability import stability_section
from testbench.reporting.content.summary import (
    failures_table,
    is_summarised_by_scenario,
    summary_section,
)
from testbench.reporting.document import (
    Aside,
    AsideEnd,
    Block,
    Contents,
    Document,
    Equations,
    Heading,
    MethodPicker,
    MethodPickerEnd,
    Paragraph,
    Table,
    Text,
    number_blocks,
    plain_paragraph,
)
from testbench.reporting.maths import GREEK
from testbench.reporting.wording import (
    format_number,
    join_sentences,
    list_all,
    reformat_numbers,
    upper_first,
)
from testbench.results.exhibits import Exhibit
from testbench.results.records import CaseResult, Convergence, Drift, Results, Stability


def compose(results: Results) -> Document:
    """Return the whole report: page one, the verdicts, each case, and how it was made."""
    views = case_views(results)
    blocks: list[Block] = [*summary_section(views, results.provenance.get("names", "")), Contents()]
    verdicts: list[Block] = []
    if is_summarised_by_scenario(views):  # otherwise the overview is on page one
        verdicts += overview_section(views)
    verdicts += verdict_matrices(views)
    verdicts += failures_table(views)
    if verdicts:
        blocks += [Heading("Verdicts", "verdicts", level=1), *verdicts]
    for scenario in scenarios_of(views):
        blocks += _scenario_section(scenario, views)
    blocks += _provenance_section(results.provenance)
    return Document(
        results.title, _subtitle(results), number_blocks(without_repeats(blocks)), results.author
    )


def compose_excerpt(records: Sequence[Convergence | Stability | Drift | Exhibit]) -> Document:
    """Return a document with only the tables and figures of these records."""
    by_case = group_by(records, lambda record: getattr(record, "case", ""))
    cases = [
        CaseResult(
            name,
            name,
            "ode",
            convergence=[record for record in group if isinstance(record, Convergence)],
            stability=[record for record in group if isinstance(record, Stability)],
            energy=[record for record in group if isinstance(record, Drift)],
            exhibits=[record for record in group if isinstance(record, Exhibit)],
        )
        for name, group in by_case.items()
    ]
    blocks: list[Block] = []
    for view in case_views(Results("", cases)):
        for section in (order_section, stability_section, drift_section):
            for block in section(view):
                if isinstance(block, Heading):
                    block = replace(block, text=f"{block.text}: {view.case.name}")
                blocks.append(block)
        blocks += exhibit_blocks(view, view.case.evidence, "evidence")
    return Document("", "", blocks)


def _subtitle(results: Results) -> str:
    """Return the author and the date. Merged results list several dates, and the last is shown."""
    provenance = {key.lower(): value for key, value in results.provenance.items()}
    last_date = provenance.get("date", "").rpartition("; ")[2]
    return " · ".join(filter(None, [results.author, last_date]))


def _scenario_section(scenario: Scenario, all_views: Sequence[CaseView]) -> Iterator[Block]:
    """Yield the scenario's cases, which go one level down if the scenario has a heading."""
    if scenario.title:
        yield Heading(scenario.title, scenario.anchor, level=1)
    for view in scenario.views:
        heading = Heading(_case_title(view, all_views), view.slug, level=1, is_case=True)
        for block in (heading, *_case_section(view, is_first=view is scenario.views[0])):
            if scenario.title and isinstance(block, Heading):
                block = replace(block, level=block.level + 1)
            yield block


def _case_title(view: CaseView, all_views: Sequence[CaseView]) -> str:
    """Return the case's title, with its name if another case has that title too."""
    case = view.case
    if case.title and sum(other.case.title == case.title for other in all_views) > 1:
        return f"{case.title} ({case.name})"
    return case.title or case.name


def _case_section(view: CaseView, is_first: bool) -> Iterator[Block]:
    """Yield all that the report says of a case. `is_first` is whether it opens its scenario."""
    case = view.case
    # The conclusion on a report's only case has just been given, on page one.
    if view.others and (in_short := conclusion(view)):
        yield plain_paragraph(in_short, "In short.")
    yield from _definition_blocks(view)

    blocks = [*joint_figure(view), *_evidence_blocks(view, is_first), *method_details(view)]
    if len(case.methods) < 2:
        yield from blocks
        return
    yield MethodPicker(case.name, case.methods, joint_figure=f"{view.slug}-together")
    yield from blocks
    yield MethodPickerEnd()


def _evidence_blocks(view: CaseView, is_first: bool) -> Iterator[Block]:
    """Yield the case's solution, its studies and its further evidence."""
    case = view.case
    solution: list[Block] = []
    if case.solution:
        solution = [Heading("Solution", f"{view.slug}-solution")]
        solution += exhibit_blocks(view, case.solution, "solution")
    evidence = list(_study_sections(view))
    if case.evidence and (evidence or solution):
        evidence.append(Heading("Further evidence", f"{view.slug}-evidence"))
    evidence += exhibit_blocks(view, case.evidence, "evidence")

    if _should_abridge(view, is_first):
        if is_first:
            yield from solution[1:]  # the figures stay in the PDF, without their heading
            folded = evidence
        else:
            folded = [*solution, *evidence]
        yield _abridged_verdicts(view)
        yield from [Aside("The evidence"), *folded, AsideEnd()]
    else:
        for block in (*solution, *evidence):
            lists_runs = isinstance(block, Table) and block.anchor.startswith(f"{view.slug}-runs-")
            if lists_runs and case.scenario:
                yield from [Aside("Table of runs"), block, AsideEnd()]
            else:
                yield block


def _should_abridge(view: CaseView, is_first: bool) -> bool:
    """Return whether to leave the case's evidence out of the PDF.

    That is done if every check passed, and the evidence has little to show or is much like that of
    the scenario's first case.
    """
    is_repetitive = not is_first and len(view.case.methods) > MAX_CURVES_PER_PANEL
    if not (is_repetitive or is_nearly_all_exact(view)):
        return False
    return all(check.tone == "pass" for check in checks_of(view))


def _study_sections(view: CaseView) -> Iterator[Block]:
    """Yield each study's section. With several methods, a tally follows its heading."""
    case = view.case
    for section, tally in [
        (order_section, tally_verdicts(case.convergence)),
        (stability_section, tally_verdicts(case.stability)),
        (drift_section, _tally_drifts(view)),
        (cost_section, None),
    ]:
        blocks = list(section(view))
        # A section with no table starts with notes that say as much as the tally.
        if tally and len(case.methods) > 1 and any(isinstance(block, Table) for block in blocks):
            blocks.insert(1, plain_paragraph(tally))
        for block in blocks:
            # The matrix links to these rows, far from the heading that names their case.
            if isinstance(block, Table) and any(row.anchor for row in block.rows):
                block = replace(block, caption=f"Case {case.name}. {block.caption}")
            yield block


def _tally_drifts(view: CaseView) -> str:
    """Return a tally for each invariant, with its name if there are several."""
    by_invariant = group_by(view.case.energy, lambda drift: drift.invariant)
    sentences = []
    for invariant, drifts in by_invariant.items():
        tally = tally_verdicts(drifts)
        if len(by_invariant) > 1:
            clauses = re.sub(r"(^|\. )([A-Z])", lambda match: match[0].lower(), tally)
            tally = f"For {view.invariant_label(invariant)}, {clauses.replace('. ', '; ')}"
        sentences.append(tally)
    return join_sentences(*sentences)


def _abridged_verdicts(view: CaseView) -> Paragraph:
    """Return the paragraph that stands in the PDF for evidence that is left out."""
    case = view.case
    tallies = {
        "Order." if has_orders(case.convergence) else "Error.": tally_verdicts(case.convergence),
        "Stability.": tally_verdicts(case.stability),
        "Drift.": _tally_drifts(view),
    }
    spans = []
    for lead, tally in tallies.items():
        if tally:
            spans += plain_paragraph(f"{tally} ", lead).spans
    closing = f"No check failed on {case.name}; the evidence is in report.html and in results/."
    return Paragraph([*spans, Text(closing, tone="quiet")])


def _definition_blocks(view: CaseView) -> Iterator[Block]:
    """Yield the case's description, equations, parameters, reference and unsuitable methods."""
    case = view.case
    for description in case.description.split("\n\n"):
        if description:
            yield plain_paragraph(" ".join(description.split()))
    if case.equations:
        yield Equations(case.equations)
    if case.method:
        step = f" at dt = {view.format_step(case.dt, 6)}" if case.dt else ""
        yield plain_paragraph(f"{case.name}, solved with {case.method}{step}.", "Case.")
    if case.parameters:
        parameters = [_format_parameter(case, name) for name in case.parameters]
        yield plain_paragraph(",  ".join(parameters), "Parameters.")
    if case.reference:
        yield plain_paragraph(reformat_numbers(case.reference), "Reference.")
    elif case.reference_error is not None:
        error = format_number(case.reference_error, 2)
        yield plain_paragraph(f"The reference's own error is about {error}.", "Reference.")
    if case.credit:
        yield plain_paragraph(case.credit, "Source.")
    if case.unsuitable:
        by_reason = group_by(case.unsuitable, lambda method: case.unsuitable[method].rstrip("."))
        text = join_sentences(*(_why_not_run(*item) for item in by_reason.items()))
        paragraph = plain_paragraph(text, f"Not run on {case.name}.")
        yield replace(paragraph, anchors=[f"{view.slug}-not-run"])


def _why_not_run(reason: str, names: Sequence[str]) -> str:
    """Return a reason after its methods, or its studies such as "taylor (stability)"."""
    studies = [
        re.sub(r"^(.+) \((convergence|stability|energy)\)$", r"The \2 study of \1", name)
        for name in names
    ]
    return f"{list_all(studies)}: {reason}."


def _format_parameter(case: CaseResult, name: str) -> str:
    """Return a parameter as in "ω = 10 1/s", with spaces at which a line can't break."""
    value = format_number(case.parameters[name], 15)
    return "\u00a0".join([GREEK.get(name, name), "=", value, case.units.get(name, "")]).strip()


def _provenance_section(provenance: dict[str, str]) -> Iterator[Block]:
    if provenance:
        yield Heading("How this report was made", "provenance", level=1)
    for key, value in provenance.items():
        if key == "names":  # page one has them
            continue
        lead = Text(f"{upper_first(key)}. ", strong=True)
        yield Paragraph([lead, Text(value, code=key.lower() in ("command", "commit"))])
