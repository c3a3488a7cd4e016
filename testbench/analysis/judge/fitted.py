"""Reads the errors of a discontinuous solution, whose order is fitted over all the grids.

The rate between two grids means little there, since the error depends on where each jump falls in
its cell. A sample's `possible_floor` is the error that this alone can make, and no error counts as
less. Its `stderr` is the scatter that this causes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from testbench.analysis.judge.rates import Fit
from testbench.analysis.judge.samples import finest_usable, mark_levels, read_without_fit
from testbench.analysis.judge.thresholds import (
    LIKELY_SIGMAS,
    MAX_STALLED_RATE,
    MIN_RUNS,
    REMAINING_CHANGE_SAFETY,
)
from testbench.contracts import Judgement, MeasureOnly, OrderClaim, Sample
from testbench.results.findings import Reason, Why
from testbench.results.records import OrderVerdict
from testbench.sentences import order as order_sentences
from testbench.sentences import shocks as shock_sentences
from testbench.sentences.phrases import paragraph

FITTED_ORDER_TOLERANCE = 0.1
"""A fit this near a claim meets it. Orders at jumps, such as 1/2 and 2/3, are close together."""
MAX_SETTLED_CHANGE = 0.03
"""A fit that changes by more than this from one grid to the next has not settled."""
MAX_LIMIT_FRACTION = 0.4
"""Errors that extrapolate to more than this fraction of the finest hold a constant. A contact that
takes over from a shock also lowers the rates, but by less."""
MIN_CLEAN_CELLS = 4
"""An error of this many times a jump's half cell scatters little enough to be extrapolated."""

_VERDICT_BY_REASON: dict[Reason, OrderVerdict] = {
    "as-claimed": "confirmed",
    "unclaimed": "observed",
    "below-claim": "lower",
    "error-stalls": "stalled",
    "error-grows": "diverged",
    "not-asymptotic": "unresolved",
}


@dataclass(frozen=True)
class FittedOrder(OrderClaim):
    """The claim that a line through the errors of all the grids has at least this slope."""


@dataclass(frozen=True)
class FitOnly(MeasureOnly):
    """The request to fit that line, and to judge nothing."""


def read_fitted(samples: Sequence[Sample], claim: FittedOrder | FitOnly) -> Judgement:
    """Judge a ladder by the line through all its errors, and the one through the finest three."""
    samples = sorted(samples, key=lambda sample: -sample.level.h)
    judgement = _read_lines(samples, claim.order if isinstance(claim, FittedOrder) else None)
    if isinstance(claim, FitOnly):
        return replace(judgement, reason="unclaimed")
    message = paragraph([judgement.message, claim.note])
    return replace(judgement, message=message, expected_order=claim.order, claimed_by=claim.by)


def _read_lines(samples: Sequence[Sample], claimed: float | None) -> Judgement:
    counted = list(samples)
    if not all(sample.at_floor for sample in samples):
        counted = [_at_least_a_cell(sample) for sample in samples]
    usable = finest_usable(counted)
    if len(usable) < MIN_RUNS:
        return read_without_fit(samples, has_claim=claimed is not None)
    rows = [counted[i] for i in usable]
    overall, finest = _line(rows), _line(rows[-MIN_RUNS:])
    log_h, log_errors = np.log([(row.level.h, row.error) for row in rows]).T
    rates = (np.diff(log_errors) / np.diff(log_h)).tolist()
    earlier = _line(rows[-MIN_RUNS - 1 : -1])
    reason = _read_claim(overall, earlier, finest, rates[-1], claimed) if claimed else "unclaimed"
    if reason == "as-claimed" and (_levels_off(rows, rates) or _drops_below(rows, claimed or 0)):
        reason = "not-asymptotic"
    was_raised = any(samples[i].error < counted[i].error for i in usable)
    message = shock_sentences.fitted_order(
        reason, overall.order, overall.runs, finest.order, claimed, was_raised
    )
    unused = Why("not-asymptotic", order_sentences.before_asymptotic_range())
    has_order = reason != "not-asymptotic"
    return Judgement(
        verdict=_VERDICT_BY_REASON[reason],
        reason=reason,
        message=message,
        levels=mark_levels(samples, usable, unused),
        rates=rates,
        order=overall.order if has_order else None,
        uncertainty=overall.uncertainty + abs(finest.order - overall.order) if has_order else None,
        settled=has_order,
    )


