"""Reading a repository: its commits, their messages, and copies of its files."""

import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from testbench.base.errors import InputError, suggest

SUBMODULE = "160000"
VERSION_FILES = (":(glob)**/_version.py", ":(glob)**/version.py")
_OF_ONE_REPOSITORY = ("DIR", "WORK_TREE", "COMMON_DIR", "INDEX_FILE", "OBJECT_DIRECTORY", "PREFIX")


def outside_hook() -> dict[str, str]:
    """The environment, without what a hook is told of its repository: a submodule is another."""
    unwanted = {f"GIT_{name}" for name in _OF_ONE_REPOSITORY}
    return {name: value for name, value in os.environ.items() if name not in unwanted}


def root_of(folder: Path) -> Path | None:
    """The nearest folder from here up that is a checkout. This needs no git."""
    folders = [folder.resolve(), *folder.resolve().parents]
    return next((each for each in folders if (each / ".git").exists()), None)


def git(folder: Path, *arguments: str, index: Path | None = None) -> str:
    environment = {**(outside_hook() if root_of(folder) else os.environ), "GIT_OPTIONAL_LOCKS": "0"}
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
            _require_commit(root / name, details.split()[2])
            copy_commit(root / name, details.split()[2], target / name)
    _copy_version_files(root, target)


def _require_commit(submodule: Path, commit: str) -> None:
    try:
        git(submodule, "cat-file", "-e", f"{commit}^{{commit}}")
    except InputError:
        shallow = git(submodule, "rev-parse", "--is-shallow-repository") == "true"
        name = os.path.relpath(submodule)
        fetch = shlex.join(["git", "-C", name, "fetch", *["--unshallow"] * shallow])
        raise InputError(
            f"--against: that commit needs {commit[:8]} of the submodule {name}, which is "
            f"{'a shallow clone and ' * shallow}without it. Run `{fetch}`; in GitHub Actions, give "
            "actions/checkout `fetch-depth: 0` beside `submodules`."
        ) from None


def messages(root: Path, *commits: str) -> list[tuple[str, str]]:
    """The short name and the message of each commit in a range."""
    entries = git(root, "log", "-z", "--no-show-signature", "--format=%h %B", *commits, "--")
    return [each.partition(" ")[::2] for each in entries.split("\0") if each]


def mentions(root: Path, commit: str, path: str, *patterns: str) -> bool:
    """Whether a Python file at `path` has all these, in the commit or in the working tree."""
    options = ["grep", "-qE", "--all-match", *(x for each in patterns for x in ("-e", each))]
    files = f":(literal){path}" if path.endswith(".py") else f"{path}/*.py"
    for where in ("--untracked", commit):
        with suppress(InputError):  # git grep fails if it finds nothing
            git(root, *options, where, "--", files)
            return True
    return False


def copy_working_tree(root: Path, target: Path, leave_out: Path) -> set[Path]:
    """All that git does not ignore, but for environments and `leave_out`.

    Gives the copies of the files that git does not track.
    """
    target.mkdir(parents=True, exist_ok=True)
    others = _listed(root, "--others")
    names, untracked = sorted({*_listed(root, "--cached"), *others}), {target / x for x in others}
    unwanted = [(root / name).parent for name in names if Path(name).name == "pyvenv.cfg"]
    for name in names:
        source, copy = root / name, target / name
        if any(source.is_relative_to(folder) for folder in (*unwanted, leave_out)):
            continue
        if source.is_symlink() or source.is_file():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy, follow_symlinks=False)
        elif (source / ".git").exists():
            untracked |= copy_working_tree(source, copy, leave_out)
    _copy_version_files(root, target)
    return untracked


def ignored(root: Path) -> list[Path]:
    return [root / name for name in _listed(root, "--others", "--ignored")]


def _copy_version_files(root: Path, target: Path) -> None:
    """Installers write these into a package, git ignores them, and imports fail without them."""
    for name in _listed(root, "--others", "--ignored", "--", *VERSION_FILES):
        if (target / name).with_name("__init__.py").exists() and not (target / name).exists():
            shutil.copy(root / name, target / name)


def _listed(root: Path, *which: str) -> list[str]:
    names = git(root, "ls-files", "-z", "--exclude-standard", *which).split("\0")
    return sorted(set(names) - {""})
