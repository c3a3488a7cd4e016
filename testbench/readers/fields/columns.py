"""Finding the coordinates and the fields among a code's arrays, by the names that codes use."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from testbench.analysis.floor import SINGLE_EPSILON, is_single
from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.readers.fields.arrays import Arrays
from testbench.readers.tables.header import bare
from testbench.readers.tables.numbers import Printed

SAMPLE = 400
"""Values that are looked at to tell single precision."""
FEWEST_DIGITS = 4
"""Numbers in memory that have fewer are round ones, and were not rounded."""
SHORTEST_G = 6
"""Digits of %g. Coordinates with fewer, and no zeros to pad them, were short to begin with."""

_PADDED = re.compile(r"[.,]\d*0(?!\d)")
"""A fraction that ends in a zero, which only a fixed number of digits prints."""
_POINTS: tuple[str, ...] = (
    "points",
    "point",
    "coords",
    "coordinates",
    "position",
    "positions",
    "pos",
    "nodes",
)
_POINTS += ("xy", "xyz", "centres", "centers", "cellcenters", "vertices", "doflocs", "x")
_VELOCITY = ("velocity", "vel", "u", "v")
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


class Expected(Protocol):
    """What a case says that the arrays should hold."""

    @property
    def axes(self) -> Sequence[str]: ...

    @property
    def fields(self) -> Sequence[str]: ...

    @property
    def span(self) -> tuple[float, float] | None: ...

    @property
    def is_flow(self) -> bool: ...

    @property
    def exact(self) -> Callable[[str, Floats, float | None], Floats]: ...


@dataclass(frozen=True, eq=False)
class Sampled:
    """One field at some points."""

    source: str
    points: Floats
    values: Floats
    t: float | None
    rounding: float
    """The most that printing has changed a value by."""
    single: bool
    blur: float
    """The same for a coordinate."""
    likely_blur: float
    """That, but for coordinates that may well be exact, for all their few digits."""
    extras: dict[str, Floats]
    """Any of volume, dx, dy, dz and line, for each point."""
    arrays: Arrays
    notes: list[str]

    def only(self, kept: np.ndarray) -> "Sampled":
        extras = {name: each[kept] for name, each in self.extras.items()}
        return replace(self, points=self.points[:, kept], values=self.values[kept], extras=extras)


def sampled(arrays: Arrays, field: str, reference: Expected) -> Sampled | None:
    """None if the field is not among them."""
    names = _Names(arrays, reference)
    if not (found := names.field(field)):
        return None
    key, values = found
    keys, coordinates = zip(
        *(names.coordinate(axis, field) for axis in reference.axes), strict=True
    )
    notes = [*arrays.notes, *[f"{field} is '{key}'."] * (bare(key) != field)]
    times = names.find("t") if reference.span else None
    t = reference.span[1] if reference.span else None
    if times:
        t = float(times[1].max())
        values = _last(values, times[1], coordinates)
    points, values, widths, said = _arranged(
        coordinates, values, key, lambda at: reference.exact(field, at, t)
    )
    extras = {
        name: x.ravel() for name, x in (names.extras() | widths).items() if x.size == values.size
    }
    result = Sampled(
        arrays.source,
        points,
        values,
        t,
        *_precision(arrays, key, values),
        *_blur(arrays, keys, points),
        extras,
        arrays,
        notes + said,
    )
    kept = extras.get("solid", np.zeros(1)) == 0
    if times and times[1].size == values.size:
        kept = kept & (times[1].ravel() == t)
    return result if kept.all() else result.only(kept)


def _key(name: str) -> str:
    return re.sub(r"[\s_\-:.]", "", bare(name)).lower()


class _Names:
    def __init__(self, arrays: Arrays, reference: Expected) -> None:
        self.arrays, self.axes, self.fields = arrays, reference.axes, reference.fields
        self.flows = reference.is_flow or {"u", "v"} <= {*self.fields}
        self.named = {name: np.squeeze(x) if x.ndim > 1 else x for name, x in arrays.named.items()}

    def find(self, name: str, others: Sequence[str] = ()) -> tuple[str, Floats] | None:
        """By its very name, or else by a like one that is not something else's."""
        taken = {*self.axes, *self.fields, "t"} - {name}
        own = [key for key in self.named if bare(key) == name]
        alike = [
            key
            for wanted in (_key(name), *_SYNONYMS.get(name, ()), *others)
            for key in self.named
            if _key(key) == wanted and bare(key) not in taken
        ]
        return next(((key, self.named[key]) for key in own + alike), None)

    def component(self, vectors: Sequence[str], axis: str) -> tuple[str, Floats] | None:
        """Of an array with a row or a column for each axis, or of columns such as `Points:0`."""
        i, dimensions = "xyz".index(axis), len(self.axes)
        for key in (key for wanted in vectors for key in self.named if _key(key) == wanted):
            values = self.named[key]
            for along in (-1, 0) if values.ndim > 1 else ():
                if values.shape[along] in (dimensions, 3) and values.shape[along] < max(
                    values.shape
                ):
                    which = i if values.shape[along] == 3 else self.axes.index(axis)
                    return key, np.moveaxis(values, along, 0)[which]
        spellings = [f"{each}{end}" for each in vectors for end in (axis, i)]
        key = next((x for wanted in spellings for x in self.named if _key(x) == wanted), "")
        return (key, self.named[key]) if key else None

    def field(self, name: str) -> tuple[str, Floats] | None:
        axis = dict(zip("uvw", "xyz", strict=True)).get(name, "")
        flows = axis in self.axes and (len(self.axes) == 1 or self.flows)
        found = self.find(name, [f"{name.lower()}{end}" for end in ("h", "num", "numerical")])
        vector = self.component(_VELOCITY, axis) if flows else None
        # An array called u is the whole velocity if there is no v beside it.
        alone = len(self.axes) > 1 and not (self.find("u") and self.find("v"))
        return vector if vector and (not found or (alone and found[0] == vector[0])) else found

    def coordinate(self, axis: str, field: str) -> tuple[str, Floats]:
        """On a staggered grid each field has its own, such as x_u."""
        own = [key for key in self.named if key in (f"{axis}_{field}", f"{axis}{field}")]
        found = (own[0], self.named[own[0]]) if own else self.find(axis)
        if not (found and all(map(self.find, self.axes))) and not own:
            found = self.component(_POINTS, axis) or found
        if not found:
            raise InputError(
                f"has no coordinate {axis}. {names_in([self.arrays])} Add it, or rename it."
            )
        return found

    def extras(self) -> dict[str, Floats]:
        wanted = ["volume", "mass", "rho", "solid", *(f"d{axis}" for axis in self.axes)]
        found = {
            name: x[1] for name in wanted if name not in self.fields and (x := self.find(name))
        }
        if "mass" in found and "volume" not in found:
            with np.errstate(all="ignore"):
                found["volume"] = found["mass"] / found.get("rho", 1)
        return found | (
            {"line": self.arrays.table.lines.astype(float)} if self.arrays.table else {}
        )


