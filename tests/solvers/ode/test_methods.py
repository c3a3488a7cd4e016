import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.integrate import RK45, solve_ivp

import testbench as tb
from testbench.methods.catalogue import METHODS
from testbench.methods.rules import Tableau, padded
from testbench.methods.trees import attained_order, trees
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference.numerical import curve_of
from testbench.solvers.ode.settings import Stepping

COMPILED = [name for name, method in METHODS.items() if method.compiled and method.order]
TABLEAUS = [name for name in COMPILED if isinstance(METHODS[name].rule, Tableau)]
KUTTA = 'order = 4\nA = [[], ["1/3"], ["-1/3", 1], [1, -1, 1]]\nb = ["1/8", "3/8", "3/8", "1/8"]\n'


@pytest.fixture
def forced(make_case):
    """Forced and nonlinear, with the solution x = exp(sin t) by construction."""
    force = "exp(sin(t))*(cos(t)^2 - sin(t)) - (x^3 - exp(3*sin(t)))/4"
    return make_case([0, 4], x=("v", 1.0), v=(force, 1.0))


def error(run):
    x = np.exp(np.sin(run.t))
    return np.abs(run.y - [x, x * np.cos(run.t)]).max()


@pytest.mark.parametrize("name", COMPILED)
def test_order_on_a_forced_nonlinear_problem(name, forced):
    order = METHODS[name].order
    # The finest pair of steps whose errors are still well clear of round-off.
    counts = np.round(16 * 2 ** (np.arange(20) / 2))
    errors = np.array([error(tb.solve(forced, name, dt=4 / count)) for count in counts])
    fine = np.flatnonzero(errors > 1e-12)[-1]
    slope = np.log(errors[fine - 2] / errors[fine]) / np.log(counts[fine] / counts[fine - 2])
    assert slope == approx(order, abs=0.15)
    assert errors[fine] < 1e-2


@pytest.mark.parametrize("name", TABLEAUS)
def test_tableaus_have_their_declared_orders(name):
    method = METHODS[name]
    rule = method.rule
    assert attained_order(rule.a, rule.b, rule.c, tolerance=1e-14) == method.order
    if rule.errors:
        embedded = rule.b - padded(rule.errors, len(rule.b))[0]
        assert attained_order(rule.a, embedded, rule.c) == (
            5 if name == "dop853" else rule.error_order
        )


@pytest.mark.parametrize(
    ("name", "order"), [("bs3", 4), ("dopri5", 5), ("tsit5", 5), ("dop853", 8)]
)
def test_interpolants_have_their_local_order(name, order, forced):
    def inside_one_step(dt):
        case = forced.ending_at(dt)
        curve = curve_of(case, integrate(case, METHODS[name], Stepping(dt), keep_dense=True))
        t = np.linspace(0, dt, 9)
        x = np.exp(np.sin(t))
        return np.abs(curve.at(t) - [x, x * np.cos(t)]).max()

    dt = 0.2 if order > 5 else 0.02
    assert np.log2(inside_one_step(dt) / inside_one_step(dt / 2)) > order - 0.3


@pytest.mark.parametrize(
    ("ours", "theirs"), [("bs3", "RK23"), ("dopri5", "RK45"), ("dop853", "DOP853")]
)
def test_pairs_take_the_same_steps_as_scipy(ours, theirs):
    def spring(t, y):
        return [y[1], 9.80665 - 100 * y[0]]

    expected = solve_ivp(spring, (0, 10), [10.0, 10.0], theirs, rtol=1e-6, atol=1e-8)
    for name in (ours, f"scipy:{theirs}"):
        run = tb.solve("hanging-spring", name, rtol=1e-6, atol=1e-8)
        assert run.t == approx(expected.t, abs=1e-5)
        assert run.y[:, -1] == approx(expected.y[:, -1], rel=1e-9)
        assert run.evaluations == expected.nfev


