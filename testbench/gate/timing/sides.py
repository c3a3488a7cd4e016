"""One side of a comparison: a private copy of its code, with caches of its own."""

import os
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from testbench.base.cache import digest
from testbench.gate.settings import Command
from testbench.gate.timing import git
from testbench.gate.timing.sources import Files

PROBE = "_testbench_probe"
"""The probe runs under this name, since `testbench` may be the very package that is compared."""
SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


@dataclass(frozen=True, eq=False)
class Side:
    label: str
    folder: Path
    repository: Path
    files: Files
    """That the copy was made of."""
    build: Command | None

    @cached_property
    def content(self) -> str:
        """A digest of its files, and of how they are built."""
        return digest(self.build, sorted((name, x.content) for name, x in self.files.items()))

    @property
    def tree(self) -> Path:
        return self.folder / "run" / "tree"

    @property
    def installs(self) -> list[Path]:
        """The folders that its build has installed Python packages into."""
        records = (x for depth in ("", "*/", "*/*/") for x in self.tree.glob(f"{depth}*.dist-info"))
        new = (x for x in records if f"{x.relative_to(self.tree)}/METADATA" not in self.files)
        return sorted({each.parent for each in new})

    def copy_of(self, path: Path) -> Path:
        return self.tree / path.relative_to(self.repository)

    def environment(self) -> dict[str, str]:
        given = [Path(each).resolve() for each in sys.path if each]
        moved = [self.copy_of(each) for each in given if each.is_relative_to(self.repository)]
        folders = [self.tree.parent / "tools", *self.installs, self.tree, self.tree / "src", *moved]
        search = [str(each) for each in folders if each.is_dir()]
        search += filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        return {
            **git.outside_hook(),
            **{
                name: self._searched(os.environ[name])
                for name in SEARCH_PATHS
                if name in os.environ
            },
            "PYTHONPATH": os.pathsep.join(search),
            "NUMBA_CACHE_DIR": str(self.folder / "numba" / self.content),
            # The testbench keys these by their source itself, so they outlive unrelated changes.
            "TESTBENCH_CACHE": str(self.folder / "testbench"),
        }

    def _searched(self, search_path: str) -> str:
        """Each folder of the repository comes after its own copy.

        The original stays, so that a binary which only it has is found, and can be named.
        """
        folders = []
        for each in search_path.split(os.pathsep):
            if Path(each).is_absolute() and Path(each).resolve().is_relative_to(self.repository):
                folders.append(str(self.copy_of(Path(each).resolve())))
            folders.append(each)
        return os.pathsep.join(folders)