def _at_least_a_cell(sample: Sample) -> Sample:
    if sample.unusable or not sample.error < sample.possible_floor:
        return sample
    return replace(sample, level=replace(sample.level, error=sample.possible_floor))


def _levels_off(samples: Sequence[Sample], rates: Sequence[float]) -> bool:
    """Return whether the rates keep dropping, as a constant in the error would make them.

    Aitken's extrapolation of the last three errors gives that constant.
    """
    if len(rates) < MIN_RUNS or samples[-1].error < MIN_CLEAN_CELLS * samples[-1].possible_floor:
        return False
    first, second, third = (sample.error for sample in samples[-MIN_RUNS:])
    keeps_dropping = (np.diff(rates[-MIN_RUNS:]) < -MAX_SETTLED_CHANGE).all()
    if not (keeps_dropping and first - second > second - third > 0):
        return False
    limit = third - (second - third) ** 2 / (first - 2 * second + third)
    return limit > MAX_LIMIT_FRACTION * third


def _drops_below(samples: Sequence[Sample], claim: float) -> bool:
    """Return whether three grids, which have only one line, end on a rate that leaves the claim."""
    if len(samples) > MIN_RUNS:
        return False
    first, last = _line(samples[:-1]), _line(samples[1:])
    falls_short = last.order + last.uncertainty < claim - FITTED_ORDER_TOLERANCE * min(1, 2 * claim)
    return falls_short and last.order < first.order - MAX_SETTLED_CHANGE


def _line(samples: Sequence[Sample]) -> Fit:
    """Return the least-squares line, with what the samples' scatter may do to its slope."""
    log_h, log_errors = np.log([(sample.level.h, sample.error) for sample in samples]).T
    offsets = log_h - log_h.mean()
    influence = offsets / (offsets @ offsets)
    scatter = math.hypot(*(influence * [sample.stderr for sample in samples]))
    return Fit(float(influence @ log_errors), LIKELY_SIGMAS * scatter, len(samples))


def _read_claim(overall: Fit, earlier: Fit, finest: Fit, last_rate: float, claim: float) -> Reason:
    """Return what three lines say of a claim. `earlier` ends one grid before `finest` does."""

    def reaches(line: Fit) -> bool:
        lowest = claim - FITTED_ORDER_TOLERANCE * min(1, 2 * claim) - line.uncertainty
        return line.order >= max(lowest, claim / 2)

    # Coarse grids on which the waves still overlap pull the whole line down.
    has_arrived = overall.runs > MIN_RUNS + 1 and reaches(earlier)
    is_leaving = finest.order + finest.uncertainty < min(claim, earlier.order - MAX_SETTLED_CHANGE)
    if reaches(finest) and (reaches(overall) or has_arrived) and not is_leaving:
        return "as-claimed"
    rise = max(finest.order - earlier.order, last_rate - finest.order - finest.uncertainty)
    highest = replace(finest, order=finest.order + REMAINING_CHANGE_SAFETY * rise)
    if reaches(finest) or (rise > MAX_SETTLED_CHANGE and reaches(highest)):
        return "not-asymptotic"
    if finest.order + finest.uncertainty < min(MAX_STALLED_RATE, claim / 2):
        return "error-grows" if finest.order < -MAX_STALLED_RATE else "error-stalls"
    return "not-asymptotic" if reaches(overall) else "below-claim"
