"""The sizes of a figure's panels, in points. Worked out here, since matplotlib's way is slow."""

import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Floats
from testbench.reporting.figures.plots import Curve, Picture, Plot, extent, floats
from testbench.reporting.figures.scales import Scale
from testbench.reporting.wording import with_unit

PAGE = 493.0
"""The width of the text on A4."""
FONT = 7.0
LINE = 1.25 * FONT
RIGHT = 9.0
COLOUR_BAR = 34.0
THUMBNAIL = 150.0, 62.0
_HEIGHTS = {1: 112.0, 2: 104.0, 3: 92.0}


@dataclass(frozen=True)
class Axis:
    scale: Scale
    ticks: dict[float, str]
    label: str


@dataclass(frozen=True)
class Frame:
    """One panel: its axes, and the margins round them."""

    x: Axis
    y: Axis
    title: str
    width: float
    height: float
    left: float
    top: float
    bottom: float
    repeats_y: bool
    """Whether its y axis is that of the panel to its left, so that print can leave it off."""

    @property
    def size(self) -> tuple[float, float]:
        return self.left + self.width + RIGHT, self.top + self.height + self.bottom


def text_width(text: str) -> float:
    """An estimate for DejaVu Sans, on the generous side."""
    return FONT * max(sum(map(_character_width, line)) for line in text.split("\n"))


def _character_width(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF":
        return 1.0
    if character in " .,:;()iljtfr-/" or "SUPERSCRIPT" in unicodedata.name(character, ""):
        return 0.42
    return 0.85 if character in "−×+=mwMW" else 0.65


def wrapped(text: str, room: float, lines: int = 3) -> str:
    if text_width(text) <= room:
        return text
    columns = max(4, int(len(text) * room / text_width(text.replace("\n", " "))))
    return textwrap.fill(text, columns, max_lines=lines, placeholder="…")


def columns_for(panels: int) -> int:
    return panels if panels <= 4 else 3 if panels <= 6 else 4


def frames(panels: Sequence[Plot | Picture], columns: int, small: bool = False) -> list[Frame]:
    """Frames of one size, that fill the page's width at `columns` to a row."""
    plots = [_as_plot(panel) for panel in panels]
    height = _HEIGHTS.get(columns, 104.0) * (1.3 if plots[0].equal_axes and columns < 3 else 1)
    y_axes = {(plot.y_label, plot.log_y, plot.y_limits, plot.equal_axes) for plot in plots}
    shared = len(y_axes) == 1 and plots[0].y_limits is not None
    page = PAGE if columns > 1 else 0.6 * PAGE
    page, height, tallest = (*THUMBNAIL, THUMBNAIL[1]) if small else (page, height, 200.0)

    # The margin depends on the ticks, and with equal axes the ticks depend on the margin.
    left = 36.0
    for _ in range(2):
        width = ((page - left) / columns if shared else page / columns - left) - RIGHT
        if isinstance(panels[0], Picture):
            (x0, x1), (y0, y1) = panels[0].x_limits, panels[0].y_limits
            height = min(max(width * (y1 - y0) / (x1 - x0), 40.0), tallest)
        axes = [_axes(plot, width, height) for plot in plots]
        used, left = left, max(map(left_margin, (y for _, y in axes)))
    width -= (left - used) / (columns if shared else 1)
    shared = shared and all(y == axes[0][1] for _, y in axes)

    titles = [wrapped(plot.title, width) for plot in plots]
    top = 5 + LINE * max(len(title.splitlines()) for title in titles)
    bottom = 17 + LINE * max(len(x.label.splitlines()) for x, _ in axes)
    return [
        Frame(x, y, title, width, height, left, top, bottom, shared and i % columns > 0)
        for i, ((x, y), title) in enumerate(zip(axes, titles, strict=True))
    ]


def _as_plot(panel: Plot | Picture) -> Plot:
    if isinstance(panel, Plot):
        return panel
    title, x, y = panel.snapshot.title, panel.x_limits, panel.y_limits
    across, up = (with_unit(axis, panel.length_unit) for axis in "xy")
    return Plot(across, up, [], title, equal_axes=True, x_limits=x, y_limits=y)


def left_margin(y: Axis) -> float:
    return 10 + LINE * len(y.label.splitlines()) + max(map(text_width, ["0.0", *y.ticks.values()]))


def label_places(scale: Scale, ticks: dict[float, str], width: float) -> Floats:
    """Along the x axis. A label at either end is nudged inwards, or the next panel would cut it."""
    halves = floats([text_width(label) / 2 for label in ticks.values()])
    return np.clip(scale.place(floats(list(ticks))) * width, halves - 1, width + RIGHT - 6 - halves)


def _axes(plot: Plot, width: float, height: float) -> tuple[Axis, Axis]:
    x_limits = plot.x_limits or extent([curve.x for curve in plot.curves], plot.log_x)
    tops = [
        c.y + sign * c.y_spread for c in plot.curves if c.y_spread is not None for sign in (1, -1)
    ]
    y_limits = plot.y_limits or extent([*(curve.y for curve in plot.curves), *tops], plot.log_y)
    x, y = Scale.around(x_limits, plot.log_x), Scale.around(y_limits, plot.log_y)
    if plot.equal_axes and not (plot.log_x or plot.log_y):
        unit = max(x.span / width, y.span / height)
        x, y = x.widened(unit * width), y.widened(unit * height)
    for room in range(7, 1, -1):
        ticks = x.ticks(room)
        halves = floats([text_width(label) / 2 for label in ticks.values()])
        if np.all(np.diff(label_places(x, ticks, width)) >= halves[1:] + halves[:-1] + 3):
            break
    y_ticks = y.ticks(max(3, int(height / 15)))
    return (
        Axis(x, ticks, wrapped(plot.x_label, width + RIGHT)),
        Axis(y, y_ticks, wrapped(plot.y_label, height + 16)),
    )


def legends(panels: Sequence[Plot | Picture]) -> tuple[list[Curve], list[list[Curve]]]:
    """The legend of the whole figure, and that of each panel.

    What every panel shows goes in the first, as does everything if there is little. Of panels that
    show the same, the last has the legend.
    """
    keys = [{c.label: c for c in x.legend()} if isinstance(x, Plot) else {} for x in panels]
    every = {label: curve for each in keys for label, curve in each.items()}
    if len(every) > 4:
        every = {label: c for label, c in every.items() if all(label in each for each in keys)}
    own = [
        [curve for label, curve in each.items() if label not in every]
        if not any(each.keys() == later.keys() for later in keys[i + 1 :])
        else []
        for i, each in enumerate(keys)
    ]
    return list(every.values()), own
