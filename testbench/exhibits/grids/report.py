"""Puts a grid study's exhibits together, with a paragraph of method that a paper can quote."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from testbench.analysis.extrapolation import Extrapolation
from testbench.exhibits.grids import fields, values
from testbench.results.exhibits import CASE, Chart, Exhibit, Statement, Table, remark
from testbench.results.records import CaseResult
from testbench.sentences import grid_method
from testbench.sentences.phrases import paragraph

MAX_PLOTTED_QUANTITIES = 12
"""Up to this many quantities are drawn, and are in the tables and the paragraph for a paper."""
MAX_TABLE_COLUMNS = 4
"""A table for a paper has this many quantities side by side, so that it fits a page."""


def grid_result(findings: Sequence[Extrapolation], name: str) -> CaseResult:
    """Return a grid study as the result of a case with this name."""
    template = f"The grids of {CASE}"
    title = template.replace(CASE, name)
    return CaseResult(name, title, "external", exhibits=exhibits(findings), title_template=template)


def exhibits(findings: Sequence[Extrapolation]) -> list[Exhibit]:
    """Return what a report shows of a grid study: verdicts, the method, tables and figures."""
    shown: list[Exhibit] = [
        Statement(
            f"{fields.label_with_cut(finding)}: {finding.verdict}",
            finding.message,
            reason=finding.reason,
        )
        for finding in findings
    ]
    # The columns of a table that are one profile share their band.
    bands = {finding.pointwise: finding for finding in findings if finding.pointwise}
    pointwise = list(bands.values())[:MAX_PLOTTED_QUANTITIES]
    single = [finding for finding in findings if not finding.pointwise]
    plotted = single[:MAX_PLOTTED_QUANTITIES]
    with_limits = [finding for finding in plotted if not finding.is_error]

    for _, in_zone in groupby([*pointwise, *with_limits], lambda finding: finding.zone):
        zone = list(in_zone)
        shown += [_method(zone), _grid_table(zone[0])]
    shown.append(values.summary_table(findings))
    shown += map(values.celik_table, _side_by_side(with_limits))
    shown += map(fields.local_order_table, _side_by_side(pointwise))
    for finding in pointwise:
        shown += fields.pointwise_exhibits(finding)
    if plotted:
        caption = "Each quantity against the grid's size, with the fitted trend where it converges."
        panels = [panel for each in plotted for panel in values.value_panels(each)]
        if any(finding.uncertainty for finding in with_limits):
            caption += " The bar on the finest value is its band."
        if any(panel.log_y for panel in panels):
            caption += " On the logarithmic axes, the slope of an error is its order."
        shown.append(Chart(caption, panels))
    if histories := [values.history_panel(finding) for finding in plotted if finding.histories]:
        shown.append(Chart("Each run's history, after its first tenth.", histories))
    zones = groupby(single, lambda finding: finding.zone)
    return shown + [values.value_table(list(in_zone)) for _, in_zone in zones]


def _side_by_side(findings: Sequence[Extrapolation]) -> list[Sequence[Extrapolation]]:
    starts = range(0, len(findings), MAX_TABLE_COLUMNS)
    return [findings[start : start + MAX_TABLE_COLUMNS] for start in starts]


def _counted(finding: Extrapolation) -> str:
    return "points" if finding.pointwise and finding.pointwise.counts_points else "cells"


def _grid_table(finding: Extrapolation) -> Table:
    h = finding.h
    columns: dict[str, Sequence[str | int | float | None]] = {"grid": range(1, len(h) + 1)}
    if finding.cells:
        columns[_counted(finding)] = finding.cells
    columns["h"] = h
    columns["ratio to the next finer"] = [None, *(h[i] / h[i - 1] for i in range(1, len(h)))]
    subject = f"The grids of {finding.zone}" if finding.zone else "The grids"
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table(f"{subject}, finest first. {finding.reading}", list(columns), rows)


def _method(findings: Sequence[Extrapolation]) -> Statement:
    """Return the paragraph that says what was done and what was found, for one set of grids."""
    first = findings[0]
    sentences = [grid_method.grids(first.h, first.cells, _counted(first))]
    if band := next((finding.pointwise for finding in findings if finding.pointwise), None):
        if band.along:
            sentences.append(grid_method.cut(band.along))
        sentences.append(grid_method.pointwise(band.interpolation, len(first.h), band.is_scattered))
    histories = [finding.histories[0] for finding in findings if finding.histories]
    if any(history.averaged_from is None for history in histories):
        sentences.append(grid_method.final_values())
    if any(history.averaged_from is not None for history in histories):
        sentences.append(grid_method.means())
    if any(not finding.pointwise and finding.used > 3 for finding in findings):
        sentences.append(grid_method.least_squares())
    sentences += map(_result_for_paper, findings)
    sentences.append(grid_method.scope())
    return remark(f"Method for {first.zone}" if first.zone else "Method", paragraph(sentences))


def _result_for_paper(finding: Extrapolation) -> str:
    band = finding.pointwise
    name = band.name if band else finding.quantity
    sentences = [grid_method.order(name, finding.order, finding.expected_order, finding.outcome)]
    used_for_band = finding.band_order, finding.safety_factor
    if band:
        trusted = band.converges if finding.parts_at is not None else slice(None)
        widths = band.uncertainty[trusted]
        sentences.append(grid_method.band(name, np.median(widths), widths.max(), *used_for_band))
        if band.unrefined:
            sentences.append(grid_method.unrefined(band.unrefined))
        if finding.unconverged_in:
            sentences.append(grid_method.unconverged(1 - float(band.converges.mean())))
        if finding.parts_at is not None:
            sentences.append(grid_method.parting(finding.parts_at))
    elif finding.uncertainty is not None:
        figures = finding.values[0], finding.uncertainty, finding.gci
        sentences.append(grid_method.value(name, *figures, *used_for_band))
    return paragraph(sentences)
