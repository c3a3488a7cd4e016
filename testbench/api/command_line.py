"""The command that gives the same results as a call, for a report's record of its origin."""

import inspect
import os
import shlex
from collections.abc import Callable

from testbench.base.orders import Orders, orders_by_name


def command_line(*arguments: object) -> str:
    """Return the `testbench` command with these arguments. A case or a method stands by name."""
    return shlex.join(["testbench", *map(_as_argument, arguments)])


def order_options(order: Orders) -> list[str]:
    """Return an `--order` option for each claim."""
    return [
        f"--order={name}={value:g}" if name else f"--order={value:g}"
        for name, value in orders_by_name(order).items()
    ]


def options_given(**values: object) -> list[str]:
    """Return an option for each value that is not None, False or empty. True makes a bare flag."""
    return [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, value in values.items()
        if value is not None and value is not False and value != ""
    ]


def _as_argument(value: object) -> str:
    """Return what stands for a value on a command line, which never depends on its address."""
    if isinstance(value, str | os.PathLike):
        return str(value)
    if isinstance(name := getattr(value, "name", None), str):
        return name
    return _name_of_code(value) if callable(value) else "TABLE"


def _name_of_code(code: Callable[..., object]) -> str:
    """Return FILE.py:NAME for code that a command can load, and otherwise only a name."""
    function = getattr(code, "func", code)  # a `partial` has no name of its own
    name = getattr(function, "__name__", type(code).__name__)
    module = inspect.getmodule(code)
    file = getattr(module, "__file__", None) or ""
    if file.endswith(".py") and getattr(module, name, None) is code:
        return f"{file}:{name}"
    return name if name.isidentifier() else "FUNCTION"
