"""A side's half of the exchange with the gate, whatever kind of suite it has.

| event | says | the gate answers with |
|---|---|---|
| collected | which benchmarks there are | the names to run |
| ready | a benchmark has had its untimed call | a number of calls, "shuffle", or 0 to end it |
| time | what a turn took | the same |
| shuffled | the heap has been shuffled | the same |
| finished | a benchmark has ended, perhaps with a fault | anything, to go on |
| provenance | what code the process ran | nothing |
"""

import faulthandler
import gc
import os
import signal
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .channel import Channel
from .clock import cpu_seconds, timed
from .loads import BinaryWatcher
from .memory import HeapPadding
from .origins import SideFinder

MAX_DETAIL_CHARACTERS = 300
"""A fault quotes this much of an error's message."""

Fault = dict[str, object]
"""Why a benchmark or a suite could not be run, as `make_fault` gives it."""


def make_fault(kind: str, reason: str, **facts: object) -> Fault:
    """Return a fault to send. The gate has a sentence for each reason, which takes these facts."""
    return {"kind": kind, "reason": reason, "facts": facts}


class Session:
    """The state of one process's probe, through which each kind of suite is run."""

    def __init__(self, config: dict[str, Any]) -> None:
        self.channel = Channel()
        self.tree = Path(config["tree"])
        self.finder = SideFinder(
            Path(config["folder"]), self.tree, Path(config["repository"]), config["install_folders"]
        )
        sys.meta_path.insert(0, self.finder)
        self.binary_watcher = BinaryWatcher(config["loader_logs"])
        self.stack_file = Path(config["stack_file"]).open("w")  # noqa: SIM115
        self.keep_gc = True
        self.padding = HeapPadding()
        self.padding.shuffle()
        self.begin()

    def begin(self) -> None:
        """Count as the cost of a start all CPU time from here on that benchmarks do not take."""
        self.seconds_outside_start = cpu_seconds()
        self.enable_stack_dumps()

    def enable_stack_dumps(self) -> None:
        """Have the stack written to a file on a crash, or when the gate asks where it hangs."""
        faulthandler.enable(self.stack_file, all_threads=False)
        if sys.platform != "win32":
            faulthandler.register(signal.SIGUSR1, self.stack_file, all_threads=True)

    def choose_benchmarks(self, places: Mapping[str, str], fault: Fault | None = None) -> list[str]:
        """Report the benchmarks, with the place where each is written, and return those to run."""
        return self.channel.ask(event="collected", places=places, fault=fault)

    def report_finished(self, fault: Fault | None) -> None:
        """Report that a benchmark has ended, and wait until the gate says to go on."""
        self.channel.ask(event="finished", fault=fault)

    def report_provenance(self) -> None:
        """Report what code this process ran, and what its start cost."""
        provenance = {
            "start_seconds": self._start_seconds(),
            **self.finder.report(),
            **self.binary_watcher.report(),
        }
        self.channel.send(event="provenance", provenance=provenance)

    def format_place(self, file: str | Path, line: int | None) -> str:
        """Return a place such as "solver.py, line 3", relative to the copy if it is in that."""
        path = Path(file)
        name = path.relative_to(self.tree).as_posix() if path.is_relative_to(self.tree) else path
        return f"{name}, line {line}"

    def fault_from(self, error: BaseException) -> Fault:
        """Return the fault of an exception, with the last of the project's lines that it passed."""
        frames = traceback.extract_tb(error.__traceback__)
        places = [(frame.filename, frame.lineno) for frame in frames]
        if isinstance(error, SyntaxError):
            places.append((error.filename or "", error.lineno))
        own_places = [(file, line) for file, line in places if Path(file).is_relative_to(self.tree)]
        first_line = str(error).strip().partition("\n")[0]
        return make_fault(
            "missing" if isinstance(error, ImportError | OSError) else "failed",
            "raised",
            error_type=type(error).__name__,
            place=self.format_place(*own_places[-1]) if own_places else None,
            detail=first_line.replace(f"{self.tree}{os.sep}", "")[:MAX_DETAIL_CHARACTERS],
        )

    def time_calls(self, times: list[float], function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Call a function as often as the gate says, and return its last result.

        The seconds of one call in each turn are appended to `times`.
        """
        result = function(*args, **kwargs)  # This call is not timed, since it may compile.
        with self.binary_watcher.paused():
            request = self._report_ready(None)
            while request:
                if request == "shuffle":
                    before = cpu_seconds()
                    self.padding.shuffle()
                    timed(function, args, kwargs, 1)  # The first use of a page costs more.
                    self.seconds_outside_start += cpu_seconds() - before
                    request = self.channel.ask(event="shuffled")
                    continue
                result, seconds = self._time_turn(function, args, kwargs, request)
                if not times:  # The untimed call was no part of the start either.
                    self.seconds_outside_start += seconds[0]
                times.append(sum(seconds))
                request = self.channel.report_turn(seconds)
        return result

    def time_rounds(
        self,
        times: list[float],
        target: Any,
        args: Any = (),
        kwargs: Any = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        """Time a fixed number of rounds, with the arguments of pytest-benchmark's `pedantic`.

        The suite has said how often to call the target, and may depend on that.
        """

        def run_round() -> tuple[Any, list[float]]:
            positional, named = (setup and setup()) or (args, kwargs or {})
            measured = self._time_turn(target, positional, named, iterations)
            if teardown:
                teardown(*positional, **named)
            return measured

        for _ in range(warmup_rounds):
            run_round()
        result = None
        # Its first round may be the first to run a program, so the watch stays on.
        count = self._report_ready(rounds)
        while count:
            turn = []
            for _ in range(count):
                result, seconds = run_round()
                turn.append(seconds)
            times += map(sum, turn)
            mean_seconds = [sum(column) / count for column in zip(*turn, strict=True)]
            count = self.channel.report_turn(mean_seconds)
        for _ in range(rounds - len(times)):
            result = run_round()[0]
        return result

    def _start_seconds(self) -> float:
        return cpu_seconds() - self.seconds_outside_start

    def _report_ready(self, rounds: int | None) -> Any:
        return self.channel.ask(event="ready", rounds=rounds, start_seconds=self._start_seconds())

    def _time_turn(
        self, function: Any, args: Any, kwargs: Any, calls: int
    ) -> tuple[Any, list[float]]:
        """Time so many calls, with the garbage collector off if the suite asks for that."""
        pause_gc = gc.isenabled() and not self.keep_gc
        if pause_gc:
            gc.disable()
        try:
            result, seconds = timed(function, args, kwargs, calls)
        finally:
            if pause_gc:
                gc.enable()
        self.seconds_outside_start += calls * seconds[0]
        return result, seconds
