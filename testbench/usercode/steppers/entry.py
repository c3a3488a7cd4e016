"""The calls that lead from what a user gave to a step or a run.

That is one function; or a class or a factory, perhaps a setter of the initial state, and a method.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from inspect import Parameter
from types import FunctionType
from typing import Any, NamedTuple

from testbench.usercode.loading import UnboundMethod
from testbench.usercode.steppers.roles import RHS_ROLES, roles_for

STEP_METHODS = ("step", "do_step", "advance", "update", "take_step", "next_step", "__step__")
"""A method with one of these names is taken to make one step."""
RUN_METHODS = ("solve", "integrate", "run", "simulate")
"""A method with one of these names is taken to make a run."""
SETTERS = ("set_initial_condition", "set_initial_conditions", "set_initial_value", "initialize")
"""A method with one of these names is taken to set the initial state."""
PLAIN_STEP_PARAMETERS = ("f", "t", "y", "h")
"""A function that does not name its parameters is taken to have these."""
MAX_OTHER_METHODS = 3
"""Of an object that has none of the usual methods, this many public ones are tried."""
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


@dataclass(frozen=True)
class Signature:
    """The named parameters of one callable, and the way to pass values to them."""

    parameters: tuple[Parameter, ...]
    takes_any_keyword: bool = False

    @classmethod
    def from_callable(cls, function: Any, is_unbound: bool = False) -> "Signature":
        """Return a callable's signature, without `self` if it is an unbound method."""
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):  # compiled code may not say
            parameters = [Parameter("args", Parameter.VAR_POSITIONAL)]
        else:
            if is_unbound:
                parameters = parameters[1:]
        kinds = {parameter.kind for parameter in parameters}
        named = [parameter for parameter in parameters if parameter.kind not in _VARIADIC]
        if not named and Parameter.VAR_POSITIONAL in kinds and not isinstance(function, type):
            named = [_positional_parameter(name) for name in PLAIN_STEP_PARAMETERS]
        return cls(tuple(named), Parameter.VAR_KEYWORD in kinds)

    @cached_property
    def positional_names(self) -> list[str]:
        """The parameters that are passed by position, which are those that have no default."""
        return [
            parameter.name
            for parameter in self.parameters
            if _is_required(parameter) and parameter.kind != Parameter.KEYWORD_ONLY
        ]

    @cached_property
    def _keyword_names(self) -> list[str]:
        names = [parameter.name for parameter in self.parameters]
        return [name for name in names if name not in self.positional_names]

    def call(self, function: Any, values: Mapping[str, Any], /, **keywords: Any) -> Any:
        """Call the function with those of the values that it has parameters for."""
        keywords |= {name: values[name] for name in self._keyword_names if name in values}
        return function(*[values[name] for name in self.positional_names], **keywords)

    def __str__(self) -> str:
        return f"({', '.join(parameter.name for parameter in self.parameters)})"


class Setter(NamedTuple):
    """A method that gives an object its initial state."""

    name: str
    signature: Signature


def _positional_parameter(name: str) -> Parameter:
    return Parameter(name, Parameter.POSITIONAL_ONLY)


def _is_required(parameter: Parameter) -> bool:
    return parameter.default is Parameter.empty


@dataclass(frozen=True, eq=False)
class EntryPoint:
    """One way to get a step or a run out of what a user gave."""

    name: str
    solver: Any
    """The function, class, factory or object that the user gave."""
    signature: Signature
    """The signature of the last call, which takes the step or makes the run."""
    method: str = "__call__"
    constructor: Signature | None = None
    """The signature of the class or the factory, if an object must be made first."""
    setter: Setter | None = None
    is_generator: bool = False
    namespace: dict[str, Any] = field(default_factory=dict)
    """The globals of the solver's file."""
    global_rhs: str | None = None
    """The name of a function in its file that the solver calls, in place of taking f."""

    @cached_property
    def setup_parameters(self) -> list[Parameter]:
        """The parameters of the constructor and the setter, which come before the last call."""
        parameters: list[Parameter] = []
        if self.constructor:
            parameters += self.constructor.parameters
        if self.setter:
            parameters += self.setter.signature.parameters
        return parameters

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """The parameters of all the calls, by name. One is required if any call requires it."""
        rhs = [_positional_parameter(self.global_rhs)] if self.global_rhs else []
        by_name: dict[str, Parameter] = {}
        for parameter in (*rhs, *self.setup_parameters, *self.signature.parameters):
            if _is_required(parameter) or parameter.name not in by_name:
                by_name[parameter.name] = parameter
        return by_name

    @property
    def required(self) -> list[str]:
        """The names of the parameters that have no default."""
        return [name for name, parameter in self.parameters.items() if _is_required(parameter)]

    def __str__(self) -> str:
        text = self.name
        if self.constructor:
            text = f"{self.name.partition('.')[0]}{self.constructor}"
        if self.setter:
            text += f".{self.setter.name}{self.setter.signature}"
        if self.method != "__call__":
            text += f".{self.method}"
        return f"{text}{self.signature}"

    def instantiate(self, values: Mapping[str, Any]) -> Any:
        """Make the calls before the last, and return the object or function that takes that one."""
        instance = self.constructor.call(self.solver, values) if self.constructor else self.solver
        if self.setter:
            self.setter.signature.call(getattr(instance, self.setter.name), values)
        return instance

    def call(self, instance: Any, values: Mapping[str, Any]) -> Any:
        """Make the last call, with the problem's f in place of any global one."""
        function = instance if self.method == "__call__" else getattr(instance, self.method)
        if not self.global_rhs:
            extra = {}
            if self.signature.takes_any_keyword:
                extra = {name: values[name] for name in values.keys() - self.parameters}
            return self.signature.call(function, values, **extra)
        own_rhs = self.namespace[self.global_rhs]
        self.namespace[self.global_rhs] = values[self.global_rhs]
        try:
            return self.signature.call(function, values)
        finally:
            self.namespace[self.global_rhs] = own_rhs


