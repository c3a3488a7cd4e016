"""Finds the fields among a run's arrays, and the coordinates along which they really vary."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from testbench.analysis.floor import SINGLE_EPSILON
from testbench.analysis.runs.layouts import find_lines
from testbench.analysis.runs.records import Sampled
from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.readers.fields.array_set import Arrays
from testbench.readers.fields.columns import extract_field
from testbench.readers.fields.names import ArrayFinder, NamedArray
from testbench.readers.runs.sources import CONSTANT_FRACTION
from testbench.readers.tables.header import bare_name

MAX_COMPONENTS = 9
"""An array with an index this short may be a vector or a tensor, with a quantity for each part."""
MAX_CURVE_LENGTH = 8
"""Points are a curve if the path through them, in order, is this many sides of their box long."""
MIN_CURVE_POINTS = 100
"""A path through fewer points of a mesh may be as short as a curve's."""
MAX_MASKED_FRACTION = 0.5
"""A field may be NaN at this fraction of its points, as in a solid. With more, it has blown up."""
TYPICAL_SLOPE = 3
"""A field changes by about this many times its range across the domain, as half a sine does."""

_OTHER_COORDINATES = ("r", "theta", "θ", "phi", "s", "arc_length", "distance")
"""These are coordinates only if x, y and z are missing, or do not tell the points apart."""


@dataclass(frozen=True)
class _OneField:
    """Tells `extract_field` what to look for. There is no exact solution to settle any doubt."""

    axes: Sequence[str]
    span: tuple[float, float] | None
    fields: Sequence[str] = ("quantity",)
    is_flow: bool = False
    exact: Callable[[str, Floats, float | None], Floats] = lambda name, points, t: 0 * points[0]


def find_coordinates(arrays: Arrays, field: str = "field") -> dict[str, NamedArray]:
    """Return a field's coordinates by axis. On a staggered grid each field has its own."""
    found: dict[str, NamedArray] = {}
    for axes in (axes for count in (3, 2, 1) for axes in combinations("xyz", count)):
        finder = ArrayFinder(arrays, axes, [], is_flow=False)
        candidates = {axis: finder.find_coordinate(axis, field) for axis in axes}
        found = {axis: array for axis, array in candidates.items() if array}
        cases = {array.name.isupper() for array in found.values() if len(array.name) == 1}
        # Beside x and y, a Z is something else, such as a mixture fraction.
        if len(found) == len(axes) and len(cases) < 2:
            break
        found = {}
    for name, values in arrays.named.items():
        if bare_name(name) in _OTHER_COORDINATES and len(found) < 2 and not _tell_apart(found):
            found[bare_name(name)] = NamedArray(name, values)
    return found


def _tell_apart(coordinates: Mapping[str, NamedArray]) -> bool:
    """Return whether a single coordinate is different at most points."""
    return any(2 * len(np.unique(x.values)) >= x.values.size for x in coordinates.values())


def read_field(
    arrays: Arrays, name: str, coordinates: Mapping[str, NamedArray], times: Floats | None
) -> Iterator[tuple[str, Sampled, list[str]]]:
    """Yield a field, or each component of a vector, at its last time, with notes on its reading."""
    values = np.squeeze(arrays.named[name])
    try:
        whole = _extract(arrays, name, values, coordinates, times)
    except InputError:
        axis = next((i for i in (-1, 0) if values.shape[i] <= MAX_COMPONENTS), None)
        if values.ndim < 2 or axis is None:
            raise
        parts = np.moveaxis(values, axis, 0)
        for suffix, part in zip("xyz" if len(parts) <= 3 else "012345678", parts, strict=False):
            yield f"{name}_{suffix}", *_extract(arrays, name, part, coordinates, times)
    else:
        yield name, *whole


