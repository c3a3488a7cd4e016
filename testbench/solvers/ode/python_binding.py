"""A case's Python functions as the steppers call them: directly if compiled, else called back."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any

import numba
import numpy as np

from testbench.base.errors import InputError
from testbench.base.numba_internals import version_of
from testbench.base.tracebacks import quietly
from testbench.methods.rules import Method
from testbench.problems.ode.functions import FunctionCase
from testbench.problems.ode.sparsity import Constant
from testbench.problems.ode.user_function import UserFunction
from testbench.solvers.ode import jitted
from testbench.solvers.ode.binding import SIGNS, Binding
from testbench.solvers.ode.callbacks import Callbacks
from testbench.solvers.ode.compiled.relay import BUFFERS, COUNT
from testbench.solvers.ode.compiled.state import ASSIGNMENT, EVENT, Ending, Events, Work
from testbench.solvers.ode.steppers import Algebra, dense

SPARSE_FROM = 40
"""With fewer states, a dense LU costs less than a call back to Python."""
_NO_ASSIGNMENTS, _NO_EVENTS = np.zeros(0, ASSIGNMENT), np.zeros(0, EVENT)


class FunctionBinding(Binding):
    def __init__(self, case: FunctionCase) -> None:
        self.case, self.equations = case, case.equations
        n, events = len(case.states), case.equations.events
        self.kind = _numba_type(self.equations.args) if self.equations.fun.compiled else None
        room = 0 if self.kind is None else jitted.room_for(self.kind)
        self.p = np.zeros(BUFFERS + 2 * n + room)
        self.resting = np.zeros(len(events))
        self.p[COUNT] = n
        self.assignments, self.events = _NO_ASSIGNMENTS, _NO_EVENTS
        if events:
            self.events = np.zeros(len(events), EVENT)
            settings = [(SIGNS[x.direction], x.stop, x.spared) for x in events]
            self.events[["direction", "stops", "spared"]] = settings
        self.outside = case.large or (case.sparse and n >= SPARSE_FROM)
        self.jac = self.equations.jac and UserFunction("jac", self.equations.jac, n * n)
        self.in_python = False

    def connect(self, work: Work, events: Events, implicit: bool) -> None:
        self.work, self.callbacks = work, Callbacks(work)
        work.run["functions"]["rhs"] = self._address(self.equations.fun)
        work.run["control"]["watched"] = True
        for k, event in enumerate(self.equations.events):
            events.each["function"][k] = self._address(event.function)
        if implicit and self.jac and not self.outside:
            work.run["functions"]["jac"] = self._address(self.jac)
        self.in_python |= implicit and self.outside
        self.effort = 100 if self.in_python else self.effort

    def _address(self, function: UserFunction) -> int:
        call: Any = function.call
        args, n = self.equations.args, len(self.work.y)
        if self.kind is not None and function.compiled:
            version = version_of(call)
            if compiled := jitted.jitted(call, self.kind, n, function.size, version):
                return compiled.address
        self.in_python = True
        if function is self.equations.fun:
            return self.callbacks.of_slopes(function, args)
        call = partial(_flattened, call) if function is self.jac else call
        return self.callbacks.of_state(function, call, args, function.size)

    @contextmanager
    def running(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self.kind is not None and self.equations.args:
                lend = partial(
                    jitted.lend, self.p[BUFFERS + 2 * len(self.work.y) :], self.equations.args
                )
                lend(False)
                stack.callback(lend, True)
            if self.in_python:
                stack.enter_context(quietly())
                warnings.simplefilter("error", np.exceptions.ComplexWarning)
                stack.enter_context(self.callbacks.running())
            yield
        if error := self.callbacks.error:
            owner, t = self.callbacks.source
            if not (isinstance(error, Exception) and isinstance(owner, UserFunction)):
                raise error
            self.work.run["ending"]["code"] = Ending.NOT_FINITE
            self.fault = owner.raised(error, t)

    def algebra(self) -> Algebra:
        if not self.outside:
            return dense
        from testbench.solvers.ode.sparse.systems import sparse_algebra

        return partial(sparse_algebra, self.equations, self.work, self.callbacks, self.jac)

    def scipy_options(self, method: Method) -> dict[str, Any]:
        options = jacobian_options(self.case, method)
        if callable(jac := options.get("jac")):
            options["jac"] = partial(self._jacobian, jac)
        return {"jac": None, **options}

    def _jacobian(self, jac: Callable[..., Any], t: float, y: Any) -> Any:
        self.work.run["counts"]["jacobians"] += 1
        try:
            return jac(t, y, *self.equations.args)
        except Exception as error:
            assert self.jac
            raise InputError(self.jac.raised(error, t).words) from None


def jacobian_options(case: FunctionCase, method: Method) -> dict[str, Any]:
    """What `solve_ivp` is told of the Jacobian. LSODA takes a band, but no matrix."""
    jac, pattern = case.equations.jac, case.equations.sparsity
    if not method.implicit:
        return {}
    lsoda = getattr(method.rule, "solver", None) == "LSODA"
    if lsoda and pattern is not None:
        offsets = np.subtract(*pattern.nonzero())
        lower, upper = int(offsets.max(initial=0)), -int(offsets.min(initial=0))
        return {"lband": lower, "uband": upper} if 2 * lower + upper < len(case.states) else {}
    if isinstance(jac, Constant):
        return {} if lsoda else {"jac": jac.matrix}
    return {"jac": jac} if jac else {} if pattern is None else {"jac_sparsity": pattern}


def _numba_type(args: tuple[Any, ...]) -> Any:
    """None if compiled code can't hold on to them."""
    if all(type(x) in (float, int) for x in args):  # numba takes as long as a short run to say
        return _type_of_numbers(tuple(map(type, args)))
    try:
        return None if any(isinstance(x, list | set) for x in args) else numba.typeof(args)
    except ValueError:
        return None


@cache
def _type_of_numbers(kinds: tuple[type, ...]) -> Any:
    return numba.typeof(tuple(kind() for kind in kinds))


def _flattened(jac: Callable[..., Any], *given: Any) -> Any:
    matrix = jac(*given)
    return np.ravel(matrix.toarray() if hasattr(matrix, "toarray") else matrix)
