"""These are the methods that a user's solver is likely to be, with steps in plain Python.

A state may have a second axis, to take a step from many points at once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods import tableaus
from testbench.methods.catalogue import METHODS
from testbench.methods.dop853 import DOP853
from testbench.methods.multistep import (
    ADAMS_BASHFORTH,
    ADAMS_MOULTON,
    BDF,
    FORMULAS,
    HAMMING,
    MAX_FIXED_POINT_ITERATIONS,
    MILNE,
    SIMPSON,
    Formula,
    MultistepScheme,
    iteration_has_stopped,
)
from testbench.methods.rules import RightHandSide, Rows, Splitting, Tableau, Times
from testbench.sentences import methods as method_sentences


@dataclass(frozen=True)
class KnownMethod:
    """A method from the literature, with which a user's solver can be compared."""

    title: str
    order: int
    rule: Tableau | Splitting | MultistepScheme
    remark: str = ""
    """Advice for someone who wrote this method but meant to write another."""
    name: str | None = None
    """The name of the same method in the catalogue, if it is built in."""

    def step(
        self, f: RightHandSide, t: Times, y: Floats, h: Times, velocity_of: Mapping[int, int]
    ) -> Floats:
        """Return the state after one step. For a multistep method, see `MultistepScheme`."""
        if isinstance(self.rule, Tableau):
            return tableau_step(self.rule, f, t, y, h)
        assert isinstance(self.rule, Splitting)
        y = y.copy()
        positions = list(velocity_of)
        kicked = [i for i in range(len(y)) if i not in velocity_of]
        for kick, drift in zip(self.rule.kicks, self.rule.drifts, strict=True):
            y[kicked] += kick * h * f(t, y)[kicked]
            y[positions] += drift * h * f(t, y)[positions]
            t = t + drift * h
        return y


def tableau_step(tableau: Tableau, f: RightHandSide, t: Times, y: Floats, h: Times) -> Floats:
    """Return the state after one Runge–Kutta step.

    Implicit stages are found by fixed-point iteration, so for those the step must be small.
    """
    k = np.zeros((len(tableau.b), *y.shape))
    for _ in range(MAX_FIXED_POINT_ITERATIONS if tableau.implicit else 1):
        previous = k.copy()
        for i, (row, c) in enumerate(zip(tableau.a, tableau.c, strict=True)):
            k[i] = f(t + c * h, y + h * np.tensordot(row, k, 1))
        if tableau.implicit and iteration_has_stopped(previous, k):
            break
    return y + h * np.tensordot(tableau.b, k, 1)


def used_stages(tableau: Tableau, with_estimate: bool = False) -> np.ndarray:
    """Return which stages of an explicit tableau affect its result, or also its error estimate."""
    used = tableau.b != 0
    if with_estimate:
        used |= np.reshape(tableau.errors, (-1, len(used))).any(axis=0)
    for i in reversed(range(len(used))):
        if used[i]:
            used |= tableau.a[i] != 0
    return used


def drop_unused_stages(tableau: Tableau, with_estimate: bool = False) -> Tableau:
    """Return an explicit tableau without the stages that have no effect on its result.

    Stages that serve only the error estimate are dropped too, unless `with_estimate` is true.
    """
    errors = np.array(tableau.errors if with_estimate else []).reshape(-1, len(tableau.b))
    used = used_stages(tableau, with_estimate)
    if not used.any():
        return tableau
    return Tableau(
        rows=tableau.a[used][:, used].tolist(),
        weights=tableau.b[used].tolist(),
        times=tableau.c[used].tolist(),
        errors=errors[:, used].tolist(),
    )


EIGHTH_ORDER = drop_unused_stages(DOP853)
"""This method stands in for the true solution over a short interval."""


def _built_in(name: str, title: str, remark: str = "") -> KnownMethod:
    """Return a one-step method of the catalogue, without any stages that a fixed step skips."""
    method = METHODS[name]
    rule = method.rule
    assert method.order and isinstance(rule, Tableau | Splitting)
    if isinstance(rule, Tableau) and not rule.implicit:
        rule = drop_unused_stages(rule)
    return KnownMethod(f"{title} ({name})", method.order, rule, remark, name)


