"""The error of a single run, held against a bound."""

import math
from dataclasses import replace

from testbench.analysis.order import BEYOND_REFERENCE, ROUND_OFF, OrderFit, Sample
from testbench.results.findings import Reason
from testbench.results.records import OrderVerdict

FLOOR_MARGIN = 10
"""A floor is at least this many times what its cause can do to an error, to leave slopes alone."""


def judge_bound(sample: Sample, bound: float | None) -> OrderFit:
    """With no bound it is a measurement."""
    error, doubt, cause = sample.error, sample.floor / FLOOR_MARGIN, sample.floored_by
    level = replace(sample.level, floor=sample.floor, trusted=not sample.at_floor, used=True)

    def found(verdict: OrderVerdict, reason: Reason, message: str) -> OrderFit:
        return OrderFit(verdict, reason, message, [level])

    if sample.unusable or not math.isfinite(error):
        reason, words = sample.unusable or ("run-failed", "it is not finite")
        level = replace(level, error=None, used=False, code=reason, reason=words)
        if bound and reason == "run-failed":
            return found("diverged", "misses-target", f"Its error has no bound: {words}.")
        return found("unresolved", reason, f"Its error can't be measured: {words}.")
    said = f"Its error is {error:.3g} of the solution's size"
    if bound is None:
        return found("observed", "unclaimed", said + f", {cause.words}" * sample.at_floor + ".")
    if error - doubt > bound:
        return found("outside", "misses-target", f"{said}, over the {bound:g} allowed.")
    # Digits that printing took are already part of the error.
    if error + doubt * (cause in (ROUND_OFF, BEYOND_REFERENCE)) <= bound:
        return found("within", "meets-target", f"{said}, within the {bound:g} allowed.")
    said += f". Whether that is within {bound:g} can't be told: the difference is {cause.words}."
    return found("unresolved", cause.reason, said)
