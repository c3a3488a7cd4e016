"""Running a project's build."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from testbench.base.errors import InputError
from testbench.base.processes import end_with_children, last_lines
from testbench.gate.checks import Check, Layer
from testbench.gate.settings import Command

LOG_LINES = 60
"""A parallel build goes on for a while after its error."""
_PIP_INSTALLS_PROJECT = re.compile(r"\bpip\S*\s+install\b[^;&|]*\s[\"']?\.[^;&|]*")


class BuildFailed(Exception):
    def __init__(self, command: Command, place: str, ending: str, log: str = "") -> None:
        super().__init__(f"`{command.text}` {ending} in {place}.")
        self.log = log

    def check(self, layer: Layer) -> Check:
        return Check(layer, "build", "fail", str(self), broken=True, log=self.log)


def build(command: Command, place: str, environment: Mapping[str, str]) -> None:
    """Through the shell, since builds are often several commands. `place` is for messages."""
    if not command.folder.is_dir():
        raise BuildFailed(command, place, f"has no folder {command.folder.name} to run in")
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
            end_with_children(process)
        if status:
            log.seek(max(0, log.seek(0, os.SEEK_END) - 1000 * LOG_LINES))
            printed = log.read().replace(os.fsencode(f"{command.folder}{os.sep}"), b"")
            ending = f"ended with status {status}"
            raise BuildFailed(command, place, ending, last_lines(printed, LOG_LINES))


def require_contained(command: Command, repository: Path) -> None:
    """Refuse a build that would plainly not stay in a side's own copy."""
    found = _PIP_INSTALLS_PROJECT.search(command.text)
    if found and not re.search(r"\s(-t|--target)\b", found[0]):
        raise InputError(
            "build: pip would install each side over the other, in your own environment. Build "
            "in the copy, with `pip install --no-deps --target site .` or with "
            "`python setup.py build_ext --inplace`."
        )
    if not command.folder.is_relative_to(repository) or re.search(
        rf"(^|[\s='\"]|-[A-Z]){re.escape(str(repository))}([/\s'\"]|$)",
        # An environment may be kept in the repository.
        re.sub(r"\S+/bin/\S+", "", command.text),
    ):
        raise InputError(
            f"build: would not run in each side's own copy of {repository}. Give it paths that "
            "are relative, and keep the recipe in the repository."
        )
