"""Calling a user's `step(f, t, y, h)`, whatever it does with its arguments."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.solvers.ode.user_code import Rhs, StepFailed, where_raised

BLOWN_UP = 1e30


@dataclass(frozen=True, eq=False)
class Stepper:
    """It is given a copy of y, and what it returns is copied, so it may change or reuse either."""

    name: str
    function: Callable[..., Any]

    def __post_init__(self) -> None:
        try:
            signature = inspect.signature(self.function)
        except (TypeError, ValueError):  # compiled code may not say
            return
        try:
            signature.bind("f", "t", "y", "h")
        except TypeError:
            raise InputError(
                f"{self.name} takes {signature}. Make it take (f, t, y, h) and return the new y."
            ) from None

    def __call__(self, f: Rhs, t: float, y: Floats, h: float) -> Floats:
        try:
            returned = self.function(f, t, y.copy(), h)
        except (Exception, SystemExit) as error:
            cause = f"{self.name} raised {where_raised(error)}"
            if (
                isinstance(error, OverflowError)
                or not np.abs(y).max() < BLOWN_UP
                or self._manages(f, t, y, h * 1e-9)
            ):
                raise StepFailed(cause) from None
            raise InputError(
                f"{cause}. It is called as step(f, t, y, h), where y is a NumPy array, here of "
                f"length {len(y)}, and f(t, y) returns another."
            ) from None
        with suppress(TypeError, ValueError):
            if returned is not None and np.size(returned) == len(y):
                return np.array(returned, float).ravel()
        shown = " ".join(repr(returned).split())
        raise InputError(
            f"{self.name} returned {shown:.80}. Return the new y alone, here of length {len(y)}."
        )

    def _manages(self, f: Rhs, t: float, y: Floats, h: float) -> bool:
        with suppress(Exception, SystemExit):
            self.function(f, t, y.copy(), h)
            return True
        return False
