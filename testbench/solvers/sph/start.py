"""The arrays that a run starts from."""

import math

import numpy as np

from testbench.base.errors import InputError
from testbench.problems.sph.fluid import MACH
from testbench.problems.sph.formulas import FIELDS
from testbench.problems.sph.geometry import instants
from testbench.problems.sph.shapes import Rectangle, box_around
from testbench.solvers.sph.compiled import layout
from testbench.solvers.sph.lattice import exposures, fluid_cloud, kernel_sums, solid_cloud
from testbench.solvers.sph.settings import Settings

MAX_INITIAL_STRAIN = 0.5


def make_particles(
    settings: Settings, seed: int | None
) -> tuple[layout.Records, layout.Records, int, int]:
    """All particles, what more there is to the solids' own, and how many are fluid and solid."""
    water = _water(settings, seed)
    walls, areas = _walls(settings)
    particles = layout.aligned(len(water) + len(walls), layout.PARTICLE)
    particles[: len(water)] = water
    solid, density = particles[len(water) : len(water) + len(areas)], settings.case.fluid.density
    solid["rho"], solid["volume"], solid["mass"] = density, areas, density * areas
    return particles, walls, len(water), len(areas)


def make_constants(settings: Settings, fluid: int, solids: int) -> layout.Records:
    case, geometry = settings.case, settings.case.geometry
    k = np.zeros(1, layout.CONSTANTS)
    for name in ("spacing", "h", "support", "viscosity", "stiffness", "diffusion"):
        k[name] = getattr(settings, name)
    k["density"], k["attraction"] = case.fluid.density, case.fluid.attraction
    k["gx"], k["gy"] = case.fluid.gravity
    for axis, period in zip("xy", geometry.periods, strict=True):
        k[f"period_{axis}"], k[f"per_period_{axis}"] = period, 1 / period if period else 0
    k["left"], k["right"], k["bottom"], k["top"] = _bounds(settings)
    k["fluid"], k["solids"] = fluid, solids
    k["periodic"], k["free_surface"] = any(geometry.periods), geometry.free_surface
    if settings.scheme.name == "delta":
        # No faster than the flow that the speed of sound suits, or it would limit the step.
        k["shift_speed"] = speed = min(case.fluid.speed, MACH * case.fluid.sound_speed)
        k["shift_strain"] = speed / geometry.fluid_box.thickness  # where it has half its strength
        k["packing"], k["flat_shortfall"], k["renormaliser"] = kernel_sums(settings)
    return k


def _bounds(settings: Settings) -> list[float]:
    """Unless the case says, its own size beyond everywhere that its shapes go."""
    geometry = settings.case.geometry
    outline, times = geometry.box.outline(), instants(settings.until)
    travel = [solid.motion.poses(times)[:, :2] @ np.array([1, 1j]) for solid in geometry.solids]
    box = box_around(np.concatenate([outline, *travel]))
    margin = max(geometry.box.width, geometry.box.height)
    ends: list[float] = []
    for given, period, (low, high) in zip(
        geometry.bounds, geometry.periods, (box.x, box.y), strict=True
    ):
        ends += (-math.inf, math.inf) if period else given or (low - margin, high + margin)
    return ends


def _water(settings: Settings, seed: int | None) -> layout.Records:
    case, cloud = settings.case, fluid_cloud(settings, seed)
    water = np.zeros(len(cloud.points), layout.PARTICLE)
    water["x"], water["y"] = cloud.points.real, cloud.points.imag
    at = case.exact.variables(cloud.points, 0.0)
    for name, formula in zip(FIELDS, case.fluid.initial, strict=True):
        if name != "p" or settings.scheme.tension:  # else the pressure follows from the positions
            water[name] = case.formulas.field(formula, at)
        if not np.isfinite(water[name]).all():
            raise InputError(f"initial.{name}: is not finite at every particle. Correct it.")
    water["rho"] = case.fluid.density + water["p"] / settings.stiffness
    if np.abs(water["rho"] / case.fluid.density - 1).max() > MAX_INITIAL_STRAIN:
        raise InputError(
            "initial.p: is too large for a weakly compressible fluid. "
            "Lower it, or raise fluid.sound_speed."
        )
    water["volume"], water["mass"] = cloud.areas, water["rho"] * cloud.areas
    return water


def _walls(settings: Settings) -> tuple[layout.Records, np.ndarray]:
    """The solids' particles, followed by their mirror points if the scheme has them; and areas."""
    walls, mirrors, areas = [np.zeros(0, layout.WALL)], [], [np.zeros(0)]
    for index, solid in enumerate(settings.case.geometry.solids):
        cloud = solid_cloud(solid, settings.spacing, settings.layers)
        wall = np.zeros(len(cloud.points), layout.WALL)
        rest, slide = cloud.points - solid.motion.pivot, solid.slide(cloud.points)
        wall["rest_x"], wall["rest_y"] = rest.real, rest.imag
        wall["slide_x"], wall["slide_y"] = slide.real, slide.imag
        wall["solid"], wall["slip"], wall["driven"] = index, solid.slip, solid.driven
        walls.append(wall)
        areas.append(cloud.areas)
        surface = solid.face(settings.layers * settings.spacing).nearest(cloud.points)
        if settings.scheme.name == "delta":
            wall["depth"] = np.abs(surface - cloud.points)
            facing = (surface - cloud.points) / wall["depth"]
            wall["facing_x"], wall["facing_y"] = facing.real, facing.imag
            wall["exposure"] = exposures(settings, solid, cloud.points, facing)
        if settings.scheme.name == "corrected":
            if isinstance(solid.shape, Rectangle):
                behind = cloud.points - surface
                wall["corner"] = (behind.real != 0) & (behind.imag != 0)
            image = 2 * surface - cloud.points - solid.motion.pivot
            mirrors.append(wall.copy())
            mirrors[-1]["rest_x"], mirrors[-1]["rest_y"] = image.real, image.imag
    return np.concatenate(walls + mirrors, dtype=layout.WALL), np.concatenate(areas)
