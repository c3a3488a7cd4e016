"""Times one benchmark in two processes, which take turns of a few milliseconds.

Whatever slows the machine then slows both alike, and only one of them ever runs at a time. They
share one core, unless either is seen to use several.
"""

import math
from collections.abc import Sequence

from testbench.gate.timing.cores import usable_cores
from testbench.gate.timing.pair_timing import MIN_TURNS_FOR_ERROR, pair_timing
from testbench.gate.timing.participant import Participant
from testbench.gate.timing.process import Fault
from testbench.sentences import timing as timing_sentences

TURN_SECONDS = 0.002
"""A turn has enough calls to last about this long."""
PARALLEL_TURN_SECONDS = 0.015
"""A turn on all the cores lasts this long, so that threads have time to spread, and to be seen."""
MIN_TURNS = 2
"""Even the slowest benchmark gets this many turns."""
MAX_TURNS = 24
"""A batch has at most this many turns on each side."""
BATCH_SECONDS = 0.5
"""A slow benchmark gets fewer turns, so that a batch takes about this long on each side."""
TARGET_STANDARD_ERROR = 0.007
"""Turns cost less than starts, so batches are added until log(ratio) has this standard error."""
MAX_EXTRA_START_FRACTION = 0.25
"""Those further batches may take this fraction of the time that a process took to start."""
MAX_EXTRA_SECONDS = 2
"""Nor may they take longer than this, however slow the start."""


def take_turns(
    participants: Sequence[Participant], core: Sequence[int], *, timed: bool, memory_only: bool
) -> None:
    """Run the benchmark that each process has come to, up to its end or its fault.

    `core` holds the one core to share, or is empty where processes can't be pinned.
    """
    for participant in participants:
        participant.receive("ready")
        if not (participant.ready or participant.fault or memory_only):
            participant.fault = Fault("failed", timing_sentences.fixture_unused())
    if timed and all(participant.ready for participant in participants):
        if any(participant.last_message["rounds"] for participant in participants):
            _time_fixed_rounds(participants, core)
        else:
            _time_batches(participants, core)
        for participant in participants:
            participant.process.pin_to(usable_cores())
    for participant in participants:
        participant.take_turn(0)
    for participant in participants:
        if not participant.lost:
            participant.process.send("go on")


def _is_parallel(participants: Sequence[Participant]) -> bool:
    return any(participant.uses_several_cores for participant in participants)


def _pin_unless_parallel(participants: Sequence[Participant], core: Sequence[int]) -> None:
    if not _is_parallel(participants):
        for participant in participants:
            participant.process.pin_to(core)


def _keep_turn(participant: Participant, calls: int, participants: Sequence[Participant]) -> None:
    """Take a turn that counts, once no thread of an earlier turn is in its way."""
    if _is_parallel(participants):
        for other in participants:
            other.process.wait_until_idle()
    participant.turns.append(participant.take_turn(calls))


def _time_fixed_rounds(participants: Sequence[Participant], core: Sequence[int]) -> None:
    """Share out among turns the rounds of a benchmark that fixes their number."""
    all_rounds = [participant.last_message["rounds"] for participant in participants]
    turns = min(*filter(None, all_rounds), MAX_TURNS)
    calls = [(rounds or turns) // turns for rounds in all_rounds]
    for participant, count in zip(participants, calls, strict=True):
        participant.turns.append(participant.take_watched_turn(count))
    _pin_unless_parallel(participants, core)
    for _ in range(turns - 1):
        for participant, count in zip(participants, calls, strict=True):
            _keep_turn(participant, count, participants)


def _time_batches(both: Sequence[Participant], core: Sequence[int]) -> None:
    """Size a turn, and run batches of turns until the ratio is precise or the time is used up."""
    start_seconds = max(participant.last_message["start_seconds"] for participant in both)
    extra_seconds = min(start_seconds * MAX_EXTRA_START_FRACTION, MAX_EXTRA_SECONDS)
    call_seconds = max(participant.estimate_seconds(1) for participant in both)
    # The time of one short call is mostly the clock's own cost, and shows no threads.
    for seconds in (TURN_SECONDS / 4, PARALLEL_TURN_SECONDS):
        sizing_calls = math.ceil(seconds / call_seconds)
        if sizing_calls > 1:
            call_seconds = max(participant.estimate_seconds(sizing_calls) for participant in both)
    _pin_unless_parallel(both, core)
    turn_seconds = PARALLEL_TURN_SECONDS if _is_parallel(both) else TURN_SECONDS
    calls = math.ceil(turn_seconds / call_seconds)
    turns = max(MIN_TURNS, min(MAX_TURNS, int(BATCH_SECONDS / (calls * call_seconds))))
    max_batches = 1 + int(extra_seconds / (turns * calls * call_seconds))
    for _ in range(max_batches):
        for _ in range(turns):
            if turns >= MIN_TURNS_FOR_ERROR:
                for participant in both:
                    participant.shuffle_heap()
            for participant in both:
                _keep_turn(participant, calls, both)
        standard_error = pair_timing(*both).standard_error
        if standard_error is None or standard_error <= TARGET_STANDARD_ERROR:
            return
