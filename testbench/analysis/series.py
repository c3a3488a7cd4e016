"""Classifies a saved series of an invariant, and measures its drift with an uncertainty.

No longer run can be made, and the series may be noisy, so the test is statistical. The series is
cut into blocks, and it drifts if their means move further than their scatter explains.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from testbench.analysis.drift import MAX_CONSERVED_DEVIATION, MIN_POINTS, MIN_SHIFT_FRACTION
from testbench.analysis.floor import round_off
from testbench.analysis.series_jumps import find_series_jumps, is_staircase
from testbench.base.arrays import Floats
from testbench.results.findings import Why
from testbench.results.records import DriftVerdict, Jump
from testbench.sentences import series as series_sentences

BLOCKS = 10
"""The series is cut into this many blocks, each long enough to average out its oscillations."""
OTHER_BLOCKS = 12
"""A cycle as long as a block can mimic a trend, so the fit is checked with this many blocks."""
BAND_WINDOWS = 5
"""The peaks of a steady oscillation are compared in this many windows, each of a cycle or more."""
MIN_STARTING_FRACTION = 1e-3
"""A starting value under this fraction of the next is taken for zero."""
MAX_ZERO_CROSSINGS = 3
"""A series that changes sign more often than this fluctuates about zero."""
MIN_SUSPECT_RISE = 1.75
"""A trend of this many standard deviations of the series is too large to call bounded."""
CONFIDENCE = 0.95
"""This is the two-sided confidence level of the rate's uncertainty."""
DRIFT_CONFIDENCE = 0.998
"""A series is said to drift only at this confidence, since a false alarm is costly."""
MAX_INDEPENDENT_CORRELATION = 0.3
"""Short blocks that resemble their neighbours more than this are not independent."""
MIN_STEADY_FRACTION = 0.98
"""Blocks move steadily if their net change is this fraction of the distance that they travel. Few
random walks go so straight."""
MIN_RUNAWAY_FRACTION = 0.9
"""After a change as large as the invariant itself, this smaller fraction is enough."""
MIN_MOVE_FRACTION = 0.1
"""A steady drift has at least three moves of this fraction of its largest, unlike one event."""
BAND_MARGIN = 0.1
"""A series has left its early band if it is out by this fraction of its whole range."""
MIN_RUNAWAY = 0.5
"""An invariant that has changed by this fraction of itself, and is staying away, has drifted."""
MIN_SWINGS = 3
"""A series that passes through its middle fewer times has not been seen to repeat."""
MAX_FLUCTUATION_STDERR = 0.25
"""A larger scatter among blocks comes from a few events, and is not sampling error."""


@dataclass(frozen=True)
class SeriesFit:
    """What a series does. Changes are fractions of `scale`."""

    verdict: DriftVerdict
    t: Floats
    deviation: Floats
    """The change since the first row, without any jumps that are no part of the drift."""
    scale: float
    is_relative: bool
    """Whether `scale` is the size of the starting value. If that is about 0, `scale` is 1."""
    noise: float
    """The change that printed digits or round-off can hide."""
    largest_change: float
    """The largest change since the first row, with the jumps."""
    drift: float | None = None
    uncertainty: float | None = None
    """Half the width of an interval about `drift`."""
    jumps: Sequence[Jump] = ()
    jumps_add_up: bool = False
    """Whether the jumps go one way, so that they are the drift and are left in `deviation`."""
    undecided: Why | None = None


@dataclass(frozen=True)
class _Trend:
    rise: float
    """The change of the fitted line from the start to the end."""
    stderr: float
    degrees_of_freedom: int

    def half_width(self, confidence: float) -> float:
        from scipy.special import stdtrit  # slow to import

        return float(self.stderr * stdtrit(self.degrees_of_freedom, (1 + confidence) / 2))


