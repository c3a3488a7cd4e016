from testbench.sentences import sequences, series


def test_sizes_are_shown_as_they_were_given():
    assert sequences.sizes("n", [4, 8, 16384]) == "n = 4, 8 and 16384"
    assert sequences.size("h", 2**-9) == "h = 0.001953125"


def test_a_trend_outside_its_interval_is_not_said_to_be_absent():
    assert series.rate(1e-6, 2e-6, False, None).startswith("No drift shows")
    assert "too slight" in series.rate(3e-6, 2e-6, False, None)
    assert series.rate(3e-6, 2e-6, True, 10).endswith("or +3e-05 in the column's unit.")
