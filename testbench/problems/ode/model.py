"""`tb.Case`: from the arguments of SciPy's `solve_ivp` to a checked case."""

import inspect
import math
import numbers
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from testbench.base.arrays import Floats
from testbench.base.errors import InputError, require_positive, suggest
from testbench.base.names import unique
from testbench.base.tracebacks import place, quietly
from testbench.problems.ode.complex_states import (
    jacobian_of_parts,
    names_of_parts,
    on_parts,
    parts_of,
)
from testbench.problems.ode.functions import FunctionCase, FunctionEvent, Functions
from testbench.problems.ode.schema import MAX_EVENTS, MAX_FUNCTION_STATES, OdeFile
from testbench.problems.ode.sparsity import jacobian_of
from testbench.problems.ode.user_function import UserFunction

Function = Callable[..., Any]
SCIPY_METHODS = ("RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA")
SCIPY_RTOL, SCIPY_ATOL = 1e-3, 1e-6
LEAST_ATOL = 1e-100
"""Stands for an atol of 0, whose error weights would not be finite."""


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
    jac: Any = None,
    jac_sparsity: Any = None,
    lband: int | None = None,
    uband: int | None = None,
    exact: Function | None = None,
    invariants: Function | Sequence[Function] | Mapping[str, Function] | None = None,
    break_points: ArrayLike = (),
    names: Sequence[str] | None = None,
    title: str = "",
    **unknown: Any,
) -> FunctionCase:
    """A case from `fun(t, y, *args)`. The arguments up to `uband` are those of `solve_ivp`.

    `exact(t)` gives the true states, and each of `invariants` is a function of (t, y); both may
    also take the `args`. Steps end on the `break_points`, the times at which `fun` jumps or has a
    kink. `names` are those of the states.
    """
    for key in unknown:
        known = list(inspect.signature(Case).parameters)[:-1]
        raise InputError(f"Case: unknown option '{key}'. {suggest(key, known)}")
    span, initial, extra = _span(t_span), _initial(y0), _args(args)
    name, n = _name_of("fun", fun, "model"), len(initial)
    states = _states(names, n)
    rhs = UserFunction(name, _on_columns(fun) if vectorized else fun, n)
    jac, sparsity = jacobian_of(jac, jac_sparsity, lband, uband, span[0], initial, extra)
    equations = Functions(
        states=states,
        fun=rhs,
        args=extra,
        span=span,
        initial=initial,
        events=_events(events),
        jac=jac,
        sparsity=sparsity,
    )
    method = _method(method)
    tolerances, weights = _tolerances(rtol, atol, n, str(method).startswith("scipy:"))
    if method is None and (jac or sparsity is not None):  # only an implicit method has a use for it
        method = "radau5"
    places = _places(fun, extra, states)
    require_positive("first_step", first_step)
    case = FunctionCase(
        name=name,
        file=OdeFile(span=[], title=str(title), description=_described(fun, n), **tolerances),
        equations=equations,
        parameters={key: float(extra[i]) for key, i in places.items()},
        invariants=_invariants(invariants, len(extra)),
        method=method,
        origin=uuid.uuid4().hex,
        places=places,
        named=names is not None,
        exact=None if exact is None else _exact(exact, n, len(extra)),
        breaks=_numbers("break_points", break_points).ravel(),
        largest_step=None if max_step == math.inf else max_step,
        first_step=first_step,
        atol_weights=weights,
        t_eval=None if t_eval is None else _times(t_eval, span),
        dense_output=bool(dense_output),
    ).checked()
    case = _in_parts(case) if np.iscomplexobj(initial) else case
    surfaces = [event.function for event in case.equations.events]
    for each in filter(
        None, [case.equations.fun, *surfaces, *case.invariants.values(), case.exact]
    ):
        _require_fit(each, span[0], case.initial, extra)
    return case


def _in_parts(case: FunctionCase) -> FunctionCase:
    old, weights = case.equations, case.atol_weights
    jac, sparsity = jacobian_of_parts(old.jac, old.sparsity)
    equations = replace(
        old,
        states=names_of_parts(old.states),
        fun=on_parts(old.fun, True),
        initial=parts_of(old.initial),
        events=tuple(replace(x, function=on_parts(x.function, False)) for x in old.events),
        jac=jac,
        sparsity=sparsity,
    )
    return replace(
        case,
        equations=equations,
        invariants={name: on_parts(x, False) for name, x in case.invariants.items()},
        exact=case.exact and on_parts(case.exact, True),
        atol_weights=None if weights is None else np.repeat(weights, 2),
        complex_states=True,
    )


