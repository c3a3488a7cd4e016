"""Single steps against the Itô–Taylor expansion. The solvers' orders are known from theory."""

from unittest.mock import patch

import numpy as np
import pytest
from corpus.stochastic import HALF, ONE, SOUND, SUBTLE, euler, milstein, sriw1

import testbench as tb
from testbench.contracts import Choices, Defect, Obstacle
from testbench.experiments.sde.expansion import STARTS
from testbench.experiments.sde.one_step import SYSTEMS, one_step_problem
from testbench.experiments.sde.taylor import (
    coefficients,
    quadrature,
    sparse_quadrature,
    taylor_move,
)
from testbench.solvers.ode.user_code import guarding_user_code
from testbench.solvers.sde.paths import Paths
from testbench.solvers.sde.run import exact_ends
from testbench.studies.stochastic_battery import check_steps, problem, read_if_stochastic


def objections(solver, orders, calculus="ito", skip=()):
    choices = Choices(order=orders, calculus=calculus, skip=list(skip))
    read = read_if_stochastic(("solver", solver), None, choices, 60)
    limits = [*skip, read.cannot_take(problem("curved"))]
    found = check_steps(read, choices, limits).values()
    return [x for evidence in found for x in evidence if isinstance(x, Defect | Obstacle)]


@pytest.mark.parametrize("name", ["curved", "diagonal", "commuting"])
def test_the_expansion_is_within_h_squared_of_an_exact_path_and_h_cubed_in_the_mean(name):
    case = problem(name)
    start = case.span[0], tuple(case.deterministic.initial)
    rule = quadrature(len(case.noises), 8, with_integrals=True, with_area=True)
    errors = []
    for h in (2**-8, 2**-10):
        exact = exact_ends(case.ending_at(start[0] + h), rule.over(h)) - np.array(start[1])[:, None]
        errors.append(taylor_move(case, start, rule.over(h)) - exact)
    on_paths = [np.abs(error).max() for error in errors]
    in_mean = [np.abs(error @ rule.weights).max() for error in errors]
    assert np.log2(on_paths[0] / on_paths[1]) / 2 > 1.9
    assert np.log2(in_mean[0] / in_mean[1]) / 2 > 2.9


def test_every_coefficient_takes_both_signs_and_only_one_system_does_not_commute():
    scalar = one_step_problem("scalar", True, True)
    values = np.array([[*coefficients(scalar, (t, y[:1])).values()] for t, y in STARTS])
    assert (values.min(axis=0) < -0.05).all() and (values.max(axis=0) > 0.05).all()
    names = [name for group in SYSTEMS.values() for name in group]
    assert [x for x in names if not one_step_problem(x, True, True).commutes] == ["non-commuting"]


def test_the_sparse_rule_gives_the_normal_moments_up_to_the_fifth():
    rule = sparse_quadrature(4)
    a, b, c, _ = rule.w
    z = 12**0.5 * rule.bridge[0]
    products = np.array([a**0, a * b, z**2, a**4, a**2 * z**2, a**2 * b * c, a**3 * b**2])
    assert products @ rule.weights == pytest.approx([1, 0, 1, 3, 1, 0, 0])


def midpoint_to_a_tolerance(f, g, t, y, h, dW):
    new = y
    while True:
        old, new = new, y + h * f(t + h / 2, (y + new) / 2) + g(t + h / 2, (y + new) / 2) * dW
        if np.abs(new - old).max() < 1e-8:
            return old


def tamed_and_truncated(f, g, t, y, h, dW):
    bound = np.sqrt(2 * h * max(4, -np.log(h)))
    return y + h * f(t, y) / (1 + h * abs(f(t, y))) + g(t, y) * np.clip(dW, -bound, bound)


def fine_difference(f, g, t, y, h, dW):
    return milstein(f, g, lambda t, y: (g(t, y + 1e-4) - g(t, y)) / 1e-4, t, y, h, dW)


def difference_along_g(f, g, t, y, h, dW):
    term = (g(t, y + 1e-4 * g(t, y)) - g(t, y)) / 1e-4
    return euler(f, g, t, y, h, dW) + term * (dW**2 - h) / 2


