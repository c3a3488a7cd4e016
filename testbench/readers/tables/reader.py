"""Reads a file, or a program's output, as a table. What can't be read for certain is refused."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from testbench.base.errors import InputError, prefix_errors
from testbench.base.files import read_bytes
from testbench.readers.tables import lammps, xvg
from testbench.readers.tables.brackets import apply_bracket_signs
from testbench.readers.tables.cells import parse_zones
from testbench.readers.tables.header import (
    MAX_NAME_LENGTH,
    NameTest,
    advice_on_cell_count,
    find_ignored_columns,
    find_names,
    split_labelled,
    split_names,
)
from testbench.readers.tables.numbers import counts_up, is_number
from testbench.readers.tables.rows import Rows, parse_rows
from testbench.readers.tables.style import (
    COMMENT,
    MAX_INSPECTED_CHARACTERS,
    WORD,
    NoRows,
    Style,
    find_style,
    normalise,
)
from testbench.readers.tables.table import INSPECTED_ROWS, NumberTable
from testbench.readers.tables.tecplot import is_tecplot, tecplot_zones
from testbench.readers.tables.text import text_lines
from testbench.readers.tables.workbook import is_workbook, sheet_lines
from testbench.sentences import columns as column_sentences

MAX_BYTES = 2**28
"""A file that is larger than this is refused unread."""

_GOLDEN_FRACTION = 0.6180339887
_SEPARATOR_DECLARATION = re.compile(r'"?sep=(.)"?[;,\s]*', re.IGNORECASE)


def read_table(path: Path) -> NumberTable:
    """Read a file as one table."""
    return parse_table(read_bytes(path, MAX_BYTES), str(path))


def read_tables(path: Path) -> list[NumberTable]:
    """Read each sheet of a workbook that has a table, or else the file as one table."""
    return list(parse_tables(read_bytes(path, MAX_BYTES), str(path)).values())


def parse_table(data: bytes, source: str) -> NumberTable:
    """Parse a workbook, or text in any encoding, as one table. Messages call it `source`."""
    tables = parse_tables(data, source)
    if len(tables) > 1:
        raise InputError(
            f"{source}: has tables on {len(tables)} sheets ({', '.join(map(str, tables)):.200}), "
            "where one is needed. Save that sheet by itself."
        )
    [table] = tables.values()
    return table


def parse_tables(data: bytes, source: str) -> dict[str | None, NumberTable]:
    """Return a workbook's tables by sheet. A file's only table has the name None."""
    if is_workbook(data):
        return parse_sheets(data, source)
    with prefix_errors(source):
        lines = text_lines(data)
        zones = list(tecplot_zones(lines)) if is_tecplot(lines) else []
    if zones:
        return {None: _stack_zones(list(parse_zones(source, zones).values()), source)}
    return {None: parse_lines(lines, source)}


def _stack_zones(zones: Sequence[NumberTable], source: str) -> NumberTable:
    """Return the zones of a Tecplot file as one table, in which each follows the last."""
    empty_cells: dict[int, int] = {}
    for zone in zones:
        if zone.names != zones[0].names:
            raise zone.error_at(
                zone.lines[0], "has other variables than the first zone. Split the file."
            )
        empty_cells = zone.empty_cells | empty_cells
    printed_rows = [row for zone in zones for row in zone.printed_rows]
    return NumberTable(
        source,
        zones[0].names,
        np.concatenate([zone.values for zone in zones]),
        np.concatenate([zone.lines for zone in zones]),
        [printed_rows[i] for i in _spread_indices(len(printed_rows))],
        empty_cells=empty_cells,
    )


def parse_sheets(
    data: bytes, source: str, is_ignored: NameTest | None = None
) -> dict[str | None, NumberTable]:
    """Return the table on each sheet that has one. A workbook's only table has the name None."""
    with prefix_errors(source):
        sheets = sheet_lines(data)
    tables: dict[str | None, NumberTable] = {}
    for name, lines in sheets.items():
        # Numbers within a sentence do not make a table of a sheet of notes.
        if any(_count_numbers(line.split("\t")) > 1 for line in lines):
            with suppress(NoRows):
                sheet_source = f"{source}, {name:.{MAX_NAME_LENGTH}}"
                tables[name] = _parse_columns(lines, sheet_source, is_ignored, "\t")
    if not tables:
        raise InputError(
            f"{source}: no sheet has rows of two or more numbers. Give each number a cell, and "
            "save any formulas with their values."
        )
    return tables if len(tables) > 1 else {None: next(iter(tables.values()))}


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(is_number(normalise(cell).replace(",", ".")) for cell in cells)


def parse_lines(
    lines: Sequence[str], source: str, is_ignored: NameTest | None = None
) -> NumberTable:
    """Parse lines as one table. A column whose name `is_ignored` may hold anything."""
    if lammps.is_lammps_log(lines):
        with prefix_errors(source):
            rows, notes = lammps.thermo_lines(lines)
        return replace(_parse_columns(rows, source, is_ignored, "\t"), notes=notes)
    if labels := xvg.find_labels(lines):
        table = _parse_columns(xvg.data_lines(lines), source)
        with prefix_errors(source):
            names = xvg.column_names(labels, table.values.shape[1])
        return replace(table, names=names or table.names)
    return _parse_columns(list(lines), source, is_ignored)


