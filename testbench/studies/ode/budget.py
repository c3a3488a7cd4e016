"""The part of an invariant's change that the method is to blame for.

If the equations conserve it, that is all of its change but the jumps at resets, and no reference is
needed: this holds for chaotic cases and runs of any length. If they don't (damping, forcing), the
change that it has along the reference is physical, and is taken off.
"""

from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Floats
from testbench.expressions.calculus import magnitude, round_off
from testbench.expressions.graph import Expr
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.compiled.state import EPSILON
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.solution import Solution

NEAR_ZERO = 1e-3
"""A starting value below this fraction of its terms is no scale to measure drift against."""
MOST_AMPLIFICATION = 1e6
"""Past this, a run's distance from the reference tells of chaos and not of drift."""


@dataclass(frozen=True)
class Budget:
    t: Floats
    deviation: Floats
    """As a fraction of the scale, like the two below. NaN if the physics can't be taken off."""
    noise: float
    physical: float
    """The net change that is not drift."""


class Invariant:
    """A quantity, with what the true solution of `case` shows about it."""

    def __init__(self, case: OdeCase, formula: Expr) -> None:
        self.formula = formula
        reference = reference_for(case)
        t, y = reference.nodes(256)
        start = abs(float(case.values([formula], case.span[0], case.initial)[0]))
        terms = case.values([magnitude(formula), round_off(formula)], t, y)
        self.size, self.rounding = np.nan_to_num(terms, posinf=0).max(axis=1).tolist()
        self.from_start = start > NEAR_ZERO * self.size
        """Whether the scale is the starting value, and not the size of the terms."""
        self.scale = start if self.from_start else self.size or 1.0

        shake = np.random.default_rng(0).normal(size=y.shape) * reference.solved.scale[:, None]
        rate = case.equations.rates([formula])[0]
        rates, noise = case.values([rate, round_off(rate)], t, y + 1e-3 * shake)
        self.conserved = not np.any(np.abs(rates) > 100 * EPSILON * noise)
        """Between events, by the equations."""

    def budget(self, case: OdeCase, solution: Solution) -> Budget:
        values = case.values([self.formula], solution.t, solution.y)[0]
        usable = np.abs(values) < 1e300
        count = len(values) if usable.all() else max(1, int(usable.argmin()))
        # An interpolant's large coefficients round like thousands of steps.
        noise = EPSILON * (
            2000 * self.size + self.rounding * (4 * solution.steps**0.5 + solution.steps / 16)
        )
        with np.errstate(all="ignore"):
            if self.conserved:
                drift = np.append(
                    0, np.cumsum(np.where(np.diff(solution.arcs), 0, np.diff(values)))
                )
            else:
                reference = reference_for(case)
                gaps = reference.curve.differences(solution)
                drift = values - case.values([self.formula], solution.t, solution.y - gaps)[0]
                if reference.floor > 1e-6 or reference.solved.amplification > MOST_AMPLIFICATION:
                    drift *= np.nan
                noise += self.rounding * (reference.error or 0)
            physical = values[count - 1] - values[0] - drift[count - 1]
            deviation = drift[:count] / self.scale
        return Budget(
            solution.t[:count], deviation, noise / self.scale, float(physical) / self.scale
        )
