"""Grid tables as tools print them, several to a file: Tecplot's, Trixi's and deal.II's."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import numpy as np

from testbench.base.errors import InputError, located
from testbench.base.files import read_bytes
from testbench.base.names import unique
from testbench.readers.tables.header import LONGEST_NAME
from testbench.readers.tables.numbers import MISSING, number
from testbench.readers.tables.reader import MAX_BYTES, parse_table, text_lines
from testbench.readers.tables.table import NumberTable

MAX_ZONES = 200
MAX_LOG = 200_000
"""Lines that are searched for tables."""
_VARIABLES = re.compile(r"\s*variables\s*=", re.IGNORECASE)
_ZONE = re.compile(r"\s*zone\b", re.IGNORECASE)
_TITLE = re.compile(r"""\bt\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s,]+))""", re.IGNORECASE)
_RECORD = re.compile(r"\s*(?:zone|title|text|geometry|\w*auxdata|filetype)\b", re.IGNORECASE)
_TRIXI = re.compile(r"\s*(?:error\s+EOC\s*)+")

Row = tuple[int, list[str]]
"""A line's number and its cells."""
Zones = dict[str | None, NumberTable]


def read_zones(path: Path) -> Zones:
    """By name. A file with one plain table has the one zone None."""
    data, source = read_bytes(path, MAX_BYTES), str(path)
    with located(source):
        lines = text_lines(data)
        lines = lines if len(lines) <= MAX_LOG else []
        found = list(_tecplot(lines) if any(map(_ZONE.match, lines)) else ()) or list(_trixi(lines))
        found = found or _logged(lines)
        if len(found) > MAX_ZONES:
            raise InputError(f"is over the limit of {MAX_ZONES} zones. Split it.")
    if not any(map(_ZONE.match, lines)) and not any(map(_TRIXI.fullmatch, lines)):
        starts = [rows[0][1][0] for _, _, rows in found]
        # A header that is only printed again, further down one table, does not start another.
        if len({*starts}) == len(starts):
            with suppress(*[InputError] * bool(found)):
                plain = parse_table(data, source)
                if not found or plain.names:
                    return {None: plain}
    zones: Zones = {}
    for i, (title, names, rows) in enumerate(found, 1):
        name = unique(title or f"zone {i}", {*map(str, zones)}) if title or len(found) > 1 else None
        zones[name] = _table(f"{source}, {name:.{LONGEST_NAME}}" if name else source, names, rows)
    return zones or {None: parse_table(data, source)}


def _cells(line: str) -> list[str] | None:
    """If it is a row of numbers, with dashes for any that it lacks."""
    cells = line.partition("#")[0].replace(",", " ").split()
    numbers = [number(cell) is not None for cell in cells]
    regular = all(ok or cell.lower() in MISSING for ok, cell in zip(numbers, cells, strict=True))
    return cells if any(numbers) and regular else None


def _is_damaged(line: str) -> bool:
    """For a line that is not taken as a row: whether it has a number among others, and no word."""
    cells = line.partition("#")[0].replace(",", " ").split()
    numbers = [number(cell) is not None for cell in cells]
    words = [cell[0].isalpha() and not ok for cell, ok in zip(cells, numbers, strict=True)]
    return len(cells) > 1 and any(numbers) and not any(words)


def _damage(i: int, line: str) -> InputError:
    return InputError(f"line {i}: '{line.strip():.60}' is not a row of numbers. Correct it.")


def _table(source: str, names: list[str], rows: Sequence[Row]) -> NumberTable:
    gaps: dict[int, int] = {}
    for line, cells in rows:
        if len(cells) != len(names):
            raise InputError(
                f"{source}: line {line}: has {len(cells)} values, where there are {len(names)} "
                "columns. Give every row them all, with decimal points."
            )
        gaps = {j: line for j, cell in enumerate(cells) if number(cell) is None} | gaps
    values = [[math.nan if (x := number(cell)) is None else x for cell in row] for _, row in rows]
    lines, printed = zip(*rows, strict=True)
    return NumberTable(source, names, np.array(values), np.array(lines), list(printed), gaps=gaps)


