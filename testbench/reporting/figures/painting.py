"""Painting one panel on matplotlib axes that run from 0 to 1 in both directions."""

import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure as MplFigure
from matplotlib.lines import Line2D
from matplotlib.typing import LineStyleType
from numpy.typing import ArrayLike

from testbench.base.arrays import Complexes
from testbench.reporting.figures.guides import GUIDE_LABEL_GAP, place_slope_guides
from testbench.reporting.figures.layout import (
    FONT_SIZE,
    POINTS_PER_INCH,
    Frame,
    left_margin,
    x_tick_label_centres,
)
from testbench.reporting.figures.plots import Curve, ParticlePlot, Plot, to_floats
from testbench.reporting.figures.scales import Scale
from testbench.reporting.style import INK

COLOUR_MAP = "viridis"
SOLID_COLOUR = "#9a9a9a"
"""The colour of walls and other solid particles."""
AXIS_COLOUR = "#666666"
PARTICLE_DPI = 330
"""The resolution of particles, which are too many to draw as vectors."""
COINCIDENCE_TOLERANCE = 0.004
"""Points of two curves coincide if they are closer than this fraction of the axes."""
MIN_COINCIDENT_FRACTION = 0.7
"""One curve hides another if more than this fraction of their points coincide."""

_Stroke = tuple[tuple[float, float], tuple[float, float]]
"""A straight line, as ((x0, x1), (y0, y1))."""


