"""A right stepper and four mistaken ones. All but the mistyped one look right on a spring.

testbench verify --stepper examples/solvers/steppers.py:rk4 --order 4
"""


def rk4(f, t, y, h):
    k1 = f(t, y)
    k2 = f(t + h / 2, y + h / 2 * k1)
    k3 = f(t + h / 2, y + h / 2 * k2)
    k4 = f(t + h, y + h * k3)
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def frozen_time(f, t, y, h):
    """Every stage is evaluated at t."""
    return rk4(lambda _, state: f(t, state), t, y, h)


def nested(f, t, y, h):
    """The Taylor series of exp, which has order 4 only if f is linear and free of t."""
    z = y
    for k in (4, 3, 2, 1):
        z = y + h / k * f(t, z)
    return z


def mistyped(f, t, y, h):
    """k2 is written where k3 is meant."""
    k1 = f(t, y)
    k2 = f(t + h / 2, y + h / 2 * k1)
    k3 = f(t + h / 2, y + h / 2 * k2)
    k4 = f(t + h, y + h * k3)
    return y + h / 6 * (k1 + 2 * k2 + 2 * k2 + k4)


def euler(f, t, y, h):
    """Meant as forward Euler, but the position moves with the new velocity."""
    x, v = y
    v += h * f(t, y)[1]
    x += h * v
    return [x, v]
