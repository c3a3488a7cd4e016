"""Reads a repository: its commits, their messages, and copies of its files."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from testbench.base.errors import InputError, suggest

SUBMODULE_MODE = "160000"
"""The mode with which `git ls-tree` lists a submodule."""
VERSION_FILES = (":(glob)**/_version.py", ":(glob)**/version.py")
"""The pathspecs of files that are copied even though git ignores them."""

_HOOK_VARIABLES = {
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
}
_WITHOUT_LFS = ("filter.lfs.process=", "filter.lfs.smudge=", "filter.lfs.required=false")
_CONFIG_OVERRIDES = ("core.splitIndex=false", "core.sparseCheckout=false", "core.fsmonitor=false")


def environment_without_hook() -> dict[str, str]:
    """Return the environment without the variables that tie a git hook to its repository.

    They would be wrong for a submodule, which is another repository.
    """
    return {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}


def find_checkout(folder: Path) -> Path | None:
    """Return the nearest folder from here up that is a checkout. This does not need git."""
    candidates = [folder.resolve(), *folder.resolve().parents]
    return next((candidate for candidate in candidates if (candidate / ".git").exists()), None)


def run(
    folder: Path,
    *arguments: str,
    variables: Mapping[str, str] | None = None,
    settings: Sequence[str] = (),
    given: str = "",
) -> str:
    """Return the output of a git command, or raise InputError.

    `variables` are added to its environment and `settings` to git's own, and `given` is its input.
    """
    environment = environment_without_hook() if find_checkout(folder) else dict(os.environ)
    environment |= {"GIT_OPTIONAL_LOCKS": "0", **(variables or {})}
    command = ["git"]
    for override in (*_CONFIG_OVERRIDES, *settings):
        command += ["-c", override]
    command += arguments
    try:
        process = subprocess.run(
            command, cwd=folder, env=environment, input=os.fsencode(given), capture_output=True
        )
    except FileNotFoundError:
        raise InputError("--against needs git. Install it and put it on the PATH.") from None
    if process.returncode:
        raise InputError(f"git {arguments[0]}: {process.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(process.stdout).removesuffix("\n")


def repository_root(folder: Path) -> Path:
    """Return the root of the repository that a folder is in, or raise InputError."""
    try:
        return Path(run(folder, "rev-parse", "--show-toplevel")).resolve()
    except InputError as error:
        raise InputError(f"{error}\nRun --against inside a git repository.") from None


def own_path(root: Path, name: str) -> Path:
    """Return where a repository keeps one of git's own files, such as "objects"."""
    return (root / run(root, "rev-parse", "--git-path", name)).resolve()


def has_changes(folder: Path) -> bool:
    """Return whether any tracked file differs from HEAD's."""
    with tempfile.TemporaryDirectory() as scratch:  # Git LFS stores whatever it is asked about.
        settings = [f"lfs.storage={scratch}", f"core.hooksPath={scratch}"]
        return bool(run(folder, "status", "--porcelain", "-uno", settings=settings))


