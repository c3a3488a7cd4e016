"""Reading a single value, such as the error of one run, against a bound."""

import math
from dataclasses import replace

from testbench.analysis.judge.thresholds import FLOOR_MARGIN
from testbench.contracts import BEYOND_REFERENCE, ROUND_OFF, Bound, Judgement, Sample
from testbench.results.findings import Reason
from testbench.results.records import OrderVerdict


def read_bound(sample: Sample, bound: Bound) -> Judgement:
    value, doubt, cause = sample.error, sample.floor / FLOOR_MARGIN, sample.floored_by
    level = replace(sample.level, floor=sample.floor, trusted=not sample.at_floor, used=True)
    limit, name = bound.limit, bound.quantity or "Its error"

    def found(verdict: OrderVerdict, reason: Reason, message: str) -> Judgement:
        return Judgement(verdict=verdict, reason=reason, message=message, levels=[level])

    if sample.unusable or not math.isfinite(value):
        reason, words = sample.unusable or ("run-failed", "it is not finite")
        level = replace(level, error=None, used=False, code=reason, reason=words)
        if limit and reason == "run-failed":
            return found("diverged", "misses-target", f"{name} has no bound: {words.rstrip('.')}.")
        return found("unresolved", reason, f"{name} can't be measured: {words.rstrip('.')}.")
    said = f"{name} is {value:.3g}" + ("" if bound.quantity else " of the solution's size")
    if limit is None:
        floored = f", {cause.words}" if sample.at_floor and sample.floor else ""
        return found("observed", "unclaimed", f"{said}{floored}.")
    if bound.at_least:
        if value >= limit:
            return found("within", "meets-target", f"{said}, which reaches the {limit:g} required.")
        return found("outside", "misses-target", f"{said}, under the {limit:g} required.")
    if value - doubt > limit:
        return found("outside", "misses-target", f"{said}, over the {limit:g} allowed.")
    # Digits that printing took are already part of the error.
    if value + (doubt if cause in (ROUND_OFF, BEYOND_REFERENCE) else 0) <= limit:
        return found("within", "meets-target", f"{said}, within the {limit:g} allowed.")
    said += f". Whether that is within {limit:g} can't be told: the difference is {cause.words}."
    return found("unresolved", cause.reason, said)
