"""What a user's stepper keeps between calls, so that each run can start as the first did.

It may be kept in an object, a closure, a default argument, a class or a global. All that the
stepper can reach is noted once, and put back in place.
"""

import sys
import sysconfig
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

MOST_VALUES = 10**6
"""A larger array or list is data, not the memory of a step, and is too dear to copy each run."""
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_ABSENT = object()


class Checkpoint:
    def __init__(self, root: Any) -> None:
        self._undo: list[Callable[[], object]] = []
        self._package = str(getattr(root, "__module__", "")).partition(".")[0]
        seen, waiting = {}, [root]
        while waiting:
            if id(thing := waiting.pop()) not in seen:
                seen[id(thing)] = thing
                waiting += self._note(thing)

    def restore(self) -> None:
        for undo in self._undo:
            undo()

    def _theirs(self, module: str) -> bool:
        """Other libraries, such as NumPy or logging, keep nothing of a method's."""
        file = getattr(sys.modules.get(module), "__file__", None) or ""
        if module.partition(".")[0] in sys.stdlib_module_names:
            return False
        return module.partition(".")[0] == self._package or not file.startswith(_LIBRARIES)

    def _note(self, x: Any) -> list[Any]:
        """Remember how to put it back, and give what it leads to."""
        if isinstance(x, np.ndarray) and x.flags.writeable and x.size <= MOST_VALUES:
            self._undo.append(partial(np.copyto, x, x.copy()))
        elif isinstance(x, list | deque | set | dict) and len(x) <= MOST_VALUES:
            self._undo.append(partial(_refill, x, x.copy()))
            return list(x.values() if isinstance(x, dict) else x)
        elif isinstance(x, tuple):
            return list(x)
        elif isinstance(x, partial):
            return [x.func, x.args, x.keywords]
        elif isinstance(x, MethodType):
            return [x.__self__, x.__func__]
        elif isinstance(x, staticmethod | classmethod):
            return [x.__func__]
        elif isinstance(x, CellType):
            return self._attributes(x, ["cell_contents"])
        elif isinstance(x, FunctionType) and self._theirs(x.__module__ or ""):
            names = set(_names(x.__code__))
            used = {name: x.__globals__.get(name, _ABSENT) for name in names}
            self._undo.append(partial(_reassign, x.__globals__, used))
            modules = [m for m in used.values() if isinstance(m, ModuleType)]
            return [
                *(vars(x), x.__closure__, x.__defaults__, x.__kwdefaults__, *used.values()),
                *(
                    y
                    for m in modules
                    if self._theirs(m.__name__)
                    for y in self._attributes(m, names)
                ),
            ]
        elif isinstance(x, type) and self._theirs(x.__module__ or ""):
            return [*x.__bases__, *self._attributes(x, vars(x))]
        elif isinstance(x, SimpleNamespace) or self._theirs(type(x).__module__):
            slots = self._attributes(x, getattr(x, "__slots__", ()))
            return [type(x), getattr(x, "__dict__", None), *slots]
        return []

    def _attributes(self, owner: Any, names: Any) -> list[Any]:
        saved = {name: _read(owner, name) for name in names}
        self._undo.append(partial(_reset_attributes, owner, saved))
        return list(saved.values())


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names(inner) if isinstance(inner, CodeType) else ()


def _refill(container: Any, saved: Any) -> None:
    container.clear()
    (container.extend if isinstance(saved, list | deque) else container.update)(saved)


def _reassign(namespace: dict[str, Any], saved: dict[str, Any]) -> None:
    for name, value in saved.items():
        namespace.pop(name, None) if value is _ABSENT else namespace.update({name: value})


def _read(owner: Any, name: str) -> Any:
    try:
        return vars(owner)[name] if isinstance(owner, type) else getattr(owner, name)
    except (AttributeError, KeyError, ValueError):
        return _ABSENT


def _reset_attributes(owner: Any, saved: dict[str, Any]) -> None:
    added = vars(owner).keys() - saved.keys() if isinstance(owner, type) else ()
    for name, value in (saved | dict.fromkeys(added, _ABSENT)).items():
        if _read(owner, name) is not value:
            delattr(owner, name) if value is _ABSENT else setattr(owner, name, value)
