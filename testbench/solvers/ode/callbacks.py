"""Python that the compiled steppers call. An exception can't pass through them, so it is kept."""

import ctypes
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.jit import pointed_to
from testbench.problems.ode.user_function import UserFunction
from testbench.solvers.ode.compiled.relay import BUFFERS, CALLBACK, relay
from testbench.solvers.ode.compiled.state import Ending, Work

FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_double, *[ctypes.c_void_p] * 3)
"""`void f(double t, double *y, double *p, double *out)`."""
OUT_OF_DOMAIN = ArithmeticError, ValueError, np.exceptions.ComplexWarning
"""A step that was too long can cause these, so a shorter one may be tried, as after a NaN."""


class Views(dict[int, Floats]):
    """The array of `size` numbers at each address. A run uses only a few."""

    def __init__(self, size: int) -> None:
        self.size = size

    def __missing__(self, address: int) -> Floats:
        self[address] = np.ctypeslib.as_array((ctypes.c_double * self.size).from_address(address))
        return self[address]


class Callbacks:
    def __init__(self, work: Work) -> None:
        self.run, self.p, self.n = work.run, work.p, len(work.y)
        self.error: BaseException | None = None
        """The first that ended the run."""
        self.source: tuple[object, float] = None, math.nan
        """What raised it, and when."""
        self._alive: list[Any] = []

    def of_slopes(self, owner: UserFunction, args: tuple[Any, ...]) -> int:
        """The address of `out = f(t, y, *args)`. f gets a y of its own, to keep or to change."""
        f, n, p = owner.call, self.n, self.p
        copy_of_y, slopes = p[BUFFERS : BUFFERS + n].copy, p[BUFFERS + n : BUFFERS + 2 * n]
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
                except (TypeError, ValueError):  # the slow way takes more forms
                    slopes[...] = owner.shaped(value)
            except BaseException as error:
                slopes[...] = math.nan
                self._failed(error, owner, t)

        self._alive.append(callback)
        p[CALLBACK] = id(callback)
        return pointed_to(relay).address

    def of_state(
        self, owner: object, f: Callable[..., Any], args: tuple[Any, ...], size: int
    ) -> int:
        """The same for any other function, of `size` results. It is slower."""
        states, results = Views(self.n), Views(size)

        def callback(t: float, y: int, _: int, out: int) -> None:
            try:
                results[out][:] = f(t, states[y].copy(), *args)
            except BaseException as error:
                results[out][:] = math.nan
                self._failed(error, owner, t)

        return self._address(callback)

    def of_number(self, owner: object, f: Callable[[float], None]) -> int:
        """The address of `f(t)`, which knows its arrays."""

        def callback(t: float, *_: int) -> None:
            try:
                if self.error is None:
                    f(t)
            except BaseException as error:
                self._end(error, owner, t)

        return self._address(callback)

    def _address(self, callback: Callable[..., None]) -> int:
        self._alive.append(FUNCTION(callback))
        return ctypes.c_void_p.from_buffer(self._alive[-1]).value or 0

    def _failed(self, error: BaseException, owner: object, t: float) -> None:
        if not isinstance(error, OUT_OF_DOMAIN):
            self._end(error, owner, t)

    def _end(self, error: BaseException, owner: object, t: float) -> None:
        if self.error is None:
            self.error, self.source = error, (owner, t)
        self.run["ending"]["code"] = Ending.NOT_FINITE

    @contextmanager
    def running(self) -> Iterator[None]:
        """Ctrl-C can strike as a callback is entered, outside its `try`, and is then dropped."""
        previous = sys.unraisablehook

        def hook(dropped: Any) -> None:
            if isinstance(dropped.exc_value, KeyboardInterrupt):
                self._end(dropped.exc_value, None, math.nan)
            else:
                previous(dropped)

        sys.unraisablehook = hook
        try:
            yield
        finally:
            sys.unraisablehook = previous
            self._alive.clear()  # they refer back to this, and would keep a run's arrays alive