def _extract(
    arrays: Arrays,
    name: str,
    values: Floats,
    coordinates: Mapping[str, NamedArray],
    times: Floats | None,
) -> tuple[Sampled, list[str]]:
    axes = list("xyz"[: len(coordinates)])
    named = dict(zip(axes, (array.values for array in coordinates.values()), strict=True))
    named |= {key: arrays.named[key] for key in ("solid",) if key in arrays.named}
    named["quantity"] = values
    if times is not None:
        named["t"] = times
    span = None if times is None else (0.0, 0.0)
    try:
        given = extract_field(Arrays(arrays.source, named), "quantity", _OneField(axes, span))
    except InputError as error:
        raise InputError(str(error).replace("'quantity'", f"'{name}'")) from None
    assert given
    is_known = ~np.isnan(given.values)
    if not is_known.all() and is_known.mean() > MAX_MASKED_FRACTION:
        given = given.subset(is_known)
    rounding = given.rounding if given.values.any() else 0.0  # Zeros show no digits.
    if np.isfinite(given.values).all() and np.isfinite(given.points).all() and given.values.size:
        if given.single:
            rounding += SINGLE_EPSILON * np.abs(given.values).max() / 2
        if given.likely_coordinate_rounding:
            slope = TYPICAL_SLOPE * np.ptp(given.values) / np.ptp(given.points, axis=1).max()
            rounding += given.likely_coordinate_rounding * slope
    cells = arrays.cells if given.values.size == values.size else None
    notes = [note.replace("quantity", name) for note in given.notes]
    axes = list(coordinates)
    field = Sampled(axes, given.points, given.values, rounding, None, cells, range(len(axes)))
    return field, notes


def essential_axes(field: Sampled) -> tuple[Sampled, dict[str, Floats]]:
    """Return a field on only the axes that it needs, and any others that are really quantities.

    A plane field may be saved with a constant z or on a slab, and a line with all its coordinates.
    """
    points = field.points
    low, extents = points.min(axis=1), np.ptp(points, axis=1)
    tolerance = CONSTANT_FRACTION * extents.max()
    kept = [i for i, row in enumerate(points) if _has_inside(row - low[i], extents[i], tolerance)]
    dependent = []
    if len(kept) > 1 and (leader := _axis_of_graph(points, kept)) is not None:
        dependent = [i for i in kept if not _is_linear(points[leader], points[i])]
        kept = [leader]
    elif len(kept) > 1 and (lengths := _arc_lengths(points[kept], extents[kept])) is not None:
        return replace(field, axes=["s"], points=lengths[None], cells=None), {}
    elif len(kept) == 3 and _fill_grid_once(points[:2]):
        kept, dependent = [0, 1], [2]
    if len(kept) == len(points) or not kept:
        return field, {}
    reduced = replace(
        field, axes=[field.axes[i] for i in kept], points=points[kept], cell_axes=kept
    )
    return reduced, {field.axes[i]: points[i] for i in dependent}


def _fill_grid_once(points: Floats) -> bool:
    found = find_lines(points)
    return found is not None and math.prod(map(len, found[0])) == points.shape[1]


def _has_inside(row: Floats, extent: float, tolerance: float) -> bool:
    """Return whether a coordinate, measured from its lowest value, has values between its ends."""
    margin = min(tolerance, extent / 4) if extent > tolerance else tolerance
    return bool(((row > margin) & (row < extent - margin)).any())


def _axis_of_graph(points: Floats, axes: Sequence[int]) -> int | None:
    """Return the coordinate that runs one way, if the others are smooth functions of it."""
    count = points.shape[1]
    for leader in axes:
        steps = np.diff(points[leader])
        if (steps > 0).all() or (steps < 0).all():
            paths = [np.abs(np.diff(points[i])).sum() / np.ptp(points[i]) for i in axes]
            # Scattered points that are sorted along one axis have a path of a third of their count.
            return leader if max(paths) < 2 + count / 8 else None
    return None


def _is_linear(x: Floats, y: Floats) -> bool:
    return bool(1 - abs(np.corrcoef(x, y)[0, 1]) < CONSTANT_FRACTION)


def _arc_lengths(points: Floats, extents: Floats) -> Floats | None:
    """Return the fraction of its length at each point of a curve, or None if they are no curve."""
    if points.shape[1] < MIN_CURVE_POINTS // 4:
        return None
    steps = np.diff(points)
    path = np.sqrt(((steps / extents[:, None]) ** 2).sum(axis=0)).sum()
    if path > MAX_CURVE_LENGTH * min(1, (points.shape[1] / MIN_CURVE_POINTS) ** 0.5):
        return None
    lengths = np.append(0, np.cumsum(np.linalg.norm(steps, axis=0)))
    return lengths / lengths[-1]
