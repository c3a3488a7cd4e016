"""Runs at ever smaller steps, spacings or tolerances, until they have told all that they can.

A ladder goes down to the floor where it can afford to, and does not stop at the first good slope:
a slightly wrong method looks right until its small error of low order comes out from under the
rest. It counts work, not time, so a verdict is the same on every machine.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from testbench.analysis.distances import of_ladder
from testbench.analysis.judge import decide
from testbench.analysis.judge.samples import finest_usable
from testbench.analysis.judge.thresholds import ENOUGH_TOLERANCES, MIN_RUNS, SHARP
from testbench.contracts import Axis, Experiment, Halving, Judgement, Run, Sample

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
        self._runs: dict[float, Run] = {}
        self._measured: dict[float, Sample] = {}

    def add(self, h: float) -> None:
        if h not in self._runs:
            self._runs[h] = self.experiment.run(self.axis.at(h))
            self._measured[h] = self.measure(self._runs[h], h)

    @property
    def runs(self) -> dict[float, Run]:
        """Coarsest first, like `samples`."""
        return dict(sorted(self._runs.items(), reverse=True))

    @property
    def samples(self) -> list[Sample]:
        runs = self.runs
        return of_ladder(self.axis, list(runs.values()), [self._measured[h] for h in runs])

    @property
    def seen(self) -> Judgement:
        """What the errors say by themselves."""
        return decide(self.samples, self.axis.claim)


def refine(
    experiment: Experiment,
    axis: Axis,
    measure: Callable[[Run, float], Sample] | None = None,
    routine: float = 1,
) -> Ladder:
    """Even a settled ladder goes on to runs of `routine` work. `measure` replaces the error."""
    ladder = Ladder(experiment, axis, measure or experiment.measure)
    if isinstance(axis.ladder, Halving):
        _extend(ladder, axis.ladder, routine)
        _fill_in(ladder, axis.ladder.span)
    else:
        for h in axis.ladder:
            ladder.add(h)
    return ladder


def _extend(ladder: Ladder, halving: Halving, routine: float) -> None:
    axis, h = ladder.axis, halving.coarsest
    for _ in range(MOST_RUNS):
        ladder.add(h)
        samples, next_work = ladder.samples, 2 * ladder.experiment.work(ladder.runs[h], axis.at(h))
        enough = len(samples) > MIN_RUNS
        if enough and all(sample.at_floor for sample in samples[-2:]):
            count = round(halving.span / h)
            if not count or count % 2 or not all(sample.at_floor for sample in samples):
                return
            # Errors can vanish on one family of grids by symmetry, so try an unrelated one.
            h = halving.span / (24 * count + 37)
            continue
        settled = len(samples) > MIN_RUNS + 1 and next_work > routine and ladder.seen.settled
        settled = settled and not halving.goes_on(ladder.runs, ladder.seen)
        one_short = len(finest_usable(samples)) == MIN_RUNS - 1  # worth twice the allowance
        dear = next_work > halving.most_work * (1 + one_short) and (enough or next_work == math.inf)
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


def _fill_in(ladder: Ladder, span: float) -> None:
    """A high order, or a high floor, leaves few runs between the two ends."""
    for _ in range(0 if ladder.axis.distance else 2):
        samples = ladder.samples
        if not samples[-1].at_floor or _is_sharp(ladder.seen, ladder.axis):
            return
        above = [x.level.h for x in samples if not x.at_floor][-MIN_RUNS:]
        below = [x.level.h for x in samples if above and x.level.h < above[-1]][:1]
        for coarse, fine in pairwise(above + below):
            between = math.sqrt(coarse * fine)
            ladder.add(span / round(span / between) if span else between)


def _is_sharp(seen: Judgement, axis: Axis) -> bool:
    """Whether runs in between would add little."""
    used, order = sum(level.used for level in seen.levels), seen.order or 0
    if axis.name == "tolerance":
        return used >= ENOUGH_TOLERANCES or seen.verdict == "exact"
    whole = abs(order - round(order)) <= SHARP * max(1, order)
    return (seen.passed and whole) or (used >= 2 * MIN_RUNS and seen.outcome != "undecided")
