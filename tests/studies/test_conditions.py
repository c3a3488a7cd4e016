"""Solvers that are right on the battery's problems, and right or wrong under one condition."""

import warnings
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.integrate import DOP853, RK23, DenseOutput, OdeSolver, solve_ivp

import testbench as tb


def rk4(f, t, y, h):
    k1 = f(t, y)
    k2 = f(t + h / 2, y + h / 2 * k1)
    k3 = f(t + h / 2, y + h / 2 * k2)
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + f(t + h, y + h * k3))


def euler(f, t, y, h):
    return y + h * f(t, y)


def hermite(f, t, y, new, h, s):
    change = new - y
    bend = (1 - 2 * s) * change + (s - 1) * h * f(t, y) + s * h * f(t + h, new)
    return y + s * change + s * (s - 1) * bend


def straight(f, t, y, new, h, s):
    return y + s * (new - y)


def odd_one_left_behind(f, t, y, h):
    new = rk4(f, t, y, h)
    return np.where(np.arange(len(y)) < len(y) // 2 * 2, new, y)


def first_eight_only(f, t, y, h):
    return np.append(rk4(f, t, y, h)[:8], y[8:])


def clipped(f, t, y, h):
    new = rk4(f, t, y, h)
    return np.clip(new, -1e6, 1e6)


def flushed(f, t, y, h):
    new = rk4(f, t, y, h)
    return y + np.where(np.abs(new - y) < 1e-10, 0, new - y) if abs(y).max() < 1e-3 else new


def unsigned_time(f, t, y, h):
    return rk4(f, abs(t), y, h)


def trapezoid_to(tolerance):
    def step(f, t, y, h):
        new, slope = y, f(t, y)
        for _ in range(50):
            new, old = y + h / 2 * (slope + f(t + h, new)), new
            if np.abs(new - old).max() < tolerance:
                break
        return new

    return step


def loop_with(last_step, step=rk4):
    def loop(f, t0, t1, y0, h):
        times, rows = [t0], [np.array(y0, float)]
        if last_step == "refused" and abs((t1 - t0) / h - round((t1 - t0) / h)) > 1e-6:
            raise ValueError("h must divide the span")
        while times[-1] < t1 - 1e-9:
            size = min(h, t1 - times[-1]) if last_step == "shortened" else h
            if last_step == "warned" and times[-1] + h > t1 + 1e-9:
                warnings.warn("h does not divide the span", stacklevel=1)
            rows.append(step(f, times[-1], rows[-1], size))
            times.append(times[-1] + h if last_step == "overshot" else min(times[-1] + size, t1))
        return np.array(times), np.array(rows)

    return loop


def final_state_only(f, t0, t1, y, h):
    for i in range(round((t1 - t0) / h)):
        y = rk4(f, t0 + i * h, y, h)
    return y


def on_times(size_of, step=rk4):
    def loop(f, y0, times):
        rows = np.zeros((len(times), len(y0)), y0.dtype)
        rows[0] = y0
        for i in range(len(times) - 1):
            rows[i + 1] = step(f, times[i], rows[i], size_of(times, i))
        return rows

    return loop


def adams_on_times(f, y0, times):
    rows = [y0, rk4(f, times[0], y0, times[1] - times[0])]
    for i in range(1, len(times) - 1):
        slope = 1.5 * f(times[i], rows[i]) - 0.5 * f(times[i - 1], rows[i - 1])
        rows.append(rows[i] + (times[i + 1] - times[i]) * slope)
    return np.array(rows)


def step_with(interpolant):
    def step(f, t, y, h):
        new = rk4(f, t, y, h)
        return new, partial(interpolant, f, t, y, new, h)

    return step


def ode_solver_with(interpolant):
    class Piece(DenseOutput):
        def __init__(self, solver):
            super().__init__(solver.t_old, solver.t)
            self.step = solver.fun, solver.t_old, solver.before, solver.y, solver.t - solver.t_old

        def _call_impl(self, t):
            return interpolant(*self.step, (t - self.t_old) / (self.t - self.t_old))

    class Fixed(OdeSolver):
        def __init__(self, fun, t0, y0, t_bound, h=0.01, vectorized=False):
            super().__init__(fun, t0, y0, t_bound, vectorized)
            self.h = h

        def _step_impl(self):
            h = self.direction * min(self.h, abs(self.t_bound - self.t))
            self.before, self.y = self.y, rk4(self.fun, self.t, self.y, h)
            self.t = self.t_bound if abs(h) < self.h else self.t + h
            return True, None

        def _dense_output_impl(self):
            return Piece(self)

    return Fixed


def largest(error, y, rtol, atol):
    return np.abs(error / (atol + rtol * np.abs(y))).max()


def bogacki(norm=largest, stale=False, retries=100):
    def loop(f, t0, t1, y0, rtol, atol):
        times, rows, h = [t0], [np.array(y0, float)], (t1 - t0) / 50
        k1, rejected = f(t0, rows[0]), 0
        while (t := times[-1]) < t1:
            h, y = min(h, t1 - t), rows[-1]
            k2 = f(t + h / 2, y + h / 2 * k1)
            k3 = f(t + 0.75 * h, y + 0.75 * h * k2)
            new = y + h * (2 * k1 + 3 * k2 + 4 * k3) / 9
            k4 = f(t + h, new)
            error = norm(h * (-5 * k1 / 72 + k2 / 12 + k3 / 9 - k4 / 8), y, rtol, atol)
            error = min(error, 1) if rejected == retries else error
            rejected = 0 if error <= 1 else rejected + 1
            if error <= 1:
                times.append(t1 if h == t1 - t else t + h)
                rows.append(new)
            k1 = k4 if error <= 1 or stale else k1
            h *= min(5, max(0.2, 0.9 * max(error, 1e-12) ** (-1 / 3)))
        return np.array(times), np.array(rows)

    return loop


def joined_by_lines(fun, t_span, y0, rtol=1e-3, atol=1e-6, t_eval=None):
    run = solve_ivp(fun, t_span, y0, rtol=rtol, atol=atol)
    if t_eval is None:
        return run
    return SimpleNamespace(t=t_eval, y=np.array([np.interp(t_eval, run.t, y) for y in run.y]))


def but_the_last(error, y, rtol, atol):
    return largest(error[:4], y[:4], rtol, atol)


def summed(error, y, rtol, atol):
    return abs(np.sum(error / (atol + rtol * np.abs(y))))


def swapped(error, y, rtol, atol):
    return largest(error, y, atol, rtol)


def verlet_on_y(f, t, y, h):
    x, v = np.split(y, 2)
    v = v + h / 2 * f(t, y)[len(x) :]
    x = x + h * v
    return np.append(x, v + h / 2 * f(t + h, np.append(x, v))[len(x) :])


def heun_on_pairs(f, t, y, h):
    a, b = y
    return np.array([a, b]) + h / 2 * (f(t, y) + f(t + h, y + h * f(t, y)))


def remembers_its_step(f, t0, t1, y0, n, steps={}):  # noqa: B006
    h, rows = steps.setdefault(n, (t1 - t0) / n), [y0]
    for i in range(n):
        rows.append(rk4(f, t0 + i * h, rows[-1], h))
    return np.linspace(t0, t1, n + 1), np.array(rows)


def verlet_with(inverse):
    def step(force, x, v, dt, mass):
        v = v + dt / 2 * force(x) * inverse(mass)
        x = x + dt * v
        return x, v + dt / 2 * force(x) * inverse(mass)

    return step


def stays_at_rest(f, t, y, h):
    return rk4(f, t, y, h) if f(t, y).any() else y


def remainder_last(f, t0, t1, y, h):
    count = int((t1 - t0) / h)
    for i in range(count):
        y = rk4(f, t0 + i * h, y, h)
    return rk4(f, t0 + count * h, y, (t1 - t0) % h)


def euler_by_doubling(f, t0, t1, y0, tol):
    times, rows, h = [t0], [np.array(y0, float)], (t1 - t0) / 50
    while (t := times[-1]) < t1:
        h, y = min(h, t1 - t), rows[-1]
        new = euler(f, t + h / 2, euler(f, t, y, h / 2), h / 2)
        error = np.abs(new - euler(f, t, y, h)).max() / tol
        if error <= 1:
            times.append(t1 if h == t1 - t else t + h)
            rows.append(new)
        h *= min(2, max(0.2, 0.9 / max(error, 1e-9) ** 0.5))
    return np.array(times), np.array(rows)


WRONG = {
    "remainder of a decimal step": (remainder_last, 4, "partial-step"),
    "step kept from the last call": (remembers_its_step, 4, "second-call"),
    "mass not inverted": (verlet_with(lambda mass: mass**2), 2, "mass"),
    "short cut at rest": (stays_at_rest, 4, "zero-values"),
    "second try never rejected": (bogacki(retries=1), 3, "rejected-steps"),
    "odd state": (odd_one_left_behind, 4, "system-size"),
    "ninth state": (first_eight_only, 4, "system-size"),
    "negative time": (unsigned_time, 4, "start-time"),
    "clipped": (clipped, 4, "large-scale"),
    "flushed": (flushed, 4, "small-scale"),
    "absolute iteration": (trapezoid_to(1e-9), 2, "small-scale"),
    "mislabelled end": (loop_with("mislabelled"), 4, "partial-step"),
    "mislabelled end of Euler": (loop_with("mislabelled", euler), 1, "partial-step"),
    "rounded count": (final_state_only, 4, "partial-step"),
    "first step throughout": (on_times(lambda t, i: t[1] - t[0]), 4, "uneven-times"),
    "Euler's step before": (
        on_times(lambda t, i: t[max(i, 1)] - t[max(i, 1) - 1], euler), 1, "uneven-times"
    ),
    "straight interpolant": (step_with(straight), 4, "interpolant"),
    "straight dense output": (ode_solver_with(straight), 4, "interpolant"),
    "straight t_eval": (joined_by_lines, 5, "interpolant"),
    "fifth state uncontrolled": (bogacki(but_the_last), 3, "each-component"),
    "errors that cancel": (bogacki(summed), 3, "error-signs"),
    "swapped tolerances": (bogacki(swapped), 3, "unequal-tolerances"),
    "slope of a rejected step": (bogacki(stale=True), 3, "rejected-steps"),
}  # fmt: skip
MECHANICAL = ["general-systems", "forcing", "damping"]
RIGHT = {
    "step": (rk4, 4, []),
    "tight iteration": (trapezoid_to(1e-14), 2, ["stiff"]),
    "shortened": (loop_with("shortened"), 4, ["backwards"]),
    "overshot": (loop_with("overshot"), 4, ["partial-step", "backwards"]),
    "refused": (loop_with("refused"), 4, ["partial-step", "backwards"]),
    "warned": (loop_with("warned"), 4, ["partial-step", "backwards"]),
    "on times": (on_times(lambda t, i: t[i + 1] - t[i]), 4, ["integer-start"]),
    "Adams on times": (adams_on_times, 2, []),
    "cubic interpolant": (step_with(hermite), 4, []),
    "cubic dense output": (ode_solver_with(hermite), 4, []),
    "pair": (bogacki(), 3, ["backwards"]),
    "solve_ivp": (solve_ivp, 5, []),
    "RK23": (RK23, 3, []),
    "DOP853": (DOP853, 8, []),
    "Verlet on y": (verlet_on_y, 2, ["general-systems", "damping"]),
    "Verlet with a mass": (verlet_with(lambda mass: 1 / mass), 2, MECHANICAL),
    "two states only": (heun_on_pairs, 2, ["system-size"]),
}


@pytest.mark.slow
@pytest.mark.parametrize(("solver", "order", "condition"), WRONG.values(), ids=WRONG)
def test_a_silent_wrong_answer_fails_and_its_condition_is_named(solver, order, condition):
    found = tb.verify(solver, order=order)
    assert found.outcome == "fail", found.message
    assert condition in found.failed_conditions and condition in found.message


@pytest.mark.slow
@pytest.mark.parametrize(("solver", "order", "limits"), RIGHT.values(), ids=RIGHT)
def test_a_sound_solver_passes_with_its_limits_listed(solver, order, limits):
    found = tb.verify(solver, order=order)
    # Which solvers hold at extreme scales depends on the small constants inside them.
    listed = [code for code in found.limits if code not in ("extreme-scale", "time-scale")]
    assert (found.outcome, sorted(listed)) == ("pass", sorted(limits)), found.message


def test_a_condition_that_is_skipped_is_on_the_record():
    found = tb.verify(final_state_only, order=4, skip="partial-step")
    assert (found.outcome, found.limits) == ("pass", ["partial-step"])


def test_an_absolute_margin_on_the_end_time_is_a_limit_and_no_failure():
    assert "time-scale" in tb.verify(loop_with("shortened"), order=4).limits


def test_an_unknown_condition_is_refused_with_the_nearest():
    with pytest.raises(tb.InputError, match="uneven-times"):
        tb.verify(rk4, skip=["uneven"])


@pytest.mark.slow
def test_an_adaptive_method_of_order_1_follows_the_square_root_of_its_tolerance():
    assert tb.verify(euler_by_doubling, order=1).outcome != "fail"
