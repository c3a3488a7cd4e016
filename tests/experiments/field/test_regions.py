"""Meshes that do not fill their box, known by their points alone."""

import numpy as np
import pytest

import testbench as tb
from testbench.analysis import point_region
from testbench.problems.field.case import build_field_case

BOX = {"x": [-1, 1], "y": [-1, 1]}
CASE = build_field_case("square", {"domain": BOX, "equations": {"u": "-d(u, x, x) - d(u, y, y)"}})
EXACT = tb.mms(CASE).exact_u
HOLE = "inner wall of the hole at (x = 0, y = 0)"


def polar(n, inner=0.5, turn=2 * np.pi):
    radii = inner + (1 - inner) * (np.arange(n) + 0.5) / n
    r, angle = np.meshgrid(radii, turn * (np.arange(6 * n) + 0.5) / (6 * n), indexing="ij")
    return (r * np.cos(angle)).ravel(), (r * np.sin(angle)).ravel()


def lattice(n, keep, jitter=0.0):
    points = (np.mgrid[0:n, 0:n].reshape(2, -1) + 0.5) * 2 / n - 1
    points += np.random.default_rng(n).uniform(-1, 1, points.shape) * jitter * 2 / n
    return points[:, keep(*points)]


def in_l_shape(x, y):
    return (x < 0) | (y < 0)


def in_plate(x, y):
    return np.hypot(x, y) > 0.4


def field(points, error):
    x, y = points
    return {"x": x, "y": y, "u": EXACT(x, y) + error(x, y)}


@pytest.mark.parametrize("has_volumes", [False, True])
def test_a_holes_area_is_not_given_to_its_wall(has_volumes):
    """An error of h in one ring of cells has the orders 2, 1.5 and 1."""

    def solve(n):
        saved = field(polar(n), lambda x, y: 0.1 / n**2 + (np.hypot(x, y) < 0.5 + 0.5 / n) / n)
        return saved | ({"volume": np.hypot(*polar(n))} if has_volumes else {})

    found = tb.verify(CASE, map(solve, (8, 16, 32, 64)), order={"L1": 2, "L2": 1.5, "Linf": 2})
    assert [each.order for each in found] == pytest.approx([2, 1.5, 1], abs=0.12)
    assert [each.lost_at for each in found] == [None, None, HOLE]
    assert all(each.limits == ["nodal"] for each in found)


