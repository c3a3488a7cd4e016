"""One panel, painted on matplotlib axes that run from 0 to 1 both ways."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from testbench.base.arrays import Complexes
from testbench.reporting.figures.guides import LABEL_GAP, fan
from testbench.reporting.figures.layout import (
    FONT,
    Frame,
    label_places,
    left_margin,
)
from testbench.reporting.figures.plots import Curve, Picture, Plot, floats
from testbench.reporting.figures.scales import Scale
from testbench.reporting.style import INK

COLOUR_MAP = "viridis"
SOLID = "#9a9a9a"
GREY = "#666666"
DPI = 330
"""Of particles, which are too many to draw as vectors."""


@contextmanager
def settings(fonts: Sequence[str], salt: str = "") -> Iterator[None]:
    """The report's look, whatever the user's own matplotlib settings are."""
    own: dict[Any, Any] = {
        **{key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"},
        "font.family": list(fonts),
        "font.size": FONT,
        "text.parse_math": False,
        "text.color": INK,
        "axes.edgecolor": GREY,
        "axes.linewidth": 0.5,
        "svg.fonttype": "none",
        "svg.hashsalt": salt,
        "pdf.fonttype": 42,
    }
    with matplotlib.rc_context(own), warnings.catch_warnings():
        # `fonts.choose` reports these once, with the mend.
        warnings.filterwarnings("ignore", r"(?s)Glyph \d+ .* missing|Matplotlib currently does not")
        yield


def paint(
    sheet: Figure, panel: Plot | Picture, frame: Frame, corner: tuple[float, float], y_axis: bool
) -> None:
    """`corner` is the lower left of the axes, in points."""
    axes = _blank_axes(sheet, corner, frame.width, frame.height)
    x, y = frame.x, frame.y
    across, up = x.scale.place(floats(list(x.ticks))), y.scale.place(floats(list(y.ticks)))
    if isinstance(panel, Plot):
        _strokes(axes, [((at, at), (0, 1)) for at in across] + [((0, 1), (at, at)) for at in up])
        _plot(axes, panel, frame)
    else:
        _particles(axes, panel, frame)

    dx, dy = 1 / frame.width, 1 / frame.height
    marks = [((at, at), (0, -2.5 * dy)) for at in across]
    marks += [((0, -2.5 * dx), (at, at)) for at in up] if y_axis else []
    _strokes(axes, marks, color=GREY, clip_on=False)
    for at, label in zip(
        label_places(x.scale, x.ticks, frame.width), x.ticks.values(), strict=True
    ):
        axes.text(at * dx, -10.5 * dy, label, ha="center", va="baseline")
    axes.text(0.5, -14.5 * dy, x.label, ha="center", va="top")
    axes.text(0, 1 + 4 * dy, frame.title, ha="left", va="baseline", weight="bold")
    if y_axis:
        for at, label in zip(up, y.ticks.values(), strict=True):
            axes.text(-4 * dx, at - 2.5 * dy, label, ha="right", va="baseline")
        where = (2 - left_margin(y)) * dx, 0.5
        axes.text(*where, y.label, ha="center", va="top", rotation=90, rotation_mode="anchor")


def paint_colour_bar(
    sheet: Figure, picture: Picture, corner: tuple[float, float], width: float
) -> None:
    axes = _blank_axes(sheet, corner, width, 6)
    ramp = np.linspace(0, 1, 128)[None]
    axes.imshow(ramp, cmap=COLOUR_MAP, extent=(0, 1, 0, 1), aspect="auto", interpolation="none")
    scale = Scale.around(picture.value_limits, margin=0)
    ticks = {float(scale.place(value)): label for value, label in scale.ticks(5).items()}
    _strokes(axes, [((at, at), (0, -0.4)) for at in ticks], color=GREY, clip_on=False)
    for at, label in ticks.items():
        axes.text(at, -1.7, label, ha="center", va="baseline")
    axes.text(0.5, -2.3, picture.quantity, ha="center", va="top")


def line_of(curve: Curve, x: Any = (), y: Any = (), weight: float = 1) -> Line2D:
    """With no points, it is the curve's key in a legend."""
    style = curve.style
    if curve.look == "faint":
        return Line2D(x, y, color="#d0d0d0", linewidth=0.6, zorder=1.2)
    return Line2D(
        x,
        y,
        color=style.colour,
        linewidth=0.8 if style.colour == INK else weight**1.4,
        linestyle="none" if curve.look == "points" else (0, style.dashes) if style.dashes else "-",
        marker="none" if curve.look == "plain" else style.marker or "none",
        markersize=marker_size(style.marker) * (1 if curve.look in ("line", "points") else weight),
        markeredgewidth=0.9 if style.marker in ("x", "+", "1") else 0.55,
        zorder=3 if style.colour == INK else 2,
    )


def marker_size(marker: str) -> float:
    """So that all look about as heavy."""
    return {"*": 5.0, "D": 2.8, "s": 3.0, "o": 3.3, "x": 4.0, "+": 5.0, "1": 6.0}.get(marker, 3.8)


def _blank_axes(sheet: Figure, corner: tuple[float, float], width: float, height: float) -> Axes:
    across, up = sheet.get_size_inches() * 72
    axes = sheet.add_axes((corner[0] / across, corner[1] / up, width / across, height / up))
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set_axis_off()
    box = [((0, 1), (at, at)) for at in (0, 1)] + [((at, at), (0, 1)) for at in (0, 1)]
    _strokes(axes, box, color=GREY, clip_on=False, zorder=4, solid_capstyle="projecting")
    return axes


