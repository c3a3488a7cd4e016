import math

from testbench.sentences import conditions


def test_a_failure_names_the_condition_the_numbers_and_the_way_out():
    behaviour = conditions.inaccurate_with_steps(0.1, 2.7e-13, 768, None)
    reports = {"uneven-times": f"{conditions.situation('uneven')}, {behaviour}"}
    assert conditions.fails_condition("Order 4 on all 5 problems.", reports) == (
        "Order 4 on all 5 problems. But the solver gives a wrong answer without a warning. On "
        "unevenly spaced times, the solver's error is 0.1, in place of 2.7e-13, after 768 steps "
        "(uneven-times). If the solver is not meant for that, leave it out with --skip "
        "uneven-times."
    )


def test_further_conditions_are_only_named():
    text = conditions.wrong_under(dict.fromkeys("abcd", "so"))
    assert text == "So (a). So (b). The solver is also wrong under c and d."


def test_an_error_that_is_not_finite_has_no_number():
    assert "not finite" in conditions.inaccurate_at_tolerance(math.inf, 1e-7, 1e-7)


def test_limits_say_what_was_skipped_and_what_was_refused():
    refusal = conditions.raises(ValueError("h must divide the span."))
    assert conditions.limits([], ["backwards"], {"partial-step": refusal}) == (
        "As asked, the solver was not tried under backwards. Limit (partial-step): the solver "
        "raises ValueError: h must divide the span."
    )
