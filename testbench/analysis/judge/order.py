"""Reads a ladder of errors against a claim on its order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from testbench.analysis.floor import ROUND_OFF_MARGIN, SINGLE_ROUND_OFF_MARGIN
from testbench.analysis.judge import thresholds
from testbench.analysis.judge.rates import Rates
from testbench.analysis.judge.sampled import read_sampled
from testbench.analysis.judge.samples import finest_usable, mark_levels, read_without_fit
from testbench.analysis.judge.thresholds import MAX_STALLED_RATE, MIN_RUNS, order_tolerance
from testbench.contracts import (
    ROUND_OFF,
    SINGLE_PRECISION_FLOOR,
    FallingError,
    Judgement,
    OrderClaim,
    Sample,
)
from testbench.results.findings import OUTCOMES, Reason, Why
from testbench.results.records import OrderVerdict
from testbench.sentences import order as order_sentences
from testbench.sentences.phrases import paragraph

_VERDICT_BY_REASON: dict[Reason, OrderVerdict] = {
    "as-claimed": "confirmed",
    "above-claim": "higher",
    "unclaimed": "observed",
    "error-falls": "converges",
    "below-claim": "lower",
    "order-drops": "lower",
    "no-single-order": "erratic",
    "error-stalls": "stalled",
    "error-grows": "diverged",
    "unsteady-order": "erratic",
    "not-asymptotic": "unresolved",
    "leaving-claim": "unresolved",
    "far-from-claim": "unresolved",
    "too-few-runs": "unresolved",
}
_VERDICTS_WITH_ORDER = ("confirmed", "higher", "observed", "lower", "stalled", "diverged")


@dataclass(frozen=True)
class TwoRunsSuffice:
    """A claim on a table with a single rate, as the grid convergence index has for three grids.

    One rate can confirm the claim, but can't refute it.
    """

    claim: OrderClaim | None


def read_order(
    samples: Sequence[Sample],
    claim: OrderClaim | FallingError | None,
    min_runs: int = MIN_RUNS,
) -> Judgement:
    """Judge a ladder's errors, allowing for an uncertain floor, stiffness and a factor of log h."""
    samples = sorted(samples, key=lambda sample: -sample.level.h)
    judgement = _read_rates(samples, claim, min_runs)
    if not _falls_steadily(judgement) and (floored := _raise_to_possible_floor(samples)):
        samples = floored
        judgement = _read_rates(samples, claim, min_runs)
    if not isinstance(claim, OrderClaim):
        return judgement
    if not judgement.passed and (reduced := _allow_for_stiffness(samples, claim, judgement)):
        return reduced
    if not judgement.passed and claim.log_scale:
        judgement = _allow_for_logarithm(samples, claim, judgement)
    message = paragraph([judgement.message, claim.note])
    return replace(judgement, message=message, expected_order=claim.order, claimed_by=claim.by)


def _read_rates(
    samples: Sequence[Sample], claim: OrderClaim | FallingError | None, min_runs: int
) -> Judgement:
    """Judge samples, coarsest first, by the rates between the finest usable ones."""
    claimed = claim.order if isinstance(claim, OrderClaim) else None
    if len(samples) >= MIN_RUNS and all(sample.sampled for sample in samples):
        return read_sampled(samples, claimed)
    usable = finest_usable(samples)
    if len(usable) < min_runs:
        return read_without_fit(samples, has_claim=claim is not None)
    rates = _rates_between(samples, usable)
    if claimed:
        reason = rates.read_claim(claimed)
    elif claim:
        reason = rates.read_falling_error()
    else:
        reason = rates.read_unclaimed()

    fit = rates.fit(claimed or rates.last)
    verdict = _VERDICT_BY_REASON[reason]
    message = order_sentences.from_rates(
        reason,
        order=fit.order,
        uncertainty=fit.uncertainty,
        runs=fit.runs,
        rates=rates.values.tolist(),
        claimed=claimed or 1,
    )
    has_order = verdict in _VERDICTS_WITH_ORDER
    if reason == "error-falls":
        has_order = rates.read_unclaimed() == "unclaimed"
        if has_order:
            about_order = order_sentences.measured_order(fit.order, fit.uncertainty)
        else:
            about_order = order_sentences.no_settled_order()
        message = paragraph([message, about_order])
    pre_asymptotic = Why("not-asymptotic", order_sentences.before_asymptotic_range())
    judgement = Judgement(
        verdict=verdict,
        reason=reason,
        message=message,
        levels=mark_levels(samples, usable[-fit.runs :], pre_asymptotic),
        rates=rates.values.tolist(),
    )
    if not has_order:
        return judgement
    settled = _rests_at_order(rates, round(fit.order), judgement.passed)
    return replace(judgement, order=fit.order, uncertainty=fit.uncertainty, settled=settled)


