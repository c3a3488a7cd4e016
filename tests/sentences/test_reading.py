from testbench.sentences import reading


def test_a_reading_gives_the_kind_and_the_form():
    text = reading.read_as("solve(f, y)", "f, y", loop=True, adaptive=True, mechanical=False)
    assert text == (
        "solve(f, y) was read as a whole loop that chooses its own steps, with the form 'f, y'."
    )


def test_a_step_of_a_position_and_a_velocity():
    text = reading.read_as("step()", "", loop=False, adaptive=False, mechanical=True)
    assert "one step of a position and a velocity" in text
