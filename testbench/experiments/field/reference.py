"""What a code's fields are held against: a manufactured solution, or a tank's exact flow."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from testbench.analysis.mesh import Mesh, mesh_of
from testbench.base.arrays import Bools, Floats
from testbench.base.errors import InputError
from testbench.expressions.partials import jets_in
from testbench.problems.field.case import FieldCase
from testbench.problems.sph.case import SphCase

PROBES = 500
OUTSIDE = 1e-6
"""Of the box: how far round-off may take a point past a face."""
EMPTY = 0.3
"""Of the box: a gap this wide between a face and the nearest point is more than a coarse cell."""


class Size(NamedTuple):
    largest: float
    slopes: Floats
    """The steepest along each axis, as a fraction of that."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Reference:
    name: str
    equations: FieldCase | None = None
    """If they are known, so that a fault can be traced to a face or a term."""
    is_flow: bool = False
    """Whether it is a tank's, whose u and v are a velocity even if only one of them varies."""
    axes: Sequence[str]
    box: Floats
    span: tuple[float, float] | None
    fields: Sequence[str]
    free: Sequence[str]
    """Known only up to a constant."""
    exact: Callable[[str, Floats, float | None], Floats]
    """A field at some points, which have a row for each axis, and a time."""
    optional: Sequence[str] = ()
    derivatives: int = 2
    """The highest in the equations, which sets how much they magnify round-off."""

    @property
    def required(self) -> list[str]:
        return [name for name in self.fields if name not in self.optional]

    @property
    def side(self) -> float:
        """Of the box, along its first axis."""
        return float(self.box[0, 1] - self.box[0, 0])

    @property
    def duration(self) -> float:
        return self.span[1] - self.span[0] if self.span else 0.0

    @cached_property
    def sizes(self) -> dict[str, Size]:
        fractions = np.random.default_rng(0).random((len(self.axes), PROBES))
        points = self.box[:, :1] + fractions * np.diff(self.box)
        times = np.linspace(*self.span, 5).tolist() if self.span else [None]
        points = points[:, self.filled(points)]
        steps = 1e-6 * np.diag(np.diff(self.box)[:, 0])
        found = {}
        for name in self.fields:
            values = np.array([self.exact(name, points, t) for t in times])
            size = np.abs(values - values.mean() * (name in self.free)).max() or 1.0
            moved = [self.exact(name, points + step[:, None], times[-1]) for step in steps]
            slopes = np.abs(moved - values[-1]).max(axis=1) / np.diag(steps)
            found[name] = Size(float(size), slopes / size)
        return found

    def filled(self, points: Floats) -> Bools:
        """Which of these points of the box have a solution at the start."""
        return np.ones(points.shape[1], bool)

    def kept(self, points: Floats, t: float | None, rounding: float) -> Bools | None:
        """Which points to compare, if not all. It refuses those that can't be of this case."""
        for axis, row, (low, high) in zip(self.axes, points, self.box, strict=True):
            least, most, slack = row.min(), row.max(), OUTSIDE * (high - low) + rounding
            found = f"{axis} runs from {least:.7g} to {most:.7g}, not {low:g} to {high:g}"
            if least < low - slack or most > high + slack:
                count = np.sum((row < low - slack) | (row > high + slack))
                raise InputError(
                    f"{count:,} of its points are outside the box: {found}. Leave out any ghost "
                    "cells, or correct [domain]."
                )
            if max(least - low, high - most) > EMPTY * (high - low) and len(np.unique(row)) > 3:
                raise InputError(f"covers only a part of the box: {found}. Correct [domain].")
        return None

    def mesh(self, points: Floats, rounding: float, volumes: Floats | None) -> Mesh:
        return mesh_of(points, self.box, rounding, volumes)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Flow(Reference):
    """Particles move, so they may leave the box in which they start."""

    case: SphCase

    def filled(self, points: Floats) -> Bools:
        at = points[0] + 1j * points[1]
        wet = np.any([region.distance(at) < 0 for region in self.case.geometry.regions], axis=0)
        return wet & self.kept(points, 0.0, 0.0)

    def kept(self, points: Floats, t: float | None, rounding: float) -> Bools:
        geometry, at = self.case.geometry, points[0] + 1j * points[1]
        fluid, size = np.ones(len(at), bool), geometry.box.width + geometry.box.height
        for solid in geometry.solids:
            fluid &= solid.depth(at, solid.motion.poses(t or 0.0), size) < -OUTSIDE * size
        lost = fluid & (geometry.box.distance(at) > size / 2)
        if lost.any() or not fluid.any():
            raise InputError(
                f"{np.sum(lost | ~fluid):,} of its particles are outside the box of the fluid, "
                f"such as one at x = {at[lost.argmax()].real:g}, y = {at[lost.argmax()].imag:g}. "
                "Use the case's own units and origin."
            )
        return fluid

    def mesh(self, points: Floats, rounding: float, volumes: Floats | None) -> Mesh:
        """An incompressible fluid's particles keep their volume, wherever they go."""
        geometry, count = self.case.geometry, points.shape[1]
        area = sum(region.area for region in geometry.regions)
        area -= sum(x.shape.area for x in geometry.solids if x.submerged and not x.hollow)
        weights = np.ones(count) if volumes is None else volumes
        box = np.array([self.box[:, 0], points.min(axis=1), self.box[:, 1], points.max(axis=1)])
        around = np.column_stack([box.min(axis=0), box.max(axis=0)])
        return Mesh(around, points, weights / weights.sum(), (area / count) ** 0.5)


def field_reference(case: FieldCase) -> Reference:
    def exact(name: str, points: Floats, t: float | None) -> Floats:
        at: Mapping[str, Floats | float] = dict(zip(case.box, points, strict=True))
        return case.values([case.exact[name]], {**at, "t": t or 0.0})[0]

    jets = jets_in(case.operators.values(), case.fields)
    return Reference(
        name=case.name,
        equations=case,
        axes=list(case.box),
        box=np.array(list(case.box.values())),
        span=case.span,
        fields=case.fields,
        free=case.free,
        exact=exact,
        derivatives=max(len(by.replace("t", "")) for _, by in jets),
    )


def flow_reference(case: SphCase) -> Reference:
    states = cache(lambda t: case.exact.variables(np.zeros(0, complex), t))  # each is a solve

    def exact(name: str, points: Floats, t: float | None) -> Floats:
        at = {**states(t or 0.0), "x": points[0], "y": points[1]}
        return case.formulas.field(case.exact.entries[name], at)

    given = [name for name in ("u", "v", "p") if name in case.exact.entries]
    box = case.geometry.fluid_box
    flow = _Flow(
        name=case.name,
        case=case,
        is_flow=True,
        axes=["x", "y"],
        box=np.array([box.x, box.y]),
        span=(0.0, case.until),
        fields=given,
        free=[] if case.geometry.free_surface else ["p"],
        exact=exact,
    )
    # A field that is zero has no relative error, and its noise has no order.
    varying = [name for name in given if flow.sizes[name].slopes.any()]
    if not varying:
        raise InputError(
            f"{case.name} is an SPH case with no exact velocity or pressure to hold particles "
            "against. Choose a case that has, such as taylor-green, or use `testbench gci` on a "
            "quantity at several spacings."
        )
    return replace(flow, fields=varying, optional=["p"] * (varying != ["p"]))
