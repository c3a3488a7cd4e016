import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from testbench.analysis.cost import cheapest
from testbench.analysis.order import Sample, judge_order, judge_tolerances
from testbench.methods.trees import trees
from testbench.results.records import PASSING_ORDER, Convergence, Level

H = 0.5 ** np.arange(1, 13)


def samples(errors, steps=H, floor=1e-14):
    return [Sample(Level(h, error), floor) for h, error in zip(steps, errors, strict=False)]


@pytest.mark.parametrize(
    ("errors", "verdict"),
    [
        (H**3, "confirmed"),
        (H**3 + 5 * H**4, "confirmed"),
        (H**4, "higher"),
        (H**2, "lower"),
        (H**3 + 1e-7 * H, "lower"),
        (H**3 + 1e-6, "stalled"),
        (1e-8 / H, "diverged"),
        (H**3 * np.tile([1, 6, 0.3], 4), "erratic"),
        (0 * H + 1e-16, "exact"),
        (H[:2] ** 3, "unresolved"),
        (0 * H + 2, "unresolved"),
        ([*H[:8] ** 3, math.nan], "diverged"),
    ],
)
def test_verdicts(errors, verdict):
    assert judge_order(samples(errors), 3).verdict == verdict


def test_errors_under_a_poor_reference_are_not_called_exact():
    assert judge_order(samples(1e-6 * H, floor=1e-5), 3).verdict == "unresolved"


def test_each_point_left_out_says_why():
    fit = judge_order(samples([math.inf, 3, 0.1, *H[3:9] ** 4, 1e-15]), 4)
    assert fit.order == approx(4)
    assert [level.reason for level in fit.levels if not level.used] == [
        "the error is not finite",
        "the error is as large as the solution",
        "before the asymptotic range",
        "at the round-off floor",
    ]


@given(
    st.lists(st.floats(0, 1), min_size=0, max_size=10), st.sampled_from([math.nan, math.inf, None])
)
def test_nothing_passes_whose_finest_run_is_not_finite(errors, last):
    ladder = samples([*errors, last])
    assert judge_order(ladder, 2).verdict not in PASSING_ORDER
    assert judge_tolerances(ladder).verdict not in PASSING_ORDER


@pytest.mark.parametrize(("power", "verdict"), [(1, "confirmed"), (0.4, "lower"), (0, "stalled")])
def test_error_against_tolerance(power, verdict):
    tolerances = 10.0 ** -np.arange(3, 11)
    errors = 0.1 * tolerances**power * np.tile([1, 1.5], 4)
    assert judge_tolerances(samples(errors, tolerances)).verdict == verdict


def test_there_are_as_many_trees_as_cayley_counted():
    assert [len(trees(order)) for order in range(1, 9)] == [1, 1, 2, 4, 9, 20, 48, 115]


def ladder(name, order, seconds_a_step, spread=0.0):
    levels = [
        Level(h, h**order, evaluations=round(1 / h), seconds=seconds_a_step / h, spread=spread / h)
        for h in H
    ]
    return Convergence("case", name, "confirmed", order, order, "", levels)


def test_the_cheapest_method():
    answer = cheapest(
        [ladder("first", 1, 1e-9), ladder("second", 2, 1e-8), ladder("third", 3, 1e-6)]
    )
    assert [(cost.method, cost.evaluations) for cost in answer.costs] == [
        ("second", approx(1000)),
        ("third", approx(100)),
    ]
    assert "fastest method is second: 10 µs" in answer.message
    assert "third needs the fewest evaluations" in answer.message


def test_a_lead_within_the_spread_is_a_tie():
    assert (
        "ties with b"
        in cheapest([ladder("a", 2, 1e-8, 1e-9), ladder("b", 2, 1.1e-8, 1e-9)]).message
    )
    assert "No method" in cheapest([ladder("a", 1, 1e-8)]).message
