"""Where the fluid and the solids are, and the checks on that. No particle is made here."""

import itertools
from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Complexes, Floats
from testbench.base.errors import InputError, located
from testbench.problems.sph.formulas import LARGEST, Formulas
from testbench.problems.sph.schema import CaseFile, RangesTable
from testbench.problems.sph.shapes import Rectangle, Shape, box_around
from testbench.problems.sph.solids import SIDES, Solid, read_shape, read_solid

MAX_PARTICLES = 4_000_000
MIN_ACROSS = 2
"""Particles across the thinnest shape."""
FARTHEST = 1e9
"""From the origin, in spacings. Beyond it, round-off starts to blur one particle into the next."""
TOUCHING = 1e-9
"""Shapes that overlap by less than this fraction of their thickness only touch."""
INSTANTS = 200
"""How many poses of a moving solid are checked."""

Ranges = tuple[tuple[float, float] | None, tuple[float, float] | None]


@dataclass(frozen=True)
class Geometry:
    regions: tuple[Shape, ...]
    solids: tuple[Solid, ...]
    """The tank first, if there is one."""
    periodic: Ranges
    bounds: Ranges

    @property
    def tank(self) -> Solid | None:
        return next((solid for solid in self.solids if solid.hollow), None)

    @property
    def periods(self) -> tuple[float, float]:
        """In x and in y; 0 if that direction is not periodic."""
        x, y = (ends[1] - ends[0] if ends else 0.0 for ends in self.periodic)
        return x, y

    @property
    def fluid_box(self) -> Rectangle:
        return box_around(np.concatenate([region.outline() for region in self.regions]))

    @property
    def box(self) -> Rectangle:
        """Around everything, at the start."""
        solids = [_outline(solid, solid.motion.poses(0.0)) for solid in self.solids]
        return box_around(np.concatenate([self.fluid_box.outline(), *solids]))

    @property
    def free_surface(self) -> bool:
        """False if the fluid fills a closed tank or a periodic box."""
        walled = set(SIDES) - set(self.tank.open) if self.tank else set()
        for ends, sides in zip(self.periodic, (SIDES[:2], SIDES[2:]), strict=True):
            if not ends and not walled.issuperset(sides):
                return True
        room = self.tank.shape.area if self.tank else self.periods[0] * self.periods[1]
        room -= sum(s.shape.area for s in self.solids if not (s.hollow or s.submerged))
        return sum(region.area for region in self.regions) < room * (1 - 1e-6)

    def particle_count(self, spacing: float, layers: int) -> float:
        """Fluid and solid, estimated from their areas."""
        area = sum(region.area for region in self.regions)
        for solid in self.solids:
            walls = solid.back(layers * spacing).area - solid.shape.area
            area += walls if solid.hollow else solid.shape.area
        return area / spacing / spacing

    def check_spacing(self, spacing: float, layers: int) -> None:
        """Refuse a spacing that can't resolve a shape, or that needs too many particles."""
        named = [*_named(self.regions), *((solid.key, solid.shape) for solid in self.solids)]
        key, thinnest = min(named, key=lambda pair: pair[1].thickness)
        if thinnest.thickness < MIN_ACROSS * spacing * (1 - TOUCHING):
            raise InputError(
                f"{key} is {thinnest.thickness:g} across, under {MIN_ACROSS} particles at spacing "
                f"{spacing:g}. Use a spacing of {thinnest.thickness / MIN_ACROSS:g} or less."
            )
        count = self.particle_count(spacing, layers)
        if count > MAX_PARTICLES:
            raise InputError(
                f"spacing {spacing:g} needs about {count:.2g} particles, over the limit of "
                f"{MAX_PARTICLES:,}. Use a larger spacing."
            )
        if (reach := np.abs(self.box.outline()).max()) > FARTHEST * spacing:
            raise InputError(f"the shapes reach {reach:g} from the origin. Move them nearer.")

    def check_motion(self, until: float) -> None:
        """Refuse solids that overlap at the start, or that run into each other before `until`."""
        times = instants(until)
        poses = {solid.key: solid.motion.poses(times) for solid in self.solids}
        for key, values in poses.items():
            if not (sound := (np.abs(values) < LARGEST).all(axis=1)).all():
                raise InputError(
                    f"{key}: its position, velocity or acceleration is not finite at "
                    f"t = {times[~sound][0]:g}. Correct its angle or shift."
                )
        for a, b in itertools.combinations(self.solids, 2):
            count = len(times) if a.motion.moves or b.motion.moves else 1
            for t, pose_a, pose_b in zip(times[:count], poses[a.key], poses[b.key], strict=False):
                if _cuts(a, pose_a, _outline(b, pose_b), b.shape) or (
                    not a.hollow and _cuts(b, pose_b, _outline(a, pose_a), a.shape)
                ):
                    when = f" at t = {t:.3g}" if t else ""
                    raise InputError(f"{b.key} overlaps {a.key}{when}. Move it or make it smaller.")


