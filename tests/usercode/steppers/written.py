"""Correct solvers, in the many ways that people write them. `order` marks each with its own."""

import math
from collections import deque, namedtuple
from types import SimpleNamespace

import numpy as np
from scipy.integrate import OdeSolver, odeint, solve_ivp
from scipy.optimize import fsolve

ORDERS = {}


def order(value):
    def mark(solver):
        ORDERS[solver.__name__] = value
        return solver

    return mark


def heun_step(f, t, y, h):
    k = f(t, y)
    return y + h / 2 * (k + f(t + h, y + h * k))


def rk4_step(f, t, y, h):
    k1 = f(t, y)
    k2 = f(t + h / 2, y + h / 2 * k1)
    k3 = f(t + h / 2, y + h / 2 * k2)
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + f(t + h, y + h * k3))


# Single steps


@order(4)
def state_first(y, t, dt, derivs):
    return rk4_step(lambda t, y: derivs(y, t), t, y, dt)


@order(4)
def without_time(fun, state, dt):
    return rk4_step(lambda t, y: fun(y), 0, state, dt)


@order(4)
def x_is_the_time(f, x, y, h):
    return x + h, rk4_step(f, x, y, h)


@order(4)
def from_time_to_time(f, y, t1, t2):
    return rk4_step(f, t1, y, t2 - t1)


@order(4)
def with_parameters(rhs, t, u, tau, params):
    return rk4_step(lambda t, y: rhs(t, y, params), t, u, tau)


@order(4)
def nameless(aa, bb, cc, dd):
    return rk4_step(cc, dd, aa, bb)


@order(4)
def in_place(f, t, y, h):
    y[:] = rk4_step(f, t, y, h)


@order(3)
def lists(f, t, y, h):
    k1, z = f(t, y), y[:]
    for i in range(len(y)):
        z[i] = y[i] + h / 2 * k1[i]
    k2 = f(t + h / 2, z)
    k3 = f(t + h, [a - h * b + 2 * h * c for a, b, c in zip(y, k1, k2, strict=True)])
    return [a + h / 6 * (b + 4 * c + d) for a, b, c, d in zip(y, k1, k2, k3, strict=True)]


lists.__annotations__["y"] = list


@order(4)
def given_its_slope(y, dydx, n, x, h, derivs):
    def f(t, z):
        out = np.empty(n)
        derivs(t, z, out)
        return out

    k2 = f(x + h / 2, y + h / 2 * dydx)
    k3 = f(x + h / 2, y + h / 2 * k2)
    return y + h / 6 * (dydx + 2 * k2 + 2 * k3 + f(x + h, y + h * k3))


@order(3)
def with_estimate(f, t, y, h):
    k1 = f(t, y)
    k2 = f(t + h / 2, y + h / 2 * k1)
    k3 = f(t + 3 * h / 4, y + 3 * h / 4 * k2)
    new = y + h * (2 * k1 + 3 * k2 + 4 * k3) / 9
    return new, np.linalg.norm(h * (-5 * k1 / 72 + k2 / 12 + k3 / 9 - f(t + h, new) / 8))


@order(2)
def newton(f, jac, t, y, h, tol=1e-6, max_iter=20):
    z = y
    for _ in range(max_iter):
        residual = z - y - h / 2 * (f(t, y) + f(t + h, z))
        z = z - np.linalg.solve(np.eye(len(y)) - h / 2 * jac(t + h, z), residual)
        if np.abs(residual).max() < tol:
            break
    return z


# Whole loops


@order(4)
def over_times(func, y0, t, args=()):
    y = np.zeros((len(t), len(y0)))
    y[0] = y0
    for i in range(len(t) - 1):
        y[i + 1] = rk4_step(lambda t, y: func(y, t, *args), t[i], y[i], t[i + 1] - t[i])
    return y


@order(4)
def over_a_span(f, tspan, y0, h):
    t = np.arange(tspan[0], tspan[1], h)
    y = np.zeros((len(y0), len(t)))
    y[:, 0] = y0
    for i in range(len(t) - 1):
        y[:, i + 1] = rk4_step(f, t[i], y[:, i], h)
    return y, t


@order(4)
def counting_points(f, a, b, N, alpha):
    t, h = np.linspace(a, b, N, retstep=True)
    w = np.zeros(N)
    w[0] = alpha
    for i in range(N - 1):
        w[i + 1] = rk4_step(f, t[i], w[i], h)
    return w


