"""This module takes the derivatives that a DAE's constraints need of a Python function.

Formulas have them exactly. Every array has a first axis for the points.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from testbench.base.arrays import Floats
from testbench.problems.ode.probing import CENTRAL_DIFFERENCE_STEP

EPSILON = math.ulp(1)
JACOBIAN_PRECISION = 1e-8
"""Central differences are good to about 1e-10, so what cancels to this is taken to be zero."""
MIN_SIZE_FRACTION = 1e-6
"""A state's increment is sized by no less than this fraction of the largest state."""
SMALL_STATE_FRACTION = 0.1
"""A state under this fraction of the largest is also tried with the largest's increment."""
_DEGREE = 8
_NODES = -np.cos(np.pi * np.arange(_DEGREE + 1) / _DEGREE)
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_NODES, _DEGREE))

Function = Callable[[Floats, Floats], Floats]
"""This is f(t, y), with a row for each state and a column for each point."""


def jacobians(f: Function, t: Floats, y: Floats) -> Floats:
    """Return the Jacobians. An entry that round-off would hide takes a wider difference."""
    largest = np.abs(y).max(axis=1)
    largest = np.where(largest > 0, largest, 1)
    sizes = np.maximum(np.abs(y), MIN_SIZE_FRACTION * largest[:, None])
    slopes = f(t, y.T).T

    def column(j: int, size: Floats) -> Floats:
        shift = np.zeros_like(y)
        shift[:, j] = step = 2.0 ** np.round(np.log2(CENTRAL_DIFFERENCE_STEP * size))
        ahead, behind = f(t, (y + shift).T).T - slopes, slopes - f(t, (y - shift).T).T
        # At the edge of the function's domain, only one side has a value.
        both = np.where(np.isfinite(behind), (ahead + behind) / 2, ahead)
        return np.where(np.isfinite(ahead), both, behind) / step[:, None]

    with np.errstate(all="ignore"):
        result = np.stack([column(j, sizes[:, j]) for j in range(y.shape[1])], axis=2)
        terms = np.einsum("pij,pj->pi", np.abs(result), np.abs(y)) + np.abs(slopes)
        for j in range(y.shape[1]):
            entries, size = result[..., j], sizes[:, j]
            is_small = size < SMALL_STATE_FRACTION * largest
            wider = [largest] if is_small.any() else []
            if is_small.all():  # the state may be about to outgrow all the others
                wider.append(largest / MIN_SIZE_FRACTION**2)
            for wide_size in wider:
                wide = column(j, wide_size)
                noise = 4 * EPSILON * terms / (CENTRAL_DIFFERENCE_STEP * size[:, None])
                np.copyto(entries, wide, where=np.abs(wide - entries) <= noise)
                size = wide_size
    return result


def rates_along(
    f: Function, t: Floats, path: Floats, windows: Floats, terms: Floats
) -> tuple[Floats, Floats]:
    """Return f and its derivatives in time along a path, and how far each may be off.

    `path` holds y and its derivatives, and `terms` the size of f's terms. f is interpolated over
    each of a point's `windows`, which are pairs of offsets from its time, and the most certain
    result is kept.
    """
    (points, count, n), tries = path.shape, windows.shape[1]
    rates, errors = np.zeros((2, points, count, n))
    rates[:, 0] = f(t, path[:, 0].T).T
    if count == 1:
        return rates, errors
    middle, half = windows.mean(axis=2), np.diff(windows)[..., 0] / 2
    offsets = middle[..., None] + half[..., None] * _NODES
    powers = np.stack([offsets**k / math.factorial(k) for k in range(count)], axis=-1)
    states = np.einsum("pwsk,pki->ipws", powers, path).reshape(n, -1)
    values = f((t[:, None, None] + offsets).ravel(), states).reshape(n, points, tries, -1)
    with np.errstate(all="ignore"):
        series = np.einsum("cs,ipws->pwic", _TO_COEFFICIENTS, values - values[..., :1])
        for order in range(1, count):
            basis = chebyshev.chebval(-middle / half, chebyshev.chebder(np.eye(_DEGREE + 1), order))
            basis = np.moveaxis(basis / half**order, 0, -1)[:, :, None]
            parts = series * basis
            rounding = EPSILON * terms[:, None] * np.abs(basis).sum(axis=3)
            doubt = np.nan_to_num(np.abs(parts[..., -2:]).sum(axis=3) + rounding, nan=np.inf)
            best = doubt.argmin(axis=1)[:, None]
            rates[:, order] = np.take_along_axis(parts.sum(axis=3), best, axis=1)[:, 0]
            errors[:, order] = doubt.min(axis=1)
    return rates, errors