def _rates_between(samples: Sequence[Sample], usable: Sequence[int]) -> Rates:
    """Return the rates between the samples at the `usable` indices."""
    rows = [samples[i] for i in usable]
    log_h, log_errors = np.log([(row.level.h, row.error) for row in rows]).T
    stderr = [math.hypot(row.stderr, _floor_contribution(row) / row.error) for row in rows]
    finest = samples[-1]
    if finest.floored_by == ROUND_OFF:
        highest_floor = thresholds.MAX_AMPLIFIED_ROUND_OFF
    else:
        highest_floor = thresholds.MAX_EXACT_ERROR
    reaches_floor = finest.at_floor and finest.floor <= highest_floor
    return Rates(log_h, log_errors, np.array(stderr), reaches_floor)


def _floor_contribution(sample: Sample) -> float:
    """Return about how much the cause of a sample's floor has added to its error."""
    margins = {ROUND_OFF: ROUND_OFF_MARGIN, SINGLE_PRECISION_FLOOR: SINGLE_ROUND_OFF_MARGIN}
    return sample.floor / margins.get(sample.floored_by, thresholds.FLOOR_MARGIN)


def _rests_at_order(rates: Rates, order: int, passed: bool) -> bool:
    """Return whether the last rate is at a whole order, and is not leaving it.

    After a failure the rate must be nearer still.
    """
    previous_gap, last_gap = abs(rates.previous - order), abs(rates.last - order)
    if passed:
        tolerance = thresholds.SETTLED_ORDER_TOLERANCE * max(1, order / 2)
    else:
        tolerance = thresholds.SETTLED_ORDER_TOLERANCE / 3
    # Where rates scatter, one of them alone may be whole by chance.
    by_chance = rates.stderr[-1] > tolerance and previous_gap > order_tolerance(order)
    allowed_gap = min(tolerance, max(previous_gap, thresholds.MAX_RESTING_CHANGE))
    return last_gap <= allowed_gap and not by_chance


def _falls_steadily(judgement: Judgement) -> bool:
    """Return whether the last three rates are positive and agree.

    Round-off never falls steadily, so such errors are real however small they are.
    """
    recent = judgement.rates[-3:]
    if not recent or min(recent) < MAX_STALLED_RATE:
        return False
    return judgement.outcome != "undecided" and np.ptp(recent) <= order_tolerance(recent[-1])


def _raise_to_possible_floor(samples: Sequence[Sample]) -> list[Sample] | None:
    """Put every sample at its floor, from the first whose error may be at one.

    Returns None if no error lies between its certain floor and its possible one.
    """
    doubtful = [
        i
        for i, sample in enumerate(samples)
        if sample.floor < sample.error <= sample.possible_floor
    ]
    if not doubtful:
        return None
    raised = [replace(sample, floor=max(sample.floor, sample.possible_floor)) for sample in samples]
    coarser, finer = raised[: doubtful[0]], raised[doubtful[0] :]
    return coarser + [replace(sample, floor=max(sample.floor, sample.error)) for sample in finer]


def _allow_for_logarithm(
    samples: Sequence[Sample], claim: OrderClaim, judgement: Judgement
) -> Judgement:
    """Judge the errors again as h^p·log(log_scale/h).

    Rates that the logarithm explains do not fail, and they pass if there are enough to show it.
    """
    usable = finest_usable(samples)
    if len(usable) < MIN_RUNS or samples[usable[0]].level.h >= claim.log_scale:
        return judgement
    rates = _rates_between(samples, usable)
    log_factors = np.log(math.log(claim.log_scale) - rates.log_h)
    without_logarithm = replace(rates, log_errors=rates.log_errors - log_factors)
    if OUTCOMES[without_logarithm.read_claim(claim.order)] != "pass":
        return judgement
    message = order_sentences.fits_with_logarithm(judgement.rates, claim.order)
    if len(usable) >= thresholds.MIN_LOGARITHM_RUNS:
        fit = rates.fit(claim.order)
        judgement = replace(judgement, order=fit.order, uncertainty=fit.uncertainty)
        return replace(judgement, verdict="confirmed", reason="as-claimed", message=message)
    if judgement.outcome == "undecided":
        return judgement
    message = paragraph([message, order_sentences.too_few_runs_for_logarithm()])
    return replace(
        judgement, verdict="unresolved", reason="not-asymptotic", message=message, order=None
    )


def _allow_for_stiffness(
    samples: Sequence[Sample], claim: OrderClaim, judgement: Judgement
) -> Judgement | None:
    """Return a pass at a reduced order, or None if stiffness explains nothing.

    At stiff steps, theory allows any whole order down to the stage order.
    """
    used_steps = [level.h for level in judgement.levels if level.used]
    if not used_steps or used_steps[-1] <= claim.stiff_from:
        return None
    note = order_sentences.reduced_by_stiffness(claim.order, claim.stage_order)
    for order in range(max(1, claim.stage_order), math.ceil(claim.order)):
        reduced = read_order(samples, OrderClaim(order, "theory", note))
        if reduced.reason == "as-claimed":
            return reduced
    return None
