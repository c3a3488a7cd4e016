"""This module reads the fluid's properties, and the forces on it."""

import math
from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Complexes, Floats
from testbench.base.errors import InputError, prefix_errors
from testbench.problems.sph.formulas import FIELDS, MAX_MAGNITUDE, Formulas
from testbench.problems.sph.geometry import Geometry, motion_check_times
from testbench.problems.sph.schema import CaseFile

DEFAULT_MACH = 0.1
"""Unless it is given, the speed of sound puts the fastest flow at this Mach number.

The density then varies by about its square, 1%.
"""


@dataclass(frozen=True)
class Fluid:
    """These are the fluid's properties, the body forces on it and its initial fields."""

    density: float
    viscosity: float
    """This is the dynamic viscosity μ."""
    gravity: tuple[float, float]
    attraction: float
    """This is Ω² of an acceleration −Ω²·(x, y) towards the origin."""
    speed: float
    """This is the speed of the fastest flow that is expected."""
    sound_speed: float
    stiffness: float
    """This is dp/dρ in the classic scheme."""
    artificial_viscosity: float
    initial: tuple[str, ...]
    """These are u, v and p, as formulas in x, y and the reference's states."""


def read_fluid(
    file: CaseFile, formulas: Formulas, geometry: Geometry, until: float, states: dict[str, float]
) -> Fluid:
    """Return the fluid, estimating its speed if none is given.

    `states` are the values of [exact_states] at the start.
    """
    table = file.fluid
    density = formulas.positive("fluid.density", table.density)
    viscosity = formulas.not_negative("fluid.viscosity", table.viscosity)
    gravity = formulas.pair("fluid.gravity", table.gravity)
    attraction = formulas.not_negative("fluid.attraction", table.attraction)
    if attraction and any(geometry.periods):
        raise InputError("fluid.attraction: a pull to the origin can't be periodic. Remove one.")

    initial = tuple(getattr(file.initial, name) or file.exact.get(name, "0") for name in FIELDS)
    points = _sample_points(geometry)
    if not len(points):
        raise InputError("fluid.regions: submerged bodies leave no fluid. Make them smaller.")
    variables: dict[str, Floats | float] = {"x": points.real, "y": points.imag, "t": 0, **states}
    start = {}
    for name, text in zip(FIELDS, initial, strict=True):
        with prefix_errors(f"initial.{name}"):
            start[name] = formulas.field(text, variables)
            if not (np.abs(start[name]) < MAX_MAGNITUDE).all():
                raise InputError("is not finite everywhere in the fluid. Correct the formula.")

    if table.speed:
        speed = formulas.positive("fluid.speed", table.speed)
    else:
        # The fastest source of motion sets the speed. A splash off a wall doubles the wall's.
        splash_factor = 2 if geometry.free_surface else 1
        squared_speeds = [
            float((start["u"] ** 2 + start["v"] ** 2).max()),
            2 * float(np.ptp(start["p"])) / density,
            _squared_fall_speed(geometry, gravity, viscosity / density, until),
            attraction * float(np.abs(points).max()) ** 2,
            (splash_factor * _max_wall_speed(geometry, until)) ** 2,
        ]
        speed = math.sqrt(max(squared_speeds)) or geometry.fluid_box.thickness / until
    sound_speed = speed / DEFAULT_MACH
    if table.sound_speed:
        sound_speed = formulas.positive("fluid.sound_speed", table.sound_speed)
    stiffness = sound_speed**2
    if table.stiffness:
        stiffness = formulas.positive("fluid.stiffness", table.stiffness)
    alpha = formulas.not_negative("fluid.artificial_viscosity", table.artificial_viscosity)
    return Fluid(
        density, viscosity, gravity, attraction, speed, sound_speed, stiffness, alpha, initial
    )


def _sample_points(geometry: Geometry) -> Complexes:
    """Return points that are spread through the fluid at the start, outside submerged bodies."""
    points = np.concatenate(
        [
            region.centre + fraction * (region.outline() - region.centre)
            for region in geometry.regions
            for fraction in (0.01, 0.25, 0.5, 0.75, 0.99)
        ]
    )
    for solid in geometry.solids:
        if solid.submerged:
            points = points[solid.depth(points, solid.motion.poses(0.0), 0.0) < 0]
    return points


def _squared_fall_speed(
    geometry: Geometry, gravity: tuple[float, float], nu: float, until: float
) -> float:
    """Return the square of the speed that gravity can give the fluid."""
    fluid_box, box = geometry.fluid_box, geometry.box
    squared_speed = 0.0
    for axis, g, period in zip("xy", gravity, geometry.periods, strict=True):
        if period:  # the fluid falls for ever, unless walls hold it back as in a channel
            width = box.height if axis == "x" else box.width
            terminal_time = width**2 / (8 * nu) if nu and geometry.solids else until
            squared_speed += (g * min(until, terminal_time)) ** 2
        elif geometry.tank:
            fluid_range, box_range = getattr(fluid_box, axis), getattr(box, axis)
            height = fluid_range[1] - box_range[0] if g < 0 else box_range[1] - fluid_range[0]
            squared_speed += 2 * abs(g) * height
        else:
            squared_speed += abs(g) * min(abs(g) * until**2, 4 * max(box.width, box.height))
    return squared_speed


def _max_wall_speed(geometry: Geometry, until: float) -> float:
    """Return a bound on the speed of any solid's surface up to `until`."""
    fastest = 0.0
    for solid in geometry.solids:
        poses = solid.motion.poses(motion_check_times(until))
        max_radius = np.abs(solid.shape.outline() - solid.motion.pivot).max()
        rigid = np.hypot(poses[:, 3], poses[:, 4]) + np.abs(poses[:, 5]) * max_radius
        fastest = max(fastest, float(rigid.max()) + max(map(abs, solid.sliding)))
    return fastest
