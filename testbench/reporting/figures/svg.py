"""A figure as an SVG for each panel, so that a page can lay them out to suit its width."""

import base64
import io
import re
from dataclasses import dataclass
from functools import cache

from matplotlib.figure import Figure as Sheet
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from PIL import Image

from testbench.reporting.document import Figure
from testbench.reporting.figures.fonts import Fonts
from testbench.reporting.figures.layout import COLOUR_BAR, Frame, frames, legends
from testbench.reporting.figures.painting import DPI, marker_size, paint, paint_colour_bar, settings
from testbench.reporting.figures.plots import Curve, Picture, Plot
from testbench.reporting.style import Style

BAR_WIDTH = 220.0


@dataclass(frozen=True)
class Key:
    """An entry of a legend."""

    label: str
    svg: str


@dataclass(frozen=True)
class DrawnPanel:
    panel: Plot | Picture
    frame: Frame
    svg: str
    legend: list[Key]


@dataclass(frozen=True)
class Drawing:
    panels: list[DrawnPanel]
    legend: list[Key]
    colour_bar: str


def draw(figure: Figure, fonts: Fonts, prefix: str = "") -> Drawing:
    """`prefix` sets its ids apart from those of any other drawing on the same page."""
    fonts.register()
    common, own = legends(figure.panels)
    drawn = []
    for i, frame in enumerate(frames(figure.panels, figure.columns, bool(figure.beside))):
        panel = figure.panels[i]
        with settings(fonts.families, f"{prefix}{figure.anchor}{i}"):
            sheet = Sheet((frame.size[0] / 72, frame.size[1] / 72))
            paint(sheet, panel, frame, (frame.left, frame.bottom), y_axis=True)
            drawn.append(DrawnPanel(panel, frame, _svg(sheet), _keys(own[i])))
    first, bar = figure.panels[0], ""
    if isinstance(first, Picture):
        with settings(fonts.families, prefix + figure.anchor):
            sheet = Sheet((BAR_WIDTH / 72, COLOUR_BAR / 72))
            paint_colour_bar(sheet, first, (25, COLOUR_BAR - 8), BAR_WIDTH - 50)
            bar = _svg(sheet)
    return Drawing(drawn, _keys(common), bar)


def _svg(sheet: Sheet) -> str:
    text = io.StringIO()
    sheet.savefig(text, format="svg", dpi=DPI, transparent=True)
    svg = text.getvalue()
    svg = svg[svg.index("<svg ") :].replace("<svg ", '<svg stroke-linejoin="round" ', 1)
    # Users' text can't match these patterns: its angle brackets are escaped.
    svg = re.sub(r"(?s)<metadata>.*?</metadata>|<style .*?</style>", "", svg)
    svg = re.sub(r'<g id="curve-(\d+)">', r'<g data-curve="\1">', svg)
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)
    svg = re.sub(r">\s*\n\s*<", "><", svg)
    # The rest only makes it smaller, to a third or so.
    svg = re.sub(r"<(?:path|use) [^>]*>", _shortened, svg)
    svg = re.sub(r'<use [^>]*?( style="[^"]*")/>(?:<use [^>]*?\1/>)*', _styled_once, svg)
    return re.sub(r'(<image [^>]*?base64,)([^"]*)', _with_palette, svg)


def _shortened(tag: re.Match[str]) -> str:
    text = re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", tag[0]))
    return text.replace(" L ", "L").replace(" C ", "C")


def _styled_once(markers: re.Match[str]) -> str:
    return f"<g{markers[1]}>{markers[0].replace(markers[1], '')}</g>"


def _with_palette(image: re.Match[str]) -> str:
    full = Image.open(io.BytesIO(base64.b64decode(image[2]))).convert("RGBA")
    flat = Image.alpha_composite(Image.new("RGBA", full.size, "white"), full).convert("RGB")
    packed = io.BytesIO()
    flat.quantize(128).save(packed, "png")
    return image[1] + base64.b64encode(packed.getvalue()).decode()


def _keys(curves: list[Curve]) -> list[Key]:
    return [Key(curve.label, _swatch(curve.style, curve.look)) for curve in curves]


@cache
def _swatch(style: Style, look: str) -> str:
    parts = []
    if look != "points":
        dashes = " ".join(map(str, style.dashes)) or "none"
        parts.append(f'<path d="M-8 0H8" stroke-dasharray="{dashes}"/>')
    if look != "plain" and style.marker:
        marker = MarkerStyle(style.marker)
        size = 1.15 * marker_size(style.marker)
        path = marker.get_path().transformed(marker.get_transform() + Affine2D().scale(size, -size))
        letters = {Path.MOVETO: "M", Path.LINETO: "L", Path.CURVE4: "C", Path.CLOSEPOLY: "Z"}
        outline = "".join(
            letters[code] + ("" if code == Path.CLOSEPOLY else " ".join(f"{v:.2f}" for v in points))
            for points, code in path.iter_segments(simplify=False)
        )
        parts.append(f'<path d="{outline}" stroke-width="0.7"/>')
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" width="16pt" height="8pt" viewBox="-8 -4 16 8" '
        f'fill="{style.colour}" stroke="{style.colour}">{"".join(parts)}</svg>'
    )
