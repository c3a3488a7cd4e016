"""The band at each point: Richardson's estimate of the error, made safe where it changes sign.

Each of the two finest differences implies an error for the finest run. The band is the larger, at
the point or beside it, times a factor of safety. Differences are finest first.
"""

import math
from collections.abc import Sequence

import numpy as np

from testbench.analysis import bands
from testbench.analysis.judge.thresholds import HIGH_ORDER, ORDER_GAP
from testbench.analysis.richardson import CAUTIOUS_SAFETY_FACTOR, SAFETY_FACTOR
from testbench.analysis.runs.cloud import Cloud
from testbench.analysis.runs.differences import (
    MIN_DIFFERENCE_OVER_FLOOR,
    Difference,
    Layout,
    smooth_equivalents,
)
from testbench.analysis.runs.lattice import SPLINE_DEGREE
from testbench.analysis.runs.records import LocalOrders
from testbench.base.arrays import Bools, Floats, Ints

UNKNOWN_ORDER = 1.0
"""With no order observed, the band is for this one at most."""
MIN_PEAK_OVER_MEAN = 1.5
"""A local order counts where the difference is this many times its mean. Elsewhere it is noise."""
MIN_PEAK_OVER_NOISE = 6
"""On an irregular mesh it must also be this many times what nine points in ten stay under."""
NOISE_MARGIN = 1.25
"""With the factor of safety and the larger of two differences, noise gets about 2 deviations."""
TABULATED_ORDERS = np.linspace(0.01, 12, 1200)
"""Local orders are read off a table of these, since unequal ratios give no formula."""


def choose_order(
    order: float | None, orders: Sequence[float], claim: float | None, grids: int
) -> tuple[float, float]:
    """Return the order and the factor of safety for the band.

    An observed order narrows the band only as far as the claim, or else a whole order under it.
    """
    if order is None:
        assumed = claim if claim and grids == 2 else min(claim or UNKNOWN_ORDER, UNKNOWN_ORDER)
        return assumed, CAUTIOUS_SAFETY_FACTOR
    if order < bands.MIN_PLAUSIBLE_ORDER:
        return order, CAUTIOUS_SAFETY_FACTOR
    if claim:
        return min(order, claim), SAFETY_FACTOR
    if bands.orders_agree(orders, grids) or order < 1:
        return order, SAFETY_FACTOR
    whole = round(order)
    if abs(order - whole) <= ORDER_GAP / 2 and order <= bands.MAX_PLAUSIBLE_ORDER:
        return min(order, whole), SAFETY_FACTOR
    # The order is on its way to a whole one, which may be that under it.
    lower = max(math.floor(order), order - ORDER_GAP / 2)
    return min(lower, HIGH_ORDER), SAFETY_FACTOR


def band(
    h: Floats, pairs: Sequence[Difference], finest: Layout, order: float, safety_factor: float
) -> tuple[Floats, Bools]:
    """Return half the band at each of the finest run's points, and whether it converges there."""
    fine, layout = pairs[0], pairs[0].layout
    growth = (h[1:] / h[:-1]) ** order
    factors = safety_factor * smooth_equivalents(h, pairs, order, NOISE_MARGIN)
    errors = factors[0] / (growth[0] - 1) * fine.sizes
    own, converges = errors, np.ones(len(errors), bool)
    if len(pairs) > 1:
        coarse = pairs[1]
        owners = coarse.layout.nearest(layout)
        scale = factors[1] / (growth[0] * (growth[1] - 1))
        errors = np.maximum(errors, scale * np.abs(coarse.values)[owners])

        # Near a singularity or a front the order is lower than elsewhere, and so is the band's.
        local = _orders_of_peaks(h, fine, coarse, owners)[owners]
        converges = ~(local < min(bands.MIN_PLAUSIBLE_ORDER, order / 2))
        is_lower = local < order - ORDER_GAP
        lower = local[is_lower].clip(bands.MIN_PLAUSIBLE_ORDER)
        widened = safety_factor * fine.sizes[is_lower] / np.expm1(lower * math.log(h[1] / h[0]))
        errors[is_lower] = np.maximum(errors[is_lower], widened)
    nearest = layout.nearest(finest)[finest.node_of_point]
    if isinstance(layout, Cloud):
        # On an irregular mesh the error is partly noise, whose largest value is far from typical.
        errors = np.maximum(own, layout.running_rms(errors))
    else:
        errors = layout.running_max(errors)
    return errors[nearest], converges[nearest]


def _orders_of_peaks(h: Floats, fine: Difference, coarse: Difference, owners: Ints) -> Floats:
    """Return the order of the largest differences around each coarse point, or NaN if small."""
    fine_peaks = np.zeros(len(coarse.values))
    np.maximum.at(fine_peaks, owners, np.abs(fine.values))
    least = max(MIN_PEAK_OVER_MEAN * fine.norm, 2 * MIN_DIFFERENCE_OVER_FLOOR * fine.rounding)
    if isinstance(fine.layout, Cloud):
        least = max(least, MIN_PEAK_OVER_NOISE * np.quantile(np.abs(fine.values), 0.9))
    counts = fine_peaks > least
    if not counts.any():
        return np.full(len(counts), np.nan)
    coarse_peaks = coarse.layout.running_max(coarse.sizes)
    ratios = coarse_peaks / coarse.layout.running_max(fine_peaks).clip(np.finfo(float).tiny ** 0.5)
    return np.where(counts, _orders_from_ratios(h, ratios), np.nan)


def _orders_from_ratios(h: Floats, ratios: Floats) -> Floats:
    """Return the orders at which the coarser difference is so many times the finer."""
    fine, middle, coarse = (h[:3, None] / h[0]) ** TABULATED_ORDERS
    return np.interp(ratios, (coarse - middle) / (middle - fine), TABULATED_ORDERS, left=0)


def at_common_points(pairs: Sequence[Difference]) -> tuple[Floats, Difference]:
    """Return the finest difference at the points of the next, and that next one."""
    fine, coarse = pairs[:2]
    if isinstance(fine.layout, Cloud):
        return fine.values[fine.layout.nearest(coarse.layout)], coarse
    return np.nan_to_num(fine.layout.resample(fine.values, coarse.layout, SPLINE_DEGREE)), coarse


def local_orders(h: Floats, fine: Floats, coarse: Difference) -> LocalOrders | None:
    """Return the range and the mean of the orders at single points, and how many oscillate."""
    measurable = (np.minimum(np.abs(fine), np.abs(coarse.values)) > coarse.rounding) & (
        coarse.weights > 0
    )
    ratios = coarse.values[measurable] / fine[measurable]
    if not ratios.size:
        return None
    orders = _orders_from_ratios(h, np.abs(ratios))
    figures = orders.min(), orders.mean(), orders.max(), np.mean(ratios < 0)
    return LocalOrders(*map(float, figures))
