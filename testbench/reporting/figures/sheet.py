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
    legend_places,
    text_width,
    wrapped,
)
from testbench.reporting.figures.painting import line_of, paint, paint_colour_bar, settings
from testbench.reporting.figures.plots import Picture, Plot

KEY = 27.0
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
    common, own = legend_places(panels)

    # Everything is placed by its depth below the top, since the sheet's height comes last.
    depths, legends, depth = [], [], 0.0
    for start in range(0, len(panels), columns):
        row = range(start, min(start + columns, len(panels)))
        depth += first.size[1]
        depths += [depth - first.bottom] * len(row)
        here = [(panels[i], first.left + pitch * (i - start), pitch) for i in row if own[i]]
        legends += [(*each, depth) for each in here]
        depth += max((_legend_height(panel, room) for panel, _, room in here), default=0)
    if common:
        legends.append((panels[0], first.left, width - first.left, depth))
        depth += _legend_height(panels[0], width - first.left)
    height = depth + (COLOUR_BAR if isinstance(panels[0], Picture) else 0)

    sheet = Sheet((width / 72, height / 72))
    for i, frame in enumerate(placed):
        corner = frame.left + pitch * (i % columns), height - depths[i]
        paint(sheet, panels[i], frame, corner, y_axis=not frame.repeats_y)
    for panel, left, room, top in legends:
        labels, across = _legend_layout(panel, min(room, width - left))
        if isinstance(panel, Plot) and labels:
            sheet.legend(
                [line_of(curve) for curve in panel.legend()],
                labels,
                loc="upper left",
                bbox_to_anchor=(left / width, 1 - top / height),
                ncols=across,
                frameon=False,
                borderpad=0,
                borderaxespad=0,
                labelspacing=0.25,
                handletextpad=0.4,
                columnspacing=1.0,
            )
    if isinstance(panels[0], Picture):
        paint_colour_bar(sheet, panels[0], (width / 2 - 85, COLOUR_BAR - 8), 170)
    return sheet


def _legend_layout(panel: Plot | Picture, room: float) -> tuple[list[str], int]:
    """The labels, and how many fit side by side."""
    curves = panel.legend() if isinstance(panel, Plot) else []
    labels = [wrapped(curve.label, room - KEY) for curve in curves]
    return labels, max(1, int(room // (KEY + max(map(text_width, ["", *labels])))))


def _legend_height(panel: Plot | Picture, room: float) -> float:
    labels, across = _legend_layout(panel, room - RIGHT)
    lines = max((label.count("\n") + 1 for label in labels), default=0)
    return math.ceil(len(labels) / across) * lines * (LINE + 1) + 4
