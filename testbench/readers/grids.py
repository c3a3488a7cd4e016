"""Reads a table as a grid study: which column is the grid's size, and which are quantities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast, get_args

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.base.errors import InputError, suggest
from testbench.readers.roles import (
    CELL_COUNT_NAME,
    MESH_NAME,
    POINTS_PER_AXIS_NAME,
    SPACING_NAME,
    TIME_STEP_NAME,
    Role,
    column_role,
    dimensions_in_name,
    is_bookkeeping,
    is_named_as_error,
    is_rate,
    is_root_of_count,
    is_size,
    name_key,
    power_of_count,
)
from testbench.readers.standard_errors import standard_error_columns
from testbench.readers.tables.header import MAX_NAME_LENGTH, RATE_NAME, bare_name
from testbench.readers.tables.numbers import all_whole
from testbench.readers.tables.table import NumberTable
from testbench.readers.tables.zones import read_zones
from testbench.sentences import columns as column_sentences
from testbench.sentences.phrases import paragraph

MAX_GRIDS = 100
"""A table with more rows than this is refused, since it is more likely to be a saved run."""
MAX_COLUMNS = 1000
"""A table with more columns than this is refused."""
MAX_SIZE_RATIO = 1e20
"""The coarsest grid's size may be this many times the finest's. No computer spans more."""
SAME_SIZE_TOLERANCE = 1e-9
"""Two grids whose sizes differ by less than this fraction are the same grid."""
MIN_CELL_COUNT = 8
"""A `mesh` column with a smaller value numbers the grids, and does not count their cells."""
MIN_CELL_COUNT_RATIO = 2
"""Counts of cells span this ratio at least, unlike the numbers of grids in a catalogue."""
PRINTED_ORDER_TOLERANCE = 0.03
"""A printed order is within this of the one from errors that are printed to three digits."""
SHIFTED_ORDER_TOLERANCE = 0.01
"""The size is 1/(N ± 1) if that gives the printed orders to within this, and 1/N does not."""


@dataclass(frozen=True, eq=False)
class Quantity:
    """One column of results, from the finest grid to the coarsest."""

    name: str
    values: Floats
    rounding: Floats
    """The most that printing can have changed each value."""
    is_error: bool
    """Whether it is an error, which tends to 0, and not a value with an unknown limit."""
    stderr: Floats | None = None
    """The standard error of each value, if the table gives those."""


@dataclass(frozen=True, eq=False)
class Grids:
    """One table's grids, and the quantities that were computed on them."""

    h: Floats
    """The size of each grid, from the finest to the coarsest."""
    quantities: list[Quantity]
    reading: str
    """How the table was read, in sentences."""
    in_time: bool
    """Whether it is the time step that is refined."""
    zone: str | None = None
    """The table's name, if its file has several tables or gives it one."""
    cells: list[int] = field(default_factory=list)
    """The number of cells in each grid, if the size is given as that."""


def table_from_columns(columns: Mapping[str, Sequence[float]]) -> NumberTable:
    """Return a dictionary of columns, or a DataFrame, as a table whose numbers are exact."""
    try:
        values = np.column_stack([np.asarray(columns[name], float) for name in columns])
    except (TypeError, ValueError, IndexError):
        raise InputError(
            "give the path of a table, or columns of numbers of one length, as in "
            '{"h": [0.4, 0.2, 0.1], "drag": [1.16, 1.04, 1.01]}.'
        ) from None
    return NumberTable("the table", list(map(str, columns)), values, np.arange(len(values)) + 1, [])


