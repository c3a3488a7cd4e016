"""The problems that a stepper is tried on. Each has an exact solution and exposes its own faults.

They are plain Python, so that checking a stepper compiles nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import cos, cosh, exp, sin, sqrt, tanh

from testbench.base.arrays import Floats

SPAN = 0.25, 3.25
"""It does not start at 0, where a stepper that loses t would get away with it."""


@dataclass(frozen=True)
class Problem:
    name: str
    equations: str
    slope: Callable[..., Sequence[Any]]
    solution: Callable[[Any], Sequence[Any]]
    forced: bool = False
    nonlinear: bool = False
    damped: bool = False

    def f(self, t: float, y: Any) -> Floats:
        try:
            return np.array(self.slope(float(t), *np.ravel(y)), float)
        except TypeError:
            raise TypeError("f takes the time, and then the whole of y") from None

    def exact(self, t: Any) -> Floats:
        return np.array(self.solution(t), float)


def _spiral(t: Any) -> list[Any]:
    radius = 1 / sqrt(1 + 3 * exp(-2 * t))
    return [radius * cos(2 * t), radius * sin(2 * t)]


_DAMPED = Problem(
    "autonomous",
    "x' = v, v' = −4.25x − v",
    lambda t, x, v: [v, -4.25 * x - v],
    lambda t: [exp(-t / 2) * cos(2 * t), -exp(-t / 2) * (cos(2 * t) / 2 + 2 * sin(2 * t))],
    damped=True,
)

GENERAL = [
    _DAMPED,
    Problem(
        "forced",
        "y' = −y + cos 3t − 3 sin 3t",
        lambda t, y: [-y + cos(3 * t) - 3 * sin(3 * t)],
        lambda t: [cos(3 * t) + exp(-t)],
        forced=True,
    ),
    Problem(
        "nonlinear",
        "y' = 2y(1 − y)",
        lambda t, y: [2 * y * (1 - y)],
        lambda t: [1 / (1 + 20 * exp(-2 * t))],
        nonlinear=True,
    ),
    Problem(
        "coupled",
        "x' = x(1 − x² − y²) − 2y, y' = y(1 − x² − y²) + 2x",
        lambda t, x, y: [x * (1 - x * x - y * y) - 2 * y, y * (1 - x * x - y * y) + 2 * x],
        _spiral,
        nonlinear=True,
    ),
    Problem(
        "coupled-forced",
        "x' = yz − sin t cos t / 2, y' = −xz + sin² t / 2, z' = (xy + (1 − x) cos t) / 2",
        lambda t, x, y, z: [
            y * z - sin(t) * cos(t) / 2,
            -x * z + sin(t) ** 2 / 2,
            (x * y + (1 - x) * cos(t)) / 2,
        ],
        lambda t: [sin(t), cos(t), 1 + sin(t) / 2],
        forced=True,
        nonlinear=True,
    ),
]

MECHANICAL = [
    Problem(
        "spring",
        "x' = v, v' = −4x",
        lambda t, x, v: [v, -4 * x],
        lambda t: [cos(2 * t), -2 * sin(2 * t)],
    ),
    Problem(
        "forced",
        "x' = v, v' = −x − 8 cos 3t",
        lambda t, x, v: [v, -x - 8 * cos(3 * t)],
        lambda t: [cos(3 * t) + sin(t), cos(t) - 3 * sin(3 * t)],
        forced=True,
    ),
    Problem(
        "nonlinear",
        "x' = v, v' = x − 2x³",
        lambda t, x, v: [v, x - 2 * x**3],
        lambda t: [1 / cosh(t - 2), -tanh(t - 2) / cosh(t - 2)],
        nonlinear=True,
    ),
    Problem("damped", _DAMPED.equations, _DAMPED.slope, _DAMPED.solution, damped=True),
]
"""For a stepper that takes y to be a position and its velocity."""
