"""Sorts a table's lines into rows of numbers, text that is skipped, and damage that is refused."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.base.errors import InputError
from testbench.readers.tables.header import RATE_NAME, advice_on_cell_count, find_names, split_names
from testbench.readers.tables.numbers import MISSING, is_number, parse_number
from testbench.readers.tables.style import (
    COMMENT,
    MAX_INSPECTED_CHARACTERS,
    WORD,
    NoRows,
    Style,
    normalise,
)
from testbench.sentences.phrases import counted

CHUNK_LINES = 128
"""This many lines are parsed at once. If one is irregular, each of them is parsed by itself."""

_HORIZONTAL_RULE = re.compile(r"[\s\-=+_|:;,*~`─-╿\"]*|\s*\\(?:hline|\w+rule|begin|end).*")


@dataclass(frozen=True, eq=False)
class Rows:
    """A table's rows and its other lines. Fields that `NumberTable` also has mean the same."""

    style: Style
    values: Floats
    lines: Ints
    row_labels: list[str]
    empty_cells: dict[int, int]
    text_above: list[tuple[int, str]]
    """The lines of text before the first row, with their numbers."""
    text_below: list[tuple[int, str]]
    """The lines of text after the first row, with their numbers."""


def parse_rows(lines: Sequence[str], style: Style) -> Rows:
    """Return the rows among these lines, or raise InputError at the first that is damaged."""
    parser = _RowParser(style)
    for start in range(0, len(lines), CHUNK_LINES):
        parser.feed(lines[start : start + CHUNK_LINES], start + 1)
    if not parser.has_rows or sum(style.numeric) < 2:
        raise NoRows("has no rows of two or more numbers. Check that it is the right file.")
    return Rows(
        style,
        np.concatenate(parser.values),
        np.concatenate(parser.lines),
        parser.row_labels,
        parser.empty_cells,
        parser.text_above,
        parser.text_below,
    )


