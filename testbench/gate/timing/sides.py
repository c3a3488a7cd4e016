"""The two sides of a comparison: each a private copy of its code, with caches of its own.

numba files compiled code under its source's path and date. So that a second run need not compile
again, a repository's copies are always made in the same place, with dates that follow content.
"""

import hashlib
import os
import shutil
import sqlite3
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from testbench.base.cache import cache_folder, digest
from testbench.base.errors import InputError
from testbench.gate.timing import git

PROBE = "_testbench_probe"
"""The probe runs under this name, since `testbench` may be the very package that is compared."""
KEPT_SECONDS = 14 * 86400


@dataclass(frozen=True)
class Side:
    label: str
    folder: Path
    repository: Path
    content: str
    """A digest of every file in the copy."""

    @property
    def tree(self) -> Path:
        return self.folder / "run" / "tree"

    def copy_of(self, path: Path) -> Path:
        return self.tree / path.relative_to(self.repository)

    def environment(self) -> dict[str, str]:
        given = [Path(each).resolve() for each in sys.path if each]
        moved = [self.copy_of(each) for each in given if each.is_relative_to(self.repository)]
        folders = [self.tree.parent / "tools", self.tree, self.tree / "src", *moved]
        search = [str(each) for each in folders if each.is_dir()]
        search += filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        return {
            # A git hook's variables would point a benchmark's own git commands at the original.
            **{name: value for name, value in os.environ.items() if not name.startswith("GIT_")},
            "PYTHONPATH": os.pathsep.join(search),
            "NUMBA_CACHE_DIR": str(self.folder / "numba" / self.content),
            # The testbench keys these by their source itself, so they outlive unrelated changes.
            "TESTBENCH_CACHE": str(self.folder / "testbench"),
        }


@contextmanager
def two_sides(repository: Path, commit: str, label: str) -> Iterator[tuple[Side, Side]]:
    """The commit and the working tree. The copies are removed afterwards, and the caches kept."""
    with _workshop(repository) as workshop:
        old, new = workshop / "old", workshop / "new"
        try:
            _remove(old / "run", new / "run")
            try:
                git.copy_commit(repository, commit, old / "run" / "tree")
                git.copy_working_tree(repository, new / "run" / "tree", cache_folder("gate").parent)
                sides = _side(label, old, repository), _side("the working tree", new, repository)
            except OSError as error:
                raise InputError(
                    f"{error.filename}: can't be copied ({error.strerror}). Make it readable, "
                    "or set TESTBENCH_CACHE to a folder with room for two copies of the repository."
                ) from None
            yield sides
        finally:
            _remove(old / "run", new / "run")


def _side(label: str, folder: Path, repository: Path) -> Side:
    tree, contents = folder / "run" / "tree", []
    for path in sorted(tree.rglob("*")):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").hexdigest()
            contents.append((path.relative_to(tree).as_posix(), content))
            date = 10**9 + int(content[:7], 16)
            os.utime(path, (date, date))
    shutil.copytree(Path(__file__).with_name("probe"), tree.parent / "tools" / PROBE)
    side = Side(label, folder, repository, digest(contents))
    _remove(*(each for each in folder.glob("numba/*") if each.name != side.content))
    return side


@contextmanager
def _workshop(repository: Path) -> Iterator[Path]:
    """The repository's usual folder or, while another gate has that, a temporary one."""
    folder = cache_folder("gate") / digest(str(repository), sys.prefix)
    folder.mkdir(exist_ok=True)
    folder.touch()
    with suppress(OSError):
        unused = time.time() - KEPT_SECONDS
        _remove(*(each for each in folder.parent.iterdir() if each.stat().st_mtime < unused))
    with ExitStack() as stack:
        # SQLite's lock works on every system, and is released even by kill -9.
        lock = stack.enter_context(closing(sqlite3.connect(folder / "lock", timeout=0)))
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.Error:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=folder.parent)))
        yield folder


def _remove(*folders: Path) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