@order(4)
def numbers_in_pairs(f, x0, y0, xn, n):
    h, rows = (xn - x0) / n, []
    for _ in range(n):
        y0 = math.fsum([rk4_step(f, x0, y0, h)])
        x0 += h
        rows.append((x0, y0))
    return rows


@order(4)
def last_state_only(f, y0, T, steps=100):
    for i in range(steps):
        y0 = rk4_step(f, i * T / steps, y0, T / steps)
    return y0


@order(4)
def while_loop(deriv, y0, t0=0.0, t_end=1.0, dt=0.01):
    ts, ys = [t0], [np.array(y0)]
    while ts[-1] < t_end:
        ys.append(rk4_step(deriv, ts[-1], ys[-1], dt))
        ts.append(ts[-1] + dt)
    return np.column_stack([ts, ys])


@order(4)
def generator(f, t0, y0, h):
    while True:
        yield t0, y0
        y0[:], t0 = rk4_step(f, t0, y0, h), t0 + h


@order(4)
def like_solve_ivp(fun, t_span, y0, t_eval=None, max_step=0.01, **options):
    t = np.linspace(*t_span, math.ceil((t_span[1] - t_span[0]) / max_step - 1e-9) + 1)
    return SimpleNamespace(t=t, y=over_times(lambda y, t: fun(t, y), y0, t).T, success=True)


@order(4)
def at_given_times(fun, t_span, y0, t_eval=None):
    t = np.linspace(*t_span, 101) if t_eval is None else t_eval
    return t, over_times(lambda y, t: fun(t, y), y0, t).T


def f(t, y):
    return -y


@order(4)
def calling_its_own_f(t0, y0, h, n):
    rows = [y0]
    for i in range(n):
        rows.append(rk4_step(f, t0 + i * h, rows[-1], h))
    return {"states": rows}


@order(4)
def predictor_corrector(f, t0, tf, y0, n):
    h = (tf - t0) / n
    t, y = t0 + h * np.arange(n + 1), [y0]
    for i in range(3):
        y.append(rk4_step(f, t[i], y[i], h))
    for i in range(3, n):
        k = [f(t[i - j], y[i - j]) for j in range(4)]
        guess = y[i] + h / 24 * (55 * k[0] - 59 * k[1] + 37 * k[2] - 9 * k[3])
        y.append(y[i] + h / 24 * (9 * f(t[i + 1], guess) + 19 * k[0] - 5 * k[1] + k[2]))
    return t, y


@order(2)
def bdf2(f, y0, ts):
    h, y = ts[1] - ts[0], [y0, heun_step(f, ts[0], y0, ts[1] - ts[0])]
    for t in ts[2:]:

        def residual(z, t=t):
            return z - (4 * y[-1] - y[-2] + 2 * h * f(t, z)) / 3

        y.append(fsolve(residual, y[-1], xtol=1e-13))
    return np.array(y)


# Loops that choose their steps


@order(4)
def fehlberg(f, a, b, alpha, TOL, hmax, hmin):
    t, w, h, rows = a, alpha, hmax, [(a, alpha)]
    while t < b:
        h = min(h, b - t)
        k1 = h * f(t, w)
        k2 = h * f(t + h / 4, w + k1 / 4)
        k3 = h * f(t + 3 * h / 8, w + 3 * k1 / 32 + 9 * k2 / 32)
        k4 = h * f(t + 12 * h / 13, w + (1932 * k1 - 7200 * k2 + 7296 * k3) / 2197)
        k5 = h * f(t + h, w + 439 * k1 / 216 - 8 * k2 + 3680 * k3 / 513 - 845 * k4 / 4104)
        k6 = h * f(
            t + h / 2, w - 8 * k1 / 27 + 2 * k2 - 3544 * k3 / 2565 + 1859 * k4 / 4104 - 11 * k5 / 40
        )
        R = np.abs(k1 / 360 - 128 * k3 / 4275 - 2197 * k4 / 75240 + k5 / 50 + 2 * k6 / 55).max() / h
        if R <= TOL:
            t, w = t + h, w + 25 * k1 / 216 + 1408 * k3 / 2565 + 2197 * k4 / 4104 - k5 / 5
            rows.append((t, w))
        h = min(hmax, h * min(4, max(0.1, 0.84 * (TOL / R) ** 0.25)))
        assert h >= hmin or t >= b
    return rows