def started_by_euler(f, g, dg, y0, times, dW):
    # A fixed number of steps with an error of size h leaves strong order 1.
    for k, h in enumerate(np.diff(times)):
        step = (times[k], y0, h, dW[k])
        y0 = euler(f, g, *step) if k < 5 else milstein(f, g, dg, *step)
    return y0


def three_points_from_the_increment(f, g, t, y, h, dW):
    return euler(f, g, t, y, h, np.sqrt(3 * h) * np.sign(dW) * (abs(dW) > 0.967422 * np.sqrt(h)))


ALSO_SOUND = {
    "midpoint": (midpoint_to_a_tolerance, ONE, "stratonovich"),
    "tamed": (tamed_and_truncated, HALF, "ito"),
    "a fine difference": (fine_difference, ONE, "ito"),
    "a difference along g": (difference_along_g, ONE, "ito"),
    "a long start-up": (started_by_euler, ONE, "ito"),
    "three points": (three_points_from_the_increment, {"weak": 1}, "ito"),
}


@pytest.mark.parametrize("name", SOUND | ALSO_SOUND)
def test_the_steps_of_a_sound_solver_have_no_wrong_term(name):
    assert not objections(*(SOUND | ALSO_SOUND)[name])


@pytest.mark.parametrize("name", SUBTLE)
def test_a_small_fault_is_proven_and_named(name):
    solver, orders, calculus, words = SUBTLE[name]
    first, *_ = objections(solver, orders, calculus)
    assert isinstance(first, Defect) and words in first.message


def test_bounds_that_are_meant_can_be_skipped():
    assert not objections(*SUBTLE["state within 1000"][:3], skip=["extreme-values"])


@pytest.mark.parametrize("bound", [10, 100])
def test_the_derivative_of_the_noise_may_not_be_clipped(bound):
    def step(f, g, dg, t, y, h, dW):
        return milstein(f, g, lambda t, y: np.clip(dg(t, y), -bound, bound), t, y, h, dW)

    (defect,) = objections(step, {"strong": 1})
    assert defect.reason == "fails-condition" and "g′ is held" in defect.message


def test_a_half_power_in_a_moment_lowers_the_weak_order():
    # The weights of dZ leave g³·g‴·√h·dZ/12 in the step, and so h^2.5 in its mean square.
    (defect,) = objections(sriw1, {"weak": 2})
    assert defect.order == 1.5


def test_a_scalar_formula_of_order_one_and_a_half_is_not_failed_for_systems():
    def platen(f, g, t, y, h, dW, dZ):
        a, b, root, end = f(t, y), g(t, y), np.sqrt(h), t + h
        up, down = y + a * h + b * root, y + a * h - b * root
        a1, a2, b1, b2 = f(end, up), f(end, down), g(end, up), g(end, down)
        third = g(end, up + b1 * root) - g(end, up - b1 * root) - b1 + b2
        y = y + b * dW + (a1 - a2) * dZ / (2 * root) + (a1 + 2 * a + a2) * h / 4
        y += (b1 - b2) * (dW**2 - h) / (4 * root) + (b1 - 2 * b + b2) * (dW * h - dZ) / (2 * h)
        return y + third * (dW**2 / 3 - h) * dW / (4 * h)

    assert [x.reason for x in objections(platen, {"strong": 1.5})] == ["one-equation-only"]
    assert not objections(platen, {"strong": 1.5}, skip=["system-size"])


def test_a_term_that_the_slopes_do_not_show_fails_the_battery():
    solver, orders, calculus, _ = SUBTLE["g′ by a central difference of 0.1"]
    result = tb.verify(solver, order=orders, calculus=calculus, skip=["system-size", "forcing"])
    assert (result.reason, result.order) == ("wrong-coefficients", 0.5)
    assert all(finding.passed for finding in result[2:])


def test_the_time_limit_is_for_each_call_and_not_for_all_the_paths():
    def on_numbers(f, g, t, y, h, dW):
        return euler(f, g, t, float(y), h, float(dW))

    solver = read_if_stochastic(("solver", on_numbers), None, Choices(), 60)
    with patch(
        "testbench.usercode.stochastic.solver.guarding_user_code", wraps=guarding_user_code
    ) as guard:
        solver.solve(problem("nonlinear"), Paths(0.01, np.zeros((100, 1, 50))))
    assert guard.call_count >= 50