def resolve(root: Path, ref: str) -> str:
    """Return the hash of the commit that `ref` names."""
    try:
        return run(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    except InputError:
        pass
    if run(root, "rev-parse", "--is-shallow-repository") == "true":
        raise InputError(
            f"--against: '{ref}' is not in this shallow clone. Run `git fetch --unshallow` and "
            "fetch that branch; in GitHub Actions, give actions/checkout `fetch-depth: 0`."
        )
    refs = run(root, "for-each-ref", "--format=%(refname:short)").split()
    hint = f"Did you mean 'origin/{ref}'?" if f"origin/{ref}" in refs else suggest(ref, refs)
    raise InputError(
        f"--against: '{ref}' names no commit. {hint} If it is only on a remote, run `git fetch`."
    )


def copy_commit(root: Path, commit: str, target: Path) -> None:
    """Copy a commit's files, with its submodules, through a temporary index.

    `git worktree` would leave traces in the repository, and `git archive` would leave files out.
    The files of Git LFS are left as pointers.
    """
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        # A partial clone downloads the objects that it lacks, and they must not land in its store.
        objects = Path(scratch, "objects")
        (objects / "info").mkdir(parents=True)
        (objects / "info/alternates").write_bytes(os.fsencode(own_path(root, "objects")))
        elsewhere = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_OBJECT_DIRECTORY": str(objects)}
        run(root, "read-tree", commit, variables=elsewhere)
        prefix = f"--prefix={target.as_posix()}/"
        run(root, "checkout-index", "--all", prefix, variables=elsewhere, settings=_WITHOUT_LFS)
    for name, submodule_commit in submodules(root, run(root, "ls-tree", "-rz", commit)):
        _require_commit(root / name, submodule_commit)
        copy_commit(root / name, submodule_commit, target / name)
    _copy_version_files(root, target)


def submodules(root: Path, entries: str) -> list[tuple[str, str]]:
    """Return the path and the commit of each submodule that is checked out.

    `entries` is the output of `ls-tree -z` or of `ls-files --stage -z`.
    """
    listed = (entry.partition("\t") for entry in entries.split("\0"))
    return [
        (name, max(details.split(), key=len))
        for details, _, name in listed
        if details.startswith(SUBMODULE_MODE) and (root / name / ".git").exists()
    ]


def _require_commit(submodule: Path, commit: str) -> None:
    """Raise InputError, with the command that fetches it, if a submodule lacks a commit."""
    try:
        run(submodule, "cat-file", "-e", f"{commit}^{{commit}}")
    except InputError:
        shallow = run(submodule, "rev-parse", "--is-shallow-repository") == "true"
        name = os.path.relpath(submodule)
        fetch = ["git", "-C", name, "fetch"]
        state = "does not have it"
        if shallow:
            fetch.append("--unshallow")
            state = "is a shallow clone without it"
        raise InputError(
            f"--against: that commit needs {commit[:8]} of the submodule {name}, which {state}. "
            f"Run `{shlex.join(fetch)}`; in GitHub Actions, give actions/checkout `fetch-depth: 0` "
            "beside `submodules`."
        ) from None


def commit_messages(root: Path, *revisions: str) -> list[tuple[str, str]]:
    """Return the short hash and the message of each commit in a range."""
    log = run(root, "log", "-z", "--no-show-signature", "--format=%h %B", *revisions, "--")
    entries = (entry.partition(" ") for entry in log.split("\0") if entry)
    return [(commit, message) for commit, _, message in entries]


def has_python_matching(root: Path, commit: str, path: str, *patterns: str) -> bool:
    """Return whether a Python file at `path` matches every pattern, in either version."""
    options = ["grep", "-qE", "--all-match"]
    for pattern in patterns:
        options += ["-e", pattern]
    files = f":(literal){path}" if path.endswith(".py") else f"{path}/*.py"
    for version in ("--untracked", commit):
        with suppress(InputError):  # git grep fails if it finds nothing.
            run(root, *options, version, "--", files)
            return True
    return False


def copy_working_tree(root: Path, target: Path, leave_out: Path) -> set[Path]:
    """Copy all that git does not ignore, but for Python environments and `leave_out`.

    Return the copies of the files that git does not track.
    """
    target.mkdir(parents=True, exist_ok=True)
    untracked_names = _ls_files(root, "--others")
    names = sorted({*_ls_files(root, "--cached"), *untracked_names})
    untracked = {target / name for name in untracked_names}
    environments = [(root / name).parent for name in names if Path(name).name == "pyvenv.cfg"]
    for name in names:
        source, copy = root / name, target / name
        if any(source.is_relative_to(folder) for folder in (*environments, leave_out)):
            continue
        if source.is_symlink() or source.is_file():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy, follow_symlinks=False)
        elif (source / ".git").exists():
            untracked |= copy_working_tree(source, copy, leave_out)
    _copy_version_files(root, target)
    return untracked


def ignored_files(root: Path) -> list[Path]:
    """Return the files of the working tree that git ignores."""
    return [root / name for name in _ls_files(root, "--others", "--ignored")]


def _copy_version_files(root: Path, target: Path) -> None:
    """Copy the version files that installers write into a package, since imports need them."""
    for name in _ls_files(root, "--others", "--ignored", "--", *VERSION_FILES):
        if (target / name).with_name("__init__.py").exists() and not (target / name).exists():
            shutil.copy(root / name, target / name)


def _ls_files(root: Path, *options: str) -> list[str]:
    names = run(root, "ls-files", "-z", "--exclude-standard", *options).split("\0")
    return sorted(set(names) - {""})
