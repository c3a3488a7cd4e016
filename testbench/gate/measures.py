"""Reduces a study's findings to the few values that are gated, each with how far it may move.

The names of these values are keys in users' baselines, so they must not change.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from testbench.analysis.extrapolation import Extrapolation
from testbench.analysis.judge.thresholds import order_tolerance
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
from testbench.sentences import gate as gate_sentences

WORK_COUNTS = (
    "evaluations",
    "steps",
    "rejected steps",
    "Jacobians",
    "neighbour pairs",
    "allocations",
)
"""The names of the values in the work layer, in the order in which they are stored."""
STEP_AXES = ("dt", "tolerance")
"""The settings by which a baseline can record which run of a ladder is gated."""

DEFAULT_ERROR_FRACTION = 0.1
"""An error may rise by this fraction, unless the recipe gives a threshold."""
DEFAULT_DRIFT_FRACTION = 0.1
"""An invariant's largest deviation may rise by this fraction, unless the recipe gives one."""
DEFAULT_STABILITY_FRACTION = 0.01
"""The largest stable step may fall by this fraction, besides the precision of its search."""
MIN_TRIAL_STABILITY_FRACTION = 0.3
"""A limit from trials may fall by at least this fraction, as it is noisier than a linear one."""
INEXACT_WORK_FRACTION = 0.02
"""A count that follows from decisions in floating point may rise by this fraction.

Any other count may not rise at all.
"""
INEXACT_WORK_SLACK = 2
"""Such a count may rise by this much more, since the fraction of a small count is under 1."""
DRIFT_FLOOR = 1e-11
"""A deviation of an invariant up to this size is taken to be round-off."""
STORED_VALUE_FRACTION = 1e-3
"""A value may move by this fraction, as that is the last digit that a baseline stores."""
FLOOR_MARGIN = 10
"""An error within this factor of its floor differs from one processor to another."""

# Verdicts of one rank are as good as each other. Any that is not listed ranks below these.
_ORDER_RANKS = {
    "exact": 3,
    "confirmed": 2,
    "observed": 2,
    "higher": 2,
    "converges": 2,
    "unresolved": 1,
}
_TARGET_RANKS = {"within": 2, "unresolved": 1}
_GRID_RANKS = {"converges": 2, "undecided": 1}
_CONDITION_RANKS = {"covered": 2, "not covered": 1}
_STABILITY_RANKS = {"always": 3, "conditional": 2, "never": 1}
_DRIFT_RANKS = {"conserved": 3, "bounded": 2, "growing": 1, "decaying": 1}

_AGAINST_THEORY = ", against theory"
"""The suffix of a stored verdict that contradicts theory."""


@dataclass(frozen=True)
class Verdict:
    """A gated verdict or status, which fails if it changes for the worse."""

    value: str
    ranks: Mapping[str, int] | None
    """The rank of each verdict, where higher is better; or None if every change is a failure."""
    explanation: str
    passed: bool = True
    has_own_target: bool = False
    """Whether it is judged against a target, so that it can fail before a baseline has it."""


@dataclass(frozen=True)
class Quantity:
    """A gated number, which may get worse by `fraction` × |baseline| + `slack` + 2 × `floor`."""

    value: float | None
    """The number, or None if it is not finite."""
    fraction: float = 0
    slack: float = 0
    floor: float = 0
    """The size up to which the number is round-off."""
    more_is_better: bool = False
    verdict_name: str | None = None
    """The name of a verdict whose improvement may leave nothing to measure, as "exact" does."""
    two_sided: bool = False
    """Whether a change either way is for the worse."""


@dataclass(frozen=True)
class GatedStep:
    """The step or the tolerance of the run that is gated. It is stored, and not judged."""

    value: float


Measure = Verdict | Quantity | GatedStep
Measures = dict[str, Measure]


