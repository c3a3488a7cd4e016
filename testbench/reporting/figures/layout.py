"""The sizes of a figure's panels, in points. They are worked out here, as matplotlib is slow."""

import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Floats
from testbench.reporting.figures.plots import Curve, ParticlePlot, Plot, finite_range, to_floats
from testbench.reporting.figures.scales import Scale
from testbench.reporting.wording import with_unit

POINTS_PER_INCH = 72
PAGE_TEXT_WIDTH = 493.0
"""The width of the text on A4."""
FONT_SIZE = 7.0
LINE_HEIGHT = 1.25 * FONT_SIZE
RIGHT_MARGIN = 9.0
"""The space to the right of a panel's axes."""
COLOUR_BAR_HEIGHT = 34.0
"""The height of a colour bar with its ticks and its label."""
THUMBNAIL_WIDTH = 150.0
THUMBNAIL_HEIGHT = 48.0
MIN_PARTICLE_PLOT_HEIGHT = 40.0
"""A panel of particles takes the shape of its tank, but is no lower than this."""
MAX_PARTICLE_PLOT_HEIGHT = 200.0
"""A panel of particles takes the shape of its tank, but is no higher than this."""
MAX_LABEL_LINES = 3
"""A title or label that needs more lines than this is cut short."""
MAX_POOLED_LEGEND_ENTRIES = 4
"""If a figure has no more labels than this, they all go in one legend."""
_AXES_HEIGHTS = {1: 106.0, 2: 92.0, 3: 88.0, 4: 100.0}
"""The height of the axes by the number of columns. More columns get the same height as four."""


@dataclass(frozen=True)
class Axis:
    """One axis of a panel, with the label of each tick by its value."""

    scale: Scale
    ticks: dict[float, str]
    label: str


@dataclass(frozen=True)
class Frame:
    """One panel: its axes, their width and height, and the margins round them."""

    x: Axis
    y: Axis
    title: str
    width: float
    height: float
    left: float
    top: float
    bottom: float
    repeats_y_axis: bool
    """Whether the y axis is that of the panel to the left, so that print can leave it off."""

    @property
    def outer_width(self) -> float:
        return self.left + self.width + RIGHT_MARGIN

    @property
    def outer_height(self) -> float:
        return self.top + self.height + self.bottom


def text_width(text: str) -> float:
    """Return a generous estimate of the width of the text's longest line in DejaVu Sans."""
    return FONT_SIZE * max(sum(map(_character_width, line)) for line in text.split("\n"))


def _character_width(character: str) -> float:
    """Return the estimated width as a fraction of the font size."""
    if unicodedata.east_asian_width(character) in "WF":
        return 1.0
    if character in " .,:;()iljtfr-/" or "SUPERSCRIPT" in unicodedata.name(character, ""):
        return 0.42
    return 0.85 if character in "−×+=mwMW" else 0.65


def wrap_text(text: str, max_width: float) -> str:
    """Return the text broken into lines that fit `max_width`."""
    if text_width(text) <= max_width:
        return text
    characters = max(4, int(len(text) * max_width / text_width(text.replace("\n", " "))))
    return textwrap.fill(text, characters, max_lines=MAX_LABEL_LINES, placeholder="…")


def columns_for(panels: int) -> int:
    """Return how many panels to put in a row."""
    if panels <= 4:
        return panels
    return 3 if panels <= 6 else 4


def lay_out_frames(
    panels: Sequence[Plot | ParticlePlot], columns: int, is_thumbnail: bool = False
) -> list[Frame]:
    """Return frames of one size, which fill the page's width at `columns` to a row."""
    plots = [_plot_for_axes(panel) for panel in panels]
    if is_thumbnail:
        row_width = THUMBNAIL_WIDTH
        height = max_height = THUMBNAIL_HEIGHT
    else:
        row_width = PAGE_TEXT_WIDTH if columns > 1 else 0.6 * PAGE_TEXT_WIDTH
        max_height = MAX_PARTICLE_PLOT_HEIGHT
        height = _AXES_HEIGHTS.get(columns, _AXES_HEIGHTS[4])
        if plots[0].equal_axes and columns < 3:
            height *= 1.3
    y_settings = {(plot.y_label, plot.log_y, plot.y_limits, plot.equal_axes) for plot in plots}
    shares_y_axis = len(y_settings) == 1 and plots[0].y_limits is not None

    # The margin depends on the ticks, and with equal axes the ticks depend on the margin.
    left = 36.0
    for _ in range(2):
        assumed_left = left
        if shares_y_axis:
            width = (row_width - left) / columns - RIGHT_MARGIN
        else:
            width = row_width / columns - left - RIGHT_MARGIN
        if isinstance(panels[0], ParticlePlot):
            (x0, x1), (y0, y1) = panels[0].x_limits, panels[0].y_limits
            height = min(max(width * (y1 - y0) / (x1 - x0), MIN_PARTICLE_PLOT_HEIGHT), max_height)
        axes = [_make_axes(plot, width, height) for plot in plots]
        left = max(left_margin(y) for _, y in axes)
    width -= (left - assumed_left) / (columns if shares_y_axis else 1)
    shares_y_axis = shares_y_axis and all(y == axes[0][1] for _, y in axes)

    titles = [wrap_text(plot.title, width) for plot in plots]
    top = 5 + LINE_HEIGHT * max(len(title.splitlines()) for title in titles)
    bottom = 17 + LINE_HEIGHT * max(len(x.label.splitlines()) for x, _ in axes)
    return [
        Frame(x, y, title, width, height, left, top, bottom, shares_y_axis and i % columns > 0)
        for i, ((x, y), title) in enumerate(zip(axes, titles, strict=True))
    ]


