"""Sorting a table's lines into rows, text and damage."""

import math
import re
from collections.abc import Sequence
from itertools import chain, compress

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.base.errors import InputError
from testbench.external.tables.header import DERIVED, find_names, mend_for
from testbench.external.tables.numbers import MISSING, number
from testbench.external.tables.style import COMMENT, WORD, Style, plain

_RULE = re.compile(r"[\s\-=+_|:;,*~─-╿\"]*|\s*\\(?:hline|\w+rule|begin|end).*")


class Rows:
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
        """A fault in a line that may be a closing remark; it isn't if rows come after it."""

    def take(self, lines: Sequence[str], first: int) -> None:
        if not (self.started and self._take_at_once(lines, first)):
            if len(lines) > 64:  # so that one odd line does not slow many
                half = len(lines) // 2
                self.take(lines[:half], first)
                self.take(lines[half:], first + half)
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
        text = plain("\n".join(lines)).replace("D", "E").replace('"', " ")
        if style.separator is None:
            text = f"{text}\n".replace(", ", " ").replace(",\n", "\n")[:-1]
        if style.decimal_comma:
            if "." in text or style.separator == ",":
                return False
            text = text.replace(",", ".")
        elif style.separator == "," and any('"' in line for line in lines):
            return False
        edge = {"|": "| ", None: None}.get(style.separator, " ")
        rows = [
            x.strip(edge).rstrip(style.separator).split(style.separator) for x in text.split("\n")
        ]
        kept = np.fromiter(map(len, rows), int, len(rows))
        if not all(
            kept[i] == self.width or not lines[i].strip()
            for i in np.flatnonzero(kept != self.width)
        ):
            return False
        regular = kept == self.width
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
        blank = [bool(DERIVED.search(x)) for x in find_names(self.above, self.style, False)]
        if not any(blank) or len(cells) + sum(blank) != self.width:
            return cells
        given = iter(cells)
        return ["" if empty else next(given) for empty in blank]

    def _row(self, i: int, line: str) -> list[float] | None:
        if _RULE.fullmatch(plain(line)):
            return None
        if COMMENT.match(line):
            return self._text(i, line, comment=True)
        cells = self.style.split(plain(line))
        if len(cells) < self.width and not self.started and not WORD.search(line):
            cells = self._without_orders(cells)
        wanted = list(compress(cells, self.style.numeric))
        values = [number(self.style.standard(cell)) for cell in wanted]
        found = sum(value is not None for value in values)
        bad = [
            x for x, v in zip(wanted, values, strict=True) if v is None and x.lower() not in MISSING
        ]
        if len(cells) == self.width and found and not bad:
            if self._doubtful:
                raise InputError(self._doubtful)
            self.started = True
            self.labels += [] if self.style.numeric[0] else cells[:1]
            for column in (j for j, value in enumerate(values) if value is None):
                self.gaps.setdefault(column, i)
            return [math.nan if value is None else value for value in values]

        worded = [cell for cell in cells if WORD.match(cell) and number(cell) is None]
        if len(worded) > self.style.numeric.count(False) or (not found and WORD.search(line)):
            in_place = len(cells) == self.width and 2 * found >= len(wanted)
            leading = found > 1 and not bad
            if leading or (in_place and found > 1):
                raise InputError(self._fault(i, cells, bad))
            if self.started and (
                in_place or (values and values[0] is not None and len(cells) == self.width)
            ):
                self._doubtful = self._doubtful or self._fault(i, cells, bad)
        elif self.started or bad or not self._is_a_count(cells):
            raise InputError(self._fault(i, cells, bad))
        return self._text(i, line, comment=False)

    def _is_a_count(self, cells: Sequence[str]) -> bool:
        """Some programs begin with how many rows, or rows and columns, there are."""
        return len(cells) <= 2 and all(cell.isdigit() and int(cell[:9]) > 1 for cell in cells)

    def _text(self, i: int, line: str, comment: bool) -> None:
        if not self.started:
            self.above.append((i, line))
        elif not comment or len(self.passed_over) < 1000:
            self.passed_over.append((i, line))

    def _fault(self, i: int, cells: Sequence[str], bad: Sequence[str]) -> str:
        if any("**" in cell or "###" in cell for cell in bad):
            cause = "a number overflowed its field and was printed as stars or hashes. Widen the format."
        elif any(cell in ("...", "…") for cell in cells):
            cause = "'...' stands for values that were left out. Print them all."
        elif bad and (len(cells) == self.width or self.style.separator != ","):
            cause = (
                f"'{bad[0]:.40}' is not a number. Correct it, or make the line a comment with #."
            )
        else:
            cause = f"has {len(cells)} cells, where most rows have {self.width}. "
            cause += mend_for(self.style)
        return f"line {i}: {cause}"
