"""A study's exhibits as blocks of the document."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from testbench.base.arrays import Floats
from testbench.reporting.content.case_view import CaseView
from testbench.reporting.content.cells import marked_text, number_cell, tone_of
from testbench.reporting.document import Block, Figure, Paragraph, Row, Table, Text
from testbench.reporting.figures.layout import columns_for
from testbench.reporting.figures.plots import (
    Curve,
    CurveMode,
    Limits,
    ParticlePlot,
    Plot,
    downsample,
    finite_range,
    to_floats,
)
from testbench.reporting.style import INK, REFERENCE_STYLE, Style, nth_style
from testbench.reporting.wording import join_sentences, reformat_numbers
from testbench.results import exhibits
from testbench.results.exhibits import Animation, Chart, Exhibit, Panel, Series, Statement

STILL_FRAME_FRACTIONS = np.array([0, 1, 3, 7]) / 7
"""Where an animation's stills are taken: unevenly, so as not to catch a cycle at one phase."""
MAX_GROWTH_FACTOR = 1e3
"""A curve has blown up if it gets this many times larger than its start and than the others."""
MAX_RATIO_TO_REFERENCE = 8.0
"""If a panel has a reference, a curve has blown up if it gets this many times larger than that."""
MAX_MARKED_POINTS = 25
"""A computed curve with no more points than this has a marker at each."""

_MESH_MODES: dict[str, CurveMode] = {"mesh": "mesh", "points": "dots", "walls": "line"}
"""How each part of a mesh is drawn. None is thinned, since each line is an edge."""

SeriesStyles = dict[tuple[str, str], Style]
"""The styles of a chart's series, by label and role."""


def exhibit_blocks(view: CaseView, items: Sequence[Exhibit], section: str) -> Iterator[Block]:
    """Yield a block for each exhibit that has something to show. `section` names the anchors."""
    for position, exhibit in enumerate(items, 1):
        anchor = exhibit_anchor(view, section, position)
        if isinstance(exhibit, Statement):
            yield Paragraph(statement_spans(exhibit), [anchor])
        elif isinstance(exhibit, exhibits.Table):
            yield _table_block(exhibit, anchor)
        elif isinstance(exhibit, Chart):
            yield from _chart_figure(view, exhibit, anchor)
        else:
            yield from _particle_figure(view, exhibit, anchor)


def exhibit_anchor(view: CaseView, section: str, position: int) -> str:
    return f"{view.slug}-{section}-{position}"


def statement_spans(statement: Statement) -> list[Text]:
    """Return a statement's title, in bold with the mark of its outcome, and then its message."""
    title = statement.title
    if not title.endswith((".", "?", "!", ":")):
        title += "."
    return [
        replace(marked_text(title, tone_of(statement)), strong=True),
        Text(f" {reformat_numbers(statement.message)}"),
    ]


def _table_block(table: exhibits.Table, anchor: str) -> Table:
    """Return the table with its rows padded to one length, and its wrong cells marked."""
    width = max([len(table.columns), *map(len, table.rows)])
    rows = []
    for values in table.rows:
        cells = [
            Text(value) if isinstance(value, str) else number_cell(value, 6) for value in values
        ]
        rows.append(Row(cells + [Text("")] * (width - len(cells))))
    for row, column in table.wrong:
        if row < len(rows) and column < width:
            cells = rows[row].cells
            cells[column] = replace(marked_text(cells[column].text, "fail"), strong=True)
    headings = [*table.columns, *[""] * (width - len(table.columns))]
    return Table(anchor, table.caption, headings, rows)


def chart_plots(view: CaseView, chart: Chart) -> list[Plot]:
    """Return a plot for each panel. A label has one style in all of them."""
    styles = _series_styles(view, [series for panel in chart.panels for series in panel.series])
    return [_panel_plot(view, panel, styles, view.method_of(chart)) for panel in chart.panels]


def _chart_figure(view: CaseView, chart: Chart, anchor: str) -> Iterator[Figure]:
    plots = chart_plots(view, chart)
    if not plots:
        return
    caption = chart.caption
    if any(plot.y_limits for plot in plots):
        caption = join_sentences(caption, "Curves that blow up are cut off.")
    columns = 2 if len(plots) == 4 else min(len(plots), 3)
    # Meshes, and one run's quantities, need no legends of their own and so fit in narrow panels.
    all_series = [series for panel in chart.panels for series in panel.series]
    has_one_label = len({series.label for series in all_series}) == 1
    if has_one_label or any(series.role in _MESH_MODES for series in all_series):
        columns = columns_for(len(plots))
    yield Figure(anchor, caption, plots, columns)


def _series_styles(view: CaseView, all_series: list[Series]) -> SeriesStyles:
    """Choose the styles. A method's curve gets the method's style."""
    styles: SeriesStyles = {}
    method_styles = {x.label: view.styles[x.method] for x in all_series if x.method in view.styles}
    for label, role in dict.fromkeys((series.label, series.role) for series in all_series):
        method_style = method_styles.get(label)
        # Black series of one role are told apart by their dashes or their markers.
        black_count = sum(
            style.colour == INK and other_role == role for (_, other_role), style in styles.items()
        )
        if role in _MESH_MODES:
            style = Style(INK)
        elif role == "reference":
            style = replace(REFERENCE_STYLE, dashes=nth_style(2 + black_count).dashes)
        elif role != "computed" and not method_style:
            markers = "os^Dv" if role == "measured" else "x+1"
            style = Style(INK, markers[black_count % len(markers)])
        elif method_style and (role != "computed" or method_style not in styles.values()):
            style = method_style
        else:
            used_colours = {style.colour for style in (*styles.values(), *method_styles.values())}
            style = next(x for x in map(nth_style, count()) if x.colour not in used_colours)
        styles[label, role] = style
    return styles


