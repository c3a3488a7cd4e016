import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from testbench.analysis.cost import cheapest
from testbench.analysis.order import Claim, Sample, from_distances, judge_order
from testbench.analysis.tolerance import judge_tolerances
from testbench.methods.trees import trees
from testbench.results.findings import Why
from testbench.results.records import Convergence, Level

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
    assert judge_order(samples(errors), Claim(3)).verdict == verdict


def with_slopes(slopes, floored=False):
    """Halved steps whose errors fall at these slopes, and then perhaps to round-off."""
    errors = 0.1 * 0.5 ** np.cumsum([0, *slopes])
    errors *= min(1, 0.1 / errors.max())
    return samples([*errors, *[0] * floored], floor=1e-30)


# Each pair lies on the two sides of one decision.
@pytest.mark.parametrize(
    ("claim", "slopes", "reason"),
    [
        (2, [0.19, 0.19], "error-stalls"), (2, [0.21, 0.21], "below-claim"),
        (2, [-0.19, -0.19], "error-stalls"), (2, [-0.21, -0.21], "error-grows"),
        (2, [-1, -0.01], "error-grows"), (2, [-1, 0.01], "no-single-order"),
        (2, [1.86, 1.86], "as-claimed"), (2, [1.84, 1.84], "below-claim"),
        (2, [2.14, 2.14], "as-claimed"), (2, [2.16, 2.16], "above-claim"),
        (8, [7.61, 7.61], "as-claimed"), (8, [7.59, 7.59], "below-claim"),
        (2, [2.2, 1.92], "as-claimed"), (2, [2.24, 1.92], "not-asymptotic"),
        # Arriving: the fit is still off, but the last slope is there and has been closing in.
        (2, [1.4, 1.7, 1.9], "as-claimed"), (2, [1.7, 1.9], "no-single-order"),
        (2, [1.2, 1.7, 1.75], "not-asymptotic"), (2, [1.2, 1.7, 1.73], "below-claim"),
        (2, [1.72, 1.8], "below-claim"), (2, [1.66, 1.84], "no-single-order"),
        (4, [4.0, 3.5, 2.5], "order-drops"), (4, [3.4, 3.5, 2.5], "no-single-order"),
        (4, [5.1, 3.5, 2.5], "order-drops"), (4, [5.3, 3.5, 2.5], "no-single-order"),
        (2, [3.2, 2.92], "above-claim"), (2, [3.3, 2.92], "not-asymptotic"),
        # Moving away from the claim, on either side of it.
        (3, [3.0, 3.04], "as-claimed"), (3, [3.0, 3.06], "leaving-claim"),
        (3, [3.0, 2.96], "as-claimed"), (3, [3.0, 2.94], "leaving-claim"),
        (3, [3.108, 3.104], "as-claimed"), (3, [3.104, 3.108], "leaving-claim"),
        (3, [3.46, 3.21], "above-claim"), (3, [3.21, 3.46], "leaving-claim"),
        (3, [3.7, 3.9], "above-claim"), (3, [3.6, 3.8], "leaving-claim"),
        (0.5, [0.48, 0.48], "as-claimed"), (None, [0.48, 0.48], "fractional-order"),
        (None, [1.86, 1.86], "unclaimed"), (None, [1.84, 1.84], "fractional-order"),
        (None, [2.25, 1.97], "unclaimed"), (None, [2.29, 1.97], "unsteady-order"),
        (None, [3.1, 3.05], "unclaimed"), (None, [3.05, 3.1], "leaving-claim"),
        (None, [0.19, 0.19], "error-stalls"), (None, [-1, -1], "error-grows"),
    ],
)  # fmt: skip
def test_each_decision_from_both_sides(claim, slopes, reason):
    assert judge_order(with_slopes(slopes), claim and Claim(claim)).reason == reason


@pytest.mark.parametrize(
    ("claim", "slopes", "short", "floored"),
    [
        (5, [5.3, 5.6], "leaving-claim", "above-claim"),
        (5, [5.0, 4.85], "leaving-claim", "leaving-claim"),
        (5, [5.45, 4.9], "not-asymptotic", "as-claimed"),
        (None, [5.6, 5.4], "fractional-order", "unclaimed"),
        (None, [1.5, 1.5], "fractional-order", "fractional-order"),
    ],
)
def test_a_ladder_that_reaches_round_off_has_nothing_more_to_show(claim, slopes, short, floored):
    fits = [judge_order(with_slopes(slopes, x), claim and Claim(claim)) for x in (False, True)]
    assert [fit.reason for fit in fits] == [short, floored]


@pytest.mark.parametrize(("scatter", "reason"), [(0, "no-single-order"), (0.3, "as-claimed")])
def test_particles_may_scatter(scatter, reason):
    assert judge_order(with_slopes([1.95, 1.72]), Claim(2), scatter).reason == reason


@pytest.mark.parametrize(
    ("order", "stiff_from", "expected"), [(3, 0.01, 3), (3, 1, 5), (2, 0.01, 5)]
)
def test_stiffness_excuses_no_more_than_the_stage_order(order, stiff_from, expected):
    claim = Claim(5, stage_order=3, stiff_from=stiff_from)
    fit = judge_order(with_slopes([order] * 2), claim)
    assert (fit.claim.order, fit.passed) == (expected, expected == order)


