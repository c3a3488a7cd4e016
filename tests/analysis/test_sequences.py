"""A sample of `benchmarks/sequences.py`: errors from real methods, quadrature and differences."""

import numpy as np
import pytest
import sequences
from scipy.integrate import simpson

import testbench as tb


@pytest.fixture(scope="module")
def shares():
    sample = [
        x for source in list(sequences.sources())[1::3] for x in sequences.sequences_of(source)
    ]
    counts = sequences.tally(sample)
    return {
        kind: {x: n / outcomes.total() for x, n in outcomes.items()}
        for kind, outcomes in counts.items()
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "right", "least", "wrong"),
    [
        ("correct, fine", "pass", 0.95, "fail"),
        ("correct, coarse", "pass", 0.7, "fail"),
        ("correct, into round-off", "pass", 0.9, "fail"),
        ("an order too low, fine", "fail", 0.9, "pass"),
        ("stalling", "fail", 0.5, "pass"),
    ],
)
def test_the_judge_meets_its_targets(shares, kind, right, least, wrong):
    assert shares[kind][right] >= least and wrong not in shares[kind]


def test_rows_in_round_off_are_left_out():
    n, h = 2 ** np.arange(1, 15), 10.0 ** -np.arange(1, 11)
    integrals = [simpson(np.exp(np.linspace(0, 1, k + 1)), dx=1 / k) for k in n]
    slopes = (np.sin(1 + h) - np.sin(1 - h)) / (2 * h)
    for sizes, errors, order in (
        (1 / n, np.subtract(integrals, np.e - 1), 4),
        (h, slopes - np.cos(1), 2),
    ):
        finding = tb.gci({"h": sizes, "error": errors}, order=order)
        assert (finding.reason, finding.order) == ("as-claimed", pytest.approx(order, abs=0.02))
        assert tb.gci({"h": sizes, "error": errors}, order=order + 1).outcome == "fail"


@pytest.mark.parametrize("sign", [1, -1])
def test_a_stall_at_a_small_error_is_not_taken_for_round_off(sign):
    h = 0.5 ** np.arange(3, 11)
    assert tb.gci({"h": h, "error": h**4 + sign * 3e-9}, order=4).reason == "error-stalls"


def test_errors_of_a_tiny_quantity_are_judged_as_any_others():
    h = 0.5 ** np.arange(3, 8)
    assert [tb.gci({"h": h, "error": 1e-15 * h}, order=x).outcome for x in (1, 2)] == [
        "pass",
        "fail",
    ]