def fit_series(t: Floats, values: Floats, rounding: float) -> SeriesFit:
    """Classify finite values at monotonic times. `rounding` is how far printing may move one."""
    is_relative = not _starts_near_zero(values)
    scale = abs(float(values[0])) if is_relative else 1.0
    raw = (values - values[0]) / scale
    arithmetic = round_off(len(t)) * (1 if is_relative else float(np.abs(values).max()))
    noise = max(2.001 * rounding / scale, arithmetic)
    largest = float(np.abs(raw).max())
    if len(t) < MIN_POINTS:
        why = Why("too-few-steps", series_sentences.too_few_rows(len(t), MIN_POINTS))
        return SeriesFit("unresolved", t, raw, scale, is_relative, noise, largest, undecided=why)

    rows, heights, height_stderr = find_series_jumps(raw, noise)
    add_up = is_staircase(heights)
    steps = np.zeros(len(t))
    steps[rows + 1] = 0 if add_up else heights
    deviation = raw - np.cumsum(steps)
    trend = _fit_trend(t, deviation, 0 if add_up else float(np.linalg.norm(height_stderr)))
    verdict: DriftVerdict = "conserved"
    drift, undecided = trend.rise, None
    if np.abs(deviation).max() > noise:
        verdict, drift, undecided = _classify(t, deviation, noise, trend, is_relative, add_up)
    elif noise > max(MAX_CONSERVED_DEVIATION, MIN_SHIFT_FRACTION * largest):
        verdict = "unresolved"
        undecided = Why("too-few-digits", series_sentences.hidden_by_digits(noise))
    elif len(rows) or (noise > arithmetic and values.any()):
        verdict = "bounded"
    jumps = [
        Jump(float(t[row] + t[row + 1]) / 2, float(height))
        for row, height in zip(rows, heights, strict=True)
    ]
    uncertainty = math.hypot(trend.half_width(CONFIDENCE), noise)
    return SeriesFit(
        verdict, t, deviation, scale, is_relative, noise, largest, drift, uncertainty, jumps,
        add_up, undecided,
    )  # fmt: skip


def _classify(
    t: Floats, deviation: Floats, noise: float, trend: _Trend, is_relative: bool, jumps_add_up: bool
) -> tuple[DriftVerdict, float, Why | None]:
    """Return the verdict on a series that changes, its net change, and why if it is undecided."""
    residuals = _residuals(t, deviation)
    # An oscillation can mimic a drift of this size, at its worst phase.
    mimicked = MIN_SHIFT_FRACTION * float(np.ptp(np.percentile(residuals, [2, 98])))
    is_significant = abs(trend.rise) > max(trend.half_width(DRIFT_CONFIDENCE), mimicked, noise)
    is_evident = jumps_add_up or (is_relative and _runs_away(deviation))
    if is_significant or is_evident or _moves_steadily(deviation, noise):
        # A curve, unlike a line, changes by more or less than its fitted trend.
        is_smooth = np.abs(np.diff(deviation)).sum() < 2 * abs(deviation[-1])
        drift = float(deviation[-1]) if is_evident or is_smooth else trend.rise
        return "growing" if drift > 0 else "decaying", drift, None
    suspect = max(trend.stderr, MIN_SUSPECT_RISE * float(residuals.std()), noise)
    is_unsteady = _leaves_its_band(deviation, noise) or _is_one_swing(deviation, noise)
    if abs(trend.rise) > suspect or is_unsteady:
        return "unresolved", trend.rise, Why("wanders", series_sentences.wanders())
    return "bounded", trend.rise, None


def _starts_near_zero(values: Floats) -> bool:
    """Return whether the starting value is no scale, as that of an error or a momentum is not."""
    crossings = np.count_nonzero(np.diff(np.sign(values)))
    is_dwarfed = abs(values[0]) <= MIN_STARTING_FRACTION * np.abs(values[:2]).max()
    return bool(is_dwarfed or crossings > MAX_ZERO_CROSSINGS)


