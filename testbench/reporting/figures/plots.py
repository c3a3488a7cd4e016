"""What a panel of a figure shows, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from testbench.base.arrays import Floats
from testbench.reporting.style import Style
from testbench.results.exhibits import Snapshot

Limits = tuple[float, float]
CurveMode = Literal[
    "line", "markers", "line-and-markers", "line-with-few-markers", "background", "mesh", "dots"
]
"""How a curve is drawn. A background curve is a thin grey line behind the others. A mesh's edges
are thinner still, and dots are its points."""
MAX_POINTS = 600
"""A curve with more points than this is downsampled before it is drawn."""


@dataclass(frozen=True)
class Curve:
    """One curve of a plot. A NaN leaves a gap in it."""

    label: str
    """Curves with the same label share an entry in the legend. With no label there is no entry."""
    x: Floats
    y: Floats
    style: Style
    mode: CurveMode = "line-with-few-markers"
    hollow: list[bool] = field(default_factory=list)
    """Whether each point has an open marker."""
    notes: list[str] = field(default_factory=list)
    """What the tooltip says of each point, beside its values."""
    x_spread: Floats | None = None
    """Half the length of each point's horizontal error bar."""
    y_spread: Floats | None = None
    """Half the length of each point's vertical error bar."""
    method: str | None = None
    """The method that the curve shows, if it shows one."""


@dataclass(frozen=True)
class Plot:
    """A panel of curves. Limits that are not given are taken from the curves."""

    x_label: str
    y_label: str
    curves: list[Curve]
    title: str = ""
    log_x: bool = False
    log_y: bool = False
    equal_axes: bool = False
    x_limits: Limits | None = None
    y_limits: Limits | None = None
    guide_slopes: list[float] = field(default_factory=list)
    """The slopes to draw as guides, on logarithmic axes."""
    x_rule: float | None = None
    """The x at which to draw a vertical dotted line."""
    y_rule: float | None = None
    """The y at which to draw a horizontal dotted line."""
    method: str | None = None
    """The method that the whole panel shows, if its curves name none."""

    def legend(self) -> dict[str, Curve]:
        """Return the first curve of each label."""
        first_curves: dict[str, Curve] = {}
        for curve in self.curves:
            if curve.label:
                first_curves.setdefault(curve.label, curve)
        return first_curves


@dataclass(frozen=True)
class ParticlePlot:
    """A panel of particles, whose limits and colour scale are shared by the whole figure."""

    snapshot: Snapshot
    quantity: str
    """The label of the colour scale."""
    x_limits: Limits
    y_limits: Limits
    value_limits: Limits
    """The ends of the colour scale."""
    length_unit: str = ""
    method: str | None = None
    """The method that the panel shows, if it shows one."""


def methods_in(panel: Plot | ParticlePlot) -> list[str]:
    """Return the methods that a panel shows."""
    curves = panel.curves if isinstance(panel, Plot) else []
    return list(dict.fromkeys(filter(None, [panel.method, *(curve.method for curve in curves)])))


def to_floats(values: Sequence[float | None]) -> Floats:
    """Return the values as an array, with NaN for None."""
    return np.array(values, dtype=float)


def finite_range(arrays: Sequence[Floats], log: bool = False) -> Limits | None:
    """Return the least and greatest of the values that an axis can show, or None if it has none."""
    values = np.concatenate([np.empty(0), *arrays])
    values = values[np.isfinite(values)]
    if log:
        values = values[values > 0]
    return (float(values.min()), float(values.max())) if len(values) else None


def downsample(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Return a long curve with fewer points but the same outline: each bin keeps its extremes."""
    if len(x) <= MAX_POINTS:
        return x, y
    if np.all(np.diff(x) >= 0):
        bins = MAX_POINTS // 2
        coordinates = [y]
    else:  # a curve that doubles back, such as an orbit, needs more points to keep its shape
        bins = 2 * MAX_POINTS
        coordinates = [x, y]
    kept = {0, len(x) - 1}
    for indices in np.array_split(np.arange(len(x)), min(bins, len(x))):
        for coordinate in coordinates:
            values = coordinate[indices]
            kept |= {indices[values.argmin()], indices[values.argmax()]}
    return x[sorted(kept)], y[sorted(kept)]
