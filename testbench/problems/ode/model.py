"""This module has `tb.Case`, which makes a checked case from the arguments of `solve_ivp`."""

import inspect
import math
import numbers
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from testbench.base.arrays import Floats
from testbench.base.errors import InputError, require_positive, suggest
from testbench.base.tracebacks import silencing_user_code
from testbench.problems.ode.callables import (
    Function,
    describe_model,
    function_name,
    parameter_indices,
    read_events,
    read_exact,
    read_invariants,
    unvectorised,
)
from testbench.problems.ode.complex_states import (
    names_of_parts,
    real_jacobian,
    to_real_parts,
    wrap_complex_function,
)
from testbench.problems.ode.functions import FunctionCase, Functions
from testbench.problems.ode.mass import read_constraints, read_mass
from testbench.problems.ode.schema import MAX_FUNCTION_STATES, OdeFile
from testbench.problems.ode.sparsity import read_band, read_jacobian
from testbench.problems.ode.user_function import UserFunction

SCIPY_METHODS = ("RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA")
"""These names of `solve_ivp`'s methods are taken to mean SciPy's own solvers."""
SCIPY_RTOL = 1e-3
"""This is the default `rtol` of `solve_ivp`."""
SCIPY_ATOL = 1e-6
"""This is the default `atol` of `solve_ivp`."""
MIN_ATOL = 1e-100
"""This stands in for an atol of 0, whose error weights would not be finite."""


