"""Running a user's program, with a time limit, and never through a shell."""

import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from testbench.base.errors import InputError, require_positive, suggest
from testbench.base.files import read_bytes
from testbench.base.processes import (
    MAX_BYTES_PER_LINE,
    MAX_QUOTED_LINES,
    kill_process_tree,
    last_lines,
)
from testbench.base.redaction import Redactor, redact_command
from testbench.readers.tables.reader import MAX_BYTES

Command = str | Sequence[str | os.PathLike[str]]
_Status = int | Literal["time-limit", "output-limit"]
"""A program's exit status, or the limit at which it was ended."""

STEP_PLACEHOLDERS = ("dt", "steps")
"""These placeholders set a program's time step."""
TOLERANCE_PLACEHOLDERS = ("tol", "rtol", "atol")
"""These placeholders set an adaptive program's tolerance."""
GRID_PLACEHOLDERS = ("n", "h")
"""These placeholders set a program's grid."""
REFINING_PLACEHOLDERS = (*STEP_PLACEHOLDERS, *TOLERANCE_PLACEHOLDERS, *GRID_PLACEHOLDERS)
"""A command needs one of these, or all of its runs would be the same."""
PLACEHOLDERS = (*REFINING_PLACEHOLDERS, "until", "out")
"""These are all the names that may stand in braces in a command."""
MAX_TAIL_BYTES = MAX_QUOTED_LINES * MAX_BYTES_PER_LINE
"""This much of the end of a failed program's output is read, for its last lines."""
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_PLACEHOLDER_ARGUMENT = re.compile(r"(?:[-\w]+=)?\{(\w+)\}")
"""This matches an argument that is only a placeholder, as `{dt}` and `--dt={dt}` are."""
_SHELL_OPERATORS = {"|", "||", "&&", ";", "&", "<", ">", ">>", "2>", "2>&1", ">{out}"}


class ProgramFailed(Exception):
    """A run gave no output to read. The message has the program's exit status and last lines."""

    def __init__(self, message: str, stopped: bool = False) -> None:
        super().__init__(message)
        self.stopped = stopped
        """Whether the testbench ended the program, for its time or the size of its output."""


@dataclass(frozen=True)
class Program:
    """A user's command, with placeholders such as `{dt}` that are filled in for each run."""

    argv: tuple[str, ...]
    """The executable and its arguments."""
    timeout: float
    folder: Path = Path()
    """The folder in which the program is run."""

    @classmethod
    def from_command(cls, command: Command, timeout: float, folder: Path = Path()) -> "Program":
        """Return a command's program, or raise `InputError` if no ladder can be run with it."""
        require_positive("timeout", timeout)
        arguments = _split_command(command)
        placeholders: set[str] = set()
        for argument in arguments:
            if argument in _SHELL_OPERATORS:
                raise InputError(
                    f"command: '{argument}' needs a shell, and the command is not given to one. "
                    "What it prints is read as it is; for anything more, put it in a script."
                )
            if match := _PLACEHOLDER_ARGUMENT.fullmatch(argument):
                name = match[1]
                if name not in PLACEHOLDERS:
                    raise InputError(f"command: unknown {{{name}}}. {suggest(name, PLACEHOLDERS)}")
                placeholders.add(name)
        program = cls(arguments, timeout, folder)
        if not program.takes(*REFINING_PLACEHOLDERS):
            raise InputError(
                "command: has no {dt} or {steps}, nor a {tol} or {n}, so every run would be the "
                'same. Write it as in "./solver {dt}".'
            )
        if program.takes(*STEP_PLACEHOLDERS) and placeholders.intersection(TOLERANCE_PLACEHOLDERS):
            raise InputError(
                "command: has both a step and a tolerance, and only one can be refined. Write the "
                "other as a number."
            )
        return program

    @property
    def name(self) -> str:
        """The name of the script, if an interpreter runs one, and otherwise of the executable."""
        if len(self.argv) > 1:
            script = Path(self.argv[1])
            if script.suffix and os.path.isfile(self.folder / script):  # noqa: PTH113
                return script.name
        return Path(_shown_executable(self.argv)).name

    def quote_output(self, output: bytes) -> str:
        """Return the last lines that the program printed, without any of its command's secrets."""
        redactor = Redactor()
        redactor.command(shlex.join(self.argv))
        return last_lines(redactor.output(output))

    def takes(self, *placeholders: str) -> bool:
        """Return whether the command has any of these placeholders."""
        return any(f"{{{name}}}" in argument for argument in self.argv for name in placeholders)

    def run(self, values: Mapping[str, object]) -> bytes:
        """Run the program with these placeholders filled in, and return its output.

        That is what it wrote to {out}, or else what it printed. Other words in braces are left
        alone. Raise `ProgramFailed` if it fails or gives nothing.
        """
        with tempfile.TemporaryDirectory(prefix="testbench-", ignore_cleanup_errors=True) as folder:
            out, stdout, stderr = (Path(folder, name) for name in ("table.csv", "stdout", "stderr"))
            filled = {**values, "out": out}
            arguments = [
                _PLACEHOLDER.sub(lambda match: str(filled.get(match[1], match[0])), argument)
                for argument in self.argv
            ]
            process = _start(arguments, self.folder, stdout, stderr)
            status = self._wait(process, [out, stdout, stderr])
            output = stdout
            if self.takes("out"):
                output = _file_written_for(out)
            if status == 0 and output.is_file() and output.stat().st_size:
                return read_bytes(output, MAX_BYTES)
            redactor = Redactor()
            command = redactor.command(shlex.join(arguments))
            message = f"`{command}` {self._describe_failure(status)}."
            errors, printed = (redactor.output(_read_tail(path)) for path in (stderr, stdout))
            if lines := last_lines(errors) or last_lines(printed):
                message += f" Its last lines:\n{lines}"
            raise ProgramFailed(message, stopped=isinstance(status, str))

    def _wait(self, process: subprocess.Popen[bytes], outputs: Sequence[Path]) -> _Status:
        """Wait until the program ends or passes a limit. Nothing that it started lives on."""
        deadline = time.monotonic() + self.timeout
        try:
            while time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    return process.wait(0.02)
                if any(path.is_file() and path.stat().st_size > MAX_BYTES for path in outputs):
                    return "output-limit"
            return "time-limit"
        finally:
            kill_process_tree(process)

    def _describe_failure(self, status: _Status) -> str:
        """Return what became of a run that gave no output, as the rest of a sentence."""
        if status == "output-limit":
            return f"was ended for writing more than {MAX_BYTES // 2**20} MiB"
        if status == "time-limit":
            return f"was ended at the time limit of {self.timeout:g} s, which timeout sets"
        if status < 0:
            return f"was killed by signal {-status} ({signal.strsignal(-status)})"
        if status > 0:
            return f"ended with exit status {status}"
        if self.takes("out"):
            return "ended with exit status 0 but wrote nothing to {out}"
        return "ended with exit status 0 but printed nothing"


