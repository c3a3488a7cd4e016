import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import curve_fit

import testbench as tb


@pytest.mark.parametrize(
    ("cells", "values", "shown"),
    [  # the worked example of Celik et al. (2008), recomputed to more digits
        ([18000, 8000, 4500], [6.063, 5.972, 5.863], "1.5340 6.16850 2.175%"),
        ([18000, 4500, 980], [10.788, 10.725, 10.605], "0.7519 10.88010 1.067%"),
    ],
)
def test_celik(cells, values, shown):
    finding = tb.gci({"cells": cells, "phi": values}, dimensions=2)
    assert f"{finding.order:.4f} {finding.extrapolated:.5f} {finding.gci:.3%}" == shown


def test_uneven_ratios():
    finding = tb.gci({"h": [0.1, 0.15, 0.4], "q": [1.01, 1.0225, 1.16]})
    assert (finding.order, finding.extrapolated, finding.gci) == pytest.approx(
        (2, 1, 0.0125 / 1.01)
    )


@pytest.mark.parametrize(
    ("h", "values", "verdict"),
    [
        ([0.1, 0.2, 0.4], [1.01, 0.96, 1.16], "oscillatory"),
        ([0.1, 0.2, 0.4], [1.16, 1.04, 1.01], "diverging"),
        ([0.1, 0.2, 0.4], [0.75, 0.75, 0.76], "flat"),
        ([0.1, 0.2, 0.4], [0.76, 0.75, 0.75], "diverging"),
        ([0.1, 0.2, 0.4], [3, 2, 1], "diverging"),
        ([0.1, 0.11, 0.4], [0.1**-0.5, 0.11**-0.5, 0.4**-0.5], "diverging"),  # changes do shrink
    ],
)
def test_unfit_data_get_no_figures(h, values, verdict):
    finding = tb.gci({"h": h, "q": values})
    assert (finding.verdict, finding.order, finding.extrapolated, finding.gci) == (
        verdict,
        None,
        None,
        None,
    )
    assert not finding.passed


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    ratios=st.lists(st.floats(1.15, 2.5), min_size=2, max_size=5),
    order=st.floats(0.5, 4),
    factor=st.sampled_from([-30, -0.5, 2]),
    unit=st.sampled_from([1e-9, 1, 1e6]),
)
def test_a_power_law_is_recovered(ratios, order, factor, unit):
    h = 0.1 * np.cumprod([1, *ratios])
    finding = tb.gci({"dx": h[::-1], "q": unit * (7 + factor * h[::-1] ** order)})
    assert (finding.order, finding.extrapolated / unit) == pytest.approx((order, 7), rel=1e-6)


def test_more_grids_are_a_weighted_fit():
    h = np.array([0.05, 0.08, 0.12, 0.2, 0.3])
    values = 2 + 3 * h**2 + np.array([2, -3, 1, 4, -2]) * 1e-4
    limit, _, order = curve_fit(lambda h, c, a, p: c + a * h**p, h, values, [2, 3, 2], h**0.5)[0]
    finding = tb.gci({"h": h, "q": values})
    assert (finding.order, finding.extrapolated) == pytest.approx((order, limit), rel=1e-6)
    assert abs(values[0] - 2) < finding.gci * values[0]


def test_a_coarse_grid_off_the_trend_is_left_out():
    finding = tb.gci({"h": [0.1, 0.2, 0.4, 0.8], "q": [1.01, 1.04, 1.16, 0.3]})
    assert finding.order == pytest.approx(2) and (finding.used, len(finding.h)) == (3, 4)


def test_a_finest_value_of_zero_has_no_relative_gci():
    finding = tb.gci({"h": [0.1, 0.2, 0.4], "q": [0, 0.03, 0.15]})
    assert finding.gci is None and finding.extrapolated == pytest.approx(-0.01)


@pytest.mark.parametrize(
    ("errors", "verdict", "order"),
    [
        ([8e-3, 1e-3, 1.25e-4], "monotone", 3),
        ([0.9, 4e-2, 1e-2, 2.5e-3], "monotone", 2),
        ([4e-2, 1e-2], "monotone", 2),
        ([4e-2, 1e-2, 0.99e-2], "flat", None),
        ([4e-2, 1e-2, 3e-2], "diverging", None),
        ([1e-2, 4e-2, 1e-2], "oscillatory", None),
    ],
)
def test_errors_give_the_order_directly(errors, verdict, order):
    finding = tb.gci({"N": 10 * 2 ** np.arange(len(errors)), "L2 error": errors})
    assert (finding.verdict, finding.order) == (verdict, pytest.approx(order))


H = 0.125 / 2.0 ** np.arange(7)


