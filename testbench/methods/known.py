"""The methods that a user's solver is likely to be, each as a plain function.

A state may have a second axis, to take a step from many points at once.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods import tableaus
from testbench.methods.catalogue import METHODS
from testbench.methods.dop853 import DOP853
from testbench.methods.multistep import (
    BACKWARD,
    BASHFORTH,
    FORMULAS,
    HAMMING,
    MILNE,
    MOST_ITERATIONS,
    MOULTON,
    SIMPSON,
    Formula,
    Formulas,
    settled,
)
from testbench.methods.rules import Rows, Splitting, Tableau


@dataclass(frozen=True)
class Known:
    title: str
    order: int
    rule: Tableau | Splitting | Formulas
    remark: str = ""
    """What someone who meant to write another method needs to hear."""
    name: str | None = None
    """Of the built-in method that it is."""

    def step(self, f: Any, t: Any, y: Floats, h: Any, velocity_of: Mapping[int, int]) -> Floats:
        if isinstance(self.rule, Tableau):
            return tableau_step(self.rule, f, t, y, h)
        assert isinstance(self.rule, Splitting)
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
    for _ in range(MOST_ITERATIONS if tableau.implicit else 1):
        before = k.copy()
        for i, (row, c) in enumerate(zip(tableau.a, tableau.c, strict=True)):
            k[i] = f(t + c * h, y + h * np.tensordot(row, k, 1))
        if tableau.implicit and settled(before, k):
            break
    return y + h * np.tensordot(tableau.b, k, 1)


def essential(tableau: Tableau, with_estimate: bool = False) -> Tableau:
    """Without the stages that have no effect on the result, such as an error estimate's."""
    errors = np.array(tableau.errors if with_estimate else []).reshape(-1, len(tableau.b))
    live = (tableau.b != 0) | errors.any(axis=0)
    for i in reversed(range(len(live))):
        live |= live[i] & (tableau.a[i] != 0)
    a, b, c = tableau.a[live][:, live], tableau.b[live], tableau.c[live]
    kept = Tableau(a.tolist(), b.tolist(), c.tolist(), errors[:, live].tolist())
    return kept if live.any() else tableau


EIGHTH_ORDER = essential(DOP853)
"""For following the true solution over a short way."""


def _built_in(name: str, title: str, remark: str = "") -> Known:
    rule, order = METHODS[name].rule, METHODS[name].order
    assert order and isinstance(rule, Tableau | Splitting)
    explicit = isinstance(rule, Tableau) and not rule.implicit
    return Known(f"{title} ({name})", order, essential(rule) if explicit else rule, remark, name)  # type: ignore[arg-type]


def _drifting_first(name: str, title: str) -> Known:
    """A symmetric splitting keeps its order when kicks and drifts change places."""
    rule, order = METHODS[name].rule, METHODS[name].order
    assert order and isinstance(rule, Splitting)
    return Known(title, order, Splitting([0, *rule.drifts[:-1]], rule.kicks))


def _pair(title: str, order: int, rows: Rows, weights: Any, embedded: Any) -> Known:
    return Known(
        title, order, Tableau(rows, weights, (), [np.subtract(embedded, weights).tolist()])
    )


def _multistep(title: str, *formulas: Formula) -> Known:
    built_in = {
        "ab2": (BASHFORTH[2],),
        "abm4": (BASHFORTH[4], MOULTON[4]),
        "bdf2": (BACKWARD[2],),
    }
    name, rule = next((x for x in built_in if built_in[x] == formulas), None), Formulas(formulas)
    return Known(title + f" ({name})" * bool(name), rule.order(), rule, name=name)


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
_FEHLBERG4 = [25 / 216, 0, 1408 / 2565, 2197 / 4104, -1 / 5, 0]
_FEHLBERG5 = [16 / 135, 0, 6656 / 12825, 28561 / 56430, -9 / 50, 2 / 55]
_CASH_KARP4 = [2825 / 27648, 0, 18575 / 48384, 13525 / 55296, 277 / 14336, 1 / 4]
_CASH_KARP5 = [37 / 378, 0, 250 / 621, 125 / 594, 0, 512 / 1771]
_MERSON = [[], [1 / 3], [1 / 6, 1 / 6], [1 / 8, 0, 3 / 8], [1 / 2, 0, -3 / 2, 2]]
_MERSON4 = [1 / 6, 0, 0, 2 / 3, 1 / 6]
# Omelyan, Mryglod and Folk, Comput. Phys. Commun. 146 (2002) 188.
_XI, _LAMBDA, _CHI = 0.1786178958448091, -0.2123418310626054, -0.06626458266981849

