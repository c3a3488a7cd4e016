"""This module reads gauges, which give the water's level at an x or the fields at a point."""

from dataclasses import dataclass

import numpy as np

from testbench.base.errors import InputError, prefix_errors
from testbench.problems.sph.formulas import FIELDS, Formulas
from testbench.problems.sph.geometry import TOUCHING_TOLERANCE, Geometry, motion_check_times
from testbench.problems.sph.schema import QuantityTable
from testbench.problems.sph.solids import Solid


@dataclass(frozen=True)
class LevelGauge:
    """A level gauge reads the height of the water's surface above `x`."""

    name: str
    x: float
    dry: float
    """Where a number is needed, a dry reading counts as this, the height of the floor."""


@dataclass(frozen=True)
class PointGauge:
    """A point gauge reads a formula in the fields at one point."""

    name: str
    point: complex
    formula: str
    dry: float = 0.0
    """Where a number is needed, a dry reading counts as this."""


Gauge = LevelGauge | PointGauge


def read_gauge(
    name: str, table: QuantityTable, formulas: Formulas, geometry: Geometry, until: float
) -> Gauge:
    """Return the gauge in an entry of [quantities], after checking that fluid can reach it."""
    if table.level:
        x = formulas.number("level", table.level)
        with prefix_errors("level"):
            _check_level(x, geometry, until)
        return LevelGauge(name, x, geometry.box.y[0])
    if not (table.at and table.of):
        raise InputError('a gauge at a point needs both keys, as in { at = [0.1, 0], of = "p" }.')
    with prefix_errors("of"):
        formulas.read(table.of, ["x", "y", "t", *FIELDS])
    point = complex(*formulas.pair("at", table.at))
    with prefix_errors("at"):
        _check_point(point, geometry, until)
    return PointGauge(name, point, table.of)


def _check_level(x: float, geometry: Geometry, until: float) -> None:
    """Refuse a level gauge in a fluid with no level, or at an x that the tank never covers."""
    if not geometry.free_surface or geometry.periodic[1]:
        raise InputError('this fluid has no level. Gauge a point, as in { at = [x, y], of = "p" }.')
    _check_range("x", x, geometry)
    tank = geometry.tank
    if tank:
        poses = tank.motion.poses(motion_check_times(until))
        swept = np.array([tank.motion.place(tank.shape.outline(), pose).real for pose in poses])
        _require_between("x", x, (swept.min(), swept.max()), "the tank")


def _check_point(point: complex, geometry: Geometry, until: float) -> None:
    """Refuse a point that is out of range, or that one solid keeps dry throughout."""
    _check_range("x", point.real, geometry)
    _check_range("y", point.imag, geometry)
    for solid in geometry.solids:
        if not any(
            _is_clear_of(solid, point, pose)
            for pose in solid.motion.poses(motion_check_times(until))
        ):
            where = "outside the tank" if solid.hollow else f"inside {solid.key}"
            raise InputError(
                f"[{point.real:g}, {point.imag:g}] is {where}. Move it to where the fluid can be."
            )


def _is_clear_of(solid: Solid, point: complex, pose: np.ndarray) -> bool:
    """Return whether the point is on the fluid's side of the solid's outline, in this pose."""
    [distance] = solid.shape.distance(solid.motion.to_rest_frame(np.array([point]), pose))
    return bool(
        (distance if solid.hollow else -distance) <= TOUCHING_TOLERANCE * solid.shape.thickness
    )


def _check_range(axis: str, value: float, geometry: Geometry) -> None:
    """Refuse a coordinate that is outside the periodic range or the bounds."""
    for key, ranges in (("periodic", geometry.periodic), ("bounds", geometry.bounds)):
        ends = ranges["xy".index(axis)]
        if ends is not None:
            _require_between(axis, value, ends, f"{key}.{axis}")


def _require_between(axis: str, value: float, ends: tuple[float, float], region: str) -> None:
    low, high = ends
    if max(low - value, value - high) > TOUCHING_TOLERANCE * (high - low):
        raise InputError(
            f"{axis} = {value:g} is outside {region}. Give a value from {low:g} to {high:g}."
        )