@contextmanager
def report_style(font_families: Sequence[str], id_salt: str = "") -> Iterator[None]:
    """Apply the report's matplotlib settings, whatever the user's own are.

    The ids in an SVG are hashed with `id_salt`, so they are repeatable and differ between figures.
    """
    rc_params: dict[Any, Any] = {
        **{key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"},
        "font.family": list(font_families),
        "font.size": FONT_SIZE,
        "text.parse_math": False,
        "text.color": INK,
        "axes.edgecolor": AXIS_COLOUR,
        "axes.linewidth": 0.5,
        "svg.fonttype": "none",
        "svg.hashsalt": id_salt,
        "pdf.fonttype": 42,
    }
    with matplotlib.rc_context(rc_params), warnings.catch_warnings():
        # `Fonts.warnings` reports missing glyphs once, and says what to install.
        warnings.filterwarnings("ignore", r"(?s)Glyph \d+ .* missing|Matplotlib currently does not")
        yield


def blank_figure(width: float, height: float) -> MplFigure:
    """Return an empty matplotlib figure of this size in points."""
    return MplFigure((width / POINTS_PER_INCH, height / POINTS_PER_INCH))


def reused_figure(width: float, height: float) -> MplFigure:
    """Return a figure to paint one panel or colour bar on, valid only until the next call.

    Making axes takes as long as painting on them, so this figure keeps its own from call to call.
    """
    mpl_figure = _kept_figure(threading.get_ident())
    mpl_figure.set_size_inches(width / POINTS_PER_INCH, height / POINTS_PER_INCH)
    return mpl_figure


@cache
def _kept_figure(thread: int) -> MplFigure:
    return MplFigure()


def paint_panel(
    mpl_figure: MplFigure,
    panel: Plot | ParticlePlot,
    frame: Frame,
    corner: tuple[float, float],
    shows_y_axis: bool,
) -> None:
    """Paint a panel with its ticks and labels. `corner` is its axes' lower left, in points."""
    axes = _blank_axes(mpl_figure, corner, frame.width, frame.height)
    x, y = frame.x, frame.y
    x_ticks = x.scale.normalise(to_floats(list(x.ticks)))
    y_ticks = y.scale.normalise(to_floats(list(y.ticks)))
    if isinstance(panel, Plot):
        _add_strokes(axes, [*map(_vertical, x_ticks), *map(_horizontal, y_ticks)])
        _paint_plot(axes, panel, frame)
    else:
        _paint_particles(axes, panel, frame)

    dx, dy = 1 / frame.width, 1 / frame.height  # one point, in the coordinates of the axes
    tick_marks = [_vertical(tick, 0, -2.5 * dy) for tick in x_ticks]
    if shows_y_axis:
        tick_marks += [_horizontal(tick, 0, -2.5 * dx) for tick in y_ticks]
    _add_strokes(axes, tick_marks, color=AXIS_COLOUR, clip_on=False)
    centres = x_tick_label_centres(x.scale, x.ticks, frame.width)
    for centre, label in zip(centres, x.ticks.values(), strict=True):
        axes.text(centre * dx, -10.5 * dy, label, ha="center", va="baseline")
    axes.text(0.5, -14.5 * dy, x.label, ha="center", va="top")
    axes.text(0, 1 + 4 * dy, frame.title, ha="left", va="baseline", weight="bold")
    if shows_y_axis:
        for tick, label in zip(y_ticks, y.ticks.values(), strict=True):
            axes.text(-4 * dx, tick - 2.5 * dy, label, ha="right", va="baseline")
        label_x = (2 - left_margin(y)) * dx
        axes.text(label_x, 0.5, y.label, ha="center", va="top", rotation=90, rotation_mode="anchor")


def paint_colour_bar(
    mpl_figure: MplFigure, plot: ParticlePlot, corner: tuple[float, float], width: float
) -> None:
    """Paint a horizontal colour bar. `corner` is its lower left, in points."""
    axes = _blank_axes(mpl_figure, corner, width, 6)
    ramp = np.linspace(0, 1, 128)[None]
    axes.imshow(ramp, cmap=COLOUR_MAP, extent=(0, 1, 0, 1), aspect="auto", interpolation="none")
    scale = Scale.around(plot.value_limits, margin=0)
    ticks = {float(scale.normalise(value)): label for value, label in scale.ticks(5).items()}
    tick_marks = [_vertical(tick, 0, -0.4) for tick in ticks]
    _add_strokes(axes, tick_marks, color=AXIS_COLOUR, clip_on=False)
    for tick, label in ticks.items():
        axes.text(tick, -1.7, label, ha="center", va="baseline")
    axes.text(0.5, -2.3, plot.quantity, ha="center", va="top")


def make_line(curve: Curve, x: ArrayLike = (), y: ArrayLike = (), weight: float = 1) -> Line2D:
    """Return a line in the curve's style. With no points, it is the curve's sample in a legend.

    A `weight` above 1 makes the line and its markers heavier, to show from under another curve.
    """
    if curve.mode == "background":
        return Line2D(x, y, color="#d0d0d0", linewidth=0.6, zorder=1.2)
    if curve.mode == "mesh":
        return Line2D(x, y, color=AXIS_COLOUR, linewidth=0.25)
    if curve.mode == "dots":
        return Line2D(
            x, y, color=AXIS_COLOUR, linestyle="none", marker="o", markersize=1, markeredgewidth=0
        )
    style = curve.style
    linestyle: LineStyleType = "-"
    if curve.mode == "markers":
        linestyle = "none"
    elif style.dashes:
        linestyle = (0, style.dashes)
    has_markers = curve.mode != "line" and style.marker
    marker_scale = 1 if curve.mode in ("line-with-few-markers", "markers") else weight
    return Line2D(
        x,
        y,
        color=style.colour,
        linewidth=0.8 if style.colour == INK else weight**1.4,
        linestyle=linestyle,
        marker=style.marker if has_markers else "none",
        markersize=marker_size(style.marker) * marker_scale,
        markeredgewidth=0.9 if style.marker in ("x", "+", "1") else 0.55,
        zorder=3 if style.colour == INK else 2,
    )


def marker_size(marker: str) -> float:
    """Return the size in points at which this marker looks about as heavy as the others."""
    return {"*": 5.0, "D": 2.8, "s": 3.0, "o": 3.3, "x": 4.0, "+": 5.0, "1": 6.0}.get(marker, 3.8)


def _blank_axes(
    mpl_figure: MplFigure, corner: tuple[float, float], width: float, height: float
) -> Axes:
    """Add axes that have a border and nothing else. The arguments are in points."""
    figure_width, figure_height = mpl_figure.get_size_inches() * POINTS_PER_INCH
    left, bottom = corner
    box = left / figure_width, bottom / figure_height, width / figure_width, height / figure_height
    if mpl_figure is _kept_figure(threading.get_ident()) and mpl_figure.axes:
        (axes,) = mpl_figure.axes
        axes.set_position(box)
        painted = axes.artists, axes.collections, axes.images, axes.lines, axes.patches, axes.texts
        for artist in [artist for kind in painted for artist in kind]:
            artist.remove()
    else:
        axes = mpl_figure.add_axes(box)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set_axis_off()
    border = [_horizontal(0), _horizontal(1), _vertical(0), _vertical(1)]
    _add_strokes(
        axes, border, color=AXIS_COLOUR, clip_on=False, zorder=4, solid_capstyle="projecting"
    )
    return axes


def _vertical(x: float, y0: float = 0, y1: float = 1) -> _Stroke:
    return (x, x), (y0, y1)


def _horizontal(y: float, x0: float = 0, x1: float = 1) -> _Stroke:
    return (x0, x1), (y, y)


def _add_strokes(axes: Axes, strokes: Sequence[_Stroke], **properties: Any) -> None:
    """Add straight lines as one artist. They look like a grid, unless `properties` says not."""
    if not strokes:
        return
    x = [value for x_ends, _ in strokes for value in (*x_ends, np.nan)]
    y = [value for _, y_ends in strokes for value in (*y_ends, np.nan)]
    properties = {"color": "#ebebeb", "linewidth": 0.5, "zorder": 1, **properties}
    axes.add_artist(Line2D(x, y, **properties))


def _paint_plot(axes: Axes, plot: Plot, frame: Frame) -> None:
    """Paint a plot's dotted rules, slope guides and curves."""
    x_scale, y_scale = frame.x.scale, frame.y.scale
    rules = []
    if plot.x_rule is not None:
        rules.append(_vertical(float(x_scale.normalise(plot.x_rule))))
    if plot.y_rule is not None:
        rules.append(_horizontal(float(y_scale.normalise(plot.y_rule))))
    _add_strokes(axes, rules, color=AXIS_COLOUR, linewidth=0.7, linestyle=(0, (1, 2)), zorder=1.5)
    if plot.guide_slopes:
        _paint_slope_guides(axes, plot, frame)

    points = [x_scale.normalise(curve.x) + 1j * y_scale.normalise(curve.y) for curve in plot.curves]
    for index, curve in enumerate(plot.curves):
        later_curves = zip(plot.curves[index + 1 :], points[index + 1 :], strict=True)
        hidden_by = sum(
            _curves_coincide(other_points, points[index])
            for other, other_points in later_curves
            if other.mode == curve.mode and other.label
        )
        _paint_curve(axes, curve, index, frame, weight=1 + 0.55 * min(hidden_by, 2))
    if not any(np.isfinite(curve_points).any() for curve_points in points):
        axes.text(0.5, 0.5, "no values to draw", ha="center", color=AXIS_COLOUR)


def _curves_coincide(upper: Complexes, lower: Complexes) -> bool:
    """Return whether one curve lies on another, point for point. Each point is x + iy."""
    count = min(len(upper), len(lower))
    if count <= 2:
        return False
    coincides = np.abs(upper[:count] - lower[:count]) < COINCIDENCE_TOLERANCE
    return bool(np.mean(coincides) > MIN_COINCIDENT_FRACTION)


def _paint_curve(axes: Axes, curve: Curve, index: int, frame: Frame, weight: float) -> None:
    """Paint a curve with its markers and error bars, under one id by which a page can hide them."""
    x_scale, y_scale = frame.x.scale, frame.y.scale
    x, y = x_scale.normalise(curve.x), y_scale.normalise(curve.y)
    group_id = f"curve-{index}"
    line = make_line(curve, x, y, weight)
    line.set_gid(group_id)
    axes.add_artist(line)
    if curve.mode == "line-with-few-markers":
        # The markers are staggered, so that those of curves that coincide can all be seen.
        visible = np.flatnonzero((np.abs(x - 0.5) <= 0.5) & (np.abs(y - 0.5) <= 0.5))
        fractions = (np.arange(4) + (0.3 + 0.382 * index) % 1) / 4
        marked = visible[(fractions * len(visible)).astype(int)].tolist() if len(visible) else []
        line.set_markevery(marked)
    if any(curve.hollow):
        hollow = np.array(curve.hollow)
        line.set_markevery(np.flatnonzero(~hollow).tolist())
        open_markers = make_line(curve, x[hollow], y[hollow], weight)
        open_markers.set(linestyle="none", markerfacecolor="white", gid=group_id)
        # A marker such as × has no inside to leave white, so it is faded.
        open_markers.set_alpha(None if curve.style.marker in Line2D.filled_markers else 0.35)
        axes.add_artist(open_markers)

    bars: list[_Stroke] = []
    if curve.x_spread is not None:
        lefts = x_scale.normalise(curve.x - curve.x_spread)
        rights = x_scale.normalise(curve.x + curve.x_spread)
        bars += [_horizontal(*bar) for bar in zip(y, lefts, rights, strict=True)]
    if curve.y_spread is not None:
        bottoms = y_scale.normalise(curve.y - curve.y_spread)
        tops = y_scale.normalise(curve.y + curve.y_spread)
        bars += [_vertical(*bar) for bar in zip(x, bottoms, tops, strict=True)]
    if bars:
        _add_strokes(axes, bars, color=curve.style.colour, linewidth=0.7, gid=group_id, zorder=1.8)


def _paint_slope_guides(axes: Axes, plot: Plot, frame: Frame) -> None:
    tips, origin = place_slope_guides(plot, frame)
    size = np.array([frame.width, frame.height])
    x0, y0 = origin / size
    guides = [((x0, x1), (y0, y1)) for x1, y1 in (origin + tips) / size]
    _add_strokes(axes, guides, color=INK, zorder=3)
    for slope, tip in zip(plot.guide_slopes, tips, strict=True):
        x, y = (origin + tip * (1 + GUIDE_LABEL_GAP / np.hypot(*tip))) / size
        axes.text(x, y - 2 / frame.height, f"{slope:g}", ha="center", size=FONT_SIZE - 1, zorder=3)


def _paint_particles(axes: Axes, plot: ParticlePlot, frame: Frame) -> None:
    """Paint particles as dots, or the cells of a map as rectangles. An unknown value is red."""
    snapshot = plot.snapshot
    x_scale, y_scale = frame.x.scale, frame.y.scale
    diameter = max(1.12 * snapshot.spacing / x_scale.span * frame.width, 0.4)
    dot_properties: dict[str, Any] = {"s": diameter**2, "linewidths": 0, "rasterized": True}
    solid_x = x_scale.normalise(to_floats(snapshot.solid_x))
    solid_y = y_scale.normalise(to_floats(snapshot.solid_y))
    axes.scatter(solid_x, solid_y, c=SOLID_COLOUR, **dot_properties)

    shades = Scale.around(plot.value_limits, margin=0).normalise(to_floats(snapshot.values))
    colours = matplotlib.colormaps[COLOUR_MAP].with_extremes(bad="red")(np.clip(shades, 0, 1))
    x = x_scale.normalise(to_floats(snapshot.x))
    y = y_scale.normalise(to_floats(snapshot.y))
    if len(snapshot.cell) != 2:
        axes.scatter(x, y, c=colours, **dot_properties)
        return
    square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    corners = square * snapshot.cell / [x_scale.span, y_scale.span] / 2
    cells: Any = np.column_stack([x, y])[:, None] + corners  # matplotlib's stubs refuse an array
    axes.add_collection(
        PolyCollection(cells, facecolors=colours, linewidths=0, antialiaseds=False, rasterized=True)
    )
