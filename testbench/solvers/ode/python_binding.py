"""A case's Python functions as the steppers call them: directly if compiled, else called back."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any

import numba
import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.base.jit import compile_cfunc
from testbench.base.numba_internals import compilation_id
from testbench.base.tracebacks import silencing_user_code
from testbench.methods.rules import Method
from testbench.problems.ode.functions import FunctionCase
from testbench.problems.ode.sparsity import ConstantJacobian
from testbench.problems.ode.user_function import UserFunction
from testbench.solvers.ode import jitted
from testbench.solvers.ode.binding import DIRECTION_SIGNS, Binding, Function
from testbench.solvers.ode.callbacks import Callbacks
from testbench.solvers.ode.compiled.relay import BUFFERS, COUNT, relay
from testbench.solvers.ode.compiled.state import ASSIGNMENT, EVENT, Ending, Events, Workspace
from testbench.solvers.ode.settings import is_lsoda
from testbench.solvers.ode.steppers import Algebra, dense_algebra

MIN_SPARSE_STATES = 40
"""With fewer states than this, a dense LU costs less than a call back to Python."""
_NO_ASSIGNMENTS, _NO_EVENTS = np.zeros(0, ASSIGNMENT), np.zeros(0, EVENT)


class FunctionBinding(Binding):
    """The binding of a case that is given by Python functions."""

    def __init__(self, case: FunctionCase) -> None:
        self.case, self.equations = case, case.equations
        n, events = len(case.states), case.equations.events
        self.args_type = _numba_type(self.equations.args) if self.equations.fun.compiled else None
        args_size = 0 if self.args_type is None else jitted.storage_size(self.args_type)
        self.p = np.zeros(BUFFERS + 2 * n + args_size)
        self.resting = np.zeros(len(events))
        self.p[COUNT] = n
        self.assignments, self.events = _NO_ASSIGNMENTS, _NO_EVENTS
        if events:
            self.events = np.zeros(len(events), EVENT)
            settings = [
                (DIRECTION_SIGNS[event.direction], event.stop, event.occurrences_before_stop)
                for event in events
            ]
            self.events[["direction", "stops", "firings_before_stop"]] = settings
        self.uses_sparse_algebra = case.large or (case.sparse and n >= MIN_SPARSE_STATES)
        """Whether linear systems are solved in Python, by `solvers.ode.sparse`."""
        self.jac = self.equations.jac and UserFunction("jac", self.equations.jac, n * n)
        self.calls_python = False
        """Whether the compiled stepper calls back to Python at all."""

    def connect(self, work: Workspace, events: Events, implicit: bool) -> None:
        self.work = work
        self.callbacks = Callbacks(work)
        work.run["functions"]["rhs"] = self._address(self.equations.fun)
        work.run["control"]["tracks_undefined"] = True
        for k, event in enumerate(self.equations.events):
            events.records["function"][k] = self._address(event.function)
        if implicit and self.jac and not self.uses_sparse_algebra:
            work.run["functions"]["jac"] = self._address(self.jac)
        if implicit and self.uses_sparse_algebra:
            self.calls_python = True
        if self.calls_python:
            self.quick_evaluations = 100

    def link(self, work: Workspace) -> None:
        if self.python_rhs:
            work.run["functions"]["rhs"] = compile_cfunc(relay).address

    def python_function(self, address: int) -> Function | None:
        return self.callbacks.by_address.get(address)

    def _address(self, function: UserFunction) -> int:
        """Return the address of the function's machine code, or else of a callback to it."""
        call: Any = function.call
        args, n = self.equations.args, len(self.work.y)
        if self.args_type is not None and function.compiled:
            version = compilation_id(call)
            if compiled := jitted.compile_callback(call, self.args_type, n, function.size, version):
                return compiled.address
        self.calls_python = True
        if function is self.equations.fun:
            self.python_rhs = self.callbacks.wrap_rhs(function, args)
            return 0  # until `link`
        if function is self.jac:
            call = partial(_flat_jacobian, call)
        return self.callbacks.wrap_state_function(function, call, args, function.size)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Lend `args` to compiled code, and afterwards raise or record what a callback raised."""
        with ExitStack() as stack:
            if self.args_type is not None and self.equations.args:
                storage = self.p[BUFFERS + 2 * len(self.work.y) :]
                jitted.lend_args(storage, self.equations.args, False)
                stack.callback(jitted.lend_args, storage, self.equations.args, True)
            if self.calls_python:
                stack.enter_context(silencing_user_code())
                warnings.simplefilter("error", np.exceptions.ComplexWarning)
                stack.enter_context(self.callbacks.running())
            yield
        if error := self.callbacks.error:
            owner, t = self.callbacks.source
            if not (isinstance(error, Exception) and isinstance(owner, UserFunction)):
                raise error
            self.work.run["ending"]["code"] = Ending.NOT_FINITE
            self.fault = owner.fault_from_exception(error, t)

    def algebra(self) -> Algebra:
        if not self.uses_sparse_algebra:
            return dense_algebra
        from testbench.solvers.ode.sparse.systems import sparse_algebra

        return partial(sparse_algebra, self.equations, self.work, self.callbacks, self.jac)

    def scipy_options(self, method: Method) -> dict[str, Any]:
        options = implicit_options(self.case, method)
        if callable(jac := options.get("jac")):
            options["jac"] = partial(self._jacobian, jac)
        return {"jac": None, **options}

    def _jacobian(self, jac: Callable[..., Any], t: float, y: Floats) -> Any:
        """Call the user's `jac` for a SciPy solver, and count the call."""
        self.work.run["counts"]["jacobians"] += 1
        try:
            return jac(t, y, *self.equations.args)
        except Exception as error:
            assert self.jac
            raise InputError(self.jac.fault_from_exception(error, t).message) from None


