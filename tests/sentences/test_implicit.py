from testbench.sentences import implicit


def test_missing_entries_are_named_by_their_shape_or_one_by_one():
    assert "the entries off the diagonal" in implicit.incomplete_jacobian(
        [[True, False], [False, True]]
    )
    used = [[True, False, True], [True] * 3, [True] * 3]
    assert "leaves out J[0, 1]." in implicit.incomplete_jacobian(used)


def test_damping_is_put_in_words():
    assert "modes are damped away" in implicit.damping("", 1e-6, 1e6)
    assert "modes in g are only partly damped" in implicit.damping("g", 0.73, 1e6)
    assert "modes are not damped" in implicit.damping("", 1, 1e6)


def test_a_lost_order_is_placed():
    assert implicit.lost_in_parts({"fe": 1.02}, ["fi"], 2) == (
        "The order is lost in the part fe: with fe alone the solver has order 1, and with fi alone "
        "it reaches order 2."
    )
    assert "both parts" in implicit.lost_in_parts({"f": None, "g": 0}, [], 2)


def test_sweeps_are_only_offered_where_the_steps_have_another_reading():
    assert "if that is meant" in implicit.few_sweeps("the trapezoid rule", 1, False)
    assert "if that is meant" not in implicit.few_sweeps("the trapezoid rule", 2, True)
