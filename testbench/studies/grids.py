"""A grid study: each quantity's verdict, and the evidence for a report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from testbench.adapters.grids import Grids
from testbench.adapters.request import UNNAMED, require_known
from testbench.analysis.gci import Extrapolation, extrapolate
from testbench.analysis.grid_errors import order_of_errors
from testbench.analysis.order import Claim
from testbench.results.exhibits import Chart, Exhibit, Panel, Series, Statement, Table, series
from testbench.results.records import CaseResult

MOST_PANELS = 12


def study_grids(grids: Grids, orders: Mapping[str, float]) -> list[Extrapolation]:
    require_known(orders, [each.name for each in grids.quantities])
    found = []
    for each in grids.quantities:
        order = orders.get(each.name, orders.get(UNNAMED))
        judge = partial(order_of_errors, in_time=grids.in_time) if each.is_error else extrapolate
        judged = judge(
            each.name, grids.h, each.values, each.rounding, Claim(order) if order else None
        )
        found.append(
            replace(judged, reading=grids.reading, expected_order=order, is_error=each.is_error)
        )
    return found


def grid_result(found: Sequence[Extrapolation], name: str) -> CaseResult:
    return CaseResult(name, f"The grids of {name}", "external", exhibits=exhibits(found))


def exhibits(found: Sequence[Extrapolation]) -> list[Exhibit]:
    columns: dict[str, list[str | float | None]] = {
        "quantity": [x.quantity for x in found],
        "verdict": [x.verdict for x in found],
        "order": [x.order for x in found],
        "claimed": [x.expected_order for x in found],
        "finest": [x.values[0] for x in found],
        "extrapolated": [x.extrapolated for x in found],
        "GCI (%)": [x.gci and 100 * x.gci for x in found],
    }
    columns = {name: cells for name, cells in columns.items() if {*cells} != {None}}
    banded = " The extrapolated value is for h = 0, and the GCI is the finest grid's."
    figures = Table(
        "What refining does to each quantity." + banded * ("GCI (%)" in columns),
        list(columns),
        [list(row) for row in zip(*columns.values(), strict=True)],
    )
    data = Table(
        f"The values. {found[0].reading}",
        ["quantity", *(f"h = {h:.4g}" for h in found[0].h[:8])],
        [[x.quantity, *(f"{value:.10g}" for value in x.values[:8])] for x in found],
    )
    chart = Chart(
        "Each quantity against the grid's size, with the fitted trend where it converges.",
        [panel for each in found[:MOST_PANELS] for panel in _panels(each)],
    )
    verdicts = [Statement(f"{x.quantity}: {x.verdict}", x.message, reason=x.reason) for x in found]
    return [*verdicts, figures, chart, data]


def _panels(found: Extrapolation) -> list[Panel]:
    h, values, order, limit = found.h, found.values, found.order, found.extrapolated
    if found.is_error and any(values):
        return [_errors(found, found.quantity, 0)]
    if order is None or limit is None:
        return [Panel("h", found.quantity, [series("grids", h, values, "measured")])]
    last = found.used - 1
    x = np.linspace(0, h[last], 60)
    band = [(found.gci or 0) * abs(values[0])] + [0] * (len(h) - 1)
    curves = [
        series("grids", h, values, "measured", band),
        series("trend", x, limit + (values[last] - limit) * (x / h[last]) ** order, "reference"),
        series("extrapolated", [0], [limit], "marks"),
    ]
    panels = [Panel("h", found.quantity, curves)]
    if found.expected_order:
        panels.append(_errors(found, f"|{found.quantity} − extrapolated|", limit))
    return panels


def _errors(found: Extrapolation, label: str, limit: float) -> Panel:
    """On logarithmic axes, where an order is a slope."""
    errors = np.abs(np.array(found.values) - limit)
    h, errors = np.array(found.h)[errors > 0], errors[errors > 0]
    through = -1 if found.floor else min(found.used, len(h)) - 1
    slopes = {
        "trend": found.order,
        f"claimed slope {found.expected_order or 0:g}": found.expected_order,
    }
    lines: list[Series] = [
        series(name, h, errors[through] * (h / h[through]) ** slope, "reference")
        for name, slope in slopes.items()
        if slope
    ]
    points = series("grids", h, errors, "measured")
    return Panel("h", label, [points, *lines], log_x=True, log_y=True)
