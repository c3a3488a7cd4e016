"""Starts a fresh process on one side, and talks to the probe inside it."""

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
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict

from testbench.base.processes import kill_process_tree
from testbench.gate.timing.cores import can_poll_state, runnable_threads
from testbench.gate.timing.sides import PROBE_PACKAGE, Side
from testbench.gate.timing.suites import Suite
from testbench.sentences import timing as timing_sentences

START_GRACE_SECONDS = 30
"""Starting or ending a process may take this long, besides the time limit."""
POLL_SECONDS = 0.001
"""The state of a process is polled at this interval, to see whether it is asleep."""
MAX_IDLE_WAIT_SECONDS = 0.03
"""A pool's threads spin for a while after their work, and are given this long to fall asleep."""
STACK_DUMP_SECONDS = 0.5
"""A process that hangs is given this long to write down its stack."""
EXIT_SECONDS = 10
"""A process that has stopped answering is given this long to exit, so that its status is known."""
MAX_OUTPUT_CHARACTERS = 400
"""A message quotes this much of what a dead process printed."""

FaultKind = Literal["skipped", "failed", "missing", "hung"]
"""The kind "missing" is a failure for want of a module, a library or a file."""

_FAULT_PHRASES: dict[str, Callable[..., str]] = {
    "raised": timing_sentences.raised,
    "skipped": timing_sentences.skipped,
    "expected_to_fail": timing_sentences.expected_to_fail,
    "failed": timing_sentences.failed,
    "command_crashed": timing_sentences.command_crashed,
    "command_exited": timing_sentences.command_exited,
    "command_not_started": timing_sentences.command_not_started,
    "command_not_parsed": timing_sentences.command_not_parsed,
}
"""The probe can't import the sentences, so it sends one of these reasons with its facts."""


class Fault(NamedTuple):
    """Why a benchmark or a suite could not be timed."""

    kind: FaultKind
    description: str
    """A phrase that completes "The benchmark ...", such as "raised ValueError"."""


class _FaultFacts(TypedDict):
    kind: FaultKind
    reason: str
    facts: dict[str, object]


class Message(TypedDict, total=False):
    """A message from the probe. Which keys it has depends on its event; see probe/session.py."""

    event: str
    fault: _FaultFacts | None
    places: dict[str, str]
    rounds: int | None
    start_seconds: float
    seconds: list[float]
    setup_seconds: float
    figures: dict[str, tuple[float | None, float | None, str | None]] | None
    memory_only: list[str]
    peak_bytes: int | None
    fixed_time: bool
    span: list[float]
    started_programs: bool
    provenance: dict[str, Any]


def reported_fault(message: Message) -> Fault | None:
    """Return the fault that a message reports, if it has one."""
    fault = message.get("fault")
    if not fault:
        return None
    return Fault(fault["kind"], _FAULT_PHRASES[fault["reason"]](**fault["facts"]))


