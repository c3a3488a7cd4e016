"""Timing the runs of a ladder again, several times over, for their median and spread."""

import statistics
from dataclasses import replace

from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.results.records import Convergence, Level
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.settings import Stepping
from testbench.studies.ode.ladder import Ladder

SECONDS_A_LEVEL = 0.01
MOST_REPEATS = 7
LONG_RUN = 0.1
"""A run of more seconds than this is timed once."""


def retimed(case: OdeCase, method: Method, result: Convergence) -> Convergence:
    """Adaptive methods are timed as they are used, with tolerances."""

    def timed(level: Level, stepping: Stepping) -> Level:
        if level.error is None or level.seconds is None:
            return level
        repeats = min(MOST_REPEATS, max(3, int(SECONDS_A_LEVEL / level.seconds)))
        repeats = 1 if level.seconds > LONG_RUN else repeats
        runs = (integrate(case, method, stepping, max_rows=64) for _ in range(repeats))
        seconds = [run.seconds for run in runs]
        # A busy machine only ever adds time, so the slowest runs say nothing about the method.
        typical = statistics.median_low(seconds)
        spread = typical - min(seconds) if repeats > 1 else None
        return replace(level, seconds=typical, spread=spread)

    ladder = Ladder(case, method, reference_for(case))
    if not result.tolerances:
        return replace(
            result, levels=[timed(each, ladder.at_step(each.h)) for each in result.levels]
        )
    levels = [timed(each, ladder.at_tolerance(each.h)) for each in result.tolerances]
    by_tolerance = result.refined == "tolerance"
    return replace(result, tolerances=levels, levels=levels if by_tolerance else result.levels)
