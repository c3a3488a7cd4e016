from testbench.sentences.phrases import counted, listed, paragraph, slopes


def test_a_count_agrees_with_its_noun():
    assert [counted(n, "step") for n in (1, 1200)] == ["1 step", "1,200 steps"]
    assert counted(2, "body", "bodies") == "2 bodies"


def test_a_long_list_is_cut_short():
    assert [listed(list("xyz")[:n]) for n in (1, 2, 3)] == ["x", "x and y", "x, y and z"]
    assert listed(list("abcde"), at_most=2) == "a, b and 3 more"


def test_slopes_are_those_of_the_finest_runs():
    assert slopes([1.5, 1.984, 2], at_most=2) == "1.98, 2.00"


def test_a_paragraph_leaves_out_empty_sentences():
    assert paragraph(["One.", "", None, "Two."]) == "One. Two."
