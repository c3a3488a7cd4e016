"""Times one benchmark in two processes, which take turns of a few milliseconds on one core.

Whatever slows the machine then slows both alike, and only one of them ever runs at a time.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from testbench.gate.timing.process import (
    Fault,
    Message,
    Process,
    ProcessLost,
    can_poll_state,
    reported_fault,
)
from testbench.gate.timing.ratio import trimmed_mean
from testbench.sentences import timing as timing_sentences

TURN_SECONDS = 0.002
"""A turn has enough calls to last about this long."""
MIN_TURNS = 2
"""Even the slowest benchmark gets this many turns."""
MAX_TURNS = 24
"""A batch has at most this many turns on each side."""
BATCH_SECONDS = 0.5
"""A slow benchmark gets fewer turns, so that a batch takes about this long on each side."""
MIN_TURNS_FOR_ERROR = 8
"""With fewer turns their scatter says too little, and the heap is not shuffled between them."""
TARGET_STANDARD_ERROR = 0.007
"""Turns cost less than starts, so batches are added until log(ratio) has this standard error."""
MAX_EXTRA_START_FRACTION = 0.25
"""Those further batches may take this fraction of the time that a process took to start."""
MAX_EXTRA_SECONDS = 2
"""Nor may they take longer than this, however slow the start."""
POLLED_TURNS = 4
"""A benchmark that starts programs has their state polled during this many of its first turns."""
MIN_ASLEEP_FRACTION = 0.02
"""A program waits of its own accord if it is asleep in more than this fraction of the polls."""


@dataclass(frozen=True)
class PairTiming:
    """What one pair of processes measured of one benchmark."""

    seconds: tuple[float, float]
    """The time of one call, on the old side and on the new."""
    ratio: float
    """The new side's time over the old side's."""
    standard_error: float | None = None
    """That of the ratio's logarithm, or None unless the turns vary as processes would."""


class TurnTime(NamedTuple):
    """The seconds that one call of a turn spent computing, and those that it spent waiting."""

    cpu: float
    waiting: float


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
    starts_programs: bool = False
    heap_shuffles: int = 0
    turns_taken: int = 0
    """The number of all its turns, with those that only served to size the others."""
    asleep_polls: list[bool] = field(default_factory=list)
    """For each poll during a turn, whether the process and all its children were asleep."""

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

    def take_turn(self, calls: int) -> TurnTime:
        """Time so many calls, or with 0 end the benchmark. After a fault the time is a dummy."""
        if self.ready:
            self.process.send(calls)
            should_poll = calls and self.turns_taken < (POLLED_TURNS if self.starts_programs else 1)
            polls = self.process.poll_state() if should_poll else []
            self.receive("time")
            start, end = self.last_message.get("span", (0, 0))
            self.asleep_polls += [asleep for when, asleep in polls if start < when < end]
            self.starts_programs |= self.last_message.get("started_programs", False)
            self.turns_taken += 1
        return TurnTime(*self.last_message.get("seconds", [1.0, 0.0]))

    def shuffle_heap(self) -> None:
        """Have the process change where its next allocations land."""
        if self.ready and not self.starts_programs:  # A program has a new heap each time anyway.
            self.process.send("shuffle")
            self.receive("shuffled")
            self.heap_shuffles += 1

    def estimate_seconds(self, calls: int) -> float:
        """Return the rough time of one call, from a turn that is not kept."""
        turn = self.take_turn(calls)
        return turn.cpu + turn.waiting if self.waiting_counts else turn.cpu

    @property
    def waiting_counts(self) -> bool:
        """Whether the time that the process spends asleep may be the benchmark's own doing.

        A process also sleeps while its programs queue for a busy core, which polling tells apart.
        """
        if not (self.starts_programs and can_poll_state()):
            return True
        return sum(self.asleep_polls) > max(1, MIN_ASLEEP_FRACTION * len(self.asleep_polls))

    def seconds_per_call(self, with_waiting: bool) -> list[float]:
        """Return each turn's CPU time, if asked with the least waiting of any turn.

        Waiting that every turn had is the code's, and not the machine's.
        """
        waiting = min(turn.waiting for turn in self.turns) if with_waiting else 0.0
        return [turn.cpu + waiting for turn in self.turns]


def take_turns(participants: Sequence[Participant], core: int | None, timed: bool) -> None:
    """Run the benchmark that each process has come to, up to its end or its fault."""
    for participant in participants:
        participant.receive("ready")
        if not (participant.ready or participant.fault):
            participant.fault = Fault("failed", timing_sentences.fixture_unused())
    if timed and all(participant.ready for participant in participants):
        for participant in participants:
            participant.process.pin_to(core)
        if any(participant.last_message["rounds"] for participant in participants):
            _time_fixed_rounds(participants)
        else:
            _time_batches(*participants)
        for participant in participants:
            participant.process.pin_to(participant.process.core)
    for participant in participants:
        participant.take_turn(0)
    for participant in participants:
        if not participant.lost:
            participant.process.send("go on")


def _time_fixed_rounds(participants: Sequence[Participant]) -> None:
    """Share out among turns the rounds of a benchmark that fixes their number."""
    all_rounds = [participant.last_message["rounds"] for participant in participants]
    turns = min(*filter(None, all_rounds), MAX_TURNS)
    for _ in range(turns):
        for participant, rounds in zip(participants, all_rounds, strict=True):
            participant.turns.append(participant.take_turn((rounds or turns) // turns))


def _time_batches(old: Participant, new: Participant) -> None:
    """Size a turn, and run batches of turns until the ratio is precise or the time is used up."""
    both = old, new
    start_seconds = max(participant.last_message["start_seconds"] for participant in both)
    extra_seconds = min(start_seconds * MAX_EXTRA_START_FRACTION, MAX_EXTRA_SECONDS)
    call_seconds = max(participant.estimate_seconds(1) for participant in both)
    sizing_calls = math.ceil(TURN_SECONDS / 4 / call_seconds)
    if sizing_calls > 1:  # The time of one short call is mostly the clock's own cost.
        call_seconds = max(participant.estimate_seconds(sizing_calls) for participant in both)
    calls = math.ceil(TURN_SECONDS / call_seconds)
    turns = max(MIN_TURNS, min(MAX_TURNS, int(BATCH_SECONDS / call_seconds)))
    max_batches = 1 + int(extra_seconds / (turns * calls * call_seconds))
    for _ in range(max_batches):
        for _ in range(turns):
            if turns >= MIN_TURNS_FOR_ERROR:
                for participant in both:
                    participant.shuffle_heap()
            for participant in both:
                participant.turns.append(participant.take_turn(calls))
        standard_error = pair_timing(old, new).standard_error
        if standard_error is None or standard_error <= TARGET_STANDARD_ERROR:
            return


def pair_timing(old: Participant, new: Participant) -> PairTiming:
    """Return the average, on a log scale, of the ratios of neighbouring turns."""
    with_waiting = old.waiting_counts or new.waiting_counts
    before = old.seconds_per_call(with_waiting)
    after = new.seconds_per_call(with_waiting)
    log_ratios = [
        math.log(new_seconds / old_seconds)
        for old_seconds, new_seconds in zip(before, after, strict=True)
    ]
    seconds = statistics.median(before), statistics.median(after)
    if len(log_ratios) >= MIN_TURNS_FOR_ERROR and (new.heap_shuffles or new.starts_programs):
        centre, standard_error, _ = trimmed_mean(log_ratios)
        return PairTiming(seconds, math.exp(centre), standard_error)
    return PairTiming(seconds, math.exp(statistics.median(log_ratios)))
