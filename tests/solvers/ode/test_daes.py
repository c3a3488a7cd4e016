"""Solving DAEs. Expected values are closed forms, or from Bari's test set for IVP solvers."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from pytest import approx
from scipy.special import ellipj, ellipk

import testbench as tb
from testbench.methods.catalogue import METHODS
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.projection import project_output
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.settings import Stepping

JAY = """
span = [0, 1]
[derivatives]
a = "a*b^2*z^2"
b = "a^2*b^2 - 3*b^2*z"
[constraints]
z = "a^2*b - 1"
[initial]
a = 1
b = 1
z = 1
[exact]
a = "exp(t)"
b = "exp(-2*t)"
z = "exp(2*t)"
"""


def pendulum_at(t):
    """The pendulum from the horizontal, in Jacobi's functions."""
    sn, cn, _, _ = ellipj(ellipk(0.5) - t, 0.5)
    angle, speed = 2 * np.arcsin(sn / 2**0.5), -(2**0.5) * cn
    x, y = np.sin(angle), -np.cos(angle)
    return np.array([x, y, -y * speed, x * speed, -3 * y])


def rod(t, state):
    x, y, u, v, lam = state
    return [u, v, -lam * x, -lam * y - 1, x * x + y * y - 1]


def python_rod(span=(0, 1), **options):
    return tb.Case(rod, span, [1, 0, 0, 0, 0], mass=[1, 1, 1, 1, 0], **options)


@pytest.mark.parametrize("tolerance", [1e-4, 1e-7, 1e-10])
@pytest.mark.parametrize("case", [1, 2, 3, "python"])
def test_every_variable_of_the_pendulum_follows_the_tolerance(case, tolerance):
    case = python_rod() if case == "python" else f"pendulum-index{case}"
    run = tb.solve(case, rtol=tolerance, atol=tolerance)
    assert run.y == approx(pendulum_at(run.t), abs=10 * tolerance)


@pytest.mark.parametrize("tolerance", [1e-4, 1e-8, 1e-12])
@pytest.mark.parametrize("name", ["akzo-nobel", "robertson-dae"])
def test_published_end_values(name, tolerance):
    run = tb.solve(name, rtol=tolerance)
    assert run.final == approx(tb.load(name).file.published.final, rel=10 * tolerance, abs=0)


def test_robertson_by_differences_with_a_tolerance_under_round_off():
    def reaction(t, y):
        return [1e4 * y[1] * y[2] - 0.04 * y[0], 0.04 * y[0] - 1e4 * y[1] * y[2] - 3e7 * y[1] ** 2,
                y.sum() - 1]  # fmt: skip

    run = tb.solve(tb.Case(reaction, (0, 40), [1, 0, 0], mass=[1, 1, 0], rtol=1e-8, atol=1e-20))
    assert run.y[:, -1] == approx([0.715827069, 9.18553476e-6, 0.284163746], rel=1e-8)


@pytest.mark.parametrize("index", [1, 2, 3])
def test_the_reference_knows_each_variables_error(index):
    reference = reference_for(tb.load(f"pendulum-index{index}"))
    t = np.linspace(0, 1, 101)
    errors = np.abs(reference.curve.at(t) - pendulum_at(t)).max(axis=1) / reference.numerical.scale
    assert (errors < 10 * reference.numerical.errors + 1e-14).all()
    assert errors[:2].max() < 1e-12


def test_an_exact_formula_is_checked_and_used(case_file):
    assert reference_for(tb.load(case_file(JAY))).exact
    assert tb.solve(case_file(JAY), rtol=1e-8).error < 1e-7
    with pytest.raises(tb.InputError, match="exact"):
        tb.load(case_file(JAY.replace("exp(2*t)", "exp(t)")))


@pytest.mark.parametrize("method", ["radau5", "bdf2"])
def test_a_capacitor_between_two_nodes_gives_no_zero_row(method):
    """A source of 1 V charges it through a resistor on each side, so the current is exp(−t/2)/2."""
    mass = [[1, -1], [-1, 1]]
    case = tb.Case(lambda t, u: [1 - u[0], -u[1]], (0, 3), [0.5, 0.5], mass=mass)
    run = tb.solve(case, method)
    assert run.index == 1
    assert run.y[1] == approx(np.exp(-run.t / 2) / 2, abs=1e-6)


def test_a_regular_mass_matrix():
    run = tb.solve(tb.Case(lambda t, y: -y, (0, 1), [1, 1], mass=[2, 4]))
    assert run.index == 0
    assert run.y[:, -1] == approx(np.exp([-1 / 2, -1 / 4]))


