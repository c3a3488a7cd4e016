"""What a user's stepper keeps between calls, so that each run can start as the first did.

It may be kept in an object, a closure, a default argument, a class or a global. All that the
stepper can reach is saved once, and put back in place.
"""

import sys
import sysconfig
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

MAX_SAVED_VALUES = 10**6
"""A larger array or list is data, not the memory of a step, and too slow to copy for each run."""
_LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_ABSENT = object()
"""This stands for an attribute or a global that does not exist, since None may be a value."""


class Checkpoint:
    """The state of everything that can be reached from a solver, at the time that this is made."""

    def __init__(self, solver: Any) -> None:
        self._restorers: list[Callable[[], object]] = []
        self._package = str(getattr(solver, "__module__", "")).partition(".")[0]
        visited = {}  # it holds the objects, so that none of their ids is used again
        pending = [solver]
        while pending:
            value = pending.pop()
            if id(value) not in visited:
                visited[id(value)] = value
                pending += self._save(value)

    def restore(self) -> None:
        """Put everything back as it was, in the same objects."""
        for restore in self._restorers:
            restore()

    def _is_users_module(self, module: str) -> bool:
        """Return False for libraries such as NumPy or logging, which keep nothing of a method's."""
        package = module.partition(".")[0]
        if package in sys.stdlib_module_names:
            return False
        file = getattr(sys.modules.get(module), "__file__", None) or ""
        return package == self._package or not file.startswith(_LIBRARY_FOLDERS)

    def _save(self, value: Any) -> list[Any]:
        """Record how to restore one object, and return the objects that it refers to."""
        if (
            isinstance(value, np.ndarray)
            and value.flags.writeable
            and value.size <= MAX_SAVED_VALUES
        ):
            self._restorers.append(partial(np.copyto, value, value.copy()))
            return []
        if isinstance(value, list | deque | set | dict) and len(value) <= MAX_SAVED_VALUES:
            self._restorers.append(partial(_restore_contents, value, value.copy()))
            return list(value.values() if isinstance(value, dict) else value)
        if isinstance(value, tuple):
            return list(value)
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, MethodType):
            return [value.__self__, value.__func__]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, CellType):
            return self._save_attributes(value, ["cell_contents"])
        if isinstance(value, FunctionType) and self._is_users_module(value.__module__ or ""):
            return self._save_function(value)
        if isinstance(value, type) and self._is_users_module(value.__module__ or ""):
            return [*value.__bases__, *self._save_attributes(value, vars(value))]
        if isinstance(value, SimpleNamespace) or self._is_users_module(type(value).__module__):
            slots = self._save_attributes(value, getattr(value, "__slots__", ()))
            return [type(value), getattr(value, "__dict__", None), *slots]
        return []

    def _save_function(self, function: FunctionType) -> list[Any]:
        """Record the globals that a function names, also those in the user's other modules."""
        names = set(_names_used(function.__code__))
        used = {name: function.__globals__.get(name, _ABSENT) for name in names}
        self._restorers.append(partial(_restore_globals, function.__globals__, used))
        reachable = [
            vars(function),
            function.__closure__,
            function.__defaults__,
            function.__kwdefaults__,
            *used.values(),
        ]
        for value in used.values():
            if isinstance(value, ModuleType) and self._is_users_module(value.__name__):
                reachable += self._save_attributes(value, names)
        return reachable

    def _save_attributes(self, owner: Any, names: Iterable[str]) -> list[Any]:
        """Record these attributes of an object, and return their values."""
        saved = {name: _read_attribute(owner, name) for name in names}
        self._restorers.append(partial(_restore_attributes, owner, saved))
        return list(saved.values())


def _names_used(code: CodeType) -> Iterator[str]:
    """Yield the globals and attributes that some code names, also in the functions inside it."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_used(constant)


def _restore_contents(container: Any, saved: Any) -> None:
    container.clear()
    if isinstance(saved, list | deque):
        container.extend(saved)
    else:
        container.update(saved)


def _restore_globals(namespace: dict[str, Any], saved: dict[str, Any]) -> None:
    for name, value in saved.items():
        if value is _ABSENT:
            namespace.pop(name, None)
        else:
            namespace[name] = value


def _read_attribute(owner: Any, name: str) -> Any:
    """Return an attribute, or `_ABSENT`. Those that a class only inherits count as absent."""
    try:
        return vars(owner)[name] if isinstance(owner, type) else getattr(owner, name)
    except (AttributeError, KeyError, ValueError):
        return _ABSENT


def _restore_attributes(owner: Any, saved: dict[str, Any]) -> None:
    """Put attributes back, and delete any that a class has gained."""
    added = vars(owner).keys() - saved.keys() if isinstance(owner, type) else ()
    for name, value in (saved | dict.fromkeys(added, _ABSENT)).items():
        if _read_attribute(owner, name) is value:
            continue
        if value is _ABSENT:
            delattr(owner, name)
        else:
            setattr(owner, name, value)
