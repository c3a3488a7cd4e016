"""Gives a side's copy the history of its repository, which builds ask for their version.

The copy gets a `.git` of its own that borrows the repository's objects. Whatever a build does with
git then changes only the copy.
"""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from testbench.base.errors import InputError
from testbench.gate.timing import git

_SHARED_SETTING = re.compile(
    r"core\.(abbrev|autocrlf|eol|filemode|symlinks)|(remote|submodule)\..*\.url|user\.\w+"
    r"|branch\..*\.(remote|merge)|filter\.lfs\.\w+|lfs\.(?!storage).*|(http|credential)\..*"
)
"""The settings that a copy takes over. None of them leads git to write to the original."""


def lend_history(root: Path, commit: str | None, copy: Path) -> None:
    """Make a copy of a commit, or with None of the working tree, a checkout with its submodules."""
    head = _head(root)
    make_borrowing_repository(root, copy)
    branch = git.run(root, "branch", "--show-current") if commit in (None, head) else ""
    position = f"ref: refs/heads/{branch}" if branch else commit or head
    (copy / ".git" / "HEAD").write_bytes(os.fsencode(f"{position}\n"))
    listing = ("ls-tree", "-rz", commit) if commit else ("ls-files", "--stage", "-z")
    only_copy = {"GIT_DIR": str(copy / ".git")}  # The cache may lie inside the repository.
    entries = git.run(root, *listing)
    git.run(copy, "update-index", "-z", "--index-info", given=entries, variables=only_copy)
    for name, submodule_commit in git.submodules(root, entries):
        if (copy / name).is_dir() and not (copy / name).is_symlink():
            lend_history(root / name, submodule_commit if commit else None, copy / name)
    with suppress(InputError):  # It fails for files that differ from the index, as they may.
        git.run(copy, "update-index", "-q", "--refresh", variables=only_copy)


def make_borrowing_repository(root: Path, folder: Path) -> None:
    """Make a repository in `folder` with the objects, the refs and the remotes of `root`."""
    own = folder / ".git"
    own.mkdir(parents=True)  # From here on, `git.run` ignores the variables of a hook.
    object_format = git.run(root, "rev-parse", "--show-object-format")
    git.run(
        folder, "init", "--template=", f"--object-format={object_format}",
        variables={"GIT_DEFAULT_REF_FORMAT": "files"},
    )  # fmt: skip
    (own / "objects/info/alternates").write_bytes(os.fsencode(git.own_path(root, "objects")))
    refs = git.run(root, "for-each-ref", "--format=%(objectname) %(refname)")
    (own / "packed-refs").write_bytes(os.fsencode(f"{refs}\n" if refs else ""))
    (own / "info").mkdir(exist_ok=True)
    for name in ("shallow", "info/exclude", "info/attributes"):
        if (original := git.own_path(root, name)).is_file():
            shutil.copyfile(original, own / name)
    for setting in git.run(root, "config", "--local", "--includes", "--list", "-z").split("\0"):
        key, has_value, value = setting.partition("\n")
        if _SHARED_SETTING.fullmatch(key):
            setting_file = f"--file={own / 'config'}"
            git.run(folder, "config", setting_file, "--add", key, value if has_value else "true")


def describe(root: Path, commit: str | None) -> str:
    """Return what a build may learn of a version from its history: its commit and its last tag."""
    with suppress(InputError):  # A branch may have no commit yet.
        return git.run(root, "describe", "--tags", "--always", "--long", commit or "HEAD")
    return ""


def is_cut_short(root: Path, base: str | None) -> bool:
    """Return whether a shallow clone lacks any of the commits from `base` to HEAD.

    None stands for HEAD's first parent.
    """
    with suppress(InputError, OSError):  # There may be no repository, or a whole one.
        ends = set(git.own_path(root, "shallow").read_text().split())
        base = base or next(iter(_parents(root, "HEAD")), "HEAD")
        known = set(git.run(root, "rev-list", "--ignore-missing", base, "--").split()) | {base}
        since = set(git.run(root, "rev-list", "HEAD", "--").split()) - known
        return any(set(_parents(root, end)) - known - since for end in ends & since)
    return False


def _parents(root: Path, commit: str) -> list[str]:
    """Return the parents that a commit names, whether or not the clone has them."""
    header = git.run(root, "cat-file", "commit", commit).partition("\n\n")[0]
    return re.findall(r"^parent (\w+)$", header, re.M)


def _head(root: Path) -> str | None:
    with suppress(InputError):  # A branch may have no commit yet.
        return git.run(root, "rev-parse", "--verify", "HEAD")
    return None