@pytest.mark.parametrize("n", [50, 1000])
def test_boundary_conditions_as_constraints_on_the_sparse_solver(n):
    """Central differences are exact for u = t + x²/2."""
    x = np.linspace(0, 1, n)

    def heat(t, u):
        return np.r_[u[0] - t, np.diff(u, 2) / x[1] ** 2, u[-1] - t - 0.5]

    mass = scipy.sparse.diags_array(np.r_[0, np.ones(n - 2), 0])
    run = tb.solve(tb.Case(heat, (0, 1), x**2 / 2, mass=mass, lband=1, uband=1))
    assert run.y[:, -1] == approx(1 + x**2 / 2, rel=1e-6)


@pytest.mark.parametrize("break_points", [[0.7], []])
def test_an_algebraic_variable_jumps_with_its_source(break_points):
    def equations(t, y):
        return [y[1], (2 if t < 0.7 else 30) - y[1] - y[1] ** 3]

    run = tb.solve(tb.Case(equations, (0, 1), [0, 1], mass=[1, 0], break_points=break_points))
    assert run.y[:, -1] == approx([0.7 + 3 * 0.3, 3])
    assert run.error < 1e-5


def test_a_step_whose_first_guess_is_a_negative_concentration():
    run = tb.solve("akzo-nobel", "bdf2", dt=0.18)
    assert run.final == approx(tb.load("akzo-nobel").file.published.final, rel=1e-2)


def test_a_run_fails_where_the_constraint_has_no_root():
    run = tb.solve(tb.Case(lambda t, y: [-1, y[1] ** 2 - y[0]], (0, 2), [1, 1], mass=[1, 0]))
    assert (run.status, run.t[-1]) == ("failed", approx(1))


def test_short_steps_at_index_3_do_not_pile_up_round_off():
    run = tb.solve("pendulum-index3", "bdf2", dt=2e-5)
    assert run.y[:4, -1] == approx(pendulum_at(1)[:4], abs=1e-8)


def test_given_times_backwards():
    run = tb.solve(python_rod((0, -1), t_eval=[-0.3, -1], rtol=1e-8, atol=1e-8))
    assert run.y == approx(pendulum_at(run.t), abs=1e-6)


def test_an_event_stops_the_pendulum_after_a_quarter_of_its_period():
    def bottom(t, state):
        return state[0]

    bottom.terminal = True
    run = tb.solve(python_rod((0, 3), events=bottom, rtol=1e-8, atol=1e-8))
    assert (run.status, run.t[-1]) == ("stopped", approx(ellipk(0.5)))


def test_an_ensemble_checks_each_members_start():
    ensemble = tb.solve_many("pendulum-index3", parameters={"g": [1, 4]}, until=[1, 0.5])
    assert ensemble.final[:, 0] == approx(pendulum_at(1)[0])
    with pytest.raises(tb.InputError, match="residual"):
        tb.solve_many("pendulum-index3", parameters={"x": [1, 2]})


def test_a_repeated_solve_still_checks_its_start():
    for _ in range(3):
        assert math.isfinite(tb.solve("akzo-nobel", parameters={"y1": 0.444}).final["y6"])
    with pytest.raises(tb.InputError, match="residual"):
        tb.solve("akzo-nobel", parameters={"y1": 0.5})


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"radau5", "bdf2", "backward-euler"}))
def test_other_methods_decline(method):
    with pytest.raises(tb.InputError, match="index 2"):
        tb.solve("pendulum-index2", method)


def test_the_command_reports_the_index(command):
    assert json.loads(command("solve", "pendulum-index2", "--json").stdout)["index"] == 2


def test_a_formula_that_is_zero_at_the_start_leaves_the_reference_accurate(tmp_path):
    path = tmp_path / "driven.toml"
    path.write_text(
        'span = [0, 1]\n[derivatives]\nx = "z"\n[constraints]\nz = "x - exp(t)"\n'
        "[initial]\nx = 1\nz = 1\n"
    )
    t = np.linspace(0, 1, 11)
    assert tb.verify(path, (t, np.exp([t, t])), within=1e-8)


def rotated_pendulum():
    """Return the pendulum in rotated variables, and the matrix that turns them back."""
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))[0]

    def rod(t, state, gravity):
        x, y, u, v, lam = rotation @ state
        return [u, v, -lam * x, -lam * y - gravity, x * x + y * y - 1]

    mass = np.diag([1, 1, 1, 1, 0]) @ rotation
    return tb.Case(rod, (0, 2), rotation[0], args=(1,), mass=mass), rotation


def test_index_3_in_rotated_variables():
    case, rotation = rotated_pendulum()
    run = tb.solve(case, rtol=1e-9, atol=1e-9)
    assert run.status == "finished"
    assert rotation @ run.y[:, -1] == approx(pendulum_at(2), abs=1e-7)


def test_a_run_that_ends_near_no_consistent_state_has_failed():
    case, _ = rotated_pendulum()
    run = integrate(case, METHODS["radau5"], Stepping(None, 1e-6, 1e-6))
    swamped = replace(run, y=run.y + 1e23 * (run.t == run.t[-1]))
    project_output(case, swamped, 1e-9)
    assert (run.status, swamped.status) == ("finished", "failed")
