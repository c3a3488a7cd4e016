"""Telling whether each side ran its own compiled code, from the binaries that it used."""

import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from testbench.base.errors import InputError
from testbench.gate.timing import git
from testbench.gate.timing.pair import Proof
from testbench.gate.timing.sides import Side
from testbench.gate.timing.sources import content_of, differences, is_binary, is_compiled
from testbench.gate.timing.suites import Suite

_SYSTEM = re.compile(r"/(usr/(?!local/)|s?bin/|lib\w*/|System/|nix/store/)")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
MOST_NAMED = 3


@dataclass(frozen=True)
class Audit:
    words: str
    """What was checked, and no more."""
    doubt: str
    """Why the times may not show the change, if they may not."""
    has_code: bool
    """Whether the benchmarks ran any code of the project besides themselves."""


def audit(sides: Sequence[Side], proofs: Sequence[Proof], suite: Suite) -> Audit:
    """Refuses a binary of the project that is not a side's own."""
    old, new = sides
    used = [{Path(each) for each in proof.binaries} for proof in proofs]
    own = [
        {x for x in files if side.folder in x.parents}
        for side, files in zip(sides, used, strict=True)
    ]
    outside = sorted(set.union(*used) - set.union(*own) | (used[0] & used[1]))
    changed = [name for name in differences(old.files, new.files) if is_compiled(name)]
    strangers = [x for x in outside if not (_SYSTEM.match(x.as_posix()) or _in_environment(x))]

    if shared := _of_project(outside, sides):
        raise _shared(shared[0], "the project's own", new)
    if changed and not any(own) and strangers:
        raise _shared(strangers[0], f"all that could show the change to {changed[0]}", new)
    copied = [x for x in own[1] if is_binary(x) and _is_committed(x, sides)]
    if changed and copied and not new.build and all(x in copied for x in own[1] if is_binary(x)):
        raise _shared(
            copied[0].relative_to(new.tree), f"unchanged, though {changed[0]} is not", new
        )

    names = [Path(x).relative_to(new.tree).as_posix() for x in proofs[1].own]
    code = [name for name in names if not suite.holds(name)]
    starts = any(each.starts_programs for each in proofs)
    blind = starts and not all(each.sees_into_programs for each in proofs)
    doubt = ""
    if changed and not any(own) and not code and (starts or suite.commands or proofs[1].own):
        doubt = (
            f"{changed[0]} has changed, but no code of the project was seen to run, so the times "
            "may not show it. Give --build, and run the binaries by their paths in the repository."
        )
    sources = any(is_compiled(name) and not suite.holds(name) for name in new.files)
    others = any(name.endswith(".py") and not suite.holds(name) for name in new.files)
    has_code = bool(code or (own[1] and sources) or (starts and (others or sources)))
    return Audit(_words(len(code), own[1], strangers, changed, blind), doubt, has_code)


def _words(
    modules: int, own: set[Path], strangers: list[Path], changed: list[str], blind: bool
) -> str:
    seen = [f"{modules} Python module{'s' * (modules > 1)}"] * bool(modules)
    seen += [_listed(sorted({each.name for each in own}))] * bool(own)
    sentences = [
        f"Seen to come from each side's own copy: {'; '.join(seen)}." * bool(seen),
        f"Both sides use the same {_listed(map(str, strangers))}." * bool(strangers),
        "What the benchmarks' programs load or start could not be checked." * blind,
    ]
    if changed and not own:
        sentences.append(f"No binary of the project was seen to run, so {changed[0]} is not timed.")
    return " ".join(filter(None, sentences))


def _listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - MOST_NAMED} more" * (len(names) > MOST_NAMED)
    return ", ".join(names[:MOST_NAMED]) + more


def _shared(binary: Path, what: str, side: Side) -> InputError:
    mend = (
        "Have --build make it inside the copy, and not install it."
        if side.build
        else 'Give the command that makes it, as in --build "make", so that each side has its own.'
    )
    return InputError(
        f"both sides would time one binary, {binary}, which is {what}. {mend} Then use it by a "
        "relative path, or have its folder in the repository on PATH or LD_LIBRARY_PATH."
    )


def _of_project(files: Sequence[Path], sides: Sequence[Side]) -> list[Path]:
    """Those that lie in the repository, or have the name of something that it makes."""
    repository = sides[0].repository
    everything = [*git.ignored(repository), *(x for each in sides for x in each.tree.rglob("*"))]
    wanted = {_stem(each) for each in files}
    made = [x for x in everything if _stem(x) in wanted and is_binary(x) and not _in_environment(x)]
    sources = {_stem(Path(name)) for each in sides for name in each.files if is_compiled(name)}

    def belongs(file: Path) -> bool:
        if sides[0].folder.parent in file.parents:
            return True
        if repository in file.parents and not _in_environment(file):
            return True
        library, namesakes = _is_library(file), [x for x in made if _stem(x) == _stem(file)]
        if _SYSTEM.match(file.as_posix()) and "site-packages" not in file.parts:
            return library and any(
                x.name.partition(".")[0] == file.name.partition(".")[0] for x in namesakes
            )
        if file.parent.name == "lib-dynload" or _stem(file).startswith("python"):
            return False
        if "site-packages" in file.parts[:-2]:  # many packages have a `_core` or a `_utils`
            return any(each.parent.name == file.parent.name for each in namesakes)
        # The libraries of a conda environment have such names as `random` and `m`.
        named = _stem(file) in sources and not (file.parent.name == "lib" and _in_environment(file))
        return named or any(_is_library(each) == library for each in namesakes)

    return list(filter(belongs, files))


def _stem(file: Path) -> str:
    """`libsolver.so.2`, `solver.exe` and `solver.c` all give `solver`."""
    return file.name.partition(".")[0].removeprefix("lib")


def _is_library(file: Path) -> bool:
    return not {".so", ".dylib", ".dll", ".pyd"}.isdisjoint(file.suffixes)


def _in_environment(file: Path) -> bool:
    """Whether it is a part of Python, or of what is installed for that."""
    prefixes = {Path(each).resolve() for each in (sys.prefix, sys.base_prefix)}
    return any(
        each in prefixes
        or each.name == "site-packages"
        or any((each / mark).exists() for mark in _ENVIRONMENT_MARKS)
        for each in file.parents
    )


def _is_committed(binary: Path, sides: Sequence[Side]) -> bool:
    """Whether it came with both sides' files, and is still as it came."""
    if sides[1].tree not in binary.parents:
        return False
    old, new = (each.files.get(binary.relative_to(sides[1].tree).as_posix()) for each in sides)
    return bool(new and new == old and new.content == content_of(binary))
