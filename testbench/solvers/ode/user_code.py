"""Types and guards for running a user's Python as a method."""

import inspect
import io
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.base.time_limit import TimeLimitExceeded, time_limit
from testbench.base.tracebacks import place_raised, silencing_user_code
from testbench.methods.user_rules import StepFunction

Rhs = Callable[[float, Floats], Floats]
"""The right-hand side f(t, y)."""
Step = Callable[[Rhs, float, Floats, float], Floats]
"""One step: `step(f, t, y, h)` returns the new state."""


class StepFailed(ArithmeticError):
    """The stepper raised because the step was too large for it, which is a finding."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SteppedSolver(StepFunction):
    """An adaptive `OdeSolver` that can also be held to a fixed step, which `step` does."""

    solver: type


@contextmanager
def guarding_user_code(name: str = "The solver", seconds: float = math.inf) -> Iterator[None]:
    """Keep a user's code from printing among the results, waiting for input, or running too long.

    After `seconds`, it is stopped with an `InputError` that calls it `name`.
    """
    try:
        with silencing_user_code(), _unattended(), time_limit(seconds):
            yield
    except TimeLimitExceeded as error:
        raise InputError(
            f"{name} did not return in {seconds:g} s, and was stopped{place_raised(error)}. Look "
            "for a loop that never ends; if it is only slow, raise timeout."
        ) from None


@contextmanager
def _unattended() -> Iterator[None]:
    """Empty stdin and disable pyplot's output, since nobody is there to answer or look."""
    pyplot: Any = sys.modules.get("matplotlib.pyplot")
    originals = {name: getattr(pyplot, name) for name in ("show", "pause", "savefig") if pyplot}
    figures = pyplot.get_fignums() if pyplot else []
    stdin = sys.stdin
    sys.stdin = io.StringIO()
    for name in originals:
        setattr(pyplot, name, lambda *_, **__: None)
    try:
        yield
    finally:
        sys.stdin = stdin
        for name, call in originals.items():
            setattr(pyplot, name, call)
        if pyplot:
            for number in set(pyplot.get_fignums()) - set(figures):
                pyplot.close(number)


@lru_cache(maxsize=32)
def named_options(solver: Any) -> set[str]:
    """Return the names that a solver's constructor takes, and its parents' if it passes more on."""
    names: set[str] = set()
    for ancestor in solver.mro():
        parameters = inspect.signature(ancestor.__init__).parameters
        names |= parameters.keys()
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            break
    return names


def supported_options(solver: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Return those of the options that the solver's constructor takes by name."""
    return {name: value for name, value in options.items() if name in named_options(solver)}
