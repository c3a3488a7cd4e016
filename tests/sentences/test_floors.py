import pytest

from testbench.sentences import floors

FLOORS = [
    floors.round_off(),
    floors.single_precision(),
    floors.finite_differences(),
    floors.beyond_reference(),
    floors.rounded_coefficients(),
    floors.table_digits("5 decimals"),
    floors.time_digits("5 decimals"),
    floors.solver_digits(),
    floors.field_digits(),
    floors.time_step_error(),
]


@pytest.mark.parametrize("phrase", FLOORS)
def test_a_floor_fits_inside_a_sentence(phrase):
    assert phrase[0].islower() and not phrase.endswith(".")


def test_no_two_floors_read_alike():
    """A floor's cause is told apart by its phrase, where two share a reason."""
    assert len(set(FLOORS)) == len(FLOORS)


def test_digits_are_blamed_on_the_values_or_on_the_times():
    assert floors.table_digits("5 decimals") == "hidden by the table's 5 decimals"
    assert floors.time_digits("3 decimals") == "hidden by the table's times, which have 3 decimals"


def test_a_failed_run_has_its_message_after_a_colon():
    assert floors.run_failed("diverged", "At t = 2.") == "the run diverged: At t = 2."
