"""Reads grid tables as Tecplot, Excel, Trixi and deal.II save them, which may be several to a file.

Each of a file's tables is called a zone, as in Tecplot.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from testbench.base.errors import InputError, prefix_errors
from testbench.base.files import read_bytes
from testbench.readers.tables.cells import (
    Row,
    Zone,
    damaged_row_error,
    is_damaged,
    parse_zones,
    row_cells,
)
from testbench.readers.tables.header import RATE_NAME, NameTest
from testbench.readers.tables.lammps import is_lammps_log
from testbench.readers.tables.numbers import is_number
from testbench.readers.tables.reader import MAX_BYTES, parse_lines, parse_sheets
from testbench.readers.tables.table import NumberTable
from testbench.readers.tables.tecplot import is_tecplot, tecplot_zones
from testbench.readers.tables.text import text_lines
from testbench.readers.tables.workbook import is_workbook
from testbench.readers.tables.xvg import find_labels

MAX_ZONES = 200
"""A file with more tables than this is refused."""
MAX_SEARCHED_LINES = 200_000
"""A file with more lines than this is not searched for zones, and is read as one table."""

_TRIXI_HEADER = re.compile(r"\s*(?:error\s+EOC\s*)+")
_PLAIN_TITLE = re.compile(r"[^\W\d][^=:]{0,40}:?")

_Word = re.Match[str]
"""A word of a header or a cell of a row, with its place in the line."""


def read_zones(path: Path, is_ignored: NameTest | None = None) -> dict[str | None, NumberTable]:
    """Return a file's tables by name. If it has only one, with no title, the name is None.

    A column whose name `is_ignored` may hold anything.
    """
    data = read_bytes(path, MAX_BYTES)
    source = str(path)
    if is_workbook(data):
        sheets = parse_sheets(data, source, is_ignored)
        _refuse_too_many(source, len(sheets))
        return sheets
    with prefix_errors(source):
        lines = text_lines(data)
        if len(lines) > MAX_SEARCHED_LINES or is_lammps_log(lines) or find_labels(lines):
            declared, aligned = [], []
        else:
            declared = list(tecplot_zones(lines) if is_tecplot(lines) else _trixi_zones(lines))
            aligned = [] if declared else _aligned_zones(lines)
    zones = declared or aligned
    _refuse_too_many(source, len(zones))
    if not zones:
        return {None: parse_lines(lines, source, is_ignored)}
    if aligned and (table := _as_one_table(lines, source, aligned, is_ignored)):
        return {None: table}
    return parse_zones(source, zones)


def _refuse_too_many(source: str, zone_count: int) -> None:
    if zone_count > MAX_ZONES:
        raise InputError(f"{source}: is over the limit of {MAX_ZONES} zones. Split it.")


def _as_one_table(
    lines: Sequence[str], source: str, zones: Sequence[Zone], is_ignored: NameTest | None
) -> NumberTable | None:
    """Return the file as one table with a header, if its zones may be only parts of that.

    A header that is printed again further down does not start another table. A new table shows
    itself by starting from the same grid as an earlier one.
    """
    first_cells = [zone.rows[0].cells[0] for zone in zones]
    if len(set(first_cells)) < len(first_cells) or any(zone.has_joined_names for zone in zones):
        return None
    try:
        table = parse_lines(lines, source, is_ignored)
    except InputError:
        return None
    return table if table.names else None


def _trixi_zones(lines: Sequence[str]) -> Iterator[Zone]:
    """Yield a zone for each of Trixi's norms. Above its header are the norm and the variables."""
    for i, header in enumerate(lines):
        if not _TRIXI_HEADER.fullmatch(header):
            continue
        rows = []
        for line_number, line in enumerate(lines[i + 1 :], i + 2):
            if cells := row_cells(line):
                rows.append(Row(line_number, cells))
            elif is_damaged(line):
                raise damaged_row_error(line_number, line)
            elif line.strip():
                break
        if not rows:
            continue
        text_above = [line.strip() for line in lines[max(0, i - 4) : i] if line.strip()]
        norm, variable_line = ["", "", *text_above][-2:]
        variables = variable_line.split()
        variable_count = len(header.split()) // 2
        if len(variables) != variable_count:
            variables = [str(number) for number in range(1, variable_count + 1)]
        names = [name for variable in variables for name in (variable, "EOC")]
        yield Zone(norm if norm.isidentifier() else None, names, rows)


