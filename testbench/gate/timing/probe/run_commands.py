"""Runs a suite of commands. Each is timed as a whole, and any figures that it gives are read."""

import os
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from . import fixed_time, harnesses, peaks
from .figures import Figure, read_figures
from .session import Fault, Session, Turn, make_fault

NOT_FOUND_STATUS = 127
"""The status of a shell that finds no such program, and of a program that lacks a library."""
MAX_STDERR_CHARACTERS = 1000
"""A fault quotes from this much of the end of a command's standard error."""
MAX_STDERR_LINES = 4
"""Of that it quotes this many last lines."""
MAX_READ_BYTES = 2**24
"""Figures are looked for in this much of the end of a command's output."""
MAX_KEPT_CHARACTERS = 2**16
"""Longer output with no figures is thrown away in the timed runs, since storing it takes time."""

_CHANGE_OF_FOLDER = re.compile(r"""\bcd\s+("[^"]*"|'[^']*'|[^\s;&|)]+)""")
_NEEDS_A_SHELL = re.compile(r"[|&;<>$`*?~(\n]|^\s*(\w+=|cd\s)")


def run(session: Session, commands: Mapping[str, list[str]]) -> None:
    """Run the commands that the gate chooses. Each is given as its text and its folder."""
    for name in session.choose_benchmarks(dict.fromkeys(commands, "")):
        text, folder = commands[name]
        with (
            tempfile.TemporaryFile(buffering=0) as stdout,
            tempfile.TemporaryFile(buffering=0) as stderr,
            tempfile.TemporaryDirectory(dir=session.tree.parent) as reports,
        ):
            command = _Command(session, text, folder, Path(reports), stdout, stderr)
            session.report_finished(command.run_or_fault())
    session.report_provenance()


class _Command:
    """A command, with the files that take its output."""

    def __init__(
        self,
        session: Session,
        text: str,
        folder: str,
        reports: Path,
        stdout: IO[bytes],
        stderr: IO[bytes],
    ) -> None:
        self.session = session
        self.folder = folder
        self.reports = reports
        self.stdout = stdout
        self.stderr = stderr
        # A shell is avoided if it can be, since the time to start it would dilute a change.
        self.shell = os.name == "nt" or bool(_NEEDS_A_SHELL.search(text))
        self.text = text
        self.keeps_output = True
        self.has_figures = False
        self.runs: list[fixed_time.Run] = []

    def run_or_fault(self) -> Fault | None:
        """Measure the command, and return its fault if it has one."""
        try:
            self._measure()
        except subprocess.CalledProcessError as error:
            status = error.returncode
            lines = _read(self.stderr)[-MAX_STDERR_CHARACTERS:].splitlines()[-MAX_STDERR_LINES:]
            output = " ".join(" ".join(lines).split()).replace(f"{self.session.tree}{os.sep}", "")
            if status < 0:
                name = signal.strsignal(-status)
                return make_fault("failed", "command_crashed", signal_name=name, output=output)
            kind = "missing" if status == NOT_FOUND_STATUS else "failed"
            return make_fault(kind, "command_exited", status=status, output=output)
        except OSError as error:
            return make_fault("missing", "command_not_started", detail=error.strerror)
        except ValueError as error:
            return make_fault("failed", "command_not_parsed", detail=str(error))
        return None

    def _measure(self) -> None:
        session = self.session
        os.environ.update(harnesses.google_variables(self.reports))
        self.text = harnesses.with_catch_options(self.text, Path(self.folder), self.reports)
        folder = Path(self.folder)
        for step in _CHANGE_OF_FOLDER.findall(self.text):  # The loader logs relative names.
            folder /= step.strip("\"'")
            session.binary_watcher.working_folders.add(str(folder))
        subprocess.run(**self._arguments(), check=True)  # This run is not timed.
        printed, figures = _read(self.stdout), self._figures()
        is_harness = fixed_time.names_a_harness(f"{printed}\n{_read(self.stderr)}")
        self.has_figures = bool(figures)
        self.keeps_output = self.has_figures or len(printed) <= MAX_KEPT_CHARACTERS
        session.serve_turns([], self._take_turn, figures=figures)
        with session.outside_start():
            if session.measures_memory:
                words = ["/bin/sh", "-c", self.text] if self.shell else shlex.split(self.text)
                session.peak_bytes = peaks.command_peak(words, self.folder)
            if session.examines_commands and self.runs and not figures:
                session.fixed_time = (
                    is_harness
                    or fixed_time.watches_cpu_clock(self.runs)
                    or fixed_time.watches_wall_clock(self.runs, self._start, session.timeout)
                )

    def _take_turn(self, calls: int) -> Turn:
        arguments = self._arguments() | {"check": True}
        turn = self.session.time_turn(subprocess.run, (), arguments, calls)
        if self.has_figures:
            return turn._replace(figures=self._figures())
        self.runs.append(fixed_time.Run(turn.cpu, turn.wall, _read(self.stdout)))
        return turn

    def _start(self) -> subprocess.Popen[bytes]:
        self.session.restart_time_limit()
        return subprocess.Popen(**self._arguments())

    def _arguments(self) -> dict[str, Any]:
        """Clear away the last run's output, and return the arguments of `Popen` for the next."""
        for stream in (self.stdout, self.stderr):
            stream.seek(0)
            stream.truncate()
        for report in self.reports.iterdir():
            report.unlink()
        return {
            "args": self.text if self.shell else shlex.split(self.text),
            "shell": self.shell,
            "cwd": self.folder,
            "stdout": self.stdout if self.keeps_output else subprocess.DEVNULL,
            "stderr": self.stderr,
        }

    def _figures(self) -> dict[str, Figure]:
        reports = sorted(self.reports.iterdir())
        saved = "\n".join(report.read_text("utf-8", "replace") for report in reports)
        return read_figures(_read(self.stdout), saved)


def _read(stream: IO[bytes]) -> str:
    """Return what was written to a file, or the end of that if it is very long."""
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - MAX_READ_BYTES))
    return stream.read().decode(errors="replace").replace("\r\n", "\n")
