"""Judges a quantity on several grids, and gives its limit and its grid convergence index (GCI).

The formulas and their sources are in `richardson`, and the safeguards for rough data in `bands`.
Arrays have the finest grid first, except in an `ErrorTable`.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from testbench.analysis import bands
from testbench.analysis.error_table import ErrorTable
from testbench.analysis.extrapolation import Extrapolation
from testbench.analysis.floor import round_off
from testbench.analysis.judge import TwoRunsSuffice, ask_for_run, decide, with_next_run
from testbench.analysis.judge.thresholds import (
    FLOOR_MARGIN,
    MAX_STALLED_RATE,
    MIN_RUNS,
    ORDER_TOLERANCE,
    order_tolerance,
)
from testbench.analysis.richardson import (
    CAUTIOUS_SAFETY_FACTOR,
    SAFETY_FACTOR,
    GridVerdict,
    PowerLaw,
    classify,
    fit_power_law,
    local_orders,
    observed_order,
)
from testbench.base.arrays import Floats
from testbench.contracts import Defect, Judgement, MeasureOnly, Obstacle, OrderClaim, Sample
from testbench.results.records import Level
from testbench.sentences import grids as grid_sentences
from testbench.sentences import order as order_sentences
from testbench.sentences.phrases import paragraph

STEADY_ORDER_FRACTION = 0.02
"""Orders within this fraction of each other are steady. A lower-order term moves them slowly."""
MIN_GRID_RATIO = 1.1
"""A smaller ratio between the two finest grids draws a warning."""

GridClaim = OrderClaim | MeasureOnly | None


def extrapolate(
    quantity: str, h: Floats, values: Floats, rounding: Floats, claim: GridClaim
) -> Extrapolation:
    """Judge a quantity on two grids or more. Each value may be off by its `rounding`."""
    if len(h) < MIN_RUNS:
        return _assume_order(quantity, h, values, rounding, claim)
    verdict = classify(h[:3], values[:3])
    if verdict == "monotone":
        return _extrapolate_monotone(quantity, h, values, rounding, claim)

    claimed = claim.order if isinstance(claim, OrderClaim) else None
    evidence = _explain_non_monotone(verdict, h, values, rounding, has_claim=bool(claimed))
    judgement = decide([], claim, [evidence])
    scatters = judgement.reason == "unsteady-order" and len(h) > MIN_RUNS
    band = bands.envelope(h, values, claimed) if scatters else None
    about_band = grid_sentences.band_from_scatter(values[0], band) if band else None
    return Extrapolation(
        quantity,
        verdict,
        gci=_relative_band(band, values[0]),
        message=paragraph([evidence.message, about_band, ask_for_run(judgement, "h")]),
        h=h.tolist(),
        values=values.tolist(),
        next_run=judgement.next_run,
        uncertainty=band,
        reason=judgement.reason,
    )


def _assume_order(
    quantity: str, h: Floats, values: Floats, rounding: Floats, claim: GridClaim
) -> Extrapolation:
    """Return the band of two grids, which show no order, from the order that is claimed."""
    obstacle = Obstacle("too-few-runs", grid_sentences.order_assumed(), next_run=next_finer(h))
    judgement = decide([], claim, [obstacle])
    sentences = [obstacle.message]
    order = band = limit = None
    if isinstance(claim, OrderClaim):
        order = claim.order
        correction = bands.remaining_error(h, values, order)
        limit = float(values[0] + correction)
        band = CAUTIOUS_SAFETY_FACTOR * abs(correction) or float(rounding[0])
        sentences.append(grid_sentences.band_for_assumed_order(values[0], band, order))
    return Extrapolation(
        quantity,
        "unresolved",
        extrapolated=limit,
        gci=_relative_band(band, values[0]),
        message=paragraph([*sentences, ask_for_run(judgement, "h")]),
        h=h.tolist(),
        values=values.tolist(),
        used=len(h),
        next_run=judgement.next_run,
        uncertainty=band,
        band_order=order,
        safety_factor=CAUTIOUS_SAFETY_FACTOR,
        reason=judgement.reason,
    )


def _extrapolate_monotone(
    quantity: str, h: Floats, values: Floats, rounding: Floats, claim: GridClaim
) -> Extrapolation:
    """Return the order, the limit and the band of a quantity whose finest three values converge."""
    claimed = claim.order if isinstance(claim, OrderClaim) else None
    finest = values[0]
    orders = local_orders(h, values)
    used = len(orders) + 2
    judgement = judge_local_orders(claim, h, orders)

    correction = bands.remaining_error(h, values, orders[0])
    finest_three = PowerLaw(orders[0], finest + correction, scatter=0.0)
    fit = finest_three if used == 3 else fit_power_law(h[:used], values[:used], orders[0])

    is_steady = (
        used > 3
        and np.ptp(orders) <= STEADY_ORDER_FRACTION * orders[0]
        and judgement.outcome != "undecided"
    )
    safety_factor = SAFETY_FACTOR if len(h) == 3 or is_steady else CAUTIOUS_SAFETY_FACTOR
    confirmed = bands.orders_agree(orders, len(h))
    band_order = bands.order_for_band(orders[0], claimed, confirmed)
    error = max(abs(finest - fit.limit), abs(bands.remaining_error(h, values, band_order)))
    fitted_band = safety_factor * error + fit.scatter
    band: float | None = fitted_band
    if fitted_band and len(h) > MIN_RUNS and not confirmed:
        envelope = bands.envelope(h, values, claimed)
        band = max(fitted_band, envelope) if envelope else None

    if not is_steady and _order_drifts(orders):
        # The coarser grids would only bias the order.
        fit = finest_three
        sentences = [grid_sentences.order_from_finest_three(fit.order)]
    else:
        sentences = [grid_sentences.order_from_grids(fit.order, used)]
    if band is None:
        sentences.append(grid_sentences.no_band())
    elif band > fitted_band:
        sentences.append(grid_sentences.band_from_scatter(finest, band))
    else:
        sentences.append(grid_sentences.band(finest, band))
    if band_order < orders[0]:
        sentences.append(grid_sentences.order_not_trusted(band_order))
    if used < len(h):
        sentences.append(grid_sentences.coarsest_left_out(len(h) - used))
    if safety_factor == CAUTIOUS_SAFETY_FACTOR:
        sentences.append(grid_sentences.order_not_steady(orders[::-1], safety_factor))
    if used > 3 and finest:
        celik_gci_percent = 100 * SAFETY_FACTOR * abs(correction / finest)
        sentences.append(grid_sentences.finest_three_alone(orders[0], celik_gci_percent))
    if abs(fit.limit) < abs(finest) / 2:
        sentences.append(grid_sentences.may_tend_to_zero())
    sentences.append(describe_judgement(judgement, claimed))
    sentences += _warnings(fit.order, len(h), h[:3], values[:3], rounding[:3])
    return Extrapolation(
        quantity,
        "monotone",
        order=fit.order,
        extrapolated=float(fit.limit),
        gci=_relative_band(band, finest),
        message=paragraph(sentences),
        h=h.tolist(),
        values=values.tolist(),
        used=used,
        next_run=judgement.next_run,
        uncertainty=None if band is None else float(band),
        band_order=min(band_order, fit.order),
        safety_factor=safety_factor,
        reason=judgement.reason,
    )


def order_of_errors(quantity: str, table: ErrorTable, claim: GridClaim) -> Extrapolation:
    """Judge a column of errors. They tend to 0, so they give the order with no extrapolation."""
    samples = table.samples()
    if len(samples) >= MIN_RUNS or isinstance(claim, MeasureOnly):
        applied_claim: GridClaim | TwoRunsSuffice = claim
    else:
        applied_claim = TwoRunsSuffice(claim)
    obstacles = table.obstacles(decide(samples, applied_claim))
    judgement = decide(samples, applied_claim, obstacles)
    rates = judgement.rates

    sentences = [with_next_run(judgement, "h")]
    if judgement.more_samples and not judgement.passed:
        sentences.append(order_sentences.samples_needed(judgement.more_samples))
    if rates and judgement.passed:
        sentences.append(grid_sentences.pairwise_slopes(rates))
    at_floor = [level for level in judgement.levels if not level.trusted]
    if rates and at_floor:
        sentences.append(grid_sentences.finest_left_out(len(at_floor), at_floor[0].reason))
    if table.plateau and not judgement.passed:
        sentences.append(grid_sentences.errors_level_off(table.plateau))

    verdict = _classify_errors(judgement)
    order = judgement.order
    used = sum(level.used for level in judgement.levels)
    if judgement.reason == "other-floor":
        # The order is that of the rows above the plateau.
        cutoff = FLOOR_MARGIN * (table.plateau or 0)
        above_plateau = [sample for sample in samples if sample.error > cutoff]
        measurement = decide(above_plateau, MeasureOnly())
        verdict = "monotone"
        order, rates = measurement.order, measurement.rates
        used = len(above_plateau)
    is_rough = order is not None and (judgement.uncertainty or 0) > order_tolerance(order)
    if order is None or (is_rough and table.stderr is None):
        order, used = (rates[-1], 2) if rates else (None, 0)
    return Extrapolation(
        quantity,
        verdict,
        order if verdict == "monotone" else None,
        message=paragraph(sentences),
        h=table.h[::-1].tolist(),
        values=table.errors[::-1].tolist(),
        used=used,
        floor=table.plateau,
        next_run=judgement.next_run,
        reason=judgement.reason,
    )


def _classify_errors(judgement: Judgement) -> GridVerdict:
    """Return how a column of errors behaves, from its last two rates."""
    rates = judgement.rates
    if not rates or abs(rates[-1]) < MAX_STALLED_RATE or judgement.verdict == "stalled":
        return "flat"
    if min(rates[-2:]) < 0:
        return "diverging" if rates[-1] < 0 else "oscillatory"
    return "monotone"


def _relative_band(band: float | None, finest: float) -> float | None:
    return float(band / abs(finest)) if band and finest else None


def _order_drifts(orders: Sequence[float]) -> bool:
    """Return whether the order moves one way at an even pace. Scatter would grow on finer grids."""
    if len(orders) < 3:
        return False
    fine_change, coarse_change = np.diff(orders[:3])
    return fine_change * coarse_change > 0 and abs(fine_change) < 3 * abs(coarse_change)


def judge_local_orders(
    claim: GridClaim,
    h: Floats,
    orders: list[float],
    stderr: Sequence[float] = (),
    obstacles: Sequence[Obstacle] = (),
) -> Judgement:
    """Judge the orders of successive triples of grids by the same rule as any other rates.

    They are the rates of the errors that the changes imply, on all grids but the coarsest.
    `stderr` is the scatter of each change, as a fraction of it.
    """
    log_error_ratios = orders * np.diff(np.log(h[: len(orders) + 1]))
    errors = np.exp(np.cumsum([0, *log_error_ratios]))
    rows = zip(h.tolist(), errors.tolist(), stderr or [0.0] * len(h), strict=False)
    samples = [
        Sample(Level(size, error), stderr=scatter, saturates=False) for size, error, scatter in rows
    ]
    coarser_scatter = len(orders) == 1 and len(h) > MIN_RUNS + 1
    if coarser_scatter and not isinstance(claim, MeasureOnly):
        message = grid_sentences.coarser_grids_scatter()
        obstacle = Obstacle("unsteady-order", message, next_run=next_finer(h))
        return decide(samples, None, [obstacle])
    if isinstance(claim, OrderClaim):
        return decide(samples, TwoRunsSuffice(claim), obstacles)
    return decide(samples, MeasureOnly())


def describe_judgement(judgement: Judgement, claimed: float | None) -> str:
    """Say how the order compares with the claim. With no claim, only say if it is undecided."""
    if claimed is None:
        return with_next_run(judgement, "h") if judgement.outcome == "undecided" else ""
    if judgement.reason == "as-claimed":
        return grid_sentences.as_claimed(claimed)
    if judgement.outcome == "undecided":
        return paragraph([grid_sentences.far_from_claim(claimed), ask_for_run(judgement, "h")])
    if judgement.passed:
        return grid_sentences.above_claim(claimed)
    return grid_sentences.below_claim(claimed)


def _warnings(order: float, grids: int, h: Floats, values: Floats, rounding: Floats) -> list[str]:
    """Return any reasons to distrust an order, given the three finest grids."""
    warnings = []
    if not bands.MIN_PLAUSIBLE_ORDER <= order <= bands.MAX_PLAUSIBLE_ORDER:
        warnings.append(grid_sentences.implausible_order())
    if grids == MIN_RUNS:
        warnings.append(grid_sentences.only_three_grids())
    if h[1] / h[0] < MIN_GRID_RATIO:
        warnings.append(grid_sentences.grids_too_close())
    extremes = [values + rounding * signs for signs in product((-1, 1), repeat=3)]
    orders = [observed_order(h, moved) for moved in extremes if classify(h, moved) == "monotone"]
    if len(orders) < len(extremes):
        warnings.append(grid_sentences.too_few_digits_for_order())
    elif np.ptp(orders) > 2 * ORDER_TOLERANCE:
        warnings.append(grid_sentences.orders_allowed_by_digits(min(orders), max(orders)))
    return warnings


def _explain_non_monotone(
    verdict: GridVerdict, h: Floats, values: Floats, rounding: Floats, has_claim: bool
) -> Obstacle | Defect:
    """Return why values have no order. Only steady divergence against a claim is a defect."""
    coarser_grid = 2 * float(h[-1])
    if verdict == "flat":
        return Obstacle("too-few-digits", grid_sentences.flat(), next_run=coarser_grid)
    fine_change, coarse_change = -np.diff(values[:3])
    if verdict == "oscillatory":
        message = grid_sentences.oscillatory(coarse_change, fine_change, np.ptp(values[:3]))
    else:
        message = grid_sentences.diverging(coarse_change, fine_change)

    if min(abs(fine_change), abs(coarse_change)) <= 2.5 * rounding[:3].max():
        message = paragraph([message, grid_sentences.changes_within_rounding()])
        return Obstacle("too-few-digits", message)
    if max(abs(fine_change), abs(coarse_change)) <= round_off(int(h[-1] / h[0])) * abs(values[0]):
        message = paragraph([message, grid_sentences.changes_are_round_off()])
        return Obstacle("round-off", message, next_run=coarser_grid)
    if verdict == "diverging" and (len(h) == 3 or classify(h[1:4], values[1:4]) == "diverging"):
        message = paragraph([message, grid_sentences.add_finer_grids()])
        if has_claim:
            return Defect("does-not-settle", message)
    return Obstacle("unsteady-order", message, next_run=next_finer(h))


def next_finer(h: Floats) -> float:
    """Return the size of a grid that is finer than the finest by the same ratio again."""
    return float(h[0] ** 2 / h[1])