def read_grid_studies(
    table: Path | NumberTable,
    dimensions: int | None,
    column: Mapping[str, str] | None = None,
    has_order: bool = False,
) -> list[Grids]:
    """Return a grid study for each zone. `column` has any roles that the user has given by name.

    Two grids are enough for errors, and for anything if the user `has_order` to assume.
    """
    given = column or {}

    def is_ignored(name: str) -> bool:
        return given[name] == "ignore" if name in given else is_bookkeeping(name)

    tables = read_zones(table, is_ignored) if isinstance(table, Path) else {None: table}
    tables = {zone: _with_grids_as_rows(zone_table) for zone, zone_table in tables.items()}
    roles = _validate_roles(given, list(tables.values()))
    # A zone of one row is a published value, which is drawn beside the others.
    skipped = [zone for zone, zone_table in tables.items() if zone and len(zone_table.values) == 1]
    if len(skipped) == len(tables):
        skipped = []
    note = column_sentences.single_row_zones_skipped(skipped) if skipped else None
    studies = []
    for zone, zone_table in tables.items():
        if zone not in skipped:
            grids = _read_grids(zone_table, dimensions, roles, has_order)
            studies.append(replace(grids, zone=zone, reading=paragraph([grids.reading, note])))
    return studies


def _validate_roles(roles: Mapping[str, str], tables: Sequence[NumberTable]) -> Mapping[str, Role]:
    """Return the roles that the user gave, or raise InputError if a column or a role is unknown."""
    names = list(dict.fromkeys(name for table in tables for name in table.names))
    text_columns = [name for table in tables for name in table.text_columns]
    for name, role in roles.items():
        if name in text_columns and role == "ignore":
            continue
        if name in text_columns and name not in names:
            raise InputError(
                f"column: '{name}' holds no numbers, so it can't be '{role}'. Name another."
            )
        if name not in names:
            raise InputError(f"column: none is called '{name}'. {suggest(name, names)}")
        if role not in get_args(Role):
            raise InputError(
                f"column: '{name}' can't be '{role}'. {suggest(str(role), get_args(Role))}"
            )
    return cast(Mapping[str, Role], roles)


def _with_grids_as_rows(table: NumberTable) -> NumberTable:
    """Transpose a table in which a row is labelled as the grid's size."""
    if any(map(is_size, table.row_labels)) and len(table.values) <= MAX_GRIDS:
        return table.transposed()
    return table


def _read_grids(
    table: NumberTable, dimensions: int | None, given: Mapping[str, Role], has_order: bool
) -> Grids:
    """Return the grid study in one table. `given` has the roles that the user has settled."""
    row_count, column_count = table.values.shape
    if row_count > MAX_GRIDS or column_count > MAX_COLUMNS:
        raise InputError(
            f"{table.source}: is over the limit of {MAX_GRIDS} grids or {MAX_COLUMNS} columns. "
            "Give one row for each grid; for fields, profiles or histories, give a file for each."
        )
    size_column = _find_size_column(table, given)
    if size_column is None:
        size_column = _find_mesh_count(table, given, dimensions)
    if size_column is None:
        rows = np.arange(row_count)[::-1]
    else:
        rows = _rows_finest_first(table, size_column)
    stderr_of = standard_error_columns(table, given)
    others = [j for j in range(column_count) if j not in (size_column, *stderr_of.values())]
    roles = {j: column_role(table, j, rows[-1], given) for j in others}
    errors = [j for j in others if roles[j] == "error"]
    if size_column is None:
        _require_halving(table, errors)
    used = [j for j in others if roles[j] in ("quantity", "error")]
    # A variable that a run leaves at zero, as rain in dry air, has nothing to measure.
    all_zero = [j for j in errors if not table.values[:, j].any()]
    used = [j for j in used if j not in all_zero] or used
    quantities = [_read_quantity(table, j, rows, is_error=j in errors) for j in used]
    for i, j in enumerate(used):
        if j in stderr_of:
            quantities[i] = replace(quantities[i], stderr=table.values[rows, stderr_of[j]])
    if not quantities:
        raise InputError(f"{table.source}: has no quantity. Add a column of results.")
    needed = 2 if has_order or all(quantity.is_error for quantity in quantities) else 3
    if row_count < needed:
        raise InputError(
            f"{table.source}: an order needs {needed} grids, and the table has {row_count}. Add "
            "one, or for a band from two give the order with --order."
        )

    cells = []
    if size_column is None:
        h = 0.5 ** rows.astype(float)
        size_reading = column_sentences.size_halves()
    elif _is_count(table, size_column):
        h, size_reading = _sizes_from_counts(table, size_column, rows, dimensions, quantities[0])
        cells = [round(count) for count in table.values[rows, size_column]]
    else:
        h = table.values[rows, size_column]
        size_reading = column_sentences.size_from_column(table.title(size_column))

    guessed = [j for j in used if j in errors and not is_named_as_error(table.names[j])]
    unused = [j for j in others if j not in used]
    labels = [f"'{name:.{MAX_NAME_LENGTH}}'" for name in table.text_columns if name]
    role_reading = column_sentences.column_roles(
        list(dict.fromkeys(map(table.title, guessed))),
        list(dict.fromkeys([*map(table.title, unused), *labels])),
        may_override=any(
            table.names[j] not in given and not is_rate(table, j, rows[-1])
            for j in guessed + unused
        ),
    )
    in_time = size_column is not None and bool(
        TIME_STEP_NAME.fullmatch(name_key(table.name(size_column)))
    )
    reading = paragraph([size_reading, role_reading, *table.notes])
    return Grids(h, quantities, reading, in_time, cells=cells)


