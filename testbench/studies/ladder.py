"""Runs at ever smaller steps, spacings or tolerances, until they have told all that they can.

A ladder goes down to the floor where it can afford to, and does not stop at the first good slope:
a slightly wrong method looks right until its small error of low order comes out from under the
rest. It counts work, not time, so a verdict is the same on every machine.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from testbench.analysis.bound import judge_bound
from testbench.analysis.order import (
    MIN_POINTS,
    OrderFit,
    Sample,
    finest_usable,
    from_distances,
    judge_order,
)
from testbench.analysis.tolerance import judge_tolerances
from testbench.contracts import Axis, Experiment, Run
from testbench.results.records import COMPLETED

TIGHTEST = 1e-13
"""A tolerance. Below it, error estimates are mostly round-off."""
MOST_RUNS = 40
"""By then a step is lost in the round-off of the time."""
HOPELESS = ("crashed", "stops-short")
"""A program may crash at a step too large for it, but not at three steps in a row."""
STUCK = 6
"""An error that is the same to three digits for so many runs is not going to fall."""


class Ladder:
    def __init__(
        self, experiment: Experiment, axis: Axis, measure: Callable[[Run, float], Sample]
    ) -> None:
        self.experiment, self.axis, self.measure = experiment, axis, measure
        self.runs: dict[float, Run] = {}
        self._measured: dict[float, Sample] = {}

    def add(self, h: float) -> None:
        if h not in self.runs:
            self.runs[h] = self.experiment.run(self.axis.at(h))
            self._measured[h] = self.measure(self.runs[h], h)

    @property
    def samples(self) -> list[Sample]:
        """Coarsest first."""
        steps, distance = sorted(self.runs, reverse=True), self.axis.distance
        samples = [self._measured[h] for h in steps]
        if not distance:
            return samples
        gaps = [
            distance(a, b) if a.status in COMPLETED and b.status in COMPLETED else math.nan
            for a, b in pairwise(map(self.runs.__getitem__, steps))
        ]
        return from_distances(samples, gaps, self.axis.claim)

    @property
    def fit(self) -> OrderFit:
        if self.axis.single:
            return judge_bound(self.samples[0], self.axis.within)
        if self.axis.name == "tolerance":
            return judge_tolerances(self.samples)
        return judge_order(self.samples, self.axis.claim, self.axis.scatter)


def refine(
    experiment: Experiment,
    axis: Axis,
    measure: Callable[[Run, float], Sample] | None = None,
    routine: float = 1,
) -> Ladder:
    """Even a settled ladder goes on to runs of `routine` work. `measure` replaces the error."""
    ladder = Ladder(experiment, axis, measure or experiment.measure)
    for h in axis.given:
        ladder.add(h)
    if not axis.given:
        _extend(ladder, routine)
        _fill_in(ladder)
    return ladder


def _extend(ladder: Ladder, routine: float) -> None:
    axis, h = ladder.axis, ladder.axis.coarsest
    for _ in range(MOST_RUNS):
        ladder.add(h)
        samples, next_work = ladder.samples, 2 * ladder.experiment.work(ladder.runs[h], axis.at(h))
        enough = len(samples) > MIN_POINTS
        if enough and all(sample.at_floor for sample in samples[-2:]):
            count = round(axis.span / h)
            if not count or count % 2 or not all(sample.at_floor for sample in samples):
                return
            # Errors can vanish on one family of grids by symmetry, so try an unrelated one.
            h = axis.span / (24 * count + 37)
            continue
        settled = len(samples) > MIN_POINTS + 1 and next_work > routine and ladder.fit.settled
        one_short = len(finest_usable(samples)) == MIN_POINTS - 1  # worth twice the allowance
        dear = next_work > axis.most_work * (1 + one_short) and (enough or next_work == math.inf)
        h = float(f"{h / 10:.12g}") if axis.name == "tolerance" else h / 2
        if settled or dear or _hopeless(samples) or (axis.name == "tolerance" and h < TIGHTEST):
            return


def _hopeless(samples: list[Sample]) -> bool:
    if sum(bool(x.unusable and x.unusable.reason in HOPELESS) for x in samples[-3:]) == 3:
        return True
    # An error of 1 is different: that is a solution damped away, which a finer step brings back.
    errors = [sample.error for sample in samples[-STUCK:]]
    late = len(samples) > 2 * STUCK
    return late and np.ptp(errors) < 1e-3 * errors[-1] and abs(errors[-1] - 1) > 0.01


def _fill_in(ladder: Ladder) -> None:
    """A high order, or a high floor, leaves few runs between the two ends."""
    span = ladder.axis.span
    for _ in range(0 if ladder.axis.distance else 2):
        samples = ladder.samples
        many = sum(x.used for x in ladder.fit.levels) >= 2 * MIN_POINTS
        if ladder.fit.sharp or many or not samples[-1].at_floor:
            return
        above = [x.level.h for x in samples if not x.at_floor][-MIN_POINTS:]
        below = [x.level.h for x in samples if above and x.level.h < above[-1]][:1]
        for coarse, fine in pairwise(above + below):
            between = math.sqrt(coarse * fine)
            ladder.add(span / round(span / between) if span else between)
