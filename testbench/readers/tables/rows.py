"""Sorting a table's lines into rows, text and damage."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.base.errors import InputError
from testbench.readers.tables.header import DERIVED, find_names, mend_for, names_in
from testbench.readers.tables.numbers import MISSING, number
from testbench.readers.tables.style import COMMENT, WORD, Style, plain

CHUNK = 128
"""Lines that are tried at once. One odd line among them has each looked at by itself."""

_RULE = re.compile(r"[\s\-=+_|:;,*~`─-╿\"]*|\s*\\(?:hline|\w+rule|begin|end).*")


@dataclass(frozen=True, eq=False)
class Rows:
    style: Style
    values: Floats
    lines: Ints
    labels: list[str]
    gaps: dict[int, int]
    above: list[tuple[int, str]]
    """Lines of text before the first row, with their numbers."""
    passed_over: list[tuple[int, str]]
    """And those after it."""


def rows_in(lines: Sequence[str], style: Style) -> Rows:
    found = _Sorter(style)
    for start in range(0, len(lines), CHUNK):
        found.take(lines[start : start + CHUNK], start + 1)
    if not found.started or sum(style.numeric) < 2:
        raise InputError("has no rows of two or more numbers. Check that it is the right file.")
    values, places = np.concatenate(found.values), np.concatenate(found.lines)
    return Rows(style, values, places, found.labels, found.gaps, found.above, found.passed_over)


class _Sorter:
    """Takes the lines in order. A line is a row, or is plainly text, or is refused."""

    def __init__(self, style: Style) -> None:
        self.style, self.width = style, len(style.numeric)
        self.values: list[Floats] = []
        self.lines: list[Ints] = []
        self.labels: list[str] = []
        self.gaps: dict[int, int] = {}
        self.above: list[tuple[int, str]] = []
        self.passed_over: list[tuple[int, str]] = []
        self.started = False
        self._doubtful = ""
        """A fault in a line that may be a banner or a closing remark, unless a row comes next."""

    def take(self, lines: Sequence[str], first: int) -> None:
        if self.started and self._take_at_once(lines, first):
            return
        rows = {i: row for i, line in enumerate(lines, first) if (row := self._row(i, line))}
        if rows:
            self.values.append(np.array(list(rows.values())))
            self.lines.append(np.array(list(rows)))

    def _take_at_once(self, lines: Sequence[str], first: int) -> bool:
        """The quick way, for lines that are all regular."""
        style = self.style
        if not style.numeric[0] or self._doubtful:
            return False
        text = plain("\n".join(lines)).replace("D", "E")
        if style.separator == "," and "," in "".join(text.split('"')[1::2]):
            return False
        text = text.replace('"', " ")
        if style.separator is None:
            text = f"{text}\n".replace(", ", " ").replace(",\n", "\n")[:-1]
        if style.decimal_comma:
            if "." in text or style.separator == ",":
                return False
            text = text.replace(",", ".")
        mark = style.separator
        edge = "| " if mark == "|" else " "
        rows = [line.strip(edge).rstrip(mark).split(mark) for line in text.split("\n")]
        regular = np.fromiter(map(len, rows), int, len(rows)) == self.width
        if any(lines[i].strip() for i in np.flatnonzero(~regular).tolist()):
            return False
        cells = chain.from_iterable(compress(rows, regular.tolist()))
        if not all(style.numeric):
            cells = compress(cells, style.numeric * len(rows))  # type: ignore[assignment]
        try:
            self.values.append(
                np.fromiter(map(float, cells), float).reshape(-1, sum(style.numeric))
            )
        except ValueError:
            return False
        self.lines.append(first + np.flatnonzero(regular))
        return True

    def _without_orders(self, cells: list[str]) -> list[str]:
        """The first row of a table of errors has no orders, and often nothing in their place."""
        names = find_names(self.above, self.style, False)[: self.width]
        blank = [bool(DERIVED.search(name)) for name in names]
        if not any(blank) or len(cells) + sum(blank) != self.width:
            return cells
        given = iter(cells)
        return ["" if empty else next(given) for empty in blank]

    def _row(self, i: int, line: str) -> list[float] | None:
        if _RULE.fullmatch(plain(line)):
            return None
        if not COMMENT.match(line):
            cells = self.style.split(plain(line))
            if len(cells) < self.width and not self.started and not WORD.search(line):
                cells = self._without_orders(cells)
            wanted = list(compress(cells, self.style.numeric))
            values = [number(self.style.standard(cell)) for cell in wanted]
            bad = [x for x, v in zip(wanted, values, strict=True) if v is None]
            found, bad = len(values) - len(bad), [x for x in bad if x.lower() not in MISSING]
            if len(cells) == self.width and found and not bad:
                return self._accept(i, cells, values)
            if not self.started:
                self._doubtful = ""
            self._refuse_damage(i, cells, bad, found)
        (self.passed_over if self.started else self.above).append((i, line))
        return None

    def _accept(self, i: int, cells: list[str], values: list[float | None]) -> list[float]:
        if self._doubtful:
            raise InputError(self._doubtful)
        self.started = True
        self.labels += [] if self.style.numeric[0] else cells[:1]
        for column in (j for j, value in enumerate(values) if value is None):
            self.gaps.setdefault(column, i)
        return [math.nan if value is None else value for value in values]

    def _refuse_damage(self, i: int, cells: list[str], bad: list[str], found: int) -> None:
        """For a line that is not a row. `found` of the cells that should be numbers are."""
        words = sum(bool(WORD.search(cell)) and number(cell) is None for cell in cells)
        labels = sum(bool(x) for x, n in zip(cells, self.style.numeric, strict=False) if not n)
        if words <= labels and (found or not words):
            if self.started or bad or not self._is_a_count(cells):
                raise InputError(self._fault(i, cells, bad))
            return
        fits, leads = len(cells) == self.width, number(self.style.standard(cells[0])) is not None
        if (found > 1 and not bad) or (
            fits and leads and len(bad) == 1 and (found > 1 or self.style.separator)
        ):
            raise InputError(self._fault(i, cells, bad))
        if fits and found and (leads or len(bad) == 1) and (self.started or self._under_a_header()):
            self._doubtful = self._doubtful or self._fault(i, cells, bad)

    def _under_a_header(self) -> bool:
        names = names_in(self.above[-1][1][:2000], self.style) if self.above else []
        return len(names) == self.width and all(number(name) is None for name in names)

    def _is_a_count(self, cells: Sequence[str]) -> bool:
        """Some programs begin with how many rows, or rows and columns, there are."""
        return len(cells) <= 2 and all(cell.isdigit() and int(cell[:9]) > 1 for cell in cells)

    def _fault(self, i: int, cells: Sequence[str], bad: Sequence[str]) -> str:
        if any("**" in cell or "###" in cell for cell in bad):
            cause = "a number overflowed its field, and has no digits. Widen the format."
        elif any(cell in ("...", "…") for cell in cells):
            cause = "'...' stands for values that were left out. Print them all."
        elif bad and number(bad[0].replace(",", ".")) is not None:
            cause = f"'{bad[0]:.40}' has another decimal mark than most numbers. Use one only."
        elif bad and (len(cells) == self.width or self.style.separator != ","):
            cause = (
                f"'{bad[0]:.40}' is not a number. Correct it, or make the line a comment with #."
            )
        else:
            cause = f"has {len(cells)} cell{'s' * (len(cells) > 1)}, where most have {self.width}. "
            cause += mend_for(self.style)
        return f"line {i}: {cause}"
