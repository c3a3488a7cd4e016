"""This module says where the fluid and the solids are, and checks that. It makes no particles."""

import itertools
from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Complexes, Floats
from testbench.base.errors import InputError, prefix_errors
from testbench.problems.sph.formulas import MAX_MAGNITUDE, Formulas
from testbench.problems.sph.schema import CaseFile, RangesTable
from testbench.problems.sph.shapes import Rectangle, Shape, box_around
from testbench.problems.sph.solids import SIDES, Solid, read_shape, read_solid

MAX_PARTICLES = 4_000_000
"""A spacing that needs more particles than this is refused."""
MIN_PARTICLES_ACROSS = 2
"""The thinnest shape must be at least this many particles across."""
MAX_DISTANCE = 1e9
"""Beyond this many spacings from the origin, round-off blurs one particle into the next."""
TOUCHING_TOLERANCE = 1e-9
"""Shapes that overlap by less than this fraction of their thickness only touch."""
MOTION_CHECK_TIMES = 200
"""A moving solid's pose is checked at this many times."""

Ranges = tuple[tuple[float, float] | None, tuple[float, float] | None]
"""These are an interval in x and one in y, either of which may be absent."""


@dataclass(frozen=True)
class Geometry:
    """These are the fluid's initial regions, the solids, and the periodic ranges and bounds."""

    regions: tuple[Shape, ...]
    solids: tuple[Solid, ...]
    """The tank comes first, if there is one."""
    periodic: Ranges
    bounds: Ranges

    @property
    def tank(self) -> Solid | None:
        return next((solid for solid in self.solids if solid.hollow), None)

    @property
    def periods(self) -> tuple[float, float]:
        """Return the periods in x and in y, with 0 for a direction that is not periodic."""
        x, y = (ends[1] - ends[0] if ends else 0.0 for ends in self.periodic)
        return x, y

    @property
    def fluid_box(self) -> Rectangle:
        """Return the bounding box of the fluid at the start."""
        return box_around(np.concatenate([region.outline() for region in self.regions]))

    @property
    def box(self) -> Rectangle:
        """Return the bounding box of the fluid and the solids at the start."""
        solids = [_placed_points(solid, solid.motion.poses(0.0)) for solid in self.solids]
        return box_around(np.concatenate([self.fluid_box.outline(), *solids]))

    @property
    def free_surface(self) -> bool:
        """Return whether the fluid has a surface.

        It has none if it fills a closed or periodic box.
        """
        closed_sides = set(SIDES) - set(self.tank.open) if self.tank else set()
        for ends, sides in zip(self.periodic, (SIDES[:2], SIDES[2:]), strict=True):
            if not ends and not closed_sides.issuperset(sides):
                return True
        capacity = self.tank.shape.area if self.tank else self.periods[0] * self.periods[1]
        capacity -= sum(
            solid.shape.area for solid in self.solids if not (solid.hollow or solid.submerged)
        )
        return sum(region.area for region in self.regions) < capacity * (1 - 1e-6)

    def particle_count(self, spacing: float, layers: int) -> float:
        """Return the number of fluid and solid particles, estimated from their areas."""
        area = sum(region.area for region in self.regions)
        for solid in self.solids:
            walls = solid.back(layers * spacing).area - solid.shape.area
            area += walls if solid.hollow else solid.shape.area
        return area / spacing / spacing

    def check_spacing(self, spacing: float, layers: int) -> None:
        """Refuse a spacing that can't resolve a shape, or that needs too many particles."""
        keyed = [
            *_keyed_regions(self.regions),
            *((solid.key, solid.shape) for solid in self.solids),
        ]
        key, thinnest = min(keyed, key=lambda pair: pair[1].thickness)
        if thinnest.thickness < MIN_PARTICLES_ACROSS * spacing * (1 - TOUCHING_TOLERANCE):
            coarsest = thinnest.thickness / MIN_PARTICLES_ACROSS
            raise InputError(
                f"{key} is {thinnest.thickness:g} across, under {MIN_PARTICLES_ACROSS} particles "
                f"at spacing {spacing:g}. Use a spacing of {coarsest:g} or less."
            )
        count = self.particle_count(spacing, layers)
        if count > MAX_PARTICLES:
            raise InputError(
                f"spacing {spacing:g} needs about {count:.2g} particles, over the limit of "
                f"{MAX_PARTICLES:,}. Use a larger spacing."
            )
        reach = np.abs(self.box.outline()).max()
        if reach > MAX_DISTANCE * spacing:
            raise InputError(f"the shapes reach {reach:g} from the origin. Move them nearer.")

    def check_motion(self, until: float) -> None:
        """Refuse solids that overlap at the start, or that run into each other before `until`."""
        times = motion_check_times(until)
        poses = {solid.key: solid.motion.poses(times) for solid in self.solids}
        for key, values in poses.items():
            is_finite = (np.abs(values) < MAX_MAGNITUDE).all(axis=1)
            if not is_finite.all():
                raise InputError(
                    f"{key}: its position, velocity or acceleration is not finite at "
                    f"t = {times[~is_finite][0]:g}. Correct its angle or shift."
                )
        for a, b in itertools.combinations(self.solids, 2):
            count = len(times) if a.motion.moves or b.motion.moves else 1
            for t, pose_a, pose_b in zip(times[:count], poses[a.key], poses[b.key], strict=False):
                if _any_in_solid(a, pose_a, _placed_points(b, pose_b), b.shape) or (
                    not a.hollow and _any_in_solid(b, pose_b, _placed_points(a, pose_a), a.shape)
                ):
                    when = f" at t = {t:.3g}" if t else ""
                    raise InputError(f"{b.key} overlaps {a.key}{when}. Move it or make it smaller.")