def _require_fit(function: UserFunction, t: float, y: Floats, args: tuple[Any, ...]) -> None:
    fault = function.fault(t, y, args)
    if function.compiled and not fault:  # compiled code reads past an array's end without a word
        with quietly(), suppress(Exception):
            try:
                function.call.py_func(t, y.copy(), *args)  # type: ignore[attr-defined]
            except IndexError as error:
                fault = function.raised(error, t)
    if fault:
        called = ", ".join(["t", "y", *(f"args[{i}]" for i in range(len(args)))])
        raise InputError(f"{fault.words} It is called with ({called}), as by solve_ivp.")


def _numbers(key: str, given: Any) -> Floats:
    try:
        if not np.iscomplexobj(given):
            values = np.array(given, float, ndmin=1)
            if np.isfinite(values).all():
                return values
    except (TypeError, ValueError):
        pass
    raise InputError(f"{key}: is {given!r:.60}; give finite, real numbers.")


def _span(t_span: Any) -> tuple[float, float]:
    ends = _numbers("t_span", t_span)
    if ends.shape != (2,) or ends[0] == ends[1]:
        raise InputError(f"t_span: is {t_span!r:.60}; give two different times, as in (0, 10).")
    return float(ends[0]), float(ends[1])


def _initial(y0: Any) -> Any:
    """Of floats, or of complex numbers."""
    kind: type = float
    with suppress(ValueError):  # a ragged list is refused below
        if np.iscomplexobj(y0) and np.ndim(y0) < 2:
            y0, kind = parts_of(y0), complex
    initial = _numbers("y0", y0)
    if initial.ndim != 1 or not len(initial):
        raise InputError(f"y0: has the shape {initial.shape}. Give a flat list, as y0.ravel() is.")
    if len(initial) > MAX_FUNCTION_STATES:
        raise InputError(
            f"y0: {len(initial):,} states are over the limit of {MAX_FUNCTION_STATES:,}. Use a "
            "coarser grid."
        )
    return initial.view(kind)


def _args(args: Any) -> tuple[Any, ...]:
    if args is not None and not isinstance(args, Iterable):
        raise InputError(f"args: is {args!r:.60}; give a tuple, as in args=({args!r:.60},).")
    return () if args is None else tuple(args)


def _times(t_eval: Any, span: tuple[float, float]) -> Floats:
    times, direction = _numbers("t_eval", t_eval), np.sign(span[1] - span[0])
    inside = (min(span) <= times).all() and (times <= max(span)).all()
    if times.ndim != 1 or not inside or (np.diff(times) * direction <= 0).any():
        raise InputError("t_eval: give times within t_span, in the order in which they are met.")
    return times


def _states(names: Any, n: int) -> tuple[str, ...]:
    if names is None:
        return tuple(f"y{i}" for i in range(n))
    given = names.replace(",", " ").split() if isinstance(names, str) else names
    states = tuple(map(str, given)) if isinstance(given, Iterable) else ()
    if len(states) != n:
        raise InputError(f"names: has {len(states)} for {n} states. Give one for each.")
    if len({"t", "", *states}) != n + 2:
        raise InputError("names: give each state a name of its own, other than t.")
    return states


def _name_of(key: str, function: Any, otherwise: str) -> str:
    if not callable(function):
        raise InputError(
            f"{key}: is {function!r:.60}; give the function itself, without calling it."
        )
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    return name if name.isidentifier() else otherwise


def _described(fun: Any, n: int) -> str:
    plain = getattr(fun, "py_func", getattr(fun, "func", fun))
    code = getattr(plain, "__code__", None)
    where = f" ({place(code.co_filename, code.co_firstlineno)})" if code else ""
    return f"A Python function{where} of {n:,} state{'s' * (n > 1)}."


def _on_columns(fun: Function) -> Function:
    return lambda t, y, *args: np.ravel(fun(t, y[:, None], *args))


def _positional(function: Function) -> list[inspect.Parameter] | None:
    """None if it takes any number of arguments, or won't say."""
    try:
        parameters = inspect.signature(getattr(function, "py_func", function)).parameters.values()
    except (TypeError, ValueError):
        return None
    if any(x.kind is x.VAR_POSITIONAL for x in parameters):
        return None
    return [x for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]