def _is_count(table: NumberTable, size_column: int) -> bool:
    """Return whether the size is given as a count, such as N, and not as a spacing."""
    name = table.name(size_column)
    if not name or SPACING_NAME.fullmatch(name_key(name)) or is_root_of_count(name):
        return False
    return is_size(name) or all_whole(table.values[:, size_column])


def _rows_finest_first(table: NumberTable, size_column: int) -> Ints:
    """Return the rows from finest to coarsest, or raise InputError if a size is impossible."""
    sizes = table.finite_column(size_column)
    title = table.title(size_column)
    rows = np.argsort(-sizes if _is_count(table, size_column) else sizes, kind="stable")
    if (sizes <= 0).any():
        raise table.error_at(table.lines[sizes.argmin()], f"{title} must be above 0.")
    if sizes.min() < sizes.max() / MAX_SIZE_RATIO:
        raise table.error_at(
            table.lines[sizes.argmin()],
            f"{title} is over {MAX_SIZE_RATIO:g} times smaller than on line "
            f"{table.lines[sizes.argmax()]}. Correct one of them.",
        )
    repeated = np.abs(np.diff(np.log(sizes[rows]))) < SAME_SIZE_TOLERANCE
    if repeated.any():
        i = repeated.argmax()
        raise table.error_at(
            table.lines[rows[i + 1]],
            f"has the same {title} as line {table.lines[rows[i]]}. Remove one.",
        )
    return rows


def _find_size_column(table: NumberTable, given: Mapping[str, Role]) -> int | None:
    """Return the column that gives the grid's size, or None if no column is known to."""
    for j, name in enumerate(table.names):
        if given.get(name) == "size":
            return j
    candidates = []
    for j, (name, values) in enumerate(zip(table.names, table.values.T, strict=False)):
        rank = _size_rank(name)
        if rank is not None and name not in given:
            # Any of these makes it less likely to be the size, and the first does so most.
            is_constant = values.min() == values.max()
            drawbacks = is_constant, name.startswith("H"), values.min() == 0
            candidates.append((drawbacks, rank, j))
    if candidates:
        _, _, column = min(candidates)
        return column
    return 0 if not table.names and not all_whole(table.values[:, 0]) else None


def _find_mesh_count(
    table: NumberTable, given: Mapping[str, Role], dimensions: int | None
) -> int | None:
    """Return a column such as `Mesh` whose values are counts of cells, which need `dimensions`."""
    for j, (name, values) in enumerate(zip(table.names, table.values.T, strict=False)):
        if name in given or not MESH_NAME.fullmatch(name_key(name)) or not all_whole(values):
            continue
        if MIN_CELL_COUNT <= values.min() <= values.max() / MIN_CELL_COUNT_RATIO:
            if dimensions is None:
                raise _dimensions_needed(table, j)
            return j
    return None


