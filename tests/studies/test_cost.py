"""How often the runs of a ladder are timed."""

import statistics
from itertools import product
from types import SimpleNamespace

import pytest

from testbench.contracts import Axis
from testbench.results.records import Convergence, Level
from testbench.studies.cost import MEDIAN_PRECISION, time_ladder


def time_one_level(first_guess, times):
    """Return the timed level, and how many of the given `times` were asked for."""
    remaining = iter(times)
    experiment = SimpleNamespace(
        axes=lambda: [Axis("dt", None, [0.1])],
        run=lambda setting: SimpleNamespace(seconds=next(remaining)),
    )
    levels = [Level(0.1, 1e-3, seconds=first_guess)]
    finding = Convergence("a", "b", "confirmed", 1, 1, "", levels, reason="as-claimed")
    (level,) = time_ladder(experiment, finding, crowded=True).levels
    return level, len(times) - len(list(remaining))


@pytest.mark.parametrize(
    ("first_guess", "times", "median", "runs"),
    [
        (0.05, [1.01, 1, 9], 1.01, 2),
        (0.05, [2, 1, 1.5], 1.5, 3),
        (1e-4, [1, 1, 5, 1, 1, 5, 5], 1, 5),
        (1e-4, [7, 6, 5, 4, 3, 2, 1], 4, 7),
        (0.5, [1, 2], 1, 1),
    ],
)
def test_repeats_stop_once_most_of_them_agree(first_guess, times, median, runs):
    level, made = time_one_level(first_guess, times)
    assert (level.seconds, made) == (median, runs)


@pytest.mark.parametrize("repeats", [3, 4, 5])
def test_stopping_early_keeps_the_median_of_all_the_repeats(repeats):
    for times in product([1, 1.02, 1.5, 3], repeat=repeats):
        level, _ = time_one_level(0.01 / (repeats + 0.5), times)
        assert level.seconds == pytest.approx(statistics.median_low(times), rel=MEDIAN_PRECISION)
