"""Makes runs at ever smaller steps, spacings or tolerances, until more would add nothing.

A ladder goes down to the floor where it can afford to, and does not stop at the first good slope:
a slightly wrong method looks right until its small error of low order comes out from under the
rest. A ladder counts work, not time, so a verdict is the same on every machine.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from testbench.analysis.distances import ladder_samples
from testbench.analysis.judge import decide
from testbench.analysis.judge.samples import finest_usable
from testbench.analysis.judge.thresholds import (
    MIN_RUNS,
    MIN_TOLERANCE_RUNS,
    SETTLED_ORDER_TOLERANCE,
)
from testbench.contracts import Axis, Halving, Judgement, Run, Sample, Sampling
from testbench.studies.protocols import Runnable

MIN_TOLERANCE = 1e-13
"""Below this tolerance, error estimates are mostly round-off."""
MAX_RUNS = 40
"""After this many halvings, a step is lost in the round-off of the time."""
CRASH_REASONS = ("crashed", "stops-short")
"""A program may crash at a step too large for it, but not at three steps in a row."""
MAX_UNCHANGED_RUNS = 6
"""An error that is the same to three digits for this many runs is not going to fall."""
MAX_FILL_IN_PASSES = 2
"""Runs are added between those just above the floor up to this many times."""
MAX_SAMPLING_WORK = 1
"""A ladder on random paths grows only while the next one costs no more than this."""
PATHS_GROWTH = 4
"""This many times the paths halve an interval, and the earlier runs add a third to the cost."""

Measure = Callable[[Run, float], Sample]
"""A function that gives the sample of a run at some h."""


class Ladder:
    """The runs that have been made along one axis of an experiment, and their samples."""

    def __init__(self, experiment: Runnable, axis: Axis, measure: Measure) -> None:
        self.experiment = experiment
        self.axis = axis
        self.measure = measure
        self._runs: dict[float, Run] = {}
        self._samples: dict[float, Sample] = {}

    def add(self, h: float) -> None:
        """Make and measure the run at `h`, unless the ladder has it already."""
        if h not in self._runs:
            self._runs[h] = self.experiment.run(self.axis.at(h))
            self._samples[h] = self.measure(self._runs[h], h)

    @property
    def runs(self) -> dict[float, Run]:
        """The runs by their h, coarsest first."""
        return dict(sorted(self._runs.items(), reverse=True))

    @property
    def samples(self) -> list[Sample]:
        """The samples, coarsest first. If errors are distances, the finest run has none."""
        runs = self.runs
        return ladder_samples(self.axis, list(runs.values()), [self._samples[h] for h in runs])

    @property
    def judgement(self) -> Judgement:
        """What the errors say by themselves, with no other evidence."""
        return decide(self.samples, self.axis.claim)


def refine(
    experiment: Runnable, axis: Axis, measure: Measure | None = None, routine_work: float = 1
) -> Ladder:
    """Make the runs of an axis. `measure` replaces the experiment's own measure of the error.

    Even a ladder whose order has settled goes on to runs that cost up to `routine_work`.
    """
    if isinstance(axis.ladder, Sampling):
        return _sample(experiment, axis, axis.ladder, measure or experiment.measure)
    ladder = Ladder(experiment, axis, measure or experiment.measure)
    if isinstance(axis.ladder, Halving):
        _extend(ladder, axis.ladder, routine_work)
        _fill_in(ladder, axis.ladder.span)
    else:
        for h in axis.ladder:
            ladder.add(h)
    return ladder


def _sample(experiment: Runnable, axis: Axis, sampling: Sampling, measure: Measure) -> Ladder:
    """Make runs on shared paths, with more paths or finer steps until the interval decides."""
    steps, paths = list(sampling.steps), sampling.paths
    while True:
        shared = replace(axis, base=replace(axis.base, paths=paths, shared_steps=tuple(steps)))
        ladder = Ladder(experiment, shared, measure)
        for h in steps:
            ladder.add(h)
        judgement = ladder.judgement
        work = experiment.work(ladder.runs[steps[-1]], shared.at(steps[-1]))
        if judgement.settled or PATHS_GROWTH * work > MAX_SAMPLING_WORK:
            return ladder
        if judgement.more_samples or judgement.levels[-1].code == "sampling-noise":
            paths *= PATHS_GROWTH
        elif judgement.levels[-1].trusted or judgement.reason == "beyond-reference":
            steps += [steps[-1] / 2, steps[-1] / 4]
        else:
            return ladder


def _extend(ladder: Ladder, halving: Halving, routine_work: float) -> None:
    """Add ever finer runs, until they reach the floor, settle, or cost too much."""
    axis = ladder.axis
    h = halving.coarsest
    for _ in range(MAX_RUNS):
        ladder.add(h)
        samples = ladder.samples
        next_work = 2 * ladder.experiment.work(ladder.runs[h], axis.at(h))
        if len(samples) > MIN_RUNS and all(sample.at_floor for sample in samples[-2:]):
            steps = round(halving.span / h)
            if not steps or steps % 2 or not all(sample.at_floor for sample in samples):
                return
            # Errors can vanish on one family of grids by symmetry, so try an unrelated one.
            h = halving.span / (24 * steps + 37)
            continue

        may_stop = len(samples) > MIN_RUNS + 1 and next_work > routine_work
        if may_stop and _has_settled(ladder, halving):
            return
        if _is_too_costly(samples, next_work, halving.max_work) or _is_hopeless(samples):
            return
        if axis.name == "tolerance":
            h = float(f"{h / 10:.12g}")
            if h < MIN_TOLERANCE:
                return
        else:
            h /= 2


def _has_settled(ladder: Ladder, halving: Halving) -> bool:
    """Return whether the order has settled, and the experiment asks for no finer runs."""
    judgement = ladder.judgement
    return judgement.settled and not halving.needs_finer_runs(ladder.runs, judgement)


def _is_too_costly(samples: Sequence[Sample], next_work: float, max_work: float) -> bool:
    """Return whether the next run costs more than it is worth.

    A ladder's first runs are made at any finite cost, and a run that would make a fit possible is
    worth twice the allowance.
    """
    if len(samples) <= MIN_RUNS and next_work != math.inf:
        return False
    one_run_short = len(finest_usable(samples)) == MIN_RUNS - 1
    return next_work > (2 * max_work if one_run_short else max_work)


def _is_hopeless(samples: Sequence[Sample]) -> bool:
    """Return whether the last three runs crashed, or the error has long stopped changing."""
    if len(samples) >= 3 and all(_crashed(sample) for sample in samples[-3:]):
        return True
    if len(samples) <= 2 * MAX_UNCHANGED_RUNS:
        return False
    errors = [sample.error for sample in samples[-MAX_UNCHANGED_RUNS:]]
    # An error of 1 is different: that is a solution damped away, which a finer step brings back.
    return np.ptp(errors) < 1e-3 * errors[-1] and abs(errors[-1] - 1) > 0.01


def _crashed(sample: Sample) -> bool:
    return sample.unusable is not None and sample.unusable.reason in CRASH_REASONS


def _fill_in(ladder: Ladder, span: float) -> None:
    """Add runs between those just above the floor, of which a high order or floor leaves few."""
    if ladder.axis.distance:
        return
    for _ in range(MAX_FILL_IN_PASSES):
        samples = ladder.samples
        if not samples[-1].at_floor or _is_well_resolved(ladder.judgement, ladder.axis):
            return
        above_floor = [sample.level.h for sample in samples if not sample.at_floor][-MIN_RUNS:]
        if not above_floor:
            return
        finer = [sample.level.h for sample in samples if sample.level.h < above_floor[-1]]
        for coarse, fine in pairwise(above_floor + finer[:1]):
            between = math.sqrt(coarse * fine)
            ladder.add(span / round(span / between) if span else between)


def _is_well_resolved(judgement: Judgement, axis: Axis) -> bool:
    """Return whether runs in between the present ones would add little."""
    used = sum(level.used for level in judgement.levels)
    if axis.name == "tolerance":
        return used >= MIN_TOLERANCE_RUNS or judgement.verdict == "exact"
    order = judgement.order or 0
    is_whole = abs(order - round(order)) <= SETTLED_ORDER_TOLERANCE * max(1, order)
    if judgement.passed and is_whole:
        return True
    return used >= 2 * MIN_RUNS and judgement.outcome != "undecided"
