"""From the file that a case's [tables] names to the samples of a function."""

import os
from pathlib import Path

import numpy as np

from testbench.base.errors import InputError, suggest
from testbench.base.files import read_bytes
from testbench.expressions.tables import Table, table_of
from testbench.problems.ode.schema import MAX_TABLE_ROWS, TableSection
from testbench.readers.tables.header import bare
from testbench.readers.tables.numbers import counts_up
from testbench.readers.tables.reader import MAX_BYTES, parse_table
from testbench.readers.tables.table import LARGEST, NumberTable

MOST_UNEVEN = 1e15
"""The longest gap between a spline's samples, over the shortest."""
SPARE_LINES = 1000
"""For a header and comments. Some programs also leave every second line empty."""


def read_samples(folder: Path, name: str, section: TableSection) -> Table:
    path = folder / os.path.expanduser(section.file.replace("\\", "/"))  # noqa: PTH111
    data = read_bytes(path, MAX_BYTES)
    if max(data.count(b"\n"), data.count(b"\r")) > 2 * MAX_TABLE_ROWS + SPARE_LINES:
        raise InputError(f"{path}: is over the limit of {MAX_TABLE_ROWS:,} rows. Thin it out.")
    read = parse_table(data, str(path))
    if not 2 <= len(read.values) <= MAX_TABLE_ROWS:
        raise InputError(
            f"{path}: has {len(read.values):,} rows. Give 2 or more, up to {MAX_TABLE_ROWS:,}."
        )
    if read.labels:
        raise read.fault(
            read.lines[0],
            f"begins with {read.labels[0]!r:.40}, and the first column is the argument. Make it "
            "a number, such as the hours since the start.",
        )
    first = int(_has_row_numbers(read))
    columns = first, _column(read, name, section.column, first)
    x, y = map(read.measured, columns)
    rows = np.flatnonzero(np.append(True, (np.diff(x) != 0) | (np.diff(y) != 0)))  # logged twice
    rises = np.diff(x[rows]) * (1 if x[-1] > x[0] else -1)
    if not len(rises):
        raise InputError(f"{path}: all its rows are the same. Give two samples or more.")
    for i in np.flatnonzero(rises <= 0)[:1]:
        mend = (
            "The first column is the argument; sort the rows by it"
            if rises[i]
            else 'Keep one; for a jump, use between = "hold"'
        )
        raise read.fault(
            read.lines[rows[i + 1]],
            f"{read.title(first)} is {x[rows[i + 1]]:.12g}, after {x[rows[i]]:.12g}. {mend}.",
        )
    for i in np.flatnonzero(rises < 1 / LARGEST)[:1]:  # the slope could overflow
        raise read.fault(read.lines[rows[i + 1]], "is too close to the row before. Remove it.")
    if section.between == "cubic" and rises.min() < rises.max() / MOST_UNEVEN:
        raise read.fault(
            read.lines[rows[rises.argmax() + 1]],
            'is too far from the row before for a spline. Correct it, or use between = "linear".',
        )
    rows = rows if x[-1] > x[0] else rows[::-1]
    return table_of(name, section.between, x[rows], y[rows])


def _has_row_numbers(read: NumberTable) -> bool:
    """As pandas and R write them, in a first column with no name."""
    nameless = len(read.names) > 2 and not read.names[0] and any(read.names)
    return nameless and counts_up(read.values[:, 0])


def _column(read: NumberTable, name: str, asked: str | None, argument: int) -> int:
    """The one asked for, by its name or its number; or else the table's namesake, or the next."""
    wanted = name if asked is None else asked.strip()
    for spelt in (str, bare, lambda text: bare(text).casefold()):
        found = [j for j, x in enumerate(read.names) if j > argument and spelt(x) == spelt(wanted)]
        if len(found) > 1:
            raise InputError(f"{read.source}: two columns are named '{wanted}'. Rename one.")
        if found:
            return found[0]
    if asked is None and bare(name).casefold() not in (bare(x).casefold() for x in read.wordy):
        return argument + 1
    if wanted.isdecimal() and argument + 1 < int(wanted) <= read.values.shape[1]:
        return int(wanted) - 1
    others = read.names[argument + 1 :]
    mend = suggest(wanted, others) if others else "It has no header; give the column's number."
    raise InputError(f"column: {read.source} has no numbers under '{wanted}'. {mend}")
