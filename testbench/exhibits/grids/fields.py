"""The figures and the table of quantities that each run gives at many points."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from testbench.analysis.extrapolation import Extrapolation
from testbench.analysis.runs.cloud import Cloud
from testbench.analysis.runs.envelope import TABULATED_ORDERS
from testbench.analysis.runs.layouts import find_lines
from testbench.analysis.runs.records import LocalOrders, Pointwise, Sampled
from testbench.base.arrays import Floats
from testbench.results.exhibits import (
    Chart,
    Exhibit,
    Panel,
    Particles,
    Series,
    Snapshot,
    Table,
    series,
)
from testbench.sentences.phrases import axes_note

MAX_SHOWN_GRIDS = 3
"""The solution is drawn on this many of the finest grids."""
MAX_CURVE_POINTS = 1200
"""A longer curve keeps only its extremes in so many bins."""
MAX_BARS = 30
"""A profile has this many error bars at most, so that they stay apart."""
MAP_BINS = 48
"""A map has this many patches along each side."""
COLOUR_DECADES = 3
"""The colours of a map of the band go this far under its largest value."""
HOLE_FRACTION = 0.7
"""A patch is in a hole if its nearest point is this far off, as a fraction of that one's reach."""
MIN_LINE_POINTS = 5
"""A field's profile is drawn if this many of its points lie on one line."""


def label_with_cut(finding: Extrapolation) -> str:
    """Return a quantity's label, with the line or plane to which its finding is confined."""
    return finding.label + _cut(finding.pointwise)


def _cut(band: Pointwise | None) -> str:
    if not (band and band.along):
        return ""
    return " at " + ", ".join(f"{axis} = {value:g}" for axis, value in band.along.items())


def pointwise_exhibits(finding: Extrapolation) -> list[Exhibit]:
    """Return the figures of one profile, time series or field."""
    band = finding.pointwise
    assert band
    finest, name = band.runs[0], band.name
    shown = {
        f"h = {h:.3g}": run for h, run in zip(finding.h, band.runs[:MAX_SHOWN_GRIDS], strict=False)
    }
    shown = dict(reversed(shown.items()))
    if len(finest.axes) == 1:
        axis, x = finest.axes[0], finest.points[0]
        curves = [thinned_curve(label, run.points[0], run.values) for label, run in shown.items()]
        half_band = [thinned_curve(label, x, band.uncertainty) for label in list(shown)[-1:]]
        panels = [
            Panel(axis, name, curves, "each grid"),
            _bars_panel(axis, name, x, finest.values, band.uncertainty),
            Panel(axis, f"half the band of {name}", half_band, "the band", log_y=True),
            _differences_panel(finding, band),
        ]
        caption = (
            f"{name}{_cut(band)} on each grid; the finest run with its error bars; half the width "
            "of its band; and the mean difference between successive runs, against the finer "
            "one's h."
        )
        return [Chart(caption, panels)]

    where = f" A layer at the middle of {finest.axes[2]} is shown." if len(finest.axes) == 3 else ""
    solutions = [_snapshot(label, *_middle_layer(run)) for label, run in shown.items()]
    figures: list[Exhibit] = [
        Particles(
            f"{name}{_cut(band)} on each grid.{where}{axes_note(finest.axes)}", name, solutions
        )
    ]
    where = f" Each patch has the worst along {finest.axes[2]}." if len(finest.axes) == 3 else ""
    where += axes_note(finest.axes)
    if band.uncertainty.any():
        with np.errstate(divide="ignore"):
            logs = np.log10(band.uncertainty)
        caption = f"The estimated error of {name} on the finest grid: half its band.{where}"
        patches = [_snapshot("", finest.points[:2], logs, largest_in_patch=True)]
        limits = [float(max(logs.min(), logs.max() - COLOUR_DECADES)), float(logs.max())]
        figures.append(Particles(caption, "log₁₀ of half the band", patches, limits=limits))
    if finding.unconverged_in:
        caption = f"Where the runs of {name} do not converge (1), and where they do (0).{where}"
        patches = [
            _snapshot("", finest.points[:2], (~band.converges).astype(float), largest_in_patch=True)
        ]
        figures.append(Particles(caption, "does not converge", patches, limits=[0.0, 1.0]))
    panels = [*_middle_profile(band), _differences_panel(finding, band)]
    caption = f"The mean difference in {name} between successive runs, against the finer one's h."
    if len(panels) > 1:
        caption = f"A profile of {name} on the finest grid, with its error bars. {caption}"
    return [*figures, Chart(caption, panels)]


