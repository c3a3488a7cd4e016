"""Each part of a split solver by itself, as an ordinary solver."""

from dataclasses import replace

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.equations import Equations, Function
from testbench.methods.user_rules import StepFunction

_NOTHING = Equations(lambda t, y: np.zeros(len(y)), lambda t, y: np.zeros((len(y), len(y))))
"""This is the part that is left empty."""


def _in_one_part(f: Function, part: int) -> Equations:
    """Return equations of which a split solver gets all in one part, counted from 0."""
    whole = f if isinstance(f, Equations) else Equations(f)
    return replace(whole, parts=(_NOTHING, f) if part else (f, _NOTHING))


def part_alone(rule: StepFunction, part: int) -> StepFunction:
    """Return the solver that a split one becomes when its other part is zero."""

    def step(f: Function, t: float, y: Floats, h: float) -> Floats:
        return np.asarray(rule.step(_in_one_part(f, part), t, y, h))

    def loop(
        f: Function, t: float, y: Floats, h: float, n: int, tolerances: object = None
    ) -> tuple[Floats, Floats]:
        return rule.march(_in_one_part(f, part), t, y, h, n)

    takes_jacobian = rule.parts[part] in rule.parts_with_jacobian
    return replace(rule, step=step, loop=loop, parts=(), takes_jacobian=takes_jacobian)
