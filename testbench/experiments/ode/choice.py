"""Which methods a study uses."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from testbench.base.errors import InputError
from testbench.base.names import unique
from testbench.base.time_limit import DEFAULT_TIMEOUT
from testbench.methods.catalogue import METHODS, find_method, own_method
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.usercode.loading import is_python
from testbench.usercode.steppers.methods import user_method

MethodLike = str | os.PathLike[str] | Method | Callable[..., Any]


def resolve_method(
    method: MethodLike, form: str | None = None, timeout: float = DEFAULT_TIMEOUT
) -> Method:
    """The one place where whatever a user may give as a method becomes a `Method`."""
    if callable(method) or is_python(method):
        return user_method(method, form, timeout)
    return find_method(method)


def require_python(methods: Sequence[Any], form: str | None) -> None:
    if form and not any(map(is_python, methods)):
        raise InputError("form: is for a solver in Python, and none is given. Leave it out.")


def methods_for(
    case: OdeCase,
    names: Sequence[MethodLike],
    full: bool = False,
    form: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> list[Method]:
    """Those named, or else the built-in ones and the case's own; SciPy's too if `full`."""
    require_python(names, form)
    if names:
        methods = [resolve_method(name, form, timeout) for name in names]
    else:
        methods = [method for method in METHODS.values() if method.compiled or full]
        methods.append(own_method(case))
    by_name: dict[str, Method] = {}
    for method in {method.fingerprint: method for method in methods}.values():
        name = unique(method.name, by_name)  # a user's method may share its name with another
        by_name[name] = method if name == method.name else replace(method, name=name)
    return list(by_name.values())