def motion_check_times(until: float) -> Floats:
    """Return times from 0 to `until`, uneven so that they don't keep step with a rotation."""
    return until * np.linspace(0, 1, MOTION_CHECK_TIMES) ** 1.5


def read_geometry(file: CaseFile, formulas: Formulas) -> Geometry:
    """Return the file's shapes and ranges, not yet checked against each other."""
    regions = []
    for i, table in enumerate(file.fluid.regions, 1):
        with prefix_errors(f"fluid.regions[{i}]"):
            regions.append(read_shape(table, formulas))
    solids = [read_solid("tank", file.tank, formulas)] if file.tank else []
    solids += [read_solid(f"bodies[{i}]", body, formulas) for i, body in enumerate(file.bodies, 1)]
    periodic = _read_ranges("periodic", file.periodic, formulas)
    bounds = _read_ranges("bounds", file.bounds, formulas)
    return Geometry(tuple(regions), tuple(solids), periodic, bounds)


def check_overlaps(geometry: Geometry, until: float) -> None:
    """Refuse regions and solids that overlap, or that lie outside their ranges."""
    geometry.check_motion(until)
    regions = _keyed_regions(geometry.regions)
    for (key_a, a), (key_b, b) in itertools.combinations(regions, 2):
        if _any_in_shape(_test_points(a), b, a) or _any_in_shape(_test_points(b), a, b):
            raise InputError(f"{key_b} overlaps {key_a}. Move it or make it smaller.")
    for (key, region), solid in itertools.product(regions, geometry.solids):
        pose = solid.motion.poses(0.0)
        if solid.hollow and _any_in_solid(solid, pose, _test_points(region), region):
            raise InputError(f"{key} overlaps the walls of the tank. Keep it inside them.")
        if not (solid.hollow or solid.submerged) and (
            _any_in_solid(solid, pose, _test_points(region), region)
            or _any_in_shape(_placed_points(solid, pose), region, solid.shape)
        ):
            raise InputError(
                f"{solid.key} overlaps {key}. Move it, or give it submerged = true "
                "to leave out the fluid where it stands."
            )
    _check_ranges(geometry)


def _check_ranges(geometry: Geometry) -> None:
    """Refuse periodic ranges and bounds that leave out a shape, or that a wall blocks."""
    fluid_box, full_box = geometry.fluid_box, geometry.box
    tank = geometry.tank
    for i, axis in enumerate("xy"):
        period, bounds = geometry.periodic[i], geometry.bounds[i]
        if period and bounds:
            raise InputError(f"bounds.{axis}: {axis} is periodic, so it has no bounds. Remove it.")
        for key, ends, box in (("periodic", period, full_box), ("bounds", bounds, fluid_box)):
            low, high = getattr(box, axis)
            slack = TOUCHING_TOLERANCE * (high - low)
            if ends and (low < ends[0] - slack or high > ends[1] + slack):
                raise InputError(
                    f"{key}.{axis}: the shapes reach from {low:g} to {high:g}, outside this range. "
                    "Widen the range or move the shapes."
                )
        sides = SIDES[2 * i : 2 * i + 2]
        if period and tank and not set(sides) <= set(tank.open):
            raise InputError(
                f"periodic.{axis}: the tank's walls are in the way. "
                f'Make it a rectangle with open = ["{sides[0]}", "{sides[1]}"].'
            )


def _read_ranges(key: str, table: RangesTable, formulas: Formulas) -> Ranges:
    x, y = (
        formulas.interval(f"{key}.{axis}", ends) if ends else None
        for axis, ends in (("x", table.x), ("y", table.y))
    )
    return x, y


def _keyed_regions(regions: tuple[Shape, ...]) -> list[tuple[str, Shape]]:
    """Return each region with its key in the file."""
    return [(f"fluid.regions[{i}]", region) for i, region in enumerate(regions, 1)]


def _test_points(shape: Shape) -> Complexes:
    """Return the outline and a slightly shrunk copy, which shows an overlap of equal outlines."""
    outline = shape.outline()
    return np.concatenate([outline, outline + 0.01 * (shape.centre - outline)])


def _placed_points(solid: Solid, pose: Floats) -> Complexes:
    """Return the test points of a solid in this pose."""
    return solid.motion.place(_test_points(solid.shape), pose)


def _any_in_shape(points: Complexes, shape: Shape, owner: Shape) -> bool:
    """Return whether any of the `owner`'s points is inside `shape`, by more than touching."""
    return bool(shape.distance(points).min() < -TOUCHING_TOLERANCE * owner.thickness)


def _any_in_solid(solid: Solid, pose: Floats, points: Complexes, owner: Shape) -> bool:
    """Return whether any of the `owner`'s points is in the solid.

    A tank's walls count as thick enough to hold any point outside it.
    """
    depth = solid.depth(points, pose, 1e3 * (owner.thickness + solid.shape.thickness))
    return bool(depth.max() > TOUCHING_TOLERANCE * owner.thickness)
