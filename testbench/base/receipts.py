"""Recognises a file that the testbench wrote, where its format has no room for a mark.

A plain CSV file is one such, and a user's own results may look just like it. So a hidden receipt
beside the file holds the digest of what was written.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

from testbench.base.errors import InputError
from testbench.base.files import check_replaceable, write_text
from testbench.base.ownership import has_marks


def require_free_or_receipted(path: Path) -> None:
    """Refuse a path that can't be written, or that holds what a user has written or edited."""
    check_replaceable(path)
    if not (path.is_file() and path.stat().st_size):
        return
    with suppress(OSError):
        if has_marks(_receipt_of(path), _digest(path).encode()):
            return
    raise InputError(
        f"{path}: is not as the testbench wrote it, and would be replaced. Move or delete it, or "
        "name another file."
    )


def write_receipt(path: Path) -> None:
    """Record what was just written to `path`. If that fails, the file will only be kept safe."""
    if path.is_file():
        with suppress(InputError, OSError):
            write_text(_receipt_of(path), f"{_digest(path)}\n")


def _receipt_of(path: Path) -> Path:
    target = path.resolve()
    return target.with_name(f".{target.name}.testbench")


def _digest(path: Path) -> str:
    """Return a digest that stays the same if git changes the file's line ends."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for line in file:
            digest.update(line.replace(b"\r\n", b"\n"))
    return digest.hexdigest()
