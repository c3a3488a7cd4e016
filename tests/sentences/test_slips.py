from testbench.sentences import slips


def test_a_malformed_term_is_placed_in_a_call_or_in_the_result():
    assert slips.misscaled_slope(2, 1) == (
        "In the state given to call 2 of f, k1 is not multiplied by h exactly once."
    )
    assert slips.scaled_y(None, 0.5) == "In the result, y is multiplied by 0.5: start from y."


def test_a_loop_may_be_off_either_way():
    assert "one step behind its time" in slips.off_by_one_step(behind=True)
    assert "one step ahead of its time" in slips.off_by_one_step(behind=False)