# fmt: off
KNOWN = [
    _built_in("euler", "forward Euler"),
    _built_in("midpoint", "the explicit midpoint rule"),
    _built_in("heun", "Heun's method"),
    Known("Ralston's second-order method", 2, Tableau([[], [2 / 3]], [1 / 4, 3 / 4])),
    Known("Ralston's second-order method with a stage at 3/4", 2,
          Tableau([[], [3 / 4]], [1 / 3, 2 / 3])),
    Known("Kutta's third-order method", 3, Tableau([[], [1 / 2], [-1, 2]], [1 / 6, 2 / 3, 1 / 6])),
    Known("Heun's third-order method", 3, Tableau([[], [1 / 3], [0, 2 / 3]], [1 / 4, 0, 3 / 4])),
    Known("Nyström's third-order method", 3,
          Tableau([[], [2 / 3], [0, 2 / 3]], [1 / 4, 3 / 8, 3 / 8])),
    Known("Wray's method", 3, Tableau([[], [8 / 15], [1 / 4, 5 / 12]], [1 / 4, 0, 3 / 4])),
    _built_in("ssprk3", "Shu and Osher's method"),
    _built_in("bs3", "Bogacki and Shampine's method"),
    _built_in("rk4", "the classical Runge–Kutta method"),
    Known("Kutta's 3/8 rule", 4,
          Tableau([[], [1 / 3], [-1 / 3, 1], [1, -1, 1]], [1 / 8, 3 / 8, 3 / 8, 1 / 8])),
    Known("Gill's method", 4,
          Tableau([[], [1 / 2], [(_R - 1) / 2, 1 - _R / 2], [0, -_R / 2, 1 + _R / 2]],
                  [1 / 6, (2 - _R) / 6, (2 + _R) / 6, 1 / 6])),
    Known("Fehlberg's fourth-order method", 4,
          Tableau(_FEHLBERG[:5], _FEHLBERG4[:5])),
    Known("Fehlberg's fifth-order method", 5, Tableau(_FEHLBERG, _FEHLBERG5)),
    Known("Cash and Karp's method", 5, Tableau(_CASH_KARP, _CASH_KARP5)),
    Known("Cash and Karp's fourth-order method", 4, Tableau(_CASH_KARP, _CASH_KARP4)),
    Known("Merson's method", 4, Tableau(_MERSON, _MERSON4)),
    Known("Butcher's fifth-order method", 5,
          Tableau([[], [1 / 4], [1 / 8, 1 / 8], [0, -1 / 2, 1], [3 / 16, 0, 0, 9 / 16],
                   [-3 / 7, 2 / 7, 12 / 7, -12 / 7, 8 / 7]],
                  [7 / 90, 0, 32 / 90, 12 / 90, 32 / 90, 7 / 90])),
    Known("Nyström's fifth-order method", 5,
          Tableau([[], [1 / 3], [4 / 25, 6 / 25], [1 / 4, -3, 15 / 4],
                   [2 / 27, 10 / 9, -50 / 81, 8 / 81], [2 / 25, 12 / 25, 2 / 15, 8 / 75]],
                  [23 / 192, 0, 125 / 192, 0, -27 / 64, 125 / 192])),
    _built_in("dopri5", "Dormand and Prince's fifth-order method"),
    _built_in("tsit5", "Tsitouras's method"),
    _built_in("dop853", "Dormand and Prince's eighth-order method"),
    _built_in("backward-euler", "backward Euler"),
    _built_in("trapezoid", "the trapezoid rule"),
    _built_in("implicit-midpoint", "the implicit midpoint rule"),
    _built_in("gauss4", "the two-stage Gauss method"),
    Known("the two-stage Radau IIA method", 3, tableaus.RADAU3),
    _built_in("radau5", "the three-stage Radau IIA method"),
    _built_in("symplectic-euler", "semi-implicit Euler",
              _NOT_FORWARD.format("updates the velocity, then moves with the new velocity")),
    Known("semi-implicit Euler, position first", 1, Splitting([0, 1], [1, 0]),
          _NOT_FORWARD.format("moves the position, then takes the force at the new position")),
    _built_in("verlet", "velocity Verlet"),
    _drifting_first("verlet", "position Verlet"),
    Known("Ruth's third-order method", 3, Splitting([7 / 24, 3 / 4, -1 / 24], [2 / 3, -2 / 3, 1])),
    Known("Ruth's third-order method, reversed", 3,
          Splitting([0, -1 / 24, 3 / 4, 7 / 24], [1, -2 / 3, 2 / 3, 0])),
    Known("Ruth's third-order method, reversed and kicking first", 3,
          Splitting([1, -2 / 3, 2 / 3], [-1 / 24, 3 / 4, 7 / 24])),
    _built_in("yoshida4", "Yoshida's fourth-order method"),
    _drifting_first("yoshida4", "Forest and Ruth's method, or Yoshida's drifting first"),
    Known("Omelyan, Mryglod and Folk's PEFRL", 4,
          Splitting([0, 1 / 2 - _LAMBDA, _LAMBDA, _LAMBDA, 1 / 2 - _LAMBDA],
                    [_XI, _CHI, 1 - 2 * (_CHI + _XI), _CHI, _XI])),
    _built_in("yoshida6", "Yoshida's sixth-order method"),
    _drifting_first("yoshida6", "Yoshida's sixth-order method, drifting first"),
]

