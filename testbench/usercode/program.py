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

from testbench.base.errors import InputError, require_positive, suggest
from testbench.base.files import read_bytes
from testbench.base.processes import BYTES_A_LINE, LAST_LINES, end_with_children, last_lines
from testbench.readers.tables.reader import MAX_BYTES

Command = str | Sequence[str | os.PathLike[str]]
STEPS, TOLERANCES = ("dt", "steps"), ("tol", "rtol", "atol")
GRIDS = ("n", "h")
REFINING = (*STEPS, *TOLERANCES, *GRIDS)
PLACEHOLDERS = (*REFINING, "until", "out")
TAIL_BYTES = LAST_LINES * BYTES_A_LINE
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_ARGUMENT = re.compile(r"(?:[-\w]+=)?\{(\w+)\}")
_SHELL = {"|", "||", "&&", ";", "&", "<", ">", ">>", "2>", "2>&1"}


class ProgramFailed(Exception):
    """The message has its exit status and last lines."""

    def __init__(self, message: str, stopped: bool = False) -> None:
        super().__init__(message)
        self.stopped = stopped
        """Whether it was ended from here, for its time or the size of its output."""


@dataclass(frozen=True)
class Program:
    words: tuple[str, ...]
    timeout: float
    folder: Path = Path()
    """Where it is run."""

    @classmethod
    def of(cls, command: Command, timeout: float, folder: Path = Path()) -> "Program":
        require_positive("timeout", timeout)
        try:
            if isinstance(command, str):
                command = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
        except ValueError as error:
            raise InputError(f"command: {str(error).lower()}. Check its quotes.") from None
        words = tuple(map(str, command))
        for word in words:
            if word in _SHELL or word == ">{out}":
                raise InputError(
                    f"command: '{word}' needs a shell, and the command is not given to one. What "
                    "it prints is read as it is; for anything more, put it in a script."
                )
            if (typo := _ARGUMENT.fullmatch(word)) and typo[1] not in PLACEHOLDERS:
                raise InputError(
                    f"command: unknown {{{typo[1]}}}. {suggest(typo[1], PLACEHOLDERS)}"
                )
        program = cls(words, timeout, folder)
        if not program.takes(*REFINING):
            raise InputError(
                "command: has no {dt} or {steps}, nor a {tol} or {n}, so every run would be the "
                'same. Write it as in "./solver {dt}".'
            )
        arguments = {found[1] for found in map(_ARGUMENT.fullmatch, words) if found}
        if program.takes(*STEPS) and arguments & {*TOLERANCES}:
            raise InputError(
                "command: has both a step and a tolerance, and only one can be refined. Write the "
                "other as a number."
            )
        return program

    @property
    def name(self) -> str:
        """The script, if an interpreter runs one; otherwise the program."""
        scripts = [x for x in self.words[1:2] if Path(x).suffix and os.path.isfile(self.folder / x)]  # noqa: PTH113
        return Path([*scripts, self.words[0]][0]).name

    def takes(self, *placeholders: str) -> bool:
        """Any of these."""
        return any(f"{{{name}}}" in word for word in self.words for name in placeholders)

    def nearest_step(self, dt: float, duration: float) -> float:
        """The least from `dt` up that it can be given: a number of steps has to be whole."""
        return duration / max(1, int(duration / dt + 1e-6)) if self.takes("steps") else dt

    def run(self, values: Mapping[str, object]) -> bytes:
        """What it wrote to {out}, or else what it printed. Other words in braces are left alone."""
        with tempfile.TemporaryDirectory(prefix="testbench-", ignore_cleanup_errors=True) as folder:
            out, stdout, stderr = (Path(folder, name) for name in ("table.csv", "stdout", "stderr"))
            given = {**values, "out": out}
            words = [_PLACEHOLDER.sub(lambda m: str(given.get(m[1], m[0])), x) for x in self.words]
            status = self._wait(_start(words, self.folder, stdout, stderr), [out, stdout, stderr])
            # NumPy and VTK's writers add a suffix of their own.
            written = out if out.exists() else next(Path(folder).glob(f"{out.stem}*"), out)
            wanted = written if self.takes("out") else stdout
            if status == 0 and wanted.is_file() and wanted.stat().st_size:
                return read_bytes(wanted, MAX_BYTES)
            if isinstance(status, str):
                cause = status
            elif status < 0:
                cause = f"was killed by signal {-status} ({signal.strsignal(-status)})"
            else:
                nothing = (
                    " but wrote nothing to {out}" if wanted is written else " but printed nothing"
                )
                cause = f"ended with exit status {status}{nothing * (status == 0)}"
            last = last_lines(_tail(stderr)) or last_lines(_tail(stdout))
            message = f"`{shlex.join(words)}` {cause}." + f" Its last lines:\n{last}" * bool(last)
            raise ProgramFailed(message, stopped=isinstance(status, str))

    def _wait(self, process: subprocess.Popen[bytes], outputs: Sequence[Path]) -> int | str:
        """Its exit status, or why it was ended. Nothing that it started is left running."""
        deadline = time.monotonic() + self.timeout
        try:
            while time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    return process.wait(0.02)
                if any(path.is_file() and path.stat().st_size > MAX_BYTES for path in outputs):
                    return f"was ended for writing more than {MAX_BYTES // 2**20} MiB"
            return f"was ended at the time limit of {self.timeout:g} s, which timeout sets"
        finally:
            end_with_children(process)


def _start(words: list[str], folder: Path, stdout: Path, stderr: Path) -> subprocess.Popen[bytes]:
    # Files, not pipes: a child that keeps a pipe open would keep us waiting.
    with stdout.open("wb") as printed, stderr.open("wb") as errors:
        try:
            return subprocess.Popen(
                words,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=errors,
                start_new_session=True,
            )
        except OSError as error:
            here = isinstance(error, FileNotFoundError) and os.path.isfile(folder / words[0])  # noqa: PTH113
            mend = (
                f"Write ./{words[0]}."
                if here and "/" not in words[0]
                else ("Check the path; build it first, or put its interpreter before it.")
            )
            raise InputError(
                f"command: '{words[0]}' can't be run ({error.strerror}). {mend}"
            ) from None


def _tail(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - TAIL_BYTES))
        return file.read(TAIL_BYTES)
