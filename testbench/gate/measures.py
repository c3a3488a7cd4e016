"""A study's findings as the few values that the gate holds, each with how much it may move."""

from collections.abc import Mapping
from dataclasses import dataclass

from testbench.analysis.order import tolerance_for
from testbench.gate.recipe import Thresholds
from testbench.results.exhibits import finite
from testbench.results.records import COMPLETED, Convergence, Drift, Stability

COUNTS = ("evaluations", "steps", "rejected steps", "Jacobians", "neighbour pairs", "allocations")
ERROR_THRESHOLD = DRIFT_THRESHOLD = 0.1
STABILITY_THRESHOLD = 0.01
WORK_THRESHOLD, WORK_SLACK = 0.02, 2
"""For counts that follow from decisions in floating point. The others may not rise at all."""
DRIFT_FLOOR = 1e-11

# Verdicts of one rank are as good as each other. Any that is not listed ranks below these.
_ORDER = {"exact": 3, "confirmed": 2, "higher": 2, "unresolved": 1}
_STABILITY = {"always": 3, "conditional": 2, "never": 1}
_DRIFT = {"conserved": 3, "bounded": 2, "growing": 1, "decaying": 1}


@dataclass(frozen=True)
class Verdict:
    value: str
    ranks: Mapping[str, int] | None
    """None if no change is one for the better."""
    why: str
    sound: bool = True


@dataclass(frozen=True)
class Quantity:
    value: float | None
    """None if it is not finite."""
    fraction: float = 0
    slack: float = 0
    """It may get worse by `fraction` of the baseline's value, and this much more."""
    floor: float = 0
    """Up to this it is round-off."""
    more_is_better: bool = False
    verdict: str = ""
    """The name of a verdict whose improvement may leave nothing to measure."""


Measures = dict[str, Verdict | Quantity]


def of_status(status: str, message: str) -> Measures:
    """A run that ends in another way has changed, whichever way that is."""
    return {"status": Verdict(status, None, message, status in COMPLETED)}


def of_error(name: str, error: float | None, floor: float, limits: Thresholds) -> Measures:
    return {name: Quantity(finite(error), _given(limits.error, ERROR_THRESHOLD), floor=floor)}


def of_counts(counts: Mapping[str, int], exact: bool, limits: Thresholds) -> Measures:
    fraction, slack = (0.0, 0) if exact else (WORK_THRESHOLD, WORK_SLACK)
    if limits.work is not None:
        fraction, slack = limits.work, 0
    return {name: Quantity(count, fraction, slack) for name, count in counts.items()}


def of_order(found: Convergence, limits: Thresholds, name: str = "order") -> Measures:
    # The verdict is the fine test. Two fits that both pass it can be twice its tolerance apart.
    slack = _given(limits.order, 2 * tolerance_for(found.expected_order or found.order or 0))
    verdict = f"{name} verdict"
    return {
        verdict: Verdict(found.verdict, _ORDER, found.message, found.passed),
        name: Quantity(found.order, slack=slack, more_is_better=True, verdict=verdict),
    }


def of_stability(found: Stability, limits: Thresholds, precision: float = 0) -> Measures:
    """`precision` is that of the search, as a fraction."""
    against = ", against theory" * (not found.agrees and found.verdict != "unresolved")
    fraction = _given(limits.stability, STABILITY_THRESHOLD + 2 * precision)
    verdict = "stability verdict"
    return {
        verdict: Verdict(found.verdict + against, _STABILITY, found.message, found.passed),
        "stability limit": Quantity(
            found.critical_dt, fraction, more_is_better=True, verdict=verdict
        ),
    }


def of_drift(found: Drift, limits: Thresholds) -> Measures:
    name = f"drift of {found.invariant}"
    noise = (found.max_deviation or 0) * (found.verdict == "conserved")
    fraction = _given(limits.drift, DRIFT_THRESHOLD)
    return {
        f"{name} verdict": Verdict(found.verdict, _DRIFT, found.message, found.passed),
        name: Quantity(found.max_deviation, fraction, floor=max(DRIFT_FLOOR, noise)),
    }


def _given(threshold: float | None, default: float) -> float:
    return default if threshold is None else threshold