def _block_means(values: Floats, blocks: int) -> Floats:
    """Return the mean of each block, tapered so that a broken cycle at its ends counts little."""
    parts = np.array_split(values, blocks)
    return np.array([np.average(part, weights=np.hanning(len(part) + 2)[1:-1]) for part in parts])


def _fit_trend(t: Floats, deviation: Floats, jump_stderr: float) -> _Trend:
    """Fit a line to the blocks. `jump_stderr` is the doubt that removing the jumps has added.

    Errors that accumulate make a random walk, which a fit that assumes independent blocks would
    take for a drift. Unless short blocks are seen to be independent, the scatter of the changes
    from block to block gives the uncertainty, and that holds for a random walk too.
    """
    progress = (t - t[0]) / (t[-1] - t[0])
    short_blocks = min(4 * BLOCKS, len(t))
    x, means = _block_means(progress, short_blocks), _block_means(deviation, short_blocks)
    residuals = means - np.polyval(np.polyfit(x, means, 1), x)
    correlation = (residuals[1:] @ residuals[:-1]) / ((residuals @ residuals) or 1)

    is_independent = correlation <= MAX_INDEPENDENT_CORRELATION
    lines = [
        _line_through_blocks(progress, deviation, blocks, is_independent)
        for blocks in (BLOCKS, OTHER_BLOCKS)
    ]
    (rise, stderr), (other_rise, other_stderr) = lines
    stderr = max(stderr, other_stderr, abs(rise - other_rise))
    trends = [_Trend((rise + other_rise) / 2, stderr, BLOCKS - 2), _fit_band(progress, deviation)]
    best = min(filter(None, trends), key=lambda trend: trend.half_width(DRIFT_CONFIDENCE))
    # A step in the middle of a series raises its fitted line by 3/2 of that step.
    return replace(best, stderr=math.hypot(best.stderr, 3 / 2 * jump_stderr))


def _fit_band(progress: Floats, deviation: Floats) -> _Trend | None:
    """Fit a line to the middle of a steady oscillation, or return None if there is none.

    With few cycles, the peaks show a drift that the means of blocks can't.
    """
    windows = np.array_split(deviation, BAND_WINDOWS)
    low, high = np.transpose([(window.min(), window.max()) for window in windows])
    if len(windows[-1]) < MIN_POINTS or np.ptp(high - low) >= BAND_MARGIN * np.mean(high - low):
        return None
    x = np.array([window.mean() for window in np.array_split(progress, BAND_WINDOWS)])
    line, covariance = np.polyfit(x, (low + high) / 2, 1, cov=True)
    # A peak may be anywhere in its window, however well the line fits.
    stderr = math.hypot(math.sqrt(covariance[0, 0]), line[0] / BAND_WINDOWS**2)
    return _Trend(float(line[0]), stderr, BAND_WINDOWS - 2)


def _line_through_blocks(
    progress: Floats, deviation: Floats, blocks: int, is_independent: bool
) -> tuple[float, float]:
    """Return the slope of a line through the means of so many blocks, and its standard error."""
    x, means = _block_means(progress, blocks), _block_means(deviation, blocks)
    line = np.polyfit(x, means, 1)
    if is_independent:
        scatter = np.linalg.norm(means - np.polyval(line, x)) / math.sqrt(blocks - 2)
        return float(line[0]), float(scatter / np.linalg.norm(x - x.mean()))
    # In a random walk, the change between the means of two blocks has about 2/3 of the variance of
    # that between their starts, and a fitted slope has 6/5 of the variance of the net change.
    surprises = np.diff(means) - line[0] * np.diff(x)
    return float(line[0]), float(np.std(surprises, ddof=1) * math.sqrt(blocks * 3 / 2 * 6 / 5))


def _residuals(t: Floats, deviation: Floats) -> Floats:
    """Return the deviation without its linear trend."""
    progress = (t - t[0]) / (t[-1] - t[0])
    return deviation - np.polyval(np.polyfit(progress, deviation, 1), progress)