def _panel_plot(view: CaseView, panel: Panel, styles: SeriesStyles, method: str | None) -> Plot:
    """Return a panel's plot, which shows the chart's `method` unless its curves have their own."""
    curves = [
        replace(_series_curve(x, styles[x.label, x.role]), method=view.method_of(x))
        for x in panel.series
    ]
    roles = [series.role for series in panel.series]
    x_limits = y_limits = None
    if not panel.log_x:
        x_limits = _limits_without_blow_ups([to_floats(series.x) for series in panel.series], roles)
    if not panel.log_y:
        y_limits = _limits_without_blow_ups([to_floats(series.y) for series in panel.series], roles)
    return Plot(
        panel.x_label,
        panel.y_label,
        curves,
        panel.title,
        panel.log_x,
        panel.log_y,
        panel.equal_axes,
        x_limits,
        y_limits,
        method=None if any(curve.method for curve in curves) else method,
    )


def _series_curve(series: Series, style: Style) -> Curve:
    x, y = to_floats(series.x), to_floats(series.y)
    spread = to_floats(series.spread) if series.spread else None
    if series.role in _MESH_MODES:
        return Curve(series.label, x, y, style, _MESH_MODES[series.role])
    if series.role in ("measured", "marks"):
        return Curve(series.label, x, y, style, "markers", y_spread=spread)
    if series.role == "reference":
        return Curve(series.label, *downsample(x, y), style, "line")
    if len(x) <= MAX_MARKED_POINTS or spread is not None:
        return Curve(series.label, x, y, style, "line-and-markers", y_spread=spread)
    return Curve(series.label, *downsample(x, y), style)


def _limits_without_blow_ups(curves: list[Floats], roles: Sequence[str]) -> Limits | None:
    """Return limits that keep a curve that blew up from flattening the rest, or None if none did.

    The scale is set by the references or, if there are none, by the curves that do not grow far
    beyond their own first quarter.
    """
    baseline = [curve for curve, role in zip(curves, roles, strict=True) if role == "reference"]
    if baseline:
        max_ratio = MAX_RATIO_TO_REFERENCE
    else:
        max_ratio = MAX_GROWTH_FACTOR
        baseline = [
            curve
            for curve in curves
            if _magnitude(curve) / MAX_GROWTH_FACTOR <= _magnitude(curve[: len(curve) // 4 + 1])
        ]
    scale = max(map(_magnitude, baseline), default=0.0)
    bounded = [curve for curve in curves if _magnitude(curve) / max_ratio <= scale]
    if len(bounded) == len(curves) or not scale:
        return None
    low, high = finite_range(bounded) or (0, 0)
    margin = (high - low or scale) / 2
    return low - margin, high + margin


def _magnitude(values: Floats) -> float:
    """Return the largest finite absolute value, or 0 if no value is finite."""
    return max(map(abs, finite_range([values]) or (0.0,)))


def _particle_figure(
    view: CaseView, exhibit: exhibits.Particles | Animation, anchor: str
) -> Iterator[Figure]:
    """Yield snapshots with common axes and colours. Of an animation, a few stills are taken."""
    animation = exhibit if isinstance(exhibit, Animation) else None
    snapshots = exhibit.frames if isinstance(exhibit, Animation) else exhibit.snapshots
    if not snapshots:
        return
    spacing = max(snapshot.spacing for snapshot in snapshots)
    x_limits = _tank_limits(
        [snapshot.x for snapshot in snapshots],
        [snapshot.solid_x for snapshot in snapshots],
        spacing,
    )
    y_limits = _tank_limits(
        [snapshot.y for snapshot in snapshots],
        [snapshot.solid_y for snapshot in snapshots],
        spacing,
    )

    values = np.concatenate([to_floats(snapshot.values) for snapshot in snapshots])
    values = values[np.isfinite(values)]
    # A few stray particles should not take the whole colour scale.
    low, high = np.percentile(values, [0.5, 99.5]) if len(values) else (0, 1)
    if isinstance(exhibit, exhibits.Particles) and len(exhibit.limits) == 2:
        low, high = exhibit.limits
    value_limits = float(low), float(high)

    if animation:
        stills = np.unique(np.rint(STILL_FRAME_FRACTIONS * (len(snapshots) - 1)).astype(int))
        snapshots = [snapshots[i] for i in stills]
    scales = exhibit.quantity, x_limits, y_limits, value_limits, view.case.units.get("spacing", "")
    panels = [
        ParticlePlot(snapshot, *scales, view.method_of(snapshot) or view.method_of(exhibit))
        for snapshot in snapshots
    ]
    yield Figure(anchor, exhibit.caption, panels, columns_for(len(panels)), animation)


def _tank_limits(fluid: list[list[float]], solid: list[list[float]], spacing: float) -> Limits:
    """Return limits that hold the walls and the body of the fluid, but not a particle flung away.

    `fluid` and `solid` give one coordinate of the particles in each snapshot.
    """
    positions = np.concatenate([to_floats(coordinates) for coordinates in fluid])
    body = np.percentile(positions, [1, 99]) if len(positions) else to_floats([])
    low, high = finite_range([body, *map(to_floats, solid)]) or (0, 1)
    nearby = positions[np.abs(positions - (low + high) / 2) <= 0.8 * (high - low)]
    low, high = finite_range([nearby, to_floats([low, high])]) or (0, 1)
    margin = spacing / 2
    if high - low + margin > 0:
        return low - margin, high + margin
    return low - 1, high + 1
