"""The fluid's properties, and the forces on it."""

import math
from dataclasses import dataclass

import numpy as np

from testbench.base.errors import InputError, located
from testbench.problems.sph.formulas import FIELDS, LARGEST, Formulas
from testbench.problems.sph.geometry import Geometry, instants
from testbench.problems.sph.schema import CaseFile

MACH = 0.1


@dataclass(frozen=True)
class Fluid:
    density: float
    viscosity: float
    """Dynamic."""
    gravity: tuple[float, float]
    attraction: float
    """Ω² of an acceleration −Ω²·(x, y) towards the origin."""
    speed: float
    """Of the fastest flow expected."""
    sound_speed: float
    stiffness: float
    """dp/dρ in the classic scheme."""
    artificial_viscosity: float
    initial: tuple[str, ...]
    """u, v and p, as formulas in x, y and the reference's states."""


def read_fluid(
    file: CaseFile, formulas: Formulas, geometry: Geometry, until: float, states: dict[str, float]
) -> Fluid:
    """`states` are those of the reference, at the start."""
    table = file.fluid
    density = formulas.positive("fluid.density", table.density)
    viscosity = formulas.not_negative("fluid.viscosity", table.viscosity)
    gravity = formulas.pair("fluid.gravity", table.gravity)
    attraction = formulas.not_negative("fluid.attraction", table.attraction)
    if attraction and any(geometry.periods):
        raise InputError("fluid.attraction: a pull to the origin can't be periodic. Remove one.")

    initial = tuple(getattr(file.initial, name) or file.exact.get(name, "0") for name in FIELDS)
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
    if not len(points):
        raise InputError("fluid.regions: submerged bodies leave no fluid. Make them smaller.")
    start = []
    for name, text in zip(FIELDS, initial, strict=True):
        with located(f"initial.{name}"):
            start.append(
                formulas.field(text, {"x": points.real, "y": points.imag, "t": 0, **states})
            )
            if not (np.abs(start[-1]) < LARGEST).all():
                raise InputError("is not finite everywhere in the fluid. Correct the formula.")

    if table.speed:
        speed = formulas.positive("fluid.speed", table.speed)
    else:
        # Each source of motion as a head of energy, with the speed of a splash off a wall doubled.
        squares = [
            float((start[0] ** 2 + start[1] ** 2).max()),
            2 * float(np.ptp(start[2])) / density,
            _fall(geometry, gravity, viscosity / density, until),
            attraction * float(np.abs(points).max()) ** 2,
            ((1 + geometry.free_surface) * _wall_speed(geometry, until)) ** 2,
        ]
        speed = math.sqrt(max(squares)) or geometry.fluid_box.thickness / until
    sound_speed = speed / MACH
    if table.sound_speed:
        sound_speed = formulas.positive("fluid.sound_speed", table.sound_speed)
    stiffness = sound_speed**2
    if table.stiffness:
        stiffness = formulas.positive("fluid.stiffness", table.stiffness)
    alpha = formulas.not_negative("fluid.artificial_viscosity", table.artificial_viscosity)
    return Fluid(
        density, viscosity, gravity, attraction, speed, sound_speed, stiffness, alpha, initial
    )


def _fall(geometry: Geometry, gravity: tuple[float, float], nu: float, until: float) -> float:
    """The square of the speed that gravity can give."""
    fluid, whole = geometry.fluid_box, geometry.box
    square = 0.0
    for axis, g, period in zip("xy", gravity, geometry.periods, strict=True):
        if period:  # it falls for ever, unless walls hold it back as in a channel
            width = whole.height if axis == "x" else whole.width
            held = width**2 / (8 * nu) if nu and geometry.solids else until
            square += (g * min(until, held)) ** 2
        elif geometry.tank:
            ends, room = getattr(fluid, axis), getattr(whole, axis)
            square += 2 * abs(g) * (ends[1] - room[0] if g < 0 else room[1] - ends[0])
        else:
            square += abs(g) * min(abs(g) * until**2, 4 * max(whole.width, whole.height))
    return square


def _wall_speed(geometry: Geometry, until: float) -> float:
    fastest = 0.0
    for solid in geometry.solids:
        poses = solid.motion.poses(instants(until))
        reach = np.abs(solid.shape.outline() - solid.motion.pivot).max()
        rigid = np.hypot(poses[:, 3], poses[:, 4]) + np.abs(poses[:, 5]) * reach
        fastest = max(fastest, float(rigid.max()) + max(map(abs, solid.sliding)))
    return fastest
