import math

from testbench.sentences import tanks


def test_an_inviscid_fluid_has_only_an_acoustic_limit():
    assert tanks.step_limits(0.002, math.inf, 0.002) == "The acoustic limit is 0.002."
    assert tanks.step_limits(0.002, 0.004, 0.0015) == (
        "The acoustic limit is 0.002 and the viscous limit 0.004; together they allow 0.0015."
    )


def test_the_classic_schemes_density_is_low_or_high():
    assert "starts 4.3% low" in tanks.scheme_has_no_order(2, 0.957)
    assert "starts 1.0% high" in tanks.scheme_has_no_order(2, 1.01)


def test_a_check_names_its_quantity_and_its_spacing():
    assert tanks.quantity_at_spacing("max_speed", 0.02) == "The max speed at spacing 0.02"
    assert tanks.largest_deviation(0.01, True) == "The largest relative deviation at spacing 0.01"


def test_an_average_without_an_estimate_says_what_it_lacks():
    value = tanks.value_with_uncertainty(1.234, 0.056, "")
    assert value == "1.23 ± 0.056"
    assert tanks.average_without_estimate(value, 0.01, True).endswith("runs at three spacings.")
    assert tanks.average_without_estimate(value, 0.01, False).endswith("an order in the spacing.")


def test_lost_particles_are_put_down_to_any_open_sides():
    assert tanks.particles_lost(3, 800, []) == "3 of 800 particles left the bounds."
    assert tanks.particles_lost(3, 800, ["top", "left"]) == (
        "3 of 800 particles splashed over the open top or left and out of the bounds."
    )


def test_the_kernel_summary_gives_each_verdict_once():
    gradient = tanks.operator_verdicts("gradient", ["stalled", "lower", "stalled"], [0.1, 0.002, 1])
    assert tanks.kernel_summary(1 / 64, [gradient]) == (
        "Down to dx = 1/64, over the kernels: gradient stalled or lower (errors from 0.002 to 1)."
    )