def entry_points(name: str, solver: Any) -> Iterator[EntryPoint]:
    """Yield every way in which the solver might be called, the likeliest first."""
    solver = getattr(solver, "py_func", solver)  # numba's own version takes only a compiled f
    if isinstance(solver, UnboundMethod):
        constructor = Signature.from_callable(solver.owner)
        yield from _object_entry_points(name, solver.owner, constructor, solver.owner, solver.name)
    elif isinstance(solver, type):
        yield from _object_entry_points(name, solver, Signature.from_callable(solver), solver)
    elif not _is_function(solver):
        yield from _object_entry_points(name, solver, None, solver)
    else:
        direct = _entry_point(name, solver, solver)
        yield direct
        product = _factory_product(solver, direct)
        if product is not None:
            yield from _object_entry_points(name, solver, direct.signature, product)
        for global_rhs in _global_rhs_names(solver):
            yield _entry_point(name, solver, solver, global_rhs=global_rhs)


def _is_function(value: object) -> bool:
    """Return whether this is a function, a `partial` or a decorated function."""
    return inspect.isroutine(value) or hasattr(value, "func") or hasattr(value, "__wrapped__")


def _entry_point(
    name: str,
    solver: Any,
    function: Any,
    is_unbound: bool = False,
    *,
    method: str = "__call__",
    constructor: Signature | None = None,
    setter: Setter | None = None,
    global_rhs: str | None = None,
) -> EntryPoint:
    """Return the entry point whose last call is to `function`."""
    unwrapped = inspect.unwrap(getattr(function, "func", function))
    return EntryPoint(
        name,
        solver,
        Signature.from_callable(function, is_unbound),
        method=method,
        constructor=constructor,
        setter=setter,
        is_generator=inspect.isgeneratorfunction(unwrapped),
        namespace=getattr(unwrapped, "__globals__", {}),
        global_rhs=global_rhs,
    )


def _object_entry_points(
    name: str, solver: Any, constructor: Signature | None, owner: Any, method: str | None = None
) -> Iterator[EntryPoint]:
    """Yield an entry point for each likely method, without and with any setter.

    `owner` is the class, or an object like the one that will be made.
    """
    if _is_function(owner):
        yield _entry_point(name, solver, owner, constructor=constructor)
        return

    def is_unbound(attribute: str) -> bool:
        value = inspect.getattr_static(owner, attribute, None)
        return isinstance(value, FunctionType) and isinstance(owner, type)

    def signature_of(attribute: str) -> Signature:
        return Signature.from_callable(getattr(owner, attribute), is_unbound(attribute))

    owner_type = owner if isinstance(owner, type) else type(owner)
    methods = [key for key in dir(owner_type) if callable(getattr(owner_type, key, None))]
    usual = [key for key in (*RUN_METHODS, "__call__", *STEP_METHODS) if key in methods]
    public = [key for key in methods if not key.startswith("_") and key not in SETTERS]
    candidates = usual or public[:MAX_OTHER_METHODS]
    if not (constructor and constructor.positional_names):
        # A plain step that needs nothing else is the likeliest to be meant, so it is tried first.
        plain_steps = [
            key
            for key in ("__call__", "step")
            if key in methods
            and len(signature_of(key).positional_names) == len(PLAIN_STEP_PARAMETERS)
        ]
        candidates = plain_steps + candidates
    first_setter = next((Setter(key, signature_of(key)) for key in SETTERS if key in methods), None)
    for candidate in [method] if method else dict.fromkeys(candidates):
        for setter in dict.fromkeys([None, first_setter]):
            yield _entry_point(
                name,
                solver,
                getattr(owner, candidate),
                is_unbound(candidate),
                method=candidate,
                constructor=constructor,
                setter=setter,
            )


def _factory_product(factory: Any, direct: EntryPoint) -> Any:
    """Return the solver that a function makes, or None if it is no factory.

    A factory takes no state, so any numbers will do for its arguments.
    """
    if direct.is_generator:
        return None
    values: dict[str, Any] = {}
    for name in direct.required:
        roles = roles_for(name)
        if ("y" in roles or "x" in roles) and roles[0] != "t0":
            return None
        values[name] = _zero_rhs if roles and roles[0] in RHS_ROLES else 1
    with suppress(Exception, SystemExit):
        product = direct.call(factory, values)
        if callable(product) or any(hasattr(product, key) for key in (*STEP_METHODS, *RUN_METHODS)):
            return product
    return None


def _zero_rhs(*_: Any) -> float:
    return 0.0


def _global_rhs_names(function: Callable[..., Any]) -> list[str]:
    """Return the functions of its own file that it uses, and are named like f or a force."""
    if not isinstance(function, FunctionType):
        return []
    return [
        name
        for name in function.__code__.co_names
        if isinstance(function.__globals__.get(name), FunctionType)
        and function.__globals__[name].__globals__ is function.__globals__
        and any(role in RHS_ROLES for role in roles_for(name))
    ]
