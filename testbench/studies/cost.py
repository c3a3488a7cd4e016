"""Timing the runs of a ladder again, several times over, for their median and spread."""

import statistics
from dataclasses import replace

from testbench.contracts import Experiment
from testbench.results.records import Convergence, Level

SECONDS_A_LEVEL = 0.01
FEWEST_REPEATS, MOST_REPEATS = 3, 7
LONG_RUN = 0.1
"""A run of more seconds than this is timed once: by the ladder itself, if that ran alone."""


def timed(experiment: Experiment, found: Convergence, crowded: bool) -> Convergence:
    """Adaptive methods are timed as they are used, with tolerances."""
    name = "tolerance" if found.tolerances else found.refined
    axis = next(axis for axis in experiment.axes() if axis.name == name)

    def again(level: Level) -> Level:
        if level.error is None or not level.seconds or (level.seconds > LONG_RUN and not crowded):
            return level
        repeats = min(MOST_REPEATS, max(FEWEST_REPEATS, int(SECONDS_A_LEVEL / level.seconds)))
        repeats = 1 if level.seconds > LONG_RUN else repeats
        setting = replace(axis.at(level.h), keep="nothing")
        seconds = [experiment.run(setting).seconds for _ in range(repeats)]
        # A busy machine only ever adds time, so the slowest runs say nothing about the method.
        typical = statistics.median_low(seconds)
        spread = typical - min(seconds) if repeats > 1 else None
        return replace(level, seconds=typical, spread=spread)

    levels = list(map(again, found.tolerances or found.levels))
    return replace(
        found,
        levels=levels if name == found.refined else found.levels,
        tolerances=levels if found.tolerances else [],
    )
