"""The report as one HTML file that needs no network. The layout is in templates/."""

import base64
import gzip
import io
import math
import re
import zipfile
from functools import cache
from pathlib import Path

import jinja2
import matplotlib
import numpy as np
from matplotlib.colors import to_hex

from testbench.base.arrays import Floats
from testbench.base.templates import escaping_templates
from testbench.reporting.document import Figure, Table
from testbench.reporting.figures.layout import Frame
from testbench.reporting.figures.painting import COLOUR_MAP, SOLID_COLOUR
from testbench.reporting.figures.plots import Curve, ParticlePlot, Plot, methods_in, to_floats
from testbench.reporting.figures.scales import Scale
from testbench.reporting.figures.svg import Drawing, DrawnPanel
from testbench.reporting.formats.figure_data import CURVE_COLUMNS, figure_to_csv, has_data
from testbench.reporting.formats.rendering import Rendered
from testbench.reporting.formats.tables import table_data
from testbench.results.exhibits import Snapshot
from testbench.results.tables import TABLES, escape_formula, to_csv

MAX_ANIMATION_PARTICLES = 250_000
"""An animation keeps at most this many particles over all its frames, which is 1.7 MB."""
_FLUID_SHADES = 64
"""An animation's palette has this many colours for the fluid, and then the two below."""
_SOLID_SHADE = _FLUID_SHADES
_UNKNOWN_SHADE = _FLUID_SHADES + 1
_GLYPH = re.compile(r"(?s)<symbol .*?</symbol>")


def to_page(rendered: Rendered, results_folder: Path) -> str:
    """Return the whole page, which offers the tables in `results_folder` for download."""
    formulas = [
        line.svg
        for groups in rendered.equations.values()
        for group in groups
        for line in group.lines
        if line.svg
    ]
    glyphs = dict.fromkeys(glyph for svg in formulas for glyph in _GLYPH.findall(svg))
    page = _templates().get_template("page.html")
    return page.render(vars(rendered), archive=_zip_tables(results_folder), glyphs="".join(glyphs))


def to_fragment(rendered: Rendered) -> str:
    """Return the document's blocks as HTML to put inside another page, such as a notebook."""
    return _templates().get_template("fragment.html").render(vars(rendered))


def _zip_tables(results_folder: Path) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in sorted(TABLES):
            # The entries are undated, so that the same results always give the same page.
            entry = zipfile.ZipInfo(name)
            archive.writestr(entry, (results_folder / name).read_bytes(), archive.compression)
    return buffer.getvalue()


@cache
def _templates() -> jinja2.Environment:
    environment = escaping_templates(__package__)
    environment.filters.update(
        data_uri=_data_uri,
        csv_lines=_csv_lines,
        gzipped_csv=_gzipped_csv,
        has_data=has_data,
        methods_in=methods_in,
        plot_json=_plot_json,
        animation_json=_animation_json,
        without_glyphs=lambda svg: _GLYPH.sub("", svg),
    )
    environment.globals["curve_columns"] = CURVE_COLUMNS
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _csv_lines(table: Table) -> list[str]:
    """Return the CSV's header and then each row, so that the page can save them in its order."""
    headings, rows = table_data(table)
    header = to_csv(headings, [])
    return [header, *(to_csv(headings, [row]).removeprefix(header) for row in rows)]


def _gzipped_csv(figure: Figure) -> str:
    """Return a figure's CSV in base64. That of particles would otherwise outweigh its pictures."""
    return base64.b64encode(gzip.compress(figure_to_csv(figure).encode(), 3, mtime=0)).decode()


def _plot_json(drawn: DrawnPanel) -> dict[str, object]:
    """Return what controls.js needs to hide a plot's curves, show their values and save them."""
    plot, frame = drawn.panel, drawn.frame
    assert isinstance(plot, Plot)
    return {
        "box": _axes_box(frame),
        "csv": escape_formula(plot.title),
        "x": _axis_json(frame.x.scale, plot.x_label),
        "y": _axis_json(frame.y.scale, plot.y_label),
        "curves": [_curve_json(curve) if curve.label else None for curve in plot.curves],
    }


