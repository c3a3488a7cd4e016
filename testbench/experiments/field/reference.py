"""What a code's fields are compared with: a manufactured solution, or a tank's exact flow."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from testbench.analysis.mesh import Mesh, build_mesh_of_region
from testbench.base.arrays import Bools, Floats
from testbench.base.errors import InputError
from testbench.expressions.partials import jets_in
from testbench.problems.field.case import FieldCase
from testbench.problems.sph.case import SphCase
from testbench.readers.fields.array_set import Arrays

SIZE_SAMPLE_POINTS = 500
"""The number of random points at which a field's size and slopes are measured."""
OUTSIDE_TOLERANCE = 1e-6
"""How far round-off may take a point past a face, as a fraction of the box."""


class FieldSize(NamedTuple):
    """The scale of an exact field."""

    largest: float
    slopes: Floats
    """The steepest slope along each axis, as a fraction of `largest`."""


@dataclass(frozen=True, eq=False, kw_only=True)
class FieldReference:
    """An exact solution for some fields in a box."""

    name: str
    equations: FieldCase | None = None
    """The equations, if they are known, so that a fault can be traced to a face or a term."""
    is_flow: bool = False
    """Whether this is a tank's, whose u and v are a velocity even if only one of them varies."""
    axes: Sequence[str]
    box: Floats
    """A row for each axis, with its two ends."""
    span: tuple[float, float] | None
    """The times from start to end, or None for a steady case."""
    fields: Sequence[str]
    free: Sequence[str]
    """The fields that are known only up to a constant."""
    exact: Callable[[str, Floats, float | None], Floats]
    """Returns a field at some points, which have a row for each axis, and a time."""
    optional_fields: Sequence[str] = ()
    derivative_order: int = 2
    """That of the highest derivative in space, which sets how much round-off is magnified."""
    derive: Callable[[Arrays], Arrays] = lambda arrays: arrays
    """Adds fields that follow from those which a code gives, as u does from the momentum."""

    @property
    def required_fields(self) -> list[str]:
        return [name for name in self.fields if name not in self.optional_fields]

    @property
    def side(self) -> float:
        """The length of the box along its first axis."""
        return float(self.box[0, 1] - self.box[0, 0])

    @property
    def duration(self) -> float:
        return self.span[1] - self.span[0] if self.span else 0.0

    @cached_property
    def sizes(self) -> dict[str, FieldSize]:
        """The scale of each field, from random points at five times."""
        fractions = np.random.default_rng(0).random((len(self.axes), SIZE_SAMPLE_POINTS))
        points = self.box[:, :1] + fractions * np.diff(self.box)
        points = points[:, self.has_solution_at(points)]
        times = np.linspace(*self.span, 5).tolist() if self.span else [None]
        offsets = 1e-6 * np.diag(np.diff(self.box)[:, 0])
        sizes = {}
        for name in self.fields:
            values = np.array([self.exact(name, points, t) for t in times])
            level = values.mean() if name in self.free else 0
            size = np.abs(values - level).max() or 1.0
            moved = [self.exact(name, points + offset[:, None], times[-1]) for offset in offsets]
            slopes = np.abs(moved - values[-1]).max(axis=1) / np.diag(offsets)
            sizes[name] = FieldSize(float(size), slopes / size)
        return sizes

    def has_solution_at(self, points: Floats) -> Bools:
        """Return which of these points of the box have a solution at the start."""
        return np.ones(points.shape[1], bool)

    def points_to_compare(self, points: Floats, t: float | None, rounding: float) -> Bools | None:
        """Return which points to compare, or None for all. Refuse any that can't be this case's."""
        for axis, row, (low, high) in zip(self.axes, points, self.box, strict=True):
            first, last = row.min(), row.max()
            slack = OUTSIDE_TOLERANCE * (high - low) + rounding
            extent = f"{axis} runs from {first:.7g} to {last:.7g}, not {low:g} to {high:g}"
            if first < low - slack or last > high + slack:
                count = np.sum((row < low - slack) | (row > high + slack))
                raise InputError(
                    f"{count:,} of its points are outside the box: {extent}. Leave out any ghost "
                    "cells, or correct [domain]."
                )
        return None

    def mesh(self, points: Floats, rounding: float, volumes: Floats | None) -> Mesh:
        """Return the mesh of these points, which gives their weights and their spacing."""
        return build_mesh_of_region(points, self.box, rounding, volumes)


