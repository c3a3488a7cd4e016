"""Plain commands, each timed as a whole."""

import os
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from typing import IO

from .session import Problem, Session

_NEEDS_A_SHELL = re.compile(r"[|&;<>$`*?~(\n]|^\s*(\w+=|cd\s)")
NOT_FOUND = 127
"""The status of a shell that finds no such program, and of a program that lacks a library."""


def run(session: Session, commands: Mapping[str, list[str]]) -> None:
    """Each has its text and the folder to run it in."""
    for name in session.choose(dict.fromkeys(commands, "")):
        with tempfile.TemporaryFile(buffering=0) as errors:
            session.finished(_problem(session, *commands[name], errors=errors))
    session.prove()


def _problem(session: Session, text: str, folder: str, *, errors: IO[bytes]) -> Problem | None:
    # Starting a shell takes time, which would water down a change.
    shell = os.name == "nt" or bool(_NEEDS_A_SHELL.search(text))
    try:
        words = text if shell else shlex.split(text)
        streams = {"stdout": subprocess.DEVNULL, "stderr": errors}
        session.plain([], subprocess.run, words, shell=shell, cwd=folder, check=True, **streams)
    except subprocess.CalledProcessError as error:
        status = error.returncode
        errors.seek(max(0, errors.tell() - 1000))
        last = " ".join(" ".join(errors.read().decode(errors="replace").splitlines()[-4:]).split())
        ending = f"ended with status {status}"
        if status < 0:
            ending = f"crashed ({signal.strsignal(-status)})"
        said = f": {last.replace(f'{session.tree}{os.sep}', '')}" * bool(last)
        return {"kind": "missing" if status == NOT_FOUND else "failed", "words": ending + said}
    except OSError as error:
        return {"kind": "missing", "words": f"can't be run: {error.strerror}"}
    except ValueError as error:
        return {"kind": "failed", "words": f"can't be read: {error}"}
    return None