@pytest.mark.parametrize(
    ("order", "outcome"), [(None, "measured"), (1, "pass"), (2, "fail"), ({"L2": 2}, "fail")]
)
def test_errors_are_held_to_the_claim(order, outcome):
    finding = tb.gci({"h": H[:4], "L2": 0.03 * H[:4] + 0.01 * H[:4] ** 2}, order=order)
    assert (finding.outcome, finding.order) == (outcome, pytest.approx(1, abs=0.03))


def test_errors_that_stall_fail_with_no_claim():
    finding = tb.gci({"h": 2 * H[:4], "L2": 2.9e-4 + 0.02 * (2 * H[:4]) ** 2})
    assert (finding.outcome, finding.reason) == ("fail", "error-stalls")


@pytest.mark.parametrize(("size", "outcome"), [("dt", "pass"), ("h", "undecided")])
def test_a_floor_from_the_other_discretisation_is_named(size, outcome):
    finding = tb.gci({size: H, "L2": 0.085 * H**2 + 5.6e-6}, order=2)
    assert (finding.outcome, finding.floor) == (outcome, pytest.approx(5.6e-6, rel=0.01))
    assert finding.order == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("size", ["dt", "h"])
def test_an_error_that_is_not_a_fields_has_no_other_floor(size):
    finding = tb.gci({size: H, "error": 0.085 * H**2 + 5.6e-6}, order=2)
    assert (finding.reason, finding.floor) == ("error-stalls", pytest.approx(5.6e-6, rel=0.01))


def test_a_band_holds_the_limit_when_a_lower_order_term_hides():
    values = 1 + H[:5] ** 2 + 0.01 * H[:5]
    finding = tb.gci({"h": H[:5], "q": values})
    assert values[-1] - 1 < finding.gci * values[-1] < 4 * (values[-1] - 1)


def test_three_grids_keep_their_figure_and_warn_far_from_the_claim():
    table = {"h": H[:3], "q": 1 + H[:3]}
    finding = tb.gci(table, order=2)
    assert finding.gci == pytest.approx(1.25 * H[2] / (1 + H[2]))
    assert (finding.reason, tb.gci(table, order=1).outcome) == ("far-from-claim", "pass")


def test_grids_that_oscillate_widen_the_band_of_the_finest_three():
    values = [0.808735311, 0.808305629, 0.808607177, 0.808576676, 0.808591469, 0.808591719]
    finding = tb.gci({"N": [16 * 2**i for i in range(6)], "q": values})
    assert finding.outcome == "undecided"
    assert abs(values[-1] - 0.80859298) < finding.gci * values[-1]


def test_four_grids_that_swing_get_a_band_and_no_order():
    finding = tb.gci({"h": [0.05, 0.1, 0.2, 0.4], "q": [1.02, 1.01, 1.04, 1.16]})
    assert (finding.verdict, finding.order, finding.outcome) == ("oscillatory", None, "undecided")
    assert finding.gci > 0.01


@pytest.mark.parametrize(("order", "claim"), [(3, 2), (9, None)])
def test_an_order_above_the_claim_or_implausibly_high_does_not_narrow_the_band(order, claim):
    values = 1 + H[:3] ** order
    finding = tb.gci({"h": H[:3], "q": values}, order=claim)
    assert finding.gci * values[2] == pytest.approx(1.25 * (values[1] - values[2]) / 3)


@pytest.mark.parametrize(("claim", "outcome"), [(None, "undecided"), (2, "fail")])
def test_a_study_that_has_not_settled_fails_only_a_claim(claim, outcome):
    assert tb.gci({"h": [0.1, 0.2, 0.4], "q": [1.16, 1.04, 1.01]}, order=claim).outcome == outcome


@pytest.mark.parametrize(
    "errors",
    [["0.000305", "0.000081", "0.000032", "0.000016", "0.000009", "0.000005"], ["0.000000"] * 6],
)
def test_rounded_rows_do_not_pass_an_order_of_three_as_four(tmp_path, errors):
    rows = [f"{n},{error}" for n, error in zip(range(32, 113, 16), errors, strict=True)]
    (tmp_path / "errors.csv").write_text("\n".join(["N,error", *rows]))
    assert tb.gci(tmp_path / "errors.csv", order=4).outcome in ("undecided", "fail")


def test_the_round_off_of_a_fourth_difference_is_left_out():
    h = 2.0 ** -np.arange(3, 12)
    stencil = sum(w * np.sin(1 + k * h) for k, w in enumerate([1, -4, 6, -4, 1], -2))
    assert tb.gci({"h": h, "error": abs(stencil / h**4 - np.sin(1))}, order=2).outcome == "pass"