def _strokes(axes: Axes, strokes: Sequence[Any], **look: Any) -> None:
    """Straight lines, each ((x0, x1), (y0, y1)), as one artist."""
    x, y = ([value for stroke in strokes for value in (*stroke[i], np.nan)] for i in (0, 1))
    axes.add_artist(Line2D(x, y, **{"color": "#ebebeb", "linewidth": 0.5, "zorder": 1, **look}))


def _plot(axes: Axes, plot: Plot, frame: Frame) -> None:
    x, y = frame.x.scale, frame.y.scale
    rules: list[Any] = [] if plot.x_rule is None else [((x.place(plot.x_rule),) * 2, (0, 1))]
    rules += [] if plot.y_rule is None else [((0, 1), (y.place(plot.y_rule),) * 2)]
    _strokes(axes, rules, color=GREY, linewidth=0.7, linestyle=(0, (1, 2)), zorder=1.5)
    if plot.slopes:
        _slope_guides(axes, plot, frame)
    places = [x.place(curve.x) + 1j * y.place(curve.y) for curve in plot.curves]
    for index, curve in enumerate(plot.curves):
        later = zip(plot.curves[index + 1 :], places[index + 1 :], strict=True)
        above = sum(
            _hides(at, places[index])
            for other, at in later
            if other.look == curve.look and other.label
        )
        _curve(axes, curve, index, frame, weight=1 + 0.55 * min(above, 2))
    if not any(np.isfinite(at).any() for at in places):
        axes.text(0.5, 0.5, "no values to draw", ha="center", color=GREY)


def _hides(upper: Complexes, lower: Complexes) -> bool:
    """Whether one curve lies on another, point for point. If so the lower is drawn heavier."""
    shared = min(len(upper), len(lower))
    return shared > 2 and bool(np.mean(np.abs(upper[:shared] - lower[:shared]) < 0.004) > 0.7)


def _curve(axes: Axes, curve: Curve, index: int, frame: Frame, weight: float) -> None:
    x, y = frame.x.scale, frame.y.scale
    across, up = x.place(curve.x), y.place(curve.y)
    name = f"curve-{index}"
    line = line_of(curve, across, up, weight)
    line.set_gid(name)
    axes.add_artist(line)
    if curve.look == "line":
        # A few markers, staggered so that those of curves that coincide can all be seen.
        seen = np.flatnonzero((np.abs(across - 0.5) <= 0.5) & (np.abs(up - 0.5) <= 0.5))
        at = (np.arange(4) + (0.3 + 0.382 * index) % 1) / 4
        line.set_markevery(seen[(at * len(seen)).astype(int)].tolist() if len(seen) else [])
    if any(curve.hollow):
        hollow = np.array(curve.hollow)
        line.set_markevery(np.flatnonzero(~hollow).tolist())
        open_points = line_of(curve, across[hollow], up[hollow], weight)
        open_points.set(linestyle="none", markerfacecolor="white", gid=name)
        open_points.set_alpha(None if curve.style.marker in Line2D.filled_markers else 0.35)
        axes.add_artist(open_points)
    bars: list[Any] = []
    if curve.x_spread is not None:
        ends = x.place(curve.x - curve.x_spread), x.place(curve.x + curve.x_spread)
        bars += [((a, b), (at, at)) for a, b, at in zip(*ends, up, strict=True)]
    if curve.y_spread is not None:
        ends = y.place(curve.y - curve.y_spread), y.place(curve.y + curve.y_spread)
        bars += [((at, at), (a, b)) for a, b, at in zip(*ends, across, strict=True)]
    if bars:
        _strokes(axes, bars, color=curve.style.colour, linewidth=0.7, gid=name, zorder=1.8)


def _slope_guides(axes: Axes, plot: Plot, frame: Frame) -> None:
    tips, origin = fan(plot, frame)
    size = np.array([frame.width, frame.height])
    _strokes(
        axes,
        [np.array([origin, origin + tip]).T / size[:, None] for tip in tips],
        color=INK,
        zorder=3,
    )
    for slope, tip in zip(plot.slopes, tips, strict=True):
        x, y = (origin + tip * (1 + LABEL_GAP / np.hypot(*tip))) / size
        axes.text(x, y - 2 / frame.height, f"{slope:g}", ha="center", size=FONT - 1, zorder=3)


def _particles(axes: Axes, picture: Picture, frame: Frame) -> None:
    shot, x, y = picture.snapshot, frame.x.scale, frame.y.scale
    diameter = max(1.12 * shot.spacing / x.span * frame.width, 0.4)
    look: dict[str, Any] = {"s": diameter**2, "linewidths": 0, "rasterized": True}
    axes.scatter(x.place(floats(shot.solid_x)), y.place(floats(shot.solid_y)), c=SOLID, **look)
    shades = Scale.around(picture.value_limits, margin=0).place(floats(shot.values))
    colours = matplotlib.colormaps[COLOUR_MAP].with_extremes(bad="red")(np.clip(shades, 0, 1))
    across, up = x.place(floats(shot.x)), y.place(floats(shot.y))
    if len(shot.cell) != 2:
        axes.scatter(across, up, c=colours, **look)
        return
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * shot.cell / [x.span, y.span] / 2
    patches: Any = np.column_stack([across, up])[:, None] + corners
    look = {"linewidths": 0, "antialiaseds": False, "rasterized": True}
    axes.add_collection(PolyCollection(patches, facecolors=colours, **look))
