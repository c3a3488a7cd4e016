"""This module reads the functions that are given to `tb.Case`, by their names and signatures."""

import inspect
import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from testbench.base.errors import InputError
from testbench.base.names import unique
from testbench.base.tracebacks import place
from testbench.problems.ode.case import Direction
from testbench.problems.ode.functions import FunctionEvent
from testbench.problems.ode.schema import MAX_EVENTS
from testbench.problems.ode.user_function import UserFunction

Function = Callable[..., Any]


def function_name(key: str, function: Any, fallback: str) -> str:
    """Return a function's name, or `fallback` for a lambda. Refuse what is not callable."""
    if not callable(function):
        raise InputError(
            f"{key}: is {function!r:.60}; give the function itself, without calling it."
        )
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    return name if name.isidentifier() else fallback


def describe_model(fun: Any, n: int) -> str:
    """Return the case's description, which says where its function is defined."""
    plain = getattr(fun, "py_func", getattr(fun, "func", fun))
    code = getattr(plain, "__code__", None)
    where = f" ({place(code.co_filename, code.co_firstlineno)})" if code else ""
    states = "1 state" if n == 1 else f"{n:,} states"
    return f"A Python function{where} of {states}."


def unvectorised(fun: Function) -> Function:
    """Return a function of a flat state, from one that takes states as columns."""
    return lambda t, y, *args: np.ravel(fun(t, y[:, None], *args))


def _positional_parameters(function: Function) -> list[inspect.Parameter] | None:
    """Return a function's positional parameters, or None if it has *args or no signature."""
    try:
        parameters = inspect.signature(getattr(function, "py_func", function)).parameters.values()
    except (TypeError, ValueError):
        return None
    if any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
        return None
    return [
        parameter
        for parameter in parameters
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
    ]


def parameter_indices(
    fun: Function, args: tuple[Any, ...], states: tuple[str, ...]
) -> dict[str, int]:
    """Return the index of each of `args` that is a finite number, by the name it has in `fun`."""
    after_t_and_y = (_positional_parameters(fun) or [])[2:]
    indices = {}
    for i, (parameter, value) in enumerate(zip(after_t_and_y, args, strict=False)):
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if is_number and math.isfinite(value) and parameter.name not in states:
            indices[parameter.name] = i
    return indices


def _named_functions(key: str, given: Any, fallback: str) -> dict[str, Function]:
    """Return functions by unique names, from None, one function, a list or a mapping."""
    if isinstance(given, Mapping):
        for name, function in given.items():
            function_name(f"{key}[{name!r}]", function, fallback)
        return {str(name): function for name, function in given.items()}
    if given is None:
        return {}
    named: dict[str, Function] = {}
    for function in given if isinstance(given, Iterable) else [given]:
        named[unique(function_name(key, function, fallback), named)] = function
    return named


def read_events(given: Any) -> tuple[FunctionEvent, ...]:
    """Return the events from None, one function, a list of them or a mapping by name."""
    functions = _named_functions("events", given, "event")
    if len(functions) > MAX_EVENTS:
        raise InputError(f"events: {len(functions)} are over the limit of {MAX_EVENTS}. Use fewer.")
    return tuple(_read_event(name, function) for name, function in functions.items())


def _read_event(name: str, function: Function) -> FunctionEvent:
    """Return an event from a function that may have SciPy's `terminal` and `direction`."""
    terminal = getattr(function, "terminal", 0) or 0
    is_number = isinstance(terminal, int | float | np.generic)
    if not (is_number and float(terminal).is_integer() and float(terminal) >= 0):
        raise InputError(f"{name}.terminal: is {terminal!r:.60}; give True, False or a count.")
    sign = getattr(function, "direction", 0)
    if not isinstance(sign, numbers.Real):
        raise InputError(f"{name}.direction: is {sign!r:.60}; give -1, 0 or 1.")
    direction: Direction
    if sign == 0:
        direction = "either"
    elif sign < 0:
        direction = "falling"
    else:
        direction = "rising"
    count = int(float(terminal))
    return FunctionEvent(
        name,
        direction,
        stop=count > 0,
        function=UserFunction(f"event '{name}'", function, 1),
        occurrences_before_stop=max(count - 1, 0),
    )


def _accepting_args(function: Function, required_count: int, args_count: int) -> Function:
    """Return a function that accepts `args`, and passes them on only if it can take them all."""
    parameters = _positional_parameters(function)
    if parameters is None or len(parameters) >= required_count + args_count:
        return function
    return lambda *given: function(*given[:required_count])


def read_invariants(given: Any, args_count: int) -> dict[str, UserFunction]:
    """Return the invariants as functions of (t, y, *args), whichever of those they take."""

    def with_full_signature(function: Function) -> Function:
        parameters = _positional_parameters(function) or []
        required = [parameter for parameter in parameters if parameter.default is parameter.empty]
        if len(required) == 1:
            return lambda t, y, *args: function(y)
        return _accepting_args(function, 2, args_count)

    return {
        name: UserFunction(f"invariant '{name}'", with_full_signature(function), 1)
        for name, function in _named_functions("invariants", given, "invariant").items()
    }


def read_exact(exact: Function, n: int, args_count: int) -> UserFunction:
    """Return the exact solution as a function of (t, y, *args) that ignores y."""
    function_name("exact", exact, "")
    function = _accepting_args(exact, 1, args_count)
    return UserFunction("exact", lambda t, y, *args: function(t, *args), n)
