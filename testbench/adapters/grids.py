"""A table as a grid study: which column is the grid's size, and which are quantities."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from testbench.adapters.tables.header import DERIVED, bare
from testbench.adapters.tables.table import NumberTable
from testbench.base.arrays import Floats
from testbench.base.errors import InputError

MAX_GRIDS = 100
MAX_QUANTITIES = 1000

_SPACING = re.compile(r"h|d[xyzt]|(?:Δ|δ|delta)[xt]|spacing|(?:step|mesh|cell|grid)size|timestep")
_ACROSS = re.compile(r"n|n[xyzt]|n?steps|resolution|n?points")
_TIME = re.compile(r"(?:d|Δ|δ|delta|n)t|timestep|stepsize|n?steps")
_CELLS = re.compile(r"(?:n|num|numberof)?(?:cells|elements|nodes|particles|dofs?)|cellcount")
_LABEL = re.compile(r"|#|i|index|level|grid|mesh|run|case", re.IGNORECASE)
_ERROR = re.compile(r"(?<![a-z])err(?![a-z])|error|fehler|^l_?(?:1|2|inf|∞)$", re.IGNORECASE)
_ORDER = re.compile(r"order|eoc", re.IGNORECASE)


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


def grids_in(table: NumberTable, dimensions: int | None) -> Grids:
    if any(map(_is_size, table.labels)) and len(table.values) <= MAX_GRIDS:
        table = table.transposed()
    if len(table.values) > MAX_GRIDS or table.values.shape[1] > MAX_QUANTITIES:
        raise InputError(
            f"{table.source}: is over the limit of {MAX_GRIDS} grids or {MAX_QUANTITIES} columns. "
            "Give one row for each grid; for saved runs, use `testbench verify`."
        )
    size = _size_column(table)
    counted = bool(table.names) and not _SPACING.fullmatch(_key(table.names[size]))
    given = _finite(table, size)
    rows = np.argsort(-given if counted else given, kind="stable")
    if (given <= 0).any():
        raise table.fault(table.lines[given.argmin()], f"{table.title(size)} must be above 0.")
    for i in np.flatnonzero(np.abs(np.diff(np.log(given[rows]))) < 1e-9)[:1]:
        raise table.fault(
            table.lines[rows[i + 1]],
            f"has the same {table.title(size)} as line {table.lines[rows[i]]}. Remove one.",
        )

    others = [j for j in range(table.values.shape[1]) if j != size]
    unused = [j for j in others if table.names and _is_no_quantity(table, j, rows[-1])]
    quantities = [_quantity(table, j, rows) for j in others if j not in unused]
    if not quantities:
        raise InputError(f"{table.source}: has no quantity. Add a column of results.")
    needed = 2 if all(each.is_error for each in quantities) else 3
    if len(rows) < needed:
        raise InputError(f"{table.source}: an order needs {needed} grids, and it has {len(rows)}.")

    in_time = bool(table.names and _TIME.fullmatch(_key(table.names[size])))
    h, reading = given[rows], f"The grid's size h is {table.title(size)}."
    if counted:
        h, reading = _from_counts(table, size, rows, dimensions, quantities)
    if unused:
        reading += f" Not taken as quantities: {', '.join(map(table.title, unused))}."
    return Grids(h, quantities, " ".join([reading, *table.notes]), in_time)


def _key(name: str) -> str:
    return re.sub(r"[\s_\-#.]", "", bare(name)).lower()


def _is_size(name: str) -> bool:
    return any(kind.fullmatch(_key(name)) for kind in (_SPACING, _CELLS, _ACROSS))


def _size_column(table: NumberTable) -> int:
    sizes = [
        (np.ptp(table.values[:, j]) == 0, name.startswith("H"), rank, j)
        for rank, kind in enumerate((_SPACING, _CELLS, _ACROSS))
        for j, name in enumerate(table.names)
        if kind.fullmatch(_key(name))
    ]
    if sizes:
        return min(sizes)[-1]
    if not table.names and (table.values[:, 0] % 1 > 0).any():
        return 0
    raise table.fault(
        table.lines[0],
        "no column above it is named as the grid's size. Add a header that calls one h, dt, dx, N "
        "or cells.",
    )


def _is_no_quantity(table: NumberTable, column: int, coarsest: int) -> bool:
    name, values = table.names[column], table.values[:, column]
    # A flow rate, a pressure p or a heat-transfer coefficient H is a quantity like any other.
    blank = not np.isfinite(values[coarsest]) or values[coarsest] == 0
    derived = DERIVED.search(name) and (blank or _ORDER.search(name))
    label = _LABEL.fullmatch(bare(name)) and not (values % 1).any()
    size = _is_size(name) and (_SPACING.fullmatch(_key(name)) or not (values % 1).any())
    return bool(derived or label or (size and bare(name) != "H"))


def _finite(table: NumberTable, column: int) -> Floats:
    values = table.column(column)
    for row in np.flatnonzero(~np.isfinite(values))[:1]:
        raise table.fault(
            table.lines[row], f"{table.title(column)} is not finite. Correct it or remove the row."
        )
    return values


def _quantity(table: NumberTable, column: int, rows: np.ndarray) -> Quantity:
    name = "".join(table.names[column:][:1]) or table.title(column)
    values = _finite(table, column)[rows]
    return Quantity(name, values, table.printed(column).rounding(values), bool(_ERROR.search(name)))


def _from_counts(
    table: NumberTable, size: int, rows: np.ndarray, dimensions: int | None, found: list[Quantity]
) -> tuple[Floats, str]:
    counts, name = table.values[rows, size], bare(table.names[size])
    if dimensions is None and _CELLS.fullmatch(_key(name)):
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
