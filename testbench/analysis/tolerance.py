"""Whether an adaptive solver's error keeps in step with its tolerance."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from testbench.analysis.order import (
    MIN_POINTS,
    STALLED,
    Claim,
    OrderFit,
    Sample,
    marked,
    without_a_range,
)
from testbench.results.findings import Reason, Why
from testbench.results.records import OrderVerdict

PROPORTIONAL = Claim(1, "theory")
FOLLOWS = 2 / 3
"""Control of the error in each step gives the power p/(p + 1) or more, for a method of order p."""
NEAR = 10
"""An error within this many times the tolerance is what was asked for, whatever its trend."""
ENOUGH = 5
"""Step control scatters the errors, so a line through fewer says little."""


def judge_tolerances(samples: Sequence[Sample]) -> OrderFit:
    """The tolerance is `level.h`. One line is fitted through all the usable errors."""
    samples = sorted(samples, key=lambda sample: -sample.level.h)
    usable = [i for i, sample in enumerate(samples) if not sample.excluded]
    if len(usable) < MIN_POINTS or (samples[-1].excluded and not samples[-1].at_floor):
        fit = replace(without_a_range(samples, PROPORTIONAL), settled=len(samples) > ENOUGH)
        gave_up = samples and samples[-1].unusable  # which is not to diverge
        return fit.withdrawn(gave_up.reason, fit.message) if gave_up else fit

    x, y = np.log10([(samples[i].level.h, samples[i].error) for i in usable]).T
    (power, _), covariance = np.polyfit(x, y, 1, cov=True)
    doubt = 2 * math.sqrt(covariance[0, 0])
    figure = f"The error goes as the tolerance to the power {power:.2f} ± {doubt:.2f}"
    found: tuple[OrderVerdict, Reason, str]
    if power < FOLLOWS and np.all(y <= x + math.log10(NEAR)):
        found = "confirmed", "follows-tolerance", "The error is within ten times the tolerance"
    elif abs(np.polyfit(x[-4:], y[-4:], 1)[0]) < STALLED:
        found = "stalled", "ignores-tolerance", "A tighter tolerance no longer reduces the error"
    elif doubt > max(0.5, power / 2):
        said = f"{figure}, from {len(usable)} runs: too scattered to say that it follows"
        found = "erratic" if len(usable) >= ENOUGH else "unresolved", "unsteady-order", said
    elif FOLLOWS - doubt <= power < FOLLOWS:
        found = "unresolved", "not-asymptotic", f"{figure}, which may or may not be enough"
    elif power < FOLLOWS:
        found = "lower", "ignores-tolerance", f"{figure}, well below the 1 that is aimed at"
    else:
        found = "confirmed", "follows-tolerance", f"{figure}, so the step control works"
    levels = marked(samples, usable, Why("too-few-runs", ""))
    fit = OrderFit(found[0], found[1], f"{found[2]}.", levels, PROPORTIONAL, float(power), doubt)
    return replace(fit, settled=len(samples) > ENOUGH, sharp=len(usable) >= ENOUGH)