def _parse_columns(
    lines: list[str], source: str, is_ignored: NameTest | None = None, separator: str | None = None
) -> NumberTable:
    """Parse rows in any style, under the nearest header. This may change `lines`."""
    with prefix_errors(source):
        if declaration := _SEPARATOR_DECLARATION.fullmatch(lines[0]):
            separator = declaration[1]
            lines[0] = ""
        labels = _strip_labels(lines)
        if labels and not separator:
            separator = "\t"
        sample = [(i + 1, lines[i]) for i in _spread_indices(len(lines))]
        style = find_style(sample, separator, partial(find_ignored_columns, lines, is_ignored))
        rows = parse_rows(lines, style)
        has_row_numbers = len(rows.values) > 2 and counts_up(rows.values[:, 0])
        all_names = labels or find_names(rows.text_above, style, has_row_numbers)
        cells_by_line = {
            int(line_number): style.split(normalise(lines[line_number - 1]))
            for line_number in rows.lines[_spread_indices(len(rows.lines))]
        }
        _refuse_split_decimals(cells_by_line, style)
        notes = _review_skipped_text(rows, all_names)
        names = list(compress(all_names, style.numeric))
        rows, ambiguous_brackets = apply_bracket_signs(lines, rows, names)
    printed_rows = [
        [style.standardise(cell) for cell in compress(cells, style.numeric)]
        for cells in cells_by_line.values()
        if len(cells) == len(style.numeric)
    ]
    text_columns = [
        name for j, name in enumerate(all_names) if j >= len(style.numeric) or not style.numeric[j]
    ]
    return NumberTable(
        source,
        names,
        rows.values,
        rows.lines,
        printed_rows,
        row_labels=rows.row_labels,
        empty_cells=rows.empty_cells,
        notes=notes,
        text_columns=text_columns,
        ambiguous_brackets=ambiguous_brackets,
    )


def _spread_indices(count: int) -> list[int]:
    """Return the first and last few indices, and others from all over the range.

    Those follow the golden ratio, so that they can't fall in with a pattern in the rows.
    """
    indices = range(count)
    if count <= 2 * INSPECTED_ROWS:
        return list(indices)
    scattered = (np.arange(INSPECTED_ROWS) * _GOLDEN_FRACTION % 1 * count).astype(int).tolist()
    return sorted({*indices[:40], *scattered, *indices[-10:]})


def _strip_labels(lines: list[str]) -> list[str]:
    """If the rows are like `t=0.1 x=2`, leave their values in `lines` and return the labels."""
    label_counts: Counter[tuple[str, ...]] = Counter()
    unlabelled_rows = 0
    for i in _spread_indices(len(lines)):
        labels, row = split_labelled(lines[i])
        if len(labels) > 1 and sum(map(is_number, row.replace(",", ".").split())) > 1:
            label_counts[labels] += 1
        if re.search(r"\d\W+\d", lines[i]) and not WORD.search(normalise(lines[i])):
            unlabelled_rows += 1
    if not label_counts:
        return []
    [(usual_labels, labelled_rows)] = label_counts.most_common(1)
    if labelled_rows <= unlabelled_rows:
        return []
    for i, line in enumerate(lines):
        labels, row = split_labelled(line)
        if labels == usual_labels:
            lines[i] = row
        elif len(labels) > 1 and set(labels) <= set(usual_labels):
            raise InputError(
                f"line {i + 1}: has {', '.join(labels)}, where most rows have "
                f"{', '.join(usual_labels)}. Give every row the same values."
            )
    return list(usual_labels)


def _refuse_split_decimals(cells_by_line: dict[int, list[str]], style: Style) -> None:
    """Raise InputError if decimal commas have been taken as separators.

    `0,05,0,99` has as many cells in every row, but no program prints 5 as 05.
    """
    if style.separator != "," or style.decimal_comma:
        return
    has_points = any("." in cell for cells in cells_by_line.values() for cell in cells)
    leading_zero = r"0\d\d" if has_points else r"0\d+"
    for line, cells in cells_by_line.items():
        for j, cell in enumerate(cells[1:], 1):
            if j not in style.ignored and re.fullmatch(leading_zero, cell):
                raise InputError(
                    f"line {line}: '{cell}' is part of a number. {advice_on_cell_count(style)}"
                )


def _review_skipped_text(rows: Rows, names: Sequence[str]) -> list[str]:
    """Return a note on any text among the rows, other than comments and repeats of the header.

    Raise InputError if the header is repeated in another order.
    """
    skipped = []
    for line_number, line in rows.text_below:
        line_names = split_names(line[:MAX_INSPECTED_CHARACTERS], rows.style) if names else []
        if line_names != names and sorted(line_names) == sorted(names):
            raise InputError(
                f"line {line_number}: the columns change places. Keep them in one order."
            )
        if not COMMENT.match(line) and (not names or line_names != names):
            skipped.append(line_number)
    return [column_sentences.text_skipped(skipped[0], len(skipped))] if skipped else []
