"""The report as one HTML file that needs no network. The layout is in templates/."""

import base64
import io
import math
import re
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.colors import to_hex

from testbench.base.arrays import Floats
from testbench.base.templates import escaping_templates
from testbench.reporting.document import Figure, Table
from testbench.reporting.figures.layout import Frame
from testbench.reporting.figures.painting import COLOUR_MAP, SOLID
from testbench.reporting.figures.plots import Picture, Plot, floats
from testbench.reporting.figures.scales import Scale
from testbench.reporting.figures.svg import Drawing, DrawnPanel
from testbench.reporting.formats.rendering import Rendered
from testbench.reporting.formats.tables import data_of
from testbench.results.exhibits import Snapshot
from testbench.results.tables import TABLES, inert, to_csv

FILM_PARTICLES = 250_000
"""An animation keeps at most this many particles over all its frames, which is 1.7 MB."""
_GLYPH = re.compile(r"(?s)<symbol .*?</symbol>")


def to_page(rendered: Rendered, results: Path) -> str:
    """`results` is the folder of stored tables to offer for download."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name in sorted(TABLES):
            # Undated, so that the same results always give the same page.
            zipped.writestr(
                zipfile.ZipInfo(name), (results / name).read_bytes(), zipped.compression
            )
    lines = [line for each in rendered.equations.values() for group in each for line in group.lines]
    glyphs = dict.fromkeys(glyph for line in lines for glyph in _GLYPH.findall(line.svg))
    page = _templates().get_template("page.html")
    return page.render(vars(rendered), archive=archive.getvalue(), glyphs="".join(glyphs))


def to_fragment(rendered: Rendered) -> str:
    return _templates().get_template("fragment.html").render(vars(rendered))


@cache
def _templates() -> jinja2.Environment:
    environment = escaping_templates(__package__)
    environment.filters.update(uri=_uri, records=_records, points=_points, film=_film)
    environment.filters["without_glyphs"] = lambda svg: _GLYPH.sub("", svg)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _uri(content: str | bytes, media: str) -> str:
    data = content.encode() if isinstance(content, str) else content
    return f"data:{media};base64,{base64.b64encode(data).decode()}"


def _records(table: Table) -> list[str]:
    """The CSV's heading and then each row, so that the page can save them in its own order."""
    headings, rows = data_of(table)
    heading = to_csv(headings, [])
    return [heading, *(to_csv(headings, [row]).removeprefix(heading) for row in rows)]


def _rounded(values: Floats) -> list[float | None]:
    return [float(f"{value:.6g}") if math.isfinite(value) else None for value in values]


def _axis(scale: Scale, label: str) -> dict[str, Any]:
    return {**vars(scale), "label": label, "csv": inert(label)}


def _box(frame: Frame) -> list[float]:
    """The axes' left, top, width and height, as fractions of the panel."""
    width, height = frame.size
    return [frame.left / width, frame.top / height, frame.width / width, frame.height / height]


def _points(drawn: DrawnPanel) -> dict[str, Any]:
    """What the page needs to toggle a plot's curves, show their values and save them."""
    plot, frame = drawn.panel, drawn.frame
    assert isinstance(plot, Plot)
    curves = [
        {
            "label": c.label,
            "csv": inert(c.label),
            "x": _rounded(c.x),
            "y": _rounded(c.y),
            "notes": c.notes,
        }
        if c.label
        else None
        for c in plot.curves
    ]
    x, y = _axis(frame.x.scale, plot.x_label), _axis(frame.y.scale, plot.y_label)
    return {"box": _box(frame), "x": x, "y": y, "curves": curves}


def _film(figure: Figure, drawing: Drawing) -> dict[str, Any]:
    """The frames, packed as 16-bit positions and 8-bit shades, to be played on a canvas."""
    picture, animation = drawing.panels[0].panel, figure.animation
    assert isinstance(picture, Picture) and animation
    x, y = Scale.around(picture.x_limits), Scale.around(picture.y_limits)
    shade = Scale.around(picture.value_limits, margin=0)
    total = sum(len(shot.x) + len(shot.solid_x) for shot in animation.frames)
    stride = max(1, math.ceil(total / FILM_PARTICLES))
    shots = animation.frames[::stride]

    def packed(solid: set[tuple[float, float]], shot: Snapshot) -> str:
        solid_x, solid_y = np.reshape(sorted(solid), (-1, 2)).T
        across, up = x.place(np.append(solid_x, shot.x)), y.place(np.append(solid_y, shot.y))
        fluid = np.nan_to_num(np.clip(shade.place(floats(shot.values)), 0, 1) * 63, nan=65)
        shades = np.concatenate([np.full(len(solid), 64), fluid])
        seen = (abs(across - 0.5) <= 0.5) & (abs(up - 0.5) <= 0.5)
        places = (np.concatenate([across[seen], up[seen]]) * 65535).astype("<u2")
        data = places.tobytes() + shades[seen].round().astype("u1").tobytes()
        return base64.b64encode(data).decode()

    solids = [set(zip(shot.solid_x, shot.solid_y, strict=True)) for shot in shots]
    fixed = set.intersection(*solids)  # walls that never move are stored once
    frames = [
        {"title": shot.title, "size": shot.spacing / x.span, "data": packed(solid - fixed, shot)}
        for shot, solid in zip(shots, solids, strict=True)
    ]
    ramp = matplotlib.colormaps[COLOUR_MAP](np.linspace(0, 1, 64))
    return {
        "frames": frames,
        "fixed": packed(fixed, Snapshot("", 0, [], [], [])),
        "rate": max(animation.frames_per_second / stride, 1),
        "aspect": y.span / x.span,
        "colours": [*map(to_hex, ramp), SOLID, "red"],
    }
