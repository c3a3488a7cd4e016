"""One of a user's Python functions of (t, y, *args): its values, and what is wrong with them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.tracebacks import place_raised, place_returned, quietly, where_raised
from testbench.problems.ode.case import Fault


@dataclass(frozen=True, eq=False)
class UserFunction:
    label: str
    """What messages call it."""
    call: Callable[..., Any]
    size: int
    """How many numbers it returns."""

    @property
    def compiled(self) -> bool:
        """By numba."""
        return hasattr(self.call, "py_func") and hasattr(self.call, "overloads")

    def value(self, t: float, y: Floats, args: tuple[Any, ...]) -> Floats:
        """NaN if the function fails, as a formula is outside its domain."""
        try:
            return self.shaped(self.call(t, y.copy(), *args))
        except Exception:
            return np.full(self.size, math.nan)

    def shaped(self, result: Any) -> Floats:
        if type(result) is np.ndarray and result.shape == (self.size,) and result.dtype == float:
            return result.copy()
        if result is None or isinstance(result, str):
            raise ValueError(f"returned {result!r:.40}")
        if isinstance(result, list | tuple) and len({np.shape(x) for x in result[:300]}) > 1:
            raise ValueError("returned parts of different shapes")
        if np.iscomplexobj(result):
            raise ValueError("returned complex numbers where real ones are due")
        try:
            values = np.array(result, float, ndmin=1)
        except (TypeError, ValueError):
            raise ValueError(f"returned a {type(result).__name__}, not numbers") from None
        if values.shape != (self.size,) and not values.size == self.size == 1:
            found = _count(len(values)) if values.ndim == 1 else f"the shape {values.shape}"
            raise ValueError(f"returned {found}")
        return values.ravel()

    def fault(self, t: float, y: Floats, args: tuple[Any, ...]) -> Fault | None:
        """Calls it again, more slowly, to see what goes wrong here and on which line."""
        with quietly():
            if np.isfinite(self.value(t, y, args)).all():
                return None
            # Compiled code has no lines, but the function that it was made from has.
            for function in dict.fromkeys([getattr(self.call, "py_func", self.call), self.call]):
                if fault := self._fault(lambda f=function: f(t, y.copy(), *args), t):  # type: ignore[misc]
                    return fault
        return None

    def _fault(self, call: Callable[[], Any], t: float) -> Fault | None:
        try:
            result = call()
        except Exception as error:
            return self.raised(error, t)
        at, line = f"at t = {t:.12g}", place_returned(call)
        try:
            values = self.shaped(result)
        except ValueError as error:
            wanted = f"a flat list or array of {_count(self.size)}" if self.size > 1 else "a number"
            return Fault(f"{at}, {self.label} {error} ({line}). Return {wanted}.", True)
        if np.isfinite(values).all():
            return None
        i = int(np.isfinite(values).argmin())
        what = "NaN" if math.isnan(values[i]) else "infinity"
        what += f" in component {i}" * (self.size > 1)
        try:
            with np.errstate(all="raise", under="ignore"):
                call()
        except FloatingPointError as error:
            line += f"; {error}{place_raised(error)}"
        mend = "Look for 0/0, or for a root or logarithm of a negative number."
        return Fault(f"{at}, {self.label} returned {what} ({line}). {mend}", False)

    def raised(self, error: BaseException, t: float) -> Fault:
        return Fault(f"at t = {t:.12g}, {self.label} raised {where_raised(error)}.", True)


def _count(values: int) -> str:
    return f"{values:,} number{'s' * (values != 1)}"
