"""Reads grid tables as Tecplot, Trixi and deal.II print them, which may be several to a file.

Each of a file's tables is called a zone, as in Tecplot.
"""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from testbench.base.errors import InputError, prefix_errors
from testbench.base.files import read_bytes
from testbench.base.names import unique
from testbench.readers.tables.header import MAX_NAME_LENGTH
from testbench.readers.tables.numbers import MISSING, is_number, parse_number
from testbench.readers.tables.reader import MAX_BYTES, parse_table, text_lines
from testbench.readers.tables.table import NumberTable

MAX_ZONES = 200
"""A file with more tables than this is refused."""
MAX_SEARCHED_LINES = 200_000
"""A file with more lines than this is not searched for zones, and is read as one table."""

_TECPLOT_VARIABLES = re.compile(r"\s*variables\s*=", re.IGNORECASE)
_TECPLOT_ZONE = re.compile(r"\s*zone\b", re.IGNORECASE)
_TECPLOT_NAME = re.compile(r""""([^"]*)"|'([^']*)'|([^\s,]+)""")
_TECPLOT_TITLE = re.compile(r"""\bt\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s,]+))""", re.IGNORECASE)
_TECPLOT_RECORD = re.compile(
    r"\s*(?:zone|title|text|geometry|\w*auxdata|filetype)\b", re.IGNORECASE
)
_TECPLOT_BLOCK_PACKING = re.compile(r"\b(?:f|datapacking)\s*=\s*block", re.IGNORECASE)
_TRIXI_HEADER = re.compile(r"\s*(?:error\s+EOC\s*)+")
_PLAIN_TITLE = re.compile(r"[^\W\d][^=:]{0,40}:?")


class _Row(NamedTuple):
    line_number: int
    cells: list[str]


class _Zone(NamedTuple):
    """A table that has been found, and whose cells have not yet been parsed."""

    title: str | None
    names: list[str]
    rows: list[_Row]


def read_zones(path: Path) -> dict[str | None, NumberTable]:
    """Return a file's tables by name. If it has only one, with no title, the name is None."""
    data = read_bytes(path, MAX_BYTES)
    source = str(path)
    with prefix_errors(source):
        lines = text_lines(data)
        if len(lines) > MAX_SEARCHED_LINES:
            lines = []
        is_tecplot = any(map(_TECPLOT_ZONE.match, lines))
        zones = list(_tecplot_zones(lines)) if is_tecplot else []
        zones = zones or list(_trixi_zones(lines)) or _aligned_zones(lines)
        if len(zones) > MAX_ZONES:
            raise InputError(f"is over the limit of {MAX_ZONES} zones. Split it.")
    if not zones:
        return {None: parse_table(data, source)}
    if not is_tecplot and not any(map(_TRIXI_HEADER.fullmatch, lines)):
        table = _as_one_table(data, source, zones)
        if table:
            return {None: table}
    tables: dict[str | None, NumberTable] = {}
    for number, zone in enumerate(zones, 1):
        if zone.title or len(zones) > 1:
            name = unique(zone.title or f"zone {number}", set(map(str, tables)))
            tables[name] = _parse_zone(f"{source}, {name:.{MAX_NAME_LENGTH}}", zone)
        else:
            tables[None] = _parse_zone(source, zone)
    return tables


def _as_one_table(data: bytes, source: str, zones: Sequence[_Zone]) -> NumberTable | None:
    """Return the file as one table with a header, if its zones may be only parts of that.

    A header that is printed again further down does not start another table. A new table shows
    itself by starting from the same grid as an earlier one.
    """
    first_cells = [zone.rows[0].cells[0] for zone in zones]
    if len(set(first_cells)) < len(first_cells):
        return None
    try:
        table = parse_table(data, source)
    except InputError:
        return None
    return table if table.names else None


def _split(line: str) -> list[str]:
    return line.partition("#")[0].replace(",", " ").split()


def _row_cells(line: str) -> list[str] | None:
    """Return a line's cells if it is a row of numbers, with dashes for any that it lacks."""
    cells = _split(line)
    others = [cell for cell in cells if not is_number(cell)]
    has_number = len(others) < len(cells)
    return cells if has_number and all(cell.lower() in MISSING for cell in others) else None


def _is_damaged(line: str) -> bool:
    """Return whether a line that is not a row has several cells, with a number and no word."""
    cells = _split(line)
    others = [cell for cell in cells if not is_number(cell)]
    has_number = len(others) < len(cells)
    return len(cells) > 1 and has_number and not any(cell[0].isalpha() for cell in others)


def _damaged_row_error(line_number: int, line: str) -> InputError:
    return InputError(
        f"line {line_number}: '{line.strip():.60}' is not a row of numbers. Correct it."
    )


