"""Correct solvers that look odd from outside. None may be blamed."""

import numpy as np
import pytest
from scipy.integrate import ode, solve_ivp
from scipy.linalg import expm
from sksundae.cvode import CVODE

import testbench as tb
from testbench.sentences import terms as term_sentences


def odepack(name, **options):
    def solver(f, t_span, y0, rtol, atol):
        integrator = ode(f).set_integrator(name, rtol=rtol, atol=atol, nsteps=10**6, **options)
        integrator.set_initial_value(y0, t_span[0])
        t = np.linspace(*t_span, 21)
        return t, np.array([y0, *(integrator.integrate(time).copy() for time in t[1:])])

    return solver


def sundials(method):
    def solver(f, t_span, y0, rtol, atol):
        def rhs(t, y, slope):
            slope[:] = f(t, y)

        cvode = CVODE(rhs, method=method, rtol=rtol, atol=atol, max_num_steps=10**6)
        solution = cvode.solve(np.array(t_span, float), np.array(y0, float))
        return solution.t, solution.y

    return solver


@pytest.mark.slow
@pytest.mark.parametrize(
    "solver",
    [
        odepack("vode", method="bdf"),
        odepack("vode", method="adams"),
        odepack("lsoda"),
        sundials("BDF"),
        sundials("Adams"),
    ],
    ids=["VODE BDF", "VODE Adams", "LSODA", "CVODE BDF", "CVODE Adams"],
)
def test_a_multistep_library_is_not_taken_for_a_wrong_tableau(solver):
    finding = tb.verify(solver)
    assert finding.reason == "follows-tolerance" and "coefficients" not in finding.message


def rk4(f, t, y, h):
    k1 = f(t, y)
    k2 = f(t + h / 2, y + h / 2 * k1)
    k3 = f(t + h / 2, y + h / 2 * k2)
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + f(t + h, y + h * k3))


def single_states(f, t, y, h):
    return rk4(f, t, y, h).astype(np.float32)


def single_slopes(f, t, y, h):
    return rk4(lambda t, y: f(t, y).astype(np.float32).astype(float), t, y, h)


@pytest.mark.parametrize("step", [single_states, single_slopes])
def test_single_precision_is_a_floor_and_hides_no_lower_order(step):
    assert [tb.verify(step, order=order).outcome for order in (4, 5)] == ["pass", "fail"]


def jacobian(f, t, y, increment):
    return np.transpose(
        [(f(t, y + increment * unit) - f(t, y)) / increment for unit in np.eye(len(y))]
    )


def exponential(f, t, y, h):
    """The exponential Rosenbrock–Euler method, which is exact on linear problems."""
    n, matrix = len(y), np.zeros((len(y) + 1,) * 2)
    matrix[:n, :n], matrix[:n, n] = h * jacobian(f, t + h / 2, y, 1e-7), h * f(t + h / 2, y)
    return y + expm(matrix)[:n, n]


def test_a_difference_jacobian_is_a_floor_and_hides_no_lower_order():
    right, overclaimed = (tb.verify(exponential, order=order) for order in (2, 3))
    assert (right.outcome, overclaimed.outcome) == ("pass", "fail")
    assert "multiplied" not in overclaimed.message


def test_an_adaptive_run_at_unix_times_is_compared_where_it_is():
    def rotation(t, y):
        return [0.6 * y[1], -0.6 * y[0]]

    span = 1.7e9, 1.7e9 + 10
    run = solve_ivp(rotation, span, [1.0, 0], rtol=1e-6, atol=1e-6)
    angle = 0.6 * (run.t - span[0])
    true = np.abs(run.y - [np.cos(angle), -np.sin(angle)]).max()
    assert tb.verify(tb.Case(rotation, span, [1.0, 0]), run).error == pytest.approx(true, rel=0.05)


def test_saved_runs_in_another_unit_are_called_a_multiple():
    case = tb.Case(lambda t, y: np.cos(t) + 0 * y, (0, 3), [0.0])
    times = [np.linspace(0, 3, n + 1) for n in (20, 40, 80)]
    finding = tb.verify(case, *[(t, 0.7 * np.sin(t) + t[1] ** 2 * t / 100) for t in times], order=2)
    assert (
        finding.outcome == "fail"
        and term_sentences.multiple_of_solution(case.states[0], 0.7) in finding.message
    )


@pytest.mark.parametrize("rounded", ["t", "h"])
def test_times_in_single_precision_are_a_floor(rounded):
    def heun(f, t, y, h):
        h = float(np.float32(h)) if rounded == "h" else h
        start, end = (float(np.float32(x)) if rounded == "t" else x for x in (t, t + h))
        return y + h / 2 * (f(start, y) + f(end, y + h * f(start, y)))

    assert tb.verify(heun, order=2).outcome == "pass"


def test_no_coefficient_is_blamed_from_an_unrelated_method():
    def two_iterations_of_gauss(f, t, y, h):
        a = np.array([[0.25, 0.25 - 3**0.5 / 6], [0.25 + 3**0.5 / 6, 0.25]])
        slopes = np.array([f(t, y)] * 2)
        for _ in range(2):
            slopes = np.array([f(t + row.sum() * h, y + h * row @ slopes) for row in a])
        return y + h * slopes.mean(axis=0)

    finding = tb.verify(two_iterations_of_gauss, order=4)
    assert finding.outcome == "fail" and "should be" not in finding.message


def shu_osher(digits):
    """Return the method of order 3, with its shares 1/3 and 2/3 cut off after so many digits."""
    third, two_thirds = (float("0." + digit * digits) for digit in "36")

    def step(f, t, y, h):
        first = y + h * f(t, y)
        second = 0.75 * y + 0.25 * (first + h * f(t + h, first))
        return third * y + two_thirds * (second + h * f(t + h / 2, second))

    return step


def test_shares_of_y_that_miss_1_in_their_last_digit_are_a_floor():
    assert tb.converge("forced-spring", shu_osher(11), order=3).passed


@pytest.mark.slow
@pytest.mark.parametrize(("digits", "outcome"), [(14, "pass"), (10, "pass"), (7, "fail")])
def test_shares_of_y_need_ten_digits_on_the_battery(digits, outcome):
    assert tb.verify(shu_osher(digits), order=3).outcome == outcome
