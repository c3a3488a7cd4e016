"""The clock, break points, and runs that go wrong."""

import math
import signal
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

import testbench as tb
from testbench.methods.catalogue import METHODS
from testbench.sentences import runs as run_sentences
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.settings import Stepping

PULSE = "exp(-((t - 6.3)/0.01)^2)/(0.01*sqrt(pi))"
SOME = ["euler", "rk4", "abm4", "backward-euler", "dopri5", "ode45", "radau5"]
SCIPY = ["scipy:RK45", "scipy:Radau", "scipy:LSODA"]


@pytest.mark.parametrize("method", ["rk4", "abm4", "gauss4", "dopri5"])
def test_dt_that_does_not_divide_the_span(method, make_case):
    run = tb.solve(make_case([0, 1], y=("-y", 1)), method, dt=0.3)
    assert run.t == approx([0, 0.3, 0.6, 0.9, 1], abs=1e-15)
    assert run.final["y"] == approx(math.exp(-1), abs=1e-4)


@pytest.mark.parametrize(
    ("dt", "end", "steps"), [(0.06, 6, 100), (0.04, 0.28, 7), (0.1, 0.3, 3), (5, 1, 1)]
)
def test_clock_round_off(dt, end, steps, make_case):
    run = tb.solve(make_case([0, end], y=("-y", 1)), "euler", dt=dt)
    assert (run.steps, run.t[-1]) == (steps, end)


def test_integer_start(make_case):
    run = tb.solve(make_case([0, 5], x=("v", 1), v=("-x", 0)), "rk4", dt=0.01)
    assert run.y[0] == approx(np.cos(run.t), abs=1e-9)


def test_a_stepper_that_reuses_its_output_array(make_case):
    out = np.empty(2)

    def rk4(f, t, y, h):
        k1 = f(t, y)
        k2 = f(t + h / 2, y + h / 2 * k1)
        k3 = f(t + h / 2, y + h / 2 * k2)
        out[...] = 0 if len(y) != 2 else y + h / 6 * (k1 + 2 * k2 + 2 * k3 + f(t + h, y + h * k3))
        return out if len(y) == 2 else y

    run = tb.solve(make_case([0, 5], x=("v", 1), v=("-x", 0)), rk4, dt=0.01)
    assert run.y[0] == approx(np.cos(run.t), abs=1e-9)


@pytest.mark.parametrize("method", SOME + SCIPY)
def test_nan_derivative_fails_at_once(method, make_case):
    run = tb.solve(make_case([0, 1], x=("v", 0), v=("-9.8 - v^2*v/abs(v)", 0)), method)
    assert (run.status, run.steps, run.error) == ("failed", 0, None)
    assert "t = 0, with x = 0, v = 0" in run.message
    assert run_sentences.derivative_not_finite("v", math.nan, at_start=True) in run.message


@pytest.mark.parametrize("method", SOME + SCIPY)
def test_nan_on_the_way_keeps_the_solution_so_far(method, make_case):
    run = tb.solve(make_case([0, 2], y=("sqrt(1 - t)", 0)), method)
    assert run.status == "failed"
    assert run.t[-1] == approx(1, abs=0.01)
    assert run.final["y"] == approx(2 / 3, abs=0.01)


@pytest.mark.parametrize("method", SOME + SCIPY)
def test_blow_up_in_finite_time(method, make_case):
    run = tb.solve(make_case([0, 2], y=("1 + y^2", 0)), method)
    assert run.status in ("failed", "diverged")
    assert run.t[-1] == approx(math.pi / 2, abs=0.04)
    assert np.isfinite(run.y).all()


@pytest.mark.parametrize(
    ("slope", "end", "method", "settings"),
    [
        ("y^2", 1.5, "euler", {"dt": 0.5}),
        ("y^2", 1.002, "euler", {"dt": 0.001}),
        ("1/(1 - t)", 2, "rk4", {"dt": 0.003}),
        ("1/(1 - t)", 2, "dopri5", {"rtol": 0.1}),
        ("-1/y", 1, "euler", {"dt": 0.003}),
    ],
)
def test_a_run_that_steps_past_a_singularity_has_failed(slope, end, method, settings, make_case):
    case = make_case([0, end], y=(slope, 1))
    run = tb.solve(case, method, **settings)
    assert (run.status, run.t[-1], run.error) == ("failed", end, None)
    assert run.message == run_sentences.stepped_past_the_end(reference_for(case).breakdown)
    assert tb.solve(case, method, **settings, until=0.499).status == "finished"


