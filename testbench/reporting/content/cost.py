"""The section on cost: the cheapest method, and error against work and against time."""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np

from testbench.analysis.cost import MIN_TIMED_SECONDS, can_rank_by_time
from testbench.reporting.content.case_view import CaseView
from testbench.reporting.content.cells import number_cell, time_cell
from testbench.reporting.content.order import error_axis_limits
from testbench.reporting.content.recommendation import sums_a_series
from testbench.reporting.document import (
    Block,
    Figure,
    Heading,
    Row,
    Table,
    Text,
    plain_paragraph,
    without_blank_columns,
)
from testbench.reporting.figures.layout import columns_for
from testbench.reporting.figures.plots import Curve, Plot, finite_range, to_floats
from testbench.reporting.style import REFERENCE_STYLE
from testbench.reporting.wording import (
    format_duration,
    format_number,
    join_sentences,
    list_all,
    reformat_numbers,
)
from testbench.results.records import Cheapest, Convergence, Level
from testbench.sentences.stochastic import TIMES as STOCHASTIC_TIMES

CostMeasure = Literal["evaluations", "seconds"]
_MEASURE_LABELS: dict[CostMeasure, str] = {"evaluations": "evaluations", "seconds": "time (s)"}


def cost_section(view: CaseView) -> Iterator[Block]:
    """Yield the section, or nothing if there is neither a cheapest method nor a curve to draw."""
    if any(finding.variable for finding in view.case.convergence):
        return  # a DAE's variables have no one error to set against the cost
    cheapest = view.case.cheapest
    figures = list(_work_precision_figure(view))
    if cheapest or figures:
        yield Heading("Cost", f"{view.slug}-cost")
    if cheapest:
        yield plain_paragraph(reformat_numbers(cheapest.message))
        # If every method beat the target at once, their times are only the overhead of a call.
        if not all(cost.bound for cost in cheapest.costs):
            yield _ranking_table(view, cheapest)
    yield from figures


def _ranking_table(view: CaseView, cheapest: Cheapest) -> Table:
    """Return the table of what each method needs to reach the target error, cheapest first."""
    is_timed = can_rank_by_time(cheapest.costs)
    rows = []
    for cost in cheapest.costs:
        prefix = "≤\u00a0" if cost.bound else ""
        time_ratio = cost.seconds / cheapest.costs[0].seconds if is_timed else None
        cells = [
            Text(cost.method, strong=cost.method == view.case.method),
            Text(prefix + format_number(round(cost.evaluations)), cost.evaluations),
            time_cell(cost.seconds, cost.spread, prefix),
            number_cell(time_ratio, 2),
        ]
        rows.append(Row(cells))

    caption = f"The cost of reaching an error of {format_number(cheapest.target)}, fastest first."
    if not is_timed:
        caption += f" Times under {format_duration(MIN_TIMED_SECONDS)} count as a tie."
    caption = join_sentences(caption, _series_caveat(cost.method for cost in cheapest.costs))
    if any(cost.bound for cost in cheapest.costs):
        caption += " ≤ marks a method whose coarsest good run was already more accurate."

    ranked = {cost.method for cost in cheapest.costs}
    unranked = [finding.method for finding in view.case.convergence if finding.method not in ranked]
    notes = []
    if unranked:
        explanation = "had no timed run that reached this error within the work allowed."
        notes.append(plain_paragraph(f"{list_all(unranked)} {explanation}", "Not ranked."))
    columns = ["Method", "Evaluations", "Time", "× fastest"]
    return without_blank_columns(Table(f"{view.slug}-cheapest", caption, columns, rows, notes))


def _series_caveat(methods: Iterable[str]) -> str:
    """Return a warning against comparing evaluations, if any of these methods needs one."""
    if series_methods := list(filter(sums_a_series, methods)):
        return (
            f"The evaluations of {list_all(series_methods)} are terms of a series, and can't be "
            "compared with the others'."
        )
    return ""


def work_plot(view: CaseView, findings: list[Convergence], measure: CostMeasure) -> Plot:
    """Return one plot of error against cost, with all these methods in it."""
    curves = [_cost_curve(view, finding, measure) for finding in findings]
    y_limits = error_axis_limits([_costed_runs(finding) for finding in findings])
    x_label = _MEASURE_LABELS[measure]
    return Plot(x_label, "error", curves, log_x=True, log_y=True, y_limits=y_limits)


