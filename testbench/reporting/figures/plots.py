"""What a panel shows, as data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from testbench.base.arrays import Floats
from testbench.reporting.style import Style
from testbench.results.exhibits import Snapshot

Limits = tuple[float, float]
Look = Literal["line", "plain", "points", "joined", "faint"]
"""A line with a few markers, or with none; only markers; both; or a line in the background."""
MAX_POINTS = 600


@dataclass(frozen=True)
class Curve:
    label: str
    """Curves of one label share an entry in the legend. With no label there is none."""
    x: Floats
    y: Floats
    style: Style
    look: Look = "line"
    hollow: list[bool] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What to say of each point, beside its values."""
    x_spread: Floats | None = None
    y_spread: Floats | None = None


@dataclass(frozen=True)
class Plot:
    x_label: str
    y_label: str
    curves: list[Curve]
    title: str = ""
    log_x: bool = False
    log_y: bool = False
    equal_axes: bool = False
    x_limits: Limits | None = None
    y_limits: Limits | None = None
    slopes: list[float] = field(default_factory=list)
    """To show as guides, on logarithmic axes."""
    x_rule: float | None = None
    """Where a dotted line marks a value of note."""
    y_rule: float | None = None

    def legend(self) -> list[Curve]:
        """The first curve of each label."""
        first: dict[str, Curve] = {}
        for curve in self.curves:
            first.setdefault(curve.label, curve)
        return [curve for label, curve in first.items() if label]


@dataclass(frozen=True)
class Picture:
    """Particles, in a view and on a colour scale that they share with their neighbours."""

    snapshot: Snapshot
    quantity: str
    x_limits: Limits
    y_limits: Limits
    value_limits: Limits
    length_unit: str = ""


def floats(values: Sequence[float | None]) -> Floats:
    """With NaN for None."""
    return np.array(values, dtype=float)


def extent(arrays: Sequence[Floats], log: bool = False) -> Limits | None:
    """The least and greatest of the values that an axis can show."""
    values = np.concatenate([np.empty(0), *arrays])
    values = values[np.isfinite(values) & ((values > 0) | (not log))]
    return (float(values.min()), float(values.max())) if len(values) else None


def thinned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """A long curve with fewer points but the same outline: each stretch keeps its extremes."""
    if len(x) <= MAX_POINTS:
        return x, y
    # A curve that doubles back, such as an orbit, needs more points to keep its shape.
    stretches = MAX_POINTS // 2 if np.all(np.diff(x) >= 0) else 2 * MAX_POINTS
    kept = {0, len(x) - 1}
    for part in np.array_split(np.arange(len(x)), min(stretches, len(x))):
        for values in (x[part], y[part]) if stretches > MAX_POINTS else (y[part],):
            kept |= {part[values.argmin()], part[values.argmax()]}
    return x[sorted(kept)], y[sorted(kept)]