def _plot_for_axes(panel: Plot | ParticlePlot) -> Plot:
    """Return the panel itself or, for particles, an empty plot with the same axes."""
    if isinstance(panel, Plot):
        return panel
    return Plot(
        with_unit("x", panel.length_unit),
        with_unit("y", panel.length_unit),
        [],
        panel.snapshot.title,
        equal_axes=True,
        x_limits=panel.x_limits,
        y_limits=panel.y_limits,
    )


def left_margin(y: Axis) -> float:
    """Return the width that the y axis needs for its label and its ticks."""
    tick_width = max(map(text_width, ["0.0", *y.ticks.values()]))
    return 10 + LINE_HEIGHT * len(y.label.splitlines()) + tick_width


def x_tick_label_centres(scale: Scale, ticks: dict[float, str], width: float) -> Floats:
    """Return where the labels go. One at either end moves inwards, or the next panel cuts it."""
    half_widths = _half_widths(ticks)
    centres = scale.normalise(to_floats(list(ticks))) * width
    return np.clip(centres, half_widths - 1, width + RIGHT_MARGIN - 6 - half_widths)


def _half_widths(ticks: dict[float, str]) -> Floats:
    return to_floats([text_width(label) / 2 for label in ticks.values()])


def _make_axes(plot: Plot, width: float, height: float) -> tuple[Axis, Axis]:
    """Return the plot's x and y axes at this size."""
    x_values = [curve.x for curve in plot.curves]
    y_values = [curve.y for curve in plot.curves]
    for curve in plot.curves:
        if curve.y_spread is not None:
            y_values += [curve.y + curve.y_spread, curve.y - curve.y_spread]
    x = Scale.around(plot.x_limits or finite_range(x_values, plot.log_x), plot.log_x)
    y = Scale.around(plot.y_limits or finite_range(y_values, plot.log_y), plot.log_y)
    if plot.equal_axes and not (plot.log_x or plot.log_y):
        units_per_point = max(x.span / width, y.span / height)
        x = x.with_span(units_per_point * width)
        y = y.with_span(units_per_point * height)
    return (
        Axis(x, _x_ticks(x, width), wrap_text(plot.x_label, width + RIGHT_MARGIN)),
        Axis(y, y.ticks(max(3, int(height / 15))), wrap_text(plot.y_label, height + 16)),
    )


def _x_ticks(scale: Scale, width: float) -> dict[float, str]:
    """Return as many ticks, up to about 7, as leave 3 points between their labels."""
    for max_ticks in range(7, 1, -1):
        ticks = scale.ticks(max_ticks)
        half_widths = _half_widths(ticks)
        distances = np.diff(x_tick_label_centres(scale, ticks, width))
        if np.all(distances >= half_widths[1:] + half_widths[:-1] + 3):
            break
    return ticks


def assign_legends(panels: Sequence[Plot | ParticlePlot]) -> tuple[list[Curve], list[list[Curve]]]:
    """Return the legend of the whole figure, and that of each panel.

    The figure's legend has the labels that every panel shows, or all labels if there are few or one
    panel has them all. Of panels with the same labels, only the last has a legend.
    """
    legends = [panel.legend() if isinstance(panel, Plot) else {} for panel in panels]
    common = {label: curve for legend in legends for label, curve in legend.items()}
    if len(common) > max(MAX_POOLED_LEGEND_ENTRIES, *map(len, legends)):
        common = {
            label: curve
            for label, curve in common.items()
            if all(label in legend for legend in legends)
        }
    panel_legends: list[list[Curve]] = []
    for i, legend in enumerate(legends):
        if any(legend.keys() == later.keys() for later in legends[i + 1 :]):
            panel_legends.append([])
        else:
            panel_legends.append([curve for label, curve in legend.items() if label not in common])
    return list(common.values()), panel_legends
