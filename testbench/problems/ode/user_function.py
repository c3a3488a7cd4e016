"""This module wraps a user's function of (t, y, *args), and says what is wrong with its values."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.tensors import type_epsilon, without_tensors
from testbench.base.tracebacks import (
    format_user_exception,
    place_raised,
    place_returned,
    silencing_user_code,
)
from testbench.problems.ode.case import Fault
from testbench.problems.ode.schema import MAX_STATES

_PLAIN_NUMBERS = {float, int, np.float64}


@dataclass(frozen=True, eq=False)
class UserFunction:
    """This is a user's right-hand side, event, invariant or exact solution."""

    label: str
    """Messages call the function by this name."""
    call: Callable[..., Any]
    size: int
    """The function must return this many numbers."""

    @property
    def compiled(self) -> bool:
        """Return whether the function is compiled by numba."""
        return hasattr(self.call, "py_func") and hasattr(self.call, "overloads")

    def value(self, t: float, y: Floats, args: tuple[Any, ...]) -> Floats:
        """Return the function's values, or NaN if it fails, like a formula outside its domain."""
        try:
            return self.to_vector(self.call(t, y.copy(), *args))
        except Exception:
            return np.full(self.size, math.nan)

    def result_epsilon(self, t: float, y: Floats, args: tuple[Any, ...]) -> float:
        """Return the machine epsilon of the type that the function returns, or 0 for a double."""
        with silencing_user_code(), suppress(Exception):
            result = self.call(t, y.copy(), *args)
            # JAX and PyTorch leave a plain y[1] in a list as the double that it was.
            return max(map(type_epsilon, result if isinstance(result, list | tuple) else [result]))
        return 0.0

    def to_vector(self, result: Any) -> Floats:
        """Return a result as a new flat array, or raise `ValueError` with what is wrong with it."""
        if type(result) is np.ndarray and result.shape == (self.size,) and result.dtype == float:
            return result.copy()
        is_list = type(result) is list or type(result) is tuple
        if is_list and len(result) == self.size and _PLAIN_NUMBERS.issuperset(map(type, result)):
            return np.array(result, float)
        result = without_tensors(result)
        if result is None or isinstance(result, str):
            raise ValueError(f"returned {result!r:.40}")
        if (
            isinstance(result, list | tuple)
            and len({np.shape(part) for part in result[:MAX_STATES]}) > 1
        ):
            raise ValueError("returned parts of different shapes")
        if np.iscomplexobj(result):
            raise ValueError("returned complex numbers where real ones are needed")
        try:
            values = np.array(result, float, ndmin=1)
        except (TypeError, ValueError):
            raise ValueError(f"returned a {type(result).__name__}, not numbers") from None
        if values.shape != (self.size,) and not values.size == self.size == 1:
            returned = (
                _count_numbers(len(values)) if values.ndim == 1 else f"the shape {values.shape}"
            )
            raise ValueError(f"returned {returned}")
        return values.ravel()

    def fault(self, t: float, y: Floats, args: tuple[Any, ...]) -> Fault | None:
        """Return what goes wrong at (t, y) and on which line, by calling again with tracing."""
        with silencing_user_code():
            if np.isfinite(self.value(t, y, args)).all():
                return None
            # Compiled code has no lines, but the function that it was made from has.
            for function in dict.fromkeys([getattr(self.call, "py_func", self.call), self.call]):
                fault = self._diagnose_call(lambda f=function: f(t, y.copy(), *args), t)  # type: ignore[misc]
                if fault:
                    return fault
        return None

    def _diagnose_call(self, call: Callable[[], Any], t: float) -> Fault | None:
        """Return the fault if `call` raises, or gives a wrong shape or a non-finite value."""
        try:
            result = call()
        except Exception as error:
            return self.fault_from_exception(error, t)
        at = f"at t = {t:.12g}"
        line = place_returned(call)
        try:
            values = self.to_vector(result)
        except ValueError as error:
            expected = (
                f"a flat list or array of {_count_numbers(self.size)}"
                if self.size > 1
                else "a number"
            )
            return Fault(
                f"{at}, {self.label} {error} ({line}). Return {expected}.", is_input_error=True
            )
        if np.isfinite(values).all():
            return None
        i = int(np.isfinite(values).argmin())
        bad_value = "NaN" if math.isnan(values[i]) else "infinity"
        if self.size > 1:
            bad_value += f" in component {i}"
        try:
            with np.errstate(all="raise", under="ignore"):
                call()
        except FloatingPointError as error:
            line += f"; {error}{place_raised(error)}"
        advice = "Look for 0/0, or for a root or logarithm of a negative number."
        return Fault(
            f"{at}, {self.label} returned {bad_value} ({line}). {advice}", is_input_error=False
        )

    def fault_from_exception(self, error: BaseException, t: float) -> Fault:
        """Return the fault for an exception that the function raised at time `t`."""
        return Fault(
            f"at t = {t:.12g}, {self.label} raised {format_user_exception(error)}.",
            is_input_error=True,
        )


def _count_numbers(count: int) -> str:
    return "1 number" if count == 1 else f"{count:,} numbers"
