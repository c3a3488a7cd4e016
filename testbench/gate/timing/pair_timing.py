"""Reduces the turns that a pair of processes took to one ratio of times."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from testbench.gate.timing import cores
from testbench.gate.timing.participant import Participant, TurnTime
from testbench.gate.timing.ratio import trimmed_mean

MIN_TURNS_FOR_ERROR = 8
"""With fewer turns their scatter says too little, and the heap is not shuffled between them."""


@dataclass(frozen=True)
class PairTiming:
    """What one pair of processes measured of one benchmark."""

    seconds: tuple[float, float]
    """The time of one call, on the old side and on the new."""
    ratio: float
    """The new side's time over the old side's."""
    standard_error: float | None = None
    """That of the ratio's logarithm, or None unless the turns vary as processes would."""
    cores_asked: tuple[float, float] | None = None
    """The cores that each side could keep busy, if they were timed by the wall clock on all."""
    crowded: bool = False
    """Whether the times are the wall clock's, and other work took the cores that they needed."""
    parts: Mapping[str, "PairTiming"] = field(default_factory=dict)
    """The timings of the benchmarks for which a command gives figures of its own."""


def pair_timing(old: Participant, new: Participant) -> PairTiming:
    """Return the timing of a benchmark as a whole, with those of any parts."""
    whole = _compare(old, new, old.turns, new.turns)
    parts = {}
    for name in new.figures:
        before, after = old.turns_of(name), new.turns_of(name)
        if before and after:
            parts[name] = _compare(old, new, before, after)
    return replace(whole, parts=parts)


def _compare(
    old: Participant, new: Participant, before: Sequence[TurnTime], after: Sequence[TurnTime]
) -> PairTiming:
    """Compare turns by CPU time, unless they used several cores or have only a wall clock."""
    varies = bool(new.heap_shuffles or new.starts_programs)
    crowded = old.was_crowded or new.was_crowded
    old_walls, new_walls = ([turn.wall for turn in turns] for turns in (before, after))
    if old.uses_several_cores or new.uses_several_cores:
        asked = cores.cores_while_awake(old.polls), cores.cores_while_awake(new.polls)
        return replace(_average(old_walls, new_walls, varies), cores_asked=asked, crowded=crowded)
    if any(turn.cpu is None for turn in (*before, *after)):
        # On one core, other work can only add to the wall clock's time.
        return replace(_average([min(old_walls)], [min(new_walls)], varies), crowded=crowded)
    with_waiting = old.waiting_counts or new.waiting_counts
    return _average(_cpu_seconds(before, with_waiting), _cpu_seconds(after, with_waiting), varies)


def _cpu_seconds(turns: Sequence[TurnTime], with_waiting: bool) -> list[float]:
    """Return each turn's CPU time, if asked with the least waiting of any turn.

    Waiting that every turn had is the code's, and not the machine's.
    """
    waiting = min(turn.waiting for turn in turns) if with_waiting else 0.0
    return [(turn.cpu or 0) + waiting for turn in turns]


def _average(before: Sequence[float], after: Sequence[float], varies: bool) -> PairTiming:
    """Return the average, on a log scale, of the ratios of neighbouring turns."""
    log_ratios = [math.log(new / old) for old, new in zip(before, after, strict=True)]
    seconds = statistics.median(before), statistics.median(after)
    if len(log_ratios) >= MIN_TURNS_FOR_ERROR and varies:
        centre, standard_error, _ = trimmed_mean(log_ratios)
        return PairTiming(seconds, math.exp(centre), standard_error)
    return PairTiming(seconds, math.exp(statistics.median(log_ratios)))
