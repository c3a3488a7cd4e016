"""Second looks at an order that comes from a few coarse grids. None turns a verdict into a pass."""

from dataclasses import replace

import numpy as np

from testbench.analysis.order import OrderFit, judge_order, unscaled
from testbench.base.arrays import Floats

CLOSING = 0.75
"""Slopes whose distance from the claim shrinks by this factor are on their way to it."""
WITHIN_REACH = 0.6
"""Provided that they are this near. One that is on its way to the order below is not."""


def slopes_of(fit: OrderFit) -> Floats:
    points = [(x.h, x.error) for x in fit.levels if x.trusted and x.error]
    x, y = np.log(np.reshape(points, (-1, 2))).T
    return np.diff(y) / np.diff(x)


def however_large(fit: OrderFit) -> OrderFit:
    """On a grid that resolves the solution, a large error is no excuse."""
    h, errors = np.array([(x.h, x.error) for x in fit.levels if x.error]).T
    again = judge_order(unscaled(h, errors), fit.claim)
    if not again.failed:
        return fit
    levels = [replace(x, used=True, reason="", code=None) if x.error else x for x in fit.levels]
    return replace(again, levels=levels, reading=fit.reading, details=fit.details)


def by_heading(fit: OrderFit, scatter: float) -> OrderFit:
    """Slopes that have not arrived count for where they are heading."""
    slopes = slopes_of(fit)[-3:]
    if not fit.claim or len(slopes) < 2:
        return fit
    claim, listed = fit.claim.order, ", ".join(f"{slope:.2f}" for slope in slopes)
    (before, last), rises = claim - slopes[-2:], np.diff(slopes)
    if fit.reason == "not-asymptotic" and len(rises) == 2 and 0 < rises[1] < CLOSING * rises[0]:
        limit = slopes[-1] + rises[1] ** 2 / (rises[0] - rises[1])  # Aitken's
        if limit < claim - WITHIN_REACH:
            said = f"The slopes ({listed}) tend to {limit:.1f}, below the {claim:g} expected."
            return replace(
                fit, verdict="lower", reason="below-claim", order=slopes[-1], message=said
            )
    if fit.failed and last < min(WITHIN_REACH, CLOSING * before):
        said = f"The slopes ({listed}) are still rising towards the claim. Add a finer grid."
        return fit.withdrawn("not-asymptotic", said)
    # Scatter is reckoned for halving h. Grids that are closer have more.
    h = [level.h for level in fit.levels if level.trusted and level.error][-3:]
    doubt = scatter * np.log(4) / np.log(h[0] / h[-1])
    if fit.failed and (before + last) / 2 < doubt and last < 2 * doubt:
        said = (
            f"The slopes ({listed}) are under the claim, but by no more than such meshes scatter."
        )
        return fit.withdrawn("unsteady-order", f"{said} Add a finer grid.")
    return fit
