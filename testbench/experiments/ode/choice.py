"""The choice of the methods that a study uses."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from testbench.base.errors import InputError
from testbench.base.names import unique
from testbench.base.time_limit import DEFAULT_TIMEOUT
from testbench.methods.catalogue import METHODS, default_method, find_method
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.usercode.loading import Loaded, is_python
from testbench.usercode.steppers.methods import user_method

MethodLike = str | os.PathLike[str] | Method | Callable[..., Any] | Loaded
"""What a user may give as a solver: a name, a file, a `Method`, or a function or class."""


def resolve_method(
    method: MethodLike, form: str | None = None, timeout: float = DEFAULT_TIMEOUT
) -> Method:
    """Turn whatever a user may give as a method into a `Method`. Nothing else does that."""
    if isinstance(method, Loaded) or callable(method) or is_python(method):
        return user_method(method, form, timeout)
    return find_method(method)


def require_python_for_form(methods: Sequence[object], form: str | None) -> None:
    """Refuse a `form` unless one of the methods is a user's Python."""
    if form and not any(map(is_python, methods)):
        raise InputError("form: is for a solver in Python, and none is given. Leave it out.")


def methods_for(
    case: OdeCase,
    names: Sequence[MethodLike],
    full: bool = False,
    form: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> list[Method]:
    """Return the named methods, or else the built-in ones and the case's; SciPy's too if `full`."""
    require_python_for_form(names, form)
    if names:
        methods = [resolve_method(name, form, timeout) for name in names]
    else:
        methods = [method for method in METHODS.values() if method.compiled or full]
        methods.append(default_method(case))
    distinct = {method.fingerprint: method for method in methods}
    named: dict[str, Method] = {}
    for method in distinct.values():
        name = unique(method.name, named)  # a user's method may share its name with another
        named[name] = method if name == method.name else replace(method, name=name)
    return list(named.values())
