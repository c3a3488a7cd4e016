import math

import numpy as np
import pytest

from testbench.sentences import runs


def test_the_end_of_the_span_has_twelve_digits():
    assert runs.reached(math.pi) == "Reached t = 3.14159265359."
    assert runs.reached(math.pi, digits=6) == "Reached t = 3.14159."


def test_an_event_is_named_with_its_time():
    assert runs.stopped_by_event("ground", 2.5) == "Event 'ground' stopped the run at t = 2.5."
    assert runs.accumulated_and_rested("bounce", 3, 4) == (
        "Event 'bounce' accumulates at t = 3, and its rest state holds from there. Reached t = 4."
    )
    assert runs.accumulated_and_ended("bounce", 3, 3).endswith("give the event a `rest` to go on.")


def test_divergence_names_the_step_and_the_method():
    assert runs.diverged(9, ["x"], np.array([1e20]), 0.3, "euler") == (
        "Diverged at t = 9, with x = 1e+20. Either dt = 0.3 is past the stability limit of euler, "
        "or the true solution blows up."
    )


def test_a_failure_shows_only_the_largest_states():
    y = np.array([0.0, 1, 2, 3, 4, 5, -6])
    assert runs.failed(1, list("abcdefg"), y, "why.") == (
        "Failed at t = 1, with b = 1, c = 2, d = 3, e = 4, f = 5, g = -6, ...: why."
    )


@pytest.mark.parametrize(
    ("value", "at_start", "expected"),
    [(math.nan, True, "NaN there."), (math.inf, False, "infinite within the next step.")],
)
def test_a_derivative_that_is_not_finite(value, at_start, expected):
    cause = runs.derivative_not_finite("v", value, at_start)
    assert cause.startswith(f"the derivative of v is {expected}")


@pytest.mark.parametrize(("has_switch", "advice"), [(True, "chattering"), (False, "max-steps")])
def test_the_advice_on_a_spent_budget_depends_on_switches(has_switch, advice):
    cause = runs.out_of_steps(5000, has_switch)
    assert cause.startswith("the budget of 5,000 steps is spent.")
    assert advice in cause


def test_failures_of_a_users_solver_name_their_subject():
    assert runs.stepper_failed(1, runs.result_not_finite()) == (
        "Failed at t = 1: the stepper's result is not finite."
    )
    assert runs.loop_failed(0, runs.ended_early(0.5, 2)) == (
        "Failed after t = 0: the solver's times end at 0.5, short of 2."
    )
    assert runs.loop_not_finite(2) == "The solution is not finite from t = 2."


def test_an_overrun_quotes_how_the_reference_ended():
    message = runs.stepped_past_the_end("Failed at t = 1.")
    assert message.startswith("The run stepped past the end of the true solution")
    assert message.endswith("Failed at t = 1.")