class _RowParser:
    """Takes a table's lines in order. Each is a row, or is plainly text, or is refused."""

    def __init__(self, style: Style) -> None:
        self.style = style
        self.width = len(style.numeric)
        self.values: list[Floats] = []
        self.lines: list[Ints] = []
        self.row_labels: list[str] = []
        self.empty_cells: dict[int, int] = {}
        self.text_above: list[tuple[int, str]] = []
        self.text_below: list[tuple[int, str]] = []
        self.has_rows = False
        self._pending_error: str | None = None
        """The error for a line that may be a banner or a closing remark, unless a row follows."""

    def feed(self, lines: Sequence[str], first_line_number: int) -> None:
        """Take the next chunk of lines."""
        if self.has_rows and self._parse_in_bulk(lines, first_line_number):
            return
        rows = {}
        for line_number, line in enumerate(lines, first_line_number):
            if row := self._parse_line(line_number, line):
                rows[line_number] = row
        if rows:
            self.values.append(np.array(list(rows.values())))
            self.lines.append(np.array(list(rows)))

    def _parse_in_bulk(self, lines: Sequence[str], first_line_number: int) -> bool:
        """Take the lines quickly if each is a regular row or is blank, and return whether it is."""
        style = self.style
        if not style.numeric[0] or self._pending_error:
            return False
        text = normalise("\n".join(lines)).replace("D", "E")
        if style.separator == "," and "," in "".join(text.split('"')[1::2]):
            return False  # A quoted cell has a comma in it.
        text = text.replace('"', " ")
        if style.separator is None:
            text = f"{text}\n".replace(", ", " ").replace(",\n", "\n")[:-1]
        if style.decimal_comma:
            if "." in text or style.separator == ",":
                return False
            text = text.replace(",", ".")
        separator = style.separator
        border = "| " if separator == "|" else " "
        rows = [line.strip(border).rstrip(separator).split(separator) for line in text.split("\n")]
        regular = np.fromiter(map(len, rows), int, len(rows)) == self.width
        if any(lines[i].strip() for i in np.flatnonzero(~regular).tolist()):
            return False
        cells: Iterator[str] = chain.from_iterable(compress(rows, regular.tolist()))
        if not all(style.numeric):
            cells = compress(cells, style.numeric * len(rows))
        try:
            values = np.fromiter(map(float, cells), float).reshape(-1, sum(style.numeric))
        except ValueError:
            return False
        self.values.append(values)
        self.lines.append(first_line_number + np.flatnonzero(regular))
        return True

    def _parse_line(self, line_number: int, line: str) -> list[float] | None:
        """Return a line's numbers if it is a row, and else record it as text or refuse it."""
        if _HORIZONTAL_RULE.fullmatch(normalise(line)):
            return None
        if not COMMENT.match(line):
            cells = self.style.split(normalise(line))
            if len(cells) < self.width and not self.has_rows and not WORD.search(line):
                cells = self._pad_missing_rates(cells)
            cells = self.style.without_ignored_text(cells)
            numeric_cells = list(compress(cells, self.style.numeric))
            values = [parse_number(self.style.standardise(cell)) for cell in numeric_cells]
            number_count = len(values) - values.count(None)
            bad_cells = [
                cell
                for cell, value in zip(numeric_cells, values, strict=True)
                if value is None and cell.lower() not in MISSING
            ]
            if len(cells) == self.width and number_count and not bad_cells:
                return self._accept_row(line_number, cells, values)
            if not self.has_rows:
                self._pending_error = None
            self._refuse_if_damaged(line_number, cells, bad_cells, number_count)
        text = self.text_below if self.has_rows else self.text_above
        text.append((line_number, line))
        return None

    def _pad_missing_rates(self, cells: list[str]) -> list[str]:
        """Insert empty cells for the rates, which a table of errors may omit in its first row."""
        names = find_names(self.text_above, self.style, has_row_numbers=False)[: self.width]
        is_rate = [bool(RATE_NAME.search(name)) for name in names]
        if not any(is_rate) or len(cells) + is_rate.count(True) != self.width:
            return cells
        remaining = iter(cells)
        return ["" if rate else next(remaining) for rate in is_rate]

    def _accept_row(
        self, line_number: int, cells: list[str], values: list[float | None]
    ) -> list[float]:
        """Record a row's label and its empty cells, and return its values with NaN for those."""
        if self._pending_error:
            raise InputError(self._pending_error)
        self.has_rows = True
        if not self.style.numeric[0]:
            self.row_labels.append(cells[0])
        for column, value in enumerate(values):
            if value is None:
                self.empty_cells.setdefault(column, line_number)
        return [math.nan if value is None else value for value in values]

    def _refuse_if_damaged(
        self, line_number: int, cells: list[str], bad_cells: list[str], number_count: int
    ) -> None:
        """Raise InputError if a line that is not a row looks like a damaged one, and not like text.

        Of the cells that should be numbers, `number_count` are, and `bad_cells` hold other things.
        """
        word_count = sum(1 for cell in cells if WORD.search(cell) and not is_number(cell))
        label_count = sum(
            1
            for cell, numeric in zip(cells, self.style.numeric, strict=False)
            if cell and not numeric
        )
        if word_count <= label_count and (number_count or not word_count):
            if self.has_rows or bad_cells or not _is_size_line(cells):
                raise InputError(self._describe_damage(line_number, cells, bad_cells))
            return
        full_width = len(cells) == self.width
        starts_with_number = is_number(self.style.standardise(cells[0]))
        one_bad_cell = len(bad_cells) == 1
        row_with_wrong_width = number_count > 1 and not bad_cells
        row_with_one_word = (
            full_width
            and starts_with_number
            and one_bad_cell
            and (number_count > 1 or self.style.separator)
        )
        if row_with_wrong_width or row_with_one_word:
            raise InputError(self._describe_damage(line_number, cells, bad_cells))
        may_be_row = full_width and number_count and (starts_with_number or one_bad_cell)
        if may_be_row and (self.has_rows or self._follows_header()) and not self._pending_error:
            self._pending_error = self._describe_damage(line_number, cells, bad_cells)

    def _follows_header(self) -> bool:
        """Return whether the last line of text has a name for each column."""
        if not self.text_above:
            return False
        _, line = self.text_above[-1]
        names = split_names(line[:MAX_INSPECTED_CHARACTERS], self.style)
        return len(names) == self.width and not any(map(is_number, names))

    def _describe_damage(
        self, line_number: int, cells: Sequence[str], bad_cells: Sequence[str]
    ) -> str:
        """Return the error for a damaged row, with its likeliest cause."""
        if any("**" in cell or "###" in cell for cell in bad_cells):
            cause = "a number overflowed its field, and has no digits. Widen the format."
        elif any(cell in ("...", "…") for cell in cells):
            cause = "'...' stands for values that were left out. Print them all."
        elif bad_cells and is_number(bad_cells[0].replace(",", ".")):
            cause = (
                f"'{bad_cells[0]:.40}' has a different decimal mark from most numbers. Use the "
                "same mark throughout."
            )
        elif bad_cells and (len(cells) == self.width or self.style.separator != ","):
            cause = (
                f"'{bad_cells[0]:.40}' is not a number. Correct it, or make the line a comment "
                "with #."
            )
        else:
            cause = (
                f"has {counted(len(cells), 'cell')}, where most have {self.width}. "
                f"{advice_on_cell_count(self.style)}"
            )
        return f"line {line_number}: {cause}"


def _is_size_line(cells: Sequence[str]) -> bool:
    """Return whether a line may give the number of rows, or of rows and columns, that follow."""
    return len(cells) <= 2 and all(cell.isdigit() and int(cell[:9]) > 1 for cell in cells)
