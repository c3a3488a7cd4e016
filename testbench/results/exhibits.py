"""Evidence that a study wants shown, as data. How it looks is the report's business."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, SupportsFloat

from testbench.results.findings import Finding


def finite(value: SupportsFloat | None) -> float | None:
    """A number as records hold it: a plain float, or None if it is not finite."""
    return float(value) if value is not None and math.isfinite(value) else None


@dataclass(frozen=True)
class Series:
    label: str
    x: list[float | None]
    y: list[float | None]
    role: Literal["computed", "reference", "measured", "marks"] = "computed"
    """A solver's curve, the curve it should follow, an experiment's points, or single points."""
    spread: list[float | None] | None = None
    """Half the height of an error bar on each y."""


def series(
    label: str,
    x: Iterable[SupportsFloat | None],
    y: Iterable[SupportsFloat | None],
    role: Literal["computed", "reference", "measured", "marks"] = "computed",
    spread: Iterable[SupportsFloat | None] | None = None,
) -> Series:
    """A `Series` from arrays."""
    bars = None if spread is None else [finite(value) for value in spread]
    return Series(label, [finite(value) for value in x], [finite(value) for value in y], role, bars)


@dataclass(frozen=True)
class Panel:
    x_label: str
    y_label: str
    series: list[Series]
    title: str = ""
    log_x: bool = False
    log_y: bool = False
    equal_axes: bool = False


@dataclass(frozen=True)
class Chart:
    caption: str
    panels: list[Panel]
    kind: Literal["chart"] = "chart"


@dataclass(frozen=True)
class Table:
    caption: str
    columns: list[str]
    rows: list[list[str | int | float | None]]
    wrong: list[list[int]] = field(default_factory=list)
    """The row and the column of each cell that is at fault."""
    kind: Literal["table"] = "table"


@dataclass(frozen=True)
class Snapshot:
    """Particles at one instant."""

    title: str
    spacing: float
    x: list[float]
    y: list[float]
    values: list[float | None]
    """The field that colours the fluid."""
    solid_x: list[float] = field(default_factory=list)
    solid_y: list[float] = field(default_factory=list)
    cell: list[float] = field(default_factory=list)
    """A width and a height, if they are the patches of a map and not particles."""


@dataclass(frozen=True)
class Particles:
    """Snapshots side by side, on one colour scale."""

    caption: str
    quantity: str
    """The label of the colour scale, with its unit."""
    snapshots: list[Snapshot]
    kind: Literal["particles"] = "particles"
    limits: list[float] = field(default_factory=list)
    """The ends of the colour scale, if the values are not to set them."""


@dataclass(frozen=True)
class Animation:
    """Snapshots of one run, in order of time. Where it can't be played, a few are shown."""

    caption: str
    quantity: str
    """The label of the colour scale, with its unit."""
    frames: list[Snapshot]
    frames_per_second: float = 15
    kind: Literal["animation"] = "animation"


@dataclass(frozen=True)
class Statement(Finding):
    """A check or a remark that is not an order, a stability limit or a drift."""

    title: str
    message: str
    kind: Literal["finding"] = "finding"

    def _identity(self) -> list[str]:
        return [self.title]


def remark(title: str, message: str) -> Statement:
    return Statement(title, message, reason="remark")


Exhibit = Chart | Table | Particles | Animation | Statement
