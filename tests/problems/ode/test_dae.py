"""Stating a DAE: its index, its start and its mass matrix."""

import math
import pickle
import re

import numpy as np
import pytest
import scipy.sparse
from pytest import approx

import testbench as tb
from testbench.problems.catalogue import built_in_cases

ROD = built_in_cases()["pendulum-index3"].read_text("utf-8")
NAMES = ["x", "y", "u", "v", "lam"]


def rod(t, state, g=1.0, length=1.0):
    x, y, u, v, lam = state
    return [u, v, -lam * x, -lam * y - g, x * x + y * y - length**2]


def rod_from(start, form):
    if form == "formulas":
        return tb.load("pendulum-index3").with_parameters(dict(zip(NAMES, start, strict=True)))
    return tb.Case(rod, (0, 1), start, mass=[1, 1, 1, 1, 0], names=NAMES)


def refusal_of(make):
    """The residual and the nearest values that a refusal gives."""
    with pytest.raises(tb.InputError) as error:
        make()
    message = str(error.value)
    values = {name: float(text) for name, text in re.findall(r"(\w+) = ([-+.\de]+)", message)}
    return float(re.search(r"residual (\S+),", message)[1]), values


@pytest.mark.parametrize(
    ("name", "indices"),
    [
        ("pendulum-index1", [1, 1, 1, 1, 1]),
        ("pendulum-index2", [1, 1, 1, 1, 2]),
        ("pendulum-index3", [1, 1, 2, 2, 3]),
        ("robertson-dae", [1, 1, 1]),
    ],
)
def test_the_index_of_each_variable(name, indices):
    case = pickle.loads(pickle.dumps(tb.load(name)))
    assert (case.index, case.dae.indices.tolist()) == (max(indices), indices)


@pytest.mark.parametrize(("g", "length"), [(9.81, 2), (1e4, 1e-6), (1e-8, 1e5)])
def test_the_index_does_not_depend_on_units(g, length):
    span = 0, math.sqrt(length / g)
    case = tb.Case(rod, span, [length, 0, 0, 0, 0], args=(g, length), mass=[1, 1, 1, 1, 0])
    assert case.dae.indices.tolist() == [1, 1, 2, 2, 3]


def test_the_index_does_not_depend_on_how_the_equations_are_combined():
    mixing = np.random.default_rng(0).normal(size=(5, 5))
    mass = mixing @ np.diag([1, 1, 1, 1, 0])
    case = tb.Case(lambda t, y: mixing @ rod(t, y), (0, 1), [1, 0, 0, 1, 1], mass=mass)
    assert case.dae.indices.tolist() == [1, 1, 2, 2, 3]


@pytest.mark.parametrize("form", ["formulas", "function"])
@pytest.mark.parametrize(
    ("start", "residual", "nearest"),
    [
        ([1.2, -1.6, 0, 0, 0], 3, {"x": 0.6, "y": -0.8, "lam": 0.8}),
        ([1 + 1e-6, 0, 0, 0, 0], 2e-6, {"x": 1}),
        ([1, 0, 0.3, 1, 1], 0.6, {"u": 0}),  # the rod would stretch
        ([1, 0, 0, 2, 0], 8, {"lam": 4}),  # the tension must be v²
    ],
)
def test_an_inconsistent_start_is_refused(form, start, residual, nearest):
    found_residual, found = refusal_of(lambda: rod_from(start, form))
    assert found_residual == approx(residual, rel=1e-5)
    assert found == approx(nearest, abs=1e-9)


@pytest.mark.parametrize("form", ["formulas", "function"])
def test_a_start_typed_to_eight_digits_is_moved_onto_the_constraints(form):
    typed = 0.70710678
    case = rod_from([typed, -typed, 0, 0, typed], form)
    assert case.initial[:2] == approx([0.5**0.5, -(0.5**0.5)], abs=1e-14)


def test_a_guess_where_the_constraint_has_no_slope():
    def equations(t, y):
        return [-y[0], y[1] ** 2 - y[0]]

    assert refusal_of(lambda: tb.Case(equations, (0, 1), [4, 0], mass=[1, 0])) == (-4, {"y1": 2})


def test_a_start_that_depends_on_parameters_follows_them():
    case = tb.load("akzo-nobel").with_parameters({"Ks": 100})
    assert case.initial[-1] == approx(100 * 0.444 * 0.007)


@pytest.mark.parametrize("n", [60, 400])
def test_a_grid_whose_mass_matrix_has_zero_rows_but_no_zero_columns(n):
    mass = scipy.sparse.diags_array([1.0, 4, 1], offsets=[-1, 0, 1], shape=(n, n)).tolil()
    mass[[0, -1]] = 0

    def heat(t, u):
        return np.r_[u[0] - 1, np.diff(u, 2), u[-1] - 1]

    assert tb.Case(heat, (0, 1), np.ones(n), mass=mass).index == 1
    start = np.r_[1.5, np.ones(n - 1)]
    residual, nearest = refusal_of(lambda: tb.Case(heat, (0, 1), start, mass=mass))
    assert (residual, nearest["y0"]) == approx((0.5, 1))


@pytest.mark.parametrize(
    ("equations", "start"),
    [
        (lambda t, y: [y[1], y[2], y[3], y[0] - math.sin(t)], [0, 1, 0, -1]),  # index 4
        (lambda t, y: [-y[0], y[0] - math.exp(-t)], [1, 0]),  # y[1] is in no equation
    ],
)
def test_equations_that_no_method_here_can_solve(equations, start):
    with pytest.raises(tb.InputError, match="over 3"):
        tb.Case(equations, (0, 1), start, mass=[*[1] * (len(start) - 1), 0])


@pytest.mark.parametrize(
    "mass", [np.eye(3), [[1, 0], [0]], [1, math.nan], [1j, 0], "diagonal", lambda t, y: np.eye(2)]
)
def test_a_mass_that_is_no_constant_matrix(mass):
    with pytest.raises(tb.InputError, match=r"^mass"):
        tb.Case(lambda t, y: -y, (0, 1), [1, 0], mass=mass)


def test_the_identity_leaves_an_ode():
    assert tb.Case(lambda t, y: -y, (0, 1), [1, 0], mass=np.eye(2)).dae is None


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("lam = 0\n", "", "initial.lam"),
        ("y^2 - 1", "y^2 == 1", "constraints.lam"),
        ("-lam*", "-", "constraints.lam"),
        ("[constraints]", '[constraints]\nx = "x"', "constraints.x"),
        ("radial_speed", "lam", "invariants.lam"),
        ("[invariants]", '[[events]]\nwhen = "x"\nset = {u = "-u"}\n[invariants]', "set"),
    ],
)
def test_faults_in_a_case_file(old, new, named, case_file):
    with pytest.raises(tb.InputError, match=named):
        tb.load(case_file(ROD.replace(old, new)))