@pytest.mark.parametrize("given", [{"rtol": 1e-8}, {"atol": 1e-9}])
@pytest.mark.parametrize("name", ["RK45", "BDF"])
def test_scipys_methods_keep_its_default_for_the_other_tolerance(name, given, make_case):
    expected = solve_ivp(lambda t, y: -y, (0, 20), [1.0], name, **given).t
    model = tb.Case(lambda t, y: -y, (0, 20), [1.0], method=name)
    assert tb.solve(model, **given).t == approx(expected)
    assert tb.solve(make_case([0, 20], y=("-y", 1)), f"scipy:{name}", **given).t == approx(expected)


def ode45_times(f, y, end, rtol=1e-3, atol=1e-6):
    """The rules of the manual, from Shampine and Reichelt (1997), on SciPy's coefficients."""
    t, y, times, k = 0.0, np.array(y), [0.0], np.zeros((7, len(y)))
    h = 0.8 * rtol**0.2 / np.max(np.abs(f(y)) / np.maximum(np.abs(y), atol / rtol))
    while t < end:
        h, failures = min(h, end / 10), 0
        h = end - t if 1.1 * h >= end - t else h
        while True:
            for s in range(6):
                k[s] = f(y + h * RK45.A[s, :s] @ k[:s])
            k[6] = f(new := y + h * RK45.B @ k[:6])
            allowed = np.maximum(rtol * np.maximum(np.abs(y), np.abs(new)), atol)
            excess = np.max(np.abs(h * RK45.E @ k) / allowed)
            if excess <= 1:
                break
            h, failures = h * (0.5 if failures else max(0.1, 0.8 * excess**-0.2)), failures + 1
        t, y = t + h, new
        times.append(t)
        h *= 1 if failures else 1 / max(0.2, 1.25 * excess**0.2)
    return times


@pytest.mark.parametrize(
    ("states", "f", "end", "given"),
    [
        ({"y": ("-y", 1.0)}, lambda y: -y, 20, {"rtol": 1e-8}),
        ({"y": ("y^2 - y^3", 0.01)}, lambda y: y**2 - y**3, 200, {"rtol": 1e-4}),
        (
            {"x": ("v", 2.0), "v": ("(1 - x^2)*v - x", 0.0)},
            lambda y: np.array([y[1], (1 - y[0] ** 2) * y[1] - y[0]]),
            20,
            {},
        ),
    ],
)
def test_ode45_takes_the_steps_of_matlabs_rules(states, f, end, given, make_case):
    run = tb.solve(make_case([0, end], **states), "ode45", **given)
    expected = ode45_times(f, [start for _, start in states.values()], end, **given)
    assert run.t[::4] == approx(expected, rel=1e-4)


@pytest.mark.parametrize("name", [name for name, method in METHODS.items() if method.adaptive])
def test_adaptive_methods_follow_their_tolerance(name, forced):
    loose, tight = (error(tb.solve(forced, name, rtol=tol, atol=tol)) for tol in (1e-5, 1e-9))
    assert tight < 1e-6
    assert tight < loose / 100


@pytest.mark.parametrize(("name", "stages"), [("euler", 1), ("symplectic-euler", 1), ("rk4", 4)])
def test_no_evaluation_is_wasted(name, stages):
    assert tb.solve("hanging-spring", name).evaluations == 1000 * stages


@pytest.mark.parametrize(
    "name", ["verlet", "yoshida4", "yoshida6", "trapezoid", "implicit-midpoint", "gauss4"]
)
@settings(max_examples=15)
@given(theta=st.floats(0.1, 2.5), omega=st.floats(-2, 2), steps=st.integers(10, 40))
def test_symmetric_methods_retrace_their_steps(name, theta, omega, steps):
    start = {"theta": theta, "omega": omega}
    there = tb.solve("pendulum", name, dt=1 / steps, until=1, parameters=start)
    back = tb.solve("pendulum", name, dt=1 / steps, until=-1, parameters=there.final)
    assert back.final == approx(start, abs=1e-11)


