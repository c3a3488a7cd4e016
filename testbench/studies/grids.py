"""A grid study: each quantity's verdict, and the evidence for a report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from testbench.analysis.error_table import ErrorTable
from testbench.analysis.gci import Extrapolation, extrapolate, order_of_errors
from testbench.base.orders import UNNAMED, require_known
from testbench.contracts import MeasureOnly, OrderClaim
from testbench.readers.grids import Grids, Quantity
from testbench.readers.roles import is_norm
from testbench.results.exhibits import Chart, Exhibit, Panel, Series, Statement, Table, series
from testbench.results.records import CaseResult

MOST_PANELS = 12


def names_in(zones: Sequence[Grids]) -> list[str]:
    """What an order may be claimed for."""
    names = [name for grids in zones for name in (*(x.name for x in grids.quantities), grids.zone)]
    return [name for name in dict.fromkeys(names) if name]


def study_grids(zones: Sequence[Grids], orders: Mapping[str, float]) -> list[Extrapolation]:
    require_known(orders, names_in(zones))
    return [_judged(grids, each, orders) for grids in zones for each in grids.quantities]


def _judged(grids: Grids, each: Quantity, orders: Mapping[str, float]) -> Extrapolation:
    order = next(
        (orders[x] for x in (each.name, grids.zone or UNNAMED, UNNAMED) if x in orders), None
    )
    claim = OrderClaim(order) if order else MeasureOnly() if orders else None
    if each.is_error:
        coarsest_first = grids.h[::-1], np.abs(each.values[::-1]), each.rounding[::-1]
        table = ErrorTable(*coarsest_first, of_field=is_norm(each.name), in_time=grids.in_time)
        found = order_of_errors(each.name, table, claim)
    else:
        found = extrapolate(each.name, grids.h, each.values, each.rounding, claim)
    return replace(
        found,
        values=each.values.tolist(),
        reading=grids.reading,
        expected_order=order,
        is_error=each.is_error,
        zone=grids.zone,
    )


def grid_result(found: Sequence[Extrapolation], name: str) -> CaseResult:
    return CaseResult(name, f"The grids of {name}", "external", exhibits=exhibits(found))


def exhibits(found: Sequence[Extrapolation]) -> list[Exhibit]:
    columns: dict[str, list[str | float | None]] = {
        "quantity": [x.label for x in found],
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
    data = [_values(list(group)) for _, group in groupby(found, lambda x: x.zone)]
    chart = Chart(
        "Each quantity against the grid's size, with the fitted trend where it converges.",
        [panel for each in found[:MOST_PANELS] for panel in _panels(each)],
    )
    verdicts = [Statement(f"{x.label}: {x.verdict}", x.message, reason=x.reason) for x in found]
    return [*verdicts, figures, chart, *data]


def _values(found: Sequence[Extrapolation]) -> Table:
    return Table(
        f"The values{f' of {found[0].zone}' * bool(found[0].zone)}. {found[0].reading}",
        ["quantity", *(f"h = {h:.4g}" for h in found[0].h[:8])],
        [[x.quantity, *(f"{value:.10g}" for value in x.values[:8])] for x in found],
    )


def _panels(found: Extrapolation) -> list[Panel]:
    h, values, order, limit = found.h, found.values, found.order, found.extrapolated
    if found.is_error and any(values):
        return [_errors(found, found.label, 0)]
    if order is None or limit is None:
        return [Panel("h", found.label, [series("grids", h, values, "measured")])]
    last = found.used - 1
    x = np.linspace(0, h[last], 60)
    band = [(found.gci or 0) * abs(values[0])] + [0] * (len(h) - 1)
    curves = [
        series("grids", h, values, "measured", band),
        series("trend", x, limit + (values[last] - limit) * (x / h[last]) ** order, "reference"),
        series("extrapolated", [0], [limit], "marks"),
    ]
    panels = [Panel("h", found.label, curves)]
    if found.expected_order:
        panels.append(_errors(found, f"|{found.label} − extrapolated|", limit))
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
