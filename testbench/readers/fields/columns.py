"""Extracts one field from a code's arrays, as values at points with bounds on their rounding."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from testbench.analysis.floor import SINGLE_EPSILON, is_single_precision
from testbench.base.arrays import Bools, Floats
from testbench.base.errors import InputError
from testbench.readers.fields.array_set import Arrays
from testbench.readers.fields.connectivity import renumber_for_subset
from testbench.readers.fields.field_cells import cells_of_field, move_into_cells
from testbench.readers.fields.names import ArrayFinder, NamedArray
from testbench.readers.fields.vtk_cells import Topology
from testbench.readers.tables.header import bare_name
from testbench.readers.tables.numbers import EXACT, PrintedPrecision
from testbench.sentences import columns as column_sentences
from testbench.sentences import fields as field_sentences

MAX_INSPECTED_VALUES = 400
"""At most this many values are inspected to count digits and to tell single precision."""
MIN_ROUNDED_DIGITS = 4
"""Numbers in memory that have fewer digits than this are round ones, and were not rounded."""
MIN_ROUNDED_COORDINATE_DIGITS = 6
"""%g prints this many digits. Coordinates with fewer, and no zeros to pad them, were short."""
BINARY_FRACTION = 2.0**-20
"""Coordinates that are all multiples of this are taken as exact, since rounded ones seldom are."""
LATTICE_TOLERANCE = 1e-9
"""Coordinates are evenly spaced if their gaps differ by at most this fraction."""
MAX_OVERSHOOT = 0.1
"""A run may end this much of the span late, since a code can overshoot by a step."""
MIN_SNAPSHOT_EXTENT = 0.75
"""The points at one time reach across this much of all the points. A hottest spot does not."""
MAX_ARRAYS_NAMED = 20
"""An error names this many of the arrays that were found."""

_PADDED = re.compile(r"[.,]\d*0(?!\d)")
"""This matches a fraction that ends in a zero, which only a fixed number of digits prints."""


class ExpectedFields(Protocol):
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
class PointValues:
    """The values of one field at some points."""

    source: str
    points: Floats
    """The coordinates, with a row for each axis."""
    values: Floats
    t: float | None
    """The time of the values, or None for a steady case."""
    rounding: float
    """The most that printing can have changed a value."""
    single: bool
    """Whether the values were computed or stored in single precision."""
    coordinate_rounding: float
    """The most that printing or single precision can have changed a coordinate."""
    likely_coordinate_rounding: float
    """The same, leaving out coordinates that may well be exact despite their few digits."""
    extras: dict[str, Floats]
    """Whichever of volume, mass, rho, solid, dx, dy, dz and line is known for each point."""
    arrays: Arrays
    notes: list[str]
    """Sentences about how the arrays were read."""
    gradient: Floats | None = None
    """The field's derivatives at the points, with a row for each axis, if they were given."""
    topology: Topology | None = None
    """The cells. The points are their nodes, or else their centres if `arrays` has the nodes."""

    def subset(self, kept: Bools) -> "PointValues":
        """Return the field at the points where `kept` is true."""
        extras = {name: values[kept] for name, values in self.extras.items()}
        topology = self.topology
        if topology and self.arrays.nodes is not None:
            topology = topology.subset(kept)
        elif topology:
            topology = renumber_for_subset(topology, np.vstack([self.points, self.values]), kept)
        return replace(
            self,
            points=self.points[:, kept],
            values=self.values[kept],
            extras=extras,
            gradient=None if self.gradient is None else self.gradient[:, kept],
            topology=topology,
        )


class _Layout(NamedTuple):
    """One way in which an array's values may correspond to points."""

    points: Floats
    values: Floats
    widths: dict[str, Floats]
    """The widths of the cells, as dx, dy and dz, if their faces were given."""
    x_first: bool = True
    """Whether the array's first index runs along x, and not its last."""


class _Precision(NamedTuple):
    """What can be told of the precision of an array."""

    inspected: Floats
    """The finite values that were inspected."""
    printed: PrintedPrecision
    zero_padded: bool
    """Whether the values were printed with trailing zeros, to a fixed number of digits."""
    rounding: float
    """The most that printing can have changed an inspected value."""
    single: bool


