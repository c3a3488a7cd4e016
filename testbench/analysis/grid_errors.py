"""The order of errors that a user's code printed for several grids."""

from dataclasses import replace

import numpy as np

from testbench.analysis.floor import EPSILON
from testbench.analysis.gci import Extrapolation
from testbench.analysis.order import STALLED, Claim, judge_order, tolerance_for, unscaled
from testbench.base.arrays import Floats
from testbench.results.findings import Why

CLEAR = 10
"""An error must be this many times a floor for that to leave its slope alone."""
FITS = 0.01
"""A floor must explain every error to within this fraction."""
SINKING = 0.5
"""Slopes that keep falling, to under this, are on their way to zero."""
_DIGITS = Why("too-few-digits", "0, or too small for the digits printed")


def order_of_errors(
    quantity: str, h: Floats, errors: Floats, rounding: Floats, claim: Claim | None, in_time: bool
) -> Extrapolation:
    """For values that are errors, so tend to 0; finest first. Two grids are enough."""
    found = Extrapolation(
        quantity, "flat", h=h.tolist(), values=errors.tolist(), reason="unclaimed"
    )
    # With fixed decimals the smallest errors keep a digit or none. 1e-3, 1e-4 are no such case.
    shown = np.abs(errors) > (CLEAR * rounding[0] if np.ptp(rounding) == 0 else 0)
    h, errors = h[shown], np.abs(errors[shown])
    if len(h) < 2:
        return replace(found, message=f"The errors are {_DIGITS.words}.", reason=_DIGITS.reason)
    slopes = np.diff(np.log(errors)) / np.diff(np.log(h))
    listed = ", ".join(f"{slope:.2f}" for slope in reversed(slopes[:8]))
    other = "the grid in space" if in_time else "the time step, or an iteration's tolerance,"
    floor, power = _floor(h, errors)
    clear = errors > CLEAR * floor
    if floor and clear.sum() > 1 and abs(slopes[clear[:-1]][0] - power) <= tolerance_for(power):
        found = _judged(found, h[clear], errors[clear], claim, listed, scatter=1 / CLEAR)
        said = f"That holds down to a floor of {floor:.2g}, which {other} "
        if in_time:
            return replace(found, message=f"{found.message} {said}sets.", floor=floor)
        said += "may set. If refining that leaves the floor, the code converges to a wrong answer."
        reason = "other-floor" if found.passed else found.reason
        return replace(found, message=f"{found.message} {said}", floor=floor, reason=reason)
    sinking = len(slopes) > 2 and slopes[0] < slopes[1] < slopes[2] and 2 * slopes[0] < slopes[2]
    if floor or abs(slopes[0]) < STALLED or (sinking and 0 < slopes[0] < SINKING):
        level = f" at {floor:.2g}" if floor else ""
        message = (
            f"The error stalls{level} (slopes {listed}): the code converges to a wrong answer, "
            f"unless {other} sets that floor."
        )
        return replace(found, message=message, floor=floor or None, reason="error-stalls")
    if slopes[0] < 0:
        message = f"The error grows on the finest grid (slopes {listed})."
        return replace(found, verdict="diverging", message=message, reason="error-grows")
    if slopes[:2].min() < 0:
        message = f"The error rises and falls (slopes {listed}). Add a finer grid."
        return replace(found, verdict="oscillatory", message=message, reason="unsteady-order")
    found = _judged(found, h, errors, claim, listed)
    hidden = f" The finest {np.sum(~shown)} are too small for the digits printed."
    return replace(found, message=found.message + hidden * (not shown.all()))


def _judged(
    found: Extrapolation,
    h: Floats,
    errors: Floats,
    claim: Claim | None,
    listed: str,
    scatter: float = 0,
) -> Extrapolation:
    """With no claim any order is measured: corners and singularities make odd ones common."""
    fit = judge_order(unscaled(h, errors), claim, scatter, fewest=2)
    order, used = fit.order, sum(level.used for level in fit.levels)
    if order is None or (fit.uncertainty or 0) > tolerance_for(order):  # then the finest two
        order, used = float(np.log(errors[1] / errors[0]) / np.log(h[1] / h[0])), 2
    message = f"These are errors, so the order is their slope: {order:.2f} from {used} grids"
    message += f" (from pair to pair: {listed})."
    if claim:
        held = f"That is the {claim.order:g} claimed."
        message += f" {held if fit.reason == 'as-claimed' else fit.message}"
    reason = fit.reason if claim else "unclaimed"
    return replace(
        found, verdict="monotone", order=order, message=message, used=used, reason=reason
    )


def _floor(h: Floats, errors: Floats) -> tuple[float, int]:
    """The level c and the order p if the errors are norms of c + a·h^p; else zeros.

    Their squares are then quadratic in h^p. The level must be a good part of the finest error.
    """
    if errors[:6].min() < errors[:6].max() * EPSILON**2:  # their squares could not be fitted
        return 0, 0
    scale, h, errors, fits = float(errors[0]), h[:6], errors[:6] / errors[0], []
    for power in range(1, 9 if len(h) > 3 else 0):
        terms = np.vander((h / h[0]) ** power, 3, increasing=True) / errors[:, None] ** 2
        weights = np.linalg.lstsq(terms / terms.max(axis=0), np.ones(len(h)))[0] / terms.max(axis=0)
        fits.append((np.abs(terms @ weights - 1).max() / 2, weights[0], power))
    miss, square, power = min(fits, default=(1, 0, 0))
    return (scale * float(np.sqrt(square)), power) if miss < FITS and square > 0.1 else (0, 0)
