"""The scale of an axis: its range and its ticks.

Logarithms are taken here and matplotlib sees only linear axes, which is several times quicker
and lets values such as 1e300 be cut off before they can overflow.
"""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

from testbench.base.arrays import Floats
from testbench.reporting.figures.plots import Limits
from testbench.reporting.wording import format_number, power_of_ten

MAX_LIMIT = 1e290
"""An axis's limits are clipped to this magnitude, so that arithmetic on them can't overflow."""
MAX_NORMALISED_POSITION = 200
"""A point is drawn at most this many lengths of the axis out of view."""


@dataclass(frozen=True)
class Scale:
    """The range of an axis. On a logarithmic axis, `low` and `high` are exponents of ten."""

    low: float
    high: float
    log: bool = False

    @classmethod
    def around(cls, limits: Limits | None, log: bool = False, margin: float = 0.05) -> "Scale":
        """Return a scale that holds `limits`, with `margin` times their range at each end."""
        smallest = 1 / MAX_LIMIT if log else -MAX_LIMIT
        low, high = np.clip(limits or (1.0, 1.0), smallest, MAX_LIMIT)
        if log:
            low, high = math.log10(low), math.log10(high)
        is_single_value = high - low <= max(1e-13 * abs(high), 1 / MAX_LIMIT)
        if not is_single_value:
            padding = (high - low) * margin
        elif log:
            padding = 0.5
        elif abs(high) > 1 / MAX_LIMIT:
            padding = abs(high) / 10
        else:
            padding = 1
        return cls(float(low - padding), float(high + padding), log)

    @property
    def span(self) -> float:
        return self.high - self.low

    def with_span(self, span: float) -> "Scale":
        """Return a scale with the same middle and this span."""
        middle = (self.low + self.high) / 2
        return Scale(middle - span / 2, middle + span / 2, self.log)

    def normalise(self, values: Floats | float) -> Floats:
        """Map values to 0 at the low end and 1 at the high, or to NaN if they have no position."""
        values = np.asarray(values, dtype=float)
        if self.log:
            values = np.log10(np.where(values > 0, values, np.nan))
        with np.errstate(over="ignore"):
            positions = (values - self.low) / self.span
            return np.clip(positions, -MAX_NORMALISED_POSITION, MAX_NORMALISED_POSITION)

    def ticks(self, max_ticks: int) -> dict[float, str]:
        """Return the label of each tick by its value. There are about `max_ticks` at most."""
        if not self.log:
            return _label_ticks(_round_tick_values(self.low, self.high, max_ticks))
        first, last = math.ceil(self.low), math.floor(self.high)
        if last > first:
            stride = math.ceil((last - first + 1) / max_ticks)
            powers = [n for n in range(first, last + 1) if n % stride == 0 and abs(n) < 300]
            return {10.0**n: str(10**n) if n in (0, 1) else power_of_ten(n) for n in powers}
        # The axis holds at most one power of ten, so ticks must also go between them.
        low, high = 10**self.low, 10**self.high
        for multiples in ((1, 2, 5), (1, 3)):
            values = [multiple * 10.0**n for n in (first - 1, first) for multiple in multiples]
            values = [value for value in values if low <= value <= high]
            if 2 <= len(values) <= max_ticks:
                return _label_ticks(values)
        return _label_ticks(_round_tick_values(low, high, min(max_ticks, 3)))


def _round_tick_values(low: float, high: float, max_ticks: int) -> list[float]:
    """Return values between the limits, spaced by 1, 2 or 5 times a power of ten."""
    unit = 10.0 ** math.floor(math.log10(high - low))
    locator = MaxNLocator(max_ticks, steps=[1, 2, 5, 10])
    values = [float(tick) * unit for tick in locator.tick_values(low / unit, high / unit)]
    return [0.0 if abs(value) < 1e-9 * unit else value for value in values if low <= value <= high]


def _label_ticks(values: list[float]) -> dict[float, str]:
    """Label the values with as many digits as it takes to tell them apart."""
    step = min(np.diff(values), default=0)
    largest = max(map(abs, values), default=0)
    digits = math.ceil(math.log10(largest / step)) + 1 if step and largest else 3
    return {value: format_number(value, min(max(digits, 2), 16)) for value in values}
