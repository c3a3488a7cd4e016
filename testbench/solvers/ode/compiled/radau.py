"""Three-stage Radau IIA with adaptive steps, after Hairer and Wanner, section IV.8.

In the eigenvectors of the tableau, the Newton system falls apart into a real and a complex one,
each of the size of the problem.
"""

import math
from typing import NamedTuple

from testbench.base.arrays import Complexes, Floats
from testbench.base.bundles import bundle
from testbench.solvers.ode.compiled.control import allowed, first_size, norm, reject
from testbench.solvers.ode.compiled.events import finish
from testbench.solvers.ode.compiled.linear import Jacobians, System, factor, linearise, solve
from testbench.solvers.ode.compiled.primitives import inline, inner, rhs, unrolled_entry
from testbench.solvers.ode.compiled.state import EPSILON, Events, Work
from testbench.solvers.ode.compiled.timeline import adaptive_step, ready

MAX_ITERATIONS = 7


@bundle
class Radau(NamedTuple):
    c: Floats
    real_root: float
    complex_root: complex
    """Eigenvalues of the inverse of the tableau."""
    to_modes: Complexes
    """Rows that take the stages to the real and to the complex mode."""
    from_modes: Complexes
    errors: Floats
    to_dense: Floats
    z: Floats
    k: Floats
    jacobians: Jacobians
    real: System
    paired: System


@inner
def _factor(w: Work, r: Radau) -> None:
    c = w.run.clock
    if w.run.memory.factored == 0 and not w.run.memory.jacobian_fresh:
        linearise(w, r.jacobians, 0, c.t, w.y)
        w.run.memory.jacobian_fresh = True
    factor(r.real, r.jacobians, r.real_root / c.h, 1.0)
    factor(r.paired, r.jacobians, r.complex_root / c.h, 1.0)
    w.run.memory.factored = c.h


@inline
def _predict(w: Work, r: Radau) -> None:
    """Start the stages on the last step's polynomial, carried forward."""
    c, d = w.run.clock, w.dense
    for s in range(3):
        theta = 1 + r.c[s] * abs(c.h) / w.run.memory.last_h
        for i in range(len(w.y)):
            ahead = theta * (d[0, i] + (1 - theta) * (d[1, i] + theta * d[2, i])) - d[0, i]
            r.z[s, i] = ahead if w.run.memory.history > 0 else 0.0


@inline
def _iterate(w: Work, r: Radau) -> float:
    """Improve the stages once. Returns the size of the correction, in units of the tolerance."""
    c, n = w.run.clock, len(w.y)
    for s in range(3):
        for i in range(n):
            w.stage[i] = w.y[i] + r.z[s, i]
        rhs(w, c.t + r.c[s] * c.h, w.stage, r.k[s])
    real_rate, paired_rate = r.real_root / c.h, r.complex_root * (1 / c.h)
    for i in range(n):
        r.real.x[i] = r.paired.x[i] = 0.0
        for s in range(3):
            r.real.x[i] += r.to_modes[0, s].real * (r.k[s, i] - real_rate * r.z[s, i])
            r.paired.x[i] += r.to_modes[1, s] * (r.k[s, i] - paired_rate * r.z[s, i])
    solve(r.real)
    solve(r.paired)
    total = 0.0
    for i in range(n):
        weight = 1 / allowed(w.run.control, w.y[i], w.stage[i], w.weights[i])
        for s in range(3):
            change = (
                r.from_modes[0, s].real * r.real.x[i] + (r.from_modes[1, s] * r.paired.x[i]).real
            )
            r.z[s, i] += change
            total += (change * weight) ** 2
    return math.sqrt(total / (3 * n))


@inline
def _newton(w: Work, r: Radau) -> tuple[int, float]:
    """The number of iterations (0 if they don't converge in time) and their last rate."""
    rtol = w.run.control.rtol
    enough = max(10 * EPSILON / rtol, min(0.03, math.sqrt(rtol)))
    before = math.nan
    for count in range(1, MAX_ITERATIONS + 1):
        size = _iterate(w, r)
        rate = size / before
        if size <= EPSILON / rtol or (rate < 1 and size * rate / (1 - rate) < enough):
            return count, rate
        hopeless = rate >= 1 or size * rate ** (MAX_ITERATIONS + 1 - count) / (1 - rate) > enough
        if hopeless or not math.isfinite(size):
            break
        before = size
    return 0, math.nan


@inline
def _filtered_error(w: Work, r: Radau, f: Floats) -> float:
    for i in range(len(w.y)):
        defect = r.errors[0] * r.z[0, i] + r.errors[1] * r.z[1, i] + r.errors[2] * r.z[2, i]
        r.real.x[i] = f[i] + defect / w.run.clock.h
    solve(r.real)
    return norm(w, r.real.x, w.y_new)


@inline
def _error(w: Work, r: Radau) -> float:
    c = w.run.clock
    for i in range(len(w.y)):
        w.y_new[i] = w.y[i] + r.z[2, i]
    error = _filtered_error(w, r, w.f)
    if error > 1 and (
        c.rejections or w.run.memory.history == 0
    ):  # a second pass damps very stiff parts
        for i in range(len(w.y)):
            w.stage[i] = w.y[i] + r.real.x[i]
        rhs(w, c.t, w.stage, w.f_new)
        error = _filtered_error(w, r, w.f_new)
    return error


@inline
def _attempt(w: Work, r: Radau) -> bool:
    c = w.run.clock
    if abs(c.h - w.run.memory.factored) > 1e-6 * abs(c.h):
        _factor(w, r)
    _predict(w, r)
    iterations, rate = _newton(w, r)
    if iterations == 0:
        reject(w.run, 0.5 if w.run.memory.jacobian_fresh else 1.0)
        w.run.memory.factored = 0.0
        return False

    error = _error(w, r)
    safety = w.run.control.safety * (2 * MAX_ITERATIONS + 1) / (2 * MAX_ITERATIONS + iterations)
    growth = safety * error**-w.run.control.exponent
    if not error <= 1:
        reject(
            w.run, growth if growth > w.run.control.most_shrinkage else w.run.control.most_shrinkage
        )
        return False
    if w.run.memory.history > 0:  # Gustafsson's controller heeds the trend of the error
        growth *= min(
            1.0,
            abs(c.h)
            / w.run.memory.last_h
            * (w.run.memory.last_error / error) ** w.run.control.exponent,
        )
    growth = min(
        max(growth, w.run.control.most_shrinkage),
        1.0 if c.rejections else w.run.control.most_growth,
    )
    if iterations > 2 and rate > 1e-3:
        w.run.memory.factored = 0.0
    elif 1 <= growth < 1.2:  # not worth new factors
        growth = 1.0
    c.size, w.run.memory.last_h, w.run.memory.last_error = (
        abs(c.h) * growth,
        abs(c.h),
        max(error, 0.01),
    )
    c.rejections, w.run.memory.jacobian_fresh = 0, False
    return True


@unrolled_entry
def march(w: Work, events: Events, r: Radau) -> None:
    c = w.run.clock
    while ready(w):
        if c.size == 0:
            c.size = first_size(w)
        if adaptive_step(w.run) and _attempt(w, r):
            for i in range(len(w.y)):
                for j in range(3):
                    row = r.to_dense[j]
                    w.dense[j, i] = row[0] * r.z[0, i] + row[1] * r.z[1, i] + row[2] * r.z[2, i]
            w.run.output.terms = 3
            finish(w, events)
