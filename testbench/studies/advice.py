"""Finds, for each experiment, the cheapest setting at which a real run meets a target error.

Estimates only choose what to run next, and which experiments to give up on.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from testbench.analysis.judge import decide
from testbench.analysis.judge.thresholds import FLOOR_MARGIN
from testbench.base.errors import InputError
from testbench.base.progress import Progress
from testbench.contracts import Advisable, Axis, Bound, Halving, Setting
from testbench.results.records import COMPLETED, Level
from testbench.sentences import advice as advice_sentences
from testbench.studies.ladder import MIN_TOLERANCE

MAX_SLOWDOWN = 4
"""A method that would take this many times as long as the best so far is dropped."""
NEGLIGIBLE_SECONDS = 0.01
"""No run is given up on if it takes fewer seconds than this."""
MAX_TIMING_REPEATS = 4
"""A short run is repeated up to this often, while that takes a negligible time."""
AIM_FRACTION = 0.8
"""A setting is worked out for this fraction of the target, so that its run usually meets it."""
MAX_RUNS = 12
"""The search tries up to this many settings for each experiment."""
MAX_RUNS_ON_TARGET = 3
"""The search ends once this many settings have met the target."""
MIN_SAVING = 1.15
"""A setting that would save less than this factor is not worth another run."""
MAX_CHANGE_FACTOR = 100
"""A setting is changed by at most this factor at once."""
RETREAT_FACTOR = 4
"""A setting is divided by this after a run that fails, or whose error is 1 or more."""
MIN_FIRST_STEPS = 20
"""The first run with a fixed step takes at least this many steps."""
ASSUMED_ORDER = 5
"""The search assumes this order for a method whose own is not known."""


@dataclass(frozen=True)
class ConfirmedSetting:
    """A method and a setting with which a real run met the target."""

    method: str
    setting: Setting
    level: Level
    """The error and the cost of that run."""

    @property
    def seconds(self) -> float:
        return self.level.seconds or 0


class _Attempt(NamedTuple):
    """The result of trying one setting."""

    level: Level
    meets_target: bool
    completed: bool


def find_cheapest_settings(
    experiments: Sequence[Advisable],
    target: float,
    progress: Progress,
    max_seconds: float = math.inf,
    max_slowdown: float = MAX_SLOWDOWN,
) -> tuple[list[ConfirmedSetting], dict[str, str]]:
    """Return the methods that meet the target, cheapest first, and why each other was dropped.

    Put the likeliest experiments first, since the best so far sets the time that the others get:
    `max_slowdown` times its own. No run may take more than `max_seconds` seconds.
    """
    confirmed: list[ConfirmedSetting] = []
    dropped: dict[str, str] = {}
    for count, experiment in enumerate(experiments):
        progress(f"trying {experiment.name}", count / len(experiments))
        budget = max_seconds
        first_steps = MIN_FIRST_STEPS
        if confirmed:
            budget = min(max_seconds, max(max_slowdown * confirmed[0].seconds, NEGLIGIBLE_SECONDS))
            first_steps = max(MIN_FIRST_STEPS, confirmed[0].level.steps)
        result = _search(experiment, target, budget, first_steps)
        if isinstance(result, str):
            dropped[experiment.name] = result
        else:
            result = replace(result, level=_timed_again(experiment, result.setting, result.level))
            confirmed = sorted([*confirmed, result], key=lambda method: method.seconds)
    return confirmed, dropped


def _search(
    experiment: Advisable, target: float, budget: float, first_steps: int
) -> ConfirmedSetting | str:
    """Return the cheapest setting that met the target, or else why the experiment is dropped.

    Only the times that decide something are measured with care.
    """
    if experiment.min_seconds() > budget:
        return advice_sentences.LIMITED_BY_STABILITY
    axis = experiment.axes()[-1]  # which is the tolerance, if the method has one
    order = experiment.order or ASSUMED_ORDER
    ladder = _halving(axis)
    first_h = ladder.span / first_steps if axis.name == "dt" else max(target, MIN_TOLERANCE)
    h = _round_down(axis, min(first_h, ladder.coarsest))

    best: ConfirmedSetting | None = None
    missed: float | None = None
    runs_on_target = 0
    for _ in range(MAX_RUNS):
        setting = experiment.repeatable_setting(axis.at(h), budget)
        try:
            attempt = _attempt(experiment, setting, h, target)
        except InputError:  # The run would take more steps than any run may.
            return best or advice_sentences.TOO_SLOW
        level = attempt.level
        if attempt.meets_target:
            best = ConfirmedSetting(experiment.name, setting, level)
            runs_on_target += 1
        elif not attempt.completed and (level.seconds or 0) > budget:
            if best or (_timed_again(experiment, setting, level).seconds or 0) > budget:
                return best or advice_sentences.TOO_SLOW
            continue  # The machine was busy.
        elif attempt.completed and (level.floor or 0) >= FLOOR_MARGIN * target:
            # More steps would only raise the floor.
            return best or advice_sentences.HIDDEN_BY_ROUND_OFF
        else:
            missed = h

        factor = _change_factor(attempt, target, order if axis.name == "dt" else 1)
        limited_factor = min(max(factor, 1 / MAX_CHANGE_FACTOR), MAX_CHANGE_FACTOR)
        next_h = _next_setting(axis, h * limited_factor, best, missed)
        if next_h is None or runs_on_target == MAX_RUNS_ON_TARGET:
            break
        if not best and _predict_seconds(axis, order, level, h * factor) > budget:
            level = _timed_again(experiment, setting, level)
            if _predict_seconds(axis, order, level, h * factor) > budget:
                return advice_sentences.TOO_SLOW
        h = next_h
    return best or advice_sentences.TARGET_NOT_REACHED


def _halving(axis: Axis) -> Halving:
    assert isinstance(axis.ladder, Halving)  # `advise` takes no ladder from the user.
    return axis.ladder


def _change_factor(attempt: _Attempt, target: float, power: float) -> float:
    """Return the factor on h that should just meet the target, if the error goes as h^power."""
    error = attempt.level.error
    if error is None or not (attempt.meets_target or error < 1):
        return 1 / RETREAT_FACTOR
    factor = (AIM_FRACTION * target / max(error, 1e-300)) ** (1 / power)
    return factor if attempt.meets_target else min(factor, 1 / MIN_SAVING)


def _next_setting(
    axis: Axis, proposed: float, best: ConfirmedSetting | None, missed: float | None
) -> float | None:
    """Return the h to try next, between the `best` that met the target and the last that `missed`.

    Returns None if no rounded value between them is worth a run.
    """
    h = proposed
    if best:
        smallest = best.level.h * MIN_SAVING
        if missed is not None and not smallest < h < missed:
            h = math.sqrt(best.level.h * missed)
    else:
        smallest = MIN_TOLERANCE if axis.name == "tolerance" else 0
        h = max(h, smallest)
    h = _round_down(axis, min(h, _halving(axis).coarsest))
    return h if smallest <= h and (missed is None or h < missed) else None


def _predict_seconds(axis: Axis, order: float, level: Level, h: float) -> float:
    """Return an optimistic estimate of how long a run at `h` takes, from the run of `level`."""
    seconds = level.seconds or 0
    if axis.name != "dt":
        return seconds * (level.h / h) ** (1 / max(order + 1, 5))
    # A long implicit step iterates more than a short one will, so at most 6 evaluations count.
    share_of_one_step = min(1 / max(level.steps, 1), 6 / max(level.evaluations, 1))
    return _halving(axis).span / h * seconds * share_of_one_step


def _attempt(experiment: Advisable, setting: Setting, h: float, target: float) -> _Attempt:
    """Run and measure one setting."""
    run = experiment.run(setting)
    sample = experiment.measure(run, h)
    return _Attempt(
        replace(sample.level, seconds=run.seconds, floor=sample.floor),
        meets_target=decide([sample], Bound(target)).passed,
        completed=run.status in COMPLETED,
    )


def _timed_again(experiment: Advisable, setting: Setting, level: Level) -> Level:
    """Return the level with a truer time, by repeating its run if that is short."""
    seconds = level.seconds or 0
    if seconds >= 2 * NEGLIGIBLE_SECONDS:
        return level
    started = time.perf_counter()
    for _ in range(MAX_TIMING_REPEATS):
        # A busy machine only adds time, so the shortest time is the truest.
        seconds = min(seconds, experiment.run(setting).seconds)
        if time.perf_counter() - started > NEGLIGIBLE_SECONDS:
            break
    return replace(level, seconds=seconds)


def _round_down(axis: Axis, h: float) -> float:
    """Round a step down to two digits, or a tolerance to 1, 2 or 5 times a power of ten."""
    if axis.name == "dt":
        exponent = math.floor(math.log10(h)) - 1
        return float(f"{math.floor(h / 10**exponent + 1e-9)}e{exponent}")
    exponent = math.floor(math.log10(h) + 1e-9)
    round_values = [float(f"{digit}e{exponent}") for digit in (1, 2, 5)]
    return max(value for value in round_values if value <= h * 1.001)
