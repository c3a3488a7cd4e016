"""A version of the project as a list of files, and what kinds of file a compiled project has."""

import hashlib
import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

_COMPILED = re.compile(
    r".*\.([ch](c|h|pp|xx|\+\+)?|cuh?|f(or|pp|77|9[05]|0[38])?|inc|pyx|pxd|pxi|rs|go|zig|mk|cmake)"
    r"|(GNU)?makefile.*|CMakeLists\.txt|meson\.build",
    re.I,
)
_MAGIC = (b"\x7fELF", b"!<ar", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ\x90\0")
_OF_A_BUILD_FOLDER = ("CMakeCache.txt", "build.ninja")


@dataclass(frozen=True)
class File:
    content: str
    """A digest."""
    path: Path = field(compare=False)
    tracked: bool = field(default=True, compare=False)


Files = Mapping[str, File]
"""By their paths in the repository."""


@dataclass(frozen=True, eq=False)
class Source:
    label: str
    slot: str
    """Where its side is made: "old" or "new"."""
    files: Files


def files_in(folder: Path, untracked: Collection[Path] = ()) -> dict[str, File]:
    return {
        path.relative_to(folder).as_posix(): File(content_of(path), path, path not in untracked)
        for path in sorted(folder.rglob("*"))
        if path.is_symlink() or path.is_file()
    }


def content_of(path: Path) -> str:
    if path.is_symlink():
        return hashlib.sha256(os.fsencode(path.readlink())).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def differences(one: Files, other: Files) -> list[str]:
    return sorted(name for name in {*one, *other} if one.get(name) != other.get(name))


def is_compiled(name: str) -> bool:
    """Whether a file has its effect only through a build."""
    return bool(_COMPILED.fullmatch(PurePosixPath(name).name))


def is_binary(path: Path) -> bool:
    """A program, a library or an object file."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4) in _MAGIC
    return False


def without_products(files: Files) -> Files:
    """Leave out an earlier build's untracked files: they are stale, and may name the original."""
    kept = {x for name, file in files.items() if file.tracked for x in PurePosixPath(name).parents}
    paths = [PurePosixPath(name) for name in files]
    folders = {each.parent for each in paths if each.name in _OF_A_BUILD_FOLDER}
    folders |= {x for each in paths for x in each.parents if x.name in ("build", "CMakeFiles")}
    folders |= {each.parent.parent for each in paths if each.parent.suffix == ".dist-info"}
    folders -= {*kept, PurePosixPath()}

    def is_product(path: PurePosixPath, file: File) -> bool:
        inside = not folders.isdisjoint(path.parents)
        return inside or path.name in _OF_A_BUILD_FOLDER or is_binary(file.path)

    return {x: y for x, y in files.items() if y.tracked or not is_product(PurePosixPath(x), y)}
