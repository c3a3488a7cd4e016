"""The methods that a user's solver is likely to be, each as a plain function.

A state may have a second axis, to take a step from many points at once.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.catalogue import METHODS
from testbench.methods.rules import Splitting, Tableau

ITERATIONS = 60


@dataclass(frozen=True)
class Known:
    title: str
    order: int
    rule: Tableau | Splitting
    remark: str = ""
    """What someone who meant to write another method needs to hear."""

    def step(self, f: Any, t: Any, y: Floats, h: Any, velocity_of: Mapping[int, int]) -> Floats:
        if isinstance(self.rule, Tableau):
            return tableau_step(self.rule, f, t, y, h)
        y, positions = y.copy(), list(velocity_of)
        others = [i for i in range(len(y)) if i not in velocity_of]
        for kick, drift in zip(self.rule.kicks, self.rule.drifts, strict=True):
            y[others] += kick * h * f(t, y)[others]
            y[positions] += drift * h * f(t, y)[positions]
            t = t + drift * h
        return y


def tableau_step(tableau: Tableau, f: Any, t: Any, y: Floats, h: Any) -> Floats:
    """Implicit stages are found by iteration, so for those the step must be small."""
    k = np.zeros((len(tableau.b), *y.shape))
    for _ in range(ITERATIONS if tableau.implicit else 1):
        for i, (row, c) in enumerate(zip(tableau.a, tableau.c, strict=True)):
            k[i] = f(t + c * h, y + h * np.tensordot(row, k, 1))
    return y + h * np.tensordot(tableau.b, k, 1)


def essential(tableau: Tableau) -> Tableau:
    """Without the stages that have no effect on the result, such as an error estimate's."""
    live = tableau.b != 0
    for i in reversed(range(len(live))):
        live |= live[i] & (tableau.a[i] != 0)
    a, b, c = tableau.a[live][:, live], tableau.b[live], tableau.c[live]
    return Tableau(a.tolist(), b.tolist(), c.tolist()) if live.any() else tableau


def _built_in(name: str, title: str, remark: str = "") -> Known:
    rule, order = METHODS[name].rule, METHODS[name].order
    assert order and isinstance(rule, Tableau | Splitting)
    explicit = isinstance(rule, Tableau) and not rule.implicit
    return Known(f"{title} ({name})", order, essential(rule) if explicit else rule, remark)  # type: ignore[arg-type]


_NOT_FORWARD = (
    "That is not forward Euler, though both have order 1: it {}. For forward Euler, work out every "
    "derivative from the old state before you change any part of it."
)
_R = sqrt(2)
_FEHLBERG = [
    [],
    [1 / 4],
    [3 / 32, 9 / 32],
    [1932 / 2197, -7200 / 2197, 7296 / 2197],
    [439 / 216, -8, 3680 / 513, -845 / 4104],
    [-8 / 27, 2, -3544 / 2565, 1859 / 4104, -11 / 40],
]
_CASH_KARP = [
    [],
    [1 / 5],
    [3 / 40, 9 / 40],
    [3 / 10, -9 / 10, 6 / 5],
    [-11 / 54, 5 / 2, -70 / 27, 35 / 27],
    [1631 / 55296, 175 / 512, 575 / 13824, 44275 / 110592, 253 / 4096],
]

# fmt: off
KNOWN = [
    _built_in("euler", "forward Euler"),
    _built_in("midpoint", "the explicit midpoint rule"),
    _built_in("heun", "Heun's method"),
    Known("Ralston's second-order method", 2, Tableau([[], [2 / 3]], [1 / 4, 3 / 4])),
    Known("Kutta's third-order method", 3, Tableau([[], [1 / 2], [-1, 2]], [1 / 6, 2 / 3, 1 / 6])),
    Known("Heun's third-order method", 3, Tableau([[], [1 / 3], [0, 2 / 3]], [1 / 4, 0, 3 / 4])),
    _built_in("ssprk3", "Shu and Osher's method"),
    _built_in("bs3", "Bogacki and Shampine's method"),
    _built_in("rk4", "the classical Runge–Kutta method"),
    Known("Kutta's 3/8 rule", 4,
          Tableau([[], [1 / 3], [-1 / 3, 1], [1, -1, 1]], [1 / 8, 3 / 8, 3 / 8, 1 / 8])),
    Known("Gill's method", 4,
          Tableau([[], [1 / 2], [(_R - 1) / 2, 1 - _R / 2], [0, -_R / 2, 1 + _R / 2]],
                  [1 / 6, (2 - _R) / 6, (2 + _R) / 6, 1 / 6])),
    Known("Fehlberg's fourth-order method", 4,
          Tableau(_FEHLBERG[:5], [25 / 216, 0, 1408 / 2565, 2197 / 4104, -1 / 5])),
    Known("Fehlberg's fifth-order method", 5,
          Tableau(_FEHLBERG, [16 / 135, 0, 6656 / 12825, 28561 / 56430, -9 / 50, 2 / 55])),
    Known("Cash and Karp's method", 5,
          Tableau(_CASH_KARP, [37 / 378, 0, 250 / 621, 125 / 594, 0, 512 / 1771])),
    _built_in("dopri5", "Dormand and Prince's fifth-order method"),
    _built_in("tsit5", "Tsitouras's method"),
    _built_in("dop853", "Dormand and Prince's eighth-order method"),
    _built_in("backward-euler", "backward Euler"),
    _built_in("trapezoid", "the trapezoid rule"),
    _built_in("implicit-midpoint", "the implicit midpoint rule"),
    _built_in("gauss4", "the two-stage Gauss method"),
    _built_in("symplectic-euler", "semi-implicit Euler",
              _NOT_FORWARD.format("updates the velocity, then moves with the new velocity")),
    Known("semi-implicit Euler, position first", 1, Splitting([0, 1], [1, 0]),
          _NOT_FORWARD.format("moves the position, then takes the force at the new position")),
    _built_in("verlet", "velocity Verlet"),
    Known("position Verlet", 2, Splitting([0, 1], [1 / 2, 1 / 2])),
    _built_in("yoshida4", "Yoshida's fourth-order method"),
]
# fmt: on
