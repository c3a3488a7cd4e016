"""These functions give the separation of two particles, and the kernel between them."""

import math
from collections.abc import Callable
from functools import cache
from types import FunctionType

import numpy as np

from testbench.base.jit import compiled, compiled_callee
from testbench.solvers.sph.compiled.layout import FASTMATH_FLAGS, Records

POLY6, CUBIC, QUINTIC, WENDLAND_C2, WENDLAND_C4 = range(5)
KERNEL = -1
"""In a loop under `for_each_kernel`, this is the code of the kernel that it is compiled for."""

inlined = compiled_callee(fastmath=FASTMATH_FLAGS, forceinline=True)


def for_each_kernel(loop: Callable[..., None]) -> Callable[[int], Callable[..., None]]:
    """Return a function that compiles `loop` with `KERNEL` fixed at a given kernel's code.

    If the choice were left to run time, the vector code would work out all five kernels for every
    pair and then pick one.
    """

    @cache
    def compile_for(kind: int) -> Callable[..., None]:
        copy = FunctionType(loop.__code__, loop.__globals__ | {"KERNEL": kind})
        copy.__qualname__ += f"_{kind}"  # which gives each its own file in the cache
        return compiled(fastmath=FASTMATH_FLAGS, loops="unrolled")(copy)

    return compile_for


@inlined
def kernel(kind: int, r2: float, support: float) -> tuple[float, float]:
    """Return W and F = (dW/dr)/r at the squared distance `r2`, so that ∇W = F·(x_a − x_b).

    The formulas and their sources are in `sph/kernels.py`.
    """
    per_area = 1 / (support * support)
    s2 = r2 * per_area
    if kind == POLY6:
        t = max(1 - s2, 0.0)
        w, f = 4 * t**3, -24 * t**2
    else:
        s = math.sqrt(s2)
        t = max(1 - s, 0.0)
        if kind == WENDLAND_C2:
            w, f = 7 * t**4 * (1 + 4 * s), -140 * t**3
        elif kind == WENDLAND_C4:
            w, f = t**6 * (9 + 54 * s + 105 * s2), -168 * t**5 * (1 + 5 * s)
        elif kind == CUBIC:
            inner = max(0.5 - s, 0.0)
            w = 80 / 7 * (t**3 - 4 * inner**3)
            f = -240 / 7 * (t**2 - 4 * inner**2) / max(s, 1e-8)
        else:
            middle, innermost = max(2 / 3 - s, 0.0), max(1 / 3 - s, 0.0)
            w = 15309 / 478 * (t**5 - 6 * middle**5 + 15 * innermost**5)
            f = -76545 / 478 * (t**4 - 6 * middle**4 + 15 * innermost**4) / max(s, 1e-8)
    return w * (per_area / math.pi), f * (per_area * per_area / math.pi)


@inlined
def nearest_image(dx: float, dy: float, const: Records) -> tuple[float, float]:
    """Return a separation, taken the short way round any periodic direction."""
    return _wrapped(dx, dy, const) if const.periodic else (dx, dy)


@inlined
def _wrapped(dx: float, dy: float, const: Records) -> tuple[float, float]:
    """Return the wrapped separation. Where there is no period, both it and its inverse are 0."""
    return (
        dx - const.period_x * np.rint(dx * const.per_period_x),
        dy - const.period_y * np.rint(dy * const.per_period_y),
    )


@inlined
def pair(
    kind: int, a: Records, b: Records, const: Records
) -> tuple[float, float, float, float, float]:
    """Return x_a − x_b, y_a − y_b, r², W and F."""
    dx, dy = nearest_image(a.x - b.x, a.y - b.y, const)
    r2 = dx * dx + dy * dy
    w, f = kernel(kind, r2, const.support)
    return dx, dy, r2, w, f


@inlined
def gravity(a: Records, const: Records) -> tuple[float, float]:
    """Return the body force's acceleration g − Ω²·x at the particle."""
    return const.gx - const.attraction * a.x, const.gy - const.attraction * a.y


@inlined
def ramp(value: float, low: float, high: float) -> float:
    """Return a smooth step, 10s³ − 15s⁴ + 6s⁵, from 0 at `low` to 1 at `high`.

    A jump or a kink would spoil the order in dt.
    """
    s = min(max((value - low) * (1 / (high - low)), 0.0), 1.0)
    return s**3 * (10 - 15 * s + 6 * s**2)


def tabulate(kind: int, r2: Records, support: float) -> tuple[Records, Records]:
    """Return `kernel` on an array, by numpy.

    To compile it here would change how later loops are rounded.
    """
    code = kernel.py_func.__code__  # type: ignore[attr-defined]
    return FunctionType(code, globals() | {"math": np, "max": np.maximum})(kind, r2, support)