@pytest.mark.parametrize(
    ("slopes", "settled"),
    [([2.04, 2.02], True), ([2.08, 2.04], False), ([2.01, 2.02], False), ([1.01, 1.005], True),
     ([1.04, 1.02], False)],
)  # fmt: skip
def test_a_ladder_settles_only_at_a_whole_order_that_it_is_not_leaving(slopes, settled):
    assert judge_order(with_slopes(slopes), Claim(2)).settled == settled


@pytest.mark.parametrize(
    ("errors", "floor", "reason"),
    [
        ([4e-2, 1e-2, 2.5e-3], 0, "as-claimed"), ([4e-2, 1e-2], 0, "too-few-runs"),
        ([0.49, 0.1225, 0.0306], 0, "as-claimed"), ([0.51, 0.1275, 0.0319], 0, "too-few-runs"),
        ([4e-2, 1e-2, 2.5e-3], 2.4e-3, "as-claimed"), ([4e-2, 1e-2, 2.5e-3], 2.6e-3, "round-off"),
        ([9e-11] * 3, 1e-9, "exact"), ([1.1e-10] * 3, 1e-9, "round-off"),
        ([1, 2.1, 4.3], 0, "error-grows"), ([1, 2.1, 4.1], 0, "too-coarse"),
        ([9, 3, 1e-16], 1e-14, "round-off"), ([], 0, "too-few-runs"),
    ],
)  # fmt: skip
def test_too_short_a_range(errors, floor, reason):
    assert judge_order(samples(errors, floor=floor), Claim(2)).reason == reason


def test_exact_with_nothing_claimed_is_no_check():
    fit = judge_order(samples([0, 0, 0]), None)
    assert (fit.verdict, fit.reason) == ("exact", "unclaimed")


@pytest.mark.parametrize(("order", "verdict"), [(1, "lower"), (2, "confirmed")])
def test_self_convergence_recovers_a_planted_order(order, verdict):
    found = from_distances(samples([None] * 5), -np.diff(H[:5] ** order), Claim(2))
    fit = judge_order(found, Claim(2))
    assert (fit.verdict, fit.order) == (verdict, approx(order))


def test_a_distance_from_a_failed_run_is_unusable():
    ladder = [*samples([None]), Sample(Level(0.1, None), unusable=Why("run-failed", ""))]
    assert from_distances(ladder, [1e-3], None)[0].unusable.reason == "run-failed"


def test_errors_under_a_poor_reference_are_not_called_exact():
    assert judge_order(samples(1e-6 * H, floor=1e-5), Claim(3)).verdict == "unresolved"


def test_each_point_left_out_says_why():
    fit = judge_order(samples([math.inf, 3, 0.1, *H[3:9] ** 4, 1e-15]), Claim(4))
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
    assert not judge_order(ladder, Claim(2)).passed and not judge_order(ladder, None).passed
    assert not judge_tolerances(ladder).passed


@pytest.mark.parametrize(
    ("size", "power", "wobble", "count", "verdict"),
    [
        (0.1, 0.68, 1, 8, "confirmed"), (0.1, 0.65, 1, 8, "lower"),
        (0.1, 0.65, 2, 8, "unresolved"), (0.1, 0.21, 1, 8, "lower"), (0.1, 0.19, 1, 8, "stalled"),
        (9e-10, 0, 1, 8, "confirmed"), (1.1e-9, 0, 1, 8, "stalled"),
        (1, 1, 1.5, 5, "confirmed"), (1, 1, 25, 5, "erratic"), (1, 1, 30, 4, "unresolved"),
        (1, 1, 1, 3, "confirmed"), (1, 1, 1, 2, "unresolved"),
    ],
)  # fmt: skip
def test_error_against_tolerance(size, power, wobble, count, verdict):
    tolerances = 10.0 ** -np.arange(3, 3 + count)
    errors = size * tolerances**power * np.resize([wobble, 1, 1, wobble], count)
    assert judge_tolerances(samples(errors, tolerances)).verdict == verdict


def test_there_are_as_many_trees_as_cayley_counted():
    assert [len(trees(order)) for order in range(1, 9)] == [1, 1, 2, 4, 9, 20, 48, 115]


def ladder(name, order, seconds_a_step, spread=0.0):
    levels = [
        Level(h, h**order, evaluations=round(1 / h), seconds=seconds_a_step / h, spread=spread / h)
        for h in H
    ]
    return Convergence("case", name, "confirmed", order, order, "", levels, reason="as-claimed")


def test_the_cheapest_method():
    answer = cheapest(
        [ladder("first", 1, 1e-7), ladder("second", 2, 2e-6), ladder("third", 3, 1e-4)]
    )
    assert [(cost.method, cost.evaluations) for cost in answer.costs] == [
        ("second", approx(1000)),
        ("third", approx(100)),
    ]
    assert "fastest method is second: 2 ms" in answer.message
    assert "third needs the fewest evaluations" in answer.message


def test_runs_too_short_to_time_are_ranked_by_evaluations():
    answer = cheapest([ladder("second", 2, 1e-8), ladder("third", 3, 1e-6)])
    assert "third needs the fewest evaluations" in answer.message
    assert "fastest" not in answer.message


def test_a_lead_within_the_spread_is_a_tie():
    assert (
        "ties with b"
        in cheapest([ladder("a", 2, 1e-6, 1e-7), ladder("b", 2, 1.1e-6, 1e-7)]).message
    )
    assert "No method" in cheapest([ladder("a", 1, 1e-8)]).message