def gated_step_name(axis: str, suffix: str) -> str:
    """Return the key of a `GatedStep`. On the battery, `suffix` names the problem."""
    return f"{axis} of the run{suffix}"


def is_gated_step(name: str) -> bool:
    """Return whether a baseline's key is that of a `GatedStep`."""
    return name.startswith(tuple(gated_step_name(axis, "") for axis in STEP_AXES))


def status_measures(status: str, message: str) -> Measures:
    """Gate how a run ends. Statuses have no ranks, so any change fails."""
    return {"status": Verdict(status, None, message, status in COMPLETED)}


def error_measures(sample: Sample, result: CaseResult, thresholds: Thresholds) -> Measures:
    """Gate the sample's error or, if there is a ladder of spacings, that of its finest run."""
    finest = [
        ladder.levels[-1]
        for ladder in result.convergence
        if ladder.refined == "spacing" and ladder.levels
    ]
    error = finest[0].error if finest else sample.level.error
    floor = FLOOR_MARGIN * sample.floor if math.isfinite(sample.floor) else 0
    fraction = _or_default(thresholds.error, DEFAULT_ERROR_FRACTION)
    return {"error": Quantity(finite(error), fraction, floor=floor)}


def work_measures(
    exact: Mapping[str, int], inexact: Mapping[str, int], thresholds: Thresholds
) -> Measures:
    """Gate counts of work. Rounding can change those in `inexact`, so they get an allowance."""
    counts = {name: Quantity(count) for name, count in exact.items()}
    for name, count in inexact.items():
        counts[name] = Quantity(count, INEXACT_WORK_FRACTION, INEXACT_WORK_SLACK)
    if thresholds.work is not None:
        counts = {name: Quantity(count.value, thresholds.work) for name, count in counts.items()}
    return {name: counts[name] for name in WORK_COUNTS if name in counts}


def finding_measures(result: CaseResult, thresholds: Thresholds) -> Measures:
    """Gate a case's findings on order, stability, drift and targets."""
    measures: Measures = {}
    for ladder in result.convergence:
        name = ladder.measured
        if len(result.convergence) > 1:
            name += " in space" if ladder.refined == "spacing" else " in time"
        measures |= order_measures(ladder, thresholds, name)
    for stability in result.stability:
        measures |= stability_measures(stability, thresholds)
    for drift in result.energy:
        measures |= drift_measures(drift, thresholds)
    for check in result.checks:
        if check.outcome != "measured":
            measures[f"{check.title[0].lower()}{check.title[1:]} verdict"] = Verdict(
                check.verdict, _TARGET_RANKS, check.message, check.passed, has_own_target=True
            )
    return measures


def order_measures(finding: Convergence, thresholds: Thresholds, name: str) -> Measures:
    """Gate an order and the verdict on it."""
    # The verdict is the finer test. Two fits that both pass it can be twice its tolerance apart.
    tolerance = order_tolerance(finding.expected_order or finding.order or 0)
    slack = _or_default(thresholds.order, 2 * tolerance)
    verdict_name = f"{name} verdict"
    order = finding.order
    if order is None and finding.verdict == "converges":
        # The slopes have not settled on an order, but the error must not come to fall more slowly.
        order = _mean_slope(finding)
    return {
        verdict_name: Verdict(finding.verdict, _ORDER_RANKS, finding.message, finding.passed),
        name: Quantity(order, slack=slack, more_is_better=True, verdict_name=verdict_name),
    }


