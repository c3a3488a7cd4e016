"""What is kept between runs: compiled code, reference solutions and finished jobs.

The cache only ever costs time. What is damaged, missing or can't be written is made again.
"""

import atexit
import hashlib
import os
import pickle
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

import platformdirs

from testbench.base.errors import InputError
from testbench.base.files import LOCK, locked, probe, replacing

Value = TypeVar("Value")
Kind = Literal["compiled", "machine-code", "references", "finished", "gate"]
"""The cache's folders. It may share its root with a user's own, which are never touched."""
FORMER_KINDS = ("generated",)

MOST_BYTES = 500 * 10**6
"""A default report keeps about a twentieth of this."""
LARGEST_ENTRY = 0.25
"""As a fraction of that. A larger one would push out too much else."""
SLACK = 0.05
"""The fraction that a process may add before it measures the cache again."""
BLOCK = 4096
"""The least that a file takes up on a disk."""
PATIENCE = 60
"""Seconds to wait for another process that is making the same thing. It may be suspended."""
_OURS = re.compile(
    r"(\.|testbench_|(testbench_)?generated_)?[0-9a-f]{24,40}(\.pickle|\.lock|\.py)?"
)
_room = 0.0
"""What this process may still add before it prunes."""


def cache_root() -> Path:
    given = os.environ.get("TESTBENCH_CACHE")
    return _absolute(given or platformdirs.user_cache_dir("numerics-testbench"))


_absolute = cache(lambda path: Path(path).absolute())  # a user's code may change the directory


@cache
def cache_folder(kind: Kind) -> Path:
    """Room to work in: a folder of the cache, or a temporary one if that can't be written.

    A folder inside it that is named by a `digest` is pruned whole, unless its `LOCK` is held.
    """
    folder = cache_root().resolve() / kind
    try:
        folder.mkdir(parents=True, exist_ok=True)
        probe(folder)
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="testbench-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    prune()
    return folder


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


@cache
def code_digest() -> str:
    """Changes whenever any of the testbench's own code does."""
    package = Path(__file__).parents[1]
    return source_digest(*sorted({file.parent for file in package.rglob("*.py")}))


@cache
def source_digest(*places: Path) -> str:
    """Changes whenever one of the files does, or a Python file directly in one of the folders."""
    files = (sorted(each.glob("*.py")) if each.is_dir() else [each] for each in places)
    return digest(*(file.read_bytes() for some in files for file in some))


def recalled(kind: Kind, key: str) -> Any:
    """What was remembered under this key, or None."""
    path = cache_root() / kind / f"{key}.pickle"
    with suppress(Exception):
        stored = path.read_bytes()
        if _checksum(key, stored[32:]) == stored[:32]:
            with suppress(OSError):
                os.utime(path)
            return pickle.loads(stored[32:])
    return None


def remember(kind: Kind, key: str, value: object) -> None:
    """Keep `value` under `key`, which is a `digest`, if there is room."""
    global _room
    data = pickle.dumps(value)
    if len(data) > LARGEST_ENTRY * MOST_BYTES:
        return
    with suppress(InputError, OSError), replacing(cache_root() / kind / f"{key}.pickle") as scratch:
        scratch.write_bytes(_checksum(key, data) + data)
    _room -= max(len(data), BLOCK)
    if _room < 0:
        prune()


def made_once(kind: Kind, key: str, make: Callable[[], Value]) -> Value:
    """What was remembered, or else `make()`. If another process is making it, wait for that."""
    if (value := recalled(kind, key)) is None:
        with locked(cache_root() / kind / f"{key}.lock", PATIENCE):
            if (value := recalled(kind, key)) is None:
                remember(kind, key, value := make())
    return value


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()


def prune() -> None:
    """Remove what has gone unused for longest, until the cache is within its bound."""
    global _room
    _room = SLACK * MOST_BYTES
    entries = sorted(_entries())
    excess = sum(size for _, size, _ in entries) + _room - MOST_BYTES
    for _, size, path in entries:
        if excess <= 0:
            break
        with suppress(OSError):
            excess -= size * _remove(Path(path))


def _entries() -> Iterator[tuple[float, int, str]]:
    """When each was last used, its size and its path."""
    for kind in (*get_args(Kind), *FORMER_KINDS):
        with suppress(OSError), os.scandir(cache_root() / kind) as found:
            for each in found:
                if _OURS.fullmatch(each.name):
                    with suppress(OSError):
                        yield each.stat(follow_symlinks=False).st_mtime, _size(each), each.path


def _size(entry: os.DirEntry[str]) -> int:
    if not entry.is_dir(follow_symlinks=False):
        return max(entry.stat(follow_symlinks=False).st_size, BLOCK)
    with os.scandir(entry) as inside:
        return BLOCK + sum(map(_size, inside))


def _remove(path: Path) -> bool:
    if path.is_symlink() or not path.is_dir():
        path.unlink()
        return True
    with locked(path / LOCK) as idle:
        pass  # Windows can't remove a file that is open
    if idle:
        shutil.rmtree(path)
    return idle
