"""Finding the object that `FILE.py:NAME` names."""

import importlib
import inspect
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from testbench.base.errors import InputError, suggest
from testbench.base.files import read_bytes
from testbench.base.time_limit import DEFAULT_TIMEOUT
from testbench.base.tracebacks import format_user_exception
from testbench.solvers.ode.user_code import guarding_user_code
from testbench.usercode.script import run_script

MAX_SOURCE_BYTES = 2**24
"""A Python file that is larger than this is refused."""
_SPEC = re.compile(r"(.*\.py)(?:::?([^:/\\]*))?", re.IGNORECASE | re.DOTALL)
"""This matches FILE.py, FILE.py:NAME and FILE.py::NAME."""


def is_python(given: object) -> bool:
    """Return whether this is a user's function, class or object, or names one in a file."""
    if isinstance(given, str | os.PathLike):
        return bool(_SPEC.fullmatch(os.fspath(given)))
    has_method = (callable(getattr(given, method, None)) for method in ("step", "solve"))
    return callable(given) or any(has_method)


@dataclass(frozen=True)
class UnboundMethod:
    """A method that was named as `Class.method`, and needs an object to be made first."""

    owner: type
    name: str


class Loaded(NamedTuple):
    """What a user gave, once it has been loaded, so that its file is not run again."""

    name: str
    target: Any


def load_object(given: Any, timeout: float = DEFAULT_TIMEOUT) -> tuple[str, Any]:
    """Return a name for what a user gave, and the object itself, from its file if it names one."""
    if isinstance(given, Loaded):
        return given
    if not is_python(given):
        raise InputError(
            f"{given!r:.80} is not a stepper. Give step(f, t, y, h), or FILE.py:FUNCTION."
        )
    if not isinstance(given, str | os.PathLike):
        function = getattr(given, "func", given)  # a `partial` has no name of its own
        name = getattr(function, "__name__", type(given).__name__)
        return ("stepper" if name == "<lambda>" else name), given

    file, name = _SPEC.findall(os.fspath(given))[0]
    module = _run_file(Path(file).expanduser(), name.partition(".")[0], timeout)
    defined = [
        key
        for key, value in vars(module).items()
        if callable(value) and getattr(value, "__module__", None) == module.__name__
    ]
    if not name:
        example = defined[-1] if defined else "step"
        raise InputError(f"{file}: say which function, as in {file}:{example}.")
    target: Any = module
    for part in name.split("."):
        if not hasattr(target, part):
            raise InputError(f"{file}: has no '{name}'. {suggest(name, defined)}")
        owner, target = target, getattr(target, part)
    if isinstance(owner, type) and isinstance(inspect.getattr_static(owner, part), FunctionType):
        return name, UnboundMethod(owner, part)
    if not callable(target) and type(target).__module__.partition(".")[0] in ("builtins", "numpy"):
        raise InputError(f"{file}: '{name}' is not a function. {suggest('', defined)}")
    return name, target


def _run_file(path: Path, target: str, timeout: float) -> ModuleType:
    """Return a new module, in which the file has been run as far as the name `target` needs."""
    source = read_bytes(path, MAX_SOURCE_BYTES)
    path = path.resolve()
    root = path.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    # The module gets a name of its own, so that a file called random.py displaces nothing.
    module = ModuleType(f"_testbench_user_{path.stem}")
    module.__file__ = str(path)
    module.__package__ = ".".join(path.parent.relative_to(root).parts)
    sys.modules[module.__name__] = module
    if re.search(rb"\b(?:pyplot|pylab)\b", source):
        importlib.import_module("matplotlib.pyplot")  # so that its windows can be held back
    with guarding_user_code(path.name, timeout), _neighbours_importable(path.parent, root):
        _execute(source, path, module, target)
    return module


def _execute(source: bytes, path: Path, module: ModuleType, target: str) -> None:
    """Run the source with no command-line arguments, and report any failure as bad input."""
    own_arguments = sys.argv
    sys.argv = [str(path)]
    try:
        run_script(source, path, vars(module), target)
    except SystemExit:
        raise InputError(
            f'{path.name}: exits when imported. Put its script under `if __name__ == "__main__":`.'
        ) from None
    except Exception as error:
        raise InputError(
            f"{path.name}: importing it raised {format_user_exception(error)}."
        ) from None
    finally:
        sys.argv = own_arguments


@contextmanager
def _neighbours_importable(folder: Path, root: Path) -> Iterator[None]:
    """Let a file import those beside it, and then forget them: another folder may use the names."""
    search_paths = [str(folder), str(root)]
    already_imported = set(sys.modules)
    sys.path[:0] = search_paths
    try:
        yield
    finally:
        for search_path in search_paths:
            sys.path.remove(search_path)
            if search_path not in sys.path:
                sys.path.append(search_path)  # for imports inside the file's functions
        for name in set(sys.modules) - already_imported:
            if Path(getattr(sys.modules[name], "__file__", None) or "").parent == folder:
                del sys.modules[name]
