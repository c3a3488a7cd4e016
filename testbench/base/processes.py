"""Ending another program, and quoting what it printed."""

import os
import re
import signal
import subprocess
from contextlib import suppress

LAST_LINES, BYTES_A_LINE = 8, 500
_CONTROLS = re.compile(r"\x1b\[[\d;]*\w|[\0-\x08\x0b-\x1f]")


def end_with_children(process: subprocess.Popen[bytes]) -> None:
    """It must have been started in a session of its own."""
    if os.name == "nt":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def last_lines(output: bytes, count: int = LAST_LINES) -> str:
    """Indented, and without the codes that would act on a terminal."""
    lines = output[-count * BYTES_A_LINE :].decode(errors="replace").strip().splitlines()[-count:]
    return "\n".join("  " + _CONTROLS.sub("", line)[:200] for line in lines)
