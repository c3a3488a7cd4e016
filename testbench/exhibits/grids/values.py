"""The tables and panels of quantities that have one value on each grid."""

from collections.abc import Sequence

import numpy as np

from testbench.analysis.extrapolation import Extrapolation
from testbench.exhibits.grids.fields import labelled_rows, percent, thinned_curve
from testbench.results.exhibits import Panel, Series, Table, series

MAX_TABULATED_GRIDS = 8
"""The table of values has a column for up to this many of the finest grids."""


def _is_whole_field(finding: Extrapolation) -> bool:
    return finding.pointwise is not None and finding.pointwise.name == finding.quantity


def _may_be_zero(finding: Extrapolation) -> bool:
    """Return whether a value can't be told from 0, so that a percentage of it means nothing."""
    if _is_whole_field(finding):
        return False
    band = np.ptp(finding.values[:3]) if finding.uncertainty is None else finding.uncertainty
    return bool(abs(finding.values[0]) <= max([band, *finding.run_errors[:1]]))


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else float(f"{value:.{digits}g}")


def summary_table(findings: Sequence[Extrapolation]) -> Table:
    """Return a table with a row for each quantity, and without any column that would be empty."""
    columns: dict[str, list[str | float | None]] = {
        "quantity": [finding.label for finding in findings],
        "verdict": [finding.verdict for finding in findings],
        "order": [_rounded(finding.order, 4) for finding in findings],
        "claimed": [finding.expected_order for finding in findings],
        "finest": [None if _is_whole_field(x) else x.values[0] for x in findings],
        "extrapolated": [finding.extrapolated for finding in findings],
        "GCI (%)": [
            None if x.gci is None or _may_be_zero(x) else _rounded(100 * x.gci, 3) for x in findings
        ],
    }
    columns = {name: cells for name, cells in columns.items() if set(cells) != {None}}
    caption = "What refining does to each quantity."
    if "GCI (%)" in columns:
        caption += " The GCI is the finest grid's."
    if "extrapolated" in columns:
        caption += " The extrapolated value is for h = 0."
    return Table(caption, list(columns), [list(row) for row in zip(*columns.values(), strict=True)])


def value_table(findings: Sequence[Extrapolation]) -> Table:
    """Return the values of one zone's quantities on its finest grids."""
    first = findings[0]
    subject = f"The values of {first.zone}" if first.zone else "The values"
    columns = ["quantity", *(f"h = {h:.4g}" for h in first.h[:MAX_TABULATED_GRIDS])]
    rows: list[list[str | int | float | None]] = [
        [finding.quantity, *(f"{value:.10g}" for value in finding.values[:MAX_TABULATED_GRIDS])]
        for finding in findings
    ]
    return Table(f"{subject}. {first.reading}", columns, rows)


def value_panels(finding: Extrapolation) -> list[Panel]:
    """Return a panel of a quantity against h, and one of its errors if an order is claimed.

    A column of errors gets only the panel of errors.
    """
    h, values = finding.h, finding.values
    order, limit = finding.order, finding.extrapolated
    if finding.is_error and any(values):
        return [_error_panel(finding, finding.label, 0)]
    error_bars = [finding.uncertainty or 0, *(finding.run_errors[1:] or [0] * (len(h) - 1))]
    if order is None or limit is None:
        return [Panel("h", finding.label, [series("grids", h, values, "measured", error_bars)])]
    coarsest_used = finding.used - 1
    trend_h = np.linspace(0, h[coarsest_used], 60)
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


def celik_table(findings: Sequence[Extrapolation]) -> Table:
    """Return the table that Celik et al. ask for, with a column for each quantity."""
    rows = labelled_rows([_celik_figures(finding) for finding in findings])
    caption = "The discretisation error, in the form of Celik et al. (2008). Grid 1 is the finest."
    if any(map(_may_be_zero, findings)):
        caption += (
            " A quantity that can't be told from 0 has absolute errors, and no relative ones."
        )
    return Table(caption, ["", *(finding.label for finding in findings)], rows)


def _celik_figures(finding: Extrapolation) -> dict[str, str | None]:
    def shown(value: float | None, spec: str) -> str | None:
        return None if value is None else format(value, spec)

    h, values, limit = finding.h, finding.values, finding.extrapolated
    has_third = len(h) > 2
    error = finding.run_errors[0] if finding.run_errors else None
    figures = {
        "cells N₁, N₂, N₃": "; ".join(f"{count:,}" for count in finding.cells[:3]) or None,
        "ratio r₂₁": shown(h[1] / h[0], ".4g"),
        "ratio r₃₂": shown(h[2] / h[1] if has_third else None, ".4g"),
        "value φ₁": shown(values[0], ".7g"),
        "value φ₂": shown(values[1], ".7g"),
        "value φ₃": shown(values[2] if has_third else None, ".7g"),
        "apparent order p": shown(finding.order, ".3g"),
        "extrapolated value": shown(limit, ".7g"),
    }
    change, remainder = (
        abs(values[0] - values[1]),
        None if limit is None else abs(limit - values[0]),
    )
    relative = {
        "approximate relative error": percent(change, values[0]),
        "extrapolated relative error": percent(remainder, limit),
        "iterative or sampling error": percent(error, values[0]),
        "fine-grid GCI": percent(finding.gci, 1),
    }
    absolute = {
        "approximate absolute error": shown(change, ".3g"),
        "extrapolated absolute error": shown(remainder, ".3g"),
        "absolute iterative or sampling error": shown(error, ".3g"),
        "half the band": shown(finding.uncertainty, ".3g"),
    }
    if _may_be_zero(finding):
        return figures | dict.fromkeys(relative) | absolute
    return figures | relative | dict.fromkeys(absolute)


def history_panel(finding: Extrapolation) -> Panel:
    """Return each run's history after its first tenth, which may dwarf the rest."""
    curves = []
    for h, history in zip(finding.h, finding.histories, strict=True):
        t, values = history.samples.points[0], history.samples.values
        first = len(t) // 10
        curves.append(thinned_curve(f"h = {h:.3g}", t[first:], values[first:]))
    return Panel(finding.histories[0].samples.axes[0], finding.label, curves[::-1])
