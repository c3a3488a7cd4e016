"""Which samples of a ladder can be used, and the judgement when too few can."""

import math
from collections.abc import Sequence
from dataclasses import replace

from testbench.analysis.judge.thresholds import (
    MAX_EXACT_ERROR,
    MAX_EXACT_ERROR_WITH_DIFFERENCES,
    MAX_USABLE_ERROR,
    MIN_REFINEMENT_RATIO,
    MIN_RUNS,
)
from testbench.contracts import FINITE_DIFFERENCE_FLOOR, Judgement, Sample
from testbench.results.exhibits import finite
from testbench.results.findings import Reason, Why
from testbench.results.records import Level, OrderVerdict
from testbench.sentences import order as order_sentences


def why_excluded(sample: Sample) -> Why | None:
    """Return why a sample says nothing about order, or None if it is usable."""
    if sample.unusable or sample.at_floor:
        return sample.unusable or sample.floored_by
    if not math.isfinite(sample.error):
        return Why("run-failed", order_sentences.error_not_finite())
    if sample.saturates and sample.error > MAX_USABLE_ERROR:
        return Why("too-coarse", order_sentences.error_as_large_as_solution())
    return None


def finest_usable(samples: Sequence[Sample]) -> list[int]:
    """Return the indices of the last unbroken row of usable samples.

    Only samples at the floor may come after that row. If any other does, the row is empty.
    """
    end = len(samples)
    while end and samples[end - 1].at_floor:
        end -= 1
    start = end
    while start and not why_excluded(samples[start - 1]):
        start -= 1
    return list(range(start, end))


def mark_levels(samples: Sequence[Sample], used: Sequence[int], why_unused: Why) -> list[Level]:
    """Return the samples as they are stored: each is marked as used, or has the reason why not.

    `why_unused` is the reason for a sample that is usable, but is not among the `used` indices.
    """
    levels = []
    for i, sample in enumerate(samples):
        level = replace(
            sample.level,
            error=finite(sample.error),
            floor=finite(sample.floor),
            trusted=not sample.at_floor,
        )
        if i in used:
            levels.append(replace(level, used=True, code=None, reason=""))
        else:
            code, cause = why_excluded(sample) or why_unused
            levels.append(replace(level, used=False, code=code, reason=cause))
    return levels


def next_run(levels: Sequence[Level], refinement: float = 2) -> float | None:
    """Return the h of the run that would add most to these, which are coarsest first.

    That is a finer run, unless the finest is at the floor. Then it is a coarser run if the others
    are all usable, and otherwise one between those that are.
    """
    if not levels:
        return None
    if levels[-1].trusted:
        # A ladder with a ratio under 2 keeps it, so that a grid has a whole number of cells.
        ratio = levels[-2].h / levels[-1].h if len(levels) > 1 else refinement
        if not MIN_REFINEMENT_RATIO <= ratio < refinement:
            ratio = refinement
        return levels[-1].h / ratio
    above_floor = [level for level in levels if level.trusted]
    if len(above_floor) < MIN_RUNS and all(level.code == "too-few-runs" for level in above_floor):
        return refinement * levels[0].h
    first_at_floor = next(level for level in levels if level.h < above_floor[-1].h)
    neighbour = above_floor[-2] if len(above_floor) >= MIN_RUNS else first_at_floor
    return math.sqrt(above_floor[-1].h * neighbour.h)


def read_without_fit(samples: Sequence[Sample], has_claim: bool) -> Judgement:
    """Judge samples, coarsest first, of which too few are usable for a fit."""
    verdict, reason, message = _explain_lack_of_fit(samples, has_claim)
    levels = mark_levels(samples, [], Why("too-few-runs", order_sentences.too_few_to_fit()))
    return Judgement(
        verdict=verdict, reason=reason, message=message, levels=levels, settled=verdict == "exact"
    )


def _explain_lack_of_fit(
    samples: Sequence[Sample], has_claim: bool
) -> tuple[OrderVerdict, Reason, str]:
    """Return the verdict, reason and message, mostly from why the finest run is unusable."""
    excluded = why_excluded(samples[-1]) if samples else None
    if len(samples) < MIN_RUNS:
        cause = excluded.message if excluded else None
        message = order_sentences.too_few_runs(len(samples), MIN_RUNS, cause)
        return "unresolved", "too-few-runs", message

    usable = len(finest_usable(samples))
    if excluded:
        reason, cause = excluded
        errors = [sample.error for sample in samples]
        if all(sample.at_floor for sample in samples):
            if _is_too_high_for_exact(samples, excluded):
                return "unresolved", reason, order_sentences.all_at_floor(cause)
            message = order_sentences.exact(max(errors))
            return "exact", "exact" if has_claim else "unclaimed", message
        if not math.isfinite(errors[-1]):
            return "diverged", "error-grows", order_sentences.no_finite_error(cause)
        if reason == "too-coarse":
            if errors[-1] > 2 * errors[-2] > 4 * errors[-3]:
                return "diverged", "error-grows", order_sentences.error_grows(errors[-1])
            return "unresolved", reason, order_sentences.too_coarse(cause, errors[-1])
        if samples[-1].at_floor and not usable:
            return "unresolved", reason, order_sentences.first_usable_at_floor(cause)

    # There is one cause for each reason, without the details that follow its colon.
    exclusions = filter(None, map(why_excluded, samples))
    causes = {code: text.partition(":")[0] for code, text in exclusions}
    message = order_sentences.too_few_usable_runs(usable, MIN_RUNS, causes.values())
    return "unresolved", excluded.reason if excluded else "too-few-runs", message


def _is_too_high_for_exact(samples: Sequence[Sample], floored_by: Why) -> bool:
    """Return whether errors at their floor, or the digits that hide them, exceed round-off."""
    errors = [sample.error for sample in samples]
    printing_floors = [
        sample.floor for sample in samples if sample.floored_by.reason == "too-few-digits"
    ]
    allowed = (
        MAX_EXACT_ERROR_WITH_DIFFERENCES
        if floored_by == FINITE_DIFFERENCE_FLOOR
        else MAX_EXACT_ERROR
    )
    return max(errors + printing_floors) > allowed
