"""A figure as an SVG for each panel, so that a page can lay them out to suit its width."""

from dataclasses import dataclass
from functools import cache

from matplotlib.markers import MarkerStyle
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from testbench.reporting.document import Figure
from testbench.reporting.figures.fonts import Fonts
from testbench.reporting.figures.layout import (
    COLOUR_BAR_HEIGHT,
    Frame,
    assign_legends,
    lay_out_frames,
)
from testbench.reporting.figures.painting import (
    marker_size,
    paint_colour_bar,
    paint_panel,
    report_style,
    reused_figure,
)
from testbench.reporting.figures.plots import Curve, CurveMode, ParticlePlot, Plot
from testbench.reporting.figures.svg_writer import to_compact_svg
from testbench.reporting.style import Style

COLOUR_BAR_WIDTH = 220.0
"""The width of a colour bar's SVG in points, with a margin at each end."""


@dataclass(frozen=True)
class LegendEntry:
    """A label, and a sample of its curve as SVG."""

    label: str
    svg: str


@dataclass(frozen=True)
class DrawnPanel:
    """A panel as SVG, with the data and the layout that it was drawn from."""

    panel: Plot | ParticlePlot
    frame: Frame
    svg: str
    legend: list[LegendEntry]


@dataclass(frozen=True)
class Drawing:
    """A whole figure as pieces of SVG."""

    panels: list[DrawnPanel]
    legend: list[LegendEntry]
    colour_bar: str | None
    """The SVG of the colour bar, if the panels show particles."""


def draw_figure(figure: Figure, fonts: Fonts, id_prefix: str = "") -> Drawing:
    """Draw a figure. `id_prefix` keeps its ids apart from those of others on the same page."""
    fonts.register()
    figure_legend, panel_legends = assign_legends(figure.panels)
    frames = lay_out_frames(figure.panels, figure.columns, is_thumbnail=bool(figure.card_text))
    drawn_panels = []
    colour_bar = None
    with report_style(fonts.families):
        for i, frame in enumerate(frames):
            panel = figure.panels[i]
            mpl_figure = reused_figure(frame.outer_width, frame.outer_height)
            paint_panel(mpl_figure, panel, frame, (frame.left, frame.bottom), shows_y_axis=True)
            svg = to_compact_svg(mpl_figure, f"{id_prefix}{figure.anchor}{i}")
            drawn_panels.append(DrawnPanel(panel, frame, svg, _legend_entries(panel_legends[i])))
        if isinstance(figure.panels[0], ParticlePlot):
            mpl_figure = reused_figure(COLOUR_BAR_WIDTH, COLOUR_BAR_HEIGHT)
            corner = (25, COLOUR_BAR_HEIGHT - 8)
            paint_colour_bar(mpl_figure, figure.panels[0], corner, COLOUR_BAR_WIDTH - 50)
            colour_bar = to_compact_svg(mpl_figure, id_prefix + figure.anchor)
    return Drawing(drawn_panels, _legend_entries(figure_legend), colour_bar)


def _legend_entries(curves: list[Curve]) -> list[LegendEntry]:
    return [LegendEntry(curve.label, _swatch_svg(curve.style, curve.mode)) for curve in curves]


@cache
def _swatch_svg(style: Style, mode: CurveMode) -> str:
    """Return a sample of a curve's line and marker."""
    paths = []
    if mode != "markers":
        dashes = " ".join(map(str, style.dashes)) or "none"
        paths.append(f'<path d="M-8 0H8" stroke-dasharray="{dashes}"/>')
    if mode != "line" and style.marker:
        paths.append(f'<path d="{_marker_path_data(style.marker)}" stroke-width="0.7"/>')
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" width="16pt" height="8pt" viewBox="-8 -4 16 8" '
        f'fill="{style.colour}" stroke="{style.colour}">{"".join(paths)}</svg>'
    )


def _marker_path_data(name: str) -> str:
    """Return the outline of one of matplotlib's markers as the `d` of an SVG path."""
    marker = MarkerStyle(name)
    size = 1.15 * marker_size(name)
    path = marker.get_path().transformed(marker.get_transform() + Affine2D().scale(size, -size))
    letters = {Path.MOVETO: "M", Path.LINETO: "L", Path.CURVE4: "C"}
    commands = []
    for coordinates, code in path.iter_segments(simplify=False):
        if code == Path.CLOSEPOLY:
            commands.append("Z")
        else:
            commands.append(letters[code] + " ".join(f"{value:.2f}" for value in coordinates))
    return "".join(commands)