def _moves_steadily(deviation: Floats, noise: float) -> bool:
    """Return whether the blocks move one way, at whatever rate, and well out of their own band."""
    blocks = np.array_split(deviation, BLOCKS)
    moves = np.diff([np.median(block) for block in blocks])
    sizes, net = np.sort(np.abs(moves)), abs(moves.sum())
    band = np.median([np.ptp(np.percentile(block, [25, 75])) for block in blocks])
    is_one_way = net >= MIN_STEADY_FRACTION * sizes.sum()
    return bool(
        is_one_way and net > max(band, noise) and sizes[-3] >= MIN_MOVE_FRACTION * sizes[-1]
    )


def _runs_away(deviation: Floats) -> bool:
    """Return whether the invariant ends far from its start, and has not turned back on the way."""
    levels = [0, *(np.median(block) for block in np.array_split(deviation, BLOCKS)), deviation[-1]]
    is_one_way = abs(deviation[-1]) >= MIN_RUNAWAY_FRACTION * np.abs(np.diff(levels)).sum()
    is_furthest = abs(deviation[-1]) >= MIN_RUNAWAY_FRACTION * np.abs(deviation).max()
    return bool(is_one_way and is_furthest and abs(deviation[-1]) > MIN_RUNAWAY)


def _leaves_its_band(deviation: Floats, noise: float) -> bool:
    """Return whether the series ends outside the range of its first half."""
    first_half, tenth = deviation[: len(deviation) // 2], max(1, len(deviation) // BLOCKS)
    # Quartiles show a band that widens, and the last rows a run that is starting to blow up.
    late = np.percentile(deviation[-max(MIN_POINTS // 2, 2 * tenth) :], [25, 75])
    margin = max(BAND_MARGIN * np.ptp(deviation), noise)
    if max(late) > first_half.max() + margin or min(late) < first_half.min() - margin:
        return True
    earlier = deviation[: -max(3, tenth)]
    return bool(abs(np.median(deviation[-3:]) - np.median(earlier)) > 3 * np.ptp(earlier) + noise)


def _is_one_swing(deviation: Floats, noise: float) -> bool:
    """Return whether the series only goes out and comes back, which shows no bound."""
    low, high = np.percentile(deviation, [40, 60])
    sides = (deviation > high)[(deviation < low) | (deviation > high)]
    return bool(high - low > noise and np.count_nonzero(np.diff(sides)) < MIN_SWINGS)


def fluctuations(fits: Sequence[SeriesFit]) -> list[tuple[float, float]]:
    """Return the standard deviation of each series over the span that all have, and its scatter.

    The deviation is in the series' own unit, and its scatter is a fraction of it. Runs that follow
    the same motion share their sampling error, which then does not affect their ratio.
    """
    span = min(abs(fit.t[-1] - fit.t[0]) for fit in fits)
    curves = []
    for fit in fits:
        elapsed = np.abs(fit.t - fit.t[0])
        rows = max(MIN_POINTS, int(np.searchsorted(elapsed, span * (1 + 1e-9))))
        curves.append((elapsed[:rows], fit.deviation[:rows] * fit.scale))
    found = []
    for i, (elapsed, values) in enumerate(curves):
        squares = (values - values.mean()) ** 2
        if not squares.any():
            found.append((0.0, 0.0))
            continue
        variances = [block.mean() for block in np.array_split(squares, BLOCKS)]
        scatter = np.std(variances, ddof=1) / math.sqrt(BLOCKS) / squares.mean() / 2
        neighbour = np.interp(elapsed, *curves[i - 1 if i else 1])
        shared = np.corrcoef(values, neighbour)[0, 1] ** 2 if np.ptp(neighbour) else 0
        scatter = min(scatter * math.sqrt(max(0, 1 - shared)), MAX_FLUCTUATION_STDERR)
        found.append((math.sqrt(squares.mean()), float(scatter)))
    return found
