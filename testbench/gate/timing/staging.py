"""Makes the sides: copies them, builds them, and keeps the builds of commits.

A repository's sides are always made in the same two places. A build holds its own path, and numba
files compiled code under its source's path and date, so neither need then be made again.
"""

import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from testbench.base.cache import cache_folder, digest, mark_folder, remove_unused
from testbench.base.errors import InputError
from testbench.base.files import LOCK_FILE, locked
from testbench.base.progress import Progress, no_progress
from testbench.gate.build import run_build
from testbench.gate.settings import Command
from testbench.gate.timing import git, history
from testbench.gate.timing.large_files import fill_in_large_files
from testbench.gate.timing.sides import PROBE_PACKAGE, Side
from testbench.gate.timing.sources import (
    File,
    Files,
    Source,
    differing_files,
    is_binary,
    list_files,
    without_build_products,
)

MAX_UNUSED_SECONDS = 14 * 86400
"""A repository's staging area is removed once it has gone unused for this long."""
MAX_CACHED_VERSIONS = 4
"""This many builds and numba caches cover a parent, a release or two, and the parent before."""
OLD_TIMESTAMP = 10**9
"""A date in 2001, which is older than any file that a build makes."""

_BUILD_FILE = re.compile(r"makefile|cmake|meson|configure|setup\.py|\.(mk|sh)$", re.I)
_BUILD_VARIABLE = re.compile(
    r"CC|CXX|FC|F77|F90|CPATH|\w*(FLAGS|LIBS|LIBRARY_PATH)|(CMAKE|PKG)_\w+"
)
_COMPILERS = ("cc", "c++", "gcc", "clang", "gfortran", "rustc")
_VOLATILE_VARIABLES = {"_", "PWD", "OLDPWD", "SHLVL", "MAKELEVEL"}


class StagingArea:
    """The folder in which one repository's sides are made."""

    def __init__(self, folder: Path, repository: Path, build: Command | None) -> None:
        self.folder = folder
        self.repository = repository
        self.build = build
        self.scratch = folder / "scratch"
        self.reused_builds: set[str] = set()
        """The labels of the commits whose build an earlier run had made."""
        self._new_builds: set[Path] = set()

    def copy_commit(self, commit: str, label: str) -> Source:
        """Copy a commit's files out of the repository."""
        git.copy_commit(self.repository, commit, self.scratch / commit)
        fill_in_large_files(self.repository, self.scratch / commit)
        return Source(label, "old", list_files(self.scratch / commit), commit)

    def copy_working_tree(self) -> Source:
        """Copy the working tree, with its uncommitted files."""
        copy = self.scratch / "tree"
        cache = cache_folder("gate").parent
        untracked = git.copy_working_tree(self.repository, copy, cache)
        files: Files = list_files(copy, untracked)
        if self.build:
            files = without_build_products(files)
        return Source("the working tree", "new", files)

    def make_side(
        self, source: Source, files: Files | None = None, progress: Progress = no_progress
    ) -> Side:
        """Make and build a fresh side, which replaces the last one in the source's slot.

        If `files` are given, they are used in place of the source's.
        """
        files = source.files if files is None else files
        side = Side(source.label, self.folder / source.slot, self.repository, files, self.build)
        _remove(side.tree.parent)
        probe = Path(__file__).with_name("probe")
        shutil.copytree(probe, side.tree.parent / "tools" / PROBE_PACKAGE)
        if self.build:
            # Benchmarks in Python can be exchanged without building again.
            only_python = all(name.endswith(".py") for name in differing_files(source.files, files))
            built = replace(side, files=source.files) if only_python else side
            self._build(built, self.build, source.commit, progress)
            _sync_files(side.tree, files, built.files)
        else:
            _sync_files(side.tree, files, {})
            history.lend_history(self.repository, source.commit, side.tree)
        _touch_and_evict(side.folder / "numba" / side.fingerprint)
        return side

    def _build(self, side: Side, command: Command, commit: str | None, progress: Progress) -> None:
        """Build a side, or copy a cached build of it. Only a commit's build outlives this run."""
        version = history.describe(self.repository, commit)
        key = digest(side.fingerprint, version, _toolchain(side, command))
        cached = (self.folder if commit else self.scratch) / "builds" / key
        _touch_and_evict(cached)
        if (cached / "tree").exists():
            shutil.copytree(cached / "tree", side.tree, symlinks=True)
            history.lend_history(self.repository, commit, side.tree)
            if cached not in self._new_builds:
                self.reused_builds.add(side.label)
            return
        progress(f"building {side.label}", 0)
        _sync_files(side.tree, side.files, {})
        history.lend_history(self.repository, commit, side.tree)
        in_copy = replace(command, folder=side.copy_of(command.folder))
        run_build(in_copy, side.label, side.environment())
        without_history = shutil.ignore_patterns(".git")
        shutil.copytree(side.tree, self.scratch / "built", symlinks=True, ignore=without_history)
        (self.scratch / "built").rename(cached / "tree")  # A rename leaves no partial build.
        self._new_builds.add(cached)

    def clear(self) -> None:
        """Remove the copies, and keep the caches."""
        _remove(self.scratch, self.folder / "old" / "run", self.folder / "new" / "run")