def _dimensions_needed(table: NumberTable, size_column: int) -> InputError:
    return InputError(
        f"{table.source}: {table.title(size_column)} gives a spacing only with the number of "
        "dimensions. Give dimensions as 1, 2 or 3."
    )


def _size_rank(name: str) -> int | None:
    """Return a name's place among the ways to give the size, of which 0 is best, or else None."""
    key = name_key(name)
    is_count = power_of_count(name) is None
    ways = [
        SPACING_NAME.fullmatch(key),
        is_root_of_count(name),
        is_count and CELL_COUNT_NAME.fullmatch(key),
        is_count and POINTS_PER_AXIS_NAME.fullmatch(key),
    ]
    return next((rank for rank, applies in enumerate(ways) if applies), None)


def _require_halving(table: NumberTable, errors: Sequence[int]) -> None:
    """Raise InputError unless the printed orders show that each row halves the grid's size."""
    with_rates = [j for j in errors if j + 1 < len(table.names) and is_rate(table, j + 1, 0)]
    with np.errstate(all="ignore"):
        orders = -np.diff(np.log2(table.values[:, with_rates]), axis=0)
        mismatch = np.abs(orders - table.values[1:, [j + 1 for j in with_rates]])
    mismatch = mismatch[np.isfinite(mismatch)]
    if not (mismatch.size and np.median(mismatch) < PRINTED_ORDER_TOLERANCE):
        raise table.error_at(
            table.lines[0],
            "no column above it is named as the grid's size. Add a header that calls one h, dt, "
            "dx, N or cells, or give --column NAME=size. If this is one run, give the others too.",
        )


def _read_quantity(table: NumberTable, column: int, rows: Ints, is_error: bool) -> Quantity:
    values = table.finite_column(column)[rows]
    rounding = table.precision(column).rounding(values)
    return Quantity(table.name(column) or table.title(column), values, rounding, is_error)


def _sizes_from_counts(
    table: NumberTable, size_column: int, rows: Ints, dimensions: int | None, first: Quantity
) -> tuple[Floats, str]:
    """Return h = N^(−1/dimensions), and the sentence that says so.

    The table's own orders, if it has any, are taken to be those of the `first` quantity.
    """
    counts = table.values[rows, size_column]
    name = bare_name(table.names[size_column].partition("=")[0])
    if dimensions is None:
        dimensions = next(filter(None, map(dimensions_in_name, table.names)), None)
    if dimensions is None and CELL_COUNT_NAME.fullmatch(name_key(name)):
        raise _dimensions_needed(table, size_column)
    if dimensions and dimensions > 1:
        return counts ** (-1 / dimensions), column_sentences.size_from_cell_count(name, dimensions)
    for shift in (-1, 1):
        if counts.min() > 1 and _printed_orders_imply_shift(shift, table, counts, rows, first):
            return 1 / (counts + shift), column_sentences.size_from_shifted_count(name, shift)
    reading = column_sentences.size_from_count(name, dimensions_given=dimensions is not None)
    return 1 / counts, reading


def _printed_orders_imply_shift(
    shift: int, table: NumberTable, counts: Floats, rows: Ints, errors: Quantity
) -> bool:
    """Return whether the table's own orders were computed with h = 1/(N + shift), and not 1/N.

    N may count the intervals of a grid, the points inside it, or all its points.
    """
    column = next((j for j, name in enumerate(table.names) if RATE_NAME.search(name)), None)
    if column is None or not errors.is_error or not errors.values.all():
        return False
    printed_orders = table.values[rows[:-1], column]
    log_error_ratios = np.diff(np.log(np.abs(errors.values)))

    def mismatch(intervals: Floats) -> float:
        return np.abs(printed_orders + log_error_ratios / np.diff(np.log(intervals))).max()

    return bool(mismatch(counts + shift) < SHIFTED_ORDER_TOLERANCE < mismatch(counts))