@pytest.mark.parametrize("n", [60, 300])
@pytest.mark.parametrize(
    ("mesh", "mean_square"),
    [
        (lambda n: polar(n // 2), 5 / 16),
        (lambda n: polar(n // 2, inner=0), 1 / 4),
        (lambda n: lattice(n, in_l_shape), 1 / 3),
        (lambda n: lattice(n, in_plate, 0.3), (4 / 3 - np.pi * 0.4**4 / 4) / (4 - np.pi * 0.16)),
        (lambda n: lattice(n, lambda x, y: abs(x) < 0.5), 1 / 12),
    ],
    ids=["annulus", "disc", "L", "plate", "strip"],
)
def test_norms_are_means_over_the_region(mesh, mean_square, n):
    unit = tb.verify(CASE, field(mesh(n), lambda x, y: 1e-3))[0].error
    found = tb.verify(CASE, field(mesh(n), lambda x, y: 1e-3 * x))
    assert found[1].error / unit == pytest.approx(mean_square**0.5, rel=4 / n)


@pytest.mark.parametrize(
    ("mesh", "error", "place"),
    [
        (polar, lambda x, y: np.log(np.hypot(x, y)), HOLE),
        (polar, lambda x, y: np.log(2 * np.hypot(x, y)), "outer wall"),
        (polar, lambda x, y: (x**2 + y**2 - 0.25) * (1 - x**2 - y**2), "throughout"),
        (lambda n: lattice(2 * n, lambda x, y: np.hypot(x, y) < 1), np.add, "outer wall"),
        (
            lambda n: lattice(2 * n, in_l_shape, 0.3),
            lambda x, y: np.exp(-np.pi * x) * np.sin(np.pi * y) / 20,
            "face x = -1",
        ),
        (
            lambda n: polar(n, turn=np.pi / 2),
            lambda x, y: x * y * (1 - (x**2 + y**2) ** -2),
            "curved wall through (x = 0.36, y = 0.36)",
        ),
    ],
)
def test_an_error_that_spreads_is_placed_at_its_wall(mesh, error, place):
    """But for the one that is made throughout, each is harmonic, and zero on the other walls."""
    saved = [field(mesh(n), lambda x, y, n=n: error(x, y) / n) for n in (12, 24, 48)]
    found = tb.verify(CASE, saved, order=2)
    assert found.outcome == "fail" and found.lost_at.replace("35", "36") == place


@pytest.mark.parametrize("odd_one", [0, 1, 2])
@pytest.mark.parametrize("other", [lambda x, y: x < 2, in_l_shape], ids=["box", "L"])
def test_grids_of_different_regions_are_refused(other, odd_one):
    saved = [
        field(lattice(n, other if i == odd_one else in_plate), lambda x, y, n=n: n**-2.0)
        for i, n in enumerate((24, 36, 54))
    ]
    with pytest.raises(tb.InputError, match=f"same region.*table {odd_one + 1}"):
        tb.verify(CASE, saved, order=2)


def test_a_code_whose_region_changes_is_refused():
    def solve(n):
        return field(lattice(n, in_plate if n < 64 else in_l_shape), lambda x, y: n**-2.0)

    with pytest.raises(tb.InputError, match=r"same region.*n = 64"):
        tb.verify(CASE, solve, order=2)


@pytest.mark.parametrize("keep", [in_plate, in_l_shape, lambda x, y: x < 2])
def test_random_points_cover_one_region(keep):
    def saved(n):
        points = np.random.default_rng(n).uniform(-1, 1, (2, n * n))
        return field(points[:, keep(*points)], lambda x, y: (2 + x * y) / n**2)

    found = tb.verify(CASE, map(saved, (16, 32, 64, 128)), order=2)
    assert found.passed and [each.order for each in found] == pytest.approx([2] * 3, abs=0.15)


@pytest.mark.slow
def test_a_small_hole_in_a_large_graded_mesh():
    def solve(n):
        r, angle = np.meshgrid(np.geomspace(0.02, 1, n), np.arange(2 * n) * np.pi / n)
        points = (r * np.cos(angle)).ravel(), (r * np.sin(angle)).ravel()
        return field(points, lambda x, y: (np.hypot(x, y) < 0.0201) / n)

    assert tb.verify(CASE, map(solve, (16, 32, 64, 128)), order=2, norm="Linf").lost_at == HOLE


def test_a_part_of_a_line(case_file):
    case = case_file('[domain]\nx = [0, 3]\n[equations]\nu = "-d(u, x, x)"')

    def solve(n):
        x = np.linspace(1, 2, n + 1)
        return x, tb.mms(case).exact_u(x) + (x - 1) / n

    found = tb.verify(case, map(solve, (16, 32, 64)), order=2)
    assert [level.h for level in found.levels] == pytest.approx([1 / 16, 1 / 32, 1 / 64])
    assert found.lost_at == "wall x = 2"


@pytest.mark.slow
def test_a_ball_in_a_cube(case_file):
    case = case_file(
        "[domain]\nx = [-1, 1]\ny = [-1, 1]\nz = [-1, 1]\n"
        '[equations]\nu = "-d(u, x, x) - d(u, y, y) - d(u, z, z)"'
    )

    def solve(n):
        points = np.mgrid[0 : n + 1, 0 : n + 1, 0 : n + 1].reshape(3, -1) * 2 / n - 1
        points = points[:, np.linalg.norm(points, axis=0) > 0.55]
        in_layer = np.linalg.norm(points, axis=0) < 0.55 + 2 / n
        return points, tb.mms(case).exact_u(*points) + 0.1 * in_layer

    found = tb.verify(case, map(solve, (8, 12, 20)), order=3, norm="Linf")
    assert found.lost_at == "inner wall of the hole at (x = 0, y = 0, z = 0)"


def test_a_profile_is_no_field():
    line = np.linspace(-1, 1, 20)
    with pytest.raises(tb.InputError, match="no volume"):
        tb.verify(CASE, field((line, line), np.add))


def test_too_many_points_near_walls_are_refused_unless_they_fill_the_box(monkeypatch):
    monkeypatch.setattr(point_region, "MAX_WALL_POINTS_IN_3D", 10_000)
    points, box = np.random.default_rng(0).uniform(-1, 1, (3, 50_000)), np.array([[-1.0, 1]] * 3)
    with pytest.raises(tb.InputError, match="10,000"):
        point_region.cover_with_points(points[:, (points**2).sum(axis=0) < 1], box)
    assert point_region.cover_with_points(points**3, box) is None
