import numpy as np
import pytest

from testbench.gate.timing.ratio import (
    MAX_PAIRS,
    MAX_SLOW_START_PAIRS,
    MIN_PAIRS,
    Ratio,
    estimate_from_few_pairs,
    estimate_ratio,
    slow_start_pairs_to_fail,
)


def decide(ratios):
    for count in range(MIN_PAIRS, MAX_PAIRS + 1):
        if (result := estimate_ratio(ratios[:count]).decide(0.05)) != "inconclusive":
            break
    return result


def decide_with_slow_starts(ratios):
    for count in range(1, MAX_SLOW_START_PAIRS + 1):
        some = ratios[:count]
        estimate = (
            estimate_from_few_pairs(some, 0.005) if count < MIN_PAIRS else estimate_ratio(some)
        )
        if (result := estimate.decide(0.05, slow_start_pairs_to_fail(1))) != "inconclusive":
            break
    return result


def noisy(ratio, trials):
    """Processes scatter by 2%, and one in twenty is 32% slow for its whole life."""
    rng = np.random.default_rng(1)
    times = np.exp(rng.normal(0, 0.02, (2, trials, MAX_PAIRS)))
    times *= np.where(rng.random(times.shape) < 0.05, 1.32, 1)
    return ratio * times[0] / times[1]


@pytest.mark.parametrize("pairs", [5, 10, 20])
def test_the_interval_covers_the_truth_as_often_as_it_claims(pairs):
    estimate = [estimate_ratio(row[:pairs]) for row in noisy(1.2, 1000)]
    assert 0.92 < np.mean([ratio.low < 1.2 < ratio.high for ratio in estimate]) < 0.985


def test_looking_again_and_again_raises_no_false_alarm():
    assert "fail" not in map(decide, noisy(1, 1000))


def test_a_tenth_more_is_caught_through_the_noise():
    assert list(map(decide, noisy(1.1, 300))).count("fail") >= 270


def test_few_starts_raise_no_false_alarm_and_seldom_pass_a_tenth_more():
    assert "fail" not in map(decide_with_slow_starts, noisy(1, 1000))
    assert list(map(decide_with_slow_starts, noisy(1.1, 1000))).count("pass") <= 10


@pytest.mark.parametrize(
    ("low", "high", "pairs", "result"),
    [
        (1.06, 1.2, 8, "fail"),
        (1.06, 1.2, 5, "inconclusive"),
        (1.04, 1.2, 20, "inconclusive"),
        (1.02, 1.04, 5, "pass"),
        (0.5, 0.9, 5, "improved"),
        (0.8, 0.85, 1, "inconclusive"),
        (0.98, 1.04, 1, "pass"),
    ],
)
def test_a_decision_needs_the_whole_interval(low, high, pairs, result):
    assert Ratio((low + high) / 2, low, high, pairs).decide(0.05) == result
