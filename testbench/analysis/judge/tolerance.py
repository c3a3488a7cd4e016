"""Reading an adaptive solver's errors against its tolerances."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from testbench.analysis.judge import thresholds as limits
from testbench.analysis.judge.samples import exclusion, marked, without_a_range
from testbench.analysis.judge.thresholds import FOLLOWS, MIN_RUNS, STALLED
from testbench.base.arrays import Floats
from testbench.contracts import Judgement, Sample
from testbench.results.findings import Reason, Why
from testbench.results.records import Level, OrderVerdict


def read_tolerances(samples: Sequence[Sample]) -> Judgement:
    """The tolerance is `level.h`. One line is fitted through all the usable errors."""
    samples = sorted(samples, key=lambda sample: -sample.level.h)
    usable = [i for i, sample in enumerate(samples) if not exclusion(sample)]
    if len(usable) >= MIN_RUNS and (samples[-1].at_floor or not exclusion(samples[-1])):
        seen = _fitted(samples, usable)
    else:
        seen = without_a_range(samples, claimed=True)
        if gave_up := samples and samples[-1].unusable:  # which is not to diverge
            seen = replace(seen, verdict="unresolved", reason=gave_up.reason)
    settled = len(samples) > limits.ENOUGH_TOLERANCES
    return replace(seen, expected_order=1, claimed_by="theory", settled=settled)


def _fitted(samples: Sequence[Sample], usable: Sequence[int]) -> Judgement:
    x, y = np.log10([(samples[i].level.h, samples[i].error) for i in usable]).T
    (power, _), covariance = np.polyfit(x, y, 1, cov=True)
    doubt = limits.LIKELY * math.sqrt(covariance[0, 0])
    figure = f"The error goes as the tolerance to the power {power:.2f} ± {doubt:.2f}"
    found: tuple[OrderVerdict, Reason, str]
    if power < FOLLOWS and np.all(y <= x + math.log10(limits.NEAR_TOLERANCE)):
        found = "confirmed", "follows-tolerance", "The error is within ten times the tolerance"
    elif _stalls(x[-4:], y[-4:]) and not samples[-1].at_floor:
        found = "stalled", "ignores-tolerance", "A tighter tolerance no longer reduces the error"
    elif doubt > max(0.5, power / 2):
        said = f"{figure}, from {len(usable)} runs: too scattered to say that it follows"
        enough = len(usable) >= limits.ENOUGH_TOLERANCES
        found = "erratic" if enough else "unresolved", "unsteady-order", said
    elif FOLLOWS - doubt <= power < FOLLOWS:
        found = "unresolved", "not-asymptotic", f"{figure}, which may or may not be enough"
    elif power < FOLLOWS:
        found = "lower", "ignores-tolerance", f"{figure}, well below the 1 that is aimed at"
    else:
        found = "confirmed", "follows-tolerance", figure
    verdict, reason, words = found
    return Judgement(
        verdict=verdict,
        reason=reason,
        message=f"{words}.",
        levels=marked(samples, usable, Why("too-few-runs", "")),
        order=float(power),
        uncertainty=doubt,
    )


def _stalls(log_tolerances: Floats, log_errors: Floats) -> bool:
    """An estimate that vanishes by chance spoils one run, which is scatter and no stall."""
    level = np.ptp(log_errors) < STALLED * np.ptp(log_tolerances)
    return bool(level and abs(np.polyfit(log_tolerances, log_errors, 1)[0]) < STALLED)


def worst_ratio(levels: Sequence[Level]) -> float | None:
    """The largest error over its tolerance, among those that are above the floor."""
    return max((x.error / x.h for x in levels if x.trusted and x.error is not None), default=None)


def read_ratio(levels: Sequence[Level], bound: float) -> Why:
    """Whether the error is within `bound` times the tolerance."""
    if ratio := worst_ratio(levels):
        if ratio <= bound:
            return Why("meets-target", f"That is within the {bound:g} allowed.")
        said = f"Its error is more than the {bound:g} times the tolerance allowed."
        return Why("misses-target", said)
    floored = [x for x in levels if not x.trusted and x.error is not None]
    most = {x.h: (x.error or 0) + (x.floor or 0) / limits.FLOOR_MARGIN for x in floored}
    allowed = f"within {bound:g} times the tolerance"
    if shown := [tolerance for tolerance, error in most.items() if error <= bound * tolerance]:
        return Why("meets-target", f"Its error is {allowed}, as far down as {min(shown):.0e}.")
    reason: Reason = next((x.code for x in floored if x.code), "too-few-runs")
    return Why(reason, f"Whether its error is {allowed} can't be told from these runs.")