class ProcessLost(Exception):
    """A process has died or hung."""

    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class Process:
    """A Python process in which the probe runs one side's suite."""

    def __init__(
        self,
        side: Side,
        suite: Suite,
        pair_index: int,
        timeout: float,
        *,
        measures_memory: bool,
        examines_commands: bool,
    ) -> None:
        """Start the process. Only in the first pair are the programs that it starts watched."""
        self.side = side
        self.timeout = timeout
        self.log_file = side.tree.with_name("log")
        self.stack_file = side.tree.with_name("stack")
        self.stack_file.write_text("")
        loader_logs = side.tree.with_name("loads")
        shutil.rmtree(loader_logs, ignore_errors=True)
        loader_logs.mkdir()
        config = {
            "kind": suite.kind,
            "suite": suite.target_on(side),
            "timeout": timeout,
            "measures_memory": measures_memory,
            "examines_commands": examines_commands,
            "folder": side.folder,
            "tree": side.tree,
            "repository": side.repository,
            "install_folders": side.install_folders,
            "stack_file": self.stack_file,
            "loader_logs": loader_logs if pair_index == 0 else None,
        }
        folder = _working_folder(side)
        hash_seed = str(pair_index + 1)
        with self.log_file.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", PROBE_PACKAGE, json.dumps(config, default=str)],
                cwd=folder,
                env={**side.environment(), "PYTHONHASHSEED": hash_seed, "PWD": str(folder)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        self.last_sent = time.monotonic()
        self.lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._queue_lines, daemon=True).start()

    def _queue_lines(self) -> None:
        """Queue each of the probe's messages, and an empty line when its output ends."""
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                if line.startswith(b'{"event"'):  # Start-up files may print before the probe runs.
                    self.lines.put(line)
        self.lines.put(b"")

    def receive(self, *events: str, grace: float = 0) -> Message:
        """Return the next message. Raise `ProcessLost` if it is late or has none of these events.

        `grace` is added to the time limit.
        """
        timeout = max(0, min(self._seconds_left() + grace, threading.TIMEOUT_MAX))
        try:
            line = self.lines.get(timeout=timeout)
        except queue.Empty:
            raise ProcessLost(self._stop_hung()) from None
        message: Message = json.loads(line or "{}")
        if message.get("event") == "working":
            self.send("go on")
            return self.receive(*events, grace=grace)
        if message.get("event") not in events:
            raise ProcessLost(self._diagnose_exit())
        return message

    def send(self, answer: object) -> None:
        """Answer the probe, and start the time limit again."""
        assert self.process.stdin
        self.last_sent = time.monotonic()
        with suppress(OSError):  # If the process has died, the next `receive` reports that.
            self.process.stdin.write(json.dumps(answer).encode() + b"\n")
            self.process.stdin.flush()

    def _seconds_left(self) -> float:
        return self.last_sent + self.timeout - time.monotonic()

    def poll_state(self) -> list[tuple[float, int]]:
        """Poll the process until it answers.

        Return the time of each poll, and how many threads of it and its children were runnable.
        """
        polls = []
        while can_poll_state() and self.lines.empty() and self._seconds_left() > 0:
            # It looks twice, since one process may hand over to another in the middle of a look.
            count = runnable_threads(self.process.pid) or runnable_threads(self.process.pid)
            polls.append((time.monotonic(), count))
            time.sleep(POLL_SECONDS)
        return polls

    def wait_until_idle(self) -> None:
        """Wait a little for the process's threads to stop spinning."""
        deadline = time.monotonic() + MAX_IDLE_WAIT_SECONDS
        while can_poll_state() and runnable_threads(self.process.pid):
            if time.monotonic() > deadline:
                return
            time.sleep(POLL_SECONDS)

    def pin_to(self, cores: Collection[int]) -> None:
        """Move all the process's threads to these cores, if there are any."""
        if cores:
            with suppress(OSError):
                for task in Path(f"/proc/{self.process.pid}/task").iterdir():
                    with suppress(OSError):  # The thread may just have ended.
                        os.sched_setaffinity(int(task.name), cores)

    def _stop_hung(self) -> Fault:
        """Ask a process that has passed the time limit where it is, and end it."""
        if sys.platform != "win32":
            self.process.send_signal(signal.SIGUSR1)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(STACK_DUMP_SECONDS)
        self.close()
        return Fault("hung", timing_sentences.timed_out(self.timeout, self._last_place()))

    def _diagnose_exit(self) -> Fault:
        """Return why the process ended, from its status and its stack or its log."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(EXIT_SECONDS)
        status = self.process.returncode or 0
        if status < 0:
            signal_name = signal.strsignal(-status)
            return Fault("failed", timing_sentences.crashed(signal_name, self._last_place()))
        lines = self.log_file.read_text(errors="replace").strip().splitlines()
        error_lines = [line for line in lines if line.startswith(("E ", "ERROR", "Fatal"))]
        words = " ".join(error_lines[:2] or lines[-2:]).split()
        output = " ".join(words)[:MAX_OUTPUT_CHARACTERS].replace(f"{self.side.tree}{os.sep}", "")
        return Fault("failed", timing_sentences.process_exited(status, output))

    def _last_place(self) -> str | None:
        """Return the innermost of the project's lines in the stack that the probe wrote down."""
        pattern = rf'File "{re.escape(f"{self.side.tree}{os.sep}")}(.*)", line (\d+)'
        frame = re.search(pattern, self.stack_file.read_text(errors="replace"))
        return f"{frame[1]}, line {frame[2]}" if frame else None

    def close(self) -> None:
        """End the process and any that it started."""
        assert self.process.stdin
        if not self.process.stdin.closed:
            kill_process_tree(self.process)
            with suppress(OSError):
                self.process.stdin.close()


def _working_folder(side: Side) -> Path:
    """Return the side's copy of the current folder, or its root if it has no such copy."""
    here = Path.cwd().resolve()
    if here.is_relative_to(side.repository) and side.copy_of(here).is_dir():
        return side.copy_of(here)
    return side.tree
