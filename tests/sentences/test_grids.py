from testbench.sentences import grids


def test_where_an_order_comes_from():
    assert grids.order_from_grids(1.53397, 3) == "Order 1.534 from 3 grids."
    assert grids.order_from_grids(2, 5) == "Order 2 from a least-squares fit to 5 grids."


def test_what_is_left_out_is_singular_or_plural():
    assert grids.coarsest_left_out(1).startswith("The coarsest grid is off the trend")
    assert grids.coarsest_left_out(2).startswith("The coarsest 2 grids are off the trend")
    assert grids.finest_left_out(1, "tiny") == "The finest error is tiny, and was left out."
    assert grids.finest_left_out(3, "tiny") == "The finest 3 errors are tiny, and were left out."


def test_an_unsteady_order_lists_the_six_finest():
    assert grids.order_not_steady([9, 1, 1, 1, 1, 1, 2], 3) == (
        "The order (1.00, 1.00, 1.00, 1.00, 1.00, 2.00) is not shown to be steady, so the safety "
        "factor is 3."
    )


def test_changes_keep_their_signs_and_zero_is_positive():
    assert "changes by -0.2, then by +0.05" in grids.oscillatory(-0.2, 0.05, 0.2)
    assert "then by +0)" in grids.diverging(0.1, -0.0)


def test_a_value_has_no_more_digits_than_its_band():
    assert grids.band(0.301220703, 0.0015259) == "The finest value is 0.30122 ± 0.00153."