def test_rk4_does_not_retrace_its_steps():
    there = tb.solve("pendulum", "rk4", dt=0.1, until=1)
    back = tb.solve("pendulum", "rk4", dt=0.1, until=-1, parameters=there.final)
    assert abs(back.final["theta"] - 2) > 1e-6


@pytest.mark.parametrize("name", ["backward-euler", "trapezoid", "gauss4", "bdf2", "radau5"])
def test_implicit_steps_find_the_physical_root(name):
    # y1(40) = 0.7158270687 is from Hairer and Wanner; the other root has negative concentrations.
    run = tb.solve("robertson", name, dt=0.01, until=40)
    assert run.final["y1"] == approx(0.7158270687, abs=1e-4)


def test_radau_is_not_held_back_by_stiffness():
    run = tb.solve("van-der-pol", rtol=1e-6)
    assert run.steps < 2000
    assert 0 < run.jacobians < run.steps


def test_jacobian_at_a_corner(make_case):
    case = make_case([0, 1], u=("-u*sqrt(u^2 + v^2)", 0.0), v=("1 - v*sqrt(u^2 + v^2)", 0.0))
    assert tb.solve(case, "radau5", rtol=1e-10).final["v"] == approx(np.tanh(1), rel=1e-8)


@pytest.mark.parametrize(
    ("case", "method", "why"),
    [("lorenz", "verlet", "positions"), ("damped-spring", "yoshida4", r"\bv\b")],
)
def test_a_method_that_does_not_suit_says_why(case, method, why):
    with pytest.raises(tb.InputError, match=f"{method}.*{why}"):
        tb.solve(case, method)


def test_aliases_and_suggestions():
    assert tb.solve("hanging-spring", "leapfrog").method == "verlet"
    assert tb.solve("hanging-spring", "semi-implicit-euler").method == "symplectic-euler"
    with pytest.raises(tb.InputError, match="'dopri5'"):
        tb.solve("hanging-spring", "dopri")


def test_a_users_tableau_is_a_method_like_any_other(case_file, forced):
    path = case_file(KUTTA, "kutta.toml")
    assert tb.converge(forced, path).order == approx(4, abs=0.1)
    assert tb.stability("hanging-spring", path).critical_dt == approx(0.2828427, rel=1e-5)


def test_a_users_pair_adapts_and_a_users_implicit_tableau_is_solved(case_file, forced):
    pair = case_file('order = 2\na = [[1]]\nb = ["1/2", "1/2"]\nb_embedded = [1, 0]', "pair.toml")
    assert error(tb.solve(forced, pair, rtol=1e-7)) < 1e-5
    g = "(1 - sqrt(2)/2)"
    text = f'order = 2\na = [["{g}"], ["1 - {g}", "{g}"]]\nb = ["1 - {g}", "{g}"]'
    assert tb.solve("prothero-robinson", case_file(text, "sdirk.toml"), dt=0.1).error < 1e-6


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (KUTTA.replace("order = 4", "order = 5"), "order 4"),
        (KUTTA.replace('"3/8", "1/8"]', '"1/8", "3/8"]'), "b·c = 1/2"),
        (KUTTA + "c = [0, 0, 0, 0]", "order 1"),
        (KUTTA.replace('"1/3"]', "0.3333]"), "digits"),
        (KUTTA + "c = [0, 1]", r"c: .*\b2\b"),
        (KUTTA.replace('"1/8", "3/8"', '"1/0", "3/8"'), "b: .*zero"),
    ],
)
def test_a_wrong_tableau_is_refused(text, complaint, case_file):
    with pytest.raises(tb.InputError, match=f"mine.toml.*{complaint}"):
        tb.solve("hanging-spring", case_file(text, "mine.toml"))


def test_there_are_as_many_trees_as_cayley_counted():
    assert [len(trees(order)) for order in range(1, 9)] == [1, 1, 2, 4, 9, 20, 48, 115]