@contextmanager
def staging_area(repository: Path, build: Command | None = None) -> Iterator[StagingArea]:
    """Open a repository's staging area. Its copies are removed afterwards, and its caches kept."""
    with _locked_folder(repository) as folder:
        staging = StagingArea(folder, repository, build)
        try:
            staging.clear()
            yield staging
        except OSError as error:
            raise InputError(
                f"{error.filename or folder}: can't be copied ({error.strerror or error}). Make it "
                "readable, or set TESTBENCH_CACHE to a folder with room for several copies of the "
                "repository."
            ) from None
        finally:
            staging.clear()


def _sync_files(tree: Path, files: Files, present: Files) -> None:
    """Make a tree that holds the files `present` hold `files`, by copying those that differ."""
    tree.mkdir(exist_ok=True)
    now = time.time()
    names = differing_files(present, files)
    for name in names:
        if name in present:
            (tree / name).unlink(missing_ok=True)
    for name in names:
        if name not in files:
            continue
        copy = tree / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(files[name].path, copy, follow_symlinks=False)
        if not copy.is_symlink():
            timestamp = _timestamp_for(files[name], now)
            os.utime(copy, (timestamp, timestamp))


def _timestamp_for(file: File, now: float) -> float:
    """Return the date to give a file's copy.

    numba needs a date that follows the content. make must find anything generated to be older than
    its sources, so binaries are the oldest, and untracked files are older than tracked ones.
    """
    if file.path.suffix == ".py":
        return OLD_TIMESTAMP + int(file.digest[:7], 16)
    if is_binary(file.path):
        return OLD_TIMESTAMP - 1
    return now - (2 if file.tracked else 4)


def _toolchain(side: Side, command: Command) -> object:
    """Return what a build depends on besides its files, as far as that can be told.

    That is the environment variables that it may read, the compilers and the installed packages.
    """
    texts = [command.text]
    for name, file in side.files.items():
        if _BUILD_FILE.search(Path(name).name) and file.path.is_file():
            texts.append(file.path.read_text("latin-1"))
    words = {word for text in texts for word in re.findall(r"\w+", text)} - _VOLATILE_VARIABLES
    variables = sorted(
        (name, value)
        for name, value in os.environ.items()
        if name in words or _BUILD_VARIABLE.fullmatch(name)
    )
    compiler_names = [*_COMPILERS, *(os.environ.get(name, "") for name in ("CC", "CXX", "FC"))]
    compilers = [Path(path).resolve() for path in map(shutil.which, compiler_names) if path]
    packages = [info.name for folder in sys.path for info in Path(folder).glob("*.dist-info")]
    return variables, [(path, path.stat().st_mtime) for path in compilers], sorted(packages)


def _touch_and_evict(folder: Path) -> None:
    """Make a cache's entry the most recently used, and remove the least recently used."""
    folder.mkdir(parents=True, exist_ok=True)
    folder.touch()
    _remove(*sorted(folder.parent.iterdir(), key=os.path.getmtime)[:-MAX_CACHED_VERSIONS])


@contextmanager
def _locked_folder(repository: Path) -> Iterator[Path]:
    """Hold the repository's usual folder or, while another gate has that, a temporary one."""
    folder = cache_folder("gate") / digest(str(repository), sys.prefix)
    mark_folder(folder)
    remove_unused(folder.parent, MAX_UNUSED_SECONDS)
    with ExitStack() as stack:
        if not stack.enter_context(locked(folder / LOCK_FILE)):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=folder.parent)))
            stack.enter_context(locked(folder / LOCK_FILE))
            mark_folder(folder)
        yield folder


def _remove(*folders: Path) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