def implicit_options(case: FunctionCase, method: Method) -> dict[str, Any]:
    """Return the options of `solve_ivp` that only its implicit methods take."""
    jac, pattern = case.jac, case.jac_sparsity
    if not method.implicit:
        return {}
    if is_lsoda(method):
        options = {**_lsoda_jacobian(case), "min_step": case.min_step}
        return {name: value for name, value in options.items() if value is not None}
    if isinstance(jac, ConstantJacobian):
        return {"jac": jac.matrix}
    if jac:
        return {"jac": jac}
    return {} if pattern is None else {"jac_sparsity": pattern}


def _lsoda_jacobian(case: FunctionCase) -> dict[str, Any]:
    """Return what LSODA is told of the Jacobian. It takes a band or a function, but no matrix."""
    if band := case.equations.band:
        return {"lband": band.lower, "uband": band.upper, "jac": band.packed_jac}
    if case.jac_sparsity is not None:
        offsets = np.subtract(*case.jac_sparsity.nonzero())
        lower, upper = int(offsets.max(initial=0)), -int(offsets.min(initial=0))
        return {"lband": lower, "uband": upper} if 2 * lower + upper < len(case.states) else {}
    return {} if isinstance(case.jac, ConstantJacobian) else {"jac": case.jac}


def _numba_type(args: tuple[Any, ...]) -> Any:
    """Return the numba type of `args`, or None if compiled code can't hold on to them."""
    # Plain numbers have their type cached, since `numba.typeof` takes as long as a short run.
    if all(type(arg) in (float, int) for arg in args):
        return _type_of_numbers(tuple(map(type, args)))
    try:
        return None if any(isinstance(arg, list | set) for arg in args) else numba.typeof(args)
    except ValueError:
        return None


@cache
def _type_of_numbers(kinds: tuple[type, ...]) -> Any:
    return numba.typeof(tuple(kind() for kind in kinds))


def _flat_jacobian(jac: Callable[..., Any], *given: Any) -> Any:
    """Call `jac`, and return its matrix as a flat dense array."""
    matrix = jac(*given)
    return np.ravel(matrix.toarray() if hasattr(matrix, "toarray") else matrix)