def _parse_zone(source: str, zone: _Zone) -> NumberTable:
    """Return a zone as a table, or raise InputError if a row has the wrong length."""
    values = []
    empty_cells: dict[int, int] = {}
    for line_number, cells in zone.rows:
        if len(cells) != len(zone.names):
            raise InputError(
                f"{source}: line {line_number}: has {len(cells)} values, where there are "
                f"{len(zone.names)} columns. Give every row all its values, with decimal points."
            )
        numbers = list(map(parse_number, cells))
        for column, number in enumerate(numbers):
            if number is None:
                empty_cells.setdefault(column, line_number)
        values.append([math.nan if number is None else number for number in numbers])
    lines = np.array([row.line_number for row in zone.rows])
    printed_rows = [row.cells for row in zone.rows]
    return NumberTable(
        source, zone.names, np.array(values), lines, printed_rows, empty_cells=empty_cells
    )


def _tecplot_zones(lines: Sequence[str]) -> Iterator[_Zone]:
    """Yield the zones of an ASCII Tecplot file."""
    start = next((i for i, line in enumerate(lines) if _TECPLOT_VARIABLES.match(line)), None)
    if start is None:
        return
    names = _tecplot_names(lines[start:])
    if not names:
        raise InputError(f"line {start + 1}: VARIABLES names nothing. List the columns after it.")
    header: list[str] = []
    rows: list[_Row] = []
    sections = [(header, rows)]
    for line_number, line in enumerate(lines[start + 1 :], start + 2):
        if _TECPLOT_ZONE.match(line):
            header, rows = [line], []
            sections.append((header, rows))
        elif cells := _row_cells(line):
            rows.append(_Row(line_number, cells))
        elif re.match(r"\s*[-+]?\.?\d", line) or (rows and _is_damaged(line)):
            raise _damaged_row_error(line_number, line)
        elif not rows:
            header.append(line)
    for header, rows in sections:
        if rows:
            header_text = " ".join(header)
            match = _TECPLOT_TITLE.search(header_text)
            title = "".join(match.groups("")).strip() if match else None
            by_block = bool(_TECPLOT_BLOCK_PACKING.search(header_text))
            yield _Zone(title, names, _one_row_per_point(rows, len(names), by_block))


def _tecplot_names(lines: Sequence[str]) -> list[str]:
    """Return the names in the VARIABLES record on the first line, which may run on to others."""
    text = lines[0].partition("=")[2]
    for line in lines[1:]:
        if _TECPLOT_RECORD.match(line) or _row_cells(line):
            break
        if not line.lstrip().startswith("#"):
            text += f" {line}"
    return ["".join(groups) for groups in _TECPLOT_NAME.findall(text)]


def _one_row_per_point(rows: list[_Row], width: int, by_block: bool) -> list[_Row]:
    """Regroup the cells of a zone that is packed by block, or whose points take several lines."""
    cells = [cell for row in rows for cell in row.cells]
    points, remainder = divmod(len(cells), width)
    if remainder:
        return rows
    if by_block:
        return [_Row(rows[0].line_number, cells[i::points]) for i in range(points)]
    if len(rows[0].cells) == width:
        return rows
    line_numbers = [row.line_number for row in rows for _ in row.cells]
    return [_Row(line_numbers[i], cells[i : i + width]) for i in range(0, len(cells), width)]


def _trixi_zones(lines: Sequence[str]) -> Iterator[_Zone]:
    """Yield a zone for each of Trixi's norms. Above its header are the norm and the variables."""
    for i, header in enumerate(lines):
        if not _TRIXI_HEADER.fullmatch(header):
            continue
        rows = []
        for line_number, line in enumerate(lines[i + 1 :], i + 2):
            if cells := _row_cells(line):
                rows.append(_Row(line_number, cells))
            elif _is_damaged(line):
                raise _damaged_row_error(line_number, line)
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
        yield _Zone(norm if norm.isidentifier() else None, names, rows)


def _aligned_zones(lines: Sequence[str]) -> list[_Zone]:
    """Return the tables of aligned columns, which may be amid a program's other output.

    If a damaged row cuts one short, return none, and leave the general reader to judge that.
    """
    zones = []
    all_rows = [
        _Row(line_number, [] if "," in line else _row_cells(line) or [])
        for line_number, line in enumerate(lines, 1)
    ]
    for width, group in groupby(all_rows, lambda row: len(row.cells)):
        rows = list(group)
        start, end = rows[0].line_number - 1, rows[-1].line_number
        if width < 2 or len(rows) < 2 or start == 0 or all_rows[start - 1].cells:
            continue
        header = lines[start - 1]
        names = _names_by_alignment(header, lines[start:end])
        if sum(1 for name in names if name) < 2:
            continue
        if any(map(_is_damaged, [header, *lines[end : end + 1]])):
            return []
        above = next(filter(str.strip, reversed(lines[max(0, start - 3) : start - 1])), "")
        title = above.strip("#: ") if _PLAIN_TITLE.fullmatch(above.strip("# ")) else None
        zones.append(_Zone(title, names, rows))
    return zones


def _names_by_alignment(header: str, lines: Sequence[str]) -> list[str]:
    """Return each column's name, where a name may span a column and its rates, as in deal.II."""
    rows = [list(re.finditer(r"\S+", line.partition("#")[0])) for line in lines]
    words = list(re.finditer(r"[^\s#]+", header))
    width = len(rows[0])
    if len(words) == width:
        return [word[0] for word in words]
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
