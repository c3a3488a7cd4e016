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
from typing import Any

from testbench.usercode.loading import Member
from testbench.usercode.steppers.roles import FUNCTIONS, roles_for

STEPS = ("step", "do_step", "advance", "update", "take_step", "next_step", "__step__")
RUNS = ("solve", "integrate", "run", "simulate")
SETTERS = ("set_initial_condition", "set_initial_conditions", "set_initial_value", "initialize")
USUAL = ("f", "t", "y", "h")
_OPEN = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


@dataclass(frozen=True)
class Call:
    parameters: tuple[Parameter, ...]
    open: bool = False
    """It takes any further keywords."""

    @classmethod
    def of(cls, function: Any, skipped: int = 0) -> "Call":
        try:
            every = list(inspect.signature(function).parameters.values())[skipped:]
        except (TypeError, ValueError):  # compiled code may not say
            every = [Parameter("given", Parameter.VAR_POSITIONAL)]
        named = [x for x in every if x.kind not in _OPEN]
        if not named and any(x.kind is Parameter.VAR_POSITIONAL for x in every):
            named = [] if isinstance(function, type) else [*map(_positional, USUAL)]
        return cls(tuple(named), any(x.kind is Parameter.VAR_KEYWORD for x in every))

    @cached_property
    def _places(self) -> tuple[list[str], list[str]]:
        ordered = [x.name for x in self.parameters if _required(x) and x.kind != x.KEYWORD_ONLY]
        return ordered, [x.name for x in self.parameters if x.name not in ordered]

    def __call__(self, function: Any, values: Mapping[str, Any], **more: Any) -> Any:
        ordered, named = self._places
        more |= {name: values[name] for name in named if name in values}
        return function(*[values[name] for name in ordered], **more)


def _positional(name: str) -> Parameter:
    return Parameter(name, Parameter.POSITIONAL_ONLY)


def _required(parameter: Parameter) -> bool:
    return parameter.default is Parameter.empty


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    given: Any
    last: Call
    method: str = "__call__"
    maker: Call | None = None
    setter: tuple[str, Call] | None = None
    yields: bool = False
    namespace: dict[str, Any] = field(default_factory=dict)
    """Of its file."""
    outside: str = ""
    """The name of a function in its file that it calls, in place of taking f."""

    @cached_property
    def early(self) -> list[Parameter]:
        """The parameters that come before the last call."""
        calls = [self.maker, self.setter and self.setter[1]]
        return [x for call in calls if call for x in call.parameters]

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        outside = [_positional(self.outside)] if self.outside else []
        found: dict[str, Parameter] = {}
        for each in (*outside, *self.early, *self.last.parameters):
            found[each.name] = each if _required(each) else found.get(each.name, each)
        return found

    @property
    def required(self) -> list[str]:
        return [name for name, each in self.parameters.items() if _required(each)]

    def __str__(self) -> str:
        def listed(call: Call) -> str:
            return f"({', '.join(x.name for x in call.parameters)})"

        text = self.name.partition(".")[0] + listed(self.maker) if self.maker else self.name
        text += f".{self.setter[0]}{listed(self.setter[1])}" if self.setter else ""
        return text + f".{self.method}" * (self.method != "__call__") + listed(self.last)

    def made(self, values: Mapping[str, Any]) -> Any:
        owner = self.maker(self.given, values) if self.maker else self.given
        if self.setter:
            self.setter[1](getattr(owner, self.setter[0]), values)
        return owner

    def call(self, owner: Any, values: Mapping[str, Any]) -> Any:
        function = owner if self.method == "__call__" else getattr(owner, self.method)
        if not self.outside:
            more = {x: values[x] for x in values.keys() - self.parameters} if self.last.open else {}
            return self.last(function, values, **more)
        own, self.namespace[self.outside] = self.namespace[self.outside], values[self.outside]
        try:
            return self.last(function, values)
        finally:
            self.namespace[self.outside] = own


def entries(name: str, given: Any) -> Iterator[Entry]:
    """The likeliest first."""
    given = getattr(given, "py_func", given)  # numba's own version takes only a compiled f
    if isinstance(given, Member):
        yield from _of_object(name, given.owner, Call.of(given.owner), given.owner, given.name)
    elif isinstance(given, type):
        yield from _of_object(name, given, Call.of(given), given)
    elif not _is_function(given):
        yield from _of_object(name, given, None, given)
    else:
        direct = _entry(name, given, given)
        yield direct
        if (made := _product(given, direct)) is not None:
            yield from _of_object(name, given, direct.last, made)
        for outside in _functions_called(given):
            yield _entry(name, given, given, outside=outside)


def _is_function(thing: Any) -> bool:
    return inspect.isroutine(thing) or hasattr(thing, "func") or hasattr(thing, "__wrapped__")


def _entry(name: str, given: Any, function: Any, skipped: int = 0, **rest: Any) -> Entry:
    inner = inspect.unwrap(getattr(function, "func", function))
    yields, namespace = inspect.isgeneratorfunction(inner), getattr(inner, "__globals__", {})
    return Entry(
        name, given, Call.of(function, skipped), yields=yields, namespace=namespace, **rest
    )


def _of_object(
    name: str, given: Any, maker: Call | None, owner: Any, method: str = ""
) -> Iterator[Entry]:
    """`owner` is the class, or an object like the one that will be made."""
    if _is_function(owner):
        yield _entry(name, given, owner, maker=maker)
        return

    def call(name: str) -> tuple[Any, int]:
        unbound = isinstance(inspect.getattr_static(owner, name, None), FunctionType)
        return getattr(owner, name), int(unbound and isinstance(owner, type))

    kind = owner if isinstance(owner, type) else type(owner)
    methods = [x for x in dir(kind) if callable(getattr(kind, x, None))]
    public = [x for x in methods if not x.startswith("_") and x not in SETTERS]
    chosen = [x for x in (*RUNS, "__call__", *STEPS) if x in methods] or public[:3]
    # A plain step that needs nothing else is the likeliest to be meant, so it is tried first.
    plain = [x for x in ("__call__", "step") if x in methods and not (maker and maker._places[0])]
    chosen = [x for x in plain if len(Call.of(*call(x))._places[0]) == len(USUAL)] + chosen
    setter = next(((x, Call.of(*call(x))) for x in SETTERS if x in methods), None)
    for each in [method] if method else dict.fromkeys(chosen):
        for before in dict.fromkeys([None, setter]):
            yield _entry(name, given, *call(each), method=each, maker=maker, setter=before)


def _product(factory: Any, direct: Entry) -> Any:
    """What it makes, if it is a factory. Those take no state, so any numbers will do."""
    roles = {name: roles_for(name) for name in direct.required}
    if sum("y" in x or "x" in x for x in roles.values()) or direct.yields:
        return None
    values = {name: print if {*x[:1]} & {*FUNCTIONS} else 1 for name, x in roles.items()}
    with suppress(Exception, SystemExit):
        made = direct.call(
            factory, {name: _nothing if x is print else x for name, x in values.items()}
        )
        return made if callable(made) or any(hasattr(made, x) for x in (*STEPS, *RUNS)) else None
    return None


def _nothing(*_: Any) -> float:
    return 0.0


def _functions_called(function: Callable[..., Any]) -> list[str]:
    """Those of its own file that are named like derivatives or forces."""
    if not isinstance(function, FunctionType):
        return []
    return [
        name
        for name in function.__code__.co_names
        if isinstance(function.__globals__.get(name), FunctionType)
        and function.__globals__[name].__globals__ is function.__globals__
        and {*roles_for(name)} & {*FUNCTIONS}
    ]
