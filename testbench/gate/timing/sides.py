"""One side of a comparison, which is a private copy of a version with caches of its own."""

import os
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from testbench.base.cache import digest
from testbench.gate.settings import Command
from testbench.gate.timing import git
from testbench.gate.timing.sources import Files

PROBE_PACKAGE = "_testbench_probe"
"""The probe runs under this name, since `testbench` may be the very package that is compared."""
SEARCH_PATH_VARIABLES = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
"""The variables by which programs and libraries are found, which must lead to a side's own."""
OPENBLAS_SPIN_EXPONENT = 18
"""OpenBLAS's idle threads sleep after 2 to this power of cycles, which is about 0.1 ms."""


@dataclass(frozen=True, eq=False)
class Side:
    """A copy of the project in which benchmarks can be run."""

    label: str
    folder: Path
    """The folder that holds the copy and its caches."""
    repository: Path
    files: Files
    """The files from which the copy was made."""
    build: Command | None

    @cached_property
    def fingerprint(self) -> str:
        """A digest of its files, and of how they are built."""
        return digest(self.build, sorted((name, file.digest) for name, file in self.files.items()))

    @property
    def tree(self) -> Path:
        """The root of the copy."""
        return self.folder / "run" / "tree"

    @property
    def install_folders(self) -> list[Path]:
        """The folders that its build has installed Python packages into."""
        folders = {
            dist_info.parent
            for pattern in ("*.dist-info", "*/*.dist-info", "*/*/*.dist-info")
            for dist_info in self.tree.glob(pattern)
            if f"{dist_info.relative_to(self.tree)}/METADATA" not in self.files
        }
        return sorted(folders)

    def copy_of(self, path: Path) -> Path:
        """Return where a path of the repository lies in the copy."""
        return self.tree / path.relative_to(self.repository)

    def environment(self) -> dict[str, str]:
        """Return an environment in which imports, programs and caches lead to this side's own."""
        environment = git.environment_without_hook()
        for name in SEARCH_PATH_VARIABLES:
            if name in os.environ:
                environment[name] = self._with_copies_first(os.environ[name])
        # OpenBLAS's idle threads would spin, and any import of NumPy would look like parallel work.
        environment.setdefault("OPENBLAS_THREAD_TIMEOUT", str(OPENBLAS_SPIN_EXPONENT))
        return environment | {
            "PYTHONPATH": self._python_path(),
            "NUMBA_CACHE_DIR": str(self.folder / "numba" / self.fingerprint),
            # The testbench keys these by their source itself, so they outlive unrelated changes.
            "TESTBENCH_CACHE": str(self.folder / "testbench"),
        }

    def _python_path(self) -> str:
        """Return the probe's folder and the copy's import roots, ahead of the user's PYTHONPATH."""
        folders = [self.tree.parent / "tools", *self.install_folders, self.tree, self.tree / "src"]
        for entry in filter(None, sys.path):
            folder = Path(entry).resolve()
            if folder.is_relative_to(self.repository):
                folders.append(self.copy_of(folder))
        entries = [str(folder) for folder in folders if folder.is_dir()]
        entries += filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        return os.pathsep.join(entries)

    def _with_copies_first(self, search_path: str) -> str:
        """Return a search path in which each folder of the repository comes after its own copy.

        The original stays, so that a binary which only it has is found, and can be named.
        """
        entries = []
        for entry in search_path.split(os.pathsep):
            folder = Path(entry)
            if folder.is_absolute() and folder.resolve().is_relative_to(self.repository):
                entries.append(str(self.copy_of(folder.resolve())))
            entries.append(entry)
        return os.pathsep.join(entries)
