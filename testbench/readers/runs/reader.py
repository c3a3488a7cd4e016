"""Reads one run: what its quantities are, and whether they vary in space, in time, or not."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from testbench.analysis.floor import SINGLE_EPSILON, is_single_precision
from testbench.analysis.runs.records import Sampled
from testbench.base.arrays import Floats
from testbench.base.errors import InputError, prefix_errors
from testbench.readers.fields.array_set import Arrays
from testbench.readers.fields.columns import describe_array_names
from testbench.readers.fields.names import NamedArray
from testbench.readers.roles import is_size
from testbench.readers.runs import names, space
from testbench.readers.runs.sources import OPENFOAM_TIME, load_arrays
from testbench.readers.tables.numbers import all_whole
from testbench.readers.tables.table import MAX_MAGNITUDE

MAX_QUANTITIES = 1000
"""A run with more quantities than this is refused."""
MIN_DISTINCT_TIMES = 0.75
"""A series has a new time in this fraction of its rows. Snapshots of a field have far fewer."""
NEGLIGIBLE_COMPONENT = 1e-12
"""A vector's component under this fraction of the largest is round-off, as across a slab."""


class BlownUp(InputError):
    """A run has values that are not finite."""


@dataclass(eq=False)
class GridRun:
    """What one run gives."""

    source: str
    varies_in: Literal["space", "time", "iterations", "nothing"] = "nothing"
    quantities: dict[str, Sampled] = field(default_factory=dict)
    sizes: dict[str, float] = field(default_factory=dict)
    """Any spacing, step or count of cells that the run states, by name."""
    time: float | None = None
    """The time of a field, if the run states it."""
    is_from_flow_solver: bool = False
    """Whether it has residuals or force coefficients, as a solver's history does."""
    ignored: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_run(given: object, source: str, roles: Mapping[str, str], first_axis: str) -> GridRun:
    """Read a file, a program's output or a function's result.

    `roles` says of some names that they are a "quantity", a "size" or to "ignore". `first_axis` is
    what the first of some columns without names is.
    """
    run = GridRun(source)
    # Where a file has a field both in cells and at points, the second is usually interpolated.
    sets = load_arrays(given, source, first_axis)
    for arrays in reversed(sets):
        with prefix_errors(source), np.errstate(all="ignore"):  # A blow-up is refused below.
            _read_set(run, arrays, roles)
    if not run.quantities:
        raise InputError(
            f"{source}: has no quantity. {describe_array_names(sets)} Add one, or name one with "
            "--column NAME=quantity."
        )
    if len(run.quantities) > MAX_QUANTITIES:
        raise InputError(f"{source}: has over {MAX_QUANTITIES:,} quantities. Save fewer.")
    for name, quantity in run.quantities.items():
        if not (np.abs(quantity.values) < MAX_MAGNITUDE).all():
            raise BlownUp(f"{source}: '{name}' is not finite everywhere. Leave out this run.")
    return run


def _read_set(run: GridRun, arrays: Arrays, roles: Mapping[str, str]) -> None:
    """Add the quantities in one set of arrays to a run."""
    forced = {name for name, role in roles.items() if role == "quantity"}
    run.ignored += [name for name in arrays.named if roles.get(name) == "ignore"]
    named = {
        name: np.squeeze(values)
        for name, values in arrays.named.items()
        if roles.get(name) != "ignore" and values.size
    }
    run.notes += arrays.notes
    free = {name: values for name, values in named.items() if name not in forced}
    for name, values in free.items():
        states_size = roles.get(name) == "size" or is_size(name)
        if states_size and values.min() == values.max() > 0:
            run.sizes[name] = float(values.max())
            del named[name]

    varying = {name: values for name, values in free.items() if values.size > 1 and name in named}
    coordinates = space.find_coordinates(replace(arrays, named=varying))
    clock = _find_clock(varying, coordinates)
    if clock:
        _read_in_time(run, arrays, named, clock, forced)
    elif varying:
        _read_in_space(run, arrays, named, varying, coordinates, roles)

    for name, values in named.items():
        if values.size == 1 and (name in forced or _is_single_result(name, values, bool(varying))):
            rounding = _rounding(arrays, name, values.reshape(1))
            run.quantities[name] = Sampled([], np.empty((0, 1)), values.reshape(1), rounding)
    if (known := set(run.quantities)) and not varying:
        run.ignored += [name for name in named if name not in known]


