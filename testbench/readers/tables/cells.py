"""Rows of cells between spaces, and the zones that the readers of tools' formats make of them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from testbench.base.errors import InputError
from testbench.base.names import unique
from testbench.readers.tables.header import MAX_NAME_LENGTH
from testbench.readers.tables.numbers import MISSING, is_number, parse_number
from testbench.readers.tables.table import NumberTable


class Row(NamedTuple):
    line_number: int
    cells: list[str]


class Zone(NamedTuple):
    """A table that has been found, and whose cells have not yet been parsed."""

    title: str | None
    names: list[str]
    rows: list[Row]
    has_joined_names: bool = False
    """Whether its header has a word for each column, although some names are of several words."""


def _split(line: str) -> list[str]:
    return line.partition("#")[0].replace(",", " ").split()


def row_cells(line: str) -> list[str] | None:
    """Return a line's cells if it is a row of numbers, with dashes for any that it lacks."""
    cells = _split(line)
    others = [cell for cell in cells if not is_number(cell)]
    has_number = len(others) < len(cells)
    return cells if has_number and all(cell.lower() in MISSING for cell in others) else None


def is_damaged(line: str) -> bool:
    """Return whether a line that is not a row has several cells, with a number and no word."""
    cells = _split(line)
    others = [cell for cell in cells if not is_number(cell)]
    has_number = len(others) < len(cells)
    return len(cells) > 1 and has_number and not any(cell[0].isalpha() for cell in others)


def damaged_row_error(line_number: int, line: str) -> InputError:
    return InputError(
        f"line {line_number}: '{line.strip():.60}' is not a row of numbers. Correct it."
    )


def parse_zones(source: str, zones: Sequence[Zone]) -> dict[str | None, NumberTable]:
    """Return the zones as tables by name. If there is only one, with no title, its name is None."""
    tables: dict[str | None, NumberTable] = {}
    for number, zone in enumerate(zones, 1):
        if zone.title or len(zones) > 1:
            name = unique(zone.title or f"zone {number}", set(map(str, tables)))
            tables[name] = _parse_zone(f"{source}, {name:.{MAX_NAME_LENGTH}}", zone)
        else:
            tables[None] = _parse_zone(source, zone)
    return tables


def _parse_zone(source: str, zone: Zone) -> NumberTable:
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
