import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from testbench.analysis.distances import samples_from_distances
from testbench.analysis.judge import decide
from testbench.contracts import FallingError, OrderClaim, Sample, ToleranceClaim
from testbench.results.findings import Why
from testbench.results.records import Level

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
    assert decide(samples(errors), OrderClaim(3)).verdict == verdict


def with_slopes(slopes, floored=False):
    """Halved steps whose errors fall at these slopes, and then perhaps to round-off."""
    errors = 0.1 * 0.5 ** np.cumsum([0, *slopes])
    errors *= min(1, 0.1 / errors.max())
    return samples([*errors, 0] if floored else errors, floor=1e-30)


# Each pair lies on the two sides of one decision.
@pytest.mark.parametrize(
    ("claim", "slopes", "reason"),
    [
        # Stalling and growing, unless the rates are on their way up.
        (2, [0.19, 0.19], "error-stalls"), (2, [0.21, 0.21], "below-claim"),
        (2, [-0.19, -0.19], "error-stalls"), (2, [-0.21, -0.21], "error-grows"),
        (2, [0.1, 0.15], "error-stalls"), (2, [0.05, 0.15], "not-asymptotic"),
        (2, [-1, -0.8], "error-grows"), (2, [-1, -0.1], "not-asymptotic"),
        # Steady rates.
        (2, [1.86, 1.86], "as-claimed"), (2, [1.84, 1.84], "below-claim"),
        (2, [2.14, 2.14], "as-claimed"), (2, [3, 3], "above-claim"),
        (8, [7.61, 7.61], "as-claimed"), (8, [7.59, 7.59], "below-claim"),
        # Closing in on the claim never fails, and passes once the last rate is there.
        (2, [1.75, 1.88], "as-claimed"), (2, [1.66, 1.84], "not-asymptotic"),
        (2, [1.55, 1.7], "not-asymptotic"), (2, [0.4, 0.9, 1.1], "not-asymptotic"),
        (2, [2.1, 1.98], "as-claimed"), (2, [2.24, 1.98], "not-asymptotic"),
        (2, [2.5, 2.25], "above-claim"), (2, [2.9, 2.25], "not-asymptotic"),
        # Closing in on a lower order fails. A pause at any other value needs three rates.
        (2, [0.85, 0.93], "below-claim"), (2, [1.25, 1.28], "not-asymptotic"),
        (2, [1.24, 1.25, 1.28], "below-claim"), (2, [1.5, 1.5], "below-claim"),
        # Dropping away fails, unless two terms have just cancelled.
        (4, [4.0, 3.5, 2.5], "order-drops"), (4, [3.4, 3.5, 2.5], "unsteady-order"),
        (4, [4.9, 3.5, 2.5], "order-drops"), (4, [5.1, 3.5, 2.5], "leaving-claim"),
        # Moving away from the claim, on either side of it.
        (3, [3.0, 3.04], "as-claimed"), (3, [3.0, 3.06], "leaving-claim"),
        (3, [3.0, 2.96], "as-claimed"), (3, [3.0, 2.94], "leaving-claim"),
        (3, [3.8, 3.9], "above-claim"), (3, [3.6, 3.8], "leaving-claim"),
        # With no claim, any steady order is measured.
        (0.5, [0.48, 0.48], "as-claimed"), (None, [0.48, 0.48], "unclaimed"),
        (None, [1.75, 1.88], "unclaimed"), (None, [1.55, 1.7], "not-asymptotic"),
        (None, [3.1, 3.05], "unclaimed"), (None, [3.05, 3.1], "not-asymptotic"),
        (None, [0.19, 0.19], "error-stalls"), (None, [-1, -1], "error-grows"),
    ],
)  # fmt: skip
def test_each_decision_from_both_sides(claim, slopes, reason):
    assert decide(with_slopes(slopes), claim and OrderClaim(claim)).reason == reason


@pytest.mark.parametrize(
    ("claim", "slopes", "short", "floored"),
    [
        (5, [5.3, 5.6], "leaving-claim", "above-claim"),
        (5, [5.0, 4.85], "leaving-claim", "leaving-claim"),
        (None, [5.6, 5.4], "not-asymptotic", "unclaimed"),
    ],
)
def test_a_ladder_that_reaches_round_off_has_nothing_more_to_show(claim, slopes, short, floored):
    fits = [decide(with_slopes(slopes, x), claim and OrderClaim(claim)) for x in (False, True)]
    assert [fit.reason for fit in fits] == [short, floored]


@pytest.mark.parametrize(
    ("slopes", "smooth", "scattered"),
    [
        ([1.98, 1.75], "leaving-claim", "as-claimed"),
        ([1.2, 0.8], "leaving-claim", "below-claim"),
        ([1.5, 1.501], "below-claim", "not-asymptotic"),
    ],
)
def test_errors_that_are_known_to_scatter(slopes, smooth, scattered):
    rough = [replace(sample, stderr=0.12) for sample in with_slopes(slopes)]
    assert [decide(x, OrderClaim(2)).reason for x in (with_slopes(slopes), rough)] == [
        smooth,
        scattered,
    ]


