"""The error band of the finest of several grids, when their order can't be trusted.

Richardson's estimate divides the last change by r^p − 1. On rough data, such as an interpolated
probe or a staircase area, one change may be small by chance. That gives a high order and a narrow
band at once. So unless coarser grids confirm the order, every change counts, at a cautious order.

All arrays here have the finest grid first.
"""

import math
from collections.abc import Sequence

import numpy as np

from testbench.analysis.judge.thresholds import HIGH_ORDER, ORDER_GAP, order_tolerance
from testbench.base.arrays import Floats

CAUTIOUS_ORDER = 2.0
"""Interpolation and sampling allow no higher order, whatever the scheme's own."""
MIN_PLAUSIBLE_ORDER = 0.5
"""Few methods have a lower order."""
MAX_PLAUSIBLE_ORDER = 8.5
"""Few methods have a higher order."""
ORDER_AGREEMENT_FRACTION = 0.1
"""Orders from successive triples of grids confirm each other if they are within this fraction."""
MAX_ENVELOPE_GRIDS = 5
"""The envelope takes this many of the finest grids, as coarser ones say little about the finest."""
ENVELOPE_SAFETY = 2
"""The largest estimate is multiplied by this, since all of a few changes may be small by chance."""


def orders_agree(orders: Sequence[float], grids: int) -> bool:
    """Return whether coarser grids confirm the order of the finest three.

    `orders` are those of successive triples of grids, for as long as the values are monotone.
    """
    finest = orders[:3]
    if len(finest) < 2:
        return False
    # On rough data a coarser grid is off the trend, and a high order is then not to be believed.
    grid_off_trend = len(finest) < min(3, grids - 2)
    if grid_off_trend and finest[0] > CAUTIOUS_ORDER * (1 + ORDER_AGREEMENT_FRACTION):
        return False
    agree = np.ptp(finest) <= ORDER_AGREEMENT_FRACTION * finest[0]
    return bool(agree and finest[0] <= MAX_PLAUSIBLE_ORDER)


def order_for_band(order: float, claim: float | None, confirmed: bool) -> float:
    """Return the order with which to compute the band.

    An order above the claim, or a high one that nothing confirms, is not allowed to narrow the
    band.
    """
    if claim:
        return claim if order > claim + order_tolerance(claim) else order
    plausible = confirmed or order <= HIGH_ORDER + order_tolerance(HIGH_ORDER)
    return order if plausible else CAUTIOUS_ORDER


def remaining_error(h: Floats, values: Floats, order: float) -> float:
    """Return Richardson's estimate of the limit less the finest value: (f₁ − f₂)/(r^p − 1)."""
    return float(values[0] - values[1]) / math.expm1(order * math.log(h[1] / h[0]))


def envelope(h: Floats, values: Floats, claim: float | None) -> float | None:
    """Return a band from the largest error that any pair of grids implies for the finest.

    Returns None if the changes do not shrink. A few changes show their order only roughly, so a
    lower one is used.
    """
    h, changes = h[:MAX_ENVELOPE_GRIDS], np.abs(np.diff(values[:MAX_ENVELOPE_GRIDS]))
    nonzero = changes > 0
    if nonzero.sum() < 3:
        return None
    fitted_order = np.polyfit(np.log(h[1:][nonzero]), np.log(changes[nonzero]), 1)[0]
    if fitted_order < MIN_PLAUSIBLE_ORDER:
        return None
    order = max(
        MIN_PLAUSIBLE_ORDER, min(fitted_order, claim or CAUTIOUS_ORDER, CAUTIOUS_ORDER) - ORDER_GAP
    )
    return ENVELOPE_SAFETY * float((changes * h[0] ** order / np.diff(h**order)).max())