def test_a_model_is_solved_again_only_if_its_run_gives_cause():
    calls = []
    case = tb.Case(lambda t, y: calls.append(t) or y**2, (0, 1.002), [1.0])
    calm, wild = (tb.solve(case, "euler", dt=0.001, until=end) for end in (0.5, 1.002))
    calls.clear()
    assert calm.status == "finished"
    assert len(calls) <= 1  # to see that it is still the same function
    assert wild.status == "failed"


def test_overflow_is_divergence():
    run = tb.solve("hanging-spring", dt=0.3, until=1000)
    assert run.status == "diverged"
    assert np.isfinite(run.y).all()


@pytest.mark.parametrize(
    "hint", ["break_points = [6.3]", "break_points = [6.25, 6.35]", "max_step = 0.01"]
)
@pytest.mark.parametrize("method", ["dopri5", "ode45", "dop853", "radau5", "scipy:RK45"])
def test_narrow_pulse(hint, method, make_case):
    run = tb.solve(make_case([0, 10], hint, y=(PULSE, 0)), method, rtol=1e-9, atol=1e-9)
    assert run.final["y"] == approx(1, abs=1e-6)


@pytest.mark.parametrize("switch", ["t >= 1", "t > 1", "heaviside(t - 1)"])
@pytest.mark.parametrize("span", [(0, 2), (2, 0), (0, 1), (1, 2)])
def test_each_side_of_a_break_point_sees_its_own_equations(switch, span, make_case):
    run = tb.solve(make_case(span, "break_points = [1]", y=(switch, 0)), "rk4", dt=0.3)
    assert run.final["y"] == approx(max(span[1], 1) - max(span[0], 1), abs=1e-14)


def test_the_step_budget():
    run = tb.solve("robertson", "dopri5", max_steps=5000)
    assert run.status == "failed"
    assert run_sentences.out_of_steps(5000, has_state_switch=False) in run.message
    with pytest.raises(tb.InputError, match="1,000,000,000"):
        tb.solve("hanging-spring", dt=1e-12)


def test_a_long_run_is_thinned_but_keeps_its_ends_and_events():
    case = tb.load("bouncing-ball")
    path = integrate(case, METHODS["rk4"], Stepping(1e-4), max_rows=100)
    assert 50 < len(path.t) < 130
    assert (path.t[0], path.t[-1]) == (0, 10)
    assert all((path.t == event.t).sum() == 2 for event in path.events)


def test_ctrl_c_ends_a_run():
    script = (
        "import signal, testbench as tb\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # a background job ignores it
        "tb.solve('pendulum', 'gauss4', dt=1e-8, progress=lambda *_: print(flush=True))"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        try:  # left alone, the run takes many minutes
            _, errors = process.communicate(timeout=30)
        finally:
            process.kill()
    assert b"KeyboardInterrupt" in errors


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"dt": 0}, r"dt\b.*\b0\b"),
        ({"dt": -1}, "dt.*-1"),
        ({"dt": math.nan}, "dt.*nan"),
        ({"rtol": 1e-6}, "symplectic-euler.*dt"),
        ({"method": "dopri5", "dt": 0.1, "rtol": 1e-6}, "dt.*rtol"),
        ({"method": "dopri5", "rtol": 1e-20}, "rtol.*1e-20"),
        ({"method": "scipy:RK45", "dt": 0.1}, "scipy:RK45.*dt"),
        ({"dt": "0.1"}, "dt.*number"),
        ({"until": 0}, "until"),
        ({"until": math.inf}, "until"),
        ({"parameters": {"K": 1}}, "'k'"),
        ({"parameters": {"omega": 1}}, "omega"),
        ({"parameters": {"k": math.inf}}, r"\bk\b.*finite"),
        ({"spacing": 0.1}, "spacing"),
    ],
)
def test_bad_settings(settings, complaint):
    with pytest.raises(tb.InputError, match=complaint):
        tb.solve("hanging-spring", **settings)


def test_to_frame():
    frame = tb.solve("hanging-spring").to_frame()
    assert (list(frame.columns), len(frame)) == (["t", "x", "v"], 1001)
