"""These are the implicit Runge–Kutta and Rosenbrock methods that a user's solver is likely to be.

The tests check each against its order conditions.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import cos, pi, sqrt

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.known import KNOWN_METHODS, KnownMethod
from testbench.methods.rules import Rows, Tableau, padded


@dataclass(frozen=True)
class Family:
    """The formulas that give a known tableau from one number, which is easily mistyped."""

    symbol: str
    value: float
    tableau: Callable[[float], Tableau]


@dataclass(frozen=True, eq=False)
class KnownRosenbrock:
    """The method y + Σ b[i]·k[i], where k[i] = h·f(y + Σ α[i, j]·k[j]) + h·J·Σ Γ[i, j]·k[j]."""

    title: str
    order: int
    alpha: Floats
    gamma: Floats
    b: Floats
    published_scale: float | None = None
    """If the method is published in the variables u = Γ·k / scale, this is that scale."""


def from_transformed(
    a: Floats, c: Floats, m: Floats, gamma: float
) -> tuple[Floats, Floats, Floats]:
    """Return α, Γ and b of (I/(γh) − J)·u[i] = f(y + Σ a[i, j]·u[j]) + Σ c[i, j]·u[j]/h.

    That form, whose result is y + Σ m[i]·u[i], needs no product of J with a vector.
    """
    matrix = np.linalg.inv(np.eye(len(m)) / gamma - c).astype(float)
    return a @ matrix, matrix, m @ matrix


def _transformed(
    title: str, order: int, gamma: float, a: Rows, c: Rows, m: Sequence[float], scale: float = 1
) -> KnownRosenbrock:
    shares, couplings = (padded([[], *rows], len(m)) / scale for rows in (a, c))
    standard = from_transformed(shares, couplings, np.divide(m, scale), gamma)
    return KnownRosenbrock(title, order, *standard, published_scale=scale)


def _standard(
    title: str, order: int, gamma: float, alpha: Rows, lower: Rows, b: Sequence[float]
) -> KnownRosenbrock:
    shares, couplings = (padded([[], *rows], len(b)) for rows in (alpha, lower))
    return KnownRosenbrock(title, order, shares, couplings + gamma * np.eye(len(b)), np.array(b))


def _ros2(title: str, gamma: float) -> KnownRosenbrock:
    return _transformed(title, 2, gamma, [[1]], [[-2]], [3 / 2, 1 / 2], scale=gamma)


def _stiffly_accurate(*rows: Sequence[float]) -> Tableau:
    """Return the tableau whose result is its last stage."""
    return Tableau(rows, rows[-1])


def _theta_method(theta: float) -> Tableau:
    return _stiffly_accurate([0], [1 - theta, theta])


def _alexander2(gamma: float) -> Tableau:
    return _stiffly_accurate([gamma], [1 - gamma, gamma])


def _alexander3(gamma: float) -> Tableau:
    weights = [-1.5 * gamma**2 + 4 * gamma - 0.25, 1.5 * gamma**2 - 5 * gamma + 1.25, gamma]
    return _stiffly_accurate([gamma], [(1 - gamma) / 2, gamma], weights)


def _crouzeix3(gamma: float) -> Tableau:
    return Tableau([[gamma], [1 - 2 * gamma, gamma]], [1 / 2, 1 / 2])


def _crouzeix4(gamma: float) -> Tableau:
    delta = 1 / (6 * (2 * gamma - 1) ** 2)
    rows = [[gamma], [1 / 2 - gamma, gamma], [2 * gamma, 1 - 4 * gamma, gamma]]
    return Tableau(rows, [delta, 1 - 2 * delta, delta])


def _gauss4(offset: float) -> Tableau:
    return Tableau([[1 / 4, 1 / 4 - offset], [1 / 4 + offset, 1 / 4]], [1 / 2, 1 / 2])


_LOW_GAMMA = 1 - sqrt(2) / 2
_ALEXANDER_GAMMA = 0.43586652150845900
_CROUZEIX_GAMMA = 1 / 2 + sqrt(3) / 6
_SQRT6 = sqrt(6)
_SQRT15 = sqrt(15)
_WITH_FAMILY = [
    ("Alexander's two-stage SDIRK method", 2, Family("γ", _LOW_GAMMA, _alexander2)),
    ("Alexander's three-stage SDIRK method", 3, Family("γ", _ALEXANDER_GAMMA, _alexander3)),
    ("Crouzeix's two-stage SDIRK method", 3, Family("γ", _CROUZEIX_GAMMA, _crouzeix3)),
    (
        "Crouzeix's three-stage SDIRK method",
        4,
        Family("γ", 1 / 2 + cos(pi / 18) / sqrt(3), _crouzeix4),
    ),
]
_BUILT_IN = [
    known for known in KNOWN_METHODS if isinstance(known.rule, Tableau) and known.rule.implicit
]
_BUILT_IN_FAMILIES = {
    "trapezoid": Family("θ", 1 / 2, _theta_method),
    "gauss4": Family("√3/6", sqrt(3) / 6, _gauss4),
}

FAMILIES = {title: family for title, _, family in _WITH_FAMILY} | {
    known.title: _BUILT_IN_FAMILIES[known.name]
    for known in _BUILT_IN
    if known.name in _BUILT_IN_FAMILIES
}
"""These are the families of known tableaus, by the methods' titles."""

