"""The built-in stochastic solvers and their paths, against the formulas that define them."""

import json

import numpy as np
import pytest

import testbench as tb
from testbench.solvers.sde.built_in import SOLVERS
from testbench.solvers.sde.paths import draw_paths

GBM = "geometric-brownian"


def test_each_step_multiplies_by_its_known_factor():
    (paths,) = draw_paths(0, 1, 10, 1, 13)
    h, noise = 0.1, 0.6 * paths.increments[:, 0]
    z = (1 - 0.18) * h + noise
    factors = {
        "euler-maruyama": 1 + h + noise,
        "milstein": 1 + h + noise + (noise**2 - 0.36 * h) / 2,
        "stochastic-heun": 1 + z + z**2 / 2,
    }
    for name, factor in factors.items():
        assert SOLVERS[name].solve(tb.load(GBM), paths).ends[0] == pytest.approx(
            factor.prod(axis=0)
        )


def test_coarsened_paths_have_the_moments_of_brownian_motion():
    (paths,) = draw_paths(0, 1, 4, 2, 100_000, with_integrals=True)
    whole = paths.coarsened().coarsened()
    w, z, area = whole.increments[0, 0], whole.integrals[0, 0], whole.areas[0, 0, 1]
    found = [w.var(), z.var(), np.mean(w * z), area.var()]
    assert found == pytest.approx([1, 1 / 3, 1 / 2, 1 / 4], rel=0.03)
    assert paths.total_area() == pytest.approx(area)


def test_a_run_is_seeded_and_has_the_right_mean():
    first, again, other = (tb.solve(GBM, dt=0.1, paths=40_000, seed=seed) for seed in (1, 1, 2))
    assert first.final == again.final != other.final
    assert first.final["x"] == pytest.approx(1.1**10, abs=4 * first.ends.std() / 200)
    assert first.y[0, -1] == first.ends[0, 0]


def test_the_command_writes_the_first_path(command, tmp_path):
    result = command("solve", GBM, "--paths", "9", "--csv", str(tmp_path / "x.csv"), "--json")
    assert json.loads(result.stdout)["paths"] == 9
    assert np.loadtxt(tmp_path / "x.csv", delimiter=",", skiprows=1).shape == (101, 2)


def test_the_orders_are_those_of_theory():
    found = tb.converge(GBM)
    assert found and len({finding.id for finding in found}) == 6
    assert [finding.order for finding in found] == pytest.approx([0.5, 1, 1, 1, 1, 1], abs=0.1)


def test_a_square_root_at_zero_fails_no_sound_solver(tmp_path):
    (tmp_path / "cir.toml").write_text(
        'span = [0, 1]\n[derivatives]\nx = "2*(0.1 - x)"\n[noise]\nx = "0.9*sqrt(abs(x))"\n'
        "[initial]\nx = 0.1"
    )
    assert tb.converge(tmp_path / "cir.toml", "milstein")[0].outcome == "undecided"


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: tb.solve(GBM, "rk4"), "rk4"),
        (lambda: tb.solve(GBM, paths=0), "paths"),
        (lambda: tb.solve(GBM, seed=-1), "seed"),
        (lambda: tb.solve(GBM, dt=1e-9), "dt"),
        (lambda: tb.solve(GBM, rtol=1e-3), "rtol"),
        (lambda: tb.solve("pendulum", seed=1), "seed"),
        (lambda: tb.stability(GBM), "noise"),
        (lambda: tb.energy(GBM), "noise"),
        (lambda: tb.verify(GBM, command="solver {dt}"), "noise"),
    ],
)
def test_what_does_not_apply_is_refused(call, named):
    with pytest.raises(tb.InputError, match=named):
        call()
