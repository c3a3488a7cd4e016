"""Reads a file, or a program's output, as a table. What can't be read for certain is refused."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from pathlib import Path

import numpy as np

from testbench.base.errors import InputError, prefix_errors
from testbench.base.files import read_bytes, unicode_encoding
from testbench.readers.tables.brackets import apply_bracket_signs
from testbench.readers.tables.header import (
    advice_on_cell_count,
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
    Style,
    find_style,
    normalise,
)
from testbench.readers.tables.table import INSPECTED_ROWS, NumberTable
from testbench.sentences import columns as column_sentences

MAX_BYTES = 2**28
"""A file that is larger than this is refused unread."""
MAX_LINES = 5_000_000
"""A table with more lines than this is refused before it is decoded."""

_GOLDEN_FRACTION = 0.6180339887
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_SEPARATOR_DECLARATION = re.compile(r'"?sep=(.)"?[;,\s]*', re.IGNORECASE)


def read_table(path: Path) -> NumberTable:
    """Read a file as one table."""
    return parse_table(read_bytes(path, MAX_BYTES), str(path))


def parse_table(data: bytes, source: str) -> NumberTable:
    """Parse text in any encoding as one table. `source` is what messages call it."""
    with prefix_errors(source):
        lines = text_lines(data)
        separator = None
        if declaration := _SEPARATOR_DECLARATION.fullmatch(lines[0]):
            separator = declaration[1]
            lines[0] = ""
        labels = _strip_labels(lines)
        if labels and not separator:
            separator = "\t"
        style = find_style([(i + 1, lines[i]) for i in _spread_indices(len(lines))], separator)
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


def text_lines(data: bytes) -> list[str]:
    """Decode text and split it into lines, without any of a terminal's colour codes."""
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise InputError(f"is over the limit of {MAX_LINES:,} lines. Save fewer rows.")
    text = _decode(data)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"line {line}: is not text. Save the table as CSV or plain text.")
    if "\x1b" in text:
        text = _COLOUR_CODE.sub("", text)
    if "\r" in text:
        text = re.sub(r"\r+\n|\r", "\n", text)
    text = text.rstrip("\x1a\n")
    if "\n" not in text:  # A list of rows may have been printed on one line.
        text = re.sub(r"(?<=[\])}])\s*,\s*(?=[\[({])", "\n", text)
    return text.split("\n")


def _decode(data: bytes) -> str:
    """Decode text as Unicode or else by a guess at its code page.

    Digits are the same in every code page, so a wrong guess can only garble a name.
    """
    with suppress(UnicodeDecodeError):
        return data.decode(unicode_encoding(data))
    if re.search(rb"[\x80-\xff]{3}", data[:100_000]):
        for encoding in ("cp932", "gb18030"):
            with suppress(UnicodeDecodeError):
                return data.decode(encoding)
    return data.decode("cp1252", "replace")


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
        for cell in cells[1:]:
            if re.fullmatch(leading_zero, cell):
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
