"""A table as a grid study: which column is the grid's size, and which are quantities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.base.errors import InputError, suggest
from testbench.readers.roles import (
    CELLS,
    SIZES,
    SPACING,
    TIME,
    Role,
    is_rate,
    is_size,
    is_sure_error,
    key,
    role_of,
)
from testbench.readers.tables.header import DERIVED, bare
from testbench.readers.tables.numbers import all_whole
from testbench.readers.tables.table import NumberTable
from testbench.readers.tables.zones import read_zones

MAX_GRIDS = 100
MAX_QUANTITIES = 1000
WIDEST_RANGE = 1e20
"""Of the grids' sizes. No computer spans more."""
SAME_ORDER = 0.03
"""Between a printed order and that of errors which are printed to three digits."""


@dataclass(frozen=True, eq=False)
class Quantity:
    name: str
    values: Floats
    rounding: Floats
    is_error: bool


@dataclass(frozen=True, eq=False)
class Grids:
    h: Floats
    """Finest first, like each quantity's values."""
    quantities: list[Quantity]
    reading: str
    """How the table was read, in sentences."""
    in_time: bool
    """Whether it is the time step that is refined."""
    zone: str | None = None


def table_of(columns: Mapping[str, Sequence[float]]) -> NumberTable:
    """From a dict of columns or a DataFrame. Its numbers are taken as exact."""
    try:
        values = np.column_stack([np.asarray(columns[name], float) for name in columns])
    except (TypeError, ValueError, IndexError):
        raise InputError(
            "give the path of a table, or columns of numbers of one length, as in "
            '{"h": [0.4, 0.2, 0.1], "drag": [1.16, 1.04, 1.01]}.'
        ) from None
    return NumberTable("the table", list(map(str, columns)), values, np.arange(len(values)) + 1, [])


def zones_in(
    table: Path | NumberTable, dimensions: int | None, column: Mapping[str, str] | None = None
) -> list[Grids]:
    """A study for each zone. `column` has the role of any columns that the user has settled."""
    zones = read_zones(table) if isinstance(table, Path) else {None: table}
    zones = {name: _upright(each) for name, each in zones.items()}
    names = list(dict.fromkeys(name for each in zones.values() for name in each.names))
    for name, role in (column or {}).items():
        if name not in names:
            raise InputError(f"column: none is called '{name}'. {suggest(name, names)}")
        if role not in get_args(Role):
            raise InputError(
                f"column: '{name}' can't be '{role}'. {suggest(str(role), get_args(Role))}"
            )
    # A zone of one row is a published value, drawn beside the others.
    single = [name for name, each in zones.items() if name and len(each.values) == 1]
    single *= len(single) < len(zones)
    left = f" Passed over, for having one row: {', '.join(single)}." * bool(single)
    roles: Any = column or {}
    found = [
        (x, _grids_in(each, dimensions, roles)) for x, each in zones.items() if x not in single
    ]
    return [replace(each, zone=name, reading=each.reading + left) for name, each in found]


def _upright(table: NumberTable) -> NumberTable:
    lying = any(map(is_size, table.labels)) and len(table.values) <= MAX_GRIDS
    return table.transposed() if lying else table


def _grids_in(table: NumberTable, dimensions: int | None, given: Mapping[str, Role]) -> Grids:
    if len(table.values) > MAX_GRIDS or table.values.shape[1] > MAX_QUANTITIES:
        raise InputError(
            f"{table.source}: is over the limit of {MAX_GRIDS} grids or {MAX_QUANTITIES} columns. "
            "Give one row for each grid; for saved runs, use `testbench verify`."
        )
    size = _size_column(table, given)
    rows = np.arange(len(table.values))[::-1] if size is None else _finest_first(table, size)
    others = [j for j in range(table.values.shape[1]) if j != size]
    roles = {j: role_of(table, j, rows[-1], given) for j in others}
    kept = [j for j in others if roles[j] in ("quantity", "error")]
    if size is None:
        _require_halving(table, [j for j in kept if roles[j] == "error"])
    # A variable that a run leaves at zero, as rain in dry air, has nothing to measure.
    idle = [j for j in kept if roles[j] == "error" and not table.values[:, j].any()]
    kept = [j for j in kept if j not in idle] or kept
    quantities = [_quantity(table, j, rows, roles[j] == "error") for j in kept]
    if not quantities:
        raise InputError(f"{table.source}: has no quantity. Add a column of results.")
    needed = 2 if all(each.is_error for each in quantities) else 3
    if len(rows) < needed:
        raise InputError(f"{table.source}: an order needs {needed} grids, and it has {len(rows)}.")

    if size is None:
        h, reading = (
            0.5 ** rows.astype(float),
            "Each row halves the grid's size h, as the table's own orders have it.",
        )
    elif _is_count(table, size):
        h, reading = _from_counts(table, size, rows, dimensions, quantities)
    else:
        h, reading = table.values[rows, size], f"The grid's size h is {table.title(size)}."

    guessed = [j for j in kept if roles[j] == "error" and not is_sure_error(table.names[j])]
    unused = [j for j in others if j not in kept]
    for lead, columns in (
        ("Taken as errors, which tend to 0", guessed),
        ("Not taken as quantities", unused),
    ):
        titles = ", ".join(dict.fromkeys(map(table.title, columns)))
        reading += f" {lead}: {titles}." * bool(columns)
    if any(
        table.names[j] not in given and not is_rate(table, j, rows[-1]) for j in guessed + unused
    ):
        reading += " To say otherwise, give --column NAME=quantity, error, size or ignore."
    in_time = size is not None and bool(table.names and TIME.fullmatch(key(table.names[size])))
    return Grids(h, quantities, " ".join([reading, *table.notes]), in_time)