def _axes_box(frame: Frame) -> list[float]:
    """Return the axes' left, top, width and height, as fractions of the panel."""
    width, height = frame.outer_width, frame.outer_height
    return [frame.left / width, frame.top / height, frame.width / width, frame.height / height]


def _axis_json(scale: Scale, label: str) -> dict[str, object]:
    return {**vars(scale), "label": label, "csv": escape_formula(label)}


def _curve_json(curve: Curve) -> dict[str, object]:
    """Return a curve to six digits or, since an error bar can be shorter than that, in full."""
    digits = 6 if curve.x_spread is None and curve.y_spread is None else 17
    return {
        "label": curve.label,
        "method": curve.method,
        "csv": escape_formula(curve.label),
        "x": _rounded(curve.x, digits),
        "y": _rounded(curve.y, digits),
        "xSpread": _rounded(curve.x_spread, digits),
        "ySpread": _rounded(curve.y_spread, digits),
        "notes": curve.notes,
    }


def _rounded(values: Floats | None, digits: int) -> list[float | None]:
    if values is None:
        return []
    form = f"%.{digits}g"
    return [float(form % value) if math.isfinite(value) else None for value in values.tolist()]


def _animation_json(figure: Figure, drawing: Drawing) -> dict[str, object]:
    """Return an animation's frames and palette, for controls.js to play on a canvas."""
    plot, animation = drawing.panels[0].panel, figure.animation
    assert isinstance(plot, ParticlePlot) and animation
    x_scale = Scale.around(plot.x_limits)
    y_scale = Scale.around(plot.y_limits)
    colour_scale = Scale.around(plot.value_limits, margin=0)
    particles = sum(len(frame.x) + len(frame.solid_x) for frame in animation.frames)
    stride = max(1, math.ceil(particles / MAX_ANIMATION_PARTICLES))
    snapshots = animation.frames[::stride]

    def pack(solid: set[tuple[float, float]], fluid: Snapshot) -> str:
        """Return base64 of every x and every y in 16 bits, and then every shade in 8 bits."""
        solid_x, solid_y = np.reshape(sorted(solid), (-1, 2)).T
        x = x_scale.normalise(np.append(solid_x, fluid.x))
        y = y_scale.normalise(np.append(solid_y, fluid.y))
        levels = np.clip(colour_scale.normalise(to_floats(fluid.values)), 0, 1)
        fluid_shades = np.nan_to_num(levels * (_FLUID_SHADES - 1), nan=_UNKNOWN_SHADE)
        shades = np.concatenate([np.full(len(solid), _SOLID_SHADE), fluid_shades])
        visible = (abs(x - 0.5) <= 0.5) & (abs(y - 0.5) <= 0.5)
        positions = (np.concatenate([x[visible], y[visible]]) * 65535).astype("<u2")
        data = positions.tobytes() + shades[visible].round().astype("u1").tobytes()
        return base64.b64encode(data).decode()

    solids = [set(zip(snapshot.solid_x, snapshot.solid_y, strict=True)) for snapshot in snapshots]
    fixed = set.intersection(*solids)  # walls that never move are stored once
    frames = [
        {
            "title": snapshot.title,
            "size": snapshot.spacing / x_scale.span,
            "data": pack(solid - fixed, snapshot),
        }
        for snapshot, solid in zip(snapshots, solids, strict=True)
    ]
    fluid_colours = matplotlib.colormaps[COLOUR_MAP](np.linspace(0, 1, _FLUID_SHADES))
    return {
        "frames": frames,
        "fixed": pack(fixed, Snapshot("", 0, [], [], [])),
        "rate": max(animation.frames_per_second / stride, 1),
        "aspect": y_scale.span / x_scale.span,
        "colours": [*map(to_hex, fluid_colours), SOLID_COLOUR, "red"],
    }
