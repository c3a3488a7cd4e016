"""A figure as one matplotlib sheet, legends and all, to be saved as a file for a paper."""

import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure as Sheet

from testbench.reporting.document import Figure
from testbench.reporting.figures.layout import (
    COLOUR_BAR,
    LINE,
    RIGHT,
    frames,
    legends,
    text_width,
    wrapped,
)
from testbench.reporting.figures.painting import line_of, paint, paint_colour_bar, settings
from testbench.reporting.figures.plots import Curve, Picture

KEY = 24.0
"""The room that a legend's entry takes, besides its label."""


def save_figure(figure: Figure, fonts: Sequence[str], paths: Sequence[Path]) -> None:
    """In the format that each path's suffix names."""
    with settings(fonts, figure.anchor):
        sheet = _sheet(figure)
        for path in paths:
            sheet.savefig(path, dpi=300)


def _sheet(figure: Figure) -> Sheet:
    panels, columns = figure.panels, figure.columns
    placed = frames(panels, columns)
    first = placed[0]
    pitch = first.width + RIGHT + (0 if any(each.repeats_y for each in placed) else first.left)
    width = first.size[0] + pitch * (min(columns, len(panels)) - 1)
    common, own = legends(panels)

    # Everything is placed by its depth below the top, since the sheet's height comes last.
    depths, keys, depth = [], [], 0.0
    for start in range(0, len(panels), columns):
        row = range(start, min(start + columns, len(panels)))
        depth += first.size[1]
        depths += [depth - first.bottom] * len(row)
        room = first.width + RIGHT
        keys += [(own[i], first.left + pitch * (i - start), room, depth) for i in row]
        depth += max(_legend_height(own[i], room) for i in row)
    keys.append((common, first.left, width - first.left, depth))
    depth += _legend_height(common, width - first.left)
    height = depth + (COLOUR_BAR if isinstance(panels[0], Picture) else 2)

    sheet = Sheet((width / 72, height / 72))
    for i, frame in enumerate(placed):
        corner = frame.left + pitch * (i % columns), height - depths[i]
        paint(sheet, panels[i], frame, corner, y_axis=not frame.repeats_y)
    for curves, left, room, top in keys:
        if curves:
            _legend(sheet, curves, (left / width, 1 - top / height), room)
    if isinstance(panels[0], Picture):
        paint_colour_bar(sheet, panels[0], (width / 2 - 85, COLOUR_BAR - 8), 170)
    return sheet


def _legend(sheet: Sheet, curves: list[Curve], corner: tuple[float, float], room: float) -> None:
    labels, across = _legend_layout(curves, room)
    legend = sheet.legend(
        [line_of(curve) for curve in curves],
        ["."] * len(curves),
        loc="upper left",
        bbox_to_anchor=corner,
        ncols=across,
        frameon=False,
        borderpad=0,
        borderaxespad=0,
        labelspacing=0.25,
        handletextpad=0.4,
        columnspacing=1.0,
    )
    # Set afterwards, since some versions of matplotlib drop a label that starts with "_".
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


def _legend_layout(curves: list[Curve], room: float) -> tuple[list[str], int]:
    """The labels, and how many fit side by side."""
    labels = [wrapped(curve.label, room - KEY) for curve in curves]
    return labels, max(1, int(room // (KEY + max(map(text_width, ["", *labels])))))


def _legend_height(curves: list[Curve], room: float) -> float:
    labels, across = _legend_layout(curves, room)
    lines = max((label.count("\n") + 1 for label in labels), default=0)
    return math.ceil(len(labels) / across) * lines * (LINE + 1)
