"""How far the finest of several grids may be from the limit, when their order can't be trusted.

Richardson's estimate divides the last change by r^p − 1. On rough data, such as an interpolated
probe or a staircase area, one change may be small by chance. That gives a high order and a narrow
band at once. So unless the order is borne out, every change counts, at a cautious order.
"""

import math
from collections.abc import Sequence

import numpy as np

from testbench.analysis.judge.thresholds import HIGH_ORDER, ORDER_GAP, tolerance_for
from testbench.base.arrays import Floats

USUAL_ORDER = 2.0
"""Interpolation and sampling allow no more, whatever the scheme's own order."""
SLOWEST, HIGHEST = 0.5, 8.5
"""Few methods have an order outside these."""
AGREE = 0.1
"""Orders from successive triples of grids bear each other out within this fraction."""
ENVELOPE_GRIDS = 5
"""Coarser grids than so many say little about the finest."""
ENVELOPE_SAFETY = 2
"""Over the largest estimate, since all of a few changes may be small by chance."""


def is_borne_out(orders: Sequence[float], grids: int) -> bool:
    """`orders` are those of successive triples of grids, finest first, while they are monotone."""
    finest = orders[:3]
    if len(finest) < 2:
        return False
    if len(finest) < min(3, grids - 2) and finest[0] > USUAL_ORDER * (1 + AGREE):
        return False  # a coarser grid is off the trend, as on rough data
    return bool(np.ptp(finest) <= AGREE * finest[0] and finest[0] <= HIGHEST)


def order_for_band(order: float, claim: float | None, borne_out: bool) -> float:
    """An order above the claim, or a high one that nothing bears out, does not narrow a band."""
    if claim:
        return claim if order > claim + tolerance_for(claim) else order
    plausible = borne_out or order <= HIGH_ORDER + tolerance_for(HIGH_ORDER)
    return order if plausible else USUAL_ORDER


def remaining_error(h: Floats, values: Floats, order: float) -> float:
    """Richardson's estimate of the limit less the finest value. Finest first."""
    return float(values[0] - values[1]) / math.expm1(order * math.log(h[1] / h[0]))


def envelope(h: Floats, values: Floats, claim: float | None) -> float | None:
    """A band from the largest error that any pair of grids implies for the finest. Finest first.

    None if the changes do not shrink. So few show their order only roughly, so it is taken lower.
    """
    h, changes = h[:ENVELOPE_GRIDS], np.abs(np.diff(values[:ENVELOPE_GRIDS]))
    moved = changes > 0
    if moved.sum() < 3:
        return None
    trend = np.polyfit(np.log(h[1:][moved]), np.log(changes[moved]), 1)[0]
    if trend < SLOWEST:
        return None
    order = max(SLOWEST, min(trend, claim or USUAL_ORDER, USUAL_ORDER) - ORDER_GAP)
    return ENVELOPE_SAFETY * float((changes * h[0] ** order / np.diff(h**order)).max())
