"""From a file, or a program's output, to a table. What can't be read for certain is refused."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from pathlib import Path

import numpy as np

from testbench.base.errors import InputError, located
from testbench.base.files import read_bytes, unicode_encoding
from testbench.readers.tables.brackets import signed
from testbench.readers.tables.header import find_names, labelled, mend_for, names_in
from testbench.readers.tables.numbers import counts_up, number
from testbench.readers.tables.rows import Rows, rows_in
from testbench.readers.tables.style import COMMENT, WORD, Style, find_style, plain
from testbench.readers.tables.table import SAMPLE, NumberTable

MAX_BYTES = 2**28
MAX_LINES = 5_000_000

_COLOURS = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_DECLARED = re.compile(r'"?sep=(.)"?[;,\s]*', re.IGNORECASE)


def read_table(path: Path) -> NumberTable:
    return parse_table(read_bytes(path, MAX_BYTES), str(path))


def parse_table(data: bytes, source: str) -> NumberTable:
    with located(source):
        lines = text_lines(data)
        declared = _DECLARED.fullmatch(lines[0])
        if declared:
            lines[0] = ""
        labels = _strip_labels(lines)
        sample = [(i + 1, lines[i]) for i in _spread(len(lines))]
        style = find_style(sample, declared[1] if declared else "\t" if labels else None)
        rows = rows_in(lines, style)
        values, places = rows.values, rows.lines
        counted = len(values) > 2 and counts_up(values[:, 0])
        names = labels or find_names(rows.above, style, counted)
        printed = {int(i): style.split(plain(lines[i - 1])) for i in places[_spread(len(places))]}
        _refuse_split_decimals(printed, style)
        notes = _notes(rows, names)
        wordy = [name for j, name in enumerate(names) if not any(style.numeric[j : j + 1])]
        names = list(compress(names, style.numeric))
        rows, unclear = signed(lines, rows, names)
    cells = [
        [style.standard(cell) for cell in compress(row, style.numeric)]
        for row in printed.values()
        if len(row) == len(style.numeric)
    ]
    return NumberTable(
        source, names, rows.values, rows.lines, cells, rows.labels, rows.gaps, notes, wordy, unclear
    )


def _spread(count: int) -> list[int]:
    """The first and last few, and others at uneven strides so as not to fall in with a pattern."""
    inner = (np.arange(SAMPLE) * 0.6180339887 % 1 * count).astype(int).tolist()
    every = range(count)
    return list(every) if count <= 2 * SAMPLE else sorted({*every[:40], *inner, *every[-10:]})


def text_lines(data: bytes) -> list[str]:
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise InputError(f"is over the limit of {MAX_LINES:,} lines. Save fewer rows.")
    text = _decoded(data)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"line {line}: is not text. Save the table as CSV or plain text.")
    if "\x1b" in text:
        text = _COLOURS.sub("", text)
    if "\r" in text:
        text = re.sub(r"\r+\n|\r", "\n", text)
    text = text.rstrip("\x1a\n")
    if "\n" not in text:  # a list of rows, printed as one
        text = re.sub(r"(?<=[\])}])\s*,\s*(?=[\[({])", "\n", text)
    return text.split("\n")


def _decoded(data: bytes) -> str:
    """Digits are the same in every code page, so a wrong guess can only garble a name."""
    with suppress(UnicodeDecodeError):
        return data.decode(unicode_encoding(data))
    if re.search(rb"[\x80-\xff]{3}", data[:100_000]):
        for encoding in ("cp932", "gb18030"):
            with suppress(UnicodeDecodeError):
                return data.decode(encoding)
    return data.decode("cp1252", "replace")


def _strip_labels(lines: list[str]) -> list[str]:
    """If the rows are like `t=0.1 x=2`, leave their values in `lines` and return the labels."""
    sample = [lines[i] for i in _spread(len(lines))]
    parts = [labelled(line) for line in sample]
    shapes = Counter(
        names
        for names, row in parts
        if len(names) > 1 and sum(number(x.replace(",", ".")) is not None for x in row.split()) > 1
    )
    bare_rows = sum(bool(re.search(r"\d\W+\d", x)) and not WORD.search(plain(x)) for x in sample)
    if not shapes or shapes.most_common(1)[0][1] <= bare_rows:
        return []
    labels = shapes.most_common(1)[0][0]
    for i, line in enumerate(lines):
        names, row = labelled(line)
        if names == labels:
            lines[i] = row
        elif len(names) > 1 and set(names) <= set(labels):
            raise InputError(
                f"line {i + 1}: has {', '.join(names)}, where most rows have {', '.join(labels)}. "
                "Give every row the same values."
            )
    return list(labels)


def _refuse_split_decimals(printed: dict[int, list[str]], style: Style) -> None:
    """`0,05,0,99` has as many cells in every row, but no program prints 5 as 05."""
    if style.separator != "," or style.decimal_comma:
        return
    pointless = not any("." in cell for cells in printed.values() for cell in cells)
    for line, cells in printed.items():
        for cell in cells[1:]:
            if re.fullmatch(r"0\d+" if pointless else r"0\d\d", cell):
                raise InputError(f"line {line}: '{cell}' is part of a number. {mend_for(style)}")


def _notes(rows: Rows, names: Sequence[str]) -> list[str]:
    text = []
    for i, line in rows.passed_over:
        again = names_in(line[:2000], rows.style) if names else []
        if again != names and sorted(again) == sorted(names):
            raise InputError(f"line {i}: the columns change places. Keep them in one order.")
        if not COMMENT.match(line) and (not names or again != names):
            text.append(i)
    if not text:
        return []
    more = f" and {len(text) - 1:,} more" * (len(text) > 1)
    return [f"Text was passed over on line {text[0]}{more}."]
