"""Python functions that the compiled steppers call.

An exception can't pass through compiled code, so it is kept until the stepper returns.
"""

import ctypes
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.problems.ode.user_function import UserFunction
from testbench.solvers.ode.binding import Function
from testbench.solvers.ode.compiled.relay import BUFFERS, CALLBACK
from testbench.solvers.ode.compiled.state import Ending, Workspace

C_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_double, *[ctypes.c_void_p] * 3)
"""The C type of every such function: `void f(double t, double *y, double *p, double *out)`."""
OUT_OF_DOMAIN = ArithmeticError, ValueError, np.exceptions.ComplexWarning
"""A step that was too long can cause these, so a shorter one may be tried, as after a NaN."""


class Views(dict[int, Floats]):
    """Maps an address to the array of `size` numbers there. A run uses only a few addresses."""

    def __init__(self, size: int) -> None:
        self.size = size

    def __missing__(self, address: int) -> Floats:
        self[address] = np.ctypeslib.as_array((ctypes.c_double * self.size).from_address(address))
        return self[address]


class Callbacks:
    """Makes the callbacks of one run, keeps them alive, and holds what they raise."""

    def __init__(self, work: Workspace) -> None:
        self.run, self.p, self.n = work.run, work.p, len(work.y)
        self.error: BaseException | None = None
        """The first exception that ended the run."""
        self.source: tuple[object, float] = None, math.nan
        """The function that raised it, and the time t of that call."""
        self.by_address: dict[int, Function] = {}
        """What Python may call in place of an address from `wrap_state_function`."""
        self._alive: list[Any] = []

    def wrap_rhs(self, owner: UserFunction, args: tuple[Any, ...]) -> Function:
        """Return `out = f(t, y, *args)`, which `relay` then calls too.

        f gets its own y, to keep or to change.
        """
        f, n, p = owner.call, self.n, self.p
        state = p[BUFFERS : BUFFERS + n]
        copy_of_y = state.copy
        slopes = p[BUFFERS + n : BUFFERS + 2 * n]
        cells = (ctypes.c_double * n).from_buffer(slopes.data)  # takes a list twice as fast

        def callback(t: float) -> None:
            try:
                value = f(t, copy_of_y(), *args) if args else f(t, copy_of_y())
                try:
                    if type(value) is list:
                        cells[:] = value
                    elif n == 1 and isinstance(value, float):
                        cells[0] = value
                    elif len(value) == n:  # one number would be spread over them all
                        slopes[...] = value
                    else:
                        raise ValueError
                except (TypeError, ValueError, RuntimeError):  # the slow way takes more forms
                    slopes[...] = owner.to_vector(value)
            except BaseException as error:
                slopes[...] = math.nan
                self._handle_error(error, owner, t)

        def rhs(t: float, y: Floats, out: Floats) -> None:
            state[...] = y
            callback(float(t))
            out[...] = slopes

        self._alive.append(callback)
        p[CALLBACK] = id(callback)
        return rhs

    def wrap_state_function(
        self, owner: object, f: Callable[..., Any], args: tuple[Any, ...], size: int
    ) -> int:
        """Return the address of any other f(t, y), with `size` results. This way is slower."""
        states, results = Views(self.n), Views(size)

        def callback(t: float, y: int, _: int, out: int) -> None:
            try:
                results[out][:] = f(t, states[y].copy(), *args)
            except BaseException as error:
                results[out][:] = math.nan
                self._handle_error(error, owner, t)

        def direct(t: float, y: Floats, out: Floats) -> None:
            try:
                out.ravel()[:size] = f(float(t), y.copy(), *args)
            except BaseException as error:
                out.ravel()[:size] = math.nan
                self._handle_error(error, owner, t)

        address = self._address(callback)
        self.by_address[address] = direct
        return address

    def wrap_scalar_function(self, owner: object, f: Callable[[float], None]) -> int:
        """Return the address of `f(t)`, which takes one number and holds its own arrays."""

        def callback(t: float, *_: int) -> None:
            try:
                if self.error is None:
                    f(t)
            except BaseException as error:
                self._end_run(error, owner, t)

        return self._address(callback)

    def _address(self, callback: Callable[..., None]) -> int:
        self._alive.append(C_FUNCTION(callback))
        return ctypes.c_void_p.from_buffer(self._alive[-1]).value or 0

    def _handle_error(self, error: BaseException, owner: object, t: float) -> None:
        """End the run, unless a shorter step might avoid the error."""
        if not isinstance(error, OUT_OF_DOMAIN):
            self._end_run(error, owner, t)

    def _end_run(self, error: BaseException, owner: object, t: float) -> None:
        if self.error is None:
            self.error, self.source = error, (owner, t)
        self.run["ending"]["code"] = Ending.NOT_FINITE

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep a Ctrl-C that strikes as a callback is entered, outside its `try`.

        Python would otherwise drop it.
        """
        previous = sys.unraisablehook

        def hook(dropped: "sys.UnraisableHookArgs") -> None:
            if isinstance(dropped.exc_value, KeyboardInterrupt):
                self._end_run(dropped.exc_value, None, math.nan)
            else:
                previous(dropped)

        sys.unraisablehook = hook
        try:
            yield
        finally:
            sys.unraisablehook = previous
            self._alive.clear()  # they refer back to this, and would keep a run's arrays alive
            self.by_address.clear()
