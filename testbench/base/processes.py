"""These functions end another program, and quote what it printed."""

import os
import re
import signal
import subprocess
from contextlib import suppress

MAX_QUOTED_LINES = 8
"""By default a message quotes this many lines from the end of a program's output."""
MAX_BYTES_PER_LINE = 500
"""For each line to be quoted, this many bytes are read from the end of the output."""
MAX_QUOTED_LINE_LENGTH = 200
"""A quoted line is cut to this many characters."""
_TERMINAL_CODES = re.compile(r"\x1b\[[\d;]*\w|[\0-\x08\x0b-\x1f]")


def kill_process_tree(process: subprocess.Popen[bytes]) -> None:
    """Kill a process and its children. The process must have been started in its own session."""
    if os.name == "nt":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def last_lines(output: bytes, count: int = MAX_QUOTED_LINES) -> str:
    """Return the end of the output, indented and without codes that would act on a terminal."""
    tail = output[-count * MAX_BYTES_PER_LINE :].decode(errors="replace")
    lines = tail.strip().splitlines()[-count:]
    return "\n".join(
        "  " + _TERMINAL_CODES.sub("", line)[:MAX_QUOTED_LINE_LENGTH] for line in lines
    )