def _places(fun: Function, args: tuple[Any, ...], states: tuple[str, ...]) -> dict[str, int]:
    """The `args` that are numbers are parameters, under the names that `fun` has for them."""
    return {
        parameter.name: i
        for i, (parameter, value) in enumerate(
            zip((_positional(fun) or [])[2:], args, strict=False)
        )
        if isinstance(value, numbers.Real) and not isinstance(value, bool)
        if math.isfinite(value) and parameter.name not in states
    }


def _several(key: str, given: Any, otherwise: str) -> dict[str, Function]:
    if isinstance(given, Mapping):
        for name, function in given.items():
            _name_of(f"{key}[{name!r}]", function, otherwise)
        return {str(name): function for name, function in given.items()}
    named: dict[str, Function] = {}
    for function in given if isinstance(given, Iterable) else [given] * (given is not None):
        named[unique(_name_of(key, function, otherwise), named)] = function
    return named


def _events(given: Any) -> tuple[FunctionEvent, ...]:
    functions, events = _several("events", given, "event"), []
    if len(functions) > MAX_EVENTS:
        raise InputError(f"events: {len(functions)} are over the limit of {MAX_EVENTS}.")
    for name, function in functions.items():
        terminal, sign = getattr(function, "terminal", 0) or 0, getattr(function, "direction", 0)
        if not (
            isinstance(terminal, int | float | np.generic)
            and float(terminal) % 1 == 0 <= float(terminal)
        ):
            raise InputError(f"{name}.terminal: is {terminal!r:.60}; give True, False or a count.")
        if not isinstance(sign, numbers.Real):
            raise InputError(f"{name}.direction: is {sign!r:.60}; give -1, 0 or 1.")
        direction: Any = "either" if sign == 0 else "falling" if sign < 0 else "rising"
        surface, count = UserFunction(f"event '{name}'", function, 1), int(float(terminal))
        events.append(FunctionEvent(name, direction, count > 0, surface, max(count - 1, 0)))
    return tuple(events)


def _with_or_without_args(function: Function, own: int, count: int) -> Function:
    """It has `own` arguments, and takes the `count` others only if it has room for them all."""
    takes = _positional(function)
    if takes is None or len(takes) >= own + count:
        return function
    return lambda *given: function(*given[:own])


def _invariants(given: Any, count: int) -> dict[str, UserFunction]:
    def of_time_and_state(function: Function) -> Function:
        takes = _positional(function)
        required = takes and [x for x in takes if x.default is x.empty]
        if required and len(required) == 1:
            return lambda t, y, *args: function(y)
        return _with_or_without_args(function, 2, count)

    return {
        name: UserFunction(f"invariant '{name}'", of_time_and_state(function), 1)
        for name, function in _several("invariants", given, "invariant").items()
    }


def _exact(exact: Function, n: int, count: int) -> UserFunction:
    _name_of("exact", exact, "")
    function = _with_or_without_args(exact, 1, count)
    return UserFunction("exact", lambda t, y, *args: function(t, *args), n)


def _method(method: Any) -> str | None:
    name = getattr(method, "__name__", method)
    if name in SCIPY_METHODS:
        return f"scipy:{name}"
    if method is not None and not isinstance(method, str):
        raise InputError(
            f"method: is {method!r:.60}; give a name here, and your own solver to tb.solve."
        )
    return method


def _tolerances(
    rtol: Any, atol: Any, n: int, is_scipys: bool
) -> tuple[dict[str, Any], Floats | None]:
    """The keys of a case file, and each state's atol in units of the least, if they differ."""
    if rtol is None and atol is None:
        return {"rtol": SCIPY_RTOL} if is_scipys else {}, None
    relative = _numbers("rtol", SCIPY_RTOL if rtol is None else rtol)
    absolute = _numbers("atol", SCIPY_ATOL if atol is None else atol)
    for key, values in ("rtol", relative), ("atol", absolute):
        if values.shape not in ((1,), (n,)) or (values < 0).any():
            raise InputError(f"{key}: give one number that is not negative, or one for each state.")
    absolute = np.maximum(absolute, LEAST_ATOL)
    least_rtol = max(float(relative.min()), 100 * math.ulp(1))  # as solve_ivp raises it
    weights = absolute / absolute.min() if np.ptp(absolute) else None
    return {"rtol": least_rtol, "atol": float(absolute.min())}, weights
