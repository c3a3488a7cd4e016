"""The numbers that a figure shows, as CSV."""

from collections.abc import Iterator
from itertools import repeat

from testbench.reporting.document import Figure
from testbench.reporting.figures.plots import ParticlePlot, Plot
from testbench.reporting.wording import with_unit
from testbench.results.tables import Rows, to_csv

CURVE_COLUMNS = (
    "panel", "series", "x_label", "y_label", "x", "y", "note", "x_spread", "y_spread", "title",
)  # fmt: skip
"""The columns for a figure of curves. controls.js writes the same, for the curves in view."""


def has_data(figure: Figure) -> bool:
    """Return whether the figure has numbers to save. A picture of a mesh has none."""
    return any(isinstance(panel, ParticlePlot) or panel.legend() for panel in figure.panels)


def figure_to_csv(figure: Figure) -> str:
    """Return a row for each point of a curve, or for each particle or patch of a map."""
    first = figure.panels[0]
    if isinstance(first, Plot):
        return to_csv(CURVE_COLUMNS, _curve_rows(figure))
    x, y = (with_unit(axis, first.length_unit) for axis in "xy")
    return to_csv(["panel", "title", x, y, first.quantity], _particle_rows(figure))


def _curve_rows(figure: Figure) -> Rows:
    for number, plot in enumerate(figure.panels, 1):
        assert isinstance(plot, Plot)
        for curve in (curve for curve in plot.curves if curve.label):
            labels = number, curve.label, plot.x_label, plot.y_label
            notes: Iterator[str] = iter(curve.notes)
            x_spread = repeat(None) if curve.x_spread is None else curve.x_spread
            y_spread = repeat(None) if curve.y_spread is None else curve.y_spread
            for x, y, *spreads in zip(curve.x, curve.y, x_spread, y_spread, strict=False):
                yield [*labels, x, y, next(notes, ""), *spreads, plot.title]


def _particle_rows(figure: Figure) -> Rows:
    for number, plot in enumerate(figure.panels, 1):
        assert isinstance(plot, ParticlePlot)
        snapshot = plot.snapshot
        for point in zip(snapshot.x, snapshot.y, snapshot.values, strict=True):
            yield [number, snapshot.title, *point]
