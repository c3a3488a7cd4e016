"""Reads the zones of an ASCII Tecplot file, and holds each to the size that it declares."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from testbench.base.errors import InputError, prefix_errors
from testbench.readers.tables.cells import Row, Zone, damaged_row_error, is_damaged, row_cells

MAX_VALUES = 20_000_000
"""A file may give this many values, counting those that are repeated or shared."""

_VARIABLES = re.compile(r"\s*variables\s*=", re.IGNORECASE)
_ZONE = re.compile(r"\s*zone\b", re.IGNORECASE)
_DRAWING = re.compile(r"\s*(?:text|geometry)\b", re.IGNORECASE)
_RECORD = re.compile(r"\s*(?:zone|title|text|geometry|\w*auxdata|filetype)\b", re.IGNORECASE)
_NAME = re.compile(r""""([^"]*)"|'([^']*)'|([^\s,]+)""")
_SETTING = re.compile(
    r"""(auxdata\s+)?\b(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|(\([^)]*\)|\[[^\]]*\]|[^\s,]+))""",
    re.IGNORECASE,
)
_SHARED = re.compile(r"\[([^\]]*)\](?:\s*=\s*(\d{1,9}))?")
_RANGE = re.compile(r"(\d{1,9})(?:\s*-\s*(\d{1,9}))?")
_REPEAT = re.compile(r"(?<![^\s,])(\d{1,9})\*(?=[-+.\d])")  # 3*0.5 is 0.5 three times.


class _Section(NamedTuple):
    """The text of one zone."""

    line_number: int
    header: list[str]
    rows: list[Row]


class _Columns(NamedTuple):
    """The cells of one zone by the index of their variable, and the line of each point."""

    cells: dict[int, list[str]]
    lines: list[int]


def is_tecplot(lines: Sequence[str]) -> bool:
    """Return whether a file has a record of variables and one of a zone."""
    return any(map(_VARIABLES.match, lines)) and any(map(_ZONE.match, lines))


def tecplot_zones(lines: Sequence[str]) -> Iterator[Zone]:
    """Yield the zones that have values. A passive variable has none, and is left out."""
    start = next(i for i, line in enumerate(lines) if _VARIABLES.match(line))
    names = _variable_names(lines[start:])
    if not names:
        raise InputError(f"line {start + 1}: VARIABLES names nothing. List the columns after it.")
    earlier: list[_Columns] = []
    value_count = 0
    for section in _sections(lines, start):
        settings = {
            key.upper(): "".join(value).strip()
            for auxiliary, key, *value in _SETTING.findall(" ".join(section.header))
            if not auxiliary
        }
        columns = _zone_columns(section, settings, len(names), earlier)
        value_count += len(columns.cells) * len(columns.lines)
        _refuse_too_many(value_count)
        if section.header:
            earlier.append(columns)
        if columns.lines:
            variables = sorted(columns.cells)
            points = zip(columns.lines, *(columns.cells[j] for j in variables), strict=True)
            rows = [Row(line_number, cells) for line_number, *cells in points]
            yield Zone(settings.get("T"), [names[j] for j in variables], rows)


def _refuse_too_many(value_count: int) -> None:
    if value_count > MAX_VALUES:
        raise InputError(f"is over the limit of {MAX_VALUES:,} values. Save fewer.")


def _variable_names(lines: Sequence[str]) -> list[str]:
    """Return the names in the VARIABLES record on the first line, which may run on to others."""
    text = lines[0].partition("=")[2]
    for line in lines[1:]:
        if _RECORD.match(line) or row_cells(line):
            break
        if not line.lstrip().startswith("#"):
            text += f" {line}"
    return ["".join(groups) for groups in _NAME.findall(text)]


def _sections(lines: Sequence[str], start: int) -> list[_Section]:
    """Return the text of each zone. The first has no header, and any rows before a ZONE record."""
    sections = [_Section(start + 1, [], [])]
    in_drawing = False
    repeats = 0
    for line_number, line in enumerate(lines[start + 1 :], start + 2):
        _, header, rows = sections[-1]
        if _ZONE.match(line):
            sections.append(_Section(line_number, [line], []))
            in_drawing = False
        elif in_drawing or _DRAWING.match(line):
            in_drawing = True
        elif cells := row_cells(_REPEAT.sub("", line) if "*" in line else line):
            if "*" in line:
                words = line.partition("#")[0].replace(",", " ").split()
                counts = [int(match[1]) if (match := _REPEAT.match(w)) else 1 for w in words]
                repeats += sum(counts)
                _refuse_too_many(repeats)
                cells = [cell for cell, n in zip(cells, counts, strict=True) for _ in range(n)]
            rows.append(Row(line_number, cells))
        elif re.match(r"\s*[-+]?\.?\d", line) or (rows and is_damaged(line)):
            raise damaged_row_error(line_number, line)
        elif header and not rows and not line.lstrip().startswith("#"):
            header.append(line)
    return sections