def extract_field(arrays: Arrays, field: str, reference: ExpectedFields) -> PointValues | None:
    """Return a field at its last time and outside any solid, or None if the arrays lack it."""
    finder = ArrayFinder(arrays, reference.axes, reference.fields, reference.is_flow)
    array = finder.find_field(field)
    if not array:
        return None
    if in_cells := move_into_cells(arrays, finder, field, array):
        return extract_field(in_cells, field, reference)

    def extract_at(times: Floats | None) -> PointValues:
        return _extract(arrays, finder, array, field, reference, times)

    if not reference.span:
        return extract_at(None)
    if arrays.time is not None:
        return extract_at(np.array(arrays.time))
    if times := finder.find("t"):
        return extract_at(times.values)
    capital = finder.find_exactly("T")
    if not capital or "T" in reference.fields:
        return extract_at(None)
    return _decide_on_capital_t(extract_at, capital, field, reference)


def _decide_on_capital_t(
    extract_at: Callable[[Floats | None], PointValues],
    capital: NamedArray,
    field: str,
    reference: ExpectedFields,
) -> PointValues:
    """Return a field whose only possible time is called T, as a temperature usually is.

    T is the time only if it is in the span, marks whole snapshots, and fits the solution better.
    """
    assert reference.span
    start, end = reference.span
    readings = []
    with suppress(InputError):  # Without their times, the snapshots of a history fit no points.
        readings.append((extract_at(None), False))
    last = capital.values.max(initial=-np.inf)
    if start < last <= end + MAX_OVERSHOOT * (end - start):
        timed = extract_at(capital.values)
        if not readings or _is_snapshot(timed, readings[0][0]):
            readings.append((timed, True))
    if not readings:
        return extract_at(None)

    def misfit(given: PointValues) -> float:
        return float(np.std(given.values - reference.exact(field, given.points, given.t)))

    with np.errstate(all="ignore"):
        best, is_time = min(readings, key=lambda reading: misfit(reading[0]))
    note = field_sentences.capital_t(capital.name, is_time=is_time)
    return replace(best, notes=[*best.notes, note])


def _is_snapshot(part: PointValues, whole: PointValues) -> bool:
    """Return whether some of a field's points could be all that there are at one time."""
    if not part.values.size or whole.values.size % part.values.size:
        return False
    with np.errstate(all="ignore"):
        reach, full_reach = np.ptp(part.points, axis=1), np.ptp(whole.points, axis=1)
    return bool((reach >= MIN_SNAPSHOT_EXTENT * full_reach).all())


