from testbench.sentences import linear_theory


def test_a_map_counts_its_points():
    assert linear_theory.map_agrees(324, "k") == (
        "All 324 points of the stability map over dt and k agree with the predicted limit."
    )
    assert linear_theory.map_contradicts(9, 324, "k").startswith("9 of the 324 points")


def test_a_breakdown_follows_the_theory_if_there_is_any():
    assert linear_theory.no_run_can_confirm("", "Why.") == "No run can confirm that. Why."
    assert linear_theory.no_run_can_confirm(linear_theory.frozen_at(1.23456), "Why.") == (
        "The equations were frozen at t = 1.235. No run can confirm that. Why."
    )


def test_trials_say_what_holding_means():
    assert "within 4 times the true solution's size" in linear_theory.holds_for_span_only(4)