def _zone_columns(
    section: _Section, settings: dict[str, str], width: int, earlier: Sequence[_Columns]
) -> _Columns:
    """Return the values that a zone lists, with those that it shares from `earlier` zones."""
    with prefix_errors(f"line {section.line_number}"):
        if "cellcentered" in settings.get("VARLOCATION", "").lower():
            raise InputError("the zone has values at cells' centres. Save them at the nodes.")
        shared = _shared_cells(settings, width, earlier)
        passive = _variable_indices(settings.get("PASSIVEVARLIST", ""), width)
        listed = [j for j in range(width) if j not in shared and j not in passive]
        declared = _declared_points(settings)
        rows = section.rows
        if declared and settings.keys() & {"E", "ELEMENTS"}:
            rows = _without_connectivity(rows, declared * len(listed))
        cells = [cell for row in rows for cell in row.cells]
        points = declared
        if points is None:
            points = next(map(len, shared.values()), None)
        if points is not None and len(cells) != points * len(listed):
            raise InputError(
                f"the zone has {len(cells)} values, where {points} points of {len(listed)} "
                f"variables need {points * len(listed)}. Correct its size, or its values."
            )
        if points is None:
            points = len(cells) // max(len(listed), 1)
        for j, column in shared.items():
            if len(column) != points:
                raise InputError(
                    f"the zone has {points} points, and shares variable {j + 1} from one with "
                    f"{len(column)}. Give them the same size."
                )
        packing = settings.get("DATAPACKING") or settings.get("F", "")
        by_block = packing.lower().endswith("block")
        if by_block and len(cells) != points * len(listed):
            raise InputError(
                f"the zone's {len(cells)} values can't be divided among {len(listed)} variables. "
                "Give each as many."
            )
    if not listed:
        return _Columns(shared, [section.line_number] * points if shared else [])
    lines = [row.line_number for row in rows for _ in row.cells]
    if by_block:
        own = {j: cells[i * points : (i + 1) * points] for i, j in enumerate(listed)}
        return _Columns(own | shared, lines[:points])
    _require_whole_points(rows, len(listed), is_counted=declared is not None)
    own = {j: cells[i :: len(listed)] for i, j in enumerate(listed)}
    return _Columns(own | shared, lines[:: len(listed)])


def _declared_points(settings: dict[str, str]) -> int | None:
    """Return I·J·K, or the nodes of a finite-element zone, or None if the zone gives no size."""
    sizes = {key: settings[key] for key in ("I", "J", "K", "N", "NODES") if key in settings}
    for key, size in sizes.items():
        if not re.fullmatch(r"\d{1,12}", size):
            raise InputError(f"{key} is '{size:.40}'. Give a number of points.")
    return math.prod(map(int, sizes.values())) if sizes else None


def _without_connectivity(rows: list[Row], value_count: int) -> list[Row]:
    """Return the rows of a finite-element zone up to the one that completes its values."""
    totals = accumulate(len(row.cells) for row in rows)
    return [row for row, n in zip(rows, totals, strict=True) if n - len(row.cells) < value_count]


def _variable_indices(text: str, width: int) -> list[int]:
    """Return the variables in a list such as `1,3-5`, counted from 0."""
    indices: list[int] = []
    for first, last in _RANGE.findall(text):
        if not 1 <= int(first) <= int(last or first) <= width:
            raise InputError(f"the zone lists '{text:.40}', of {width} variables. Correct it.")
        indices += range(int(first) - 1, int(last or first))
    return indices


def _shared_cells(
    settings: dict[str, str], width: int, earlier: Sequence[_Columns]
) -> dict[int, list[str]]:
    """Return the cells of each variable that is taken from another zone, by default the last."""
    lists = _SHARED.findall(settings.get("VARSHARELIST", ""))
    if "D" in settings:  # This is the older spelling.
        lists.append((settings["D"], ""))
    shared = {}
    for variables, zone in lists:
        number = int(zone) if zone else len(earlier)
        for j in _variable_indices(variables, width):
            if not 1 <= number <= len(earlier) or j not in earlier[number - 1].cells:
                raise InputError(
                    f"the zone shares variable {j + 1} from zone {number}, which is not an "
                    "earlier zone that has it. Correct VARSHARELIST."
                )
            shared[j] = earlier[number - 1].cells[j]
    return shared


def _require_whole_points(rows: Sequence[Row], width: int, is_counted: bool) -> None:
    """Raise InputError if a line's length shows that a point has a value too few or too many.

    A point may take several lines, and a line may hold several points. Values may wrap anywhere
    only if their count has been checked, and the first line is not one point.
    """
    if is_counted and rows and len(rows[0].cells) != width:
        return
    filled = 0
    for i, (line_number, cells) in enumerate(rows, 1):
        is_whole = not filled and len(cells) % width == 0
        filled = 0 if is_whole else filled + len(cells)
        may_continue = len(rows[0].cells) < width and filled < width and i < len(rows)
        if not (is_whole or filled == width or may_continue):
            raise InputError(
                f"line {line_number}: has {len(cells)} values, where there are {width} columns. "
                "Give every row all its values, with decimal points."
            )
        filled %= width
