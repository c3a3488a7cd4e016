import pytest

from testbench.sentences import fields


@pytest.mark.parametrize(
    ("shape", "even", "text"),
    [
        (None, False, "1,089 scattered points"),
        ([33, 33], True, "33 × 33 points of an even grid"),
        ([33, 33], False, "33 × 33 points of a stretched grid"),
    ],
)
def test_layouts(shape, even, text):
    assert fields.layout(1089, shape, even) == text


def test_a_reading_gives_the_time_and_the_scale():
    assert fields.reading_in_space("p", "9 points", 0.5, 2.0, averages=True, free=True) == (
        "The finest p is cell averages at 9 points, at t = 0.5. The errors are fractions of 2, the "
        "size of the exact p. The mean error is taken off, since p is free up to a constant."
    )
    steady = fields.reading_in_space("u", "9 points", None, 1.0, averages=False, free=False)
    assert steady.startswith("The finest u is values at 9 points. ") and "mean" not in steady


@pytest.mark.parametrize(
    ("axis", "place", "where"),
    [
        ("space", "face x = 1", "in space, at the face x = 1"),
        (None, "throughout", "throughout the domain"),
        ("time", None, "in time"),
    ],
)
def test_where_an_order_is_lost(axis, place, where):
    assert fields.order_lost(axis, place) == f"The order is lost {where}."


def test_a_wrong_term_names_its_equation_and_its_rivals():
    assert fields.wrong_term("A is dropped", [], None) == "In the code, A is dropped."
    assert fields.wrong_term("A is dropped", ["B is doubled"], "v") == (
        "In the equation for v, A is dropped; or, which fits as well, B is doubled."
    )


def test_a_joint_refinement_quotes_its_last_four_slopes():
    assert fields.joint_slopes_fall_short(64, [3, 2, 1.5, 1.25, 1], 2) == (
        "With the grid refined along with the step, to 64 cells a side, the step's error has "
        "slopes 2.00, 1.50, 1.25, 1.00, which fall short of 2."
    )


def test_a_fault_in_space_is_to_be_fixed_first():
    assert fields.coupled_errors(True) == (
        f"{fields.coupled_errors(False)} Fix the fault in space first."
    )


def test_a_shared_sentence_that_starts_with_a_name_is_said_once():
    readings = ["The finest u is 1. u and p were worked out.", "So is p. u and p were worked out."]
    assert fields.each_sentence_once(readings).count("worked out") == 1
