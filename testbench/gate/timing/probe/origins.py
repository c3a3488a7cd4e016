"""Making a side import its own code, and proving afterwards that it did."""

import gc
import os
import sys
import sysconfig
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any


class Origins:
    """An import finder. An install, editable or not, would give both sides the same code."""

    def __init__(self, folder: Path, tree: Path, repository: Path, installs: list[str]) -> None:
        """`installs` are the folders of the copy that its build installed packages into."""
        self.folder, self.tree, self.repository = folder, tree, repository
        self.installs = installs
        libraries = ("stdlib", "platstdlib", "purelib", "platlib")
        self.installed = [Path(sysconfig.get_path(name)).resolve() for name in libraries]
        self.packages = [
            file.parent
            for file in sorted(tree.rglob("__init__.py"))
            if file.parent != tree and not (file.parents[1] / file.name).exists()
        ]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        built = PathFinder.find_spec(name, self.installs) if path is None else None
        if built and built.has_location:  # ahead of its sources, which lack what was compiled
            return built
        others = [each for each in sys.meta_path if each is not self and hasattr(each, "find_spec")]
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if not (spec and spec.origin and spec.has_location):
            return spec
        own = self._own(name, Path(spec.origin))
        if own is None:
            return spec
        if own.resolve() == Path(spec.origin).resolve():
            return spec  # a link out of the copy, which the proof will refuse
        home = own.parents[1] if own.stem == "__init__" else own.parent
        if found := PathFinder.find_spec(name, [str(home)]):
            return found
        raise ModuleNotFoundError(
            f"No module named {name!r} in this side's files. {spec.origin} is not among them.",
            name=name,
        )

    def _own(self, name: str, file: Path) -> Path | None:
        """Where this side would keep a module that was found outside it. None for a library's."""
        if self._in_repository(file):
            return self.tree / file.resolve().relative_to(self.repository)
        if name in sys.stdlib_module_names or _within(file, self.folder):
            return None
        for package in self.packages:
            if package.name == name and file.stem == "__init__" and _alike(package, file.parent):
                return package / file.name
        return None

    def _in_repository(self, file: Path) -> bool:
        """An environment or a cache that is kept inside the repository is no part of it."""
        if _within(file, *self.installed):
            return False
        file = file.resolve()
        return (
            _within(file, self.repository)
            and not _within(file, self.folder, *self.installed)
            and "site-packages" not in file.relative_to(self.repository).parts
        )

    def proof(self) -> dict[str, object]:
        """The files of its own that this process ran, and any that it should not have."""
        own, foreign = [], []
        for name, module in list(sys.modules.items()):
            # Not getattr, which would wake a lazy module.
            file = issubclass(type(module), ModuleType) and _attributes(module).get("__file__")
            if not isinstance(file, str) or not os.path.isabs(file):  # noqa: PTH117
                continue
            if self._own(name, Path(file)):
                foreign.append(file)
            elif _within(file, self.tree):
                own.append(file)
        compiled = self._numba_functions()
        caches = {each.stats.cache_path for each in compiled}
        foreign += [each for each in caches if each and not _within(each, self.folder)]
        compiles = any(each.stats.cache_misses for each in compiled)
        return {"own": own, "foreign": foreign, "compiles": compiles}

    def _numba_functions(self) -> list[Any]:
        if "numba" not in sys.modules:
            return []
        from numba.core.dispatcher import Dispatcher

        return [
            each
            for each in gc.get_objects()
            if issubclass(type(each), Dispatcher)
            and _within(each.py_func.__code__.co_filename, self.tree)
        ]


def _within(file: str | Path, *folders: Path) -> bool:
    """Quicker than pathlib, which matters for thousands of imports."""
    return str(file).startswith(tuple(f"{folder}{os.sep}" for folder in folders))


def _attributes(module: ModuleType) -> dict[str, object]:
    return object.__getattribute__(module, "__dict__")


def _alike(package: Path, other: Path) -> bool:
    """Whether `other` is an installed copy of the package, and not just a namesake."""
    mine, theirs = ({file.name for file in each.glob("*.py")} for each in (package, other))
    return 2 * len(mine & theirs) > len(theirs)
