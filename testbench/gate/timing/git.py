"""Copying a commit and the working tree out of a repository, which is only ever read."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from testbench.base.errors import InputError, suggest

SUBMODULE = "160000"
VERSION_FILES = (":(glob)**/_version.py", ":(glob)**/version.py")


def git(folder: Path, *arguments: str, index: Path | None = None) -> str:
    environment = {**os.environ, "GIT_OPTIONAL_LOCKS": "0"}
    if index:
        environment["GIT_INDEX_FILE"] = str(index)
    settings = ["core.splitIndex=false", "core.sparseCheckout=false", "core.fsmonitor=false"]
    command = ["git", *(part for each in settings for part in ("-c", each)), *arguments]
    try:
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
    except FileNotFoundError:
        raise InputError("--against needs git. Install it and put it on the PATH.") from None
    if done.returncode:
        raise InputError(f"git {arguments[0]}: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def repository(folder: Path) -> Path:
    try:
        return Path(git(folder, "rev-parse", "--show-toplevel")).resolve()
    except InputError as error:
        raise InputError(f"{error}\nRun --against inside a git repository.") from None


def resolve(root: Path, ref: str) -> str:
    """The commit that `ref` names."""
    try:
        return git(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    except InputError:
        pass
    if git(root, "rev-parse", "--is-shallow-repository") == "true":
        raise InputError(
            f"--against: '{ref}' is not in this shallow clone. Run `git fetch --unshallow` and "
            "fetch that branch; in GitHub Actions, give actions/checkout `fetch-depth: 0`."
        )
    known = git(root, "for-each-ref", "--format=%(refname:short)").split()
    hint = f"Did you mean 'origin/{ref}'?" if f"origin/{ref}" in known else suggest(ref, known)
    raise InputError(
        f"--against: '{ref}' names no commit. {hint} If it is only on a remote, run `git fetch`."
    )


def copy_commit(root: Path, commit: str, target: Path) -> None:
    """Through an index of its own: `git worktree` leaves traces, `git archive` leaves files out."""
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        index = Path(scratch, "index")
        git(root, "read-tree", commit, index=index)
        git(root, "checkout-index", "--all", f"--prefix={target.as_posix()}/", index=index)
    for entry in git(root, "ls-tree", "-rz", commit).split("\0"):
        details, _, name = entry.partition("\t")
        if details.startswith(SUBMODULE) and (root / name / ".git").exists():
            copy_commit(root / name, details.split()[2], target / name)
    _copy_version_files(root, target)


def copy_working_tree(root: Path, target: Path, leave_out: Path) -> None:
    """All that git does not ignore, committed or not, but for environments and `leave_out`."""
    target.mkdir(parents=True, exist_ok=True)
    names = _listed(root, "--cached", "--others")
    unwanted = [(root / name).parent for name in names if Path(name).name == "pyvenv.cfg"]
    for name in names:
        source, copy = root / name, target / name
        if any(source.is_relative_to(folder) for folder in (*unwanted, leave_out)):
            continue
        if source.is_symlink() or source.is_file():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy, follow_symlinks=False)
        elif (source / ".git").exists():
            copy_working_tree(source, copy, leave_out)
    _copy_version_files(root, target)


def _copy_version_files(root: Path, target: Path) -> None:
    """Installers write these into a package, git ignores them, and imports fail without them."""
    for name in _listed(root, "--others", "--ignored", "--", *VERSION_FILES):
        if (target / name).with_name("__init__.py").exists() and not (target / name).exists():
            shutil.copy(root / name, target / name)


def _listed(root: Path, *which: str) -> list[str]:
    names = git(root, "ls-files", "-z", "--exclude-standard", *which).split("\0")
    return sorted(set(names) - {""})