def _drift_first_variant(name: str, title: str) -> KnownMethod:
    """Return a symmetric splitting with its kicks and drifts exchanged, which keeps its order."""
    method = METHODS[name]
    assert method.order and isinstance(method.rule, Splitting)
    exchanged = Splitting(kicks=[0, *method.rule.drifts[:-1]], drifts=method.rule.kicks)
    return KnownMethod(title, method.order, exchanged)


def _embedded_pair(
    title: str, order: int, rows: Rows, weights: Sequence[float], embedded: Sequence[float]
) -> KnownMethod:
    """Return a pair that advances with `weights`, and estimates its error against `embedded`."""
    error_weights = np.subtract(embedded, weights).tolist()
    return KnownMethod(title, order, Tableau(rows, weights, errors=[error_weights]))


_BUILT_IN_MULTISTEP = {
    "ab2": (ADAMS_BASHFORTH[2],),
    "abm4": (ADAMS_BASHFORTH[4], ADAMS_MOULTON[4]),
    "bdf2": (BDF[2],),
}


def _multistep(title: str, *formulas: Formula) -> KnownMethod:
    """Return a multistep method, with its name in the catalogue if it has one."""
    rule = MultistepScheme(formulas)
    for name, built_in in _BUILT_IN_MULTISTEP.items():
        if built_in == formulas:
            return KnownMethod(f"{title} ({name})", rule.order(), rule, name=name)
    return KnownMethod(title, rule.order(), rule)


_SQRT2 = sqrt(2)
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
# The constants of PEFRL are from Omelyan, Mryglod and Folk, Comput. Phys. Commun. 146 (2002) 188.
_XI = 0.1786178958448091
_LAMBDA = -0.2123418310626054
_CHI = -0.06626458266981849

