"""Figures, tables and statements that a study wants shown, as data. The report draws them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self, SupportsFloat

from testbench.results.findings import Finding

Role = Literal["computed", "reference", "measured", "marks", "mesh", "points", "walls"]
"""What a series is: a solver's curve, the curve it should follow, measured points, or markers; or
the edges, the points or the outline of a mesh."""
METHOD = "{method}"
"""This stands for a solver's name in a template."""
CASE = "{case}"
"""This stands for a case's name in the template of its title."""
STORED_IF_SET = "stored_if_set"
"""A field with this key in its metadata is left out of the JSON while it is empty."""


def finite(value: SupportsFloat | None) -> float | None:
    """Return a number as records hold it: a plain float, or None if it is not finite."""
    return float(value) if value is not None and math.isfinite(value) else None


@dataclass(frozen=True, kw_only=True)
class Attributable:
    """An exhibit, or a part of one, that may be of one solver and name it in its text.

    Write the text with `METHOD` in place of the name, and then call `of`.
    """

    text_field: ClassVar[str] = "caption"
    """The field that holds the text."""

    method: str = field(default="", metadata={STORED_IF_SET: True})
    """The solver that this is of. It is empty if this is of the case, or of several solvers."""
    template: str = field(default="", metadata={STORED_IF_SET: True})
    """The text with `METHOD` in place of the solver's name, or empty if the text has no name."""

    def of(self, method: str) -> Self:
        """Return this as a solver's, under the name that the solver now has."""
        template = self.template or getattr(self, self.text_field)
        if METHOD not in template:
            return replace(self, method=method)
        text: dict[str, Any] = {self.text_field: template.replace(METHOD, method)}
        return replace(self, method=method, template=template, **text)


@dataclass(frozen=True)
class Series(Attributable):
    """One curve or set of points. A coordinate that is None leaves a gap."""

    text_field = "label"

    label: str
    x: list[float | None]
    y: list[float | None]
    role: Role = "computed"
    """What the series is, which decides how it is drawn."""
    spread: list[float | None] | None = None
    """Half the height of an error bar on each y."""


def series(
    label: str,
    x: Iterable[SupportsFloat | None],
    y: Iterable[SupportsFloat | None],
    role: Role = "computed",
    spread: Iterable[SupportsFloat | None] | None = None,
) -> Series:
    """Build a `Series` from arrays, with None for each number that is not finite."""
    bars = None if spread is None else [finite(value) for value in spread]
    return Series(label, [finite(value) for value in x], [finite(value) for value in y], role, bars)


@dataclass(frozen=True)
class Panel:
    """One pair of axes, with the series that are drawn on it."""

    x_label: str
    y_label: str
    series: list[Series]
    title: str = ""
    log_x: bool = False
    log_y: bool = False
    equal_axes: bool = False


@dataclass(frozen=True)
class Chart(Attributable):
    """A figure of one or more panels."""

    caption: str
    panels: list[Panel]
    kind: Literal["chart"] = "chart"


@dataclass(frozen=True)
class Table(Attributable):
    """A table of text and numbers."""

    caption: str
    columns: list[str]
    rows: list[list[str | int | float | None]]
    wrong: list[list[int]] = field(default_factory=list)
    """The row and the column of each cell that is at fault."""
    kind: Literal["table"] = "table"
    method_column: int | None = None
    """The column that has the solver's name for its heading, if there is one."""

    def of(self, method: str) -> Self:
        columns = [
            method if i == self.method_column else heading for i, heading in enumerate(self.columns)
        ]
        return replace(super().of(method), columns=columns)


@dataclass(frozen=True)
class Snapshot(Attributable):
    """The fluid and solid particles at one instant."""

    text_field = "title"

    title: str
    spacing: float
    x: list[float]
    y: list[float]
    values: list[float | None]
    """The field that colours the fluid."""
    solid_x: list[float] = field(default_factory=list)
    solid_y: list[float] = field(default_factory=list)
    cell: list[float] = field(default_factory=list)
    """The width and the height of each patch, if the points are the patches of a map."""


@dataclass(frozen=True)
class Particles(Attributable):
    """A figure of snapshots side by side, on one colour scale."""

    caption: str
    quantity: str
    """The label of the colour scale, with its unit."""
    snapshots: list[Snapshot]
    kind: Literal["particles"] = "particles"
    limits: list[float] = field(default_factory=list)
    """The ends of the colour scale, if the values are not to set them."""


@dataclass(frozen=True)
class Animation(Attributable):
    """Snapshots of one run, in order of time. A page that can't play them shows a few."""

    caption: str
    quantity: str
    """The label of the colour scale, with its unit."""
    frames: list[Snapshot]
    frames_per_second: float = 15
    kind: Literal["animation"] = "animation"


@dataclass(frozen=True)
class Statement(Finding, Attributable):
    """A check or a remark that is not an order, a stability limit or a drift."""

    text_field = "title"

    title: str
    message: str
    kind: Literal["finding"] = "finding"
    quantity: str = ""
    """The name of the quantity, if the statement gives a value of one."""

    def _identity(self) -> list[str]:
        return [self.title]


def remark(title: str, message: str) -> Statement:
    """Return a statement that checks nothing."""
    return Statement(title, message, reason="remark")


Exhibit = Chart | Table | Particles | Animation | Statement
