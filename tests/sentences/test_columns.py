from testbench.sentences import columns


def test_states_are_listed_by_how_they_were_matched():
    assert columns.states_matched("'t'", ["v"], {"x": "'pos'"}, ["z"]) == (
        "The time is 't'; states were matched by name: v; and by position: x is 'pos'. The table "
        "lacks these states, so they were not checked: z."
    )


def test_a_long_list_of_states_is_abridged():
    assert columns.states_matched("column 1", list("abcdefgh"), {}, []) == (
        "The time is column 1; states were matched by name: a, b, c, d, e, f and 2 more."
    )


def test_skipped_text_is_located_by_its_first_line():
    assert columns.text_skipped(3, 1) == "Text was skipped on line 3."
    assert columns.text_skipped(3, 1201) == "Text was skipped on line 3 and 1,200 more."


def test_a_size_from_a_count_has_its_formula():
    assert "h = cells^(−1/2)" in columns.size_from_cell_count("cells", 2)
    assert "h = 1/(N − 1)" in columns.size_from_shifted_count("N", -1)
    assert columns.size_from_count("N", dimensions_given=True) == "The grid's size is h = 1/N."
    assert "give dimensions" in columns.size_from_count("N", dimensions_given=False)


def test_only_the_roles_that_were_guessed_are_mentioned():
    assert columns.column_roles([], [], may_override=False) == ""
    assert columns.column_roles(["'L2'"], ["'CPU'"], may_override=True) == (
        "These columns were taken as errors, which tend to 0: 'L2'. These columns were not taken "
        "as quantities: 'CPU'. To say otherwise, give --column NAME=quantity, error, size or "
        "ignore."
    )