def _extract(
    arrays: Arrays,
    finder: ArrayFinder,
    array: NamedArray,
    field: str,
    reference: ExpectedFields,
    times: Floats | None,
) -> PointValues:
    """Return the field that is in `array`, at the last of `times` or else the end of the span."""
    coordinate_names, coordinates = [], []
    for axis in reference.axes:
        coordinate = finder.find_coordinate(axis, field)
        if not coordinate:
            raise InputError(
                f"has no coordinate {axis}. {describe_array_names([arrays])} Add it, or rename it."
            )
        coordinate_names.append(coordinate.name)
        coordinates.append(coordinate.values)
    notes = list(arrays.notes)
    if bare_name(array.name) != field:
        notes.append(column_sentences.field_under_other_name(field, array.name))

    values = array.values
    t = reference.span[1] if reference.span else None
    if times is not None:
        t = float(times.max(initial=-np.inf))
        values = _at_last_time(values, times, coordinates)

    layouts = _possible_layouts(coordinates, values, array.name)
    layout = layouts[0]
    if len(layouts) > 1:
        # A square array may be indexed either way, and the exact solution can tell which.
        with np.errstate(all="ignore"):
            layout = min(
                layouts, key=lambda way: np.std(way.values - reference.exact(field, way.points, t))
            )
        notes.append(column_sentences.index_along_x(array.name, first=layout.x_first))

    widths = dict(
        zip((f"d{axis}" for axis in reference.axes), layout.widths.values(), strict=False)
    )
    extras = {
        name: extra.ravel()
        for name, extra in (finder.find_extras() | widths).items()
        if extra.size == layout.values.size
    }
    derivatives = []
    for derivative in finder.find_gradient(field, array).values():
        slopes = derivative.values
        if times is not None:
            slopes = _at_last_time(slopes, times, coordinates)
        if slopes.shape == values.shape:
            ways = _possible_layouts(coordinates, slopes, derivative.name)
            derivatives.append(next(way.values for way in ways if way.x_first == layout.x_first))
    precision = _inspect_precision(arrays, array.name, layout.values)
    possible_rounding, likely_rounding = _bound_coordinates(arrays, coordinate_names, layout.points)
    result = PointValues(
        arrays.source,
        layout.points,
        layout.values,
        t,
        precision.rounding,
        precision.single,
        possible_rounding,
        likely_rounding,
        extras,
        arrays,
        notes,
        np.array(derivatives) if len(derivatives) == len(coordinates) else None,
    )
    if times is not None and times.size == layout.values.size and (times != t).any():
        result = result.subset(times.ravel() == t)
    cells = cells_of_field(arrays, field, coordinate_names[0], len(result.values))
    result = replace(result, topology=cells)
    if "solid" in result.extras and result.extras["solid"].any():
        result = result.subset(result.extras["solid"] == 0)
    # Points that come with volumes have shared them out between their copies.
    if arrays.repeats_points and "volume" not in extras:
        return _without_copies(result)
    return result


def _without_copies(given: PointValues) -> PointValues:
    """Return a field with one of each point, except where its copies differ in value."""
    _, first = np.unique(np.vstack([given.points, given.values]), axis=1, return_index=True)
    return given.subset(np.isin(np.arange(len(given.values)), first))


def describe_array_names(sets: Sequence[Arrays]) -> str:
    """Return a sentence that lists the arrays' names, for an error about one that is missing."""
    names = list(dict.fromkeys(f"'{name:.40}'" for arrays in sets for name in arrays.named))
    if len(names) > MAX_ARRAYS_NAMED:
        names[MAX_ARRAYS_NAMED:] = ["..."]
    unread = [sentence for arrays in sets for sentence in arrays.unread]
    return " ".join([f"The data has {', '.join(names) or 'no numbers'}.", *unread])


def _at_last_time(values: Floats, times: Floats, coordinates: Sequence[Floats]) -> Floats:
    """Return the values at the latest time, if their first or last index runs over the times."""
    if times.ndim != 1 or values.ndim < 2:
        return values
    first = coordinates[0]
    snapshot_ndim = first.ndim if first.ndim > 1 else len(coordinates)
    same_shapes = all(coordinate.shape == first.shape for coordinate in coordinates)
    for axis in (0, -1):
        shape = tuple(np.delete(values.shape, axis).tolist())
        is_snapshot = len(shape) == snapshot_ndim or (same_shapes and shape == first.shape)
        if values.shape[axis] == len(times) and is_snapshot:
            return np.moveaxis(values, axis, 0)[times.argmax()]
    return values


def _possible_layouts(coordinates: Sequence[Floats], values: Floats, name: str) -> list[_Layout]:
    """Return each way to pair the values with points, or raise InputError if there is none."""
    if all(
        coordinate.size == values.size
        and (coordinate.shape == values.shape or 1 in (coordinate.ndim, values.ndim))
        for coordinate in coordinates
    ):
        points = np.array([coordinate.ravel() for coordinate in coordinates])
        return [_Layout(points, values.ravel(), {})]
    layouts = []
    if all(coordinate.ndim == 1 for coordinate in coordinates):
        layouts = list(_grid_layouts(coordinates, values))
    if not layouts:
        shapes = " and ".join(str(coordinate.shape) for coordinate in coordinates)
        raise InputError(
            f"'{name}' has the shape {values.shape}, which does not go with coordinates of "
            f"{shapes}. Give each point's coordinates, or those along each axis of a grid."
        )
    return layouts


