from testbench.sentences import tolerance


def test_the_power_law():
    assert tolerance.follows_tolerance(0.981, 0.034) == (
        "The error goes as the tolerance to the power 0.98 ± 0.03."
    )
    assert "from 5 runs" in tolerance.too_scattered(1, 0.7, 5)


def test_the_ratio_to_the_tolerance():
    assert tolerance.worst_ratio(12.3) == "At worst the error is 12 times the tolerance."
    assert tolerance.ratio_within_bound_at_floor(10, 1e-8) == (
        "The error is within 10 times the tolerance, as far down as 1e-08."
    )
