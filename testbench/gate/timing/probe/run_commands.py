"""Runs a suite of plain commands, each of which is timed from start to finish."""

import os
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from typing import IO

from .session import Fault, Session, make_fault

NOT_FOUND_STATUS = 127
"""The status of a shell that finds no such program, and of a program that lacks a library."""
MAX_STDERR_BYTES = 1000
"""A fault quotes from this much of the end of a command's standard error."""
MAX_STDERR_LINES = 4
"""Of that it quotes this many last lines."""

_NEEDS_A_SHELL = re.compile(r"[|&;<>$`*?~(\n]|^\s*(\w+=|cd\s)")


def run(session: Session, commands: Mapping[str, list[str]]) -> None:
    """Run the commands that the gate chooses. Each is given as its text and its folder."""
    for name in session.choose_benchmarks(dict.fromkeys(commands, "")):
        text, folder = commands[name]
        with tempfile.TemporaryFile(buffering=0) as stderr:
            session.report_finished(_run_command(session, text, folder, stderr))
    session.report_provenance()


def _run_command(session: Session, text: str, folder: str, stderr: IO[bytes]) -> Fault | None:
    """Time one command, and return its fault if it has one."""
    # A shell is avoided if it can be, since the time to start it would dilute a change.
    shell = os.name == "nt" or bool(_NEEDS_A_SHELL.search(text))
    try:
        command = text if shell else shlex.split(text)
        streams = {"stdout": subprocess.DEVNULL, "stderr": stderr}
        session.time_calls(
            [], subprocess.run, command, shell=shell, cwd=folder, check=True, **streams
        )
    except subprocess.CalledProcessError as error:
        status = error.returncode
        output = _last_output(stderr).replace(f"{session.tree}{os.sep}", "")
        if status < 0:
            signal_name = signal.strsignal(-status)
            return make_fault("failed", "command_crashed", signal_name=signal_name, output=output)
        kind = "missing" if status == NOT_FOUND_STATUS else "failed"
        return make_fault(kind, "command_exited", status=status, output=output)
    except OSError as error:
        return make_fault("missing", "command_not_started", detail=error.strerror)
    except ValueError as error:
        return make_fault("failed", "command_not_parsed", detail=str(error))
    return None


def _last_output(stream: IO[bytes]) -> str:
    """Return the last few lines that were written to a file, as one line."""
    stream.seek(max(0, stream.tell() - MAX_STDERR_BYTES))
    lines = stream.read().decode(errors="replace").splitlines()[-MAX_STDERR_LINES:]
    return " ".join(" ".join(lines).split())
