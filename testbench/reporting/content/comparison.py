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
    Paragraph,
    Table,
    Text,
    plain_paragraph,
)
from testbench.reporting.figures.plots import finite_range
from testbench.reporting.wording import list_all, reformat_numbers, upper_first
from testbench.results.records import Drift


def joint_figure(view: CaseView) -> Iterator[Block]:
    """Yield a figure with all methods together, if the other figures split them into panels."""
    findings = [
        finding
        for finding in view.case.convergence
        if not finding.component and any(level.error for level in finding.levels)
    ]
    if len(findings) <= MAX_CURVES_PER_PANEL:
        return
    stepped = [finding for finding in findings if finding.refined == "dt"]
    plots = [
        *error_plots(view, stepped, "dt", in_one_panel=True),
        work_plot(view, findings, "evaluations"),
        work_plot(view, findings, "seconds"),
    ]
    plots = [
        replace(plot, guide_slopes=[])
        for plot in plots
        if finite_range([curve.x for curve in plot.curves], log=True)
    ]
    caption = "The picked methods together: their error against the step and against the cost."
    if others := [finding.method for finding in findings if finding.refined != "dt"]:
        caption += f" With no fixed step, {list_all(others)} can be drawn only against the cost."
    if plots:
        yield Aside()
        yield Figure(f"{view.slug}-together", caption, plots, columns=len(plots))
        yield AsideEnd()


def method_details(view: CaseView) -> list[MethodDetails]:
    """Return the details of each method on the case."""
    return [_method_details(view, method) for method in view.case.methods]


def _method_details(view: CaseView, method: str) -> MethodDetails:
    """Return every message and table of runs of a method, under a title with its verdicts."""
    anchor = view.method_anchor(method)
    title = [Text(method, strong=True), Text(f" on {view.case.name}")]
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
