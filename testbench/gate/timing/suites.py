"""What is to be timed, and which files are the benchmarks' own and not the project's."""

import importlib.util
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

from testbench.base.errors import InputError
from testbench.base.files import read_text
from testbench.base.toml import MAX_FILE_BYTES
from testbench.gate.settings import Command, Settings
from testbench.gate.timing import git
from testbench.gate.timing.sides import Side
from testbench.gate.timing.sources import Files, is_compiled

USUAL_PLACES = ("tests/benchmarks", "benchmarks")
ASV_FILE, ASV_PLACES = "asv.conf.json", (".", "benchmarks", "asv_bench", "asv_benchmarks", "asv")
MEND = (
    "Give --benchmarks the folder or file of a pytest-benchmark or asv suite, or give a --command."
)
_FOR_BENCHMARKS = re.compile(r"(.*[-_])?(bench(es|marks?|marking)?|perf|asv)([-_].*)?", re.I)
_FOR_TESTS = re.compile(r"tests?|performance|timings?", re.I)
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_SCRIPT = re.compile(r"|\.(py|sh|bash|jl|m|r|pl|rb|js|lua|exe)", re.I)


@dataclass(frozen=True)
class Suite:
    kind: Literal["pytest", "asv", "commands"]
    name: str
    """Its path in the repository, if it has one."""
    commands: Mapping[str, Command] = field(default_factory=dict)
    inputs: frozenset[str] = frozenset()
    """The paths that its commands name."""

    def on(self, side: Side) -> object:
        """What the probe is told to run there; nothing if that side lacks it."""
        if self.commands:
            return {x: [y.text, str(side.copy_of(y.folder))] for x, y in self.commands.items()}
        return str(side.tree / self.name) * (side.tree / self.name).exists()

    def holds(self, name: str) -> bool:
        """Whether a file says what is measured, and so has to be the same on both sides."""
        path, own = PurePosixPath(name), PurePosixPath(self.name)
        for_benchmarks = _FOR_BENCHMARKS.fullmatch(path.stem)
        if self.commands:
            data = name in self.inputs and not (_SCRIPT.fullmatch(path.suffix) or is_compiled(name))
            return bool(data or for_benchmarks or any(map(_FOR_BENCHMARKS.fullmatch, path.parts)))
        if path == own or (path.name == "conftest.py" and own.is_relative_to(path.parent)):
            return True
        if _TEST_FILE.fullmatch(path.name):
            return path.is_relative_to(own)
        # A folder that is not named for tests may hold the project's own code too.
        folders = (x for x in (own, *own.parents) if path.is_relative_to(x))
        return bool(
            any(_FOR_BENCHMARKS.fullmatch(x.name) or _FOR_TESTS.fullmatch(x.name) for x in folders)
            or (path.is_relative_to(own) and (for_benchmarks or path.name == "conftest.py"))
        )

    def moved(self, source: Files, onto: Files) -> Files:
        """One version's benchmarks, with another's code."""
        code = {name: file for name, file in onto.items() if not self.holds(name)}
        return code | {name: file for name, file in source.items() if self.holds(name)}


def suites_of(settings: Settings, repository: Path, commit: str) -> list[Suite]:
    found = [_of_commands(settings.commands, repository)] if settings.commands else []
    if settings.benchmarks or not found:
        name = _place(settings.benchmarks, repository, commit)
        asv = git.mentions(repository, commit, name, r"^[[:space:]]*def (time_|Time[A-Z_])")
        found += [Suite("asv", name)] * asv
        if not asv or git.mentions(repository, commit, name, "def test", r"[(, ]benchmark[,):]"):
            if not all(map(importlib.util.find_spec, ("pytest", "pytest_benchmark"))):
                raise InputError(
                    f"{name}: is taken for a pytest-benchmark suite. Run "
                    "`pip install pytest-benchmark`."
                )
            found.append(Suite("pytest", name))
    return found


def _of_commands(commands: Mapping[str, Command], repository: Path) -> Suite:
    inputs = set()
    for name, each in commands.items():
        if not each.folder.is_relative_to(repository):
            raise InputError(f"{name}: is run outside {repository}. Run the gate where it is.")
        words = re.findall(r"\"([^\"]+)\"|'([^']+)'|([^\s<>=;&|]+)", each.text)
        paths = (Path(os.path.normpath(each.folder / "".join(word))) for word in words)
        inputs |= {x.relative_to(repository).as_posix() for x in paths if repository in x.parents}
    return Suite("commands", "commands", commands, frozenset(inputs))


def _place(given: Path | None, repository: Path, commit: str) -> str:
    def exists(path: Path) -> bool:
        """On either side: a suite that has been deleted is a failure, not a mistyped name."""
        name = path.relative_to(repository).as_posix()
        return path.exists() or bool(git.git(repository, "ls-tree", commit, "--", name))

    usual = [repository / place for place in USUAL_PLACES]
    usual[1:1] = filter(Path.is_file, (repository / place / ASV_FILE for place in ASV_PLACES))
    suite = (given or next(filter(exists, usual), usual[0])).resolve()
    for file in filter(Path.is_file, [suite / ASV_FILE, *[suite] * (suite.name == ASV_FILE)]):
        # It is JSON with comments.
        key = re.search(
            r'^[^/\n]*"benchmark_dir"\s*:\s*"(.*?)"', read_text(file, MAX_FILE_BYTES), re.M
        )
        suite = (file.parent / (key[1] if key else "benchmarks")).resolve()
    if not suite.is_relative_to(repository):
        raise InputError(f"{given or suite}: is outside {repository}. Run the gate where it is.")
    name = suite.relative_to(repository).as_posix()
    if not exists(suite):
        raise InputError(f"{given or name}: does not exist. {MEND}")
    return name
