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
from testbench.results.exhibits import Chart, Exhibit, Panel, Statement, Table, series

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
        found.append(replace(judged, reading=grids.reading, expected_order=order))
    return found


def exhibits(found: Sequence[Extrapolation]) -> list[Exhibit]:
    figures = Table(
        "The observed order, the value extrapolated to h = 0, and the finest grid's GCI.",
        ["quantity", "verdict", "order", "finest", "extrapolated", "GCI (%)"],
        [
            [x.quantity, x.verdict, x.order, x.values[0], x.extrapolated, x.gci and 100 * x.gci]
            for x in found
        ],
    )
    data = Table(
        f"The values. {found[0].reading}",
        ["quantity", *(f"h = {h:.4g}" for h in found[0].h[:8])],
        [[x.quantity, *(f"{value:.10g}" for value in x.values[:8])] for x in found],
    )
    chart = Chart(
        "Each quantity against the grid's size, with the fitted trend where it converges.",
        [_panel(each) for each in found[:MOST_PANELS]],
    )
    verdicts = [Statement(f"{x.quantity}: {x.verdict}", x.message, reason=x.reason) for x in found]
    return [figures, *verdicts, chart, data]


def _panel(found: Extrapolation) -> Panel:
    h, values, order, limit = found.h, found.values, found.order, found.extrapolated
    if order is None:
        return Panel("h", found.quantity, [series("grids", h, values, "measured")])
    if limit is None:
        errors = np.abs(values)
        shown = [(x, error) for x, error in zip(h, errors, strict=True) if error]
        trend = shown[found.used - 1]
        line = series("trend", h, trend[1] * (np.array(h) / trend[0]) ** order, "reference")
        points = series("grids", [x for x, _ in shown], [y for _, y in shown], "measured")
        return Panel("h", found.quantity, [points, line], log_x=True, log_y=True)
    last = found.used - 1
    x = np.linspace(0, h[last], 60)
    band = [(found.gci or 0) * abs(values[0])] + [0] * (len(h) - 1)
    curves = [
        series("grids", h, values, "measured", band),
        series("trend", x, limit + (values[last] - limit) * (x / h[last]) ** order, "reference"),
        series("extrapolated", [0], [limit], "marks"),
    ]
    return Panel("h", found.quantity, curves)
