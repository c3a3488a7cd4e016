"""Makes a side import its own code, and reports afterwards whether it did."""

import gc
import os
import sys
import sysconfig
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any


class SideFinder:
    """An import finder that sends imports of the project to the side's own copy.

    Without it an install, editable or not, would give both sides the same code.
    """

    def __init__(
        self, folder: Path, tree: Path, repository: Path, install_folders: list[str]
    ) -> None:
        """`install_folders` are the folders of the copy that its build installed packages into."""
        self.folder = folder
        self.tree = tree
        self.repository = repository
        self.install_folders = install_folders
        libraries = ("stdlib", "platstdlib", "purelib", "platlib")
        self.library_folders = [Path(sysconfig.get_path(name)).resolve() for name in libraries]
        self.packages = [
            file.parent
            for file in sorted(tree.rglob("__init__.py"))
            if file.parent != tree and not (file.parents[1] / file.name).exists()
        ]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Return what the other finders give, redirected to the copy if it is the project's."""
        built = PathFinder.find_spec(name, self.install_folders) if path is None else None
        if built and built.has_location:  # It comes before its sources, which lack compiled parts.
            return built
        specs = (
            finder.find_spec(name, path, target)
            for finder in list(sys.meta_path)
            if finder is not self and hasattr(finder, "find_spec")
        )
        spec = next(filter(None, specs), None)
        if not (spec and spec.origin and spec.has_location):
            return spec
        own_file = self._counterpart(name, Path(spec.origin))
        if own_file is None:
            return spec
        if own_file.resolve() == Path(spec.origin).resolve():
            return spec  # This is a link out of the copy, which the gate will refuse.
        import_root = own_file.parents[1] if own_file.stem == "__init__" else own_file.parent
        if own_spec := PathFinder.find_spec(name, [str(import_root)]):
            return own_spec
        raise ModuleNotFoundError(
            f"No module named {name!r} in this side's files. {spec.origin} is not among them.",
            name=name,
        )

    def _counterpart(self, name: str, file: Path) -> Path | None:
        """Return where the copy would have a module found outside it, or None for a library's."""
        if self._in_repository(file):
            return self.tree / file.resolve().relative_to(self.repository)
        if name in sys.stdlib_module_names or _is_under(file, self.folder):
            return None
        for package in self.packages:
            is_namesake = package.name == name and file.stem == "__init__"
            if is_namesake and _is_installed_copy(package, file.parent):
                return package / file.name
        return None

    def _in_repository(self, file: Path) -> bool:
        """Return whether a file is in the repository, and not in an environment or cache there."""
        if _is_under(file, *self.library_folders):
            return False
        file = file.resolve()
        return (
            _is_under(file, self.repository)
            and not _is_under(file, self.folder, *self.library_folders)
            and "site-packages" not in file.relative_to(self.repository).parts
        )

    def report(self) -> dict[str, object]:
        """Return the files of its own that this process ran, and any that it should not have."""
        own, foreign = [], []
        for name, module in list(sys.modules.items()):
            file = _module_file(module)
            if not isinstance(file, str) or not os.path.isabs(file):  # noqa: PTH117
                continue
            if self._counterpart(name, Path(file)):
                foreign.append(file)
            elif _is_under(file, self.tree):
                own.append(file)
        functions = self._numba_functions()
        caches = {function.stats.cache_path for function in functions}
        foreign += [cache for cache in caches if cache and not _is_under(cache, self.folder)]
        compiled = any(function.stats.cache_misses for function in functions)
        return {"own_modules": own, "foreign_files": foreign, "compiled": compiled}

    def _numba_functions(self) -> list[Any]:
        """Return numba's dispatchers for the functions that are defined in the copy."""
        if "numba" not in sys.modules:
            return []
        from numba.core.dispatcher import Dispatcher

        return [
            candidate
            for candidate in gc.get_objects()
            if issubclass(type(candidate), Dispatcher)
            and _is_under(candidate.py_func.__code__.co_filename, self.tree)
        ]


def _is_under(file: str | Path, *folders: Path) -> bool:
    """Return whether a file is under any of the folders.

    Comparing strings is quicker than pathlib, which matters for thousands of imports.
    """
    return str(file).startswith(tuple(f"{folder}{os.sep}" for folder in folders))


def _module_file(module: object) -> object:
    """Return a module's `__file__` without getattr, which would make a lazy module load."""
    if not issubclass(type(module), ModuleType):
        return None
    return object.__getattribute__(module, "__dict__").get("__file__")


def _is_installed_copy(package: Path, other: Path) -> bool:
    """Return whether most of the modules in `other` are the package's, unlike a mere namesake's."""
    modules = {file.name for file in package.glob("*.py")}
    other_modules = {file.name for file in other.glob("*.py")}
    return 2 * len(modules & other_modules) > len(other_modules)
