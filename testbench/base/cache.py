"""The cache keeps things between runs: compiled code, reference solutions and finished jobs.

A fault in the cache only ever costs time. An entry that is damaged, is missing or can't be written
is made again.
"""

import atexit
import hashlib
import os
import pickle
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, get_args

import platformdirs

from testbench.base.errors import InputError
from testbench.base.files import LOCK_FILE, locked, replacing_atomically, write_test_file

Value = TypeVar("Value")
Kind = Literal["compiled", "interpreted", "machine-code", "references", "finished", "gate"]
"""The cache's folders. A user's own folders may share their root, and are never touched."""
MARK_FILE = ".made-by-testbench"
"""A folder is only ever removed if it holds a file of this name."""

MAX_CACHE_BYTES = 500 * 10**6
"""A default report keeps about a twentieth of this."""
MAX_ENTRY_FRACTION = 0.25
"""An entry over this fraction of the cache is not stored, as it would push out too much else."""
HEADROOM_FRACTION = 0.05
"""A process may add this fraction of `MAX_CACHE_BYTES` before it measures the cache again."""
MIN_FILE_BYTES = 4096
"""A file takes up at least one block of a disk."""
MAX_WAIT_SECONDS = 60
"""Another process that is making the same entry may be suspended, so the wait for it is bounded."""
CHECKSUM_BYTES = 32
"""An entry starts with the SHA-256 checksum of its key and its content."""
_ENTRY_NAME = re.compile(r"(testbench_)?[0-9a-f]{24}\.(pickle|lock)")
"""The names of the cache's files. A user's file may have one too, so a name is never proof."""
_bytes_until_prune = 0.0
"""This process may add this many more bytes before it prunes the cache."""


def cache_root() -> Path:
    """Return the folder named by `TESTBENCH_CACHE`, or else the user's cache folder."""
    configured = os.environ.get("TESTBENCH_CACHE")
    return _absolute_path(configured or platformdirs.user_cache_dir("numerics-testbench"))


@cache
def _absolute_path(path: str) -> Path:
    """Make a path absolute only once, since a user's code may change the working directory."""
    return Path(path).absolute()


@cache
def cache_folder(kind: Kind) -> Path:
    """Return a folder of the cache to work in, or a temporary one if that can't be written.

    A folder inside it that `mark_folder` has marked is pruned as a unit, unless it is locked.
    """
    folder = cache_root().resolve() / kind
    try:
        folder.mkdir(parents=True, exist_ok=True)
        write_test_file(folder)
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="testbench-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    prune()
    return folder


def mark_folder(folder: Path) -> None:
    """Make a folder that is the testbench's own to remove, and count it as just used."""
    folder.mkdir(exist_ok=True)
    (folder / MARK_FILE).touch()
    folder.touch()


def is_marked(folder: Path) -> bool:
    """Return whether `mark_folder` made this folder. A link to one is the user's own."""
    return not folder.is_symlink() and (folder / MARK_FILE).is_file()


def remove_unused(parent: Path, seconds: float) -> None:
    """Remove the marked folders in `parent` that have gone unused for this long."""
    for folder in parent.iterdir():
        with suppress(OSError):
            if is_marked(folder) and folder.stat().st_mtime < time.time() - seconds:
                _remove_if_ours(folder)


def digest(*parts: object) -> str:
    """Return 24 hexadecimal digits that identify `parts` by their `repr`."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


@cache
def code_digest() -> str:
    """Return a digest that changes whenever any of the testbench's own code does."""
    package = Path(__file__).parents[1]
    return source_digest(*sorted({file.parent for file in package.rglob("*.py")}))


@cache
def source_digest(*paths: Path) -> str:
    """Return a digest of the given files, and of the Python files directly in the given folders."""
    files: list[Path] = []
    for path in paths:
        if path.is_dir():
            files += sorted(path.glob("*.py"))
        else:
            files.append(path)
    return digest(*(file.read_bytes() for file in files))


