import numpy as np
import pytest

from testbench.problems.catalogue import load
from testbench.solvers.sph.compiled.layout import CONSTANTS, PARTICLE
from testbench.solvers.sph.flow import Flow
from testbench.solvers.sph.neighbours import Neighbours
from testbench.solvers.sph.run import Diverged
from testbench.solvers.sph.settings import choose_settings
from testbench.solvers.sph.solve import solve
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
    return neighbours, particles, constants


def distances(points, periods):
    apart = points[:, None] - points
    apart -= np.array(periods) * np.rint(apart)
    return np.hypot(*apart.T)


@pytest.mark.parametrize("periods", [(0, 0), (1, 0), (0, 1), (1, 1)])
@pytest.mark.parametrize("radius", [0.07, 0.3, 0.45, 0.55])
@pytest.mark.parametrize("stray", [0, 1e6])
def test_the_lists_are_those_of_a_search_of_all_pairs(periods, radius, stray):
    points, fluid = np.random.default_rng(1).uniform(0, 1, (150, 2)), 110
    points[0] += stray
    neighbours, *_ = search(points, fluid, radius, periods)
    close = (distances(points, periods) < radius) & ~np.eye(len(points), dtype=bool)
    for row, near, (n_fluid, n_all) in zip(
        close, neighbours.neighbour_rows, neighbours.counts, strict=True
    ):
        assert sorted(near[:n_fluid]) == list(np.flatnonzero(row[:fluid]))
        assert sorted(near[n_fluid:n_all]) == list(fluid + np.flatnonzero(row[fluid:]))


@pytest.mark.parametrize("periods", [(0, 0), (1, 0), (0, 1), (1, 1)])
@pytest.mark.parametrize("radius", [0.07, 0.2, 0.45])
@pytest.mark.parametrize("reach", [0.3, 3])
def test_no_unlisted_pair_comes_closer_than_the_bound(periods, radius, reach):
    """Each particle in turn, fluid or solid, moves alone by `reach` radii."""
    rng = np.random.default_rng(2)
    points = rng.uniform(0, 1, (60, 2))
    neighbours, particles, constants = search(points, 40, radius, periods)
    unlisted = distances(points, periods) >= radius
    for i, angle in enumerate(rng.uniform(0, 2 * np.pi, len(points))):
        moved = points.copy()
        moved[i] += reach * radius * np.array([np.cos(angle), np.sin(angle)])
        particles["x"], particles["y"] = moved.T
        closest = distances(moved, periods)[unlisted].min()
        assert closest >= radius - neighbours.bound_approach(particles, constants)
        assert np.array_equal(neighbours.anchors, moved)


def test_particles_that_move_together_do_not_approach():
    neighbours, particles, constants = search(np.random.default_rng(3).random((99, 2)), 70, 0.1)
    particles["x"] += 0.04
    assert neighbours.bound_approach(particles, constants) == pytest.approx(0, abs=1e-15)


@pytest.mark.parametrize(
    ("name", "spacing", "steps"), [("rotating-blade", 0.02, 300), ("taylor-green", 0.05, 40)]
)
def test_delta_runs_as_if_it_searched_before_every_evaluation(name, spacing, steps, monkeypatch):
    """The runs are short, since these flows amplify the round-off from the order of a list."""
    case = load(name)
    until = steps * choose_settings(case, "delta", spacing=spacing).dt
    usual = solve(case, "delta", spacing=spacing, until=until).last
    monkeypatch.setattr(Flow, "refresh_neighbours", lambda flow, **_: flow.search(sort=False))
    wary = solve(case, "delta", spacing=spacing, until=until).last
    assert usual.u == pytest.approx(wary.u, rel=0, abs=1e-8)


def test_a_pile_of_particles_is_a_divergence_and_not_an_overflow():
    with pytest.raises(Diverged, match="499"):
        search(np.zeros((500, 2)), 500, 0.1)
