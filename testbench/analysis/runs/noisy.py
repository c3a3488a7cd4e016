"""Judges a value that each run gives only to within an iterative or a sampling error."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from testbench.analysis.bands import MIN_PLAUSIBLE_ORDER
from testbench.analysis.extrapolation import Extrapolation
from testbench.analysis.gci import GridClaim, extrapolate
from testbench.analysis.judge import decide
from testbench.analysis.judge.thresholds import FLOOR_MARGIN, MIN_RUNS, order_tolerance
from testbench.analysis.richardson import (
    CAUTIOUS_SAFETY_FACTOR,
    SAFETY_FACTOR,
    classify,
    observed_order,
)
from testbench.analysis.runs.envelope import UNKNOWN_ORDER
from testbench.analysis.runs.records import History
from testbench.base.arrays import Floats
from testbench.contracts import Obstacle, OrderClaim
from testbench.sentences import grid_runs as run_sentences
from testbench.sentences import grids as grid_sentences
from testbench.sentences.phrases import paragraph


def extrapolate_histories(
    quantity: str, h: Floats, histories: Sequence[History], claim: GridClaim
) -> Extrapolation:
    """Return the finding on the values that some histories come to, finest first."""
    values = np.array([history.value for history in histories])
    errors = np.array([history.error for history in histories])
    rounding = np.array([history.samples.rounding for history in histories])
    finding = extrapolate(quantity, h, values, rounding, claim)
    averaged_from = histories[0].averaged_from
    is_mean = any(history.averaged_from is not None for history in histories)
    origin = run_sentences.value_of_history(histories[0].samples.axes[0], averaged_from, errors[0])

    # Each change that the judge has read must stand clear of the errors of its two runs.
    read = max(finding.used, min(len(h), MIN_RUNS))
    changes, doubts = np.abs(np.diff(values[:read])), errors[: read - 1] + errors[1:read]
    if (doubts <= np.maximum(changes / FLOOR_MARGIN, 4 * rounding[1:read])).all():
        band = None if finding.uncertainty is None else finding.uncertainty + errors[0]
        finding = replace(finding, message=paragraph([origin, finding.message]))
    else:
        finding, band = _allow_for_errors(finding, h, values, errors, claim)
        about_errors = run_sentences.errors_in_band(is_mean, doubts.max(), changes[0])
        sentences = [origin, about_errors, finding.message, grid_sentences.band(values[0], band)]
        finding = replace(finding, message=paragraph(sentences))
    return replace(
        finding,
        gci=float(band / abs(values[0])) if band and values[0] else None,
        uncertainty=None if band is None else float(band),
        run_errors=errors.tolist(),
        histories=list(histories),
    )


def _allow_for_errors(
    exact: Extrapolation, h: Floats, values: Floats, errors: Floats, claim: GridClaim
) -> tuple[Extrapolation, float]:
    """Return the finding and the band that hold wherever the values lie within their errors.

    `exact` is the finding that the values would give if they had no errors.
    """
    claimed = claim.order if isinstance(claim, OrderClaim) else None
    orders, is_bounded = [], False
    if len(h) >= MIN_RUNS:
        corners = [values[:3] + errors[:3] * signs for signs in product((-1, 1), repeat=3)]
        orders = [observed_order(h[:3], x) for x in corners if classify(h[:3], x) == "monotone"]
        is_bounded = len(orders) == len(corners) and min(orders) >= MIN_PLAUSIBLE_ORDER
    if is_bounded:
        order = min(*orders, exact.band_order or math.inf)
        safety_factor = exact.safety_factor or SAFETY_FACTOR
    else:
        order, safety_factor = claimed or UNKNOWN_ORDER, CAUTIOUS_SAFETY_FACTOR
    change = abs(values[1] - values[0]) + errors[0] + errors[1]
    band = safety_factor * change / math.expm1(order * math.log(h[1] / h[0])) + errors[0]

    message = run_sentences.orders_within_errors((min(orders), max(orders)) if is_bounded else None)
    # A pass stands if the errors leave no room for a lower order. They may explain any failure.
    lowest_passing = (claimed or 0) - 2 * order_tolerance(claimed or 0)
    if is_bounded and exact.passed and min(orders) >= lowest_passing:
        judgement = None
    else:
        judgement = decide([], claim, [Obstacle("other-floor", message)])
    kept = replace(exact, message=message, band_order=order, safety_factor=safety_factor)
    if judgement is None:
        return kept, max(band, exact.uncertainty or 0)
    withdrawn = Extrapolation(
        exact.quantity,
        exact.verdict if is_bounded else "unresolved",
        order=exact.order if is_bounded else None,
        extrapolated=exact.extrapolated if is_bounded else None,
        message=message,
        h=exact.h,
        values=exact.values,
        used=exact.used,
        band_order=order,
        safety_factor=safety_factor,
        reason=judgement.reason,
    )
    return withdrawn, band