def _grid_layouts(axes: Sequence[Floats], values: Floats) -> Iterator[_Layout]:
    """Yield the layouts that fit a grid with these coordinates on its axes, with x first or last.

    Coordinates that are one longer than the array are the faces of its cells.
    """
    counts = tuple(map(len, axes))
    is_flat = values.ndim == 1 and values.size == np.prod(counts)
    orders = [True, False] if len(axes) > 1 else [True]
    for x_first in orders:
        array = values.reshape(counts if x_first else counts[::-1]) if is_flat else values
        if not x_first:
            array = array.T
        if array.ndim != len(axes) or not set(np.subtract(counts, array.shape)) <= {0, 1}:
            continue
        are_faces = [count > length for count, length in zip(counts, array.shape, strict=True)]
        centres = [
            (axis[1:] + axis[:-1]) / 2 if faces else axis
            for axis, faces in zip(axes, are_faces, strict=True)
        ]
        widths = {}
        if all(are_faces):
            sizes = np.meshgrid(*(np.abs(np.diff(axis)) for axis in axes), indexing="ij")
            widths = dict(zip(("dx", "dy", "dz"), sizes, strict=False))
        points = np.array(np.meshgrid(*centres, indexing="ij")).reshape(len(axes), -1)
        yield _Layout(points, array.ravel(), widths, x_first)


def _inspect_precision(arrays: Arrays, name: str, values: Floats) -> _Precision:
    """Count the digits of the array with this name, and test it for single precision."""
    inspected = values[:: len(values) // MAX_INSPECTED_VALUES + 1]
    inspected = inspected[np.isfinite(inspected)]
    zero_padded = False
    if arrays.table:
        column = list(arrays.named).index(name)
        arrays.table.require_known_signs(column)
        cells = [row[column].lstrip("-") for row in arrays.table.printed_rows]
        zero_padded = len(set(map(len, cells))) == 1 and any(map(_PADDED.search, cells))
        printed = arrays.table.precision(column)
    else:
        # The values may have been through text before, as in an ASCII VTK file.
        shortest = inspected.astype(np.float32) if is_single_precision(inspected) else inspected
        printed = PrintedPrecision.from_cells(map(str, shortest))
        if printed.digits < MIN_ROUNDED_DIGITS:
            printed = EXACT
    rounding = printed.rounding(inspected)
    single = is_single_precision(inspected, rounding if arrays.table else np.zeros_like(rounding))
    return _Precision(inspected, printed, zero_padded, float(rounding.max(initial=0)), single)


def _bound_coordinates(arrays: Arrays, names: Sequence[str], points: Floats) -> tuple[float, float]:
    """Return the most that rounding can have moved a coordinate, and the most it likely has."""
    possible = likely = 0.0
    for name, coordinate in zip(names, points, strict=True):
        precision = _inspect_precision(arrays, name, coordinate)
        rounding = precision.rounding
        if precision.single:
            rounding = max(rounding, SINGLE_EPSILON * np.abs(precision.inspected).max(initial=0))
        possible = max(possible, rounding)
        if precision.single or _looks_rounded(coordinate, precision):
            likely = max(likely, rounding)
    return float(possible), float(likely)


def _looks_rounded(coordinate: Floats, precision: _Precision) -> bool:
    """Return whether a coordinate fills its format, and shows no sign of being exact."""
    fills_format = (
        precision.zero_padded or precision.printed.digits >= MIN_ROUNDED_COORDINATE_DIGITS
    )
    is_binary_fraction = not (precision.inspected % BINARY_FRACTION).any()
    return fills_format and not (is_binary_fraction or _is_lattice(coordinate))


def _is_lattice(coordinate: Floats) -> bool:
    """Return whether the values repeat and are evenly spaced, which rounded ones are not."""
    gaps = np.diff(np.unique(coordinate[np.isfinite(coordinate)]))
    repeats = 1 < len(gaps) < len(coordinate) / 2
    return repeats and bool(np.ptp(gaps) <= LATTICE_TOLERANCE * gaps.min())