def Case(
    fun: Function,
    t_span: Sequence[float],
    y0: ArrayLike,
    method: Any = None,
    t_eval: ArrayLike | None = None,
    dense_output: bool = False,
    events: Function | Sequence[Function] | None = None,
    vectorized: bool = False,
    args: Sequence[Any] | None = None,
    *,
    rtol: ArrayLike | None = None,
    atol: ArrayLike | None = None,
    first_step: float | None = None,
    max_step: float | None = None,
    min_step: float | None = None,
    jac: Any = None,
    jac_sparsity: Any = None,
    lband: int | None = None,
    uband: int | None = None,
    mass: Any = None,
    exact: Function | None = None,
    invariants: Function | Sequence[Function] | Mapping[str, Function] | None = None,
    break_points: ArrayLike = (),
    names: Sequence[str] | None = None,
    title: str = "",
    **unknown: Any,
) -> FunctionCase:
    """Return a case for the initial value problem `y′ = fun(t, y, *args)`, or `M·y′ = fun`.

    The arguments up to `uband` are those of `scipy.integrate.solve_ivp`, with the same meanings.

    Parameters
    ----------
    fun : callable
        The right-hand side, `fun(t, y, *args)`. It may be compiled by numba.
    t_span : pair of floats
        The start and the end.
    y0 : array_like
        The initial states, real or complex.
    method : str, optional
        The case's own method: a built-in name, or one of SciPy's, such as "RK45".
    t_eval : array_like, optional
        The times at which a solve returns the states. A run that ends before the first of them
        returns none.
    dense_output : bool
        Whether a solve returns an interpolant.
    events : callable or list of callables, optional
        Functions `g(t, y, *args)` whose zeros are found. Each may have the attributes `terminal`
        and `direction`.
    vectorized : bool
        Whether `fun` takes its states as columns.
    args : tuple, optional
        Further arguments of the functions. Those that are numbers become the case's parameters,
        under the names that `fun` has for them.
    rtol, atol : float or array_like, optional
        The tolerances of an adaptive method. An infinite `atol` leaves a state's error out of the
        control of the steps, unless the method needs it as a scale for that state.
    first_step, max_step : float, optional
        The first and the largest step of an adaptive method.
    min_step : float, optional
        The smallest step of LSODA. Other methods ignore it, as they do in `solve_ivp`.
    jac : callable, array_like or sparse matrix, optional
        The Jacobian of `fun`. For one state it may be a number. With `lband` or `uband` it may be
        packed as for LSODA, with a row for each diagonal.
    jac_sparsity : array_like or sparse matrix, optional
        The pattern of the Jacobian's nonzero entries.
    lband, uband : int, optional
        The lower and upper bandwidths of the Jacobian.
    mass : array_like or sparse matrix, optional
        The constant matrix M, or its diagonal. If it is singular the case is a DAE, whose index may
        be up to 3, and `y0` must satisfy its constraints.
    exact : callable, optional
        The true states, `exact(t)`. It may also take the `args`.
    invariants : callable, list or dict of callables, optional
        Quantities whose drift is measured, as functions of y or of (t, y). They may also take the
        `args` after (t, y).
    break_points : array_like
        The times at which `fun` jumps or has a kink. Steps end on them.
    names : list of str, optional
        The names of the states, which are otherwise y0, y1 and so on.
    title : str
        The title that reports show.
    **unknown : dict
        Any other keyword is refused, with the nearest known name.

    Returns
    -------
    FunctionCase
        The case, for `solve`, `converge` and the other studies.

    Raises
    ------
    InputError
        If an argument is invalid, one of the functions fails at the start, or a DAE's start is not
        consistent.

    Examples
    --------
    >>> import testbench as tb
    >>> def decay(t, y, k):
    ...     return -k * y
    >>> case = tb.Case(decay, (0, 1), [1.0], args=(2.0,), names=["u"])
    >>> case
    <ODE case 'decay': u>
    >>> case.parameters
    {'k': 2.0}
    """
    if unknown:
        option = next(iter(unknown))
        known = list(inspect.signature(Case).parameters)[:-1]
        raise InputError(f"Case: unknown option '{option}'. {suggest(option, known)}")
    span = _read_span(t_span)
    initial = _read_initial(y0)
    extra_args = _read_args(args)
    name = function_name("fun", fun, "model")
    n = len(initial)
    states = _read_state_names(names, n)
    matrix = read_mass(mass, n, np.iscomplexobj(initial))
    rhs = UserFunction(name, unvectorised(fun) if vectorized else fun, n)
    method = _read_method(method)
    jac, sparsity, band = read_jacobian(
        jac,
        jac_sparsity,
        read_band(lband, uband, n),
        span[0],
        initial,
        extra_args,
        square_is_full=method in ("scipy:Radau", "scipy:BDF"),
    )
    is_plain_function = name == getattr(fun, "__name__", None) and not inspect.ismethod(fun)
    equations = Functions(
        states=states,
        fun=rhs,
        args=extra_args,
        span=span,
        initial=initial,
        events=read_events(events),
        jac=jac,
        sparsity=sparsity,
        band=band,
        fun_name=name if is_plain_function else None,
        vectorized=bool(vectorized),
    )
    file_rtol, file_atol, weights = _read_tolerances(
        rtol, atol, n, str(method).startswith("scipy:")
    )
    if method is None and (jac or sparsity is not None):  # only an implicit method has a use for it
        method = "radau5"
    arg_indices = parameter_indices(fun, extra_args, states)
    require_positive("first_step", first_step)
    if isinstance(min_step, numbers.Real) and not min_step:  # 0 is solve_ivp's default
        min_step = None
    require_positive("min_step", min_step)
    case = FunctionCase(
        name=name,
        file=OdeFile(
            span=[],
            title=str(title),
            description=describe_model(fun, n),
            rtol=file_rtol,
            atol=file_atol,
        ),
        equations=equations,
        parameters={key: float(extra_args[i]) for key, i in arg_indices.items()},
        invariants=read_invariants(invariants, len(extra_args)),
        method=method,
        origin=uuid.uuid4().hex,
        arg_indices=arg_indices,
        has_state_names=names is not None,
        exact=None if exact is None else read_exact(exact, n, len(extra_args)),
        breaks=_read_numbers("break_points", break_points).ravel(),
        largest_step=None if max_step == math.inf else max_step,
        min_step=min_step,
        first_step=first_step,
        atol_weights=weights,
        t_eval=None if t_eval is None else _read_t_eval(t_eval, span),
        dense_output=bool(dense_output),
    ).checked()
    if np.iscomplexobj(initial):
        case = _to_real_case(case)
    event_functions = [event.function for event in case.equations.events]
    functions = [case.equations.fun, *event_functions, *case.invariants.values()]
    if case.exact is not None:
        functions.append(case.exact)
    for function in functions:
        _check_at_start(function, span[0], case.initial, extra_args)
    if matrix is None:
        return case
    case = case.with_mass(matrix)
    assert case.dae
    constraints = read_constraints(case.equations, case.dae, case.invariants)
    return replace(
        case, invariants={**constraints, **case.invariants}, constraints=tuple(constraints)
    )


def _to_real_case(case: FunctionCase) -> FunctionCase:
    """Return a case with complex states as one of their real and imaginary parts."""
    original = case.equations
    jac, sparsity = real_jacobian(original.jac, original.sparsity)
    events = tuple(
        replace(event, function=wrap_complex_function(event.function, gives_states=False))
        for event in original.events
    )
    equations = replace(
        original,
        states=names_of_parts(original.states),
        fun=wrap_complex_function(original.fun, gives_states=True),
        initial=to_real_parts(original.initial),
        events=events,
        jac=jac,
        sparsity=sparsity,
        band=None,
    )
    invariants = {
        name: wrap_complex_function(invariant, gives_states=False)
        for name, invariant in case.invariants.items()
    }
    return replace(
        case,
        equations=equations,
        invariants=invariants,
        exact=None if case.exact is None else wrap_complex_function(case.exact, gives_states=True),
        atol_weights=None if case.atol_weights is None else np.repeat(case.atol_weights, 2),
        complex_states=True,
    )


