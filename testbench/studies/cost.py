"""Times the runs of a ladder again, several times over, for their median and spread."""

from bisect import insort
from dataclasses import replace

from testbench.contracts import Axis, Experiment
from testbench.results.records import Convergence, Level

SECONDS_PER_LEVEL = 0.01
"""A short run is repeated for about this long in all."""
MIN_REPEATS = 3
"""A short run's time is the median of at least this many repeats."""
MAX_REPEATS = 7
"""However short a run is, it is repeated at most this many times."""
MEDIAN_PRECISION = 0.03
"""Repeats that could change the median by less than this fraction are not made."""
MAX_REPEATED_SECONDS = 0.1
"""A longer run is timed only once: by the ladder itself, if that had the machine to itself."""


def time_ladder(experiment: Experiment, finding: Convergence, crowded: bool) -> Convergence:
    """Return the finding with its runs timed. `crowded` says that they ran beside other jobs.

    An adaptive method is timed as it is used: with tolerances, and not with fixed steps.
    """
    refined = "tolerance" if finding.tolerances else finding.refined
    axis = next(axis for axis in experiment.axes() if axis.name == refined)
    untimed = finding.tolerances or finding.levels
    levels = [_time_level(experiment, axis, level, crowded) for level in untimed]
    return replace(
        finding,
        levels=levels if refined == finding.refined else finding.levels,
        tolerances=levels if finding.tolerances else [],
    )


def _time_level(experiment: Experiment, axis: Axis, level: Level, crowded: bool) -> Level:
    """Return a level with the median time of its repeated runs, and their spread."""
    if level.error is None or not level.seconds:
        return level
    if level.seconds <= MAX_REPEATED_SECONDS:
        repeats = min(MAX_REPEATS, max(MIN_REPEATS, int(SECONDS_PER_LEVEL / level.seconds)))
    elif crowded:
        repeats = 1
    else:
        return level
    setting = replace(axis.at(level.h), keep="nothing")
    seconds: list[float] = []
    while len(seconds) < repeats and not _median_is_settled(seconds, repeats):
        insort(seconds, experiment.run(setting).seconds)
    # A busy machine only ever adds time, so the slowest runs say nothing about the method.
    median = seconds[(repeats - 1) // 2]
    spread = median - min(seconds) if repeats > 1 else None
    return replace(level, seconds=median, spread=spread)


def _median_is_settled(seconds: list[float], repeats: int) -> bool:
    """Return whether these times, fastest first, fix the median of all the repeats.

    Once more than half of the repeats agree, the median lies among them whatever the rest take.
    """
    majority = seconds[: repeats // 2 + 1]
    return 2 * len(majority) > repeats and majority[-1] <= (1 + MEDIAN_PRECISION) * majority[0]
