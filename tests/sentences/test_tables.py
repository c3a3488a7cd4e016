from testbench.sentences import tables


def test_a_short_run_names_its_table_and_its_times():
    clause = tables.stops_short_clause(0, 0.5, 1, passes_end=False)
    assert tables.stops_short("a.txt", clause, from_program=False) == (
        "In a.txt, the run stops short: its times go from 0 to 0.5, not to 1. Take every run to "
        "the same time."
    )
    assert "{until}" in tables.stops_short("a.txt", clause, from_program=True)


def test_rows_that_jump_over_the_end_do_not_stop_short():
    clause = tables.stops_short_clause(0, 3, 1, passes_end=True)
    assert clause.partition(":")[0] == "the run has no row near the end"


def test_only_a_would_be_pass_is_told_how_to_shorten_the_span():
    assert tables.span_not_covered(1, 2, False).endswith("up to 2 is not checked.")
    assert tables.span_not_covered(1, 2, True).endswith("If that is meant, give until as 1.")


def test_every_skipped_state_is_named():
    assert tables.states_skipped(["x"]) == "As asked, x was left out."
    assert tables.states_skipped("abcdefg") == "As asked, a, b, c, d, e, f and g were left out."


def test_many_missing_states_are_cut_short():
    message = tables.states_missing(list("abcdefgh"))
    assert "a, b, c, d, e, f and 2 more, so" in message and message.endswith("--skip a.")


def test_a_saved_run_with_no_reference_is_told_to_shorten_the_span():
    assert tables.no_reference_clause("The solve failed.", None) == (
        "the solve failed. Shorten the span with until"
    )
    assert tables.no_reference_clause("unused", 2e8).startswith("errors grow 2e+08 times")


def test_the_other_tolerance_is_named_as_a_placeholder():
    assert tables.other_tolerance("The error stalls.", "atol").endswith("pass {atol} too.")
