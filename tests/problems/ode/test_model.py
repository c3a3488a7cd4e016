"""tb.Case: solve_ivp's arguments with solve_ivp's meanings."""

import json
import math
import os
import signal
import sys
import threading

import numba
import numpy as np
import pytest
from scipy.integrate import solve_ivp

import testbench as tb

TIGHT = {"rtol": 1e-11, "atol": 1e-12}


def spring(t, y, k):
    return [y[1], -k * y[0]]


def true_spring(t, k=4):
    w = math.sqrt(k)
    return np.array([np.cos(w * t), -w * np.sin(w * t)])


def spring_case(f=spring, **options):
    return tb.Case(f, (0, 5), [1, 0], args=(4,), **options)


BUFFER = np.empty(2)


def into_a_buffer(t, y, k):
    BUFFER[:] = y[1], -k * y[0]
    return BUFFER


def spoiling_y(t, y, k):
    y[:] = y[1], -k * y[0]
    return y


@pytest.mark.parametrize(
    "f",
    [
        spring,
        into_a_buffer,
        spoiling_y,
        lambda t, y, k: (y[1], -k * y[0]),
        numba.njit(spring),
        numba.njit(spoiling_y),
    ],
)
@pytest.mark.parametrize("method", ["dopri5", "radau5", "scipy:RK45"])
def test_the_forms_that_a_function_takes(f, method):
    run = tb.solve(spring_case(f), method, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(run.y, true_spring(run.t), atol=1e-7)


def test_a_function_may_keep_the_states_that_it_is_given():
    states = []
    run = tb.solve(tb.Case(lambda t, y: states.append(y) or -y[0], (0, 1), [1]), "euler", dt=0.5)
    assert run.y.tolist() == [[1, 0.5, 0.25]]
    assert {1, 0.5} <= {y[0] for y in states}


def test_no_python_runs_between_the_steps_of_a_compiled_model():
    @numba.njit
    def f(t, y, rates, k):
        return -k * rates * y

    @numba.njit
    def half(t, y, rates, k):
        return y[0] - 0.5

    rates = np.array([1.0, 2.0])
    case = tb.Case(f, (0, 1), [1, 1], args=(rates, 1), events=half)
    tb.solve(case, "rk4", dt=1e-3)
    rates *= 2
    held, calls = sys.getrefcount(rates), []
    sys.setprofile(lambda frame, event, _: calls.append(event))
    try:
        run = tb.solve(case, "rk4", dt=1e-4)
    finally:
        sys.setprofile(None)
    assert len(calls) < run.steps / 5
    np.testing.assert_allclose(run.y[:, -1], np.exp([-2, -4]), rtol=1e-12)
    assert run.t_events[0] == pytest.approx([math.log(2) / 2])
    assert sys.getrefcount(rates) == held


@pytest.mark.parametrize(
    "options",
    [
        {"method": "RK45"},
        {"method": "RK23", "atol": [1e-8, 1e-2], "first_step": 1e-3, "max_step": 0.1},
        {"method": "BDF", "jac": lambda t, y, k: [[0, 1], [-k, 0]], "rtol": 1e-5},
        {"method": "Radau", "jac": np.array([[0, 1], [-4, 0]]), "t_eval": [0, 1, 2.5, 5]},
        {"method": "DOP853", "t_eval": np.linspace(0.5, 4, 99), "dense_output": True},
    ],
)
def test_scipys_options_give_scipys_run(options):
    run = tb.solve(spring_case(**options))
    theirs = solve_ivp(spring, (0, 5), [1, 0], args=(4,), **options)
    np.testing.assert_allclose(run.t, theirs.t, rtol=1e-9)
    np.testing.assert_allclose(run.y, theirs.y, atol=1e-9)
    if theirs.sol:
        np.testing.assert_allclose(run.sol(1.234), theirs.sol(1.234), atol=1e-9)


def test_each_state_has_its_own_atol():
    def steps(atol):
        case = tb.Case(lambda t, y: [0, math.cos(t)], (0, 30), [0, 0], rtol=1e-13, atol=atol)
        return tb.solve(case, "dopri5").steps

    assert steps([1e-3, 1e-10]) == steps(1e-10) > 3 * steps([1e-10, 1e-3])


@pytest.mark.parametrize("jac", [None, [[2j, 0], [0, -1 + 1j]]])
def test_complex_states(jac):
    rates = np.array([2j, -1 + 1j])
    model = lambda t, y: rates * y, (0, 3), [1j, 1]
    case = tb.Case(*model, jac=jac, invariants=lambda y: y[0] * y[0].conjugate())
    run = tb.solve(case, **TIGHT)
    np.testing.assert_allclose(run.y.T, [1j, 1] * np.exp(np.outer(run.t, rates)), atol=1e-9)
    assert tb.verify(case, solve_ivp(*model, **TIGHT), within=1e-9).outcome == "pass"
    assert tb.energy(case, "implicit-midpoint", dt=0.1).verdict == "conserved"


@pytest.mark.parametrize("f", [lambda t, y: -y[0], lambda t, y: [-y], lambda t, y: (-y[0],)])
def test_one_state_may_come_in_any_wrapping(f):
    assert tb.solve(tb.Case(f, (0, 1), [1]), **TIGHT).y[0, -1] == pytest.approx(math.exp(-1))


def test_a_random_function_is_not_judged():
    noise = np.random.default_rng(0).normal
    with pytest.raises(tb.InputError, match="again"):
        tb.converge(tb.Case(lambda t, y: noise() - y, (0, 1), [1]), "rk4")


def test_backwards_and_vectorized():
    case = tb.Case(lambda t, y: -y[[0], :], (1, 0), [1], vectorized=True, t_eval=[0.5, 0])
    assert tb.solve(case, **TIGHT).y[0] == pytest.approx(np.exp([0.5, 1]))


@pytest.mark.parametrize("terminal", [False, True, 3])
@pytest.mark.parametrize("direction", [-1, 0, 1])
def test_events_are_scipys(terminal, direction):
    def crossing(t, y, k):
        return y[0] - 0.3

    def turning(t, y, k):
        return y[1] - 1

    crossing.terminal, crossing.direction = terminal, direction
    model = {"fun": spring, "t_span": (0, 12), "y0": [1, 0], "args": (4,), **TIGHT}
    run = tb.solve(tb.Case(**model, events=[crossing, turning]), "dopri5")
    theirs = solve_ivp(**model, events=[crossing, turning])
    assert run.t[-1] == pytest.approx(theirs.t[-1])
    for mine, scipys in zip(run.t_events, theirs.t_events, strict=True):
        assert mine == pytest.approx(scipys)
    np.testing.assert_allclose(run.y_events[0], theirs.y_events[0], atol=1e-8)


def test_an_event_may_be_a_flag():
    def done(t, y):
        return 0 if y[0] < 0.5 else 1

    done.terminal = True
    run = tb.solve(tb.Case(lambda t, y: -y, (0, 5), [1], events=done), **TIGHT)
    assert (run.status, run.t[-1]) == ("stopped", pytest.approx(math.log(2)))


def test_the_studies_find_what_theory_says():
    energy = {"energy": lambda t, y, k: (y[1] ** 2 + k * y[0] ** 2) / 2}
    case = spring_case(exact=true_spring, invariants=energy, names=["x", "v"])
    orders = tb.converge(case, ["rk4", "verlet"])
    assert orders.passed and [finding.order for finding in orders] == pytest.approx([4, 2], abs=0.1)
    euler, verlet, rk4 = tb.stability(case, ["euler", "verlet", "rk4"])
    assert euler.verdict == "never"
    assert [verlet.critical_dt, rk4.critical_dt] == pytest.approx([1, math.sqrt(2)], rel=1e-4)
    # Forward Euler multiplies the energy by 1 + k·dt² in each step.
    assert tb.energy(case, "euler", dt=0.01).drift == pytest.approx(1.0004**500 - 1, rel=0.02)
    assert tb.stability(case, "verlet", parameters={"k": 16}).critical_dt == pytest.approx(
        0.5, 1e-4
    )


def test_a_physical_loss_is_not_the_methods():
    def energy(y):
        return (y[0] ** 2 + y[1] ** 2) / 2

    case = tb.Case(lambda t, y: [y[1], -y[0] - 0.1 * y[1]], (0, 20), [1, 0], invariants=energy)
    assert abs(tb.energy(case, "rk4", dt=0.02).max_deviation) < 1e-7
    assert tb.converge(case, "verlet").expected_order == 1


def test_a_kink_in_the_function_is_not_blamed_on_the_method():
    def f(t, y):
        return np.interp(t, [0, 0.7311, 2], [0, 1, 0]) - y

    finding = tb.converge(tb.Case(f, (0, 2), [1]), "rk4")
    assert (finding.outcome, finding.reason) == ("undecided", "not-smooth")
    assert "0.731" in finding.message
    assert tb.converge(tb.Case(f, (0, 2), [1], break_points=[0.7311]), "rk4").outcome == "pass"


def test_the_reference_does_not_step_over_a_narrow_pulse():
    case = tb.Case(lambda t, y: [math.exp(-(((t - 61.37) / 0.02) ** 2))], (0, 100), [1])
    missed = tb.verify(case, ([0, 50, 100], [1, 1, 1]), within=1e-3)
    area = 0.02 * math.sqrt(math.pi)
    assert (missed.outcome, missed.error) == ("fail", pytest.approx(area / (1 + area)))


def test_a_wrong_exact_solution_is_refused():
    with pytest.raises(tb.InputError, match="exact: "):
        tb.converge(spring_case(exact=lambda t: true_spring(t, 4.0001)), "rk4")


def test_nothing_is_remembered_of_a_function(tmp_path):
    rate = [1.0]
    case = tb.Case(lambda t, y: -rate[0] * y, (0, 1), [1])

    def limits():
        written = tb.report(case, method="euler", out=tmp_path / "out", jobs=2)
        return [finding.critical_dt for finding in (written.stability, tb.stability(case, "euler"))]

    run = tb.solve(case, **TIGHT)
    assert limits() == pytest.approx([2, 2])
    rate[0] = 4
    assert limits() == pytest.approx([0.5, 0.5])
    assert tb.solve(case, **TIGHT).error < 1e-10
    with pytest.raises(tb.InputError, match="changed"):
        _ = run.error


MODEL = """\
import math, numba, numpy as np, testbench as tb
def raises(t, y):
    if t > 1.5:
        raise KeyError("oops")
    return -y
def domain(t, y):
    return [math.sqrt(1.5 - t), 0]
def nan(t, y):
    return y * np.sqrt(1.5 - t)
def shape(t, y):
    if t > 1.5:
        return np.ones(1)
    return -y
def decay(t, y, k):
    print("called")
    return -k * y
raises, domain, nan, shape, jitted = (
    tb.Case(f, (0, 3), [1, 1]) for f in (raises, domain, nan, shape, numba.njit(shape))
)
case = tb.Case(decay, (0, 1), [1], args=(2,), names=["u"])
"""


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    return tmp_path / "model.py"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "line", "cause", "status"),
    [
        ("raises", 4, "KeyError", 2),
        ("domain", 7, "ValueError", 2),
        ("nan", 9, "NaN", 1),
        ("shape", 12, "1 number", 2),
        ("jitted", 12, "1 number", 2),
    ],
)
def test_a_fault_names_the_time_and_the_line(command, model, name, line, cause, status):
    for arguments in (
        ["solve", "--method=rk4"],
        ["solve", "--method=scipy:BDF"],
        ["converge", "--method=rk4"],
    ):
        result = command(arguments[0], f"{model}:{name}", arguments[1])
        assert result.exit_code == status
        assert f"model.py, line {line}" in result.output and cause in result.output
        assert "t = 1.5" in result.output