def instants(until: float) -> Floats:
    """Times from 0 to `until`, unevenly spread so that they don't keep step with a rotation."""
    return until * np.linspace(0, 1, INSTANTS) ** 1.5


def read_geometry(file: CaseFile, formulas: Formulas) -> Geometry:
    regions = []
    for i, table in enumerate(file.fluid.regions, 1):
        with located(f"fluid.regions[{i}]"):
            regions.append(read_shape(table, formulas))
    solids = [read_solid("tank", file.tank, formulas)] if file.tank else []
    solids += [read_solid(f"bodies[{i}]", body, formulas) for i, body in enumerate(file.bodies, 1)]
    periodic = _ranges("periodic", file.periodic, formulas)
    bounds = _ranges("bounds", file.bounds, formulas)
    return Geometry(tuple(regions), tuple(solids), periodic, bounds)


def check_overlaps(geometry: Geometry, until: float) -> None:
    geometry.check_motion(until)
    regions = _named(geometry.regions)
    for (key_a, a), (key_b, b) in itertools.combinations(regions, 2):
        if _enters(_probes(a), b, a) or _enters(_probes(b), a, b):
            raise InputError(f"{key_b} overlaps {key_a}. Move it or make it smaller.")
    for (key, region), solid in itertools.product(regions, geometry.solids):
        pose = solid.motion.poses(0.0)
        if solid.hollow and _cuts(solid, pose, _probes(region), region):
            raise InputError(f"{key} overlaps the walls of the tank. Keep it inside them.")
        if not (solid.hollow or solid.submerged) and (
            _cuts(solid, pose, _probes(region), region)
            or _enters(_outline(solid, pose), region, solid.shape)
        ):
            raise InputError(
                f"{solid.key} overlaps {key}. Move it, or give it submerged = true "
                "to leave out the fluid where it stands."
            )
    _check_ranges(geometry)


def _check_ranges(geometry: Geometry) -> None:
    fluid, whole, tank = geometry.fluid_box, geometry.box, geometry.tank
    for i, axis in enumerate("xy"):
        period, bounds = geometry.periodic[i], geometry.bounds[i]
        if period and bounds:
            raise InputError(f"bounds.{axis}: {axis} is periodic, so it has no bounds. Remove it.")
        for key, ends, box in (("periodic", period, whole), ("bounds", bounds, fluid)):
            low, high = getattr(box, axis)
            slack = TOUCHING * (high - low)
            if ends and (low < ends[0] - slack or high > ends[1] + slack):
                raise InputError(
                    f"{key}.{axis}: the shapes reach from {low:g} to {high:g}, outside it. "
                    "Widen it or move them."
                )
        sides = SIDES[2 * i : 2 * i + 2]
        if period and tank and not set(sides) <= set(tank.open):
            raise InputError(
                f"periodic.{axis}: the tank's walls are in the way. "
                f'Make it a rectangle with open = ["{sides[0]}", "{sides[1]}"].'
            )


def _ranges(key: str, table: RangesTable, formulas: Formulas) -> Ranges:
    x, y = (
        formulas.interval(f"{key}.{axis}", ends) if ends else None
        for axis, ends in (("x", table.x), ("y", table.y))
    )
    return x, y


def _named(regions: tuple[Shape, ...]) -> list[tuple[str, Shape]]:
    return [(f"fluid.regions[{i}]", region) for i, region in enumerate(regions, 1)]


def _probes(shape: Shape) -> Complexes:
    """The outline, and the same drawn in a little, for shapes whose outlines coincide."""
    outline = shape.outline()
    return np.concatenate([outline, outline + 0.01 * (shape.centre - outline)])


def _outline(solid: Solid, pose: Floats) -> Complexes:
    return solid.motion.place(_probes(solid.shape), pose)


def _enters(points: Complexes, shape: Shape, owner: Shape) -> bool:
    return bool(shape.distance(points).min() < -TOUCHING * owner.thickness)


def _cuts(solid: Solid, pose: Floats, points: Complexes, owner: Shape) -> bool:
    """Whether any of the `owner`'s points is in the solid; a tank's walls go on for ever."""
    depth = solid.depth(points, pose, 1e3 * (owner.thickness + solid.shape.thickness))
    return bool(depth.max() > TOUCHING * owner.thickness)
