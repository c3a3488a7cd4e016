"""One benchmark in two processes, which take turns of a few milliseconds on one core.

Whatever slows the machine then slows both alike, and only one of them ever runs at a time.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from testbench.gate.timing.process import Problem, Process, Stopped, can_glance
from testbench.gate.timing.ratio import trimmed_mean

TURN_SECONDS = 0.002
FEWEST_TURNS, MOST_TURNS = 2, 24
BENCHMARK_SECONDS = 0.5
"""A slow benchmark gets fewer turns, so as to take about this long on each side."""
TURNS_FOR_ERROR = 8
"""With fewer, their scatter says too little, and the heap is not shuffled between them."""
WANTED_ERROR, MOST_EXTRA_SECONDS = 0.007, 2
"""Turns are cheaper than starts. So they go on until this error, for up to a quarter of a start."""
WATCHED_TURNS, ASLEEP = 4, 0.02
"""A program waits of its own accord if it is asleep for this fraction of its first turns."""


@dataclass(frozen=True)
class Sample:
    seconds: tuple[float, float]
    """For one call, on the old side and the new."""
    ratio: float
    error: float = math.inf
    """The standard error of the ratio's logarithm, if its turns vary as processes would."""


@dataclass
class Runner:
    """One process's part in one benchmark."""

    process: Process
    said: dict[str, Any] = field(default_factory=dict)
    problem: Problem | None = None
    stopped: bool = False
    turns: list[list[float]] = field(default_factory=list)
    """The seconds of computing and of waiting, for one call."""
    spawns: bool = False
    moves: int = 0
    watched: int = 0
    asleep: list[bool] = field(default_factory=list)

    @property
    def ready(self) -> bool:
        return self.said.get("event") in ("ready", "time", "moved")

    def hear(self, *events: str) -> None:
        try:
            self.said = self.process.receive(*events, "finished")
        except Stopped as error:
            self.said, self.problem, self.stopped = {}, error.problem, True
        if self.said.get("problem"):
            self.problem = Problem(**self.said["problem"])

    def turn(self, calls: int) -> list[float]:
        if self.ready:
            self.process.send(calls)
            watching = calls and self.watched < (WATCHED_TURNS if self.spawns else 1)
            glances = self.process.glances() if watching else []
            self.hear("time")
            start, end = self.said.get("span", (0, 0))
            self.asleep += [asleep for when, asleep in glances if start < when < end]
            self.spawns |= self.said.get("spawned", False)
            self.watched += 1
        return self.said.get("seconds", [1.0, 0.0])

    def move_memory(self) -> None:
        if self.ready and not self.spawns:  # a program has a new heap each time anyway
            self.process.send("move")
            self.hear("moved")
            self.moves += 1

    def rough(self, calls: int) -> float:
        """The seconds of a call, from a turn that is not kept."""
        cpu, waiting = self.turn(calls)
        return cpu + waiting * self.waits

    @property
    def waits(self) -> bool:
        """A process sleeps while its programs run, and also while they queue for a busy core."""
        if not (self.spawns and can_glance()):
            return True
        return sum(self.asleep) > max(1, ASLEEP * len(self.asleep))

    def costs(self, waits: bool) -> list[float]:
        """CPU time, plus the waiting that every turn had: that is the code's, not the machine's."""
        waiting = min(wait for _, wait in self.turns) * waits
        return [cpu + waiting for cpu, _ in self.turns]


def take_turns(runners: Sequence[Runner], core: int | None, timed: bool) -> None:
    """Run the benchmark that each has come to, up to its end or its problem."""
    for each in runners:
        each.hear("ready")
        if not (each.ready or each.problem):
            each.problem = Problem("failed", "never used its `benchmark` fixture")
    if timed and all(each.ready for each in runners):
        for each in runners:
            each.process.move_to(core)
        _time(*runners)
        for each in runners:
            each.process.move_to(each.process.core)
    for each in runners:
        each.turn(0)
    for each in runners:
        if not each.stopped:
            each.process.send("go on")


def _time(old: Runner, new: Runner) -> None:
    runners = old, new
    if any(rounds := [each.said["rounds"] for each in runners]):
        count = min(*filter(None, rounds), MOST_TURNS)
        for _ in range(count):
            for each, fixed in zip(runners, rounds, strict=True):
                each.turns.append(each.turn((fixed or count) // count))
        return
    spare = min(max(each.said["start"] for each in runners) / 4, MOST_EXTRA_SECONDS)
    rough = max(each.rough(1) for each in runners)
    batch = math.ceil(TURN_SECONDS / 4 / rough)
    if batch > 1:  # one short call is mostly the clock's own cost
        rough = max(each.rough(batch) for each in runners)
    calls = math.ceil(TURN_SECONDS / rough)
    count = max(FEWEST_TURNS, min(MOST_TURNS, int(BENCHMARK_SECONDS / rough)))
    for _ in range(1 + int(spare / (count * calls * rough))):
        for _ in range(count):
            for each in runners if count >= TURNS_FOR_ERROR else ():
                each.move_memory()
            for each in runners:
                each.turns.append(each.turn(calls))
        if not WANTED_ERROR < sample_of(old, new).error < math.inf:
            return


def sample_of(old: Runner, new: Runner) -> Sample:
    before, after = (each.costs(old.waits or new.waits) for each in (old, new))
    logs = [math.log(b / a) for a, b in zip(before, after, strict=True)]
    varied = len(logs) >= TURNS_FOR_ERROR and (new.moves or new.spawns)
    centre, error, _ = trimmed_mean(logs) if varied else (statistics.median(logs), math.inf, 0)
    return Sample((statistics.median(before), statistics.median(after)), math.exp(centre), error)
