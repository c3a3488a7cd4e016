"""A study's exhibits as blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from testbench.reporting.content.subject import Subject, marked, tone_of
from testbench.reporting.document import Block, Figure, Paragraph, Row, Table, Text
from testbench.reporting.figures.layout import columns_for
from testbench.reporting.figures.plots import Curve, Limits, Picture, Plot, extent, floats, thinned
from testbench.reporting.style import INK, REFERENCE, Style, nth_style
from testbench.reporting.wording import number, sentences, tidied
from testbench.results import exhibits
from testbench.results.exhibits import Animation, Chart, Exhibit, Panel, Series, Snapshot, Statement

STILLS = np.array([0, 1, 3, 7]) / 7
"""Of an animation. Uneven, so that they don't all catch a cycle at the same point."""
RUNAWAY = 1e3
"""A curve that ends this many times larger than it began, and than the others, has blown up."""


def exhibit_blocks(subject: Subject, shown: Sequence[Exhibit], name: str) -> Iterator[Block]:
    for i, exhibit in enumerate(shown, 1):
        anchor = exhibit_anchor(subject, name, i)
        if isinstance(exhibit, Statement):
            yield Paragraph(finding_runs(exhibit), [anchor])
        elif isinstance(exhibit, exhibits.Table):
            yield _table(exhibit, anchor)
        elif isinstance(exhibit, Chart):
            yield from _chart(subject, exhibit, anchor)
        else:
            yield from _particles(exhibit, anchor, subject.case.units.get("spacing", ""))


def exhibit_anchor(subject: Subject, name: str, position: int) -> str:
    return f"{subject.slug}-{name}-{position}"


def finding_runs(finding: Statement) -> list[Text]:
    title = finding.title if finding.title.endswith(tuple(".?!:")) else f"{finding.title}."
    return [
        replace(marked(title, tone_of(finding)), strong=True),
        Text(f" {tidied(finding.message)}"),
    ]


def _table(table: exhibits.Table, anchor: str) -> Table:
    width = max([len(table.columns), *map(len, table.rows)])
    rows = [Row([_cell(value) for value in (*row, *[None] * width)][:width]) for row in table.rows]
    for row, column in table.wrong:
        if row < len(rows) and column < width:
            rows[row].cells[column] = replace(
                marked(rows[row].cells[column].text, "fail"), strong=True
            )
    return Table(anchor, table.caption, [*table.columns, *[""] * width][:width], rows)


def _cell(value: str | float | None) -> Text:
    return Text(value) if isinstance(value, str) else Text(number(value, 6), value)


def _columns(panels: int) -> int:
    return panels if panels <= 3 else 2 if panels == 4 else 3


def _chart(subject: Subject, chart: Chart, anchor: str) -> Iterator[Figure]:
    styles = _styles(subject, [each for panel in chart.panels for each in panel.series])
    plots = [_plot(panel, styles) for panel in chart.panels]
    cut = "Curves that run away are cut off." if any(plot.y_limits for plot in plots) else ""
    if plots:
        yield Figure(anchor, sentences(chart.caption, cut), plots, _columns(len(plots)))


def _styles(subject: Subject, series: list[Series]) -> dict[tuple[str, str], Style]:
    """By label and role. A label that names a method, as "rk4, dt = 0.1" does, gets its style."""
    styles: dict[tuple[str, str], Style] = {}
    for label, role in dict.fromkeys((each.label, each.role) for each in series):
        named = subject.styles.get(label) or subject.styles.get(label.split(" ")[0].rstrip(",:"))
        inked = sum(style.colour == INK and other == role for (_, other), style in styles.items())
        if role == "reference":
            style = replace(REFERENCE, dashes=nth_style(2 + inked).dashes)
        elif role != "computed" and not named:
            style = Style(INK, "os^Dv"[inked % 5] if role == "measured" else "x+1"[inked % 3])
        elif named and (role != "computed" or named not in styles.values()):
            style = named
        else:
            taken = {style.colour for style in styles.values()}
            free = (nth_style(i) for i in range(9) if nth_style(i).colour not in taken)
            style = next(free, nth_style(len(styles)))
        styles[label, role] = style
    return styles