def names_in(sets: Sequence[Arrays]) -> str:
    names = list(dict.fromkeys(f"'{name:.40}'" for arrays in sets for name in arrays.named))
    return f"It has {', '.join(names[:20]) or 'no numbers'}{', ...' * (len(names) > 20)}."


def _last(values: Floats, times: Floats, coordinates: Sequence[Floats]) -> Floats:
    """Of a history that has an index for the time."""
    one = coordinates[0].ndim if coordinates[0].ndim > 1 else len(coordinates)
    scattered = all(x.shape == coordinates[0].shape for x in coordinates)
    for axis in (0, -1) if times.ndim == 1 and values.ndim > 1 else ():
        rest = np.delete(values.shape, axis).tolist()
        if values.shape[axis] == len(times) and (
            len(rest) == one or (scattered and tuple(rest) == coordinates[0].shape)
        ):
            return np.moveaxis(values, axis, 0)[times.argmax()]
    return values


def _arranged(
    coordinates: Sequence[Floats], values: Floats, key: str, exact: Callable[[Floats], Floats]
) -> tuple[Floats, Floats, dict[str, Floats], list[str]]:
    """The points, their values, any widths of their cells, and how that was decided."""
    if all(
        x.size == values.size and (x.shape == values.shape or 1 in (x.ndim, values.ndim))
        for x in coordinates
    ):
        return np.array([x.ravel() for x in coordinates]), values.ravel(), {}, []
    ways = list(_layouts(coordinates, values)) if all(x.ndim == 1 for x in coordinates) else []
    if not ways:
        shapes = " and ".join(str(x.shape) for x in coordinates)
        raise InputError(
            f"'{key}' has the shape {values.shape}, which does not go with coordinates of "
            f"{shapes}. Give each point's coordinates, or those along each axis of a grid."
        )
    if len(ways) == 1:
        return (*ways[0][:3], [])
    # A square array may be indexed either way, and the solution can tell which.
    with np.errstate(all="ignore"):
        points, values, widths, first = min(ways, key=lambda x: np.std(x[1] - exact(x[0])))
    return points, values, widths, [f"The {first} index of '{key}' was taken to be along x."]


