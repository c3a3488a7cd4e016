"""Where compiled code and reference solutions are kept between runs."""

import atexit
import hashlib
import os
import pickle
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from testbench.base.errors import InputError
from testbench.base.files import replacing


@cache
def cache_folder(name: str) -> Path:
    """A writable folder in the user's cache, or one for this process alone if there is none."""
    root = os.environ.get("TESTBENCH_CACHE") or platformdirs.user_cache_dir("numerics-testbench")
    folder = Path(root).resolve() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="testbench-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


@cache
def code_digest() -> str:
    """Changes whenever any of the testbench's own code does."""
    package = Path(__file__).parents[1]
    return source_digest(*sorted({file.parent for file in package.rglob("*.py")}))


@cache
def source_digest(*folders: Path) -> str:
    """Changes whenever a Python file directly in one of the folders does."""
    return digest(*(file.read_bytes() for each in folders for file in sorted(each.glob("*.py"))))


def recalled(folder: str, key: str) -> Any:
    """What was remembered under this key, or None. A damaged entry only costs time."""
    with suppress(Exception):
        data = (cache_folder(folder) / f"{key}.pickle").read_bytes()
        if hashlib.sha256(data[32:]).digest() == data[:32]:
            return pickle.loads(data[32:])
    return None


def remember(folder: str, key: str, value: object, most: int) -> None:
    """Keep `value`, and drop the oldest entries beyond `most`. A full disk only costs time."""
    path, data = cache_folder(folder) / f"{key}.pickle", pickle.dumps(value)
    with suppress(InputError, OSError):
        with replacing(path) as scratch:
            scratch.write_bytes(hashlib.sha256(data).digest() + data)
        if len(os.listdir(path.parent)) > 1.2 * most:  # noqa: PTH208
            for old in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-most]:
                old.unlink()
