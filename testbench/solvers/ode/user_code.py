"""What running a user's Python as a method takes."""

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
from testbench.base.time_limit import Overdue, time_limit
from testbench.base.tracebacks import place_raised, quietly
from testbench.methods.rules import StepFunction

Rhs = Callable[[float, Floats], Floats]
Step = Callable[[Rhs, float, Floats, float], Floats]


class StepFailed(ArithmeticError):
    """The stepper raised because the step was too large for it, which is a finding."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SteppedSolver(StepFunction):
    """An adaptive `OdeSolver` that can also be held to a fixed step, which `step` does."""

    solver: type


@contextmanager
def contained(name: str = "it", seconds: float = math.inf) -> Iterator[None]:
    """It can't print among the results, wait for anyone, or take more than `seconds`."""
    try:
        with quietly(), _unattended(), time_limit(seconds):
            yield
    except Overdue as error:
        raise InputError(
            f"{name} did not return in {seconds:g} s, and was stopped{place_raised(error)}. Look "
            "for a loop that never ends; if it is only slow, raise timeout."
        ) from None


@contextmanager
def _unattended() -> Iterator[None]:
    """Nobody is there to type an answer or to close a window."""
    pyplot: Any = sys.modules.get("matplotlib.pyplot")
    calls = {name: getattr(pyplot, name) for name in ("show", "pause", "savefig") if pyplot}
    figures, stdin = pyplot.get_fignums() if pyplot else [], sys.stdin
    sys.stdin = io.StringIO()
    for name in calls:
        setattr(pyplot, name, lambda *_, **__: None)
    try:
        yield
    finally:
        sys.stdin = stdin
        for name, call in calls.items():
            setattr(pyplot, name, call)
        for number in {*pyplot.get_fignums()} - {*figures} if pyplot else ():
            pyplot.close(number)


@lru_cache(maxsize=32)
def named_options(solver: Any) -> set[str]:
    """What its constructor takes by name, with its parents' if it passes the rest on."""
    names: set[str] = set()
    for each in solver.mro():
        parameters = inspect.signature(each.__init__).parameters
        names |= parameters.keys()
        if not any(x.kind is x.VAR_KEYWORD for x in parameters.values()):
            break
    return names


def accepted(solver: Any, options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in named_options(solver)}
