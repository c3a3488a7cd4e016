"""A version of the project as a list of files, and the kinds of file in a compiled project."""

import hashlib
import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

_BUILD_INPUT = re.compile(
    r".*\.([ch](c|h|pp|xx|\+\+)?|cuh?|f(or|pp|77|9[05]|0[38])?|inc|pyx|pxd|pxi|rs|go|zig|mk|cmake)"
    r"|(GNU)?makefile.*|CMakeLists\.txt|meson\.build",
    re.I,
)
_MAGIC_NUMBERS = (b"\x7fELF", b"!<ar", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ\x90\0")
"""The first bytes of ELF, an archive, Mach-O, a universal Mach-O and a Windows executable."""
_BUILD_FOLDER_MARKERS = ("CMakeCache.txt", "build.ninja")


@dataclass(frozen=True)
class File:
    """One file of a version. Two are equal if their contents are."""

    digest: str
    path: Path = field(compare=False)
    tracked: bool = field(default=True, compare=False)


Files = Mapping[str, File]
"""Files by their paths in the repository."""


@dataclass(frozen=True, eq=False)
class Source:
    """A commit or the working tree, as the files from which sides are made."""

    label: str
    slot: Literal["old", "new"]
    """The folder of the staging area in which its sides are made."""
    files: Files
    commit: str | None = None
    """The commit's hash, or None for the working tree."""


def list_files(folder: Path, untracked: Collection[Path] = ()) -> dict[str, File]:
    """Return every file and link under a folder, by its relative path."""
    return {
        path.relative_to(folder).as_posix(): File(file_digest(path), path, path not in untracked)
        for path in sorted(folder.rglob("*"))
        if path.is_symlink() or path.is_file()
    }


def file_digest(path: Path) -> str:
    """Return the SHA-256 of a file's content, or of the path that a link holds."""
    if path.is_symlink():
        return hashlib.sha256(os.fsencode(path.readlink())).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def differing_files(one: Files, other: Files) -> list[str]:
    """Return the names of the files that differ, or that only one version has."""
    return sorted(name for name in {*one, *other} if one.get(name) != other.get(name))


def needs_build(name: str) -> bool:
    """Return whether a file has its effect only through a build."""
    return bool(_BUILD_INPUT.fullmatch(PurePosixPath(name).name))


def is_binary(path: Path) -> bool:
    """Return whether a file is a compiled program, a library or an object file."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4) in _MAGIC_NUMBERS
    return False


def without_build_products(files: Files) -> Files:
    """Leave out an earlier build's untracked files: they are stale, and may name the original."""
    tracked_folders = {PurePosixPath()}
    build_folders: set[PurePosixPath] = set()
    for name, file in files.items():
        path = PurePosixPath(name)
        if file.tracked:
            tracked_folders.update(path.parents)
        if path.name in _BUILD_FOLDER_MARKERS:
            build_folders.add(path.parent)
        if path.parent.suffix == ".dist-info":
            build_folders.add(path.parent.parent)
        build_folders |= {
            folder for folder in path.parents if folder.name in ("build", "CMakeFiles")
        }
    build_folders -= tracked_folders

    def is_product(path: PurePosixPath, file: File) -> bool:
        in_build_folder = not build_folders.isdisjoint(path.parents)
        return in_build_folder or path.name in _BUILD_FOLDER_MARKERS or is_binary(file.path)

    return {
        name: file
        for name, file in files.items()
        if file.tracked or not is_product(PurePosixPath(name), file)
    }
