"""A whole figure, with its legends, as one file for a paper. All lengths are in points."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure as MplFigure

from testbench.reporting.document import Figure
from testbench.reporting.figures.layout import (
    COLOUR_BAR_HEIGHT,
    LINE_HEIGHT,
    RIGHT_MARGIN,
    assign_legends,
    lay_out_frames,
    text_width,
    wrap_text,
)
from testbench.reporting.figures.painting import (
    blank_figure,
    make_line,
    paint_colour_bar,
    paint_panel,
    report_style,
)
from testbench.reporting.figures.plots import Curve, ParticlePlot

LEGEND_SWATCH_WIDTH = 24.0
"""The width that an entry of a legend takes besides its label."""


class _LegendBox(NamedTuple):
    """A legend and its place. `depth` is measured down from the top of the figure."""

    curves: list[Curve]
    left: float
    depth: float
    width: float


def save_figure(figure: Figure, font_families: Sequence[str], paths: Sequence[Path]) -> None:
    """Save the figure to each path, in the format that its suffix names."""
    with report_style(font_families, figure.anchor):
        mpl_figure = _assemble(figure)
        for path in paths:
            mpl_figure.savefig(path, dpi=300)


def _assemble(figure: Figure) -> MplFigure:
    """Paint the panels in rows, with each legend under its panel and the common one last."""
    panels, columns = figure.panels, figure.columns
    frames = lay_out_frames(panels, columns)
    first = frames[0]  # all frames have the same size
    panel_width = first.width + RIGHT_MARGIN
    column_pitch = panel_width
    if not any(frame.repeats_y_axis for frame in frames):
        column_pitch += first.left
    width = first.outer_width + column_pitch * (min(columns, len(panels)) - 1)
    figure_legend, panel_legends = assign_legends(panels)

    # Everything is placed by its depth below the top, since the total height is known last.
    depth = 0.0
    x_axis_depths = []
    legends = []
    for start in range(0, len(panels), columns):
        depth += first.outer_height
        row_legends = [
            _LegendBox(curves, first.left + column_pitch * column, depth, panel_width)
            for column, curves in enumerate(panel_legends[start : start + columns])
        ]
        x_axis_depths += [depth - first.bottom] * len(row_legends)
        legends += row_legends
        depth += max(map(_legend_height, row_legends))
    legends.append(_LegendBox(figure_legend, first.left, depth, width - first.left))
    depth += _legend_height(legends[-1])
    height = depth + (COLOUR_BAR_HEIGHT if isinstance(panels[0], ParticlePlot) else 2)

    mpl_figure = blank_figure(width, height)
    for i, frame in enumerate(frames):
        corner = frame.left + column_pitch * (i % columns), height - x_axis_depths[i]
        paint_panel(mpl_figure, panels[i], frame, corner, shows_y_axis=not frame.repeats_y_axis)
    for legend in legends:
        if legend.curves:
            _paint_legend(mpl_figure, legend, (legend.left / width, 1 - legend.depth / height))
    if isinstance(panels[0], ParticlePlot):
        paint_colour_bar(mpl_figure, panels[0], (width / 2 - 85, COLOUR_BAR_HEIGHT - 8), 170)
    return mpl_figure


def _paint_legend(mpl_figure: MplFigure, box: _LegendBox, corner: tuple[float, float]) -> None:
    """Paint a legend whose upper left is at `corner`, given as fractions of the figure."""
    labels, columns = _legend_labels_and_columns(box)
    legend = mpl_figure.legend(
        [make_line(curve) for curve in box.curves],
        ["."] * len(box.curves),
        loc="upper left",
        bbox_to_anchor=corner,
        ncols=columns,
        frameon=False,
        borderpad=0,
        borderaxespad=0,
        labelspacing=0.25,
        handletextpad=0.4,
        columnspacing=1.0,
    )
    # The labels are set afterwards, since some versions of matplotlib drop one that starts with _.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


def _legend_labels_and_columns(box: _LegendBox) -> tuple[list[str], int]:
    """Return the wrapped labels, and how many fit side by side."""
    labels = [wrap_text(curve.label, box.width - LEGEND_SWATCH_WIDTH) for curve in box.curves]
    entry_width = LEGEND_SWATCH_WIDTH + max(map(text_width, labels), default=0)
    return labels, max(1, int(box.width // entry_width))


def _legend_height(box: _LegendBox) -> float:
    labels, columns = _legend_labels_and_columns(box)
    lines_per_label = max((label.count("\n") + 1 for label in labels), default=0)
    return math.ceil(len(labels) / columns) * lines_per_label * (LINE_HEIGHT + 1)
