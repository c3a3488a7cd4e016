from testbench.results.records import Jump
from testbench.sentences import drift


def test_a_change_has_a_direction_and_may_depend_on_the_step():
    assert drift.changes_by(-0.25, "its starting value", None) == (
        "The invariant loses 0.25 of its starting value."
    )
    assert drift.changes_by(0.0333, "its starting value", drift.scales_with_step(2.31)) == (
        "The invariant gains 0.0333 of its starting value; at small steps this goes as dt to the "
        "power 2.3."
    )


def test_a_longer_run_gives_a_change_only_for_a_drift():
    assert drift.from_longer_run(10, "bounded", 1).endswith("the invariant is bounded.")
    assert drift.from_longer_run(10, "decaying", -2).endswith("is decaying: by then it loses 2.")


def test_three_jumps_are_listed_and_the_rest_counted():
    jumps = [Jump(t, 0.5) for t in range(5)]
    assert drift.has_jumps(jumps[:1]).endswith("by +0.5 at t = 0.")
    assert drift.has_jumps(jumps[:4]).endswith("at t = 2, and 1 more time.")
    assert drift.has_jumps(jumps).endswith("at t = 2, and 2 more times.")


def test_too_few_steps():
    assert drift.too_few_steps(7, 11).startswith(
        "Estimating drift needs at least 11 steps, and the run has 7."
    )


def test_a_change_of_more_than_the_whole_is_a_multiple():
    assert drift.changes_by(210, "its starting value", None) == (
        "The invariant gains 210 times its starting value."
    )


def test_a_range_is_that_of_the_change_and_zero_has_no_sign():
    assert drift.stays_between(-0.5, 0, "its starting value", None) == (
        "The invariant's change stays between -0.5 and 0 of its starting value."
    )
