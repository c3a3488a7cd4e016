"""An axis: its range and its ticks.

Logarithms are taken here and matplotlib sees only linear axes, which is several times quicker
and lets values such as 1e300 be cut off before they can overflow.
"""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

from testbench.base.arrays import Floats
from testbench.reporting.figures.plots import Limits
from testbench.reporting.wording import number, power_of_ten

LARGEST = 1e290
FAR = 200
"""Points are drawn at most this many ranges out of view."""


@dataclass(frozen=True)
class Scale:
    low: float
    """On a logarithmic axis, this and `high` are exponents."""
    high: float
    log: bool = False

    @classmethod
    def around(cls, limits: Limits | None, log: bool = False, margin: float = 0.05) -> "Scale":
        low, high = np.clip(limits or (1.0, 1.0), 1 / LARGEST if log else -LARGEST, LARGEST)
        if log:
            low, high = math.log10(low), math.log10(high)
        room = (high - low) * margin
        if high - low <= max(1e-13 * abs(high), 1 / LARGEST):
            room = 0.5 if log else abs(high) / 10 if abs(high) > 1 / LARGEST else 1
        return cls(float(low - room), float(high + room), log)

    @property
    def span(self) -> float:
        return self.high - self.low

    def widened(self, span: float) -> "Scale":
        middle = (self.low + self.high) / 2
        return Scale(middle - span / 2, middle + span / 2, self.log)

    def place(self, values: Floats | float) -> Floats:
        """Where values go, from 0 at the low end to 1 at the high; NaN if nowhere."""
        values = np.asarray(values, dtype=float)
        if self.log:
            values = np.log10(np.where(values > 0, values, np.nan))
        with np.errstate(over="ignore"):
            return np.clip((values - self.low) / self.span, -FAR, FAR)

    def ticks(self, room: int) -> dict[float, str]:
        """Labels by value, about `room` of them at most."""
        if not self.log:
            return _labelled(_round_values(self.low, self.high, room))
        first, last = math.ceil(self.low), math.floor(self.high)
        if last > first:
            stride = math.ceil((last - first + 1) / room)
            powers = [n for n in range(first, last + 1) if n % stride == 0 and abs(n) < 300]
            return {10.0**n: str(10**n) if n in (0, 1) else power_of_ten(n) for n in powers}
        low, high = 10**self.low, 10**self.high
        for multiples in ((1, 2, 5), (1, 3)):
            values = [m * 10.0**n for n in (first - 1, first) for m in multiples]
            values = [value for value in values if low <= value <= high]
            if 2 <= len(values) <= room:
                return _labelled(values)
        return _labelled(_round_values(low, high, min(room, 3)))


def _round_values(low: float, high: float, room: int) -> list[float]:
    size = 10.0 ** math.floor(math.log10(high - low))
    locator = MaxNLocator(room, steps=[1, 2, 5, 10])
    values = [float(each) * size for each in locator.tick_values(low / size, high / size)]
    return [0.0 if abs(each) < 1e-9 * size else each for each in values if low <= each <= high]


def _labelled(values: list[float]) -> dict[float, str]:
    """With as many digits as it takes to tell them apart."""
    step = min(np.diff(values), default=0)
    largest = max(map(abs, values), default=0)
    digits = math.ceil(math.log10(largest / step)) + 1 if step and largest else 3
    return {value: number(value, min(max(digits, 2), 16)) for value in values}
