"""Putting a new report in place: all of it or none, and over nothing but an older report."""

import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from testbench.base.cache import is_marked, mark_folder
from testbench.base.errors import InputError
from testbench.base.files import LOCK_FILE, locked, write_test_file
from testbench.reporting import earlier
from testbench.reporting.earlier import EXPORT, HTML, PDF
from testbench.results import store

_SCRATCH_NAME = re.compile(r"\.report-\w{8}")


def check_writable(out: Path, export: bool = False) -> None:
    """Refuse a folder that can't take a report, or has a user's file in its way.

    The check leaves nothing behind.
    """
    results = out / store.FOLDER
    with _os_errors_as_input_errors(out):
        for folder in (out, results, out / EXPORT) if export else (out, results):
            nearest = next(path for path in (folder, *folder.parents) if _exists_or_is_link(path))
            if not nearest.is_dir():
                raise _unwritable_error(out, f"{nearest} is not a folder")
            write_test_file(nearest)
        for path in (out / HTML, out / PDF, *(results / name for name in store.MARKS)):
            if path.is_dir():
                raise _unwritable_error(out, f"{path} is a folder")
        earlier.require_only_earlier_report(out, export)


def _exists_or_is_link(path: Path) -> bool:
    """Return whether the name is taken, even if only by a broken link."""
    return path.exists() or path.is_symlink()


def _unwritable_error(out: Path, cause: str | None) -> InputError:
    return InputError(f"{out}: can't be written ({cause}). Choose another folder with --out.")


@contextmanager
def _os_errors_as_input_errors(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _unwritable_error(out, error.strerror) from None


@contextmanager
def staging(out: Path, export: bool) -> Iterator[Path]:
    """Yield an empty folder, whose files move into `out` only if the block succeeds."""
    check_writable(out, export)
    with _os_errors_as_input_errors(out):
        out.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_scratch(out)
        scratch = out / f".report-{uuid.uuid4().hex[:8]}"
        try:
            with locked(scratch / LOCK_FILE):
                mark_folder(scratch)
                staged = scratch / "new"
                backups = scratch / "old"
                staged.mkdir()
                backups.mkdir()
                yield staged
                # A file may have been saved there while the report was drawn.
                earlier.require_only_earlier_report(out, export=False)
                if export:
                    names = [path.name for path in (staged / EXPORT).iterdir()]
                    earlier.require_only_earlier_exports(out, names)
                    earlier.record_exports(staged, out)
                _move_into_place(staged, backups, out)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _remove_abandoned_scratch(out: Path) -> None:
    """Remove what a killed report left. A report that is still being written holds its lock."""
    for scratch in out.glob(".report-*"):
        if _SCRATCH_NAME.fullmatch(scratch.name) and is_marked(scratch):
            with locked(scratch / LOCK_FILE) as is_abandoned:
                pass  # the lock is released first, since Windows can't remove an open file
            if is_abandoned:
                shutil.rmtree(scratch, ignore_errors=True)


def _move_into_place(staged: Path, backups: Path, out: Path) -> None:
    """Move the staged files into `out`. On any failure, put back the files that they replaced."""
    files = sorted(path for path in staged.rglob("*") if path.is_file())
    moves = [
        (path, out / path.relative_to(staged), backups / str(i)) for i, path in enumerate(files)
    ]
    # Unlike a rename, `shutil.move` also works when `results` is a link to another disk.
    try:
        for source, target, backup in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.is_dir():
                raise _unwritable_error(out, f"{target} is a folder")
            if _exists_or_is_link(target):
                shutil.move(target, backup)
            shutil.move(source, target)
    except BaseException:
        for source, target, backup in moves:
            with suppress(OSError):
                if not source.exists():
                    target.unlink()
                if _exists_or_is_link(backup):
                    shutil.move(backup, target)
        raise
