"""A stepper that has not been compiled is interpreted, and gives the very same numbers."""

import math
from collections import defaultdict
from dataclasses import fields

import numba
import numpy as np
import pytest

import testbench as tb
from testbench.methods.catalogue import METHODS, why_unsuitable
from testbench.solvers.ode import first_use
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference.numerical import solve_accurately
from testbench.solvers.ode.settings import Stepping


@pytest.fixture
def interpret(monkeypatch):
    """Makes a run as if nothing were compiled. `interpret.marches` has what took its steps."""
    marches = []
    open_march = first_use.InterpretedMarch.open

    def noting(march, first_step):
        marches.append(march)
        open_march(march, first_step)

    def run(*arguments, **options):
        monkeypatch.setattr(first_use, "_work_done", defaultdict(float))
        with first_use.interpreting_short_runs():
            return integrate(*arguments, **options)

    monkeypatch.setattr(first_use, "is_compiled", lambda *_: False)
    monkeypatch.setattr(first_use.InterpretedMarch, "open", noting)
    run.marches = marches
    return run


def assert_same(one, other):
    for name in {field.name for field in fields(one)} - {"seconds", "events", "refusal", "dense"}:
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name), err_msg=name)
    is_step = one.step_sizes != 0  # the row of a reset has no interpolant
    np.testing.assert_array_equal(one.dense[is_step], other.dense[is_step])
    assert [(x.name, x.t) for x in one.events] == [(x.name, x.t) for x in other.events]


def van_der_pol(t, y):
    return [y[1], 3 * (1 - y[0] ** 2) * y[1] - y[0] + (t > 1)]


def jacobian(t, y):
    return [[0, 1], [-6 * y[0] * y[1] - 1, 3 * (1 - y[0] ** 2)]]


CASES = {
    "events": lambda: tb.Case(
        van_der_pol, (0, 5), [2, 0], events=lambda t, y: y[0] - 1.5, break_points=[1]
    ),
    "backwards": lambda: tb.Case(van_der_pol, (0.3, 0), [2, 0], jac=jacobian, first_step=0.01),
    "resets": lambda: tb.load("bouncing-ball"),
    "blows-up": lambda: tb.Case(lambda t, y: y**8 * 1e20, (0, 1), [1e-2]),
    "undefined": lambda: tb.Case(lambda t, y: [-1 - math.sqrt(y[0])], (0, 3), [1]),
    "at-rest": lambda: tb.Case(lambda t, y: 0 * y, (0, 1), [0, 0]),
    "constrained": lambda: tb.Case(
        lambda t, y: [-y[1], y[1] - y[0] ** 2], (0, 2), [1, 1], mass=[1, 0]
    ),
}
FAMILIES = "dop853", "ode45", "radau5", "rk4", "verlet", "abm4", "gauss4", "bdf2", "scipy:RK45"


@pytest.mark.parametrize("name", CASES)
def test_both_paths_give_the_same_bits(interpret, name):
    case = CASES[name]()
    methods = [METHODS[x] for x in FAMILIES if not why_unsuitable(METHODS[x], case)]
    for method in methods:
        dt = None if method.adaptive else case.duration / 23.5
        arguments = case, method, Stepping(dt, 1e-6, 1e-8, max_steps=100)
        assert_same(interpret(*arguments, keep_dense=True), integrate(*arguments, keep_dense=True))
    assert len(interpret.marches) == len(methods) > 1
    assert not any(march.compiled for march in interpret.marches)


@pytest.mark.parametrize("method", ["dopri5", "radau5", "scipy:RK45"])
def test_a_run_passes_to_compiled_code_once_the_allowance_is_spent(interpret, monkeypatch, method):
    monkeypatch.setattr(first_use, "MAX_INTERPRETED_WORK", 1)
    monkeypatch.setattr("testbench.solvers.ode.integrate.SECONDS_BETWEEN_PAUSES", 1e-9)
    arguments = CASES["events"](), METHODS[method], Stepping(None, 1e-6, 1e-8)
    run = interpret(*arguments)
    assert interpret.marches[0].compiled and interpret.marches[0].work_counted
    assert_same(run, integrate(*arguments))


def test_a_long_run_is_foreseen_and_compiled_early(interpret):
    interpret(tb.load("pendulum"), METHODS["rk4"], Stepping(1e-5, max_steps=10**7), max_rows=64)
    (march,) = interpret.marches
    assert march.compiled and march.work_counted < first_use.MAX_INTERPRETED_WORK / 5


@pytest.mark.slow
def test_a_reference_that_will_be_long_is_compiled_for_after_its_pilot(interpret, monkeypatch):
    monkeypatch.setattr(first_use, "_work_done", defaultdict(float))
    with first_use.interpreting_short_runs():
        solve_accurately(tb.Case(lambda t, y: [y[1], -y[0]], (0, 1000), [1, 0]), checked=False)
    assert len(interpret.marches) == 1


def test_work_is_remembered_for_the_next_process(monkeypatch, tmp_path):
    monkeypatch.setenv("TESTBENCH_CACHE", str(tmp_path))
    monkeypatch.setattr(first_use, "_work_done", first_use._Tally())
    never_compiled = numba.njit(van_der_pol)
    for _ in range(2):
        with first_use.interpreting_short_runs():
            first_use._work_done[never_compiled] += 500
        first_use._work_done.clear()
    assert first_use._work_done[never_compiled] == 1000


def test_large_models_and_solves_that_report_their_time_are_compiled(interpret):
    large = tb.Case(lambda t, y: -y, (0, 1), np.ones(first_use.MAX_INTERPRETED_STATES + 1))
    interpret(large, METHODS["rk4"], Stepping(0.5))
    with first_use.interpreting_short_runs():
        tb.solve(CASES["at-rest"](), "rk4", dt=0.5)
    assert not interpret.marches


@pytest.mark.parametrize("where", ["fun", "events"])
def test_an_exception_in_the_model_is_reported_alike(interpret, where):
    def fails_late(t, y):
        return {True: -y[0]}[bool(t < 0.5)]

    functions = {"fun": lambda t, y: -y, where: fails_late}
    arguments = tb.Case(t_span=(0, 1), y0=[1], **functions), METHODS["rk4"], Stepping(0.1)
    run = interpret(*arguments)
    assert "KeyError" in str(run.refusal)
    assert_same(run, integrate(*arguments))
