"""A limit on a solver's calls of f, for probes on which its iteration may never end."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.diagnosis.probing import StopProbe
from testbench.methods.equations import Equations, Function
from testbench.methods.user_rules import StepFunction
from testbench.solvers.ode.user_code import StepFailed

MAX_CALLS = 3000
"""A probe may call f this often, which lets an inner solver choose a few hundred steps."""
MAX_CALLS_PER_STEP = 300
"""Each step of a probe may call f this much more often."""
SOLVER_FAILURES = (StepFailed, InputError)
"""A solver's step or loop raises one of these for whatever the user's code raises."""


def within_budget(rule: StepFunction) -> StepFunction:
    """Return the solver as one that raises `StepFailed` if it goes on calling f, and never warns.

    The probes are harder than anything that its author gave it, so its warnings would mislead.
    """

    def step(f: Function, t: float, y: Floats, h: float) -> Floats:
        with _limited(f, 1) as limited:
            return np.asarray(rule.step(limited, t, y, h))

    def loop(
        f: Function, t: float, y: Floats, h: float, n: int, tolerances: object = None
    ) -> tuple[Floats, Floats]:
        with _limited(f, n) as limited:
            return rule.march(limited, t, y, h, n)

    return replace(rule, step=step, loop=loop)


@contextmanager
def _limited(f: Function, steps: int) -> Iterator[Equations]:
    equations = f if isinstance(f, Equations) else Equations(f)
    calls = count()

    def counted(t: float, y: Floats) -> Floats:
        if next(calls) > MAX_CALLS + MAX_CALLS_PER_STEP * steps:
            raise StopProbe
        return equations.f(t, y)

    try:
        with warnings.catch_warnings(action="ignore"):
            yield replace(equations, f=counted)
    except StopProbe:
        raise StepFailed("the solver goes on calling f") from None