@order(5)
def wrapped_scipy(fun, t_span, y0, **options):
    return solve_ivp(fun, t_span, y0, **options)


@order(None)
def wrapped_odeint(func, y0, t, rtol=None, atol=None):
    return odeint(func, y0, t, rtol=rtol, atol=atol, mxstep=5000)


# Positions and velocities


@order(2)
def verlet(x, v, dt, force, m=2.5):
    a = force(x) / m
    x = x + v * dt + 0.5 * a * dt**2
    return x, v + 0.5 * (a + force(x) / m) * dt


@order(2)
def verlet_in_place(pos, vel, acceleration, dt, t):
    pos += dt / 2 * vel
    vel += dt * acceleration(t + dt / 2, pos)
    pos += dt / 2 * vel


@order(2)
def verlet_keeping_the_force(r, v, a, dt, get_acc):
    v = v + dt / 2 * a
    r = r + dt * v
    a = get_acc(r)
    return r, v + dt / 2 * a, a


@order(2)
def leapfrog(q, p, dVdq, step_size, n_steps):
    for _ in range(n_steps):
        p = p - step_size / 2 * dVdq(q)
        q = q + step_size * p
        p = p - step_size / 2 * dVdq(q)
    return q, p


@order(4)
def yoshida(accel, x0, v0, dt, t_max):
    w = 1 / (2 - 2 ** (1 / 3))
    xs, vs = [x0], [v0]
    for _ in range(round(t_max / dt)):
        x, v = xs[-1], vs[-1]
        for share in (w, 1 - 2 * w, w):
            x, v = verlet(x, v, share * dt, accel, 1)
        xs.append(x)
        vs.append(v)
    return namedtuple("Path", "t x v")(dt * np.arange(len(xs)), np.array(xs), np.array(vs))


@order(4)
def damped_rk4(x, v, t, h, a):
    def f(t, y):
        return np.array([y[1], a(y[0], y[1], t)])

    return tuple(rk4_step(f, t, np.array([x, v]), h))


# Objects


@order(3)
class Remembering:
    def __init__(self, f, h):
        self.f, self.h, self.past = f, h, deque(maxlen=3)

    def step(self, t, y):
        self.past.appendleft(self.f(t, y))
        if len(self.past) < 3:
            return rk4_step(self.f, t, y, self.h)
        return y + self.h / 12 * np.dot([23, -16, 5], self.past)


@order(4)
class HoldingTheState:
    def __init__(self, rhs, y0, t0=0.0):
        self.rhs, self.y0, self.y, self.t = rhs, y0, np.array(y0), t0

    def advance(self, dt):
        self.y = rk4_step(self.rhs, self.t, self.y, dt)
        self.t += dt


@order(4)
class WithASetter:
    def __init__(self, f):
        self.f = f

    def set_initial_condition(self, U0):
        self.U0 = U0

    def solve(self, time_points):
        self.t = time_points
        return over_times(lambda y, t: self.f(y, t), self.U0, time_points), self.t


@order(4)
def closure(f, dt):
    return lambda t, y: rk4_step(f, t, y, dt)


@order(2)
class SolverWithHistory(OdeSolver):
    def __init__(self, fun, t0, y0, t_bound, h=0.01, **extra):
        super().__init__(fun, t0, y0, t_bound, vectorized=False)
        self.h, self.last = h, None

    def _step_impl(self):
        k = self.fun(self.t, self.y)
        if self.last is None:
            self.y = heun_step(self.fun, self.t, self.y, self.h)
        else:
            self.y = self.y + self.h * (1.5 * k - 0.5 * self.last)
        self.t, self.last = self.t + self.h, k
        return True, None


@order(2)
class SolverWithAJacobian(OdeSolver):
    def __init__(self, fun, t0, y0, t_bound, jac=None, first_step=0.01, rtol=1e-6, **extra):
        super().__init__(fun, t0, y0, t_bound, vectorized=False)
        self.jac, self.h, self.rtol = jac, first_step, rtol

    def _step_impl(self):
        h = min(self.h, self.t_bound - self.t)
        self.t, self.y = self.t + h, newton(self.fun, self.jac, self.t, self.y, h, self.rtol)
        return True, None
