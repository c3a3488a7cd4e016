"""Calling a user's `step(f, t, y, h)`, whatever it does with its arguments."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from testbench.adapters.steppers.state import Checkpoint
from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.solvers.ode.user_code import Rhs, StepFailed, where_raised

BLOWN_UP = 1e30


def _takes(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # compiled code may not say
        return count > 0
    return True


class Stepper:
    """It is given a copy of y, and what it returns is copied, so it may change or reuse either.

    A class, or a factory that takes no arguments, makes a new one for each run.
    """

    def __init__(self, name: str, given: Callable[..., Any]) -> None:
        self.name, self._given = name, given
        self.made = isinstance(given, type) or (_takes(given, 0) and not _takes(given, 4))
        self._checkpoint = Checkpoint(given)
        self.restores = True
        """False once it is known to need none, which spares its own logs and counters."""
        self.reset()
        if not _takes(self.function, 4):
            raise InputError(
                f"{name} takes {inspect.signature(self.function)}. Make it take (f, t, y, h) and "
                "return the new y."
            )

    def reset(self) -> None:
        if self.restores:
            self._checkpoint.restore()
        try:
            made = self._given() if self.made else self._given
        except (Exception, SystemExit) as error:
            raise InputError(
                f"{self.name}() raised {where_raised(error)}. Give a function step(f, t, y, h), or "
                "an object that is called so."
            ) from None
        self.function: Any = made if callable(made) else getattr(made, "step", None)
        if not callable(self.function):
            raise InputError(f"{self.name}() gives no stepper. Make it take (f, t, y, h).")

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