def _aligned_zones(lines: Sequence[str]) -> list[Zone]:
    """Return the tables of aligned columns, which may be amid a program's other output.

    If a damaged row cuts one short, return none, and leave the general reader to judge that.
    """
    zones = []
    all_rows = [
        Row(line_number, [] if "," in line else row_cells(line) or [])
        for line_number, line in enumerate(lines, 1)
    ]
    for width, group in groupby(all_rows, lambda row: len(row.cells)):
        rows = list(group)
        start, end = rows[0].line_number - 1, rows[-1].line_number
        if width < 2 or len(rows) < 2 or start == 0 or all_rows[start - 1].cells:
            continue
        header = lines[start - 1]
        words = list(re.finditer(r"[^\s#]+", header))
        cells = [list(re.finditer(r"\S+", line.partition("#")[0])) for line in lines[start:end]]
        has_joined_names = len(words) == width and _names_span_rates(words, cells)
        if len(words) == width and not has_joined_names:
            names = [word[0] for word in words]
        else:
            names = _names_by_alignment(words, cells)
        if sum(1 for name in names if name) < 2:
            continue
        if any(map(is_damaged, [header, *lines[end : end + 1]])):
            return []
        above = next(filter(str.strip, reversed(lines[max(0, start - 3) : start - 1])), "")
        title = above.strip("#: ") if _PLAIN_TITLE.fullmatch(above.strip("# ")) else None
        zones.append(Zone(title, names, rows, has_joined_names))
    return zones


def _names_span_rates(words: Sequence[_Word], rows: Sequence[Sequence[_Word]]) -> bool:
    """Return whether a header with a word for each column has names such as `val L2`.

    deal.II lines its columns up, and centres a name over a column and its rates. A rate with a name
    of its own is named as one, or has that name set apart or flush with its column.
    """
    rates = [j for j, cell in enumerate(rows[0]) if j and not is_number(cell[0])]
    if any(RATE_NAME.search(words[j][0]) for j in rates):
        return False

    def line_up(lines: Sequence[Sequence[_Word]]) -> bool:
        starts = {tuple(word.start() for word in line) for line in lines}
        ends = {tuple(word.end() for word in line) for line in lines}
        return len(starts) == 1 or len(ends) == 1

    close = {j for j in range(1, len(words)) if words[j].start() == words[j - 1].end() + 1}
    has_phrase = any(j in close or j + 1 in close for j in rates)
    return has_phrase and line_up(rows) and not line_up([words, *rows])


def _names_by_alignment(words: Sequence[_Word], rows: Sequence[Sequence[_Word]]) -> list[str]:
    """Return each column's name, where a name may span a column and its rates, as in deal.II."""
    width = len(rows[0])
    names = [""] * width
    # A rate has no number in the first row, so each column that has one starts a group.
    starts = [j for j, cell in enumerate(rows[0]) if is_number(cell[0])]
    has_row_numbers = [row[0][0] for row in rows] == [str(i) for i in range(len(rows))]
    if has_row_numbers and len(words) < len(starts):
        starts = starts[1:]
    if not starts:
        return names
    groups = list(zip(starts, [*starts[1:], width], strict=True))
    extents = [
        (min(row[start].start() for row in rows), max(row[end - 1].end() for row in rows))
        for start, end in groups
    ]
    for i, word in enumerate(words):
        distances = [max(left - word.end(), word.start() - right) for left, right in extents]
        j = starts[i if len(words) == len(starts) else int(np.argmin(distances))]
        names[j] = f"{names[j]} {word[0]}".strip()
    for start, end in groups:
        names[start + 1 : end] = [f"{names[start]} rate"] * (end - start - 1)
    return names
