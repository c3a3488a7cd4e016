"""tb.verify on a run that is handed over in Python."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

import testbench as tb
from testbench.readers.in_memory import read_trajectories


def spring(t, y):
    return [y[1], -y[0]]


CASE = tb.Case(spring, (0, 7), [1, 0], names=["x", "v"])
RUN = solve_ivp(spring, (0, 7), [1, 0])
T, Y = RUN.t, RUN.y


@pytest.mark.parametrize(
    "given",
    [
        [RUN],
        [(T, Y)],
        [(T.tolist(), Y.T.tolist())],
        [T, Y],
        [np.c_[T, Y.T]],
        [pd.DataFrame({"v": Y[1], "note": "a", "time": T, "x": Y[0]})],
        [pd.DataFrame(Y.T, index=T)],
        [{"t": T, "x": Y[0], "v": Y[1]}],
    ],
)
def test_each_form_gives_the_true_error(given):
    true = np.abs(Y - [np.cos(T), -np.sin(T)]).max()
    found = tb.verify(CASE, *given, within=1.1 * true)
    assert (found.outcome, found.error) == ("pass", pytest.approx(true, rel=0.01))
    assert tb.verify(CASE, *given, within=0.9 * true).outcome == "fail"


def test_a_wide_frame():
    rates, t = np.linspace(0, 1, 40), np.linspace(0, 1, 5)
    frame = pd.DataFrame(np.exp(-np.outer(t, rates))).assign(time=t)
    case = tb.Case(lambda t, y: -rates * y, (0, 1), np.ones(40))
    assert tb.verify(case, frame, within=1e-9).outcome == "pass"
    assert tb.verify(case, frame.add_prefix("y").iloc[:, ::-1], within=1e-9).outcome == "pass"


def test_a_square_array_is_read_by_its_initial_values():
    t = np.array([0, 7.0])
    y = np.array([np.cos(t), -np.sin(t)])
    assert tb.verify(CASE, (t, y), within=1e-9).passed
    assert tb.verify(CASE, (t, y.T), within=1e-9).passed


def chain(t):
    """Return the solution of A → B → C, with the rates 1 and 2."""
    return np.array([np.exp(-t), np.exp(-t) - np.exp(-2 * t), (1 - np.exp(-t)) ** 2])


CHAIN = tb.Case(lambda t, y: [-y[0], y[0] - 2 * y[1], 2 * y[1]], (0, 3), [1, 0, 0])


@pytest.mark.parametrize("error", [0, 0.01])
@pytest.mark.parametrize("times", [[1, 2, 3], [3, 1, 2], [0, 1, 3], [0, 1, 2, 3], [0.5, 1, 2, 3]])
@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_a_square_array_is_read_by_the_equations(times, error, turn):
    t = np.array(times, float)
    y = chain(t) * (1 + error)
    (run,) = read_trajectories((t, turn(y)) if len(t) == 3 else turn(np.vstack([t, y])), CHAIN)
    assert np.array_equal(run.y, y[:, np.argsort(t)])


def test_a_square_array_that_fits_neither_way_is_refused():
    with pytest.raises(tb.InputError, match="square"):
        read_trajectories(([1, 2, 3], np.arange(9).reshape(3, 3)), CHAIN)


def test_arrays_with_no_time_in_the_span_are_refused():
    with pytest.raises(tb.InputError, match="100"):
        read_trajectories((T + 100, Y), CASE)


def test_a_frames_own_time_wins_over_its_index_and_a_temperature():
    frame = pd.DataFrame({"T": 300.0, "time": T, "x": Y[0], "v": Y[1]}, index=T / 2)
    assert np.array_equal(read_trajectories(frame, CASE)[0].t, T)


def test_a_wide_frame_may_have_a_state_named_t():
    names, t = ["T", *(f"c{i}" for i in range(39))], np.linspace(0, 1, 5)
    case = tb.Case(lambda t, y: -y, (0, 1), np.ones(40), names=names)
    frame = pd.DataFrame(dict.fromkeys(names, np.exp(-t))).assign(t=t)
    assert np.array_equal(read_trajectories(frame, case)[0].t, t)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["RK23", "RK45", "BDF", "LSODA"])
def test_a_run_that_ends_on_an_event(method):
    def ground(t, y):
        return y[0]

    ground.terminal = True
    model = {"fun": spring, "t_span": (0, 50), "y0": [1, 0], "events": ground}
    run = solve_ivp(**model, method=method)
    assert tb.verify(tb.Case(**model), run, within=1e-2).outcome == "pass"
    run.t[-1] += 0.1
    assert tb.verify(tb.Case(**model), run, within=1e-2).outcome == "fail"


def test_what_can_not_be_told():
    assert tb.verify(CASE, RUN).outcome == "measured"
    assert tb.verify(CASE, solve_ivp(spring, (0, 3), [1, 0]), within=1).reason == "stops-short"

    def lorenz(t, u):
        return 10 * (u[1] - u[0]), u[0] * (28 - u[2]) - u[1], u[0] * u[1] - 8 / 3 * u[2]

    chaos = lorenz, (0, 50), [1, 1, 1]
    found = tb.verify(tb.Case(*chaos), solve_ivp(*chaos), within=1e-3)
    assert (found.outcome, found.reason) == ("undecided", "no-reference")


@pytest.mark.parametrize(("given", "shape"), [(Y, Y.shape), ((T, Y[:, 1:]), Y[:, 1:].shape)])
def test_a_run_of_the_wrong_shape_is_refused(given, shape):
    with pytest.raises(tb.InputError, match=re.escape(str(shape))):
        tb.verify(CASE, given, within=1)