def _plot(panel: Panel, styles: dict[tuple[str, str], Style]) -> Plot:
    curves = [_curve(each, styles[each.label, each.role]) for each in panel.series]
    roles = [each.role for each in panel.series]
    return Plot(
        panel.x_label,
        panel.y_label,
        curves,
        panel.title,
        panel.log_x,
        panel.log_y,
        panel.equal_axes,
        None if panel.log_x else _view([floats(each.x) for each in panel.series], roles),
        None if panel.log_y else _view([floats(each.y) for each in panel.series], roles),
    )


def _curve(series: Series, style: Style) -> Curve:
    x, y = floats(series.x), floats(series.y)
    spread = floats(series.spread) if series.spread else None
    if series.role in ("measured", "marks"):
        return Curve(series.label, x, y, style, "points", y_spread=spread)
    if series.role == "reference":
        return Curve(series.label, *thinned(x, y), style, "plain")
    if len(x) <= 25 or spread is not None:
        return Curve(series.label, x, y, style, "joined", y_spread=spread)
    return Curve(series.label, *thinned(x, y), style)


def _view(curves: list[np.ndarray], roles: Sequence[str]) -> Limits | None:
    """Limits that keep a curve that blew up from flattening the rest; None if none did."""

    def size(values: np.ndarray) -> float:
        return max(map(abs, extent([values]) or (0.0,)))

    steady = [c for c, role in zip(curves, roles, strict=True) if role == "reference"]
    factor = 8.0 if steady else RUNAWAY
    steady = steady or [c for c in curves if size(c) / RUNAWAY <= size(c[: len(c) // 4 + 1])]
    scale = max(map(size, steady), default=0.0)
    calm = [c for c in curves if size(c) / factor <= scale]
    if len(calm) == len(curves) or not scale:
        return None
    low, high = extent(calm) or (0, 0)
    room = (high - low or scale) / 2
    return low - room, high + room


def _particles(exhibit: exhibits.Particles | Animation, anchor: str, unit: str) -> Iterator[Figure]:
    animation = exhibit if isinstance(exhibit, Animation) else None
    shots = exhibit.frames if isinstance(exhibit, Animation) else exhibit.snapshots
    if not shots:
        return
    x = _bounds(shots, [s.x for s in shots], [s.solid_x for s in shots])
    y = _bounds(shots, [s.y for s in shots], [s.solid_y for s in shots])
    values = np.concatenate([floats(shot.values) for shot in shots])
    values = values[np.isfinite(values)]
    # A few stray particles should not take the whole colour scale.
    low, high = np.percentile(values, [0.5, 99.5]) if len(values) else (0, 1)
    if isinstance(exhibit, exhibits.Particles) and len(exhibit.limits) == 2:
        low, high = exhibit.limits
    if animation:
        shots = [shots[i] for i in np.unique(np.rint(STILLS * (len(shots) - 1)).astype(int))]
    shades = float(low), float(high)
    pictures = [Picture(shot, exhibit.quantity, x, y, shades, unit) for shot in shots]
    yield Figure(anchor, exhibit.caption, pictures, columns_for(len(pictures)), animation)


def _bounds(shots: list[Snapshot], fluid: list[list[float]], solid: list[list[float]]) -> Limits:
    """Round the walls and the body of the fluid, but not round a particle that was flung away."""
    positions = np.concatenate([floats(each) for each in fluid])
    body = np.percentile(positions, [1, 99]) if len(positions) else floats([])
    low, high = extent([body, *map(floats, solid)]) or (0, 1)
    near = positions[np.abs(positions - (low + high) / 2) <= 0.8 * (high - low)]
    low, high = extent([near, floats([low, high])]) or (0, 1)
    room = max(shot.spacing for shot in shots) / 2
    return (low - room, high + room) if high - low + room > 0 else (low - 1, high + 1)
