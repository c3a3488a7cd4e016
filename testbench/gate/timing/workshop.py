"""Making the sides: copying them, building them, and keeping the builds of commits.

A repository's sides are always made in the same two places. A build holds its own path, and numba
files compiled code under its source's path and date, so neither need then be made again.
"""

import os
import re
import shutil
import sqlite3
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from testbench.base.cache import cache_folder, digest
from testbench.base.errors import InputError
from testbench.base.progress import Progress, silent
from testbench.gate.build import build
from testbench.gate.settings import Command
from testbench.gate.timing import git
from testbench.gate.timing.sides import PROBE, Side
from testbench.gate.timing.sources import (
    File,
    Files,
    Source,
    differences,
    files_in,
    is_binary,
    without_products,
)

KEPT_SECONDS = 14 * 86400
KEPT = 4
"""Builds, and compiled caches: enough for a parent, a release or two, and the parent before."""
_BUILD_FILE = re.compile(r"makefile|cmake|meson|configure|setup\.py|\.(mk|sh)$", re.I)
_BUILD_VARIABLE = re.compile(
    r"CC|CXX|FC|F77|F90|CPATH|\w*(FLAGS|LIBS|LIBRARY_PATH)|(CMAKE|PKG)_\w+"
)
_COMPILERS = ("cc", "c++", "gcc", "clang", "gfortran", "rustc")
_VOLATILE = {"_", "PWD", "OLDPWD", "SHLVL", "MAKELEVEL"}


class Workshop:
    def __init__(self, folder: Path, repository: Path, build: Command | None) -> None:
        self.folder, self.repository, self.build = folder, repository, build
        self.scratch = folder / "scratch"
        self.kept: set[str] = set()
        """The labels of the commits whose build an earlier run had made."""
        self._built: set[Path] = set()

    def commit(self, commit: str, label: str) -> Source:
        git.copy_commit(self.repository, commit, self.scratch / commit)
        return Source(label, "old", files_in(self.scratch / commit))

    def working_tree(self) -> Source:
        copy, cache = self.scratch / "tree", cache_folder("gate").parent
        files = files_in(copy, git.copy_working_tree(self.repository, copy, cache))
        return Source("the working tree", "new", without_products(files) if self.build else files)

    def side(self, source: Source, files: Files | None = None, progress: Progress = silent) -> Side:
        """A fresh copy, which replaces the last in its slot. `files` stand in for the source's."""
        files = source.files if files is None else files
        side = Side(source.label, self.folder / source.slot, self.repository, files, self.build)
        _remove(side.tree.parent)
        shutil.copytree(Path(__file__).with_name("probe"), side.tree.parent / "tools" / PROBE)
        if self.build:
            # Benchmarks in Python can be exchanged without building again.
            same = all(name.endswith(".py") for name in differences(source.files, files))
            built = replace(side, files=source.files) if same else side
            self._build(built, self.build, source.slot == "old", progress)
            _place(side.tree, files, built.files)
        else:
            _place(side.tree, files, {})
        _use(side.folder / "numba" / side.content)
        return side

    def _build(self, side: Side, command: Command, lasting: bool, progress: Progress) -> None:
        key = digest(side.content, _toolchain(side, command))
        kept = (self.folder if lasting else self.scratch) / "builds" / key
        _use(kept)
        if (kept / "tree").exists():
            shutil.copytree(kept / "tree", side.tree, symlinks=True)
            if kept not in self._built:
                self.kept.add(side.label)
            return
        progress(f"building {side.label}", 0)
        _place(side.tree, side.files, {})
        build(replace(command, folder=side.copy_of(command.folder)), side.label, side.environment())
        shutil.copytree(side.tree, self.scratch / "built", symlinks=True)
        (self.scratch / "built").rename(kept / "tree")  # whole, or not at all
        self._built.add(kept)

    def clear(self) -> None:
        _remove(self.scratch, self.folder / "old" / "run", self.folder / "new" / "run")


@contextmanager
def workshop(repository: Path, build: Command | None = None) -> Iterator[Workshop]:
    """The copies are removed afterwards, and the caches kept."""
    with _folder(repository) as folder:
        made = Workshop(folder, repository, build)
        try:
            made.clear()
            yield made
        except OSError as error:
            raise InputError(
                f"{error.filename or folder}: can't be copied ({error.strerror or error}). Make it "
                "readable, or set TESTBENCH_CACHE to a folder with room for several copies of the "
                "repository."
            ) from None
        finally:
            made.clear()


def _place(tree: Path, files: Files, present: Files) -> None:
    tree.mkdir(exist_ok=True)
    now, names = time.time(), differences(present, files)
    for name in names:
        if name in present:
            (tree / name).unlink(missing_ok=True)
    for name in filter(files.__contains__, names):
        copy = tree / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(files[name].path, copy, follow_symlinks=False)
        if not copy.is_symlink():
            os.utime(copy, (date := _date(files[name], now), date))


def _date(file: File, now: float) -> float:
    """numba needs a date that follows the content. make must find anything generated to be old."""
    if file.path.suffix == ".py":
        return 10**9 + int(file.content[:7], 16)
    return 10**9 - 1 if is_binary(file.path) else now - (2 if file.tracked else 4)


def _toolchain(side: Side, command: Command) -> object:
    """What a build depends on besides its files, as far as that can be told."""
    scripts = [x.path for name, x in side.files.items() if _BUILD_FILE.search(Path(name).name)]
    texts = [command.text, *(x.read_text("latin-1") for x in scripts if x.is_file())]
    words = {word for text in texts for word in re.findall(r"\w+", text)} - _VOLATILE
    variables = {x: y for x, y in os.environ.items() if x in words or _BUILD_VARIABLE.fullmatch(x)}
    tools = [*_COMPILERS, *(os.environ.get(name, "") for name in ("CC", "CXX", "FC"))]
    found = [Path(each).resolve() for each in map(shutil.which, tools) if each]
    packages = [x.name for each in sys.path for x in Path(each).glob("*.dist-info")]
    return sorted(variables.items()), [(x, x.stat().st_mtime) for x in found], sorted(packages)


def _use(folder: Path) -> None:
    """Make it the newest of its kind, and drop the oldest."""
    folder.mkdir(parents=True, exist_ok=True)
    folder.touch()
    _remove(*sorted(folder.parent.iterdir(), key=os.path.getmtime)[:-KEPT])


@contextmanager
def _folder(repository: Path) -> Iterator[Path]:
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
