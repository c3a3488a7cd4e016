"""Finds what is to be timed, and tells the benchmarks' own files from the project's."""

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
from testbench.gate.timing.sources import Files, needs_build

ASV_CONFIG = "asv.conf.json"
"""The file in which asv's `benchmark_dir` is set."""
ASV_CONFIG_FOLDERS = (".", "benchmarks", "asv_bench", "asv_benchmarks", "asv")
"""The folders of a repository in which that file is looked for."""
SUITE_ADVICE = (
    "Give --benchmarks the folder or file of a pytest-benchmark or asv suite, or give a --command."
)
"""The end of an error about a suite that is missing or empty."""

_BENCHMARK_NAME = re.compile(r"(.*[-_])?(bench(es|marks?|marking)?|perf|asv)([-_].*)?", re.I)
_TEST_FOLDER = re.compile(r"tests?|performance|timings?", re.I)
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_PROGRAM_SUFFIX = re.compile(r"|\.(py|sh|bash|jl|m|r|pl|rb|js|lua|exe)", re.I)
_SHELL_WORD = re.compile(r"\"([^\"]+)\"|'([^']+)'|([^\s<>=;&|]+)")
# asv's file is JSON with comments, so a JSON parser can't read it.
_ASV_BENCHMARK_DIR = re.compile(r'^[^/\n]*"benchmark_dir"\s*:\s*"(.*?)"', re.M)


@dataclass(frozen=True)
class Suite:
    """A set of benchmarks that one kind of probe runs."""

    kind: Literal["pytest", "asv", "commands"]
    name: str
    """Its path in the repository, or "commands"."""
    commands: Mapping[str, Command] = field(default_factory=dict)
    named_paths: frozenset[str] = frozenset()
    """The paths in the repository that its commands name."""

    def target_on(self, side: Side) -> str | dict[str, list[str]] | None:
        """Return what the probe is to run on a side, or None if that side lacks the suite.

        That is a path or, by name, each command's text and folder.
        """
        if self.commands:
            return {
                name: [command.text, str(side.copy_of(command.folder))]
                for name, command in self.commands.items()
            }
        path = side.tree / self.name
        return str(path) if path.exists() else None

    def owns_file(self, name: str) -> bool:
        """Return whether a file defines what is measured, and so must be the same on both sides."""
        path = PurePosixPath(name)
        named_as_benchmark = bool(_BENCHMARK_NAME.fullmatch(path.stem))
        if self.commands:
            is_input = name in self.named_paths and not (
                _PROGRAM_SUFFIX.fullmatch(path.suffix) or needs_build(name)
            )
            return is_input or named_as_benchmark or any(map(_BENCHMARK_NAME.fullmatch, path.parts))
        suite = PurePosixPath(self.name)
        if path == suite or (path.name == "conftest.py" and suite.is_relative_to(path.parent)):
            return True
        if _TEST_FILE.fullmatch(path.name):
            return path.is_relative_to(suite)
        # A folder that is not named for tests may hold the project's own code too.
        in_test_folder = any(
            _BENCHMARK_NAME.fullmatch(folder.name) or _TEST_FOLDER.fullmatch(folder.name)
            for folder in (suite, *suite.parents)
            if path.is_relative_to(folder)
        )
        return in_test_folder or (
            path.is_relative_to(suite) and (named_as_benchmark or path.name == "conftest.py")
        )

    def combine(self, benchmarks_from: Files, code_from: Files) -> Files:
        """Return one version's benchmarks together with the rest of another version's files."""
        code = {name: file for name, file in code_from.items() if not self.owns_file(name)}
        return code | {name: file for name, file in benchmarks_from.items() if self.owns_file(name)}


def find_suites(settings: Settings, repository: Path, commit: str) -> list[Suite]:
    """Return the suites to time against a commit. One folder may hold both asv's and pytest's."""
    suites = [_command_suite(settings.commands, repository)] if settings.commands else []
    if suites and not settings.benchmarks:
        return suites
    name = _locate_suite(settings.benchmarks, repository, commit)
    is_asv = git.has_python_matching(
        repository, commit, name, r"^[[:space:]]*def (time_|peakmem_|(Time|PeakMem)[A-Z_])"
    )
    if is_asv:
        suites.append(Suite("asv", name))
    if not is_asv or git.has_python_matching(
        repository, commit, name, "def test", r"[(, ]benchmark[,):]"
    ):
        if not all(map(importlib.util.find_spec, ("pytest", "pytest_benchmark"))):
            raise InputError(
                f"{name}: is taken for a pytest-benchmark suite. Run "
                "`pip install pytest-benchmark`."
            )
        suites.append(Suite("pytest", name))
    return suites


def _command_suite(commands: Mapping[str, Command], repository: Path) -> Suite:
    """Return the suite of these commands, in which any word may be the path of an input."""
    named_paths = set()
    for name, command in commands.items():
        if not command.folder.is_relative_to(repository):
            raise InputError(f"{name}: is run outside {repository}. Run the gate where it is.")
        for groups in _SHELL_WORD.findall(command.text):
            path = Path(os.path.normpath(command.folder / "".join(groups)))
            if repository in path.parents:
                named_paths.add(path.relative_to(repository).as_posix())
    return Suite("commands", "commands", commands, frozenset(named_paths))


def _locate_suite(given: Path | None, repository: Path, commit: str) -> str:
    """Return the path in the repository of the suite that is given, or of the default one."""

    def exists_on_either_side(path: Path) -> bool:
        # A suite that has been deleted is a failure, and not a mistyped name.
        name = path.relative_to(repository).as_posix()
        return path.exists() or bool(git.run(repository, "ls-tree", commit, "--", name))

    asv_configs = (repository / folder / ASV_CONFIG for folder in ASV_CONFIG_FOLDERS)
    defaults = [
        repository / "tests/benchmarks",
        *filter(Path.is_file, asv_configs),
        repository / "benchmarks",
    ]
    suite = (given or next(filter(exists_on_either_side, defaults), defaults[0])).resolve()
    config = suite if suite.name == ASV_CONFIG and suite.is_file() else suite / ASV_CONFIG
    if config.is_file():
        setting = _ASV_BENCHMARK_DIR.search(read_text(config, MAX_FILE_BYTES))
        suite = (config.parent / (setting[1] if setting else "benchmarks")).resolve()
    if not suite.is_relative_to(repository):
        raise InputError(f"{given or suite}: is outside {repository}. Run the gate where it is.")
    name = suite.relative_to(repository).as_posix()
    if not exists_on_either_side(suite):
        raise InputError(f"{given or name}: does not exist. {SUITE_ADVICE}")
    return name