def _layouts(
    lines: Sequence[Floats], values: Floats
) -> Iterator[tuple[Floats, Floats, dict[str, Floats], str]]:
    """With x first or last. Lines that are one longer than the array are its cells' faces."""
    counts = tuple(map(len, lines))
    for which, order in list({"first": 1, "last": -1}.items())[: len(lines)]:
        flat = values.ndim == 1 and values.size == np.prod(counts)
        array = values.reshape(counts[::order]) if flat else values
        array = array if order == 1 else array.T
        if array.ndim != len(lines) or not {*np.subtract(counts, array.shape)} <= {0, 1}:
            continue
        faces = [len(x) > n for x, n in zip(lines, array.shape, strict=True)]
        centres = [(x[1:] + x[:-1]) / 2 if f else x for x, f in zip(lines, faces, strict=True)]
        sizes = np.meshgrid(*(np.abs(np.diff(x)) for x in lines), indexing="ij") * all(faces)
        widths = {f"d{axis}": size for axis, size in zip("xyz", sizes, strict=False)}
        points = np.array(np.meshgrid(*centres, indexing="ij")).reshape(len(lines), -1)
        yield points, array.ravel(), widths, which


def _digits(arrays: Arrays, key: str, values: Floats) -> tuple[Floats, Printed, bool]:
    """Some of the values, how they were printed, and whether with zeros to pad them."""
    some = values[:: len(values) // SAMPLE + 1]
    some = some[np.isfinite(some)]
    if arrays.table:
        column = list(arrays.named).index(key)
        arrays.table.require_clear(column)
        cells = [cells[column].lstrip("-") for cells in arrays.table.cells]
        padded = len({*map(len, cells)}) == 1 and any(map(_PADDED.search, cells))
        return some, arrays.table.printed(column), padded
    # They may have been through text before, as in an ASCII VTK file.
    printed = Printed.of(map(str, some.astype(np.float32) if is_single(some) else some))
    return some, printed if printed.digits >= FEWEST_DIGITS else Printed.of(()), False


def _precision(arrays: Arrays, key: str, values: Floats) -> tuple[float, bool]:
    some, printed, _ = _digits(arrays, key, values)
    rounding = printed.rounding(some)
    return float(rounding.max(initial=0)), is_single(some, rounding * bool(arrays.table))


def _blur(arrays: Arrays, keys: Sequence[str], points: Floats) -> tuple[float, float]:
    """The most that printing may have moved a coordinate, and the most that it surely has."""
    possible = likely = 0.0
    for key, row in zip(keys, points, strict=True):
        rounding, single = _precision(arrays, key, row)
        some, printed, padded = _digits(arrays, key, row)
        blur = max(rounding, single * SINGLE_EPSILON * np.abs(some).max(initial=0))
        binary = not (some % 2.0**-20).any()
        rounded = (padded or printed.digits >= SHORTEST_G) and not (binary or _is_lattice(row))
        possible, likely = max(possible, blur), max(likely, blur if single or rounded else 0)
    return float(possible), float(likely)


def _is_lattice(row: Floats) -> bool:
    """Whether they are evenly spaced to the last bit, which rounded coordinates are not."""
    gaps = np.diff(np.unique(row[np.isfinite(row)]))
    return 1 < len(gaps) < len(row) / 2 and bool(np.ptp(gaps) <= 1e-9 * gaps.min())