# fmt: off
KNOWN_IMPLICIT = [
    *_BUILT_IN,
    *(KnownMethod(title, order, family.tableau(family.value))
      for title, order, family in _WITH_FAMILY),
    KnownMethod("TR-BDF2", 2, _stiffly_accurate(
        [0], [_LOW_GAMMA, _LOW_GAMMA], [sqrt(2) / 4, sqrt(2) / 4, _LOW_GAMMA])),
    KnownMethod("Pareschi and Russo's two-stage SDIRK method", 2, _crouzeix3(_LOW_GAMMA)),
    KnownMethod("Qin and Zhang's method", 2, _crouzeix3(1 / 4)),
    KnownMethod("the two-stage Lobatto IIIC method", 2,
                _stiffly_accurate([1 / 2, -1 / 2], [1 / 2, 1 / 2])),
    KnownMethod("the two-stage Radau IA method", 3,
                Tableau([[1 / 4, -1 / 4], [1 / 4, 5 / 12]], [1 / 4, 3 / 4])),
    KnownMethod("the four-stage DIRK method of order 3", 3, _stiffly_accurate(
        [1 / 2], [1 / 6, 1 / 2], [-1 / 2, 1 / 2, 1 / 2], [3 / 2, -3 / 2, 1 / 2, 1 / 2])),
    KnownMethod("Kværnø's four-stage ESDIRK method", 3, _stiffly_accurate(
        [0], [_ALEXANDER_GAMMA, _ALEXANDER_GAMMA],
        [0.490563388421781, 0.073570090069760, _ALEXANDER_GAMMA],
        [0.308809969976747, 1.490563388421781, -1.235239879906987, _ALEXANDER_GAMMA])),
    KnownMethod("Kennedy and Carpenter's four-stage ESDIRK method", 3, _stiffly_accurate(
        [0], [_ALEXANDER_GAMMA, _ALEXANDER_GAMMA],
        [2746238789719 / 10658868560708, -640167445237 / 6845629431997, _ALEXANDER_GAMMA],
        [1471266399579 / 7840856788654, -4482444167858 / 7529755066697,
         11266239266428 / 11593286722821, _ALEXANDER_GAMMA])),
    KnownMethod("the three-stage Lobatto IIIA method", 4,
                _stiffly_accurate([0], [5 / 24, 1 / 3, -1 / 24], [1 / 6, 2 / 3, 1 / 6])),
    KnownMethod("the three-stage Lobatto IIIB method", 4,
                Tableau([[1 / 6, -1 / 6], [1 / 6, 1 / 3], [1 / 6, 5 / 6]], [1 / 6, 2 / 3, 1 / 6])),
    KnownMethod("the three-stage Lobatto IIIC method", 4, _stiffly_accurate(
        [1 / 6, -1 / 3, 1 / 6], [1 / 6, 5 / 12, -1 / 12], [1 / 6, 2 / 3, 1 / 6])),
    KnownMethod("Hairer and Wanner's five-stage SDIRK method", 4, _stiffly_accurate(
        [1 / 4], [1 / 2, 1 / 4], [17 / 50, -1 / 25, 1 / 4],
        [371 / 1360, -137 / 2720, 15 / 544, 1 / 4],
        [25 / 24, -49 / 48, 125 / 16, -85 / 12, 1 / 4])),
    KnownMethod("the three-stage Radau IA method", 5, Tableau(
        [[1 / 9, (-1 - _SQRT6) / 18, (-1 + _SQRT6) / 18],
         [1 / 9, (88 + 7 * _SQRT6) / 360, (88 - 43 * _SQRT6) / 360],
         [1 / 9, (88 + 43 * _SQRT6) / 360, (88 - 7 * _SQRT6) / 360]],
        [1 / 9, (16 + _SQRT6) / 36, (16 - _SQRT6) / 36])),
    KnownMethod("the three-stage Gauss method", 6, Tableau(
        [[5 / 36, 2 / 9 - _SQRT15 / 15, 5 / 36 - _SQRT15 / 30],
         [5 / 36 + _SQRT15 / 24, 2 / 9, 5 / 36 - _SQRT15 / 24],
         [5 / 36 + _SQRT15 / 30, 2 / 9 + _SQRT15 / 15, 5 / 36]],
        [5 / 18, 4 / 9, 5 / 18])),
]
"""These are the implicit Runge–Kutta methods."""