# fmt: off
KNOWN_METHODS = [
    _built_in("euler", "forward Euler"),
    _built_in("midpoint", "the explicit midpoint rule"),
    _built_in("heun", "Heun's method"),
    KnownMethod("Ralston's second-order method", 2, Tableau([[], [2 / 3]], [1 / 4, 3 / 4])),
    KnownMethod("Ralston's second-order method with a stage at 3/4", 2,
          Tableau([[], [3 / 4]], [1 / 3, 2 / 3])),
    KnownMethod(
        "Kutta's third-order method", 3, Tableau([[], [1 / 2], [-1, 2]], [1 / 6, 2 / 3, 1 / 6])
    ),
    KnownMethod(
        "Heun's third-order method", 3, Tableau([[], [1 / 3], [0, 2 / 3]], [1 / 4, 0, 3 / 4])
    ),
    KnownMethod("Nyström's third-order method", 3,
          Tableau([[], [2 / 3], [0, 2 / 3]], [1 / 4, 3 / 8, 3 / 8])),
    KnownMethod("Wray's method", 3, Tableau([[], [8 / 15], [1 / 4, 5 / 12]], [1 / 4, 0, 3 / 4])),
    _built_in("ssprk3", "Shu and Osher's method"),
    _built_in("bs3", "Ralston's third-order method, which Bogacki and Shampine's pair uses"),
    _built_in("rk4", "the classical Runge–Kutta method"),
    KnownMethod("Kutta's 3/8 rule", 4,
          Tableau([[], [1 / 3], [-1 / 3, 1], [1, -1, 1]], [1 / 8, 3 / 8, 3 / 8, 1 / 8])),
    KnownMethod("Gill's method", 4,
          Tableau([[], [1 / 2], [(_SQRT2 - 1) / 2, 1 - _SQRT2 / 2],
                   [0, -_SQRT2 / 2, 1 + _SQRT2 / 2]],
                  [1 / 6, (2 - _SQRT2) / 6, (2 + _SQRT2) / 6, 1 / 6])),
    KnownMethod("Fehlberg's fourth-order method", 4,
          Tableau(_FEHLBERG[:5], _FEHLBERG4[:5])),
    KnownMethod("Fehlberg's fifth-order method", 5, Tableau(_FEHLBERG, _FEHLBERG5)),
    KnownMethod("Cash and Karp's method", 5, Tableau(_CASH_KARP, _CASH_KARP5)),
    KnownMethod("Cash and Karp's fourth-order method", 4, Tableau(_CASH_KARP, _CASH_KARP4)),
    KnownMethod("Merson's method", 4, Tableau(_MERSON, _MERSON4)),
    KnownMethod("Butcher's fifth-order method", 5,
          Tableau([[], [1 / 4], [1 / 8, 1 / 8], [0, -1 / 2, 1], [3 / 16, 0, 0, 9 / 16],
                   [-3 / 7, 2 / 7, 12 / 7, -12 / 7, 8 / 7]],
                  [7 / 90, 0, 32 / 90, 12 / 90, 32 / 90, 7 / 90])),
    KnownMethod("Nyström's fifth-order method", 5,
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
    KnownMethod("the two-stage Radau IIA method", 3, tableaus.RADAU3),
    _built_in("radau5", "the three-stage Radau IIA method"),
    _built_in("symplectic-euler", "semi-implicit Euler",
              method_sentences.not_forward_euler(velocity_first=True)),
    KnownMethod("semi-implicit Euler, position first", 1, Splitting([0, 1], [1, 0]),
          method_sentences.not_forward_euler(velocity_first=False)),
    _built_in("verlet", "velocity Verlet"),
    _drift_first_variant("verlet", "position Verlet"),
    KnownMethod(
        "Ruth's third-order method", 3, Splitting([7 / 24, 3 / 4, -1 / 24], [2 / 3, -2 / 3, 1])
    ),
    KnownMethod("Ruth's third-order method, reversed", 3,
          Splitting([0, -1 / 24, 3 / 4, 7 / 24], [1, -2 / 3, 2 / 3, 0])),
    KnownMethod("Ruth's third-order method, reversed and kicking first", 3,
          Splitting([1, -2 / 3, 2 / 3], [-1 / 24, 3 / 4, 7 / 24])),
    _built_in("yoshida4", "Yoshida's fourth-order method"),
    _drift_first_variant("yoshida4", "Forest and Ruth's method, or Yoshida's drifting first"),
    KnownMethod("Omelyan, Mryglod and Folk's PEFRL", 4,
          Splitting([0, 1 / 2 - _LAMBDA, _LAMBDA, _LAMBDA, 1 / 2 - _LAMBDA],
                    [_XI, _CHI, 1 - 2 * (_CHI + _XI), _CHI, _XI])),
    _built_in("yoshida6", "Yoshida's sixth-order method"),
    _drift_first_variant("yoshida6", "Yoshida's sixth-order method, drifting first"),
]
"""These are the one-step methods with a fixed step."""

KNOWN_PAIRS = [
    _embedded_pair("Heun and Euler's pair", 2, [[], [1]], [1 / 2, 1 / 2], [1, 0]),
    _embedded_pair("the midpoint rule with Euler", 2, [[], [1 / 2]], [0, 1], [1, 0]),
    KnownMethod("Bogacki and Shampine's pair", 3, tableaus.BS3),
    _embedded_pair("Merson's pair", 4, _MERSON, _MERSON4, [1 / 10, 0, 3 / 10, 2 / 5, 1 / 5]),
    _embedded_pair("Fehlberg's pair", 4, _FEHLBERG, _FEHLBERG4, _FEHLBERG5),
    _embedded_pair("Fehlberg's pair", 5, _FEHLBERG, _FEHLBERG5, _FEHLBERG4),
    _embedded_pair("Cash and Karp's pair", 4, _CASH_KARP, _CASH_KARP4, _CASH_KARP5),
    _embedded_pair("Cash and Karp's pair", 5, _CASH_KARP, _CASH_KARP5, _CASH_KARP4),
    KnownMethod("Dormand and Prince's pair", 5, tableaus.DOPRI5),
    KnownMethod("Tsitouras's pair", 5, tableaus.TSIT5),
]
"""These are the embedded pairs. A pair that may advance with either order is listed twice."""

KNOWN_MULTISTEP = [
    *(_multistep(title, formula) for title, formula in FORMULAS.items() if formula.steps > 1),
    *(_multistep(f"Adams–Bashforth–Moulton of order {p}", ADAMS_BASHFORTH[p], ADAMS_MOULTON[p])
      for p in range(2, 7)),
    *(_multistep(f"Adams–Bashforth–Moulton of order {p}, with {p - 1} steps",
                 ADAMS_BASHFORTH[p - 1], ADAMS_MOULTON[p]) for p in range(3, 7)),
    _multistep("Milne's predictor and corrector", MILNE, SIMPSON),
    _multistep("Hamming's predictor and corrector", MILNE, HAMMING),
]
"""These are the multistep methods: single formulas, and predictors with their correctors."""
# fmt: on