def _is_single_result(name: str, value: Floats, beside_arrays: bool) -> bool:
    """Return whether a single number is a result. A whole one beside arrays is a count or flag."""
    is_bookkeeping = names.is_time(name) or names.is_cost(name) or names.residuals([name])
    is_count = all_whole(value) if beside_arrays else names.is_counter(name, value)
    return not (is_bookkeeping or is_count)


def _rounding(arrays: Arrays, name: str, values: Floats) -> float:
    """Return the most that printing or single precision has changed the typical value."""
    typical = np.median(np.abs(values), keepdims=True)
    if arrays.table:
        column = list(arrays.named).index(name)
        arrays.table.column(column)  # This refuses an empty cell, by its line.
        return float(arrays.table.precision(column).rounding(typical)[0])
    is_single = is_single_precision(values[:: len(values) // 400 + 1])
    return SINGLE_EPSILON * float(typical[0]) if is_single else 0.0


def _find_clock(arrays: Mapping[str, Floats], coordinates: Mapping[str, NamedArray]) -> str | None:
    """Return the name of the time or the counter that the rows follow, unless they are a field."""
    lines = {name: values for name, values in arrays.items() if values.ndim == 1}
    longest = max(map(len, lines.values()), default=0)
    for name, t in lines.items():
        t = _forwards(t)
        if names.is_time(name) and np.mean(np.diff(t) >= 0) > MIN_DISTINCT_TIMES and np.ptp(t):
            if not coordinates:
                return name
            # With a time in each row, x is a state. With snapshots, it is a coordinate.
            sizes = {len(x.values) for x in coordinates.values() if x.values.ndim == 1}
            has_snapshots = bool(sizes) and any(x.ndim > 1 for x in arrays.values())
            if np.mean(np.diff(t) > 0) > MIN_DISTINCT_TIMES and not has_snapshots:
                return name if sizes <= {len(t)} and len(t) == longest else None
    counters = [name for name, x in lines.items() if names.is_counter(name, x) and np.ptp(x)]
    counters = [name for name in counters if np.mean(np.diff(lines[name]) >= 0) > 0.5]
    if coordinates or _first_monotone(lines, counters):
        counters = [name for name in counters if "iter" in name.lower() or "step" in name.lower()]
        counters = [name for name in counters if (np.diff(lines[name]) > 0).mean() > 0.5]
    # Of nested counters, the outermost is that which seldom starts again.
    return min(counters, key=lambda name: np.sum(np.diff(lines[name]) < 0), default=None)


def _forwards(t: Floats) -> Floats:
    """Return times that rise, even if the run went backwards."""
    return -t if (np.diff(t) < 0).all() else t


def _first_monotone(arrays: Mapping[str, Floats], counters: list[str]) -> str | None:
    """Return the first column that is not a row's number, if it can be a profile's coordinate."""
    name = next((name for name in arrays if name not in counters), None)
    if name is None or arrays[name].ndim != 1 or names.is_coefficient(name):
        return None
    steps = np.diff(arrays[name])
    return name if (steps > 0).all() or (steps < 0).all() else None


def _read_in_time(
    run: GridRun, arrays: Arrays, named: Mapping[str, Floats], clock: str, forced: set[str]
) -> None:
    """Add the quantities of a time series or a history."""
    t = named[clock]
    if not np.isfinite(t).all():
        raise InputError(f"'{clock}' is not finite in every row. Correct it.")
    is_time = names.is_time(clock)
    if not is_time and (np.diff(t) < 0).any():
        t = np.arange(len(t), dtype=float)
    # A restart, or an inner iteration, supersedes the earlier rows at its time and after it.
    onwards = _forwards(t)
    is_last = np.append(onwards[:-1] < np.minimum.accumulate(onwards[::-1])[::-1][1:], True)
    kept = np.flatnonzero(is_last)[np.argsort(t[is_last])]
    run.varies_in = "time" if is_time else "iterations"
    residuals = names.residuals(named)
    run.is_from_flow_solver = bool(residuals) or any(map(names.is_coefficient, named))
    run.is_from_flow_solver |= clock == OPENFOAM_TIME
    points = t[None, kept]
    for name, values in named.items():
        is_bookkeeping = name in residuals or names.is_cost(name) or names.is_time(name)
        is_bookkeeping = is_bookkeeping or names.is_counter(name, values)
        is_bookkeeping = is_bookkeeping or (is_size(name) and name.lower().startswith("d"))
        if name == clock or values.size == 1:
            continue
        if (is_bookkeeping and name not in forced) or len(t) not in values.shape:
            run.ignored.append(name)
            continue
        for label, row in _rows(name, values, len(t)):
            axes = ["t" if is_time else "iteration"]
            run.quantities[label] = Sampled(axes, points, row[kept], _rounding(arrays, name, row))


def _rows(name: str, values: Floats, count: int) -> Iterator[tuple[str, Floats]]:
    """Yield a series, or each of the series in an array that has an index for the state."""
    if values.ndim == 1:
        yield name, values
        return
    rows = (
        values if values.shape[-1] == count else np.moveaxis(values, values.shape.index(count), -1)
    )
    for i, row in enumerate(rows.reshape(-1, count)[: MAX_QUANTITIES + 1]):
        yield f"{name}{i}", row


def _read_in_space(
    run: GridRun,
    arrays: Arrays,
    named: Mapping[str, Floats],
    varying: Mapping[str, Floats],
    shared: dict[str, NamedArray],
    roles: Mapping[str, str],
) -> None:
    """Add the fields, or the profiles, at their last time. `shared` are their coordinates."""
    run.varies_in = "space"
    clock = next((name for name in named if names.is_time(name) and name not in roles), None)
    times = named[clock] if clock else None
    if roles.get("t") != "ignore":
        run.time = arrays.time if times is None else float(times.max())

    searched = replace(arrays, named=varying)

    def coordinates_of(name: str) -> dict[str, NamedArray]:
        staggered = {f"{axis}{joint}{name}" for axis in "xyz" for joint in ("", "_")}
        has_own = name not in ("x", "y", "z") and staggered & named.keys()
        return space.find_coordinates(searched, name) if has_own else shared

    fields = {
        name: coordinates_of(name)
        for name, values in named.items()
        if values.size > 1 and name != clock
    }
    coordinate_names = {array.name for found in fields.values() for array in found.values()}
    counters = [name for name, x in varying.items() if x.ndim == 1 and names.is_counter(name, x)]
    if not coordinate_names:
        first = _first_monotone(varying, counters)
        if first is None:
            raise InputError(
                f"has no coordinate, time or iteration. {describe_array_names([arrays])} Name the "
                "coordinates x, y and z, the time t, or the counter iteration."
            )
        coordinate_names = {first}
        fields = {name: {first: NamedArray(first, varying[first])} for name in fields}

    candidates = []
    for name in [name for name in fields if name not in coordinate_names]:
        is_bookkeeping = names.is_mesh_data(name) or name in counters or names.residuals([name])
        if is_bookkeeping and roles.get(name) != "quantity":
            run.ignored.append(name)
        else:
            candidates.append(name)
    if not candidates and len(coordinate_names) > 1 and not run.quantities and arrays.cells is None:
        # In a table of y against x, or of z against x and y, the last is the quantity.
        *axes, last = next(iter(fields.values())).items()
        if arrays.time is None and last[1].name != axes[0][1].name:
            candidates, fields[last[1].name] = [last[1].name], dict(axes)

    refusals = []
    for name in candidates:
        try:
            _add_field(run, arrays, name, fields[name], times)
        except BlownUp:
            raise
        except InputError as error:
            refusals.append(error)
            run.ignored.append(name)
    if refusals and not run.quantities:
        raise refusals[0]


def _add_field(
    run: GridRun,
    arrays: Arrays,
    name: str,
    coordinates: Mapping[str, NamedArray],
    times: Floats | None,
) -> None:
    """Add an array's field, or its components. Fields at the same points share one array."""
    if not coordinates:
        raise InputError(f"'{name}' has no coordinates. Name them x, y and z.")
    parts = list(space.read_field(arrays, name, coordinates, times))
    largest = max(np.abs(part.values).max(initial=0) for _, part, _ in parts)
    for label, part, notes in parts:
        if not (np.isfinite(part.points).all() and part.values.size):
            raise BlownUp("has coordinates that are not finite. Leave out this run.")
        if label in run.quantities:
            continue
        if len(parts) > 1 and np.abs(part.values).max() <= NEGLIGIBLE_COMPONENT * largest:
            part = replace(part, values=np.zeros_like(part.values))
        if arrays.table and np.isfinite(arrays.named[name]).all():
            part = replace(part, rounding=max(part.rounding, _rounding(arrays, name, part.values)))
        part, dependent = space.essential_axes(part)
        known = (other.points for other in run.quantities.values())
        points = next((x for x in known if np.array_equal(x, part.points)), part.points)
        for axis, values in dependent.items():
            run.quantities.setdefault(axis, replace(part, points=points, values=values))
        run.quantities[label] = replace(part, points=points)
        run.notes += notes
