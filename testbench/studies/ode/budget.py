"""The part of an invariant's change that the method is to blame for.

Over each step, the physical change is what the true equations would have done from the state that
the run was in. Resets are physical too. What is left is the drift. This needs no reference, so it
holds for chaotic cases and for runs of any length.
"""

from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Floats
from testbench.expressions.calculus import magnitude, round_off
from testbench.expressions.graph import Expr
from testbench.model.ode.case import OdeCase
from testbench.ode.compiled.state import EPSILON
from testbench.ode.methods.dop853 import DOP853
from testbench.ode.path import Path
from testbench.ode.reference.reference import reference_for

MAX_SUBSTEPS = 2_000_000
NEAR_ZERO = 1e-3
"""A starting value below this fraction of its terms is no scale to measure drift against."""


@dataclass(frozen=True)
class Budget:
    t: Floats
    deviation: Floats
    """As a fraction of `scale`, like the two below. NaN where the physics can't be taken off."""
    noise: float
    physical: float
    """The net change that is not drift."""
    scale: float
    from_start: bool
    """Whether the scale is the starting value, and not the size of the terms."""


def is_conserved(case: OdeCase, invariant: Expr) -> bool:
    """Whether the equations keep it constant between events, on the true path and beside it."""
    reference = reference_for(case)
    t, y = reference.nodes(64)
    beside = y + 1e-3 * reference.solved.scale[:, None] * np.random.default_rng(0).normal(
        size=y.shape
    )
    rate = case.equations.rates([invariant])[0]
    rates, noise = case.values([rate, round_off(rate)], np.tile(t, 2), np.hstack([y, beside]))
    return not np.any(np.abs(rates) > 100 * EPSILON * noise)


def energy_budget(case: OdeCase, invariant: Expr, path: Path, true_case: OdeCase) -> Budget:
    """`true_case` supplies the scale, and may be `case` over a shorter span."""
    start = abs(float(case.values([invariant], case.span[0], case.initial)[0]))
    terms = true_case.values([magnitude(invariant)], *reference_for(true_case).nodes(256))
    size = float(np.nan_to_num(terms, posinf=0).max())
    from_start = start > NEAR_ZERO * size
    scale = start if from_start else size or 1.0

    count = len(path.t)
    if path.accumulation_time is not None:  # what is held at rest no longer follows the equations
        elapsed = np.abs(path.t - path.t[0])
        count = max(1, int(np.searchsorted(elapsed, abs(path.accumulation_time - path.t[0]))))
    values, rounding = case.values(
        [invariant, round_off(invariant)], path.t[:count], path.y[:, :count]
    )
    usable = np.abs(values) < 1e300
    count = count if usable.all() else max(1, int(usable.argmin()))
    t, y, values = path.t[:count], path.y[:, :count], values[:count]
    rounding = np.nan_to_num(rounding[:count], posinf=0)
    # Rounding adds up with the run, but a run that blows up must not be excused by its own size.
    level = min(float(rounding.max()), 1e3 * max(size, start))
    noise = EPSILON * level * (2000 + 4 * np.sqrt(path.steps) + path.steps / 16)

    smooth = np.diff(path.arcs[:count]) == 0
    if is_conserved(true_case, invariant):
        expected = values[:-1]
    else:
        expected = _after_true_steps(case, invariant, t, y, values, noise)
    with np.errstate(all="ignore"):
        drift = np.append(0, np.cumsum(np.where(smooth, values[1:] - expected, 0)))
        physical = (values[-1] - values[0] - drift[-1]) / scale
        return Budget(t, drift / scale, float(noise / scale), float(physical), scale, from_start)


def _after_true_steps(
    case: OdeCase, invariant: Expr, t: Floats, y: Floats, values: Floats, noise: float
) -> Floats:
    """The invariant after each step, had that been exact. Substeps double until it settles."""
    substeps, before = 1, np.full(len(t) - 1, np.nan)
    while substeps * max(len(t), 2000) <= MAX_SUBSTEPS:
        ends = _flow(case, t[:-1], y[:, :-1], np.diff(t), substeps)
        after = case.values([invariant], t[1:], ends)[0]
        with np.errstate(all="ignore"):
            if np.abs(after - before).sum() <= noise / 2 + 1e-4 * np.abs(values[1:] - after).sum():
                return after
        substeps, before = 2 * substeps, after
    return before * np.nan


def _flow(case: OdeCase, t: Floats, y: Floats, lengths: Floats, substeps: int) -> Floats:
    """All the steps side by side, with a method of order 8."""
    stages, h = len(DOP853.weights) - 1, lengths / substeps
    slopes = np.empty((stages, *y.shape))
    margin = 4 * EPSILON * np.abs(t)  # a step may start or end on a break point
    earliest, latest = np.minimum(t, t + lengths) + margin, np.maximum(t, t + lengths) - margin
    with np.errstate(all="ignore"):
        for i in range(substeps):
            for s in range(stages):
                stage = y + h * np.einsum("s,sij->ij", DOP853.a[s, :s], slopes[:s])
                time = np.clip(t + (i + DOP853.c[s]) * h, earliest, latest)
                slopes[s] = case.values(case.equations.derivatives, time, stage)
            y = y + h * np.einsum("s,sij->ij", DOP853.b[:stages], slopes)
    return y
