from testbench.sentences import bounds


def test_the_subject_is_the_error_unless_a_quantity_is_named():
    assert bounds.meets_target(None, 1.234e-7, 1e-6) == (
        "The error is 1.23e-07 of the solution's size, within the 1e-06 allowed."
    )
    assert bounds.misses_target("The order in space", 0.8, 1, at_least=True) == (
        "The order in space is 0.8, under the 1 required."
    )


def test_a_measurement_names_its_floor():
    assert bounds.measured("The drag", 2, None) == "The drag is 2."
    assert bounds.measured("The drag", 2, "at the floor") == "The drag is 2, at the floor."


def test_a_cause_that_ends_a_sentence_gets_one_full_stop():
    assert bounds.unbounded(None, "the run failed.") == "The error has no bound: the run failed."
