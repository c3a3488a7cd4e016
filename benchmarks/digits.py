"""How many digits of a numerical reference hold, against mpmath's 30-digit solve?

    python benchmarks/digits.py

The equations are written out again here, with each case's own values as doubles.
"""

import math

import mpmath
import numpy as np

import testbench as tb
from testbench.solvers.ode.reference.reference import reference_for


def drag_projectile(x, y, vx, vy, *, g, drag, **_):
    friction = drag * mpmath.hypot(vx, vy)
    return vx, vy, -friction * vx, -g - friction * vy


def van_der_pol(x, v, *, mu):
    return v, mu * (1 - x**2) * v - x


def lorenz(x, y, z, *, sigma, rho, beta):
    return sigma * (y - x), x * (rho - z) - y, x * y - beta * z


def arenstorf(x, y, vx, vy, *, mu):
    earth = (1 - mu) / mpmath.hypot(x + mu, y) ** 3
    moon = mu / mpmath.hypot(x - 1 + mu, y) ** 3
    ax = x + 2 * vy - earth * (x + mu) - moon * (x - 1 + mu)
    return vx, vy, ax, y - 2 * vx - (earth + moon) * y


def errors(case, equations) -> tuple[float, float]:
    """The reference's true error, and the one that it states, as fractions of the states' sizes."""
    reference = reference_for(case)
    t, y = reference.nodes(200)
    with mpmath.workdps(30):
        parameters = {name: mpmath.mpf(value) for name, value in case.parameters.items()}
        path = mpmath.odefun(lambda t, y: equations(*y, **parameters), t[0], list(case.initial))
        gaps = np.array([[*map(float, y[:, i] - path(each))] for i, each in enumerate(t)])
    return float(np.max(np.abs(gaps) / np.abs(y).max(axis=1))), reference.error


def main() -> None:
    for case, equations in [
        (tb.load("drag-projectile"), drag_projectile),
        (tb.load("van-der-pol").with_parameters({"mu": 1}).ending_at(20), van_der_pol),
        (tb.load("lorenz"), lorenz),
        (tb.load("arenstorf"), arenstorf),
    ]:
        true, stated = errors(case, equations)
        print(
            f"{case.name:16} {-math.log10(true):.1f} digits hold, {-math.log10(stated):.1f} stated"
        )


if __name__ == "__main__":
    main()
