"""Single steps at extreme values, which show a solver that clips or rounds at fixed bounds."""

from functools import cached_property

import numpy as np

from testbench.base.arrays import Floats
from testbench.experiments.sde.expansion import FINEST_STEP, STARTS, Part, Steps, Term, order_left
from testbench.experiments.sde.taylor import Increments, Start
from testbench.sentences import expansion as sentences

SIZES = (2e4, 1e-5)
"""States of these sizes occur in users' units, and are past most bounds that are built in."""
WEAK_NOISE = 1e-10
"""A noise this much weaker than the drift occurs in users' units, and is under most floors."""
STRONG_NOISE = 256.0
"""A g′ of this size occurs in users' units, and is past most bounds that are built in."""
LARGE_INCREMENT = 5.5
"""An increment of this many standard deviations comes up in a large simulation."""
STEADY_AT_EXTREMES = 0.003
"""At extreme values they must agree to this, which a taming that fades with h does not."""
EXTREME_REFINEMENT = 2.0**-16
"""At extreme values, a term is confirmed at steps that are this much smaller."""


class ExtremeSteps(Steps):
    """Steps at extreme values. A sound taming acts there too, but fades as h falls."""

    steadiness = STEADY_AT_EXTREMES
    refinement = EXTREME_REFINEMENT

    def describe(self, term: Term) -> str:
        """Return what a wrong term in these steps says of the solver."""
        raise NotImplementedError


class ScaledSteps(ExtremeSteps):
    """Steps on a case whose states are scaled by its parameter `size`."""

    @property
    def size(self) -> float:
        return self.case.constants["size"]

    @property
    def starts(self) -> list[Start]:
        return [(t, (self.size * y[0],)) for t, y in STARTS[:2]]

    def can_test(self, part: Part, power: float, order: float) -> bool:
        # In a small state, a sound solver's absolute tolerances may swallow the terms in h.
        return order_left(part, power) == 0 and (self.size > 1 or power < 1)

    def _move(self, start: Start, h: float) -> tuple[Floats, Floats]:
        found, right = super()._move(start, h)
        return found / self.size, right / self.size

    def describe(self, term: Term) -> str:
        return sentences.extreme_state(term.start[1][0])


class WeakNoiseSteps(ExtremeSteps):
    """Steps on a case whose noise is scaled by `WEAK_NOISE`, and whose drift is not."""

    @property
    def starts(self) -> list[Start]:
        # The states are small, so that rounding them leaves the noise's share of a step.
        return [(t, (y[0] / 1024,)) for t, y in STARTS[:2]]

    def can_test(self, part: Part, power: float, order: float) -> bool:
        return (part, power) == ("scatter", 0.5)

    def _move(self, start: Start, h: float) -> tuple[Floats, Floats]:
        found, right = super()._move(start, h)
        return found / WEAK_NOISE, right / WEAK_NOISE

    def describe(self, term: Term) -> str:
        return sentences.weak_noise(WEAK_NOISE)


class StrongNoiseSteps(ExtremeSteps):
    """The Milstein term on a case whose noise is scaled by `STRONG_NOISE`."""

    refinement = STRONG_NOISE**-1

    def can_test(self, part: Part, power: float, order: float) -> bool:
        return (part, power) == ("scatter", 1) and super().can_test(part, power, order)

    def _finest_step(self, power: float) -> float:
        return FINEST_STEP[2] / STRONG_NOISE**2

    def _move(self, start: Start, h: float) -> tuple[Floats, Floats]:
        # The term grows as the square, and the error of a sound difference along g as the cube.
        found, right = super()._move(start, h)
        return found / STRONG_NOISE**3, right / STRONG_NOISE**3

    def describe(self, term: Term) -> str:
        return sentences.strong_noise(STRONG_NOISE)


class LargeIncrementSteps(ExtremeSteps):
    """Steps with increments of `LARGE_INCREMENT` standard deviations."""

    @cached_property
    def increments(self) -> Increments:
        return Increments.plain(LARGE_INCREMENT * np.array([[-1, 0, 1]]), np.full(3, 1 / 3))

    def can_test(self, part: Part, power: float, order: float) -> bool:
        return (part, power) == ("scatter", 0.5)

    def describe(self, term: Term) -> str:
        return sentences.large_increment(LARGE_INCREMENT)
