"""Kernels, fused steps and ensembles must give what the general steppers give, bit for bit."""

import numpy as np
import pytest
from pytest import approx

import testbench as tb
from testbench.methods.catalogue import METHODS
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.settings import choose_stepping
from testbench.solvers.ode.specialised import specialised_steps


def general_and_specialised(name, method, max_rows=None, **settings):
    case, method = tb.load(name).ending_at(settings.pop("until", None)), METHODS[method]
    stepping = choose_stepping(case, method, **settings)
    steps = specialised_steps(case.equations, method)
    steps.runs = 10
    return [
        integrate(case, method, stepping, max_rows=max_rows, specialise=on) for on in (False, True)
    ]


def assert_same(general, fast):
    assert (fast.status, fast.steps, fast.evaluations) == (
        general.status,
        general.steps,
        general.evaluations,
    )
    assert np.array_equal(fast.t, general.t)
    assert np.array_equal(fast.y, general.y)


@pytest.mark.parametrize(
    ("case", "method"),
    [
        ("forced-spring", "dopri5"),
        ("kepler", "dop853"),
        ("pendulum", "rk4"),
        ("bouncing-ball", "ode45"),
    ],
)
def test_kernels(case, method):
    assert_same(*general_and_specialised(case, method))
    assert "kernel" in vars(specialised_steps(tb.load(case).equations, METHODS[method]))


@pytest.mark.parametrize(
    "method", ["euler", "symplectic-euler", "verlet", "yoshida4", "rk4", "bs3"]
)
def test_fused_steps(method):
    assert_same(*general_and_specialised("forced-spring", method, max_rows=50, dt=0.0031))


def test_fused_steps_backwards_with_forces_that_depend_on_velocity():
    assert_same(
        *general_and_specialised("damped-spring", "verlet", max_rows=50, dt=0.003, until=-7)
    )


def test_fused_steps_that_overflow_find_where():
    general, fast = general_and_specialised(
        "hanging-spring", "rk4", max_rows=50, dt=0.3, until=3000
    )
    assert fast.status == "diverged"
    assert_same(general, fast)


def test_a_very_long_run_keeps_little_and_is_still_measured():
    run = tb.solve("hanging-spring", "verlet", dt=1e-5, until=200)
    assert run.steps == 20_000_000
    assert len(run.t) <= 2**17 + 2
    assert run.error == approx(2000 * 1e-4**2 / 24, rel=0.02)  # the phase error, ωT·(ω·dt)²/24


@pytest.mark.parametrize(
    ("case", "method", "name", "settings"),
    [
        ("lorenz", "dop853", "rho", {}),
        ("lorenz", "taylor", "rho", {}),
        ("forced-spring", "taylor", "k", {}),
        ("bouncing-ball", "taylor", "g", {}),
        ("forced-spring", "dopri5", "k", {"rtol": 1e-5}),
        ("hanging-spring", "rk4", "x", {"dt": 0.03}),
        ("circular-motion", "euler", "period", {}),
        ("pendulum", "verlet", "g", {}),
        ("bouncing-ball", "ode45", "g", {}),
        ("pendulum", "gauss4", "L", {"until": 1}),
    ],
)
def test_each_member_ends_as_a_single_run_does(case, method, name, settings):
    values = np.linspace(1, 30, 75)
    alone = [tb.solve(case, method, parameters={name: value}, **settings) for value in values]
    for threads in (1, 2):
        many = tb.solve_many(case, method, parameters={name: values}, threads=threads, **settings)
        assert np.array_equal(many.final, [run.y[:, -1] for run in alone])
        assert many.steps.tolist() == [run.steps for run in alone]
        assert many.status.tolist() == [run.status for run in alone]


def test_members_whose_series_fail_end_as_a_single_run_does(make_case):
    case = make_case([0, 2], "", "[parameters]\na = 1", y=("a*y^2 + 1/(1 + exp(900 - a*t))", 1))
    values = [0.1, 2, -900, 0.3]
    many = tb.solve_many(case, "taylor", parameters={"a": values})
    alone = [tb.solve(case, "taylor", parameters={"a": a}) for a in values]
    assert many.status.tolist() == ["finished", "failed", "finished", "finished"]
    assert np.array_equal(many.final, [run.y[:, -1] for run in alone])


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if method.compiled])
@pytest.mark.parametrize(
    ("name", "changed", "until"),
    [("bouncing-ball", "e", 12), ("kepler", "e", 2), ("pendulum", "g", 1)],
)
def test_a_reusable_solver_gives_what_a_new_one_does(name, changed, until, method):
    case = tb.load(name)
    for value in (0.5, 0.6, 0.7, 0.3, 0.8):
        run = tb.solve(case, method, until=until, parameters={changed: value})
        fresh = case.with_parameters({changed: value}).ending_at(until)
        alone = integrate(fresh, METHODS[method], choose_stepping(fresh, METHODS[method]))
        assert_same(alone, run)
        assert (run.message, run.accumulation_time) == (alone.message, alone.accumulation_time)
        assert run.events == [event[:2] for event in alone.events]


def test_a_reusable_solver_still_checks_and_measures():
    runs = [tb.solve("hanging-spring", "taylor", parameters={"k": k}) for k in (1, 2, 3, 4.0)]
    assert all(run.error < 1e-6 for run in runs)
    with pytest.raises(tb.InputError, match=r"\bk\b.*finite"):
        tb.solve("hanging-spring", "taylor", parameters={"k": np.nan})


def test_members_have_their_own_steps_and_fates():
    many = tb.solve_many("hanging-spring", dt=[0.01, 0.5, 0.1], until=[10, 5000, -1])
    assert many.status.tolist() == ["finished", "diverged", "finished"]
    assert many.final[0] == approx([8.600770211571565, 55.18548894248486])
    assert many.t[2] == -1
    assert np.isfinite(many.final).all()


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"parameters": {"k": [1, 2], "m": [1, 2, 3]}}, r"'k': \(2,\), 'm': \(3,\)"),
        ({"parameters": {"k": []}}, r"'k': \(0,\)"),
        ({"parameters": {"k": np.ones((2, 2))}}, r"'k': \(2, 2\)"),
        ({"parameters": {"k": [1, np.nan]}}, "finite"),
        ({"parameters": {"kk": [1, 2]}}, "kk.*'k'"),
        ({"dt": [0.1, 0]}, r"dt\b.*\b0\b"),
        ({"dt": [0.1, 1e-13]}, "dt = 1e-13"),
        ({"threads": 0}, "threads"),
    ],
)
def test_bad_ensembles(settings, complaint):
    with pytest.raises(tb.InputError, match=complaint):
        tb.solve_many("hanging-spring", **settings)
