"""A side's half of the exchange with the gate, whatever kind of suite it has.

| event | says | the gate answers with |
|---|---|---|
| collected | which benchmarks there are | the names to run |
| ready | a benchmark has had its untimed call | a number of calls, "shuffle", or 0 to end it |
| time | what a turn took | the same |
| shuffled | the heap has been shuffled | the same |
| working | a call has ended, so the time limit starts again | anything, to go on |
| finished | a benchmark has ended, with its peak memory or its fault | anything, to go on |
| provenance | what code the process ran | nothing |
"""

import faulthandler
import gc
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from . import peaks
from .channel import Channel
from .clock import children_seconds, cpu_seconds, timed
from .figures import Figure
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


class Turn(NamedTuple):
    """The last result of a turn's calls, and the seconds that one of them took."""

    result: Any
    cpu: float
    waiting: float
    wall: float
    setup_seconds: float = 0
    """What the untimed set-up of each call took."""
    figures: Mapping[str, Figure] | None = None
    """What a command gave as the times of its own benchmarks."""


def _mean_turn(turns: Sequence[Turn]) -> Turn:
    """Return the turn that these make up together."""
    columns = zip(*((turn.cpu, turn.waiting, turn.wall) for turn in turns), strict=True)
    cpu, waiting, wall = (sum(column) / len(turns) for column in columns)
    return Turn(turns[-1].result, cpu, waiting, wall)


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
        self.timeout: float = config["timeout"]
        self.measures_memory: bool = config["measures_memory"]
        self.examines_commands: bool = config["examines_commands"]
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

    def choose_benchmarks(
        self, places: Mapping[str, str], fault: Fault | None = None, memory_only: Sequence[str] = ()
    ) -> list[str]:
        """Report the benchmarks, with the place where each is written, and return those to run."""
        names = self.channel.ask(
            event="collected", places=places, fault=fault, memory_only=memory_only
        )
        self._begin_benchmark()
        return names

    def _begin_benchmark(self) -> None:
        self.peak_bytes: int | None = None
        self.fixed_time = False
        self.bytes_at_start: int | None = None
        if self.measures_memory:
            with self.outside_start():
                self.bytes_at_start = peaks.restart_peak()

    def report_finished(self, fault: Fault | None) -> None:
        """Report that a benchmark has ended, and wait until the gate says to go on."""
        self.channel.ask(
            event="finished", fault=fault, peak_bytes=self.peak_bytes, fixed_time=self.fixed_time
        )
        self._begin_benchmark()

    def restart_time_limit(self) -> None:
        """Have the time limit start again, since it is on each call."""
        self.channel.ask(event="working")

    @contextmanager
    def outside_start(self) -> Iterator[None]:
        """Count none of the block's CPU time as the cost of a start."""
        start_seconds = self._start_seconds()
        yield
        self.seconds_outside_start = cpu_seconds() - start_seconds

    @contextmanager
    def _recording_peak(self) -> Iterator[None]:
        """Record the block's peak memory, over what was held before the benchmark's set-up.

        The peak of any program that it starts is added.
        """
        if self.bytes_at_start is None:
            yield
            return
        with self.outside_start():
            held = min(self.bytes_at_start, peaks.restart_peak() or 0)
        children_before = children_seconds()
        yield
        self.peak_bytes = max((peaks.own_peak() or 0) - held, 0)
        if children_seconds() > children_before:
            self.peak_bytes += peaks.largest_child()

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
        function(*args, **kwargs)  # This call is not timed, since it may compile.
        take_turn = partial(self.time_turn, function, args, kwargs)
        turn = self._measure(times, take_turn)
        return (turn or take_turn(1)).result

    def time_prepared_calls(self, function: Callable[[], Any], prepare: Callable[[], Any]) -> None:
        """Time a function whose every call but the first needs `prepare`, which is not timed."""

        def take_turn(calls: int) -> Turn:
            start = time.perf_counter()
            turns = []
            for _ in range(calls):
                prepare()
                turns.append(self.time_turn(function, (), {}, 1)._replace(result=None))
            turn = _mean_turn(turns)
            return turn._replace(setup_seconds=(time.perf_counter() - start) / calls - turn.wall)

        function()  # This call is not timed, since it may compile.
        self._measure([], take_turn)

    def _measure(self, times: list[float], take_turn: Callable[[int], Turn]) -> Turn | None:
        """Measure one call's peak memory if that is wanted, take the turns, and return the last."""
        turn = None
        if self.bytes_at_start is not None:
            self.restart_time_limit()
            with self.outside_start(), self._recording_peak():
                turn = take_turn(1)
        return self.serve_turns(times, take_turn) or turn

    def serve_turns(
        self,
        times: list[float],
        take_turn: Callable[[int], Turn],
        figures: Mapping[str, Figure] | None = None,
    ) -> Turn | None:
        """Take the turns that the gate gives, after an untimed call. Return the last, if any."""
        turn = None
        with self.binary_watcher.paused():
            request = self._report_ready(None, figures)
            while request:
                with self.outside_start():
                    if request == "shuffle":
                        self.padding.shuffle()
                        take_turn(1)  # The first use of a page costs more.
                        request = self.channel.ask(event="shuffled")
                        continue
                    turn = take_turn(request)
                if not times:  # The untimed call was no part of the start either.
                    self.seconds_outside_start += turn.cpu
                times.append(turn.cpu + turn.waiting)
                request = self._report_turn(turn)
        return turn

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

        def run_round() -> Turn:
            positional, named = (setup and setup()) or (args, kwargs or {})
            measured = self.time_turn(target, positional, named, iterations)
            if teardown:
                teardown(*positional, **named)
            return measured

        for _ in range(warmup_rounds):
            run_round()
        result = None
        with self._recording_peak():
            # Its first round may be the first to run a program, so the watch stays on.
            count = self._report_ready(rounds)
            while count:
                turns = []
                for _ in range(count):
                    result = None  # One round's result must not add to the next one's peak.
                    result, cpu, waiting, wall, *_ = run_round()
                    turns.append(Turn(None, cpu, waiting, wall))
                    times.append(cpu + waiting)
                count = self._report_turn(_mean_turn(turns))
            for _ in range(rounds - len(times)):
                result = None
                result = run_round().result
        return result

    def _start_seconds(self) -> float:
        return cpu_seconds() - self.seconds_outside_start

    def _report_ready(self, rounds: int | None, figures: Mapping[str, Figure] | None = None) -> Any:
        return self.channel.ask(
            event="ready", rounds=rounds, start_seconds=self._start_seconds(), figures=figures
        )

    def _report_turn(self, turn: Turn) -> Any:
        seconds = turn.cpu, turn.waiting, turn.wall
        return self.channel.report_turn(
            seconds=seconds, setup_seconds=turn.setup_seconds, figures=turn.figures
        )

    def time_turn(self, function: Any, args: Any, kwargs: Any, calls: int) -> Turn:
        """Time so many calls, with the garbage collector off if the suite asks for that."""
        pause_gc = gc.isenabled() and not self.keep_gc
        if pause_gc:
            gc.disable()
        try:
            result, (cpu, waiting, wall) = timed(function, args, kwargs, calls)
        finally:
            if pause_gc:
                gc.enable()
        self.seconds_outside_start += calls * cpu
        return Turn(result, cpu, waiting, wall)
