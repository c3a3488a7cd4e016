"""Finds the coordinates and the fields among a code's arrays, by the names that codes use."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from testbench.base.arrays import Floats
from testbench.readers.fields.array_set import Arrays
from testbench.readers.tables.header import bare_name

_POSITION_NAMES = (
    "points",
    "point",
    "coords",
    "coordinates",
    "position",
    "positions",
    "pos",
    "nodes",
    "xy",
    "xyz",
    "centres",
    "centers",
    "cellcenters",
    "vertices",
    "doflocs",
    "x",
)
_VELOCITY_NAMES = ("velocity", "vel", "u", "v")
_VELOCITY_AXES = {"u": "x", "v": "y", "w": "z"}
_SYNONYMS = {
    "t": ("time", "timevalue"),
    "p": ("pressure", "press"),
    "rho": ("density", "ρ", "rhop"),
    "ρ": ("density", "rho"),
    "T": ("temperature",),
    "volume": ("vol", "area", "cellvolume", "weight", "weights"),
    "mass": ("m",),
    **{axis: (f"{axis}c", f"{axis}coord", f"coordinate{axis}", f"{axis}s") for axis in "xyz"},
}
_OTHER_QUANTITIES = {"t": ("T",), "mass": ("M",)}
"""Capitals that usually mean something else: a temperature, and a Mach number."""


class NamedArray(NamedTuple):
    """An array, or one component of it, with the name that the code gave it."""

    name: str
    values: Floats


def _name_key(name: str) -> str:
    """Return a name in lower case, without its unit or its punctuation."""
    return re.sub(r"[\s_\-:.]", "", bare_name(name)).lower()


def indices_in_3d(axes: Sequence[str]) -> list[int]:
    """Return each axis's column among three. Names other than x, y and z take them in order."""
    if {*axes} <= {*"xyz"}:
        return ["xyz".index(axis) for axis in axes]
    return list(range(len(axes)))


class ArrayFinder:
    """Looks up a case's axes and fields in one set of arrays."""

    def __init__(
        self, arrays: Arrays, axes: Sequence[str], fields: Sequence[str], is_flow: bool
    ) -> None:
        self.table = arrays.table
        self.axes = axes
        self.fields = fields
        self.has_velocity = is_flow or {"u", "v"} <= set(fields)
        self.arrays = {
            name: np.squeeze(values) if values.ndim > 1 else values
            for name, values in arrays.named.items()
        }

    def find(self, wanted: str, aliases: Sequence[str] = ()) -> NamedArray | None:
        """Return the array with this name, or else with a like one that is not something else's."""
        reserved = {*self.axes, *self.fields, "t", *_OTHER_QUANTITIES.get(wanted, ())} - {wanted}
        similar = self._names_like([_name_key(wanted), *_SYNONYMS.get(wanted, ()), *aliases])
        unclaimed = [name for name in similar if bare_name(name) not in reserved]
        return self.find_exactly(wanted) or self._first(unclaimed)

    def find_exactly(self, wanted: str) -> NamedArray | None:
        """Return the array with this name, in the same case, and perhaps with a unit."""
        return self._first([name for name in self.arrays if bare_name(name) == wanted])

    def find_field(self, field: str) -> NamedArray | None:
        """Return a field, which for u, v or w may be a component of a velocity."""
        scalar = self.find(field, [field.lower() + suffix for suffix in ("h", "num", "numerical")])
        axis = _VELOCITY_AXES.get(field)
        may_have_velocity = len(self.axes) == 1 or self.has_velocity
        if axis is None or axis not in self.axes or not may_have_velocity:
            return scalar
        component = self._find_component(_VELOCITY_NAMES, axis)
        if len(self.axes) == 1:
            return scalar or component or self.find(field, ("velocity", "vel"))
        if not scalar:
            return component
        if component and component.name == scalar.name:
            # An array called u is the velocity vector, unless there is a v like it.
            u, v = self.find("u"), self.find("v")
            return scalar if u and v and u.values.ndim == v.values.ndim else component
        if bare_name(scalar.name) == field.upper() and self._has_velocity_by_another_name():
            return component
        return scalar

    def _has_velocity_by_another_name(self) -> bool:
        """Return whether U, V and W must be other things, such as an energy and a volume."""
        if any(map(self.find_exactly, ("u", "v"))):
            return True
        return all(self._find_component(_VELOCITY_NAMES, axis) for axis in self.axes)

    def find_coordinate(self, axis: str, field: str) -> NamedArray | None:
        """Return a field's coordinate. On a staggered grid each field has its own, such as x_u."""
        staggered = [name for name in self.arrays if name in (f"{axis}_{field}", f"{axis}{field}")]
        if staggered:
            return self._first(staggered)
        if all(map(self.find, self.axes)):
            return self.find(axis)
        return self._find_component(_POSITION_NAMES, axis) or self.find(axis)

    def find_gradient(self, field: str, array: NamedArray) -> dict[str, NamedArray]:
        """Return a field's derivative along each axis, as u_x and u_y, or nothing if one lacks.

        The field is in `array`, which has such a name itself if it is a component of a velocity.
        """
        names = {axis: f"{field}_{axis}" for axis in self.axes}
        if {*names.values()} & {bare_name(array.name), *self.fields}:
            return {}
        found = {axis: each for axis, name in names.items() if (each := self.find_exactly(name))}
        return found if len(found) == len(names) else {}

    def find_extras(self) -> dict[str, Floats]:
        """Return any volumes, masses, densities, flags for solids, widths and line numbers."""
        extras = {}
        for name in ["volume", "mass", "rho", "solid", *(f"d{axis}" for axis in self.axes)]:
            if name not in self.fields and (array := self.find(name)):
                extras[name] = array.values
        if "mass" in extras and "volume" not in extras:
            with np.errstate(all="ignore"):
                extras["volume"] = extras["mass"] / extras.get("rho", 1)
        if self.table:
            extras["line"] = self.table.lines.astype(float)
        return extras

    def _find_component(self, vector_names: Sequence[str], axis: str) -> NamedArray | None:
        """Return one component of a vector.

        The vector may be an array with a row or a column for each axis, or be split into columns
        such as `Points:0`.
        """
        index_in_3d = indices_in_3d(self.axes)[self.axes.index(axis)]
        for name in self._names_like(vector_names):
            values = self.arrays[name]
            if values.ndim < 2:
                continue
            for array_axis in (-1, 0):
                length = values.shape[array_axis]
                if length in (len(self.axes), 3) and length < max(values.shape):
                    index = index_in_3d if length == 3 else self.axes.index(axis)
                    return NamedArray(name, np.moveaxis(values, array_axis, 0)[index])
        keys = [f"{vector}{suffix}" for vector in vector_names for suffix in (axis, index_in_3d)]
        return self._first(self._names_like(keys))

    def _names_like(self, keys: Sequence[str]) -> list[str]:
        """Return the names that have any of these keys, in the order of the keys."""
        return [name for key in keys for name in self.arrays if _name_key(name) == key]

    def _first(self, names: Sequence[str]) -> NamedArray | None:
        return NamedArray(names[0], self.arrays[names[0]]) if names else None
