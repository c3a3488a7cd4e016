"""What accuracy costs: the cheapest method, and error against work and against time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from testbench.analysis.cost import by_time, ranked_costs
from testbench.reporting.content.order import error_limits
from testbench.reporting.content.subject import Subject, quantity, timing
from testbench.reporting.document import (
    Block,
    Figure,
    Heading,
    Row,
    Table,
    Text,
    paragraph,
    without_blank_columns,
)
from testbench.reporting.figures.layout import columns_for
from testbench.reporting.figures.plots import Curve, Plot, extent, floats
from testbench.reporting.style import REFERENCE
from testbench.reporting.wording import listed, number, sentences, tidied
from testbench.results.records import Cheapest, Convergence, Level

_MEASURES = {"evaluations": "evaluations", "seconds": "time (s)"}


def cost_section(subject: Subject) -> Iterator[Block]:
    cheapest = subject.case.cheapest
    figures = list(_work_precision(subject))
    if cheapest or figures:
        yield Heading("Cost", f"{subject.slug}-cost")
    if cheapest:
        yield paragraph(tidied(cheapest.message))

    # If every method beat the target at once, their times are only the overhead of a call.
    if cheapest and not all(cost.bound for cost in cheapest.costs):
        yield _ranking(subject, cheapest)
    yield from figures


def _ranking(subject: Subject, cheapest: Cheapest) -> Table:
    rows = []
    timed = by_time(cheapest.costs)
    for cost in ranked_costs(cheapest.costs):
        at_most = "≤\u00a0" if cost.bound else ""
        ratio = cost.seconds / cheapest.costs[0].seconds if timed else None
        cells = [
            Text(cost.method, strong=cost.method == subject.case.method),
            Text(at_most + number(round(cost.evaluations)), cost.evaluations),
            timing(cost.seconds, cost.spread, at_most),
            quantity(ratio, 2),
        ]
        rows.append(Row(cells))
    caption = sentences(
        f"What it takes to reach an error of {number(cheapest.target)},",
        "fastest first." if timed else "fewest evaluations first.",
        "≤ marks a method whose coarsest good run was already more accurate."
        if any(cost.bound for cost in cheapest.costs)
        else "",
    )
    ranked = {cost.method for cost in cheapest.costs}
    others = [x.method for x in subject.case.convergence if x.method not in ranked]
    why = "had no timed run that reached this error within the work allowed."
    notes = [paragraph(f"{listed(others)} {why}", "Not ranked.")] if others else []
    columns = ["Method", "Evaluations", "Time", "× fastest"]
    return without_blank_columns(Table(f"{subject.slug}-cheapest", caption, columns, rows, notes))


def work_plot(subject: Subject, studies: list[Convergence]) -> Plot:
    curves = [_curve(subject, x, "evaluations") for x in studies]
    limits = error_limits([_runs(x) for x in studies])
    return Plot("evaluations", "error", curves, log_x=True, log_y=True, y_limits=limits)


def _runs(study: Convergence) -> list[Level]:
    """An adaptive method is costed as it is used: with a tolerance."""
    return [level for level in study.tolerances or study.levels if level.error]


def _curve(subject: Subject, study: Convergence, measure: str) -> Curve:
    runs = _runs(study)
    setting = "tolerance" if study.tolerances else study.refined
    return Curve(
        study.method,
        floats([getattr(level, measure) or None for level in runs]),
        floats([level.error for level in runs]),
        subject.styles[study.method],
        "joined",
        [not level.trusted for level in runs],
        [f"{setting} = {number(level.h)}" for level in runs],
        x_spread=floats([level.spread for level in runs]) if measure == "seconds" else None,
    )


def _work_precision(subject: Subject) -> Iterator[Figure]:
    studies = [study for study in subject.case.convergence if _runs(study)]
    # A particle method's error in time is against a finer step only, so it is not the whole error.
    studies = [study for study in studies if study.refined == "spacing"] or studies
    shown = [study for study in studies if study.verdict != "exact"]
    groups = subject.panels(shown)
    target = subject.case.cheapest.target if subject.case.cheapest else None
    y_limits = error_limits([_runs(study) for study in shown])
    if not (target and y_limits and y_limits[0] <= target <= y_limits[1]):
        target = None
    plots = []
    for measure, label in _MEASURES.items():
        panels = [[_curve(subject, x, measure) for x in group] for _, group in groups]
        x_limits = extent([curve.x for curves in panels for curve in curves], log=True)
        for (title, _), curves in zip(groups, panels, strict=True) if x_limits else []:
            others = [curve for each in panels if each is not curves for curve in each]
            plot = Plot(label, "error", [*_background(others), *curves], title, True, True)
            plots.append(replace(plot, x_limits=x_limits, y_limits=y_limits, y_rule=target))
    caption = sentences(
        "Error against cost: lower left is better.",
        "Times are medians of stepping alone, and bars show their spread."
        if any(level.spread for study in shown for level in _runs(study))
        else "",
        "The other panels' methods are in grey." if len(groups) > 1 else "",
        f"The dotted line is an error of {number(target)}." if target else "",
        "Exact methods are not drawn." if len(shown) < len(studies) else "",
    )
    if plots:
        # The panels by time go under those by evaluations.
        columns = (
            len(groups)
            if 2 < len(groups) <= 5
            else 3
            if len(groups) == 6
            else columns_for(len(plots))
        )
        yield Figure(f"{subject.slug}-work", caption, plots, columns)


def _background(curves: list[Curve]) -> list[Curve]:
    if not curves:
        return []
    x = np.concatenate([np.append(curve.x, np.nan) for curve in curves])
    y = np.concatenate([np.append(curve.y, np.nan) for curve in curves])
    return [Curve("", x, y, REFERENCE, "faint")]
