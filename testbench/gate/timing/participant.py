"""One process's part in one benchmark: the turns that it takes, and what is seen of it in them."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from testbench.gate.timing import cores
from testbench.gate.timing.probe.figures import Figure
from testbench.gate.timing.process import Fault, Message, Process, ProcessLost, reported_fault

POLLED_TURNS = 4
"""A benchmark that starts programs has their state polled during this many of its first turns."""
MIN_ASLEEP_FRACTION = 0.02
"""A program waits of its own accord if it is asleep in more than this fraction of the polls."""
MIN_PROVING_SECONDS = 0.005
"""In a shorter turn, CPU time may exceed the wall clock's just because it is booked late."""


class TurnTime(NamedTuple):
    """The seconds that one call of a turn spent computing, spent waiting, and took in all."""

    cpu: float | None
    """None for the figure of a harness that has only a wall clock."""
    waiting: float
    wall: float
    figures: Mapping[str, Figure] | None = None
    """What a command gave as the times of its own benchmarks."""


@dataclass
class Participant:
    """One process's part in one benchmark."""

    process: Process
    last_message: Message = field(default_factory=Message)
    fault: Fault | None = None
    lost: bool = False
    """Whether the process has died or hung."""
    turns: list[TurnTime] = field(default_factory=list)
    """The turns that count towards the result."""
    figures: Mapping[str, Figure] = field(default_factory=dict)
    """The figures of a command's untimed run."""
    starts_programs: bool = False
    uses_several_cores: bool = False
    heap_shuffles: int = 0
    turns_taken: int = 0
    """The number of all its turns, with those that only served to size the others."""
    polls: list[int] = field(default_factory=list)
    """For each poll during a turn, how many threads were running or waiting for a core."""

    @property
    def ready(self) -> bool:
        """Whether the process is waiting to be given a turn."""
        return self.last_message.get("event") in ("ready", "time", "shuffled")

    def receive(self, event: str) -> None:
        """Wait for this event or for the benchmark's end, and record any fault."""
        try:
            self.last_message = self.process.receive(event, "finished")
        except ProcessLost as error:
            self.last_message = {}
            self.fault = error.fault
            self.lost = True
        self.fault = reported_fault(self.last_message) or self.fault
        if event == "ready":
            self.figures = self._last_figures()

    def _last_figures(self) -> dict[str, Figure]:
        rows = self.last_message.get("figures") or {}
        return {name: Figure(*row) for name, row in rows.items()}

    def take_turn(self, calls: int, *, polled: bool = False) -> TurnTime:
        """Time so many calls, or with 0 end the benchmark. After a fault the time is a dummy."""
        if self.ready:
            self.process.send(calls)
            # A poll takes a core, which a benchmark on all of them would miss.
            if calls and self.starts_programs and not self.uses_several_cores:
                polled |= self.turns_taken < POLLED_TURNS
            polls = self.process.poll_state() if polled else []
            self.receive("time")
            start, end = self.last_message.get("span", (0, 0))
            self.polls += [count for when, count in polls if start < when < end]
            self.starts_programs |= self.last_message.get("started_programs", False)
            self.turns_taken += 1
        cpu, waiting, wall = self.last_message.get("seconds", [1.0, 0.0, 1.0])
        return TurnTime(cpu, waiting, wall, self._last_figures())

    def take_watched_turn(self, calls: int) -> TurnTime:
        """Take a turn on all the cores, and see from it whether the benchmark uses several."""
        self.process.wait_until_idle()
        turn = self.take_turn(calls, polled=True)
        is_long = turn.wall * calls > MIN_PROVING_SECONDS
        if is_long and (turn.cpu or 0) > cores.MIN_PARALLEL_CORES * turn.wall:
            self.uses_several_cores = True
        if cores.shows_several_cores(self.polls, has_parts=bool(self.figures)):
            self.uses_several_cores = True
        return turn

    def shuffle_heap(self) -> None:
        """Have the process change where its next allocations land."""
        if self.ready and not self.starts_programs:  # A program has a new heap each time anyway.
            self.process.send("shuffle")
            self.receive("shuffled")
            self.heap_shuffles += 1

    def estimate_seconds(self, calls: int) -> float:
        """Return roughly what one call costs with its set-up, from a turn that is not kept."""
        turn = self.take_watched_turn(calls)
        waiting = turn.waiting if self.waiting_counts else 0
        seconds = min((turn.cpu or 0) + waiting, turn.wall)
        return seconds + self.last_message.get("setup_seconds", 0)

    @property
    def waiting_counts(self) -> bool:
        """Whether the time that the process spends asleep may be the benchmark's own doing.

        A process also sleeps while its programs queue for a busy core, which polling tells apart.
        """
        if not (self.starts_programs and cores.can_poll_state()):
            return True
        return self.polls.count(0) > max(1, MIN_ASLEEP_FRACTION * len(self.polls))

    @property
    def was_crowded(self) -> bool:
        """Whether a typical turn got clearly fewer cores than it asked for."""
        granted = statistics.median((turn.cpu or 0) / turn.wall for turn in self.turns)
        return granted < cores.MIN_GRANTED_FRACTION * cores.cores_asked(self.polls)

    def turns_of(self, name: str) -> list[TurnTime] | None:
        """Return the turns of one of a command's benchmarks, or None if any lacks its figure."""
        turns = []
        for turn in self.turns:
            wall, cpu, _ = (turn.figures or {}).get(name, Figure())
            if wall is None:
                return None
            turns.append(TurnTime(cpu, max(wall - (cpu or wall), 0), wall))
        return turns
