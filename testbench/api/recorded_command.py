"""The command that repeats a call from Python, as a report records it."""

import inspect
import os
import shlex
import sysconfig
from collections.abc import Callable
from pathlib import Path

from testbench.methods.catalogue import METHODS
from testbench.methods.rules import Method
from testbench.problems.catalogue import AnyCase, built_in_cases, load
from testbench.sentences.phrases import listed


def recorded_command(command: str, *arguments: object) -> str:
    """Return the `testbench` command with these arguments, or a phrase for why there is none."""
    words = [_as_argument(each) for each in arguments]
    if None not in words:
        return shlex.join(["testbench", command, *map(str, words)])
    given = dict.fromkeys(
        _describe(each) for each, word in zip(arguments, words, strict=True) if word is None
    )
    return f"none, since tb.{command} was called from Python with {listed(list(given))}"


def _as_argument(value: object) -> str | None:
    """Return the word by which a command loads this very value, or None if there is none."""
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if isinstance(value, AnyCase):
        is_built_in = value.name in built_in_cases() and load(value.name) is value
        return value.name if is_built_in else None
    if isinstance(value, Method):
        return value.name if METHODS.get(value.name) is value else None
    return _file_and_name(value) if callable(value) else None


def _file_and_name(code: Callable[..., object]) -> str | None:
    """Return FILE.py:NAME for code that a file of the user's defines whenever it is loaded."""
    module, name = inspect.getmodule(code), getattr(code, "__name__", "")
    file = Path(getattr(module, "__file__", None) or "")
    is_installed = any(file.is_relative_to(sysconfig.get_path(x)) for x in ("purelib", "platlib"))
    if file.suffix != ".py" or is_installed or getattr(module, name, None) is not code:
        return None
    try:
        first_line = inspect.getsourcelines(code)[0][0]
    except (OSError, TypeError):
        return None
    # What is indented may stand under `if __name__ == "__main__":`, which a command does not run.
    return None if first_line[0].isspace() else f"{file}:{name}"


def _describe(value: object) -> str:
    """Return what a value is, in words that never depend on its address."""
    if isinstance(value, AnyCase):
        return f"the case {value.name}"
    if isinstance(value, Method):
        return f"the method {value.name}"
    if not callable(value):
        return "data in memory"
    function = getattr(value, "func", value)  # a `partial` has no name of its own
    name = getattr(function, "__name__", type(value).__name__)
    return f"the code {name}" if name.isidentifier() else "a function"
