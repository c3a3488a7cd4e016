import numpy as np
import pytest

from testbench.problems.sph.shapes import Circle, Rectangle

SHAPES = [Rectangle((1, 4), (0, 2)), Circle(1 + 2j, 1.5)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("spacing", [0.1, 0.07])
def test_particles_fill_a_shape_at_any_spacing(shape, spacing):
    points, areas = shape.fill(spacing)
    assert areas.sum() == pytest.approx(shape.area)
    assert np.average(points, weights=areas) == pytest.approx(shape.centre)
    assert shape.distance(points).max() == pytest.approx(-spacing / 2, rel=0.05)
    assert len(points) == pytest.approx(shape.area / spacing**2, rel=0.03)


@pytest.mark.parametrize("shape", SHAPES)
def test_distance_and_nearest_point_agree_with_a_search_of_the_outline(shape):
    points = np.random.default_rng(0).uniform(-2, 6, (200, 2)) @ [1, 1j]
    searched = np.abs(points[:, None] - shape.outline()).min(axis=1)
    assert np.abs(shape.distance(points)) == pytest.approx(searched, abs=0.012)
    assert np.abs(shape.nearest(points) - points) == pytest.approx(np.abs(shape.distance(points)))
