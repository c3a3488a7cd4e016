import numpy as np
import pytest

from testbench.gate.timing.ratio import FEWEST_PAIRS, MOST_PAIRS, Ratio, estimate_ratio


def decide(ratios):
    for count in range(FEWEST_PAIRS, MOST_PAIRS + 1):
        if (result := estimate_ratio(ratios[:count]).decision(0.05)) != "inconclusive":
            break
    return result


def noisy(ratio, trials):
    """Processes scatter by 2%, and one in twenty is 32% slow for its whole life."""
    rng = np.random.default_rng(1)
    times = np.exp(rng.normal(0, 0.02, (2, trials, MOST_PAIRS)))
    times *= np.where(rng.random(times.shape) < 0.05, 1.32, 1)
    return ratio * times[0] / times[1]


@pytest.mark.parametrize("pairs", [5, 10, 20])
def test_the_interval_covers_the_truth_as_often_as_it_claims(pairs):
    found = [estimate_ratio(row[:pairs]) for row in noisy(1.2, 1000)]
    assert 0.92 < np.mean([each.low < 1.2 < each.high for each in found]) < 0.985


def test_looking_again_and_again_raises_no_false_alarm():
    assert "fail" not in map(decide, noisy(1, 1000))


def test_a_tenth_more_is_caught_through_the_noise():
    assert list(map(decide, noisy(1.1, 300))).count("fail") >= 270


@pytest.mark.parametrize(
    ("low", "high", "pairs", "result"),
    [
        (1.06, 1.2, 8, "fail"),
        (1.06, 1.2, 5, "inconclusive"),
        (1.04, 1.2, 20, "inconclusive"),
        (1.02, 1.04, 5, "pass"),
        (0.5, 0.9, 5, "improved"),
    ],
)
def test_a_decision_needs_the_whole_interval(low, high, pairs, result):
    assert Ratio((low + high) / 2, low, high, pairs).decision(0.05) == result
