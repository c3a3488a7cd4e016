import pytest

from testbench.sentences import terms


def test_a_factor_has_the_digits_that_tell_it_from_one():
    assert terms.multiple_of_solution("u", 0.5).endswith("u is 0.50 times the exact u.")
    assert "is 1.0012 times" in terms.multiple_of_solution("u", 1.00123)
    assert terms.multiple_of_solution("u", 0.5, 0.7).endswith("and 0.70 in the one before.")


@pytest.mark.parametrize(
    ("term", "factor", "text"),
    [
        ("u_xx", 0.01, "the term u_xx is dropped (a factor of 0)"),
        (terms.SOURCE, -1.01, "the source has the wrong sign (a factor of -1)"),
        ("u_xx", 1.0123, "the term u_xx is scaled by 1.012"),
    ],
)
def test_a_wrong_term(term, factor, text):
    assert terms.wrong_term(term, factor) == text


@pytest.mark.parametrize(
    ("kind", "names", "text"),
    [
        ("throughout", [], "throughout"),
        ("face", ["x = 0", "x = 1", "y = 0"], "faces x = 0, x = 1 and y = 0"),
        ("corner", ["x = 1, y = 0"], "corner (x = 1, y = 0)"),
    ],
)
def test_a_place(kind, names, text):
    assert terms.place(kind, names) == text
