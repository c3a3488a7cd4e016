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
from typing import Any

from testbench.base.errors import InputError, suggest
from testbench.base.files import read_bytes
from testbench.base.time_limit import DEFAULT_TIMEOUT
from testbench.base.tracebacks import where_raised
from testbench.solvers.ode.user_code import contained
from testbench.usercode.script import run_script

MAX_BYTES = 2**24
_SPEC = re.compile(r"(.*\.py)(?:::?([^:/\\]*))?", re.IGNORECASE | re.DOTALL)


def is_python(given: object) -> bool:
    """Whether this is a user's function or class, or names one in a file."""
    if isinstance(given, str | os.PathLike):
        return bool(_SPEC.fullmatch(os.fspath(given)))
    return callable(given) or any(callable(getattr(given, x, None)) for x in ("step", "solve"))


@dataclass(frozen=True)
class Member:
    """`Class.method`, which needs an object first."""

    owner: type
    name: str


def load_object(given: Any, timeout: float = DEFAULT_TIMEOUT) -> tuple[str, Any]:
    """A name for it, and the thing itself."""
    if not is_python(given):
        raise InputError(
            f"{given!r:.80} is not a stepper. Give step(f, t, y, h), or FILE.py:FUNCTION."
        )
    if not isinstance(given, str | os.PathLike):
        name = getattr(getattr(given, "func", given), "__name__", type(given).__name__)
        return "stepper" if name == "<lambda>" else name, given

    file, name = _SPEC.findall(os.fspath(given))[0]
    found: Any = _run_file(Path(file).expanduser(), name.partition(".")[0], timeout)
    own = [
        key
        for key, value in vars(found).items()
        if callable(value) and getattr(value, "__module__", None) == found.__name__
    ]
    if not name:
        raise InputError(f"{file}: say which function, as in {file}:{own[-1] if own else 'step'}.")
    for part in name.split("."):
        if not hasattr(found, part):
            raise InputError(f"{file}: has no '{name}'. {suggest(name, own)}")
        owner, found = found, getattr(found, part)
    if isinstance(owner, type) and isinstance(inspect.getattr_static(owner, part), FunctionType):
        return name, Member(owner, part)
    if not callable(found) and type(found).__module__.partition(".")[0] in ("builtins", "numpy"):
        raise InputError(f"{file}: '{name}' is not a function. {suggest('', own)}")
    return name, found


def _run_file(path: Path, wanted: str, timeout: float) -> ModuleType:
    source, path = read_bytes(path, MAX_BYTES), path.resolve()
    root = path.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    # A name of its own, so that a file called random.py does not displace the real one.
    module = ModuleType(f"_testbench_user_{path.stem}")
    module.__file__, module.__package__ = str(path), ".".join(path.parent.relative_to(root).parts)
    sys.modules[module.__name__] = module
    if re.search(rb"\b(?:pyplot|pylab)\b", source):
        importlib.import_module("matplotlib.pyplot")  # so that its windows can be held back
    with contained(path.name, timeout), _neighbours(path.parent, root):
        _execute(source, path, module, wanted)
    return module


def _execute(source: bytes, path: Path, module: ModuleType, wanted: str) -> None:
    arguments, sys.argv = sys.argv, [str(path)]
    try:
        run_script(source, path, vars(module), wanted)
    except SystemExit:
        raise InputError(
            f'{path.name}: exits when imported. Put its script under `if __name__ == "__main__":`.'
        ) from None
    except Exception as error:
        raise InputError(f"{path.name}: importing it raised {where_raised(error)}.") from None
    finally:
        sys.argv = arguments


@contextmanager
def _neighbours(folder: Path, root: Path) -> Iterator[None]:
    """Files beside it can be imported, and are then forgotten: another folder may use the names."""
    places, before = [str(folder), str(root)], set(sys.modules)
    sys.path[:0] = places
    try:
        yield
    finally:
        for place in places:
            sys.path.remove(place)
            if place not in sys.path:
                sys.path.append(place)  # for imports inside its functions
        for name in set(sys.modules) - before:
            if Path(getattr(sys.modules[name], "__file__", None) or "").parent == folder:
                del sys.modules[name]
