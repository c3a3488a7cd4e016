"""The arithmetic of Richardson extrapolation. All arrays here have the finest grid first.

Three grids follow Celik et al., J. Fluids Eng. 130 (2008) 078001. More are fitted by least squares
with weights 1/h, after Eça and Hoekstra, J. Comput. Phys. 262 (2014) 104. Values must be classified
first, because the formulas give a plausible order for values that do not converge at all.
"""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from testbench.base.arrays import Floats

SAFETY_FACTOR = 1.25
"""This is Roache's factor of safety for an order that can be trusted."""
CAUTIOUS_SAFETY_FACTOR = 3
"""This is Roache's factor of safety for an order that can't be trusted."""
MIN_ORDER = 1e-6
"""The search for an order starts here. Values that would need a lower one are diverging."""
MAX_ORDER = 100.0
"""The search for an order ends here. Values that would need a higher one are flat."""
SEARCH_FACTOR = 1.05
"""A fit moves its order by this factor at a time, so that it stops in the nearest minimum."""

GridVerdict = Literal["monotone", "oscillatory", "diverging", "flat", "unresolved"]


class PowerLaw(NamedTuple):
    """A fit of limit + a·h^order to the values on some grids."""

    order: float
    limit: float
    scatter: float
    """The standard deviation of the values about the fit, plus its residual on the finest grid."""


def classify(h: Floats, values: Floats) -> GridVerdict:
    """Return how the values on three grids behave as the grid is refined."""
    fine_change, coarse_change = np.diff(values)
    if abs(fine_change) <= 4 * np.finfo(float).eps * np.abs(values[:2]).max():
        return "flat"
    if np.sign(coarse_change) == -np.sign(fine_change):
        return "oscillatory"
    if coarse_change == 0 or _order_residual(MIN_ORDER, h, values) >= 0:
        return "diverging"
    return "monotone" if _order_residual(MAX_ORDER, h, values) > 0 else "flat"


def observed_order(h: Floats, values: Floats) -> float:
    """Return the order of three monotone grids: the root that Celik's iteration seeks."""
    return _bisect(lambda order: _order_residual(order, h, values), MIN_ORDER, MAX_ORDER)


def _bisect(rising: Callable[[float], float], low: float, high: float) -> float:
    """Return where a function rises through zero, or the end nearest to that if it does not.

    Importing `scipy.optimize` would take as long as all the rest of `gci` on a table.
    """
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if rising(middle) < 0 else (low, middle)
    return high


def local_orders(h: Floats, values: Floats) -> list[float]:
    """Return the order of each three successive grids, for as long as they are monotone."""
    orders = []
    for first in range(len(h) - 2):
        triple = slice(first, first + 3)
        if classify(h[triple], values[triple]) != "monotone":
            break
        orders.append(observed_order(h[triple], values[triple]))
    return orders


def _order_residual(order: float, h: Floats, values: Floats) -> float:
    """Return the log of the ratio of changes that this order would give, over the actual ratio."""
    fine, coarse = order * np.diff(np.log(h))
    expected = coarse + math.log(math.expm1(-coarse) / math.expm1(-fine))
    actual = np.diff(np.log(np.abs(np.diff(values))))[0]
    return float(expected - actual)


def fit_power_law(h: Floats, values: Floats, initial_order: float) -> PowerLaw:
    """Fit limit + a·h^order to four grids or more, by least squares with weights 1/h."""
    value_range = np.ptp(values)
    scaled = (values - values[0]) / value_range
    root_weights = np.sqrt(len(h) / h / (1 / h).sum())

    def fit_at(order: float) -> tuple[float, Floats]:
        """Return the limit and the fitted values for a given order, which is a linear problem."""
        terms = np.column_stack([np.ones(len(h)), (h / h[-1]) ** order])
        coefficients = np.linalg.lstsq(terms * root_weights[:, None], scaled * root_weights)[0]
        return coefficients[0], terms @ coefficients

    def slope(order: float) -> float:
        """Return half the derivative of the weighted sum of squares by the order."""
        limit, fitted = fit_at(order)
        return root_weights**2 * (fitted - scaled) @ ((fitted - limit) * np.log(h / h[-1]))

    low = high = initial_order
    while low > MIN_ORDER and slope(low) > 0:
        low, high = max(low / SEARCH_FACTOR, MIN_ORDER), low
    while high < MAX_ORDER and slope(high) < 0:
        low, high = high, min(high * SEARCH_FACTOR, MAX_ORDER)
    order = _bisect(slope, low, high)
    limit, fitted = fit_at(order)
    misfit = math.hypot(*root_weights * (fitted - scaled))
    scatter = misfit / math.sqrt(len(h) - 3) + abs(fitted[0])
    return PowerLaw(float(order), values[0] + value_range * limit, value_range * scatter)