@pytest.mark.parametrize(
    ("slopes", "reason", "order"),
    [
        ([0.64, 0.77], "error-falls", None), ([0.7, 0.7], "error-falls", 0.7),
        ([1.64, 0.13], "not-asymptotic", None), ([1.2, 0.5], "not-asymptotic", None),
        ([0.1, 0.05], "error-stalls", 0.075), ([-1, -1], "error-grows", -1),
    ],
)  # fmt: skip
def test_where_theory_gives_no_order_the_error_must_fall(slopes, reason, order):
    judgement = decide(with_slopes(slopes), FallingError())
    assert (judgement.reason, judgement.order) == (reason, approx(order))


@pytest.mark.parametrize(
    ("errors", "outcome"),
    [(-(H[:7] ** 2) * np.log(H[:7]), "pass"), (H**1.5, "fail"), (H**2 + 1e-3 * H, "fail")],
)
def test_a_logarithm_that_theory_allows_excuses_nothing_else(errors, outcome):
    assert decide(samples(errors), OrderClaim(2, log_scale=1)).outcome == outcome


@pytest.mark.parametrize(
    ("order", "stiff_from", "expected"), [(3, 0.01, 3), (3, 1, 5), (2, 0.01, 5)]
)
def test_stiffness_excuses_no_more_than_the_stage_order(order, stiff_from, expected):
    claim = OrderClaim(5, stage_order=3, stiff_from=stiff_from)
    fit = decide(with_slopes([order] * 2), claim)
    assert (fit.expected_order, fit.passed) == (expected, expected == order)


@pytest.mark.parametrize(
    ("slopes", "settled"),
    [([2.04, 2.02], True), ([2.08, 2.04], False), ([2.01, 2.02], False), ([1.01, 1.005], True),
     ([1.04, 1.02], False)],
)  # fmt: skip
def test_a_ladder_settles_only_at_a_whole_order_that_it_is_not_leaving(slopes, settled):
    assert decide(with_slopes(slopes), OrderClaim(2)).settled == settled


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
    assert decide(samples(errors, floor=floor), OrderClaim(2)).reason == reason


def test_exact_with_nothing_claimed_is_no_check():
    fit = decide(samples([0, 0, 0]), None)
    assert (fit.verdict, fit.reason) == ("exact", "unclaimed")


@pytest.mark.parametrize(("order", "verdict"), [(1, "lower"), (2, "confirmed")])
def test_self_convergence_recovers_a_planted_order(order, verdict):
    estimated = samples_from_distances(samples([None] * 5), -np.diff(H[:5] ** order), 2)
    fit = decide(estimated, OrderClaim(2))
    assert (fit.verdict, fit.order) == (verdict, approx(order))


def test_a_distance_from_a_failed_run_is_unusable():
    ladder = [*samples([None]), Sample(Level(0.1, None), unusable=Why("run-failed", ""))]
    assert samples_from_distances(ladder, [1e-3])[0].unusable.reason == "run-failed"


def test_errors_under_a_poor_reference_are_not_called_exact():
    assert decide(samples(1e-6 * H, floor=1e-5), OrderClaim(3)).verdict == "unresolved"


def test_each_point_left_out_says_why():
    fit = decide(samples([math.inf, 3, 0.1, *H[3:9] ** 4, 1e-15]), OrderClaim(4))
    assert fit.order == approx(4)
    left_out = [level for level in fit.levels if not level.used]
    codes = [level.code for level in left_out]
    assert codes == ["run-failed", "too-coarse", "not-asymptotic", "round-off"]
    assert len({level.reason for level in left_out} - {""}) == 4


@given(
    st.lists(st.floats(0, 1), min_size=0, max_size=10), st.sampled_from([math.nan, math.inf, None])
)
def test_nothing_passes_whose_finest_run_is_not_finite(errors, last):
    ladder = samples([*errors, last])
    assert not decide(ladder, OrderClaim(2)).passed and not decide(ladder, None).passed
    assert not decide(ladder, ToleranceClaim()).passed


@pytest.mark.parametrize(
    ("size", "power", "wobble", "count", "verdict"),
    [
        (0.1, 0.68, 1, 8, "confirmed"), (0.1, 0.617, 1, 8, "lower"),
        (0.1, 0.617, 2, 8, "unresolved"), (0.1, 0.21, 1, 8, "lower"), (0.1, 0.19, 1, 8, "stalled"),
        (9e-10, 0, 1, 8, "confirmed"), (1.1e-9, 0, 1, 8, "stalled"),
        (1, 1, 1.5, 5, "confirmed"), (1, 1, 25, 5, "erratic"), (1, 1, 30, 4, "unresolved"),
        (1, 1, 1, 3, "confirmed"), (1, 1, 1, 2, "unresolved"),
    ],
)  # fmt: skip
def test_error_against_tolerance(size, power, wobble, count, verdict):
    tolerances = 10.0 ** -np.arange(3, 3 + count)
    errors = size * tolerances**power * np.resize([wobble, 1, 1, wobble], count)
    assert decide(samples(errors, tolerances), ToleranceClaim()).verdict == verdict
