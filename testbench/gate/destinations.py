"""Writes the gate's JUnit XML and Markdown, and never over a file that is the user's own."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from testbench.base.errors import InputError
from testbench.base.files import check_replaceable, write_text
from testbench.base.ownership import holds_other_content

JUNIT_MARK = rb'\A<\?xml[^>]*>\s*<testsuites [^>]*name="testbench gate"'
"""The gate's own JUnit XML starts like this."""
MARKDOWN_MARK = rb"\A### The gate (passes|fails|is inconclusive)\r?\n\s*- accuracy: "
"""The gate's own Markdown starts like this."""


def require_writable(path: Path, mark: bytes) -> None:
    """Refuse a path that can't be written, or that holds something which the gate did not write."""
    if _is_shared(path) or path.is_char_device() or path.is_fifo():
        return
    check_replaceable(path)
    if holds_other_content(path, mark):
        raise InputError(
            f"{path}: is not as the gate wrote it, and would be replaced. Move it, or name "
            "another file."
        )


def write(path: Path, text: str, mark: bytes) -> None:
    """Add the text to a file that others write to as well, and replace any other."""
    require_writable(path, mark)  # A file may have been saved there while the gate ran.
    if not _is_shared(path):
        write_text(path, text)
        return
    sys.stdout.flush()
    try:
        with path.open("a", encoding="utf-8", newline="") as file:
            file.write(f"\n{text}" if path.stat().st_size else text)
    except OSError as error:
        raise InputError(f"{path}: can't be written ({error.strerror}). Name another.") from None


def _is_shared(path: Path) -> bool:
    """Return whether a file is the step summary of GitHub Actions, or takes our own output."""
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    if summary and Path(summary).resolve() == path.resolve():
        return True
    with suppress(OSError):
        return any(os.path.samestat(path.stat(), os.fstat(stream)) for stream in (1, 2))
    return False