def _check_at_start(function: UserFunction, t: float, y: Floats, args: tuple[Any, ...]) -> None:
    """Refuse a function that fails at (t, y), or returns the wrong shape there."""
    fault = function.fault(t, y, args)
    if function.compiled and not fault:  # compiled code does not check its indices
        with silencing_user_code(), suppress(Exception):
            try:
                function.call.py_func(t, y.copy(), *args)  # type: ignore[attr-defined]
            except IndexError as error:
                fault = function.fault_from_exception(error, t)
    if fault:
        called = ", ".join(["t", "y", *(f"args[{i}]" for i in range(len(args)))])
        raise InputError(
            f"{fault.message} The function is called with ({called}), as by solve_ivp."
        )


def _read_numbers(key: str, given: Any, *, may_be_infinite: bool = False) -> Floats:
    """Return the argument `key` as an array of floats, or refuse it."""
    try:
        if not np.iscomplexobj(given):
            values = np.array(given, float, ndmin=1)
            if (~np.isnan(values) if may_be_infinite else np.isfinite(values)).all():
                return values
    except (TypeError, ValueError):
        pass
    wanted = "real numbers" if may_be_infinite else "finite, real numbers"
    raise InputError(f"{key}: is {given!r:.60}; give {wanted}.")


def _read_span(t_span: Any) -> tuple[float, float]:
    ends = _read_numbers("t_span", t_span)
    if ends.shape != (2,) or ends[0] == ends[1]:
        raise InputError(f"t_span: is {t_span!r:.60}; give two different times, as in (0, 10).")
    return float(ends[0]), float(ends[1])


def _read_initial(y0: Any) -> Any:
    """Return y0 as a flat array of floats, or of complex numbers."""
    dtype: type = float
    with suppress(ValueError):  # a ragged list is refused below
        if np.iscomplexobj(y0) and np.ndim(y0) < 2:
            y0, dtype = to_real_parts(y0), complex
    initial = _read_numbers("y0", y0)
    if initial.ndim != 1 or not len(initial):
        raise InputError(f"y0: has the shape {initial.shape}. Give a flat list, as y0.ravel() is.")
    if len(initial) > MAX_FUNCTION_STATES:
        raise InputError(
            f"y0: {len(initial):,} states are over the limit of {MAX_FUNCTION_STATES:,}. Use a "
            "coarser grid."
        )
    return initial.view(dtype)


def _read_args(args: Any) -> tuple[Any, ...]:
    if args is not None and not isinstance(args, Iterable):
        raise InputError(f"args: is {args!r:.60}; give a tuple, as in args=({args!r:.60},).")
    return () if args is None else tuple(args)


def _read_t_eval(t_eval: Any, span: tuple[float, float]) -> Floats:
    """Return `t_eval`, which must lie in the span and run in its direction."""
    times = _read_numbers("t_eval", t_eval)
    direction = np.sign(span[1] - span[0])
    inside = (min(span) <= times).all() and (times <= max(span)).all()
    if times.ndim != 1 or not inside or (np.diff(times) * direction <= 0).any():
        raise InputError("t_eval: give times within t_span, in the order in which they are met.")
    return times


def _read_state_names(names: Any, n: int) -> tuple[str, ...]:
    """Return `n` distinct names from a list or a string, or y0, y1 and so on for None."""
    if names is None:
        return tuple(f"y{i}" for i in range(n))
    given = names.replace(",", " ").split() if isinstance(names, str) else names
    states = tuple(map(str, given)) if isinstance(given, Iterable) else ()
    if len(states) != n:
        raise InputError(f"names: has {len(states)} for {n} states. Give one for each state.")
    if len({"t", "", *states}) != n + 2:
        raise InputError("names: give each state a name of its own, other than t.")
    return states


def _read_method(method: Any) -> str | None:
    """Return the testbench's name for a method, which may be given as one of SciPy's classes."""
    name = getattr(method, "__name__", method)
    if name in SCIPY_METHODS:
        return f"scipy:{name}"
    if method is not None and not isinstance(method, str):
        raise InputError(
            f"method: is {method!r:.60}; give a name here, and your own solver to tb.solve."
        )
    return method


def _read_tolerances(
    rtol: Any, atol: Any, n: int, is_scipy_method: bool
) -> tuple[float | None, float | None, Floats | None]:
    """Return the case's rtol and atol, and each state's atol over the smallest, if they differ."""
    if rtol is None and atol is None:
        return (SCIPY_RTOL if is_scipy_method else None), None, None
    relative = _read_numbers("rtol", SCIPY_RTOL if rtol is None else rtol)
    absolute = _read_numbers("atol", SCIPY_ATOL if atol is None else atol, may_be_infinite=True)
    for key, values in ("rtol", relative), ("atol", absolute):
        if values.shape not in ((1,), (n,)) or (values < 0).any():
            raise InputError(f"{key}: give one number that is not negative, or one for each state.")
    absolute = np.maximum(absolute, MIN_ATOL)
    min_rtol = max(float(relative.min()), 100 * math.ulp(1))  # as solve_ivp raises it
    smallest = float(absolute.min()) if np.isfinite(absolute).any() else SCIPY_ATOL
    weights = np.broadcast_to(absolute / smallest, n)
    return min_rtol, smallest, weights if weights.max() > 1 else None
