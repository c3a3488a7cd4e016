from testbench.sentences import symbols


def test_a_column_that_is_not_the_state():
    assert symbols.not_the_state("'V'", "v", 0.0) == (
        "'V' was not taken for v, since it does not begin at 0. If it is that state, name it v."
    )
