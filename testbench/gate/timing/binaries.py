"""Checks that each side ran its own compiled code, from the binaries that it used."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from testbench.base.errors import InputError
from testbench.gate.timing import git
from testbench.gate.timing.pair import Provenance
from testbench.gate.timing.sides import Side
from testbench.gate.timing.sources import differing_files, file_digest, is_binary, needs_build
from testbench.gate.timing.suites import Suite
from testbench.sentences import timing as timing_sentences

_SYSTEM_FOLDER = re.compile(r"/(usr/(?!local/)|s?bin/|lib\w*/|System/|nix/store/)")
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")


@dataclass(frozen=True)
class Audit:
    """What is known about the origin of the code that the benchmarks ran."""

    note: str
    """Sentences that say what was checked, and claim no more."""
    caveat: str | None
    """Why the times may not show the change, if there is a reason."""
    ran_project_code: bool
    """Whether the benchmarks ran any code of the project besides themselves."""


def audit_binaries(sides: Sequence[Side], provenances: Sequence[Provenance], suite: Suite) -> Audit:
    """Return the audit of two sides. Raise InputError if they share a binary of the project."""
    old, new = sides
    old_used, new_used = (set(map(Path, provenance.binaries)) for provenance in provenances)
    old_own = {binary for binary in old_used if old.folder in binary.parents}
    new_own = {binary for binary in new_used if new.folder in binary.parents}
    any_own = bool(old_own or new_own)
    outside = sorted(((old_used | new_used) - old_own - new_own) | (old_used & new_used))
    third_party = [
        binary for binary in outside if not (_is_system_file(binary) or _in_environment(binary))
    ]
    changed_source = next(filter(needs_build, differing_files(old.files, new.files)), None)

    if shared := _project_binaries(outside, sides):
        raise _shared_binary_error(shared[0], "the project's own", new)
    if changed_source and not any_own and third_party:
        description = f"all that could show the change to {changed_source}"
        raise _shared_binary_error(third_party[0], description, new)
    if changed_source and not new.build:
        machine_code = [binary for binary in new_own if is_binary(binary)]
        if machine_code and all(_is_committed(binary, old, new) for binary in machine_code):
            description = f"unchanged, though {changed_source} is not"
            raise _shared_binary_error(machine_code[0].relative_to(new.tree), description, new)

    modules = [Path(file).relative_to(new.tree).as_posix() for file in provenances[1].own_modules]
    project_modules = [name for name in modules if not suite.owns_file(name)]
    starts_programs = any(provenance.starts_programs for provenance in provenances)
    sees_into_programs = all(provenance.sees_into_programs for provenance in provenances)
    caveat = None
    nothing_of_project_ran = not (any_own or project_modules)
    if changed_source and nothing_of_project_ran and (starts_programs or suite.commands or modules):
        caveat = timing_sentences.change_not_seen_to_run(changed_source)

    has_compiled_source = any(needs_build(name) and not suite.owns_file(name) for name in new.files)
    has_python = any(name.endswith(".py") and not suite.owns_file(name) for name in new.files)
    ran_project_code = bool(
        project_modules
        or (new_own and has_compiled_source)
        or (starts_programs and (has_python or has_compiled_source))
    )
    note = timing_sentences.origins_checked(
        own_modules=len(project_modules),
        own_binaries=sorted({binary.name for binary in new_own}),
        shared_binaries=list(map(str, third_party)),
        programs_unchecked=starts_programs and not sees_into_programs,
        untimed_file=None if new_own else changed_source,
    )
    return Audit(note, caveat, ran_project_code)


def _shared_binary_error(binary: Path, description: str, side: Side) -> InputError:
    advice = (
        "Have --build make it inside the copy, and not install it."
        if side.build
        else 'Give the command that makes it, as in --build "make", so that each side has its own.'
    )
    return InputError(
        f"both sides would time one binary, {binary}, which is {description}. {advice} Then use it "
        "by a relative path, or have its folder in the repository on PATH or LD_LIBRARY_PATH."
    )


def _project_binaries(binaries: Sequence[Path], sides: Sequence[Side]) -> list[Path]:
    """Return those that lie in the repository, or have the name of something that it builds."""
    repository = sides[0].repository
    project_files = git.ignored_files(repository)
    for side in sides:
        project_files += side.tree.rglob("*")
    stems = set(map(_stem, binaries))
    products = [
        file
        for file in project_files
        if _stem(file) in stems and is_binary(file) and not _in_environment(file)
    ]
    source_stems = {_stem(Path(name)) for side in sides for name in side.files if needs_build(name)}

    def belongs_to_project(binary: Path) -> bool:
        if sides[0].folder.parent in binary.parents:
            return True
        if repository in binary.parents and not _in_environment(binary):
            return True
        namesakes = [product for product in products if _stem(product) == _stem(binary)]
        if _is_system_file(binary) and "site-packages" not in binary.parts:
            return _is_library(binary) and any(
                product.name.partition(".")[0] == binary.name.partition(".")[0]
                for product in namesakes
            )
        if binary.parent.name == "lib-dynload" or _stem(binary).startswith("python"):
            return False
        if "site-packages" in binary.parts[:-2]:  # Many packages have a `_core` or a `_utils`.
            return any(product.parent.name == binary.parent.name for product in namesakes)
        # The libraries of a conda environment have such names as `random` and `m`.
        is_environment_library = binary.parent.name == "lib" and _in_environment(binary)
        if _stem(binary) in source_stems and not is_environment_library:
            return True
        return any(_is_library(product) == _is_library(binary) for product in namesakes)

    return list(filter(belongs_to_project, binaries))


def _stem(file: Path) -> str:
    """Return `solver` for any of `libsolver.so.2`, `solver.exe` and `solver.c`."""
    return file.name.partition(".")[0].removeprefix("lib")


def _is_library(file: Path) -> bool:
    return not {".so", ".dylib", ".dll", ".pyd"}.isdisjoint(file.suffixes)


def _is_system_file(file: Path) -> bool:
    return bool(_SYSTEM_FOLDER.match(file.as_posix()))


def _in_environment(file: Path) -> bool:
    """Return whether a file is a part of Python, or of a package that is installed for it."""
    prefixes = {Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix)}
    return any(
        folder in prefixes
        or folder.name == "site-packages"
        or any((folder / marker).exists() for marker in _ENVIRONMENT_MARKERS)
        for folder in file.parents
    )


def _is_committed(binary: Path, old: Side, new: Side) -> bool:
    """Return whether a binary came with both sides' files, and is still as it came."""
    if new.tree not in binary.parents:
        return False
    name = binary.relative_to(new.tree).as_posix()
    file = new.files.get(name)
    return bool(file and file == old.files.get(name) and file.digest == file_digest(binary))