def load_cached(kind: Kind, key: str) -> Any:
    """Return the value that is stored under `key`, or None if it is missing or damaged."""
    path = cache_root() / kind / f"{key}.pickle"
    with suppress(Exception):
        if data := _read_entry(path):
            with suppress(OSError):
                os.utime(path)  # Pruning takes this as the time of last use.
            return pickle.loads(data)
    return None


def store_cached(kind: Kind, key: str, value: object) -> None:
    """Store `value` under `key`, which is a `digest`, unless it is too large or the write fails."""
    global _bytes_until_prune
    data = pickle.dumps(value)
    if len(data) > MAX_ENTRY_FRACTION * MAX_CACHE_BYTES:
        return
    with (
        suppress(InputError, OSError),
        replacing_atomically(cache_root() / kind / f"{key}.pickle") as scratch,
    ):
        scratch.write_bytes(_checksum(key, data) + data)
    _bytes_until_prune -= max(len(data), MIN_FILE_BYTES)
    if _bytes_until_prune < 0:
        prune()


def load_or_make(kind: Kind, key: str, make: Callable[[], Value]) -> Value:
    """Return the value stored under `key`, or else store and return `make()`.

    If another process is already making the value, this waits for it.
    """
    value = load_cached(kind, key)
    if value is not None:
        return value
    with locked(cache_root() / kind / f"{key}.lock", MAX_WAIT_SECONDS):
        value = load_cached(kind, key)
        if value is None:
            value = make()
            store_cached(kind, key, value)
    return value


def _read_entry(path: Path) -> bytes | None:
    """Return a stored value's bytes, or None unless their checksum is right."""
    stored = path.read_bytes()
    checksum, data = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
    return data if _checksum(path.stem, data) == checksum else None


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()


class _Entry(NamedTuple):
    """A file or a folder in the cache. Entries sort from the least recently used."""

    last_used: float
    size: int
    path: str


def prune() -> None:
    """Remove the least recently used entries, until the cache is within its bound."""
    global _bytes_until_prune
    _bytes_until_prune = HEADROOM_FRACTION * MAX_CACHE_BYTES
    entries = sorted(_list_entries())
    excess = sum(entry.size for entry in entries) + _bytes_until_prune - MAX_CACHE_BYTES
    for entry in entries:
        if excess <= 0:
            break
        with suppress(OSError):
            if _remove_if_ours(Path(entry.path)):
                excess -= entry.size


def _list_entries() -> Iterator[_Entry]:
    """Yield what look like the testbench's entries, skipping any that can't be examined."""
    for kind in get_args(Kind):
        with suppress(OSError), os.scandir(cache_root() / kind) as listing:
            for item in listing:
                with suppress(OSError):
                    if _looks_like_entry(item):
                        last_used = item.stat(follow_symlinks=False).st_mtime
                        yield _Entry(last_used, _bytes_on_disk(item), item.path)


def _looks_like_entry(item: os.DirEntry[str]) -> bool:
    if item.is_file(follow_symlinks=False):
        return bool(_ENTRY_NAME.fullmatch(item.name))
    return is_marked(Path(item.path))


def _bytes_on_disk(item: os.DirEntry[str]) -> int:
    if not item.is_dir(follow_symlinks=False):
        return max(item.stat(follow_symlinks=False).st_size, MIN_FILE_BYTES)
    with os.scandir(item) as children:
        return MIN_FILE_BYTES + sum(map(_bytes_on_disk, children))


def _remove_if_ours(path: Path) -> bool:
    """Remove an entry that has the testbench's mark and is idle, and return whether it did.

    A stored value's mark is its checksum, and a lock is empty.
    """
    if not is_marked(path):
        is_ours = path.stat().st_size == 0 if path.suffix == ".lock" else bool(_read_entry(path))
        if is_ours:
            path.unlink()
        return is_ours
    with locked(path / LOCK_FILE) as is_idle:
        pass  # The lock is released first, because Windows can't remove a file that is open.
    if is_idle:
        shutil.rmtree(path)
    return is_idle
