"""A study's findings as the few values that the gate holds, each with how much it may move."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from testbench.analysis.judge.thresholds import tolerance_for
from testbench.contracts import Sample
from testbench.gate.settings import Thresholds
from testbench.results.exhibits import finite
from testbench.results.records import (
    COMPLETED,
    CONDITIONS,
    CaseResult,
    Convergence,
    Drift,
    Stability,
)

COUNTS = ("evaluations", "steps", "rejected steps", "Jacobians", "neighbour pairs", "allocations")
ERROR_THRESHOLD = DRIFT_THRESHOLD = 0.1
STABILITY_THRESHOLD, TRIAL_THRESHOLD = 0.01, 0.3
WORK_THRESHOLD, WORK_SLACK = 0.02, 2
"""For counts that follow from decisions in floating point. The others may not rise at all."""
DRIFT_FLOOR = 1e-11
FLOOR_MARGIN = 10
"""An error this near its floor moves with the processor."""

# Verdicts of one rank are as good as each other. Any that is not listed ranks below these.
_ORDER = {"exact": 3, "confirmed": 2, "observed": 2, "higher": 2, "converges": 2, "unresolved": 1}
_CHECK = {"within": 2, "unresolved": 1}
_CONDITION = {"covered": 2, "not covered": 1}
_STABILITY = {"always": 3, "conditional": 2, "never": 1}
_DRIFT = {"conserved": 3, "bounded": 2, "growing": 1, "decaying": 1}


@dataclass(frozen=True)
class Verdict:
    value: str
    ranks: Mapping[str, int] | None
    """None if no change is one for the better."""
    why: str
    sound: bool = True
    absolute: bool = False
    """It is held against a target of its own, so it means something without a baseline."""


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


@dataclass(frozen=True)
class Rung:
    """The step or the tolerance of the run that is held. It is stored, and not judged."""

    value: float


Measures = dict[str, Verdict | Quantity | Rung]
RUNGS = ("dt", "tolerance")


def rung_name(axis: str, on: str) -> str:
    return f"{axis} of the run{on}"


def is_rung(name: str) -> bool:
    return name.startswith(tuple(rung_name(axis, "") for axis in RUNGS))


def of_status(status: str, message: str) -> Measures:
    """A run that ends in another way has changed, whichever way that is."""
    return {"status": Verdict(status, None, message, status in COMPLETED)}


def of_error(usual: Sample, found: CaseResult, limits: Thresholds) -> Measures:
    """That of the usual run; or if there is a ladder of spacings, that of its finest."""
    finest = [x.levels[-1] for x in found.convergence if x.refined == "spacing" and x.levels]
    error = finest[0].error if finest else usual.level.error
    floor = FLOOR_MARGIN * usual.floor if math.isfinite(usual.floor) else 0
    return {"error": Quantity(finite(error), _given(limits.error, ERROR_THRESHOLD), floor=floor)}


def of_counts(exact: Mapping[str, int], inexact: Mapping[str, int], limits: Thresholds) -> Measures:
    counts = {name: Quantity(count) for name, count in exact.items()}
    counts |= {name: Quantity(count, WORK_THRESHOLD, WORK_SLACK) for name, count in inexact.items()}
    if limits.work is not None:
        counts = {name: Quantity(each.value, limits.work) for name, each in counts.items()}
    return {name: counts[name] for name in COUNTS if name in counts}


def of_findings(found: CaseResult, limits: Thresholds) -> Measures:
    values: Measures = {}
    for ladder in found.convergence:
        axis = " in space" if ladder.refined == "spacing" else " in time"
        values |= of_order(ladder, limits, ladder.measured + axis * (len(found.convergence) > 1))
    for limit in found.stability:
        values |= of_stability(limit, limits)
    for drift in found.energy:
        values |= of_drift(drift, limits)
    for check in (check for check in found.checks if check.outcome != "measured"):
        held = Verdict(check.verdict, _CHECK, check.message, check.passed, absolute=True)
        values[f"{check.title[0].lower()}{check.title[1:]} verdict"] = held
    return values


def of_order(found: Convergence, limits: Thresholds, name: str) -> Measures:
    # The verdict is the fine test. Two fits that both pass it can be twice its tolerance apart.
    slack = _given(limits.order, 2 * tolerance_for(found.expected_order or found.order or 0))
    verdict = f"{name} verdict"
    return {
        verdict: Verdict(found.verdict, _ORDER, found.message, found.passed),
        name: Quantity(found.order, slack=slack, more_is_better=True, verdict=verdict),
    }


def of_conditions(found: Convergence) -> Measures:
    """A solver may not become wrong under a condition of the battery, nor stop covering one."""

    def verdict(code: str) -> Verdict:
        failed = code in found.failed_conditions
        value = "wrong" if failed else "not covered" if code in found.limits else "covered"
        why = found.message if value != "covered" else "No fault was found."
        return Verdict(value, _CONDITION, why, not failed, absolute=True)

    return {f"{code} verdict": verdict(code) for code in CONDITIONS}


def of_stability(found: Stability, limits: Thresholds) -> Measures:
    """Where trials overrule linear theory their limit is ragged, so the two are held apart."""
    against = ", against theory" * (found.reason == "against-prediction")
    name, linear = "stability verdict", found.linear_verdict
    fraction = _given(limits.stability, STABILITY_THRESHOLD + 2 * found.precision * (not linear))
    limit = found.linear_dt if linear else found.critical_dt
    values: Measures = {
        name: Verdict((linear or found.verdict) + against, _STABILITY, found.message, found.passed),
        "stability limit": Quantity(limit, fraction, more_is_better=True, verdict=name),
    }
    if linear and found.critical_dt:
        ragged = max(fraction, TRIAL_THRESHOLD)
        values["stability limit in runs"] = Quantity(found.critical_dt, ragged, more_is_better=True)
    return values


def of_drift(found: Drift, limits: Thresholds) -> Measures:
    name = f"drift of {found.invariant}"
    # Baselines hold a blow-up under the way that it went, and its size tells the rest.
    last = found.deviation.y[-1] if found.deviation else None
    verdict = {"diverged": "decaying" if (last or 0) < 0 else "growing"}.get(
        found.verdict, found.verdict
    )
    verdict += ", against theory" * (found.outcome == "fail")
    noise = (found.max_deviation or 0) * (found.verdict == "conserved")
    fraction = _given(limits.drift, DRIFT_THRESHOLD)
    return {
        f"{name} verdict": Verdict(verdict, _DRIFT, found.message, found.passed),
        name: Quantity(found.max_deviation, fraction, floor=max(DRIFT_FLOOR, noise)),
    }


def _given(threshold: float | None, default: float) -> float:
    return default if threshold is None else threshold
