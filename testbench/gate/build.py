"""Runs a project's build."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from testbench.base.errors import InputError
from testbench.base.processes import kill_process_tree, last_lines
from testbench.base.redaction import Redactor
from testbench.gate.checks import Check, Layer
from testbench.gate.settings import Command
from testbench.sentences import gate as gate_sentences

MAX_LOG_LINES = 60
"""This many lines of a failed build are shown, since a parallel one goes on after its error."""
MAX_LOG_BYTES = 1000 * MAX_LOG_LINES
"""Only this much of the end of a log is read to find those lines."""

_PIP_INSTALLS_PROJECT = re.compile(r"\bpip\S*\s+install\b[^;&|]*\s[\"']?\.[^;&|]*")


class BuildFailed(Exception):
    """A build did not succeed. `log` is the end of what it printed."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log

    def as_check(self, layer: Layer) -> Check:
        """Return the failed check that reports this."""
        return Check(layer, "build", "fail", str(self), broken=True, log=self.log)


def run_build(command: Command, place: str, environment: Mapping[str, str]) -> None:
    """Run a build, or raise `BuildFailed`. `place` names what is built, for messages.

    It goes through the shell, since a build is often several commands.
    """
    if not command.folder.is_dir():
        raise BuildFailed(
            gate_sentences.build_folder_missing(command.text, command.folder.name, place)
        )
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command.text,
            shell=True,
            cwd=command.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            status = process.wait()
        finally:
            kill_process_tree(process)
        if status:
            log.seek(max(0, log.seek(0, os.SEEK_END) - MAX_LOG_BYTES))
            printed = log.read().replace(os.fsencode(f"{command.folder}{os.sep}"), b"")
            printed = Redactor([command.text]).output(printed)
            message = gate_sentences.build_failed(command.text, status, place)
            raise BuildFailed(message, last_lines(printed, MAX_LOG_LINES))


def require_contained(command: Command, repository: Path) -> None:
    """Refuse a build that would plainly not stay in a side's own copy."""
    pip_install = _PIP_INSTALLS_PROJECT.search(command.text)
    if pip_install and not re.search(r"\s(-t|--target)\b", pip_install[0]):
        raise InputError(
            "build: pip would install each side over the other, in your own environment. Build "
            "in the copy, with `pip install --no-deps --target site .` or with "
            "`python setup.py build_ext --inplace`."
        )
    # A path to a program is allowed, since a Python environment may be kept in the repository.
    without_programs = re.sub(r"\S+/bin/\S+", "", command.text)
    absolute_path = rf"(^|[\s='\"]|-[A-Z]){re.escape(str(repository))}([/\s'\"]|$)"
    if not command.folder.is_relative_to(repository) or re.search(absolute_path, without_programs):
        raise InputError(
            "build: would not run in each side's own copy of the repository. Give it paths that "
            "are relative, and keep the recipe in the repository."
        )
