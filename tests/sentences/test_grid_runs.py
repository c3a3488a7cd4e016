from testbench.sentences import grid_method, grid_runs


def test_a_region_that_does_not_converge():
    sentence = grid_runs.does_not_converge(0.025, {"x": [0, 0.1], "y": [0.9, 1]})
    assert "at 2.5% of the points, within x from 0 to 0.1 and y from 0.9 to 1," in sentence


def test_the_method_names_unequal_ratios():
    sentence = grid_method.grids([1, 1.5, 2], [18000, 8000, 4500])
    assert sentence.endswith(
        "18,000, 8,000 and 4,500 cells, and refinement ratios of 1.5 and 1.33."
    )


def test_the_method_claims_no_more_than_was_decided():
    assert "does not confirm the formal order of 2" in grid_method.order("u", 1.7, 2, "undecided")


def test_the_method_gives_a_value_to_the_digits_of_its_band():
    assert "p is 101325.0012 ± 0.0031 (a GCI" in grid_method.value(
        "p", 101325.00123, 0.0031, 3e-8, 2, 1.25
    )
    assert "Cl is 0 ± 0.015, for" in grid_method.value("Cl", -4e-6, 0.015, 3750, 1, 3)
