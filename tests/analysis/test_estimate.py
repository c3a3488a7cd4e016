import numpy as np
import pytest

from testbench.analysis.estimate import estimate

SPACINGS = np.array([2, 2, 2, 2, 4 / 3, 1])


def test_without_scatter_the_band_is_the_grid_convergence_index():
    band = estimate(SPACINGS, 20 + 3 * SPACINGS, 1)
    assert (band.value, band.uncertainty) == pytest.approx((23, 1.25 * 3))


def test_the_scatters_part_is_the_textbook_interval_of_an_intercept():
    h = np.repeat([1.0, 2, 3], 2)
    band = estimate(h, 5 + np.tile([1.0, -1], 3), 1)
    # t(3) = 3.1824, s = √2, and the intercept's variance is s²(1/n + h̄²/Sxx).
    assert band.uncertainty == pytest.approx(3.1824 * np.sqrt(2 * (1 / 6 + 4 / 4)), rel=1e-4)


@pytest.mark.parametrize(("true_order", "often"), [(0.8, 0.8), (1, 0.9), (2, 0.9)])
@pytest.mark.parametrize(("slope", "scatter"), [(3, 0.3), (0.3, 0.3), (0, 1)])
def test_the_band_holds_the_limit_as_often_as_the_manual_says(true_order, often, slope, scatter):
    noise = np.random.default_rng(0).normal(0, scatter, (300, len(SPACINGS)))
    bands = [
        estimate(SPACINGS, 20 + slope * SPACINGS**true_order + run_noise, 1) for run_noise in noise
    ]
    assert np.mean([abs(band.value - 20) <= band.uncertainty for band in bands]) >= often


def test_values_that_swing_with_the_spacing_get_a_band_wider_than_the_swing():
    assert estimate(SPACINGS, np.array([20, 20, 20, 20, 22, 20.0]), 1).uncertainty > 2


@pytest.mark.parametrize("h", [[2, 2, 1, 1], [4, 2, 1]])
def test_there_is_no_band_without_three_spacings_and_a_repeat(h):
    assert estimate(np.array(h), np.arange(len(h), dtype=float), 1) is None
