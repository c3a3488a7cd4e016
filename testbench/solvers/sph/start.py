"""This module makes the arrays that a run starts from."""

import math

import numpy as np

from testbench.base.errors import InputError
from testbench.problems.sph.fluid import DEFAULT_MACH
from testbench.problems.sph.formulas import FIELDS
from testbench.problems.sph.geometry import motion_check_times
from testbench.problems.sph.shapes import Circle, Rectangle, box_around
from testbench.solvers.sph.compiled import layout
from testbench.solvers.sph.lattice import fluid_cloud, kernel_sums, solid_cloud, submerged_sums
from testbench.solvers.sph.settings import Settings

MAX_INITIAL_DENSITY_CHANGE = 0.5
"""The initial pressure may change a weakly compressible density by at most this fraction."""


def make_particles(
    settings: Settings, seed: int | None
) -> tuple[layout.Records, layout.Records, int, int]:
    """Return all particles, the solids' `WALL` records, and the numbers of fluid and solid rows."""
    water = _make_fluid(settings, seed)
    walls, areas = _make_walls(settings)
    particles = layout.aligned_zeros(len(water) + len(walls), layout.PARTICLE)
    particles[: len(water)] = water
    solid = particles[len(water) : len(water) + len(areas)]
    density = settings.case.fluid.density
    solid["rho"], solid["volume"], solid["mass"] = density, areas, density * areas
    return particles, walls, len(water), len(areas)


def make_constants(settings: Settings, n_fluid: int, n_solid: int) -> layout.Records:
    """Return the one `CONSTANTS` record that the compiled loops read."""
    case, geometry = settings.case, settings.case.geometry
    constants = np.zeros(1, layout.CONSTANTS)
    for name in ("spacing", "h", "support", "viscosity", "stiffness", "diffusion"):
        constants[name] = getattr(settings, name)
    constants["density"], constants["attraction"] = case.fluid.density, case.fluid.attraction
    constants["gx"], constants["gy"] = case.fluid.gravity
    for axis, period in zip("xy", geometry.periods, strict=True):
        constants[f"period_{axis}"] = period
        constants[f"per_period_{axis}"] = 1 / period if period else 0
    constants["left"], constants["right"], constants["bottom"], constants["top"] = _bounds(settings)
    constants["n_fluid"], constants["n_solid"] = n_fluid, n_solid
    constants["periodic"], constants["free_surface"] = any(geometry.periods), geometry.free_surface
    if settings.scheme.name == "delta":
        # A shift faster than the flow that the speed of sound suits would limit the step.
        constants["shift_speed"] = speed = min(
            case.fluid.speed, DEFAULT_MACH * case.fluid.sound_speed
        )
        # At this rate of strain, the shift has half its strength.
        constants["shift_strain"] = speed / geometry.fluid_box.thickness
        constants["packing"], constants["flat_deficit"], constants["renormaliser"] = kernel_sums(
            settings
        )
    return constants


def make_outlines(settings: Settings) -> layout.Records:
    """Return an `OUTLINE` record for each solid."""
    outlines = []
    for solid in settings.case.geometry.solids:
        face = solid.face(settings.layers * settings.spacing)
        centre = face.centre - solid.motion.pivot
        size = (
            (0, 0, face.radius)
            if isinstance(face, Circle)
            else (face.width / 2, face.height / 2, 0)
        )
        outlines.append((centre.real, centre.imag, *size, 1 if solid.hollow else -1))
    return np.array(outlines, layout.OUTLINE)


def _bounds(settings: Settings) -> list[float]:
    """Return the left, right, bottom and top beyond which fluid is lost.

    Unless the case gives them, they lie its own size beyond everywhere that its shapes go.
    """
    geometry = settings.case.geometry
    outline = geometry.box.outline()
    times = motion_check_times(settings.until)
    pivot_paths = [
        solid.motion.poses(times)[:, :2] @ np.array([1, 1j]) for solid in geometry.solids
    ]
    box = box_around(np.concatenate([outline, *pivot_paths]))
    margin = max(geometry.box.width, geometry.box.height)
    bounds: list[float] = []
    for given, period, (low, high) in zip(
        geometry.bounds, geometry.periods, (box.x, box.y), strict=True
    ):
        if period:
            bounds += (-math.inf, math.inf)
        else:
            bounds += given or (low - margin, high + margin)
    return bounds


def _make_fluid(settings: Settings, seed: int | None) -> layout.Records:
    """Return the fluid's particles, with their initial fields."""
    case = settings.case
    cloud = fluid_cloud(settings, seed)
    water = np.zeros(len(cloud.points), layout.PARTICLE)
    water["x"], water["y"] = cloud.points.real, cloud.points.imag
    variables = case.exact.variables(cloud.points, 0.0)
    for name, formula in zip(FIELDS, case.fluid.initial, strict=True):
        if (
            name != "p" or settings.scheme.allows_tension
        ):  # else the pressure follows from the positions
            water[name] = case.formulas.field(formula, variables)
        if not np.isfinite(water[name]).all():
            raise InputError(
                f"initial.{name}: is not finite at every particle. Correct the formula."
            )
    water["rho"] = case.fluid.density + water["p"] / settings.stiffness
    if np.abs(water["rho"] / case.fluid.density - 1).max() > MAX_INITIAL_DENSITY_CHANGE:
        raise InputError(
            "initial.p: is too large for a weakly compressible fluid. "
            "Lower it, or raise fluid.sound_speed."
        )
    water["volume"], water["mass"] = cloud.areas, water["rho"] * cloud.areas
    return water


def _make_walls(settings: Settings) -> tuple[layout.Records, np.ndarray]:
    """Return the solids' `WALL` records, followed by any mirror points, and the solids' areas."""
    # The empty arrays let a case without solids be concatenated too.
    walls = [np.zeros(0, layout.WALL)]
    areas = [np.zeros(0)]
    mirrors = []
    for index, solid in enumerate(settings.case.geometry.solids):
        cloud = solid_cloud(solid, settings.spacing, settings.layers)
        wall = np.zeros(len(cloud.points), layout.WALL)
        rest = cloud.points - solid.motion.pivot
        slide = solid.slide(cloud.points)
        wall["rest_x"], wall["rest_y"] = rest.real, rest.imag
        wall["slide_x"], wall["slide_y"] = slide.real, slide.imag
        wall["solid"], wall["slip"], wall["driven"] = index, solid.slip, solid.driven
        walls.append(wall)
        areas.append(cloud.areas)
        surface = solid.face(settings.layers * settings.spacing).nearest(cloud.points)
        if settings.scheme.name == "delta":
            wall["depth"] = np.abs(surface - cloud.points)
            normal = (surface - cloud.points) / wall["depth"]
            wall["rest_normal_x"], wall["rest_normal_y"] = normal.real, normal.imag
            wall["submerged_sum"] = submerged_sums(settings, solid, cloud.points, normal)
        if settings.scheme.name == "corrected":
            if isinstance(solid.shape, Rectangle):
                behind = cloud.points - surface
                wall["corner"] = (behind.real != 0) & (behind.imag != 0)
            image = 2 * surface - cloud.points - solid.motion.pivot
            mirrors.append(wall.copy())
            mirrors[-1]["rest_x"], mirrors[-1]["rest_y"] = image.real, image.imag
    return np.concatenate(walls + mirrors, dtype=layout.WALL), np.concatenate(areas)