def grid_measures(finding: Extrapolation, thresholds: Thresholds) -> Measures:
    """Gate a grid study's verdict, order and band, and its answer to within that band.

    Runs of the wrong equations may converge as well as any, and only their answer shows it.
    """
    name = finding.label
    verdict_name = f"{name} verdict"
    verdict = "converges" if finding.passed else finding.outcome
    slack = _or_default(thresholds.order, 2 * order_tolerance(finding.order or 0))
    fraction = _or_default(thresholds.error, DEFAULT_ERROR_FRACTION)
    band = finding.uncertainty
    if finding.pointwise:  # Its value is a root mean square, which moves by no more than this.
        band = math.sqrt((finding.pointwise.uncertainty**2).mean())
    floor = DRIFT_FLOOR * abs(finding.values[0])
    return {
        verdict_name: Verdict(verdict, _GRID_RANKS, finding.message, finding.passed),
        f"order of {name}": Quantity(finding.order, slack=slack, more_is_better=True),
        f"band of {name}": Quantity(band, fraction, floor=floor),
        f"value of {name}": Quantity(
            finding.values[0], STORED_VALUE_FRACTION, band or 0, two_sided=True
        ),
    }


def _mean_slope(finding: Convergence) -> float | None:
    """Return the slope from the first to the last run in the fit."""
    used = [(level.h, level.error) for level in finding.levels if level.used and level.error]
    if len(used) < 2:
        return None
    (coarse_h, coarse_error), (fine_h, fine_error) = used[0], used[-1]
    return math.log(coarse_error / fine_error) / math.log(coarse_h / fine_h)


def condition_measures(finding: Convergence) -> Measures:
    """Gate the battery's conditions: a solver may not become wrong under one, nor drop one."""
    measures: Measures = {}
    for code in CONDITIONS:
        if code in finding.failed_conditions:
            value, explanation = "wrong", finding.message
        elif code in finding.limits:
            value, explanation = "not covered", finding.message
        else:
            value, explanation = "covered", gate_sentences.condition_covered()
        measures[f"{code} verdict"] = Verdict(
            value, _CONDITION_RANKS, explanation, passed=value != "wrong", has_own_target=True
        )
    return measures


def stability_measures(finding: Stability, thresholds: Thresholds) -> Measures:
    """Gate the largest stable step and the verdict on it.

    Where trials overrule linear theory their limit is noisy, so the two limits are gated apart.
    """
    verdict: str = finding.linear_verdict or finding.verdict
    if finding.reason == "against-prediction":
        verdict += _AGAINST_THEORY
    if finding.linear_verdict:
        limit, default = finding.linear_dt, DEFAULT_STABILITY_FRACTION
    else:
        limit, default = finding.critical_dt, DEFAULT_STABILITY_FRACTION + 2 * finding.precision
    fraction = _or_default(thresholds.stability, default)
    name = "stability verdict"
    measures: Measures = {
        name: Verdict(verdict, _STABILITY_RANKS, finding.message, finding.passed),
        "stability limit": Quantity(limit, fraction, more_is_better=True, verdict_name=name),
    }
    if finding.linear_verdict and finding.critical_dt:
        measures["stability limit in runs"] = Quantity(
            finding.critical_dt, max(fraction, MIN_TRIAL_STABILITY_FRACTION), more_is_better=True
        )
    return measures


def drift_measures(finding: Drift, thresholds: Thresholds) -> Measures:
    """Gate an invariant's largest deviation and the verdict on it."""
    verdict: str = finding.verdict
    if verdict == "diverged":
        # Baselines store a blow-up under its direction. The deviation's size tells the rest.
        last_deviation = finding.deviation.y[-1] if finding.deviation else None
        verdict = "decaying" if (last_deviation or 0) < 0 else "growing"
    if finding.outcome == "fail":
        verdict += _AGAINST_THEORY
    floor = DRIFT_FLOOR
    if finding.verdict == "conserved":
        floor = max(floor, finding.max_deviation or 0)
    fraction = _or_default(thresholds.drift, DEFAULT_DRIFT_FRACTION)
    name = f"drift of {finding.invariant}"
    return {
        f"{name} verdict": Verdict(verdict, _DRIFT_RANKS, finding.message, finding.passed),
        name: Quantity(finding.max_deviation, fraction, floor=floor),
    }


def _or_default(threshold: float | None, default: float) -> float:
    return default if threshold is None else threshold
