"""For each experiment, the cheapest setting at which a real run meets a target error.

Estimates only choose what to run next, and which experiments to give up on.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from testbench.analysis.judge import decide
from testbench.analysis.judge.thresholds import FLOOR_MARGIN
from testbench.base.errors import InputError
from testbench.base.progress import Progress
from testbench.contracts import Advisable, Axis, Bound, Halving, Setting
from testbench.results.records import COMPLETED, Level
from testbench.studies.ladder import TIGHTEST

SLOWER = 4
"""A method that would take this many times as long as the best so far is dropped."""
NEGLIGIBLE = 0.01
"""Seconds. No run this short is given up on."""
AIM = 0.8
"""Of the target, so that a setting which is worked out from the order usually meets it."""
MOST_RUNS, MOST_MET = 12, 3
NEAR = 1.15
"""A step that would save less than this factor is not worth another run."""
LEAP, RETREAT = 100, 4
"""The most that a setting is changed by at once; and what it is cut by after a run fails."""
FIRST_STEPS = 20


@dataclass(frozen=True)
class Confirmed:
    method: str
    setting: Setting
    level: Level
    """Of the run at that setting."""

    @property
    def seconds(self) -> float:
        return self.level.seconds or 0


def race(
    experiments: Sequence[Advisable],
    target: float,
    progress: Progress,
    patience: float = math.inf,
    slower: float = SLOWER,
) -> tuple[list[Confirmed], dict[str, str]]:
    """Those that meet the target, cheapest first, and why each of the others was dropped.

    Put the likeliest first. No run may take longer than `patience`.
    """
    confirmed: list[Confirmed] = []
    dropped: dict[str, str] = {}
    for count, experiment in enumerate(experiments):
        progress(experiment.name, count / len(experiments))
        budget = (
            min(patience, max(slower * confirmed[0].seconds, NEGLIGIBLE)) if confirmed else patience
        )
        steps = max(FIRST_STEPS, confirmed[0].level.steps if confirmed else 0)
        found = _search(experiment, target, budget, steps)
        if isinstance(found, str):
            dropped[experiment.name] = found
        else:
            confirmed = sorted([*confirmed, found], key=lambda each: each.seconds)
    return confirmed, dropped


TOO_SLOW, HELD_BACK, NEVER_MET = "too slow", "held back by stability", "did not reach it"
HIDDEN = "round-off would hide it"


def _search(experiment: Advisable, target: float, budget: float, steps: int) -> Confirmed | str:
    if experiment.least_seconds() > budget:
        return HELD_BACK
    axis = experiment.axes()[-1]  # its tolerance, if it has one
    fixed, order, ladder = axis.name == "dt", experiment.order or 5, _halving(axis)
    rounded = _two_digits if fixed else _one_two_five
    h = rounded(min(ladder.span / steps if fixed else max(target, TIGHTEST), ladder.coarsest))
    best, missed, count = None, math.inf, 0
    for _ in range(MOST_RUNS):
        setting = experiment.as_used(axis.at(h), budget)
        try:
            level, met, done = _tried(experiment, setting, h, target)
        except InputError:  # it would take more steps than a run may
            return best or TOO_SLOW
        if met:
            best, count = Confirmed(experiment.name, setting, level), count + 1
        elif not done and (level.seconds or 0) > budget:
            return best or TOO_SLOW
        else:
            missed = h
        if done and not met and (level.floor or 0) >= FLOOR_MARGIN * target:
            return best or HIDDEN  # more steps only raise the floor
        change = 1 / RETREAT
        if level.error is not None and (met or level.error < 1):
            change = (AIM * target / max(level.error, 1e-300)) ** (1 / order if fixed else 1)
            change = change if met else min(change, 1 / NEAR)
        following = _next(axis, rounded, h * min(max(change, 1 / LEAP), LEAP), best, missed)
        if following is None or count == MOST_MET:
            break
        if not best and _seconds_at(axis, order, level, h * change) > budget:
            return TOO_SLOW
        h = following
    return best or NEVER_MET


def _halving(axis: Axis) -> Halving:
    assert isinstance(axis.ladder, Halving)  # advice is given no ladder of the user's
    return axis.ladder


def _next(
    axis: Axis, rounded: Callable[[float], float], h: float, best: Confirmed | None, missed: float
) -> float | None:
    """None if there is nothing left to try between what met the target and what missed it."""
    least = best.level.h * NEAR if best else TIGHTEST * (axis.name == "tolerance")
    if best and not least < h < missed < math.inf:
        h = math.sqrt(best.level.h * missed) if missed < math.inf else h
    h = rounded(min(max(h, 0 if best else least), _halving(axis).coarsest))
    return h if least <= h < missed else None


def _seconds_at(axis: Axis, order: float, level: Level, h: float) -> float:
    """On the hopeful side: a long implicit step iterates more than a short one will."""
    seconds = level.seconds or 0
    if axis.name != "dt":
        return seconds * (level.h / h) ** (1 / max(order + 1, 5))
    return (
        _halving(axis).span
        / h
        * seconds
        * min(1 / max(level.steps, 1), 6 / max(level.evaluations, 1))
    )


def _tried(
    experiment: Advisable, setting: Setting, h: float, target: float
) -> tuple[Level, bool, bool]:
    """A run's level, whether it met the target, and whether it got to the end."""
    run = experiment.run(setting)
    sample, seconds = experiment.measure(run, h), run.seconds
    for _ in range(4 if seconds < NEGLIGIBLE / 4 else 1 if seconds < 2 * NEGLIGIBLE else 0):
        seconds = min(seconds, experiment.run(setting).seconds)  # a busy machine only adds time
    met = decide([sample], Bound(target)).passed
    return replace(sample.level, seconds=seconds, floor=sample.floor), met, run.status in COMPLETED


def _two_digits(value: float) -> float:
    exponent = math.floor(math.log10(value)) - 1
    return float(f"{math.floor(value / 10**exponent + 1e-9)}e{exponent}")


def _one_two_five(value: float) -> float:
    exponent = math.floor(math.log10(value) + 1e-9)
    return max(x for digit in (1, 2, 5) if (x := float(f"{digit}e{exponent}")) <= value * 1.001)
