import pytest

from testbench.sentences import references

SOLVER = "dop853 at rtol 2e-15"


def test_the_norm_on_a_grid_gives_the_least_scale():
    plain = references.error_norm(None)
    assert references.error_norm(0.01) == f"{plain}, or of 1% of the largest of all if that is more"


def test_a_formula_says_what_it_was_checked_against():
    assert references.exact_formula(2e-16) == (
        "The exact formula, checked against the equations and the initial values. "
        "The formula's round-off is at most 2e-16."
    )
    confirmed = references.confirmed_exact_formula(2e-16, 3e-13, SOLVER)
    assert f"within 3e-13 of a solve with {SOLVER}." in confirmed


def test_a_numerical_reference_gives_both_solvers_and_its_error():
    assert references.numerical_solve("taylor at rtol 1e-17", SOLVER, 1.23e-14) == (
        f"A solve with taylor at rtol 1e-17. An independent solve with {SOLVER} differs from it by "
        "1.2e-14, which is taken as its error."
    )


@pytest.mark.parametrize(
    ("message", "fact"),
    [
        (references.solve_did_not_finish("Failed at t = 1."), "Failed at t = 1."),
        (references.feature_too_brief(6.3), "t = 6.3"),
        (references.solve_unconfirmed(SOLVER), SOLVER),
    ],
)
def test_a_missing_reference_says_why(message, fact):
    assert "there is no reference" in message
    assert fact in message


def test_the_scan_says_what_could_still_hide():
    assert references.scan_resolution(70_000, 1 / 65_536, 1 / 1500) == (
        "The reference was checked against the equations at 70,000 points. A pulse shorter than "
        "1/65,536 of the span, or a window narrower than 1/1,500 of a state's range, could still "
        "hide."
    )