PAIRS = [
    _pair("Heun and Euler's pair", 2, [[], [1]], [1 / 2, 1 / 2], [1, 0]),
    _pair("the midpoint rule with Euler", 2, [[], [1 / 2]], [0, 1], [1, 0]),
    Known("Bogacki and Shampine's pair", 3, tableaus.BS3),
    _pair("Merson's pair", 4, _MERSON, _MERSON4, [1 / 10, 0, 3 / 10, 2 / 5, 1 / 5]),
    _pair("Fehlberg's pair", 4, _FEHLBERG, _FEHLBERG4, _FEHLBERG5),
    _pair("Fehlberg's pair", 5, _FEHLBERG, _FEHLBERG5, _FEHLBERG4),
    _pair("Cash and Karp's pair", 4, _CASH_KARP, _CASH_KARP4, _CASH_KARP5),
    _pair("Cash and Karp's pair", 5, _CASH_KARP, _CASH_KARP5, _CASH_KARP4),
    Known("Dormand and Prince's pair", 5, tableaus.DOPRI5),
    Known("Tsitouras's pair", 5, tableaus.TSIT5),
]

MULTISTEP = [
    *(_multistep(title, x) for title, x in FORMULAS.items() if x.steps > 1),
    *(_multistep(f"Adams–Bashforth–Moulton of order {p}", BASHFORTH[p], MOULTON[p])
      for p in range(2, 7)),
    *(_multistep(f"Adams–Bashforth–Moulton of order {p}, with {p - 1} steps",
                 BASHFORTH[p - 1], MOULTON[p]) for p in range(3, 7)),
    _multistep("Milne's predictor and corrector", MILNE, SIMPSON),
    _multistep("Hamming's predictor and corrector", MILNE, HAMMING),
]
# fmt: on
