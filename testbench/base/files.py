"""These functions read text in the encodings that people use, and write files atomically."""

import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from testbench.base.errors import InputError, prefix_errors

LOCK_FILE = "lock"
"""While a folder is in use, the file of this name inside it is `locked`."""

WESTERN_ENCODINGS = (
    *("ascii", "cp1252", "utf-8", "utf-8-sig"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
"""Text with formulas may be in these. In another code page its ² or × would become a letter."""


def read_bytes(path: Path, limit: int) -> bytes:
    """Return the file's content. A file over `limit` bytes is refused before it is all read."""
    try:
        with path.open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > limit
            data = b"" if too_large else file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: can't be read ({error.strerror}). Check the path.") from None
    if too_large or len(data) > limit:
        raise InputError(f"{path}: is over the limit of {limit / 2**20:g} MiB. Make it smaller.")
    return data


def decode(data: bytes, sample: bytes, encodings: Sequence[str]) -> str:
    """Return `data` as text, in whichever of the encodings chardet finds for its `sample`."""
    import chardet  # A command that reads no file need not wait for it.

    encoding = chardet.detect(
        sample, max_bytes=len(sample) + 1, include_encodings=encodings, prefer_superset=True
    )["encoding"]
    if encoding is None:
        raise InputError("is not text. Save it as UTF-8, and a table as CSV or .xlsx.")
    return data.decode(encoding, "replace")


def read_text(path: Path, limit: int) -> str:
    """Return the text of a file in Unicode or Windows-1252, with each line ended by a newline."""
    data = read_bytes(path, limit)
    with prefix_errors(path):
        text = decode(data, data, WESTERN_ENCODINGS)
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def replacing_atomically(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    if path.is_char_device() or path.is_fifo():
        yield path  # A device such as /dev/stdout can be written to, but must not be replaced.
        return
    target = path.resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise InputError(
            f"{path}: can't be written ({error.strerror}). Choose another place."
        ) from None
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 file atomically, leaving its line ends as they are."""
    with replacing_atomically(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def check_replaceable(path: Path) -> None:
    """Refuse a path that can't be written, so that the user need not wait for a run to find out."""
    folder = next(parent for parent in path.resolve().parents if os.path.lexists(parent))
    if os.path.isdir(path) or not folder.is_dir() or not os.access(folder, os.W_OK):  # noqa: PTH112
        raise InputError(
            f"{path}: can't be written. Give a file in a folder that you may write to."
        )


def write_test_file(folder: Path) -> None:
    """Raise `OSError` unless a file can be written in `folder`.

    This avoids `tempfile`, which retries for ever in a denied folder on Windows before Python 3.13.
    """
    path = folder / f".{uuid.uuid4().hex}"
    try:
        path.write_bytes(bytes(4096))  # An empty file would fit even on a full disk.
    finally:
        with suppress(OSError):
            path.unlink()


@contextmanager
def locked(path: Path, seconds: float = 0) -> Iterator[bool]:
    """Hold a file lock for the block, waiting up to `seconds` for it.

    This yields False if another holder still has the lock. The operating system releases a lock
    when its process ends, even by kill -9. Where no lock can be made, as in a read-only folder,
    nobody else can hold it either, so this yields True.
    """
    import filelock  # A command that locks nothing need not wait for it.

    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(path, timeout=seconds))
            is_free = True
        except filelock.Timeout:
            is_free = False
        except (OSError, NotImplementedError):
            is_free = True
        yield is_free
