"""Numbers as programs print them, and how many digits they were given."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Floats

MISSING = {"", "-", "--", "---", "–", "—", "*", "n/a", "na", "none", "null", "#n/a"}
"""What stands in a cell that has no value."""

_FORTRAN = re.compile(r"([-+]?(?:\d+\.\d*|\.\d+))([-+]\d{3})")  # a long exponent drops the letter
_EXPONENT = re.compile(r"(?<=[\d.])(?:[dDqQ]|\*\^|\s?[x×*·]\s?10\^)(?=[-+]?\d+$)")
_FRACTION = re.compile(r"([-+]?\d+)/([1-9]\d*)")
_POWER = re.compile(r"(2|10)(?:\^|\*\*)([-+]?\d{1,2})")
_NOT_FINITE = re.compile(r"[-+]?(?:1\.#(?:IND|QNAN|SNAN|INF)\d*|nan[qs]|∞)", re.I)
_DIGITS = re.compile(r"[-+]?(\d*)\.?(\d*)(?:[eE]?([-+]?\d{1,4}))?")


def number(text: str) -> float | None:
    """None if it is not one."""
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


def counts_up(values: Floats) -> bool:
    return bool((values[1:] == values[:-1] + 1).all() and np.isfinite(values).all())


def all_whole(values: Floats) -> bool:
    return bool((np.floor(values) == values).all())


@dataclass(frozen=True)
class Printed:
    """How a column was printed. Formats such as %g drop last zeros, so the longest cell counts."""

    digits: int
    """Significant ones."""
    decimals: int

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Printed":
        counts = []
        for cell in cells:
            if _FRACTION.fullmatch(cell) or _POWER.fullmatch(cell):
                return cls(17, 300)
            if (match := _DIGITS.fullmatch(_EXPONENT.sub("e", cell))) and (match[1] or match[2]):
                significant = len((match[1] + match[2]).lstrip("0"))
                counts.append((significant, len(match[2]) - int(match[3] or 0)))
        digits, decimals = map(max, zip(*counts, strict=True)) if counts else (17, 300)
        return cls(digits or 17, min(max(decimals, -300), 300))

    def rounding(self, values: Floats) -> Floats:
        """The most that printing can have changed each value by."""
        with np.errstate(all="ignore"):
            place = np.floor(np.log10(np.abs(values))) + 1 - self.digits
            return 0.5 * 10.0 ** np.fmax(place, -self.decimals)

    def describe(self, size: float) -> str:
        """Whichever of the two limits a value of this size."""
        if size and math.floor(math.log10(size)) + 1 - self.digits > -self.decimals:
            return f"{self.digits} significant digits"
        return f"{self.decimals} decimals"