@dataclass(frozen=True, eq=False, kw_only=True)
class _FlowReference(FieldReference):
    """A tank's exact flow. Its particles move, so they may leave the box in which they start."""

    case: SphCase

    def has_solution_at(self, points: Floats) -> Bools:
        z = points[0] + 1j * points[1]
        wet = np.any([region.distance(z) < 0 for region in self.case.geometry.regions], axis=0)
        return wet & self.points_to_compare(points, 0.0, 0.0)

    def points_to_compare(self, points: Floats, t: float | None, rounding: float) -> Bools:
        geometry = self.case.geometry
        z = points[0] + 1j * points[1]
        size = geometry.box.width + geometry.box.height
        fluid = np.ones(len(z), bool)
        for solid in geometry.solids:
            fluid &= solid.depth(z, solid.motion.poses(t or 0.0), size) < -OUTSIDE_TOLERANCE * size
        lost = fluid & (geometry.box.distance(z) > size / 2)
        if lost.any() or not fluid.any():
            example = z[lost.argmax()]
            raise InputError(
                f"{np.sum(lost | ~fluid):,} of its particles are outside the box of the fluid, "
                f"such as one at x = {example.real:g}, y = {example.imag:g}. "
                "Use the case's own units and origin."
            )
        return fluid

    def mesh(self, points: Floats, rounding: float, volumes: Floats | None) -> Mesh:
        """Return a mesh in which particles keep their volume, as an incompressible fluid's do."""
        geometry, count = self.case.geometry, points.shape[1]
        area = sum(region.area for region in geometry.regions)
        area -= sum(
            solid.shape.area for solid in geometry.solids if solid.submerged and not solid.hollow
        )
        weights = np.ones(count) if volumes is None else volumes
        corners = np.array([self.box[:, 0], points.min(axis=1), self.box[:, 1], points.max(axis=1)])
        bounds = np.column_stack([corners.min(axis=0), corners.max(axis=0)])
        return Mesh(bounds, points, weights / weights.sum(), (area / count) ** 0.5)


def field_reference(case: FieldCase) -> FieldReference:
    """Return the manufactured solution of a field case."""

    def exact(name: str, points: Floats, t: float | None) -> Floats:
        coordinates: Mapping[str, Floats | float] = dict(zip(case.box, points, strict=True))
        return case.values([case.exact[name]], {**coordinates, "t": t or 0.0})[0]

    derivatives = jets_in(case.operators.values(), case.fields)
    return FieldReference(
        name=case.name,
        equations=case,
        axes=list(case.box),
        box=np.array(list(case.box.values())),
        span=case.span,
        fields=case.fields,
        free=case.up_to_constant,
        exact=exact,
        derivative_order=max(len(by) - by.count("t") for _, by in derivatives),
    )


def flow_reference(case: SphCase) -> FieldReference:
    """Return those of a tank's exact u, v and p that vary."""
    states_at = cache(lambda t: case.exact.variables(np.zeros(0, complex), t))  # each is a solve

    def exact(name: str, points: Floats, t: float | None) -> Floats:
        variables = {**states_at(t or 0.0), "x": points[0], "y": points[1]}
        return case.formulas.field(case.exact.entries[name], variables)

    known = [name for name in ("u", "v", "p") if name in case.exact.entries]
    box = case.geometry.fluid_box
    flow = _FlowReference(
        name=case.name,
        case=case,
        is_flow=True,
        axes=["x", "y"],
        box=np.array([box.x, box.y]),
        span=(0.0, case.until),
        fields=known,
        free=[] if case.geometry.free_surface else ["p"],
        exact=exact,
    )
    # A field that is zero has no relative error, and its noise has no order.
    varying = [name for name in known if flow.sizes[name].slopes.any()]
    if not varying:
        raise InputError(
            f"{case.name} is an SPH case with no exact velocity or pressure to hold particles "
            "against. Choose a case that has, such as taylor-green, or use `testbench gci` on a "
            "quantity at several spacings."
        )
    return replace(flow, fields=varying, optional_fields=[] if varying == ["p"] else ["p"])