def _is_count(table: NumberTable, size: int) -> bool:
    name, whole = "".join(table.names[size:][:1]), all_whole(table.values[:, size])
    return bool(name) and not SPACING.fullmatch(key(name)) and (is_size(name) or whole)


def _finest_first(table: NumberTable, size: int) -> Ints:
    given = table.measured(size)
    rows = np.argsort(-given if _is_count(table, size) else given, kind="stable")
    if (given <= 0).any():
        raise table.fault(table.lines[given.argmin()], f"{table.title(size)} must be above 0.")
    if given.min() < given.max() / WIDEST_RANGE:
        raise table.fault(
            table.lines[given.argmin()],
            f"{table.title(size)} is over {WIDEST_RANGE:g} times smaller than on line "
            f"{table.lines[given.argmax()]}. Correct one of them.",
        )
    for i in np.flatnonzero(np.abs(np.diff(np.log(given[rows]))) < 1e-9)[:1]:
        raise table.fault(
            table.lines[rows[i + 1]],
            f"has the same {table.title(size)} as line {table.lines[rows[i]]}. Remove one.",
        )
    return rows


def _size_column(table: NumberTable, given: Mapping[str, Role]) -> int | None:
    for j in (j for j, name in enumerate(table.names) if given.get(name) == "size"):
        return j
    sizes = [
        (x.min() == x.max(), name.startswith("H"), x.min() == 0, rank, j)
        for rank, kind in enumerate(SIZES)
        for j, (name, x) in enumerate(zip(table.names, table.values.T, strict=False))
        if kind.fullmatch(key(name)) and name not in given
    ]
    if sizes:
        return min(sizes)[-1]
    return 0 if not table.names and not all_whole(table.values[:, 0]) else None


def _require_halving(table: NumberTable, errors: Sequence[int]) -> None:
    """With no column for it, the size is known only if the orders printed are for halving it."""
    rated = [j for j in errors if j + 1 < len(table.names) and is_rate(table, j + 1, 0)]
    with np.errstate(all="ignore"):
        drops = -np.diff(np.log2(table.values[:, rated]), axis=0)
        misses = np.abs(drops - table.values[1:, [j + 1 for j in rated]])
    if not (np.isfinite(misses).any() and np.median(misses[np.isfinite(misses)]) < SAME_ORDER):
        raise table.fault(
            table.lines[0],
            "no column above it is named as the grid's size. Add a header that calls one h, dt, "
            "dx, N or cells, or give --column NAME=size.",
        )


def _quantity(table: NumberTable, column: int, rows: Ints, is_error: bool) -> Quantity:
    name = "".join(table.names[column:][:1]) or table.title(column)
    values = table.measured(column)[rows]
    return Quantity(name, values, table.printed(column).rounding(values), is_error)


def _from_counts(
    table: NumberTable, size: int, rows: np.ndarray, dimensions: int | None, found: list[Quantity]
) -> tuple[Floats, str]:
    counts, name = table.values[rows, size], bare(table.names[size].partition("=")[0])
    if dimensions is None and CELLS.fullmatch(key(name)):
        raise InputError(
            f"{table.source}: {table.title(size)} gives a spacing only with the number of "
            "dimensions. Give dimensions as 1, 2 or 3."
        )
    if dimensions and dimensions > 1:
        return counts ** (-1 / dimensions), f"The grid's size is h = {name}^(−1/{dimensions})."
    for shift in (-1, 1):
        if counts.min() > 1 and _own_orders_need(shift, table, counts, rows, found[0]):
            return 1 / (counts + shift), (
                f"The grid's size is h = 1/({name} {'−+'[shift > 0]} 1), as the table's own "
                "orders have it."
            )
    advice = " If it counts the cells of a 2D or 3D grid, give dimensions." * (dimensions is None)
    return 1 / counts, f"The grid's size is h = 1/{name}.{advice}"


def _own_orders_need(
    shift: int, table: NumberTable, counts: Floats, rows: np.ndarray, errors: Quantity
) -> bool:
    """N may count the points inside a grid or all of them; a column of orders can tell which."""
    column = next((j for j, name in enumerate(table.names) if DERIVED.search(name)), None)
    if column is None or not errors.is_error or not errors.values.all():
        return False
    drops = np.diff(np.log(np.abs(errors.values)))
    plain, shifted = (
        np.abs(table.values[rows[:-1], column] + drops / np.diff(np.log(counts + each))).max()
        for each in (0, shift)
    )
    return bool(shifted < 0.01 < plain)
