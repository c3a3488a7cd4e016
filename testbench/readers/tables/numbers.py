"""Parses numbers as programs print them, and counts the digits that they were given."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Floats
from testbench.sentences import columns as column_sentences

MISSING = {"", "-", "--", "---", "–", "—", "*", "n/a", "na", "none", "null", "#n/a"}
"""What may stand in a cell that has no value, in lower case."""
DOUBLE_DIGITS = 17
"""This many significant digits give any double exactly."""
MAX_DECIMALS = 300
"""A count of decimals is kept within ± this, so that ten to its power is a finite double."""

_FORTRAN = re.compile(r"([-+]?(?:\d+\.\d*|\.\d+))([-+]\d{3})")  # It prints 2.5e-120 as 2.5-120.
_EXPONENT = re.compile(r"(?<=[\d.])(?:[dDqQ]|\*\^|\s?[x×*·]\s?10\^)(?=[-+]?\d+$)")
_FRACTION = re.compile(r"([-+]?\d+)/([1-9]\d*)")
_POWER = re.compile(r"(2|10)(?:\^|\*\*)([-+]?\d{1,2})")
_NOT_FINITE = re.compile(r"[-+]?(?:1\.#(?:IND|QNAN|SNAN|INF)\d*|nan[qs]|∞)", re.I)
_DIGITS = re.compile(r"[-+]?(\d*)\.?(\d*)(?:[eE]?([-+]?\d{1,4}))?")


def parse_number(text: str) -> float | None:
    """Return the number in a cell, or None if it has none.

    Besides Python's forms, this takes such as 1.5D-3, 1.5*^-3, 1.5×10^-3, 2.5-120, 1/40 and 2^-3.
    """
    try:
        return float(text)
    except ValueError:
        pass
    try:
        return float(_EXPONENT.sub("e", text))
    except ValueError:
        pass
    if match := _FORTRAN.fullmatch(text):
        return float("e".join(match.groups()))
    if match := _FRACTION.fullmatch(text):
        return float(match[1]) / float(match[2])
    if match := _POWER.fullmatch(text):
        return float(match[1]) ** int(match[2])
    return math.nan if _NOT_FINITE.fullmatch(text) else None


def is_number(text: str) -> bool:
    """Return whether a cell holds a number."""
    return parse_number(text) is not None


def counts_up(values: Floats) -> bool:
    """Return whether each value is one more than the last, as row numbers are."""
    return bool((values[1:] == values[:-1] + 1).all() and np.isfinite(values).all())


def all_whole(values: Floats) -> bool:
    """Return whether every value is an integer."""
    return bool((np.floor(values) == values).all())


@dataclass(frozen=True)
class PrintedPrecision:
    """The digits with which a column was printed.

    Formats such as %g drop trailing zeros, so each count is that of the longest cell.
    """

    digits: int
    """The number of significant digits."""
    decimals: int
    """The number of decimal places, allowing for any exponent."""

    @classmethod
    def from_cells(cls, cells: Iterable[str]) -> "PrintedPrecision":
        """Count the digits in a column's cells. With a fraction or a power, the column is exact."""
        digits, decimals = [], []
        for cell in cells:
            if _FRACTION.fullmatch(cell) or _POWER.fullmatch(cell):
                return EXACT
            if match := _DIGITS.fullmatch(_EXPONENT.sub("e", cell)):
                integer_part, fraction, exponent = match.groups()
                if integer_part or fraction:
                    digits.append(len((integer_part + fraction).lstrip("0")))
                    decimals.append(len(fraction) - int(exponent or 0))
        if not digits:
            return EXACT
        most_decimals = min(max(*decimals, -MAX_DECIMALS), MAX_DECIMALS)
        return cls(max(digits) or DOUBLE_DIGITS, most_decimals)

    def rounding(self, values: Floats) -> Floats:
        """Return the most that printing can have changed each value: half its last place."""
        with np.errstate(all="ignore"):
            last_place = np.floor(np.log10(np.abs(values))) + 1 - self.digits
            return 0.5 * 10.0 ** np.fmax(last_place, -self.decimals)

    def describe(self, size: float) -> str:
        """Return a phrase such as "3 decimals", for the count that limits a value of this size."""
        if size and math.floor(math.log10(size)) + 1 - self.digits > -self.decimals:
            return column_sentences.significant_digits(self.digits)
        return column_sentences.decimal_places(self.decimals)


EXACT = PrintedPrecision(DOUBLE_DIGITS, MAX_DECIMALS)
"""The precision of numbers that have not been rounded by printing."""
