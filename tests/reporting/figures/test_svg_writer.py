import base64
import io
import re

import numpy as np
import pytest
from matplotlib.patches import Rectangle
from PIL import Image

from testbench.reporting.figures.painting import blank_figure, report_style
from testbench.reporting.figures.svg_writer import to_compact_svg


def picture_of(paint):
    """Return the box and the pixels of what is painted on a figure of 144 by 72 points."""
    with report_style(["DejaVu Sans"]):
        figure = blank_figure(144, 72)
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 144), ylim=(0, 72))
        axes.set_axis_off()
        paint(axes)
        (tag,) = re.findall("<image [^>]*>", to_compact_svg(figure, ""))
    attributes = dict(re.findall(r'([\w:]+)="([^"]*)"', tag))
    png = base64.b64decode(attributes["xlink:href"].partition(",")[2])
    box = [float(attributes[name]) for name in ("x", "y", "width", "height")]
    return box, np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))


def test_a_map_is_upright_and_in_its_place_with_all_its_shades():
    def paint(axes):
        for row in range(48):
            style = {"color": (row / 255, 0, 0), "antialiased": False, "rasterized": True}
            axes.add_patch(Rectangle((20, 10 + row), 100, 1, linewidth=0, **style))

    box, pixels = picture_of(paint)
    assert box == pytest.approx([20, 72 - 58, 100, 48], abs=0.3)
    assert list(dict.fromkeys(pixels[:, 10, 0].tolist())) == list(range(47, -1, -1))


def test_dots_of_many_colours_lie_on_pure_white():
    x, y, shades = np.random.default_rng(0).uniform(5, 65, (3, 300))
    _, pixels = picture_of(lambda axes: axes.scatter(x, y, 4, shades, rasterized=True))
    assert np.median(pixels, axis=(0, 1)).tolist() == [255] * 3
