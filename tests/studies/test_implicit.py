"""Implicit, Rosenbrock and split steppers get the right verdict, and a true cause or none."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.linalg import expm

import testbench as tb
from testbench.diagnosis.implicit.evidence import diagnose
from testbench.diagnosis.implicit.notations import notations_of
from testbench.methods.known_implicit import KNOWN_IMPLICIT, KNOWN_ROSENBROCK
from testbench.usercode.steppers.methods import user_method

WRITTEN = runpy.run_path(str(Path(__file__).with_name("stiff_solvers.py")))
S = SimpleNamespace(**{name: value for name, value in WRITTEN.items() if "__" not in name})
slow = pytest.mark.slow


def examined(solver, order, has_order=False):
    return diagnose(user_method(solver).rule, order, has_order, try_stiff=True)


@pytest.mark.parametrize("known", [*KNOWN_IMPLICIT, *KNOWN_ROSENBROCK], ids=lambda each: each.title)
def test_each_known_method_has_its_order_in_every_notation(known):
    for notation in notations_of(known):
        assert notation.method.failure(1e-12).order == known.order + 1


def own(method, **faults):
    return S.self_contained(S.rosenbrock(method, **faults))


LOSES_ORDER = {
    "no dfdt": (own(S.SHAMPINE, term=lambda h: 0), 4, "missing-dfdt"),
    "dfdt without h": (own(S.RODAS3, term=lambda h: 1), 3, "wrong-dfdt"),
    "late stage": (own(S.edited(S.RODAS3, "times", 2, 0.5)), 3, "stage-times"),
    "own transposed": (own(S.RODAS3, jacobian=np.transpose), 3, "transposed-jacobian"),
    "own triangle": (own(S.SHAMPINE, jacobian=np.tril), 4, "incomplete-jacobian"),
    "given diagonal": (S.rosenbrock(S.SHAMPINE, S.diagonal), 4, "incomplete-jacobian"),
    "kept Jacobian": (S.keeps_jacobian, 2, "stale-jacobian"),
    "loose sweeps": (S.fixed_point(S.GAUSS4, 1e-3), 4, "loose-iteration"),
    "two sweeps": (S.fixed_point(S.GAUSS4, 0, 2), 4, "loose-iteration"),
    "one sweep": (S.fixed_point(S.RADAU3, 0, 1), 3, "loose-iteration"),
    "loose multistep": (S.bdf2(1e-4), 2, "loose-iteration"),
    "end for middle": (S.newton(S.edited(S.MIDPOINT, "c", 0, 1)), 2, "stage-times"),
}
LOSES_ORDER_SLOWLY = {
    "given transposed": (S.rosenbrock(S.RODAS3, np.transpose), 3, "transposed-jacobian"),
    "given negated": (S.rosenbrock(S.RODAS3, np.negative), 3, "jacobian-sign"),
    "one Newton turn": (S.newton(S.HAMMER, turns=1), 3, "loose-iteration"),
    "relative": (S.newton(S.GAUSS4, 1e-4, relative=True), 4, "loose-iteration"),
    "unknown tableau": (S.newton(S.edited(S.HAMMER, "a", (1, 0), 0.3)), 3, "coefficients"),
    "no known fault": (S.rosenbrock(S.RODAS3, lambda matrix: matrix / 2), 3, None),
}


@pytest.mark.parametrize(
    ("solver", "order", "fault"),
    [
        *(pytest.param(*row, id=name) for name, row in LOSES_ORDER.items()),
        *(pytest.param(*row, id=name, marks=slow) for name, row in LOSES_ORDER_SLOWLY.items()),
    ],
)
def test_a_lost_order_gets_its_own_cause(solver, order, fault):
    cause = examined(solver, order).cause
    assert (cause and cause.code) == fault


@pytest.mark.parametrize(
    ("solver", "order", "has_order", "slip"),
    [
        (own(S.edited(S.SHAMPINE, "a", (2, 1), 0.25)), 4, False, "a32"),
        (S.fixed_point(S.sdirk2(0.3)), 2, False, "γ"),
        (S.newton(S.edited(S.RADAU3, "a", (0, 0), 0.41667)), 3, True, "a11"),
        pytest.param(S.ros2(coupling=-1), 2, False, "c21", marks=slow),
    ],
)
def test_a_wrong_coefficient_is_named_even_if_runs_do_not_show_it(solver, order, has_order, slip):
    cause = examined(solver, order, has_order).cause
    assert cause.code == "coefficients" and cause.order < order
    assert f"but {slip} (" in cause.message


@pytest.mark.parametrize(
    ("jacobian", "fault"),
    [
        (np.transpose, "transposed-jacobian"),
        (S.diagonal, "incomplete-jacobian"),
        (S.without(slice(None), -1), "incomplete-jacobian"),
        (S.same, None),
    ],
)
@pytest.mark.parametrize("wrap", [S.same, S.with_own_jacobian])
def test_a_jacobian_that_an_iteration_hides_shows_on_stiff_systems(jacobian, fault, wrap):
    found = examined(wrap(S.newton(S.RADAU3, jacobian=jacobian)), 3, has_order=True)
    assert (found.cause and found.cause.code) == fault
    assert bool(found.stiff_fault) == bool(fault)


@pytest.mark.parametrize(
    ("solver", "order", "damping", "stiff_order"),
    [  # |R(∞)| from the stability function, and the order from the stage order and R(∞)
        (S.newton(S.RADAU3), 3, 0, 2),
        (S.newton(S.TRAPEZOID), 2, 1, 2),
        (S.with_fsolve(S.GAUSS4), 4, 1, 2),
        (S.newton(S.CROUZEIX), 3, 3**0.5 - 1, 2),
        (S.bdf2(), 2, 0, 2),
        (S.sbdf2(), 2, 0, 2),
    ],
)
def test_damping_and_stiff_order_are_those_of_theory(solver, order, damping, stiff_order):
    facts = examined(solver, order, has_order=True).facts
    assert facts["stiff_damping"] == pytest.approx(damping, abs=2e-3)
    assert facts["stiff_order"] == pytest.approx(stiff_order, abs=0.2)


def test_an_iteration_that_stiffness_keeps_going_is_stopped_and_is_only_a_limit():
    found = examined(S.fixed_point(S.GAUSS4, turns=10**9), 4, has_order=True)
    assert found.stiff_limit and not (found.stiff_fault or found.cause)


@pytest.mark.parametrize(
    ("solver", "lost_at", "fault"),
    [
        (S.lie, "coupling", "coupling"),
        (S.strang(S.euler), "g", "coefficients"),
        (S.strang(later=0), "f", "stage-times"),
        (S.sbdf2(extrapolation=(1, 0)), "nonstiff", "part"),
        (S.ars222(delta=S.GAMMA), "fe", "coefficients"),
        pytest.param(S.ars222(tolerance=1e-4), "fi", "loose-iteration", marks=slow),
    ],
)
def test_a_split_solver_loses_its_order_in_one_part_or_in_the_coupling(solver, lost_at, fault):
    found = examined(solver, 2)
    assert (found.facts["lost_at"], found.cause.code) == (lost_at, fault)


def implicit_first(F, G, dF, u, t, dt):
    return S.solve_stage(F, dF, t + dt, u + dt * G(t, u), dt)


def crossed_jacobians(f1, f2, jb, ja, t, y, h):
    return S.solve_stage(f2, jb, t + h, S.solve_stage(f1, ja, t + h, y, h), h)


def with_tolerance(fe, fi, jac, t, y, h, tol=1e-10):
    return S.solve_stage(fi, jac, t + h, y + h * fe(t, y), h, tol)


def one_untimed_part(advection, diffusion, t, u, dt):
    return u + dt * (advection(t, u) + diffusion(u))


def optional_derivatives(f, t, y, h, jac=None, dfdt=None):
    return S.rosenbrock(S.RODAS3)(f, jac, dfdt, t, y, h)


def shampines_names(F, J, T, t, y, h):
    return S.rosenbrock(S.RODAS3)(F, J, T, t, y, h)


def start_is_a_state(rhs, times, start):
    rows = [start]
    for t, h in zip(times, np.diff(times), strict=False):
        rows.append(S.heun(rhs, t, rows[-1], h))
    return np.array(rows)


def start_is_a_time(f, initial, start, stop, steps):
    return start_is_a_state(f, np.linspace(start, stop, steps + 1), initial)


@pytest.mark.parametrize(
    ("solver", "form"),
    [
        (implicit_first, "f(t, y), f2(t, y), jac1, y, t0, h -> y"),
        (crossed_jacobians, "f(t, y), f2(t, y), jac2, jac1, t0, y, h -> y"),
        (with_tolerance, "f(t, y), f2(t, y), jac2, t0, y, h, tol=tol -> y"),
        (one_untimed_part, "f(t, y), f2(y), t0, y, h -> y"),
        (S.sbdf2(), "f(t, y), jac1, f2(t, y), span, y, n -> t, y"),
        (optional_derivatives, "f(t, y), t0, y, h, jac=jac, dfdt=dfdt -> y"),
        (shampines_names, "f(t, y), jac, dfdt, t0, y, h -> y"),
        (start_is_a_state, "f(t, y), times, y -> y"),
        (start_is_a_time, "f(t, y), y, t0, t1, n -> y"),
    ],
)
def test_forms_are_read_and_can_be_given_back(solver, form):
    assert f"'{form}'" in user_method(solver).rule.reading
    assert f"'{form}'" in user_method(solver, form).rule.reading


def test_two_functions_that_may_not_be_parts_are_not_blamed():
    def taylor(f, g, t, y, h):  # g is y″
        return y + h * f(t, y) + h**2 / 2 * g(t, y)

    with pytest.raises(tb.InputError, match="f2"):
        user_method(taylor)


@slow
@pytest.mark.parametrize(
    ("solver", "order"),
    [
        (S.newton(S.SDIRK4, tolerance=1e-10), 4),
        (S.bdf2(tolerance=1e-10), 2),
        (S.ars222(), 2),
        (S.strang(), 2),
    ],
)
def test_correct_solvers_pass(solver, order):
    found = tb.verify(solver, order=order)
    assert (found.outcome, found.cause) == ("pass", None)


@slow
def test_a_missing_dfdt_is_not_put_down_to_the_stage_times():
    found = tb.verify(own(S.RODAS3, term=lambda h: 0), order=3)
    assert (found.outcome, found.cause) == ("fail", "missing-dfdt")
    assert "stage times" not in found.message


@slow
def test_the_stiff_condition_fails_a_solver_unless_it_is_skipped():
    solver = S.ros2(jacobian=np.transpose)
    found = tb.verify(solver, order=2)
    assert (found.failed_conditions, found.cause) == (["stiff"], "transposed-jacobian")
    skipped = tb.verify(solver, order=2, skip=["stiff"])
    assert skipped and "stiff" in skipped.limits


@slow
def test_parts_do_not_commute_on_a_single_equation():
    found = tb.verify(lambda f, g, t, y, h: S.lie(f, g, t, float(y), h), order=2)
    assert (found.outcome, found.lost_at) == ("fail", "coupling")


def with_default_tolerance(default, weight):
    """Return a θ-method that tests its residual first, and so may never leave its predictor."""

    def step(f, jac, t, y, h, tol=default):
        known = y + (1 - weight) * h * f(t, y)
        z = y + h * f(t, y)
        for _ in range(20):
            residual = z - known - weight * h * f(t + h, z)
            if np.linalg.norm(residual) < tol:
                break
            z = z - np.linalg.solve(np.eye(len(y)) - weight * h * jac(t + h, z), residual)
        return z

    return step


def test_an_iteration_keeps_the_default_of_its_tolerance():
    solver, y, h = with_default_tolerance(1e-3, 0.5), np.ones(2), 0.01
    as_called = user_method(solver).rule.step(lambda t, y: -y, 0.0, y, h)
    tightened = user_method(solver, "f, jac, t0, y, h, tol=tol").rule.step(lambda t, y: -y, 0, y, h)
    assert as_called == pytest.approx(1 - h, abs=1e-12)  # forward Euler
    assert tightened == pytest.approx((2 - h) / (2 + h), abs=1e-12)


@slow
def test_a_default_tolerance_that_costs_the_order_fails():
    found = tb.verify(with_default_tolerance(1e-3, 0.5), order=2)
    assert (found.outcome, found.cause) == ("fail", "loose-iteration")


@slow
def test_a_customary_default_tolerance_does_not_cost_the_order():
    assert tb.verify(with_default_tolerance(1e-8, 0.5), order=2)


@slow
def test_a_default_tolerance_that_only_small_solutions_feel_is_a_limit():
    def backward_euler(f, jac, t, y, h, tol=3e-8):
        z = y
        for _ in range(20):
            residual = z - y - h * f(t + h, z)
            if np.linalg.norm(residual) < tol:
                break
            z = z - np.linalg.solve(np.eye(len(y)) - h * jac(t + h, z), residual)
        return z

    found = tb.verify(backward_euler, order=1)
    assert found.outcome == "pass" and "small-scale" in found.limits


@slow
def test_round_off_in_the_given_jacobian_does_not_fail_an_exponential_method():
    def exponential_euler(f, jac, dfdt, t, y, h):
        n, size = len(y), np.linalg.norm(f(t, y)) or 1
        matrix = np.zeros((n + 2, n + 2))
        matrix[:n] = np.column_stack([jac(t, y), dfdt(t, y) / size, f(t, y) / size])
        matrix[n, n + 1] = 1
        return y + size * expm(h * matrix)[:n, -1]

    assert tb.verify(exponential_euler, order=2).outcome == "pass"


def matrix_first(L, N, t, u, dt):
    return np.linalg.solve(np.eye(len(u)) - dt * L, u + dt * N(t, u))


def matrix_named_like_a_slope(f, A, t, y, h):
    return np.linalg.solve(np.eye(len(y)) - h * A, y + h * f(t, y))


def two_flows(diffusion, reaction, u, dt):
    return diffusion(reaction(diffusion(u, dt / 2), dt), dt / 2)


def one_flow(linear, f_nonlinear, t, u, dt):
    return linear(u + dt * f_nonlinear(t, u), dt)


@pytest.mark.parametrize(
    ("solver", "part"),
    [
        (matrix_first, "matrix for L,"),
        (matrix_named_like_a_slope, "matrix for A,"),
        (two_flows, "flow for diffusion and reaction,"),
        (one_flow, "flow for linear,"),
    ],
)
def test_a_part_that_is_a_matrix_or_a_flow_is_refused_and_not_blamed(solver, part):
    with pytest.raises(tb.InputError, match=part) as refusal:
        user_method(solver)
    assert "tb.verify(case, run)" in str(refusal.value)
