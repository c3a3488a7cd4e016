import pytest

from testbench.sentences import ode


def test_the_norm_names_what_it_is_against():
    assert ode.norm("Largest error") == "Largest error, against the reference"
    assert ode.norm("Largest error", False) == "Largest error, against the next finer run"


def test_a_missing_reference_is_put_down_to_chaos_or_to_its_source():
    assert ode.no_reference("The solve failed.", None) == "There is no reference: The solve failed."
    assert ode.self_convergence("unused", 3e9) == (
        "The order is from self-convergence, since there is no reference: errors grow 3e+09 times "
        "over the span."
    )


def test_unstable_steps_give_the_limit_and_the_finest_step():
    assert ode.unstable_steps("rk4", 0.002, 5e5, 0.01) == (
        "rk4 is stable here only for dt < 0.002, which is 5e+05 steps; the finest run had "
        "dt = 0.01."
    )


def test_events_that_differ_are_counted():
    assert "3 events where the reference has 4, with times off by up to 0.12." in ode.events_differ(
        3, 4, 0.123
    )


def test_only_a_case_that_can_have_events_is_told_to_declare_one():
    assert ode.not_smooth(1.5, False).endswith("Declare a fixed time in break_points.")
    assert ode.not_smooth(1.5, True).endswith("an event that sets a switch.")


@pytest.mark.parametrize(
    ("between", "times_known", "aligned", "advice"),
    [
        ("hold", False, None, 'use between = "cubic"'),
        ("linear", True, None, 'end the steps on the samples, or use between = "cubic"'),
        ("cubic", True, 1200, "end the steps on the samples, as with 1,200 steps or a multiple"),
        ("cubic", False, None, "try a smooth case"),
    ],
)
def test_the_advice_on_a_table_is_what_can_be_done(between, times_known, aligned, advice):
    message = ode.samples_limit_order("wind", between, 2, times_known, aligned)
    assert message.startswith("The jumps" if between == "hold" else "The kinks")
    assert message.endswith(f"To see the solver's own, {advice}.")