def _costed_runs(finding: Convergence) -> list[Level]:
    """Return the runs to draw. An adaptive method is costed as it is used, with a tolerance."""
    return [level for level in finding.tolerances or finding.levels if level.error]


def _cost_curve(view: CaseView, finding: Convergence, measure: CostMeasure) -> Curve:
    runs = _costed_runs(finding)
    setting = "tolerance" if finding.tolerances else finding.refined
    if measure == "seconds":
        costs = to_floats([run.seconds or None for run in runs])
        spread = to_floats([run.spread for run in runs])
    else:
        costs = to_floats([run.evaluations or None for run in runs])
        spread = None
    return Curve(
        finding.method,
        costs,
        to_floats([run.error for run in runs]),
        view.styles[finding.method],
        "line-and-markers",
        hollow=[not run.trusted for run in runs],
        notes=[f"{setting} = {format_number(run.h)}" for run in runs],
        x_spread=spread,
        method=finding.method,
    )


def _work_precision_figure(view: CaseView) -> Iterator[Figure]:
    """Yield the work–precision diagrams: first by evaluations, and then by time."""
    findings = [finding for finding in view.case.convergence if _costed_runs(finding)]
    findings = [finding for finding in findings if not view.source_of_runs(finding)]
    # A particle method's error in time is against a finer step only, so it is not the whole error.
    findings = [finding for finding in findings if finding.refined == "spacing"] or findings
    findings = [finding for finding in findings if finding.sense == "strong"] or findings
    drawn = [finding for finding in findings if finding.verdict != "exact"]
    groups = view.split_into_panels(drawn)
    y_limits = error_axis_limits([_costed_runs(finding) for finding in drawn])
    target = view.case.cheapest.target if view.case.cheapest else None
    if not (target and y_limits and y_limits[0] <= target <= y_limits[1]):
        target = None

    plots = []
    for measure, x_label in _MEASURE_LABELS.items():
        panels = [[_cost_curve(view, finding, measure) for finding in group] for _, group in groups]
        x_limits = finite_range([curve.x for curves in panels for curve in curves], log=True)
        if x_limits is None:
            continue
        for (title, _), curves in zip(groups, panels, strict=True):
            others = [curve for panel in panels if panel is not curves for curve in panel]
            plot = Plot(
                x_label,
                "error",
                [*_as_background(others), *curves],
                title,
                log_x=True,
                log_y=True,
                x_limits=x_limits,
                y_limits=y_limits,
                y_rule=target,
            )
            plots.append(plot)
    if not plots:
        return

    caption = _work_caption_opening(view, drawn)
    if any(run.spread for finding in drawn for run in _costed_runs(finding)):
        caption.append("Times are medians of the stepping alone, and bars show their spread.")
    caption.append(_series_caveat(finding.method for finding in drawn))
    if len(groups) > 1:
        caption.append("The other panels' methods are in grey.")
    if target:
        caption.append(f"The dotted line is an error of {format_number(target)}.")
    if len(drawn) < len(findings):
        caption.append("Exact methods are not drawn.")
    columns = _work_precision_columns(len(groups), len(plots))
    yield Figure(f"{view.slug}-work", join_sentences(*caption), plots, columns)


def _work_caption_opening(view: CaseView, findings: list[Convergence]) -> list[str]:
    """Return the sentences that say which error is set against the cost."""
    if all(finding.sense == "strong" for finding in findings):
        return ["The strong error against cost: lower left is better.", STOCHASTIC_TIMES]
    if view.case.kind == "sph" and not any(line.section == "exact" for line in view.case.equations):
        return [
            "The change from one spacing to the next, against cost. A small change does not show "
            "that a scheme is near the true flow, so this does not rank the schemes."
        ]
    return ["Error against cost: lower left is better."]


def _work_precision_columns(groups: int, plots: int) -> int:
    """Return a number of columns that puts the panels by time under those by evaluations."""
    if 2 < groups <= 5:
        return groups
    if groups == 6:
        return 3
    return columns_for(plots)


def _as_background(curves: list[Curve]) -> list[Curve]:
    """Return the curves as one faint curve with gaps, or no curve if there are none."""
    if not curves:
        return []
    x = np.concatenate([np.append(curve.x, np.nan) for curve in curves])
    y = np.concatenate([np.append(curve.y, np.nan) for curve in curves])
    return [Curve("", x, y, REFERENCE_STYLE, "background")]