def _split_command(command: Command) -> tuple[str, ...]:
    """Return a command's arguments. A string is split at spaces and quotes, as by a shell."""
    if not isinstance(command, str):
        return tuple(map(str, command))
    if os.name == "nt":  # there a backslash is part of a path
        command = command.replace("\\", "\\\\")
    try:
        return tuple(shlex.split(command))
    except ValueError as error:
        raise InputError(f"command: {str(error).lower()}. Check its quotes.") from None


def _start(
    arguments: list[str], folder: Path, stdout: Path, stderr: Path
) -> subprocess.Popen[bytes]:
    """Start a program in a session of its own, with no input."""
    # Its output goes to files, since a child that kept a pipe open would keep us waiting.
    with stdout.open("wb") as stdout_file, stderr.open("wb") as stderr_file:
        try:
            return subprocess.Popen(
                arguments,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=stdout_file,
                stderr=stderr_file,
                start_new_session=True,
            )
        except OSError as error:
            executable = arguments[0]
            is_not_on_path = isinstance(error, FileNotFoundError) and "/" not in executable
            if is_not_on_path and os.path.isfile(folder / executable):  # noqa: PTH113
                advice = f"Write ./{executable}."
            elif _shown_executable(arguments) != executable:
                advice = "To set a variable, put `env` before it."
            else:
                advice = "Check the path; build it first, or put its interpreter before it."
            raise InputError(
                f"command: '{_shown_executable(arguments)}' can't be run ({error.strerror}). "
                f"{advice}"
            ) from None


def _shown_executable(arguments: Sequence[str]) -> str:
    """Return a command's first word, without the value if it is meant to set a variable."""
    first = arguments[0]
    return redact_command(shlex.quote(first)) if re.match(r"\w+=", first) else first


def _read_tail(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - MAX_TAIL_BYTES))
        return file.read(MAX_TAIL_BYTES)


def _file_written_for(out: Path) -> Path:
    """Return the file that a program wrote when it was told to write `out`.

    NumPy and VTK's writers add a suffix of their own. A parallel VTK writer leaves an index beside
    its pieces, and that is chosen, so that no single piece is taken for the whole field.
    """
    if out.exists():
        return out
    written = sorted(out.parent.glob(f"{out.stem}*"))
    indexes = [path for path in written if path.suffix.startswith(".pv")]
    return next(iter(indexes or written), out)
