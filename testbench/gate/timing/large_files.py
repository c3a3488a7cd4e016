"""Gives a commit's copy the files of Git LFS in the form that the working tree has them."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from testbench.base.errors import InputError
from testbench.base.processes import last_lines
from testbench.gate.timing import git
from testbench.gate.timing.history import make_borrowing_repository
from testbench.gate.timing.sources import file_digest

MAX_POINTER_BYTES = 1024
"""Git LFS's specification keeps a pointer under this size."""

_POINTER = re.compile(rb"version https://git-lfs\S+\r?\n(?:ext-.*\n)*oid sha256:(\w{64})\s")


def fill_in_large_files(root: Path, copy: Path) -> None:
    """Replace each pointer in a commit's copy by its content, unless the working tree has none."""
    names = (path.relative_to(copy) for path in copy.rglob("*"))
    pointers = {name: digest for name in names if (digest := _pointed_digest(copy / name))}
    unfetched = {name for name in pointers if _pointed_digest(root / name)}
    for name, digest in pointers.items():
        original = root / name
        if name in unfetched or (unfetched and not original.exists()):
            continue
        if original.is_file() and file_digest(original) == digest:
            shutil.copyfile(original, copy / name)
        else:
            _fetch(original, copy / name, copy.parent)


def _pointed_digest(file: Path) -> str | None:
    """Return the SHA-256 of the content that a file points to, or None if it is no pointer."""
    if file.is_symlink() or not file.is_file() or file.stat().st_size > MAX_POINTER_BYTES:
        return None
    pointer = _POINTER.match(file.read_bytes())
    return pointer[1].decode() if pointer else None


def _fetch(original: Path, pointer: Path, scratch: Path) -> None:
    """Replace a pointer from the repository's store or else its server, without adding to that."""
    checkout = git.find_checkout(original.parent)
    if not checkout or not shutil.which("git-lfs"):
        return
    name = original.relative_to(checkout).as_posix() if checkout in original.parents else ""
    environment = git.environment_without_hook() | {"GIT_LFS_SKIP_SMUDGE": "0"}
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        make_borrowing_repository(checkout, Path(folder))
        if (checkout / ".lfsconfig").is_file():
            shutil.copy(checkout / ".lfsconfig", folder)
        given = pointer.read_bytes()
        with pointer.open("wb") as content:
            process = subprocess.run(
                ["git", "lfs", "smudge", "--", name],
                cwd=folder, env=environment, input=given, stdout=content, stderr=subprocess.PIPE,
            )  # fmt: skip
    if process.returncode:
        raise InputError(
            f"--against: Git LFS can't get that commit's {os.path.relpath(original)}. Run "
            f"`git lfs fetch` for that commit. Git LFS said:\n{last_lines(process.stderr)}"
        )
