"""Solvers that fit no stepper's form, each with its case and a function that runs it on that."""

import numpy as np
from scipy.linalg import expm

import testbench as tb

# Newmark's method, on a damped and driven structure: M u'' + C u' + K u = load(t).

MASS = np.diag([2.0, 1.0])
DAMPING = np.array([[0.3, -0.1], [-0.1, 0.1]])
STIFFNESS = np.array([[6.0, -2.0], [-2.0, 4.0]])


def load(t):
    return np.array([0, 10 * np.cos(t)])


def acceleration(t, u, v):
    return np.linalg.solve(MASS, load(t) - DAMPING @ v - STIFFNESS @ u)


structure = tb.Case(
    lambda t, y: [*y[2:], *acceleration(t, y[:2], y[2:])], (0, 6), [1, 0, 0, 0], names="u1 u2 v1 v2"
)


def newmark(steps, beta=0.25, gamma=0.5):
    t, h = np.linspace(0, 6, steps + 1, retstep=True)
    u, v = np.zeros((2, steps + 1, 2))
    u[0] = 1, 0
    a = acceleration(0, u[0], v[0])
    inverse = np.linalg.inv(MASS + gamma * h * DAMPING + beta * h**2 * STIFFNESS)
    for k in range(steps):
        u_guess = u[k] + h * v[k] + (0.5 - beta) * h**2 * a
        v_guess = v[k] + (1 - gamma) * h * a
        a = inverse @ (load(t[k + 1]) - DAMPING @ v_guess - STIFFNESS @ u_guess)
        u[k + 1], v[k + 1] = u_guess + beta * h**2 * a, v_guess + gamma * h * a
    return t, u, v


# The Boris pusher, on a charge in a plane, in a magnetic field that grows with x.


def field(x):
    return 1 + 0.2 * x


charge = tb.Case(
    lambda t, y: [y[2], y[3], field(y[0]) * y[3], -field(y[0]) * y[2]],
    (0, 20),
    [0, 0, 1, 0.5],
    names="x y vx vy",
    invariants={"energy": lambda y: (y[2] ** 2 + y[3] ** 2) / 2},
)


def boris(dt, until=20):
    x, y, vx, vy = charge.initial.tolist()
    rows = [(0, x, y, vx, vy)]
    for k in range(1, round(until / dt) + 1):
        x, y = x + dt / 2 * vx, y + dt / 2 * vy
        tangent = field(x) * dt / 2
        sine = 2 * tangent / (1 + tangent**2)
        wx, wy = vx + tangent * vy, vy - tangent * vx
        vx, vy = vx + sine * wy, vy - sine * wx
        x, y = x + dt / 2 * vx, y + dt / 2 * vy
        rows.append((k * dt, x, y, vx, vy))
    return np.array(rows)


# Exponential time differencing of order 2, on y' = A y + g(y).

LINEAR = np.array([[-8.0, 1.0], [1.0, -1.0]])


def source(y):
    return np.array([np.cos(y[1]), -y[0] * y[1]])


reaction = tb.Case(lambda t, y: LINEAR @ y + source(y), (0, 2), [1, 2])


def etd2(steps):
    h = 2 / steps
    augmented = np.eye(6, k=2)  # the top rows of its exponential are exp, φ₁ and φ₂ of hA
    augmented[:2, :2] = h * LINEAR
    exponential, phi1, phi2 = np.hsplit(expm(augmented)[:2], 3)
    states = [np.array([1.0, 2.0])]
    for _ in range(steps):
        slope = source(states[-1])
        guess = exponential @ states[-1] + h * phi1 @ slope
        states.append(guess + h * phi2 @ (source(guess) - slope))
    return np.linspace(0, 2, steps + 1), states


# The exponential midpoint rule, on the attitude q of a body that spins at a given rate.


def spin(t):
    return np.array([np.sin(t), 0.5 * np.cos(2 * t), 1.0])


def turning_matrix(rate):
    """Return the matrix that multiplies a quaternion by (0, rate) from the right."""
    x, y, z = rate
    return np.array([[0, -x, -y, -z], [x, 0, z, -y], [y, -z, 0, x], [z, y, -x, 0]])


attitude = tb.Case(
    lambda t, q: turning_matrix(spin(t)) @ q / 2,
    (0, 5),
    [1, 0, 0, 0],
    invariants={"norm": lambda q: q @ q},
)


def quaternion(steps, until=5, node=0.5):
    t, h = np.linspace(0, until, steps + 1, retstep=True)
    states = [np.array([1.0, 0, 0, 0])]
    for now in t[:-1]:
        rate = spin(now + node * h)
        speed = np.sqrt(rate @ rate)
        q = states[-1]
        turned = turning_matrix(rate / speed) @ q
        states.append(np.cos(speed * h / 2) * q + np.sin(speed * h / 2) * turned)
    return t, states
