import pytest

from testbench.sentences import order

FACTS = {"order": 1.987, "uncertainty": 0.001, "runs": 4, "rates": [1.9, 1.98], "claimed": 2}


@pytest.mark.parametrize(
    ("reason", "sentence"),
    [
        ("as-claimed", "Order 1.99 ± 0.01 from 4 runs, as expected (2)."),
        ("below-claim", "Order 1.99 ± 0.01 from 4 runs, below the 2 expected."),
        ("error-stalls", "Refining no longer reduces the error (slopes 1.90, 1.98)."),
        ("not-asymptotic", "The slopes (1.90, 1.98) have not settled by the finest usable run."),
    ],
)
def test_what_the_rates_show(reason, sentence):
    assert order.from_rates(reason, **FACTS) == sentence


def test_only_the_five_finest_slopes_are_listed():
    sentence = order.from_rates("error-grows", **FACTS | {"rates": [9, -1, -1, -1, -1, -1]})
    assert "9.00" not in sentence and sentence.count("-1.00") == 5


def test_too_few_runs():
    assert order.too_few_runs(2, 3, None) == "Measuring an order needs 3 runs, not 2."
    assert order.too_few_runs(1, 3, "the run failed.").endswith("unusable: the run failed.")
    assert "there is 1. The others were left out: a; b." in order.too_few_usable_runs(1, 3, "ab")
    assert "there are 2." in order.too_few_usable_runs(2, 3, "a")


def test_an_error_of_zero_is_shown_as_round_off():
    assert order.exact(0) == "Even the coarsest run is exact but for round-off (1e-16)."


def test_the_next_run():
    assert order.next_run("dt", 0.003125) == "To settle the verdict, add a run with dt = 0.00313."


def test_stiffness_names_both_orders():
    assert order.reduced_by_stiffness(5, 3).endswith("from 5 towards the stage order, 3.")
