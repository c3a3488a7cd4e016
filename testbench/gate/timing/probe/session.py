"""A side's half of the conversation, whatever kind of suite it has.

It lists its benchmarks and is told which to run. Each is `ready` after one untimed call, is timed
when the gate gives it a turn, and has then `finished`. Last comes the `proof` of what code ran.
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
from .loads import Loads
from .memory import Padding
from .origins import Origins

Problem = dict[str, str]
"""Its `kind` and its `words`."""


class Session:
    def __init__(self, orders: dict[str, Any]) -> None:
        self.channel = Channel()
        self.tree = Path(orders["tree"])
        self.origins = Origins(
            Path(orders["folder"]), self.tree, Path(orders["repository"]), orders["installs"]
        )
        sys.meta_path.insert(0, self.origins)
        self.loads = Loads(orders["loads"])
        self.stack = Path(orders["stack"]).open("w")  # noqa: SIM115
        self.keep_gc = True
        self.padding = Padding()
        self.padding.shuffle()
        self.begin()

    def begin(self) -> None:
        """From here on, the time that is not spent in benchmarks is the cost of a start."""
        self.not_start = cpu_seconds()
        self.trace_faults()

    def trace_faults(self) -> None:
        faulthandler.enable(self.stack, all_threads=False)
        if sys.platform != "win32":  # the gate asks a process that hangs where it is
            faulthandler.register(signal.SIGUSR1, self.stack, all_threads=True)

    def choose(self, places: Mapping[str, str], problem: Problem | None = None) -> list[str]:
        """Which to run, of these benchmarks with the places where they are written."""
        return self.channel.ask(event="collected", places=places, problem=problem)

    def finished(self, problem: Problem | None) -> None:
        self.channel.ask(event="finished", problem=problem)

    def prove(self) -> None:
        start = cpu_seconds() - self.not_start
        self.channel.send(event="proof", start=start, **self.origins.proof(), **self.loads.seen())

    def place(self, file: str | Path, line: int | None) -> str:
        path = Path(file)
        name = path.relative_to(self.tree).as_posix() if path.is_relative_to(self.tree) else path
        return f"{name}, line {line}"

    def problem_of(self, error: BaseException) -> Problem:
        """With the last of the project's lines that the exception passed."""
        lines = [(x.filename, x.lineno) for x in traceback.extract_tb(error.__traceback__)]
        if isinstance(error, SyntaxError):
            lines.append((error.filename or "", error.lineno))
        own = [each for each in lines if Path(each[0]).is_relative_to(self.tree)]
        where = f" at {self.place(*own[-1])}" if own else ""
        said = str(error).strip().partition("\n")[0].replace(f"{self.tree}{os.sep}", "")[:300]
        return {
            "kind": "missing" if isinstance(error, ImportError | OSError) else "failed",
            "words": f"raised {type(error).__name__}{where}" + f": {said}" * bool(said),
        }

    def plain(self, times: list[float], function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Call it as often as the gate says. The seconds of each turn go into `times`."""
        result = function(*args, **kwargs)  # may compile
        with self.loads.paused():
            calls = self._ready(None)
            while calls:
                if calls == "move":
                    before = cpu_seconds()
                    self.padding.shuffle()
                    timed(function, args, kwargs, 1)  # the first use of a page costs more
                    self.not_start += cpu_seconds() - before
                    calls = self.channel.ask(event="moved")
                    continue
                result, seconds = self._timed(function, args, kwargs, calls)
                if not times:  # the untimed call was no part of the start either
                    self.not_start += seconds[0]
                times.append(sum(seconds))
                calls = self.channel.report(seconds)
        return result

    def pedantic(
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
        """The suite has said how often to call the target, and may depend on that."""

        def one_round() -> tuple[Any, list[float]]:
            positional, named = (setup and setup()) or (args, kwargs or {})
            measured = self._timed(target, positional, named, iterations)
            if teardown:
                teardown(*positional, **named)
            return measured

        for _ in range(warmup_rounds):
            one_round()
        result = None
        # Its first round may be the first to run a program, so the watch stays on.
        count = self._ready(rounds)
        while count:
            turn = []
            for _ in range(count):
                result, seconds = one_round()
                turn.append(seconds)
            times += map(sum, turn)
            count = self.channel.report([sum(each) / count for each in zip(*turn, strict=True)])
        for _ in range(rounds - len(times)):
            result = one_round()[0]
        return result

    def _ready(self, rounds: int | None) -> Any:
        return self.channel.ask(event="ready", rounds=rounds, start=cpu_seconds() - self.not_start)

    def _timed(self, function: Any, args: Any, kwargs: Any, calls: int) -> tuple[Any, list[float]]:
        paused = gc.isenabled() and not self.keep_gc
        if paused:
            gc.disable()
        try:
            result, seconds = timed(function, args, kwargs, calls)
        finally:
            if paused:
                gc.enable()
        self.not_start += calls * seconds[0]
        return result, seconds
