"""One fresh pytest process on one side, and the line to the probe inside it."""

import json
import queue
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from testbench.gate.timing.sides import PROBE, Side

PATIENCE = 900
"""Seconds that a process may stay silent, compiling included."""


class Broken(Exception):
    """A side's suite can't be collected, or its process has died or hung."""

    def __init__(self, side: Side, cause: str) -> None:
        super().__init__(cause)
        self.side = side


class Process:
    def __init__(self, side: Side, suite: Path, core: int | None, seed: int) -> None:
        self.side, self.log = side, side.tree.parent / "pytest.log"
        here = Path.cwd().resolve()
        start = side.copy_of(here) if here.is_relative_to(side.repository) else side.tree
        arguments = side.folder, side.tree, side.repository, "" if core is None else core
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", PROBE, *map(str, arguments), str(side.copy_of(suite))],
                cwd=start if start.is_dir() else side.tree,
                env={**side.environment(), "PYTHONHASHSEED": str(seed)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        self.lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                if line.startswith(b'{"event"'):  # start-up files may print before the probe runs
                    self.lines.put(line)
        self.lines.put(b"")

    def receive(self, *events: str) -> dict[str, Any]:
        try:
            line = self.lines.get(timeout=PATIENCE)
        except queue.Empty:
            raise Broken(self.side, f"pytest gave no answer for {PATIENCE} s") from None
        message = json.loads(line or "{}")
        if message.get("event") not in events:
            raise Broken(self.side, self._last_words())
        return message

    def send(self, answer: object) -> None:
        assert self.process.stdin
        with suppress(OSError):  # its death is reported by the next `receive`
            self.process.stdin.write(json.dumps(answer).encode() + b"\n")
            self.process.stdin.flush()

    def _last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        lines = self.log.read_text(errors="replace").strip().splitlines()
        marked = [line for line in lines if line.startswith(("E ", "ERROR", "Fatal"))]
        words = " ".join(" ".join(marked[:2] or lines[-2:]).split())[:400]
        status = f" with status {self.process.returncode}" if self.process.returncode else ""
        return f"pytest ended early{status}. {words}".replace(f"{self.side.tree}/", "").strip()

    def close(self) -> None:
        assert self.process.stdin
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()