def _tecplot(lines: Sequence[str]) -> Iterator[tuple[str, list[str], list[Row]]]:
    start = next((i for i, line in enumerate(lines) if _VARIABLES.match(line)), None)
    if start is None:
        return
    listed = lines[start].partition("=")[2]
    for line in lines[start + 1 :]:
        if _RECORD.match(line) or _cells(line):
            break
        listed += f" {line}" * (not line.lstrip().startswith("#"))
    names = ["".join(x) for x in re.findall(r""""([^"]*)"|'([^']*)'|([^\s,]+)""", listed)]
    if not names:
        raise InputError(f"line {start + 1}: VARIABLES names nothing. List the columns after it.")
    zones: list[tuple[list[str], list[Row]]] = [([], [])]
    for i, line in enumerate(lines[start + 1 :], start + 2):
        if _ZONE.match(line):
            zones.append(([line], []))
        elif cells := _cells(line):
            zones[-1][1].append((i, cells))
        elif re.match(r"\s*[-+]?\.?\d", line) or (zones[-1][1] and _is_damaged(line)):
            raise _damage(i, line)
        elif not zones[-1][1]:
            zones[-1][0].append(line)
    for head, rows in ((" ".join(head), rows) for head, rows in zones if rows):
        title, cells = _TITLE.search(head), [cell for _, row in rows for cell in row]
        count, rest = divmod(len(cells), len(names))
        if re.search(r"\b(?:f|datapacking)\s*=\s*block", head, re.IGNORECASE) and not rest:
            rows = [(rows[0][0], cells[i::count]) for i in range(count)]
        elif len(rows[0][1]) != len(names) and not rest:  # a point may run over several lines
            places = [line for line, row in rows for _ in row]
            rows = [(places[i], cells[i:][: len(names)]) for i in range(0, len(cells), len(names))]
        yield "".join(title.groups("")).strip() if title else "", names, rows


def _trixi(lines: Sequence[str]) -> Iterator[tuple[str, list[str], list[Row]]]:
    """A zone for each norm. Above its columns are the norm, and then the variables."""
    for i in (i for i, line in enumerate(lines) if _TRIXI.fullmatch(line)):
        norm, variables = ["", "", *filter(str.strip, lines[max(0, i - 4) : i])][-2:]
        count, rows = len(lines[i].split()) // 2, []
        for j, line in enumerate(lines[i + 1 :], i + 2):
            if cells := _cells(line):
                rows.append((j, cells))
            elif _is_damaged(line):
                raise _damage(j, line)
            elif line.strip():
                break
        labels = variables.split() if len(variables.split()) == count else range(1, count + 1)
        if rows:
            names = [name for label in labels for name in (str(label), "EOC")]
            yield norm.strip() * norm.strip().isidentifier(), names, rows


def _logged(lines: Sequence[str]) -> list[tuple[str, list[str], list[Row]]]:
    """Tables of aligned columns, perhaps amid a program's other output.

    None if one is cut short by a row that is not plain numbers: the general reader judges that.
    """
    found = []
    rows = [(i + 1, _cells(x) if "," not in x else None) for i, x in enumerate(lines)]
    for width, group in groupby(rows, lambda row: len(row[1] or ())):
        block = [(i, cells or []) for i, cells in group]
        first, last = block[0][0] - 1, block[-1][0]
        if width > 1 and len(block) > 1 and first and not rows[first - 1][1]:
            names = _over(lines[first - 1], [lines[i - 1] for i, _ in block])
            title = next(filter(str.strip, reversed(lines[max(0, first - 3) : first - 1])), "")
            plain = re.fullmatch(r"[^\W\d][^=:]{0,40}:?", title.strip("# "))
            if sum(map(bool, names)) > 1:
                if any(map(_is_damaged, [lines[first - 1], *lines[last : last + 1]])):
                    return []
                found.append((title.strip("#: ") if plain else "", names, block))
    return found


def _over(header: str, lines: Sequence[str]) -> list[str]:
    """Each column's name, where one name may stand over a column and its rates, as in deal.II."""
    cells = [list(re.finditer(r"\S+", line.partition("#")[0])) for line in lines]
    words = list(re.finditer(r"[^\s#]+", header))
    if len(words) == len(cells[0]):
        return [word[0] for word in words]
    heads = [j for j, cell in enumerate(cells[0]) if number(cell[0]) is not None]
    counts = [row[0][0] for row in cells] == [str(i) for i in range(len(cells))]
    heads = heads[1:] if counts and len(words) < len(heads) else heads
    ends = [*heads[1:], len(cells[0])]
    spans = [
        (min(row[j].start() for row in cells), max(row[end - 1].end() for row in cells))
        for j, end in zip(heads, ends, strict=True)
    ]
    names = [""] * len(cells[0])
    for i, word in enumerate(words if heads else ()):
        gaps = [max(left - word.end(), word.start() - right) for left, right in spans]
        j = heads[i if len(words) == len(heads) else int(np.argmin(gaps))]
        names[j] = f"{names[j]} {word[0]}".strip()
    for j, end in zip(heads, ends, strict=True):
        names[j + 1 : end] = [f"{names[j]} rate"] * (end - j - 1)
    return names
