"""The rarer arguments of `solve_ivp`, and the lines of advice for them, held against SciPy."""

import math

import numpy as np
import pytest
import scipy.sparse
from scipy.integrate import solve_ivp

import testbench as tb
from testbench.api.summary import summary
from testbench.contracts import Setting
from testbench.studies.ode_advice import scipy_line

pytestmark = pytest.mark.filterwarnings("ignore:The following arguments have no effect")


def cubic(t, y):
    return -1e3 * (y**3 - np.cos(t))


def transport(t, y, rate=1e3):
    return rate * (np.append(np.cos(t), y[:-1]) - y)


def packed(t, y, rate=1e3):
    return rate * np.array([-np.ones(len(y)), np.ones(len(y))])


def columns(t, y):
    return np.vstack([y[1, :], -y[0, :]])


def half(t, y):
    return y[0] - 0.5


half.terminal = True
ONE = {"fun": cubic, "t_span": (0, 1), "y0": [2.0]}
TWO = {**ONE, "y0": [2.0, 3.0]}
ROD = {"fun": transport, "t_span": (0, 1), "y0": np.zeros(8)}
BAND = {"lband": 1, "uband": 0}
MATRIX = 1e3 * (np.eye(8, k=-1) - np.eye(8))
FORMS = {
    "min_step": {**ONE, "min_step": 1e-9},
    "no min_step": {**ONE, "min_step": 0},
    "scalar jac": {**ONE, "jac": lambda t, y: -3e3 * y[0] ** 2},
    "flat jac": {**ONE, "jac": lambda t, y: -3e3 * y**2},
    "diagonal jac": {**TWO, "jac": lambda t, y: -3e3 * y**2, "lband": 0, "uband": 0},
    "packed jac": {**ROD, **BAND, "jac": packed, "args": (500,)},
    "square packed jac": {**ROD, "y0": [0, 0], "lband": 1, "jac": packed},
    "band": {**ROD, **BAND},
    "vectorized": {"fun": columns, "t_span": (0, 1), "y0": [1, 0], "vectorized": True},
    "infinite atol and jac": {
        **TWO,
        "atol": [math.inf, 1e-6],
        "jac": lambda t, y: np.diag(-3e3 * y**2),
    },
}
ADVISED_FORMS = {
    **FORMS,
    "one infinite atol": {**TWO, "atol": [math.inf, 1e-6]},
    "constant scalar jac": {**ONE, "fun": transport, "jac": -1e3},
    "constant packed jac": {**ROD, **BAND, "jac": packed(0, np.zeros(8))},
    "constant jac": {**ROD, "jac": MATRIX},
    "sparse jac": {**ROD, "jac": lambda t, y: scipy.sparse.csr_array(MATRIX)},
    "pattern": {**ROD, "jac_sparsity": MATRIX != 0},
}


def assert_same_run(ours, theirs):
    assert theirs.success and np.isfinite(theirs.y).all()
    np.testing.assert_allclose(ours.t, theirs.t, rtol=1e-6)
    np.testing.assert_allclose(ours.y, theirs.y, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("method", ["LSODA", "RK45"])
@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_scipys_run(form, method):
    given = {**FORMS[form], "method": method}
    assert_same_run(tb.solve(tb.Case(**given)), solve_ivp(**given))


@pytest.mark.parametrize("method", ["LSODA", "RK45"])
def test_every_atol_may_be_infinite(method):
    given = {"fun": lambda t, y: -y, "t_span": (0, 5), "y0": [1, 2], "method": method}
    assert_same_run(tb.solve(tb.Case(**given, atol=math.inf)), solve_ivp(**given, atol=math.inf))


def test_radau_takes_a_square_jacobian_as_full_despite_a_band():
    given = {**ROD, "y0": [0, 0], "lband": 1, "jac": lambda t, y: MATRIX[:2, :2], "method": "Radau"}
    assert_same_run(tb.solve(tb.Case(**given)), solve_ivp(**given))


@pytest.mark.parametrize("method", ["dopri5", "radau5", "scipy:Radau", "scipy:BDF"])
@pytest.mark.parametrize("form", ["one infinite atol", "scalar jac", "diagonal jac"])
def test_other_methods_take_the_forms_too(form, method):
    given = ADVISED_FORMS[form]
    true = solve_ivp(cubic, (0, 1), given["y0"], "LSODA", rtol=1e-10, atol=1e-12).y[:, -1]
    assert tb.solve(tb.Case(**given), method).y[:, -1] == pytest.approx(true, rel=5e-3)


@pytest.mark.parametrize("dense_output", [False, True])
@pytest.mark.parametrize("t_eval", [[2, 3], [0.5, 2], [0, 2], []])
def test_only_times_in_t_eval_are_returned(t_eval, dense_output):
    given = {"fun": lambda t, y: -y, "t_span": (0, 5), "y0": [1], "method": "RK45"}
    given |= {"events": half, "t_eval": t_eval, "dense_output": dense_output}
    run, times = tb.solve(tb.Case(**given)), list(solve_ivp(**given).t)
    assert (run.t.tolist(), run.y.shape, len(run.to_frame())) == (
        times,
        (1, len(times)),
        len(times),
    )
    assert run._repr_html_()
    assert (run.error is None) == (not times)
    if not times:
        assert summary(run)["t"] == pytest.approx(math.log(2), rel=1e-2)
        assert run.final == {"y0": pytest.approx(0.5)}


def assert_line_takes_the_same_steps(given, method, until=None, parameters=None):
    case = tb.Case(**given)
    changed = case.with_parameters(parameters or {}).ending_at(until)
    line = scipy_line(changed, "case", method, Setting(tolerance=1e-4, atol=1e-7))
    names = {**given, given["fun"].__name__: given["fun"], "case": case, "solve_ivp": solve_ivp}
    assert_same_run(tb.solve(changed, method, rtol=1e-4, atol=1e-7), eval(line, names))


@pytest.mark.parametrize("method", ["scipy:RK45", "scipy:Radau", "scipy:BDF", "scipy:LSODA"])
@pytest.mark.parametrize("form", ADVISED_FORMS)
def test_a_line_of_advice_runs_and_takes_the_same_steps(form, method):
    assert_line_takes_the_same_steps(ADVISED_FORMS[form], method)


def test_a_line_of_advice_has_the_changes_to_the_case():
    def decay(t, y, rates, k, cap):
        return -k * np.minimum(rates, cap) * y

    given = {"fun": decay, "t_span": (0, 5), "y0": np.ones(8), "args": (np.arange(8), 1, math.inf)}
    given |= {"t_eval": [0.5, 1, 4], "first_step": 2}
    assert_line_takes_the_same_steps(given, "scipy:RK45", 1.5, {"k": 2, "y3": 5})


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"min_step": -1}, "min_step"),
        ({"atol": math.nan}, "atol"),
        ({"atol": -math.inf}, "atol"),
        ({"rtol": math.inf}, "rtol"),
        ({"jac": lambda t, y: None}, "jac"),
        ({"jac": "exact"}, "jac"),
        ({"y0": [1, 2], "jac": -1.0}, "jac.*2 by 2"),
    ],
)
def test_bad_input(change, named):
    with pytest.raises(tb.InputError, match=named):
        tb.Case(**{**ONE, **change})
