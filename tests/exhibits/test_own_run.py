import numpy as np
import pytest

import testbench as tb
from testbench.exhibits import sde
from testbench.exhibits.ode import describe
from testbench.problems.catalogue import load


def test_the_error_of_a_falling_ball_grows_in_proportion_to_the_time():
    """Symplectic Euler is g·dt·t/2 too low, and has the velocity right."""
    result = describe(load("free-fall"), with_own_run=True)
    (curve,) = result.error_history.series
    assert curve.y == pytest.approx(100 * result.error * np.divide(curve.x, 6), abs=1e-9)


def test_an_exact_formula_that_resets_break_is_said_to_hold_between_them():
    for name, resets in ("bouncing-ball", True), ("free-fall", False):
        equations = describe(load(name), with_own_run=False).equations
        assert any(line.note for line in equations if line.section == "exact") == resets


def test_a_chart_says_which_states_it_leaves_out():
    case = tb.Case(lambda t, y: -y, (0, 1), np.ones(5))
    assert "first 4 of the 5 states" in describe(case, with_own_run=True).solution[0].caption


def test_a_drift_is_not_written_as_an_ordinary_differential_equation():
    equations = sde.describe(load("geometric-brownian")).equations
    assert [line.name for line in equations if line.section in ("derivative", "other")] == [
        "f_x",
        "g_x",
    ]


@pytest.mark.slow
def test_the_own_run_is_not_taken_for_a_users_solver_of_the_same_name(tmp_path):
    def rk4(f, t, y, h):
        return y + h * f(t, y)

    written = tb.report("forced-spring", method=rk4, out=tmp_path)
    assert written.convergence.method == "rk4"
    assert "own method, built-in rk4 at" in written.html.read_text("utf-8")
