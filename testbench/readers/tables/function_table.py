"""Reads the file that a case's [tables] names, as a function of one argument."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from testbench.base.errors import InputError, suggest
from testbench.base.files import read_bytes
from testbench.expressions.tables import Table, make_table
from testbench.problems.ode.schema import MAX_TABLE_ROWS, TableSection
from testbench.readers.tables.header import bare_name
from testbench.readers.tables.numbers import counts_up
from testbench.readers.tables.reader import MAX_BYTES, parse_tables
from testbench.readers.tables.table import MAX_MAGNITUDE, NumberTable
from testbench.readers.tables.workbook import is_workbook

MAX_GAP_RATIO = 1e15
"""The longest gap between a spline's points may be this many times the shortest."""
MAX_LINES = 2 * MAX_TABLE_ROWS + 1000
"""This allows for a header and comments, and for programs that leave every second line empty."""


def read_function_table(folder: Path, name: str, section: TableSection) -> Table:
    """Return the function `name` that a section of [tables] defines. `folder` is the case's."""
    path = folder / os.path.expanduser(section.file.replace("\\", "/"))  # noqa: PTH111
    data = read_bytes(path, MAX_BYTES)
    if not is_workbook(data) and max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise InputError(f"{path}: is over the limit of {MAX_TABLE_ROWS:,} rows. Thin it out.")
    table = _choose_sheet(parse_tables(data, str(path)), path, name, section.column)
    if not 2 <= len(table.values) <= MAX_TABLE_ROWS:
        raise InputError(
            f"{path}: has {len(table.values):,} rows. Give 2 or more, up to {MAX_TABLE_ROWS:,}."
        )
    if table.row_labels:
        raise table.error_at(
            table.lines[0],
            f"begins with {table.row_labels[0]!r:.40}, and the first column is the argument. Make "
            "it a number, such as the hours since the start.",
        )
    x_column = 1 if _has_row_numbers(table) else 0
    y_column = _find_value_column(table, name, section.column, x_column)
    x = table.finite_column(x_column)
    y = table.finite_column(y_column)
    # A row that only repeats the one before was logged twice, and is dropped.
    rows = np.flatnonzero(np.append(True, (np.diff(x) != 0) | (np.diff(y) != 0)))
    ascending = x[-1] > x[0]
    gaps = np.diff(x[rows]) if ascending else -np.diff(x[rows])
    if not len(gaps):
        raise InputError(f"{path}: all the rows are the same. Give two samples or more.")
    if (gaps <= 0).any():
        i = (gaps <= 0).argmax()
        advice = (
            "The first column is the argument; sort the rows by it"
            if gaps[i]
            else 'Keep one; for a jump, use between = "hold"'
        )
        raise table.error_at(
            table.lines[rows[i + 1]],
            f"{table.title(x_column)} is {x[rows[i + 1]]:.12g}, after {x[rows[i]]:.12g}. {advice}.",
        )
    slope_may_overflow = gaps < 1 / MAX_MAGNITUDE
    if slope_may_overflow.any():
        line = table.lines[rows[slope_may_overflow.argmax() + 1]]
        raise table.error_at(line, "is too close to the row before. Remove it.")
    if section.between == "cubic" and gaps.min() < gaps.max() / MAX_GAP_RATIO:
        raise table.error_at(
            table.lines[rows[gaps.argmax() + 1]],
            'is too far from the row before for a spline. Correct it, or use between = "linear".',
        )
    rows = rows if ascending else rows[::-1]
    return make_table(name, section.between, x[rows], y[rows])


def _choose_sheet(
    tables: dict[str | None, NumberTable], path: Path, name: str, requested: str | None
) -> NumberTable:
    """Return the only table, or the sheet with the function's name, or the one with its column."""
    wanted = _folded_name(requested or name)
    named = [
        table
        for sheet, table in tables.items()
        if sheet and _folded_name(sheet) == _folded_name(name)
    ]
    with_column = [table for table in tables.values() if wanted in map(_folded_name, table.names)]
    for candidates in list(tables.values()), named, with_column:
        if len(candidates) == 1:
            return candidates[0]
    raise InputError(
        f"{path}: has tables on {len(tables)} sheets. Name the one that is meant '{name}'."
    )


def _has_row_numbers(table: NumberTable) -> bool:
    """Return whether the first column has no name and counts the rows, as pandas and R write it."""
    is_unnamed = len(table.names) > 2 and not table.names[0] and any(table.names)
    return is_unnamed and counts_up(table.values[:, 0])


def _find_value_column(table: NumberTable, name: str, requested: str | None, x_column: int) -> int:
    """Return the column that is requested by its name or its number.

    By default that is the one with the function's name, or else the one after the argument.
    """
    wanted = name if requested is None else requested.strip()
    spellings: list[Callable[[str], str]] = [str, bare_name, _folded_name]
    for spelling in spellings:
        matches = [
            j
            for j, column_name in enumerate(table.names)
            if j > x_column and spelling(column_name) == spelling(wanted)
        ]
        if len(matches) > 1:
            raise InputError(f"{table.source}: two columns are named '{wanted}'. Rename one.")
        if matches:
            return matches[0]
    if requested is None and _folded_name(name) not in map(_folded_name, table.text_columns):
        return x_column + 1
    if wanted.isdecimal() and x_column + 1 < int(wanted) <= table.values.shape[1]:
        return int(wanted) - 1
    advice = "The table has no header; give the column's number."
    if others := table.names[x_column + 1 :]:
        advice = suggest(wanted, others)
    raise InputError(f"column: {table.source} has no numbers under '{wanted}'. {advice}")


def _folded_name(name: str) -> str:
    return bare_name(name).casefold()
