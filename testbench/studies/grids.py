"""A grid study: the finding on each quantity of a table, and the exhibits for a report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from testbench.analysis.error_table import ErrorTable
from testbench.analysis.gci import Extrapolation, GridClaim, extrapolate, order_of_errors
from testbench.base.orders import UNNAMED, require_known_orders
from testbench.contracts import MeasureOnly, OrderClaim
from testbench.readers.grids import Grids, Quantity
from testbench.readers.roles import is_norm
from testbench.results.exhibits import Chart, Exhibit, Panel, Series, Statement, Table, series
from testbench.results.records import CaseResult

MAX_PLOTTED_QUANTITIES = 12
"""The chart has panels for up to this many quantities."""
MAX_TABULATED_GRIDS = 8
"""The table of values has a column for up to this many of the finest grids."""


def claimable_names(zones: Sequence[Grids]) -> list[str]:
    """Return the names that an order may be claimed for: those of the quantities and the zones."""
    names: list[str | None] = []
    for grids in zones:
        names += [quantity.name for quantity in grids.quantities]
        names.append(grids.zone)
    return [name for name in dict.fromkeys(names) if name]


def study_grids(zones: Sequence[Grids], orders: Mapping[str, float]) -> list[Extrapolation]:
    """Return a finding for each quantity of each zone, given the orders claimed by name."""
    require_known_orders(orders, claimable_names(zones))
    return [
        _judge_quantity(grids, quantity, orders) for grids in zones for quantity in grids.quantities
    ]


def _judge_quantity(grids: Grids, quantity: Quantity, orders: Mapping[str, float]) -> Extrapolation:
    """Judge one quantity against its own claim, or else its zone's, or else the unnamed one."""
    names = quantity.name, grids.zone or UNNAMED, UNNAMED
    order = next((orders[name] for name in names if name in orders), None)
    claim: GridClaim = None
    if order:
        claim = OrderClaim(order)
    elif orders:
        # Once anything is claimed, whatever is not claimed is only measured.
        claim = MeasureOnly()

    if quantity.is_error:
        table = ErrorTable(
            h=grids.h[::-1],
            errors=np.abs(quantity.values[::-1]),
            rounding=quantity.rounding[::-1],
            is_field_norm=is_norm(quantity.name),
            refines_time=grids.in_time,
            stderr=None if quantity.stderr is None else quantity.stderr[::-1],
        )
        finding = order_of_errors(quantity.name, table, claim)
    else:
        noise = quantity.rounding + (0 if quantity.stderr is None else 2 * quantity.stderr)
        finding = extrapolate(quantity.name, grids.h, quantity.values, noise, claim)
    return replace(
        finding,
        values=quantity.values.tolist(),
        reading=grids.reading,
        expected_order=order,
        is_error=quantity.is_error,
        zone=grids.zone,
    )


def grid_result(findings: Sequence[Extrapolation], name: str) -> CaseResult:
    """Return a grid study as the result of a case with this name."""
    return CaseResult(name, f"The grids of {name}", "external", exhibits=exhibits(findings))


def exhibits(findings: Sequence[Extrapolation]) -> list[Exhibit]:
    """Return what a report shows of a grid study: verdicts, a summary, a chart and the values."""
    verdicts = [
        Statement(f"{finding.label}: {finding.verdict}", finding.message, reason=finding.reason)
        for finding in findings
    ]
    chart = Chart(
        "Each quantity against the grid's size, with the fitted trend where it converges.",
        [panel for finding in findings[:MAX_PLOTTED_QUANTITIES] for panel in _panels(finding)],
    )
    zones = groupby(findings, lambda finding: finding.zone)
    value_tables = [_value_table(list(in_zone)) for _, in_zone in zones]
    return [*verdicts, _summary_table(findings), chart, *value_tables]


def _summary_table(findings: Sequence[Extrapolation]) -> Table:
    """Return a table with a row for each quantity, and without any column that would be empty."""
    columns: dict[str, list[str | float | None]] = {
        "quantity": [finding.label for finding in findings],
        "verdict": [finding.verdict for finding in findings],
        "order": [finding.order for finding in findings],
        "claimed": [finding.expected_order for finding in findings],
        "finest": [finding.values[0] for finding in findings],
        "extrapolated": [finding.extrapolated for finding in findings],
        "GCI (%)": [None if finding.gci is None else 100 * finding.gci for finding in findings],
    }
    columns = {name: cells for name, cells in columns.items() if set(cells) != {None}}
    caption = "What refining does to each quantity."
    if "GCI (%)" in columns:
        caption += " The extrapolated value is for h = 0, and the GCI is the finest grid's."
    return Table(caption, list(columns), [list(row) for row in zip(*columns.values(), strict=True)])


def _value_table(findings: Sequence[Extrapolation]) -> Table:
    """Return the values of one zone's quantities on its finest grids."""
    first = findings[0]
    subject = f"The values of {first.zone}" if first.zone else "The values"
    columns = ["quantity", *(f"h = {h:.4g}" for h in first.h[:MAX_TABULATED_GRIDS])]
    rows: list[list[str | int | float | None]] = [
        [finding.quantity, *(f"{value:.10g}" for value in finding.values[:MAX_TABULATED_GRIDS])]
        for finding in findings
    ]
    return Table(f"{subject}. {first.reading}", columns, rows)


def _panels(finding: Extrapolation) -> list[Panel]:
    """Return a panel of a quantity against h, and one of its errors if an order is claimed.

    A column of errors gets only the panel of errors.
    """
    h, values = finding.h, finding.values
    order, limit = finding.order, finding.extrapolated
    if finding.is_error and any(values):
        return [_error_panel(finding, finding.label, 0)]
    if order is None or limit is None:
        return [Panel("h", finding.label, [series("grids", h, values, "measured")])]
    coarsest_used = finding.used - 1
    trend_h = np.linspace(0, h[coarsest_used], 60)
    error_bars = [(finding.gci or 0) * abs(values[0])] + [0] * (len(h) - 1)
    trend = limit + (values[coarsest_used] - limit) * (trend_h / h[coarsest_used]) ** order
    curves = [
        series("grids", h, values, "measured", error_bars),
        series("trend", trend_h, trend, "reference"),
        series("extrapolated", [0], [limit], "marks"),
    ]
    panels = [Panel("h", finding.label, curves)]
    if finding.expected_order:
        panels.append(_error_panel(finding, f"|{finding.label} − extrapolated|", limit))
    return panels


def _error_panel(finding: Extrapolation, label: str, limit: float) -> Panel:
    """Return the distances from `limit` on logarithmic axes, where an order is a slope."""
    errors = np.abs(np.array(finding.values) - limit)
    h, errors = np.array(finding.h)[errors > 0], errors[errors > 0]
    # The guide lines pass through the coarsest grid that was used, or the coarsest of all if the
    # errors level off.
    anchor = -1 if finding.floor else min(finding.used, len(h)) - 1
    slopes = {
        "trend": finding.order,
        f"claimed slope {finding.expected_order or 0:g}": finding.expected_order,
    }
    lines: list[Series] = [
        series(name, h, errors[anchor] * (h / h[anchor]) ** slope, "reference")
        for name, slope in slopes.items()
        if slope
    ]
    points = series("grids", h, errors, "measured")
    return Panel("h", label, [points, *lines], log_x=True, log_y=True)