def test_a_case_in_a_file(command, model):
    result = command("solve", f"{model}:case", "--set", "k=3", "--json")
    assert json.loads(result.stdout)["final"]["u"] == pytest.approx(math.exp(-3), rel=1e-5)
    model.with_name("run.csv").write_text(f"t,u\n0,1\n0.5,{math.exp(-1)}\n1,{math.exp(-2)}\n")
    assert (
        command("verify", f"{model}:case", model.with_name("run.csv"), "--within=1e-9").exit_code
        == 0
    )
    lesson = command("demo", f"{model}:case")
    assert lesson.exit_code == 2 and "formulas" in lesson.output
    not_a_case = command("solve", f"{model}:decay")
    assert not_a_case.exit_code == 2 and "decay" in not_a_case.output


def test_the_gate_sees_an_edit_to_the_model(command, model):
    recipe = model.with_name("gate.toml")
    recipe.write_text(
        'cases = [{ case = "model.py:case", methods = ["rk4"], studies = ["stability"] }]'
    )
    assert command("gate", recipe, "--update").exit_code == command("gate", recipe).exit_code == 0
    model.write_text(MODEL.replace("-k * y", "-2 * k * y"))
    assert command("gate", recipe).exit_code == 1


def test_ctrl_c_gets_through():
    case = tb.Case(spring, (0, 1e7), [1, 0], args=(4,))
    tb.solve(case, until=1)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            tb.solve(case)
    finally:
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"args": 4}, r"args=\(4,\)"),
        ({"args": ()}, r"TypeError.*\(t, y\)"),
        ({"y0": [1, 0, 0]}, "2 numbers.*3 numbers"),
        ({"y0": [1], "fun": numba.njit(spring)}, "IndexError"),
        ({"y0": [[1, 0]]}, r"y0: .*\(1, 2\)"),
        ({"y0": [1, math.nan]}, "y0: .*nan"),
        ({"y0": np.zeros(100_001)}, "y0: .*100,000"),
        ({"t_span": (0, math.inf)}, "t_span: .*inf"),
        ({"t_span": np.linspace(0, 1, 5)}, r"t_span: .*0\.25"),
        ({"t_eval": [0, 6]}, "t_eval: .*t_span"),
        ({"names": ["x"]}, "names: .*1.*2"),
        ({"jac": np.eye(3)}, r"jac: .*\(3, 3\).*2 by 2"),
        ({"events": lambda t, y, k: y}, "'event'.*2 numbers"),
        ({"jac_sparcity": 1}, "'jac_sparcity'.*'jac_sparsity'"),
    ],
)
def test_bad_input(change, named):
    with pytest.raises(tb.InputError, match=named):
        tb.Case(**{"fun": spring, "t_span": (0, 5), "y0": [1, 0], "args": (4,), **change})
