"""Where compiled code and reference solutions are kept between runs."""

import atexit
import hashlib
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

import platformdirs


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
def source_digest(*folders: Path) -> str:
    """Changes whenever a Python file directly in one of the folders does."""
    return digest(*(file.read_bytes() for each in folders for file in sorted(each.glob("*.py"))))
