"""Reads a single value, such as the error of one run, against a bound."""

import math
from dataclasses import replace

from testbench.analysis.judge.thresholds import FLOOR_MARGIN
from testbench.contracts import (
    BEYOND_REFERENCE,
    MODEL_PRECISION_FLOOR,
    ROUND_OFF,
    Bound,
    Judgement,
    Sample,
)
from testbench.results.findings import Reason, Why
from testbench.results.records import OrderVerdict
from testbench.sentences import bounds as bound_sentences


def read_bound(sample: Sample, bound: Bound) -> Judgement:
    """Judge the value of one sample, and keep the sample as the judgement's only level."""
    level = replace(sample.level, floor=sample.floor, trusted=not sample.at_floor, used=True)
    if sample.unusable or not math.isfinite(sample.error):
        code, cause = sample.unusable or Why("run-failed", bound_sentences.value_not_finite())
        level = replace(level, error=None, used=False, code=code, reason=cause)
        verdict, reason, message = _read_unusable(code, cause, bound)
    else:
        verdict, reason, message = _read_value(sample, bound)
    return Judgement(verdict=verdict, reason=reason, message=message, levels=[level])


def _read_unusable(reason: Reason, cause: str, bound: Bound) -> tuple[OrderVerdict, Reason, str]:
    """Judge a sample that has no value. A failed run misses any limit."""
    if bound.limit and reason == "run-failed":
        return "diverged", "misses-target", bound_sentences.unbounded(bound.quantity, cause)
    return "unresolved", reason, bound_sentences.unmeasurable(bound.quantity, cause)


def _read_value(sample: Sample, bound: Bound) -> tuple[OrderVerdict, Reason, str]:
    """Judge a finite value. An upper limit must be cleared by more than the value's uncertainty."""
    value, limit = sample.error, bound.limit
    floor_reason, floor_cause = sample.floored_by
    if limit is None:
        cause = floor_cause if sample.at_floor and sample.floor else None
        return "observed", "unclaimed", bound_sentences.measured(bound.quantity, value, cause)

    if bound.at_least:
        meets = value >= limit
        misses = not meets
    else:
        uncertainty = sample.floor / FLOOR_MARGIN
        # What printing rounded off is already part of the error, so it is not added again.
        can_hide_error = sample.floored_by in (ROUND_OFF, BEYOND_REFERENCE, MODEL_PRECISION_FLOOR)
        largest_possible = value + uncertainty if can_hide_error else value
        meets = largest_possible <= limit
        misses = value - uncertainty > limit
    if misses:
        message = bound_sentences.misses_target(bound.quantity, value, limit, bound.at_least)
        return "outside", "misses-target", message
    if meets:
        message = bound_sentences.meets_target(bound.quantity, value, limit, bound.at_least)
        return "within", "meets-target", message
    message = bound_sentences.too_close_to_tell(bound.quantity, value, limit, floor_cause)
    return "unresolved", floor_reason, message
