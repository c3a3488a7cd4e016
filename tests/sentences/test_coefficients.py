import pytest

from testbench.sentences import coefficients
from testbench.sentences.coefficients import Difference, weight_label

B3 = Difference(weight_label(3), 0, 1 / 3)


@pytest.mark.parametrize(
    ("value", "text"),
    [(1 / 6, "1/6"), (0.1667, "0.1667"), (-2187 / 6784, "-2187/6784"), (-0.0, "0")],
)
def test_a_coefficient_is_shown_as_it_was_typed(value, text):
    assert coefficients.format_coefficient(value) == text


def test_one_difference_is_given_with_its_meaning():
    assert coefficients.nearest_but("RK4", [B3]) == (
        "The solver is nearest to RK4, but b3 (the weight of k3) is 0 and should be 1/3."
    )


def test_several_of_one_kind_are_listed_together():
    weights = [Difference(weight_label(stage), 0, 1 / 2) for stage in range(1, 11)]
    assert coefficients.list_differences(weights[:3]) == (
        "the weights b1, b2, b3 are 0, 0, 0 and should be 1/2, 1/2, 1/2"
    )
    assert coefficients.list_differences(weights).endswith("1/2 (2 more differ)")


def test_a_cell_shows_the_right_value_only_if_it_differs():
    assert coefficients.table_cell("b3", 0, [B3]) == "0, not 1/3"
    assert coefficients.table_cell("b1", 1 / 6, [B3]) == "1/6"


@pytest.mark.parametrize(
    ("label", "name", "meaning"),
    [
        (coefficients.stage_share_label(4, 3, 4), "a43", "the share of k3 in the state for k4"),
        (coefficients.stage_share_label(4, 3, 12), "a4,3", "the share of k3 in the state for k4"),
        (coefficients.past_slope_label("sole", 2), "β2", "the weight of f[n−2]"),
        (coefficients.past_state_label("corrector", 0), "the corrector's α0", "the share of y[n]"),
        (coefficients.drift_label(2, None), "drift 2", "the share of h·v after the last kick"),
        (
            coefficients.force_share_label(None, 1),
            "b̄1",
            "the share of h²·force 1 in the new position",
        ),
    ],
)
def test_labels(label, name, meaning):
    assert (label.name, label.meaning) == (name, meaning)


def test_a_known_method_is_given_its_order_only_if_that_is_too_low():
    assert coefficients.same_tableau("RK4", 4, 4) == "The solver's coefficients are those of RK4."
    assert coefficients.same_tableau("RK4", 4, 5).endswith("RK4, which has order 4, not 5.")


def test_order_zero_is_no_convergence():
    assert "inconsistent" in coefficients.wrong_coefficients(0, 4)
    assert "order 2, below the 4 expected" in coefficients.wrong_coefficients(2, 4)


def test_a_repeated_corrector_is_counted():
    assert coefficients.multistep_title(["AB2"]) == "AB2"
    assert coefficients.multistep_title(["AB2", "AM2"]) == "AB2, corrected by AM2"
    assert coefficients.multistep_title(["AB2", "AM2", "AM2"]) == "AB2, corrected by AM2, 2 times"
