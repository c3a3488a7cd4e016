"""Writing a matplotlib figure as SVG that is small, and can go inside a page."""

import base64
import io
import re
from functools import lru_cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backend_bases import GraphicsContextBase
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure as MplFigure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextToPath
from PIL import Image

from testbench.reporting.figures.layout import POINTS_PER_INCH
from testbench.reporting.figures.painting import PARTICLE_DPI

NEARLY_WHITE = 250
"""A palette's entry that is this bright in every channel is the background, mixed with edges."""


class _Renderer(RendererSVG):
    """matplotlib's renderer, which here measures each text once, and writes small pictures."""

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: Any
    ) -> tuple[float, float, float]:
        return _measure_text(s, prop.copy(), ismath)

    def draw_image(
        self, gc: GraphicsContextBase, x: float, y: float, im: Any, transform: Any = None
    ) -> None:
        """Write rasterised artists, whose rows go upwards. Any other image has a `transform`."""
        if transform is not None:
            super().draw_image(gc, x, y, im, transform)
            return
        height, width = np.multiply(im.shape[:2], POINTS_PER_INCH / self.image_dpi)
        box = {"x": x, "y": self.height - y - height, "width": width, "height": height}
        png = base64.b64encode(_to_palette_png(im[::-1])).decode()
        attributes = {name: f"{value:.6g}" for name, value in box.items()}
        self.writer.element(
            "image", attrib={"xlink:href": f"data:image/png;base64,{png}", **attributes}
        )


@lru_cache(maxsize=4096)
def _measure_text(text: str, font: FontProperties, is_math: Any) -> tuple[float, float, float]:
    """Return the width, height and descent. matplotlib forgets them from one panel to the next."""
    return TextToPath().get_text_width_height_descent(text, font, is_math)


def _to_palette_png(rgba: np.ndarray) -> bytes:
    """Return a picture as PNG, flattened on to white and reduced to 256 colours.

    An octree is many times as fast as a median cut, and as true to dots with their soft edges. A
    map has few enough colours to keep them all, where an octree would draw bands.
    """
    image = Image.fromarray(rgba)
    opaque = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    method = Image.Quantize.MEDIANCUT if opaque.getcolors(256) else Image.Quantize.FASTOCTREE
    reduced = opaque.quantize(256, method)
    palette = np.array(reduced.getpalette(), np.uint8).reshape(-1, 3)
    palette[palette.min(axis=1) >= NEARLY_WHITE] = 255
    reduced.putpalette(palette.tobytes())
    buffer = io.BytesIO()
    reduced.save(buffer, "png")
    return buffer.getvalue()


def _to_svg(mpl_figure: MplFigure) -> str:
    """Return what `savefig` would write with a transparent background, through `_Renderer`."""
    buffer = io.StringIO()
    mpl_figure.set_dpi(POINTS_PER_INCH)
    mpl_figure.set_frameon(False)
    width, height = mpl_figure.get_size_inches()
    vectors = _Renderer(
        width * POINTS_PER_INCH, height * POINTS_PER_INCH, buffer, image_dpi=PARTICLE_DPI
    )
    mixed: Any = MixedModeRenderer(mpl_figure, width, height, PARTICLE_DPI, vectors)
    mpl_figure.draw(mixed)
    vectors.finalize()
    return buffer.getvalue()


def to_compact_svg(mpl_figure: MplFigure, id_salt: str) -> str:
    """Return SVG that can go inside a page, with each curve's index in `data-curve`.

    Call this under `report_style`. The ids in the SVG are hashed with `id_salt`.
    """
    matplotlib.rcParams["svg.hashsalt"] = id_salt
    svg = _to_svg(mpl_figure)
    svg = svg[svg.index("<svg ") :].replace("<svg ", '<svg stroke-linejoin="round" ', 1)
    # Users' text can't match these patterns: its angle brackets are escaped.
    svg = re.sub(r"(?s)<metadata>.*?</metadata>|<style .*?</style>", "", svg)
    svg = re.sub(r'<g id="curve-(\d+)">', r'<g data-curve="\1">', svg)
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)
    svg = re.sub(r">\s*\n\s*<", "><", svg)
    # The rest only makes the SVG smaller, to a third or so.
    svg = re.sub(r"<(?:path|use) [^>]*>", _shorten_coordinates, svg)
    return re.sub(r'<use [^>]*?( style="[^"]*")/>(?:<use [^>]*?\1/>)*', _hoist_shared_style, svg)


def _shorten_coordinates(tag: re.Match[str]) -> str:
    """Return the tag with two decimals in each number, and no needless white space."""
    text = re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", tag[0]))
    return text.replace(" L ", "L").replace(" C ", "C")


def _hoist_shared_style(markers: re.Match[str]) -> str:
    """Return the markers in a group, which holds the style that each of them had."""
    style = markers[1]
    return f"<g{style}>{markers[0].replace(style, '')}</g>"
