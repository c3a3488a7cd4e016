"""The part of a case that only the HTML has, in which the reader picks methods to compare."""

from collections.abc import Iterator
from dataclasses import replace

from testbench.reporting.content.case_view import MAX_CURVES_PER_PANEL, CaseView, for_method
from testbench.reporting.content.cells import study_name, verdict_cell
from testbench.reporting.content.cost import work_plot
from testbench.reporting.content.order import error_plots, runs_table
from testbench.reporting.document import (
    Aside,
    AsideEnd,
    Block,
    Figure,
    MethodDetails,
    MethodPicker,
    Paragraph,
    Table,
    Text,
    plain_paragraph,
)
from testbench.reporting.wording import reformat_numbers, upper_first
from testbench.results.records import Drift


def comparison_section(view: CaseView) -> Iterator[Block]:
    """Yield the picker, a figure with all methods together, and the details of each method."""
    yield Aside()
    if len(view.case.methods) > 1:
        yield MethodPicker(view.slug, view.case.methods)
    findings = [
        finding
        for finding in view.case.convergence
        if finding.refined == "dt" and any(level.error for level in finding.levels)
    ]
    if len(findings) > MAX_CURVES_PER_PANEL:  # with fewer, the other figures keep them together
        plots = [*error_plots(view, findings, "dt", in_one_panel=True), work_plot(view, findings)]
        plots = [replace(plot, guide_slopes=[]) for plot in plots]
        caption = "The picked methods together: error against step, and against evaluations."
        yield Figure(f"{view.slug}-together", caption, plots, columns=2)
    for method in view.case.methods:
        yield _method_details(view, method)
    yield AsideEnd()


def _method_details(view: CaseView, method: str) -> MethodDetails:
    """Return every message and table of runs of a method, under a title with its verdicts."""
    anchor = view.method_anchor(method)
    title = [Text(method, strong=True)]
    blocks: list[Paragraph | Table] = []
    for finding in for_method(view.findings, method):
        topic = finding.invariant if isinstance(finding, Drift) else study_name(finding)
        title += [Text(f" · {topic} "), verdict_cell(finding)]
        blocks.append(plain_paragraph(reformat_numbers(finding.message), f"{upper_first(topic)}."))
    for position, convergence in enumerate(for_method(view.case.convergence, method), 1):
        ladders = [convergence]
        if convergence.tolerances and convergence.refined != "tolerance":
            ladders.append(replace(convergence, refined="tolerance", levels=convergence.tolerances))
        blocks += [
            runs_table(view, ladder, f"{anchor}-runs-{position}-{ladder.refined}")
            for ladder in ladders
            if ladder.levels
        ]
    return MethodDetails(anchor, method, title, blocks)
