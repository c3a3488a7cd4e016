import numpy as np
import pytest

from testbench.solvers.sph.compiled.layout import CONSTANTS, PARTICLE
from testbench.solvers.sph.neighbours import Neighbours
from testbench.solvers.sph.run import Diverged
from testbench.solvers.sph.threads import Threads


def search(points, fluid, radius, periods=(0, 0), expected=20):
    particles, constants = np.zeros(len(points), PARTICLE), np.zeros(1, CONSTANTS)
    particles["x"], particles["y"] = points.T
    constants["n_fluid"], constants["n_solid"], constants["periodic"] = (
        fluid,
        len(points) - fluid,
        any(periods),
    )
    for axis, period in zip("xy", periods, strict=True):
        constants[f"period_{axis}"], constants[f"per_period_{axis}"] = period, period and 1 / period
    neighbours = Neighbours(radius, expected, Threads(1))
    neighbours.sort_into_cells(particles, constants)
    neighbours.build_lists(particles, constants, len(points))
    return neighbours


@pytest.mark.parametrize("periods", [(0, 0), (1, 0), (0, 1), (1, 1)])
@pytest.mark.parametrize("radius", [0.07, 0.3, 0.45, 0.55])
@pytest.mark.parametrize("stray", [0, 1e6])
def test_the_lists_are_those_of_a_search_of_all_pairs(periods, radius, stray):
    points, fluid = np.random.default_rng(1).uniform(0, 1, (150, 2)), 110
    points[0] += stray
    neighbours = search(points, fluid, radius, periods)
    apart = points[:, None] - points
    apart -= np.array(periods) * np.rint(apart)
    close = (np.hypot(*apart.T) < radius) & ~np.eye(len(points), dtype=bool)
    for row, near, (n_fluid, n_all) in zip(
        close, neighbours.neighbour_rows, neighbours.counts, strict=True
    ):
        assert sorted(near[:n_fluid]) == list(np.flatnonzero(row[:fluid]))
        assert sorted(near[n_fluid:n_all]) == list(fluid + np.flatnonzero(row[fluid:]))


def test_a_pile_of_particles_is_a_divergence_and_not_an_overflow():
    with pytest.raises(Diverged, match="499"):
        search(np.zeros((500, 2)), 500, 0.1)
