"""Reduces a solver's history to one value: the last, or the mean if it keeps oscillating."""

from collections.abc import Sequence

import numpy as np

from testbench.analysis.richardson import SAFETY_FACTOR
from testbench.analysis.runs.records import History, Sampled
from testbench.base.arrays import Floats

MIN_HISTORY_ROWS = 4
"""Fewer rows can't show whether an iteration has converged."""
TAIL_FRACTION = 0.1
"""The rate of convergence is that from the last such part of a history but one to the last."""
MAX_CONTRACTION = 0.99
"""A history that is not slowing down is taken to go on at this rate, for ten times its length."""
MIN_CROSSINGS = 6
"""A history oscillates if its second half crosses its trend this often, which is three cycles."""
MIN_SUSTAINED_FRACTION = 0.5
"""An oscillation dies away if its last quarter has less than this much of the third's amplitude."""
NEGLIGIBLE_FRACTION = 1e-9
"""An oscillation under this fraction of the value is round-off."""
BATCHES = 6
"""A batch is the averaging time over this. Fewer vary too much, and more are not independent."""
COVERAGE_FACTOR = 2.6
"""This is Student's t for 95% and the 5 degrees of freedom of those batches."""
START_UP_SIGMAS = 4
"""A batch is part of the start-up if its mean is this many deviations from the later batches'."""
MIN_TREND_CORRELATION = 0.85
"""Batch means that follow a line this closely are drifting, and the drift is part of the error."""
SETTLED_FRACTION = 1e-3
"""A history has settled if its last part moves by under this fraction of its whole range."""
START_FRACTION = 0.05
"""Runs that are one motion at different steps agree over this first fraction of their span."""
MAX_START_DIFFERENCE = 0.1
"""They then differ by less than this fraction of the size of their later oscillation."""


def reduce_history(run: Sampled) -> History:
    """Return the value that a history comes to, with its iterative or its sampling error."""
    if not keeps_oscillating(run):
        return History(run, float(run.values[-1]), _iterative_error(run))
    t, values = _evenly_spaced(run)
    start = _end_of_start_up(values)
    values = values[start:]
    means = _batch_means(values, len(values) // BATCHES)
    error = COVERAGE_FACTOR * means.std(ddof=1) / np.sqrt(BATCHES)
    if error and abs(np.corrcoef(means, np.arange(len(means)))[0, 1]) > MIN_TREND_CORRELATION:
        error += np.ptp(means)
    return History(run, float(_batch_means(values, len(values))[0]), float(error), float(t[start]))


def _evenly_spaced(run: Sampled) -> tuple[Floats, Floats]:
    """Return a history at even times, so that short steps count for no more than long ones."""
    t = np.linspace(run.points[0, 0], run.points[0, -1], len(run.values))
    return t, np.interp(t, run.points[0], run.values)


def keeps_oscillating(run: Sampled) -> bool:
    """Return whether the second half of a history swings about its trend, and does not die away."""
    late = _evenly_spaced(run)[1][len(run.values) // 2 :]
    if len(late) < 2 * BATCHES:
        return False
    steps = np.linspace(-1, 1, len(late))
    swings = late - np.polyval(np.polyfit(steps, late, 1), steps)
    crossings = np.count_nonzero(np.diff(swings > 0))
    earlier, later = np.array_split(swings, 2)
    negligible = max(2 * run.rounding, NEGLIGIBLE_FRACTION * np.abs(late).max())
    is_sustained = later.std() > max(MIN_SUSTAINED_FRACTION * earlier.std(), negligible)
    return bool(crossings >= MIN_CROSSINGS and is_sustained)


def has_settled(run: Sampled) -> bool:
    """Return whether a history has come to rest."""
    tail = run.values[-max(2, int(TAIL_FRACTION * len(run.values))) :]
    return bool(np.ptp(tail) <= SETTLED_FRACTION * np.ptp(run.values) + 2 * run.rounding)


def start_together(runs: Sequence[Sampled]) -> bool:
    """Return whether runs begin as one motion, which they follow ever better as they are refined.

    That is so if some pair agrees at first, and far better than another.
    """
    start = max(run.points[0, 0] for run in runs)
    end = min(run.points[0, -1] for run in runs)
    times = min((run.points[0] for run in runs), key=len)
    times = times[times >= start]
    times = times[: max(MIN_HISTORY_ROWS, np.sum(times <= start + START_FRACTION * (end - start)))]
    if end <= start or not times.size:
        return False
    early = [np.interp(times, run.points[0], run.values) for run in runs]
    gaps = [np.abs(a - b).mean() for i, a in enumerate(early) for b in early[:i]]
    amplitude = runs[0].values[len(runs[0].values) // 2 :].std()
    converge = len(gaps) == 1 or min(gaps) < max(max(gaps) / 2, SETTLED_FRACTION * amplitude)
    return bool(converge and min(gaps) < MAX_START_DIFFERENCE * amplitude)


def _iterative_error(run: Sampled) -> float:
    """Return how far the last value may be from the limit, if the changes shrink geometrically."""
    length = max(1, int(TAIL_FRACTION * len(run.values)))
    last = np.ptp(run.values[-length - 1 :])
    before = np.ptp(run.values[-2 * length - 1 : -length])
    if last <= max(4 * run.rounding, NEGLIGIBLE_FRACTION * abs(run.values[-1])):
        return float(last)
    contraction = min(last / before, MAX_CONTRACTION) if before else MAX_CONTRACTION
    remaining = SAFETY_FACTOR * last * contraction / (1 - contraction)
    # A history that turns round may only be slowing at the top of a swing.
    tail = run.values[-3 * length - 1 :]
    turns = np.ptp(tail) > SAFETY_FACTOR * abs(tail[-1] - tail[0])
    return float(max(remaining, np.ptp(tail) if turns else 0))


def _batch_means(values: Floats, length: int) -> Floats:
    """Return the means of batches that overlap by half.

    Each is tapered by a Hann window, so that a part of a cycle at its ends does not bias it.
    """
    window = np.hanning(length + 2)[1:-1]
    batches = np.lib.stride_tricks.sliding_window_view(values, length)[:: max(1, length // 2)]
    return batches @ window / window.sum()


def _end_of_start_up(values: Floats) -> int:
    """Return the row from which the batches are like those of the second half."""
    length = max(2, len(values) // (2 * BATCHES))
    means = _batch_means(values, length)
    late = means[len(means) // 2 :]
    is_unlike = np.abs(means[: len(means) // 2] - late.mean()) > START_UP_SIGMAS * late.std(ddof=1)
    last_unlike = np.flatnonzero(is_unlike).max(initial=0)
    return int(min(last_unlike * (length // 2) + length, len(values) // 2))
