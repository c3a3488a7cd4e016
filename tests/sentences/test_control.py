from testbench.sentences import control


def test_a_low_estimate_is_shown_by_the_steps_of_two_runs():
    message = control.estimate_order(1.04, 4, (1e-8, 12000), (1e-6, 1250))
    assert message.startswith(
        "The solver's error estimate has order 1.0, not 4: it takes 12,000 steps at a tolerance of "
        "1e-08, against 1,250 at 1e-06."
    )
    assert "estimate=Q" in message


def test_an_interpolant_is_given_both_orders():
    assert control.interpolant_order(2.02, 4).endswith("has order 2.0; it needs 4.")
