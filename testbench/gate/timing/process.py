"""One fresh process on one side, and the line to the probe inside it."""

import json
import os
import queue
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from testbench.base.processes import end_with_children
from testbench.gate.timing.sides import PROBE, Side
from testbench.gate.timing.suites import Suite

START_SECONDS = 30
"""What starting and ending a process may take, besides the time limit."""
GLANCE_SECONDS = 0.001


class Problem(NamedTuple):
    kind: Literal["skipped", "failed", "missing", "hung"]
    """ "missing" is a failure for want of a module, a library or a file."""
    words: str
    """What follows "it", such as "raised ValueError at solver.py, line 3"."""


class Stopped(Exception):
    """A process has died or hung."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem


class Process:
    def __init__(
        self, side: Side, suite: Suite, core: int | None, number: int, timeout: float
    ) -> None:
        """In the first pair, which has `number` 0, the programs that it starts are watched."""
        self.side, self.core, self.timeout = side, core, timeout
        self.log, self.stack, loads = (side.tree.with_name(x) for x in ("log", "stack", "loads"))
        shutil.rmtree(loads, ignore_errors=True)
        loads.mkdir()
        self.stack.write_text("")
        orders = {
            "kind": suite.kind,
            "suite": suite.on(side),
            "core": core,
            "folder": side.folder,
            "tree": side.tree,
            "repository": side.repository,
            "installs": side.installs,
            "stack": self.stack,
            "loads": None if number else loads,
        }
        here = Path.cwd().resolve()
        start = side.copy_of(here) if here.is_relative_to(side.repository) else side.tree
        start = start if start.is_dir() else side.tree
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", PROBE, json.dumps(orders, default=str)],
                cwd=start,
                env={**side.environment(), "PYTHONHASHSEED": str(number + 1), "PWD": str(start)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        self.asked = time.monotonic()
        self.lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                if line.startswith(b'{"event"'):  # start-up files may print before the probe runs
                    self.lines.put(line)
        self.lines.put(b"")

    def receive(self, *events: str, grace: float = 0) -> dict[str, Any]:
        try:
            line = self.lines.get(timeout=max(0, min(self._left() + grace, threading.TIMEOUT_MAX)))
        except queue.Empty:
            raise Stopped(self._hung()) from None
        message = json.loads(line or "{}")
        if message.get("event") not in events:
            raise Stopped(self._died())
        return message

    def send(self, answer: object) -> None:
        assert self.process.stdin
        self.asked = time.monotonic()
        with suppress(OSError):  # its death is reported by the next `receive`
            self.process.stdin.write(json.dumps(answer).encode() + b"\n")
            self.process.stdin.flush()

    def _left(self) -> float:
        return self.asked + self.timeout - time.monotonic()

    def glances(self) -> list[tuple[float, bool]]:
        """Until it answers: times, and whether it and all its children were asleep then."""
        seen, pid = [], str(self.process.pid)
        while can_glance() and self.lines.empty() and self._left() > 0:
            # Twice, since one process may hand over to another in the middle of a look.
            asleep = not (_runs(pid) or _runs(pid))
            seen.append((time.monotonic(), asleep))
            time.sleep(GLANCE_SECONDS)
        return seen

    def move_to(self, core: int | None) -> None:
        if core is not None:
            with suppress(OSError):
                for task in Path(f"/proc/{self.process.pid}/task").iterdir():
                    os.sched_setaffinity(int(task.name), {core})

    def _hung(self) -> Problem:
        if sys.platform != "win32":
            self.process.send_signal(signal.SIGUSR1)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(0.5)
        self.close()
        limit = f"was stopped at the time limit of {self.timeout:g} s, which --timeout sets"
        return Problem("hung", limit + self._place(", at "))

    def _died(self) -> Problem:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        status = self.process.returncode or 0
        if status < 0:
            return Problem("failed", f"crashed ({signal.strsignal(-status)}){self._place(' at ')}")
        lines = self.log.read_text(errors="replace").strip().splitlines()
        marked = [line for line in lines if line.startswith(("E ", "ERROR", "Fatal"))]
        last = " ".join(" ".join(marked[:2] or lines[-2:]).split())[:400]
        said = f": {last.replace(f'{self.side.tree}{os.sep}', '')}" * bool(last)
        return Problem("failed", f"ended its process with status {status}{said}")

    def _place(self, before: str) -> str:
        """The innermost of the project's lines in the stack that the probe wrote down."""
        frame = rf'File "{re.escape(f"{self.side.tree}{os.sep}")}(.*)", line (\d+)'
        found = re.search(frame, self.stack.read_text(errors="replace"))
        return f"{before}{found[1]}, line {found[2]}" if found else ""

    def close(self) -> None:
        assert self.process.stdin
        if not self.process.stdin.closed:
            end_with_children(self.process)
            with suppress(OSError):
                self.process.stdin.close()


def can_glance() -> bool:
    return Path("/proc/thread-self/children").exists()


def _runs(pid: str) -> bool:
    """Whether a process, or any below it, is running or waiting for a core."""
    try:
        return any(
            (task / "stat").read_bytes().rpartition(b") ")[2].startswith(b"R")
            or any(map(_runs, (task / "children").read_text().split()))
            for task in Path(f"/proc/{pid}/task").iterdir()
        )
    except OSError:  # it has just ended
        return True