_RODAS4_LAST_ROW = [1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950]
KNOWN_ROSENBROCK = [
    _standard("the linearly implicit Euler method", 1, 1, [], [], [1]),
    _standard("the linearly implicit midpoint rule", 2, 1 / 2, [], [], [1]),
    _ros2("ROS2", 1 + sqrt(2) / 2),
    _ros2("ROS2 with γ = 1 − √2/2", _LOW_GAMMA),
    _standard("Shampine and Reichelt's Rosenbrock method (ode23s)", 2, _LOW_GAMMA,
              [[1 / 2]], [[-_LOW_GAMMA]], [0, 1]),
    _transformed("ROS3P", 3, _CROUZEIX_GAMMA, [[3 - sqrt(3)], [3 - sqrt(3)]],
                 [[6 * sqrt(3) - 12], [-2 * sqrt(3), -sqrt(3)]],
                 [2, 1 / sqrt(3), 1 - 1 / sqrt(3)]),
    _transformed("ROS3", 3, _ALEXANDER_GAMMA, [[1], [1]],
                 [[-1.0156171083877702], [4.0759956452537700, 9.2076794298330791]],
                 [1, 6.1697947043828246, -0.42772256543218573]),
    _transformed("RODAS3", 3, 1 / 2, [[0], [2], [2, 0, 1]], [[4], [1, -1], [1, -1, -8 / 3]],
                 [2, 0, 1, 1]),
    _standard("ROS34PW2", 3, _ALEXANDER_GAMMA,
              [[0.87173304301691801], [0.84457060015369423, -0.11299064236484185], [0, 0, 1]],
              [[-0.87173304301691801], [-0.90338057013044082, 0.054180672388095326],
               [0.24212380706095346, -1.2232505839045147, 0.54526025533510214]],
              [0.24212380706095346, -1.2232505839045147, 1.5452602553351020, _ALEXANDER_GAMMA]),
    _transformed("Shampine's fourth-order Rosenbrock method", 4, 1 / 2,
                 [[2], [48 / 25, 6 / 25], [48 / 25, 6 / 25]],
                 [[-8], [372 / 25, 12 / 5], [-112 / 125, -54 / 125, -2 / 5]],
                 [19 / 9, 1 / 2, 25 / 108, 125 / 108]),
    _transformed("Kaps and Rentrop's GRK4T", 4, 0.231,
                 [[2], [4.524708207373116, 4.163528788597648],
                  [4.524708207373116, 4.163528788597648]],
                 [[-5.071675338776316], [6.020152728650786, 0.1597506846727117],
                  [-1.856343618686113, -8.505380858179826, -2.084075136023187]],
                 [3.957503746640777, 4.624892388363313, 0.6174772638750108, 1.282612945269037]),
    _transformed("Hairer and Wanner's L-stable ROS4", 4, 0.57282,
                 [[2], [1.867943637803922, 0.2344449711399156],
                  [1.867943637803922, 0.2344449711399156]],
                 [[-7.137615036412310], [2.580708087951457, 0.6515950076447975],
                  [-2.137148994382534, -0.3214669691237626, -0.6949742501781779]],
                 [2.255570073418735, 0.2870493262186792, 0.4353179431840180, 1.093502252409163]),
    _transformed("RODAS4", 4, 1 / 4,
                 [[1.544], [0.9466785280815826, 0.2557011698983284],
                  [3.314825187068521, 2.896124015972201, 0.9986419139977817],
                  _RODAS4_LAST_ROW, [*_RODAS4_LAST_ROW, 1]],
                 [[-5.6688], [-2.430093356833875, -0.2063599157091915],
                  [-0.1073529058151375, -9.594562251023355, -20.47028614809616],
                  [7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160],
                  [8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136,
                   -6.058818238834054]],
                 [*_RODAS4_LAST_ROW, 1, 1]),
]
"""These are the Rosenbrock methods."""
# fmt: on
