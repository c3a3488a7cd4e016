"""Tells the files that the testbench wrote from a user's own, which it must never replace."""

import os
import re
from pathlib import Path

from testbench.base.errors import InputError

MAX_SEARCHED_BYTES = 2**28
"""Marks are looked for in this much of a file, which is more than any report takes."""


def has_marks(path: Path, *marks: bytes) -> bool:
    """Return whether `path` is a readable file that matches all of these regular expressions."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            content = file.read(min(path.stat().st_size, MAX_SEARCHED_BYTES))
    except OSError:
        return False
    return all(re.search(mark, content) for mark in marks)


def holds_other_content(path: Path, *marks: bytes) -> bool:
    """Return whether `path` is a file that is not empty, and lacks any of these marks."""
    is_in_use = os.path.isfile(path) and path.stat().st_size > 0  # noqa: PTH113
    return is_in_use and not has_marks(path, *marks)


def require_absent_or_marked(path: Path, *marks: bytes) -> None:
    """Refuse to replace a file that lacks any of the marks which the testbench's own has."""
    if os.path.lexists(path) and not has_marks(path, *marks):
        raise not_ours_error(path)


def not_ours_error(path: Path) -> InputError:
    """Return the error that refuses to replace a user's file."""
    return InputError(
        f"{path}: is not as the testbench wrote it, and would be replaced. Move or rename it, or "
        "choose another folder with --out."
    )
