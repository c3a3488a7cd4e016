"""Gauges: the water's level at an x, and a formula in the fields at a point."""

import math
from dataclasses import dataclass

import numpy as np

from testbench.base.errors import InputError, located
from testbench.problems.sph.formulas import FIELDS, Formulas
from testbench.problems.sph.geometry import TOUCHING, Geometry, instants
from testbench.problems.sph.schema import QuantityTable
from testbench.problems.sph.solids import Solid


@dataclass(frozen=True)
class LevelGauge:
    name: str
    x: float
    dry: float
    """What an empty reading counts as, where a number is needed: the height of the floor."""


@dataclass(frozen=True)
class PointGauge:
    name: str
    point: complex
    formula: str
    dry: float = 0.0


Gauge = LevelGauge | PointGauge


def read_gauge(
    name: str, table: QuantityTable, formulas: Formulas, geometry: Geometry, until: float
) -> Gauge:
    if table.level:
        x = formulas.number("level", table.level)
        with located("level"):
            _check_level(x, geometry, until)
        return LevelGauge(name, x, geometry.box.y[0])
    if not (table.at and table.of):
        raise InputError('a gauge at a point needs both keys, as in { at = [0.1, 0], of = "p" }.')
    with located("of"):
        formulas.read(table.of, ["x", "y", "t", *FIELDS])
    point = complex(*formulas.pair("at", table.at))
    with located("at"):
        _check_point(point, geometry, until)
    return PointGauge(name, point, table.of)


def _check_level(x: float, geometry: Geometry, until: float) -> None:
    if not geometry.free_surface or geometry.periodic[1]:
        raise InputError('this fluid has no level. Gauge a point, as in { at = [x, y], of = "p" }.')
    _check_range("x", x, geometry)
    if tank := geometry.tank:
        poses = tank.motion.poses(instants(until))
        swept = np.array([tank.motion.place(tank.shape.outline(), pose).real for pose in poses])
        _require_between("x", x, (swept.min(), swept.max()), "the tank")


def _check_point(point: complex, geometry: Geometry, until: float) -> None:
    _check_range("x", point.real, geometry)
    _check_range("y", point.imag, geometry)
    for solid in geometry.solids:
        if not any(_clear_of(solid, point, pose) for pose in solid.motion.poses(instants(until))):
            where = "outside the tank" if solid.hollow else f"inside {solid.key}"
            raise InputError(
                f"[{point.real:g}, {point.imag:g}] is {where}. Move it to where the fluid can be."
            )


def _clear_of(solid: Solid, point: complex, pose: np.ndarray) -> bool:
    [outside] = solid.shape.distance(solid.motion.unplace(np.array([point]), pose))
    return bool((outside if solid.hollow else -outside) <= TOUCHING * solid.shape.thickness)


def _check_range(axis: str, value: float, geometry: Geometry) -> None:
    for key, ranges in (("periodic", geometry.periodic), ("bounds", geometry.bounds)):
        ends = ranges["xy".index(axis)] or (-math.inf, math.inf)
        _require_between(axis, value, ends, f"{key}.{axis}")


def _require_between(axis: str, value: float, ends: tuple[float, float], what: str) -> None:
    low, high = ends
    if max(low - value, value - high) > TOUCHING * (high - low):
        raise InputError(
            f"{axis} = {value:g} is outside {what}. Give a value from {low:g} to {high:g}."
        )
