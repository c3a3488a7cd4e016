"""Putting a new report in place: all of it or none, and over nothing but an older report."""

import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from testbench.base.errors import InputError
from testbench.base.files import LOCK, locked, probe
from testbench.results import store

HTML, PDF, EXPORT = "report.html", "report.pdf", "export"
_MEND = "Choose another folder with --out."
_SCRATCH = re.compile(r"\.report-\w{8}")


def check_writable(out: Path) -> None:
    """Refuse a folder that a report can't be written to. Nothing is left behind."""
    results = out / store.FOLDER
    with _refusing(out):
        for folder in (out, results):
            nearest = next(each for each in (folder, *folder.parents) if _is_there(each))
            if not nearest.is_dir():
                raise InputError(f"{out}: can't be written ({nearest} is not a folder). {_MEND}")
            probe(nearest)
        for path in (out / HTML, out / PDF, *(results / name for name in store.FILES)):
            if path.is_dir():
                raise InputError(f"{out}: can't be written ({path} is a folder). {_MEND}")
            if path.parent == results and path.exists() and not store.holds_results(results):
                raise InputError(
                    f"{path}: is not part of a testbench report, and would be overwritten. "
                    "Move it, or choose another folder with --out."
                )


def _is_there(path: Path) -> bool:
    return path.exists() or path.is_symlink()


@contextmanager
def _refusing(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{out}: can't be written ({error.strerror}). {_MEND}") from None


@contextmanager
def staging(out: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files move into `out` only if the block succeeds."""
    check_writable(out)
    with _refusing(out):
        out.mkdir(parents=True, exist_ok=True)
        _sweep(out)
        scratch = out / f".report-{uuid.uuid4().hex[:8]}"
        try:
            with locked(scratch / LOCK):
                new, old = scratch / "new", scratch / "old"
                new.mkdir()
                old.mkdir()
                yield new
                _swap(new, old, out)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _sweep(out: Path) -> None:
    """Remove what a killed report left. One that is still being written holds its lock."""
    for scratch in out.glob(".report-*"):
        if _SCRATCH.fullmatch(scratch.name) and (scratch / "new").is_dir():
            with locked(scratch / LOCK) as abandoned:
                pass  # Windows can't remove a file that is open
            if abandoned:
                shutil.rmtree(scratch, ignore_errors=True)


def _swap(new: Path, old: Path, out: Path) -> None:
    files = sorted(path for path in new.rglob("*") if path.is_file())
    moves = [(path, out / path.relative_to(new), old / str(i)) for i, path in enumerate(files)]
    try:
        for source, target, kept in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.is_dir():
                raise InputError(f"{out}: can't be written ({target} is a folder). {_MEND}")
            if _is_there(target):
                _move(target, kept)
            _move(source, target)
    except BaseException:
        for source, target, kept in moves:
            with suppress(OSError):
                if not source.exists():
                    target.unlink()
                if _is_there(kept):
                    _move(kept, target)
        raise


def _move(source: Path, target: Path) -> None:
    # Unlike a rename, this also works when `results` is a link to another disk.
    shutil.move(source, target)