def thinned_curve(label: str, x: Floats, y: Floats) -> Series:
    """Return a curve in order of x, with no more points than can be seen."""
    order = np.argsort(x, kind="stable")
    if len(order) > MAX_CURVE_POINTS:
        bins = np.array_split(order, MAX_CURVE_POINTS // 2)
        ends = [sorted({y[rows].argmin(), y[rows].argmax()}) for rows in bins]
        order = np.concatenate([rows[kept] for rows, kept in zip(bins, ends, strict=True)])
    return series(label, x[order], y[order])


def _bars_panel(axis: str, name: str, x: Floats, values: Floats, band: Floats) -> Panel:
    order = np.argsort(x, kind="stable")
    barred = order[np.unique(np.linspace(0, len(x) - 1, MAX_BARS).round().astype(int))]
    curves = [
        replace(thinned_curve("finest run", x, values), role="reference"),
        series("with its band", x[barred], values[barred], "measured", band[barred]),
    ]
    return Panel(axis, name, curves, "the finest grid")


def _differences_panel(finding: Extrapolation, band: Pointwise) -> Panel:
    sizes = np.array(band.mean_differences)
    h = np.array(finding.h[: len(sizes)])
    curves = [series("differences", h, sizes, "measured")]
    if finding.order:
        coarser = np.array(finding.h[1 : len(sizes) + 1])
        trend = coarser**finding.order - h**finding.order
        curves.append(
            series(f"order {finding.order:.3g}", h, sizes[0] * trend / trend[0], "reference")
        )
    return Panel("h", "mean difference", curves, "convergence", log_x=True, log_y=True)


def _middle_profile(band: Pointwise) -> list[Panel]:
    """Return a panel of the grid's line that is nearest the middle, if the points form lines."""
    run = band.runs[0]
    free = 1
    on_line = np.ones(len(run.values), bool)
    places = []
    for axis in (i for i in range(len(run.axes)) if i != free):
        row = run.points[axis]
        place = row[np.abs(row - (row.min() + row.max()) / 2).argmin()]
        on_line &= np.abs(row - place) <= 1e-9 * np.ptp(row)
        places.append(f"{run.axes[axis]} = {place:.4g}")
    if on_line.sum() < MIN_LINE_POINTS:
        return []
    x, values = run.points[free, on_line], run.values[on_line]
    panel = _bars_panel(run.axes[free], band.name, x, values, band.uncertainty[on_line])
    return [replace(panel, title=", ".join(places))]


def _middle_layer(run: Sampled) -> tuple[Floats, Floats]:
    """Return a plane field's points and values, or a solid one's about the middle of its depth."""
    if len(run.axes) == 2:
        return run.points, run.values
    z = run.points[2]
    distances = np.abs(z - (z.min() + z.max()) / 2)
    kept = distances <= np.quantile(distances, len(z) ** (-1 / 3)) + 1e-9 * np.ptp(z)
    return run.points[:2, kept], run.values[kept]


def _snapshot(
    title: str, points: Floats, values: Floats, largest_in_patch: bool = False
) -> Snapshot:
    """Return a map in which each patch has its nearest point's value, or its largest."""
    low, sides = points.min(axis=1, keepdims=True), np.ptp(points, axis=1, keepdims=True)
    patches = np.indices((MAP_BINS, MAP_BINS)).reshape(2, -1)
    centres = low + (patches + 0.5) / MAP_BINS * sides
    cloud = Cloud(points, np.arange(len(values)))
    distances, nearest = cloud.tree.query(centres.T)
    shades = values[nearest]
    own = np.minimum((points - low) / sides * MAP_BINS, MAP_BINS - 1).astype(int)
    own = np.ravel_multi_index(tuple(own), (MAP_BINS, MAP_BINS))
    if largest_in_patch:
        np.maximum.at(shades, own, values)
    inside = np.ones(len(shades), bool)
    if not find_lines(points):
        inside = distances <= HOLE_FRACTION * cloud.spacing_at(nearest)
        inside[own] = True
    inside &= np.isfinite(shades)  # a band of no width has no logarithm
    cell = (sides[:, 0] / MAP_BINS).tolist()
    x, y = centres[:, inside].tolist()
    return Snapshot(title, max(cell), x, y, shades[inside].tolist(), cell=cell)


def labelled_rows(columns: Sequence[dict[str, str | None]]) -> list[list[str | int | float | None]]:
    """Return a row for each label that has a figure in any column."""
    return [
        [label, *(column[label] for column in columns)]
        for label in columns[0]
        if any(column[label] is not None for column in columns)
    ]


def local_order_table(findings: Sequence[Extrapolation]) -> Table:
    """Return what Celik et al. ask of a profile, with a column for each quantity."""
    rows = labelled_rows([_local_figures(finding) for finding in findings])
    caption = (
        "The discretisation error, with the local orders that Celik et al. (2008) ask for. The GCI "
        "is the largest half-band over the largest value."
    )
    return Table(caption, ["", *(x.pointwise.name for x in findings if x.pointwise)], rows)


def percent(part: float | None, whole: float | None) -> str | None:
    """Return one figure as a percentage of another, to three digits or to the unit."""
    if part is None or not whole:
        return None
    value = 100 * abs(part / whole)
    return f"{value:,.0f}%" if round(value, 1) >= 100 else f"{value:#.3g}%"


def _order_range(local: LocalOrders) -> str:
    """Return the range of the local orders, whose ends may be those of the search for them."""
    lowest = f"{local.lowest:.2f}" if local.lowest else "≤ 0"
    highest = f"≥ {local.highest:g}" if local.highest >= TABULATED_ORDERS[-1] else None
    return f"{lowest} to {highest or format(local.highest, '.2f')}"


def _local_figures(finding: Extrapolation) -> dict[str, str | None]:
    band = finding.pointwise
    assert band
    local = band.local_orders
    trusted = band.converges if finding.parts_at is not None else np.ones_like(band.converges)
    largest, size = band.uncertainty[trusted].max(initial=0), np.abs(band.values).max()
    return {
        "apparent order p": f"{finding.order:.3g}" if finding.order else None,
        "range of the local orders": _order_range(local) if local else None,
        "mean local order": f"{local.mean:.2f}" if local else None,
        "points that oscillate": f"{local.oscillating:.1%}" if local else None,
        "points that do not converge": f"{1 - band.converges.mean():.1%}" if local else None,
        "order of the band": f"{finding.band_order:.3g}",
        "safety factor": f"{finding.safety_factor:g}",
        "median half-band": f"{np.median(band.uncertainty[trusted]):.3g}",
        "largest half-band": f"{largest:.3g}",
        "fine-grid GCI": percent(largest, size),
    }
