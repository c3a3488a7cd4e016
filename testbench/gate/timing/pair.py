"""A pair of fresh processes, one a side, that take turns of a few milliseconds on one core.

Whatever slows the machine then slows both alike, and only one of them ever runs at a time.
"""

import math
import os
import statistics
from collections.abc import Collection, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from testbench.base.errors import InputError
from testbench.gate.timing.process import Broken, Process
from testbench.gate.timing.sides import Side

TURN_SECONDS = 0.002
MOST_TURNS = 24
FEWEST_TURNS = 2
BENCHMARK_SECONDS = 0.5
"""A slow benchmark gets fewer turns, so as to take about this long on each side."""


@dataclass(frozen=True)
class Sample:
    seconds: tuple[float, float]
    """For one call, on the old side and the new."""
    ratio: float


@dataclass
class Findings:
    """What one side said of itself."""

    names: list[str] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)


def run_pair(
    sides: Sequence[Side], suite: Path, number: int, wanted: Collection[str] | None = None
) -> tuple[dict[str, Sample], list[Findings]]:
    """With nothing `wanted`, a rehearsal: all that the last side has is run, but not timed."""
    # A rehearsal is mostly compiling, so there each side gets a core of its own.
    cores = [_core(i if wanted is None else number // 2) for i in range(len(sides))]
    findings, samples = {side: Findings() for side in sides}, {}
    with ExitStack() as stack:
        processes = [
            stack.enter_context(closing(Process(side, suite, core, seed=number + 1)))
            for side, core in zip(sides[::-1] if number % 2 else sides, cores, strict=True)
        ]
        for process in processes:
            collected = process.receive("collected")
            if collected["problem"]:
                raise Broken(process.side, collected["problem"])
            findings[process.side].names = collected["names"]
        names = [name for name in findings[sides[-1]].names if wanted is None or name in wanted]
        for process in processes:
            process.send([name for name in names if name in findings[process.side].names])
        for name in names:
            having = [each for each in processes if name in findings[each.side].names]
            turns = _benchmark(having, name, findings, timed=wanted is not None)
            if len(turns) == 2:
                samples[name] = _sample(turns[sides[0]], turns[sides[1]])
        for process in processes:
            findings[process.side].files = _proven(process)
    return samples, list(findings.values())


def _core(number: int) -> int | None:
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    return cores[(os.getpid() + number) % len(cores)] if cores else None


def _benchmark(
    processes: list[Process], name: str, findings: dict[Side, Findings], timed: bool
) -> dict[Side, list[list[float]]]:
    """Each side's turns; or nothing if one of them has a problem, which goes into `findings`."""
    said = {each: each.receive("ready", "finished") for each in processes}
    unused = [each for each in processes if said[each]["event"] != "ready"]
    turns: dict[Side, list[list[float]]] = {each.side: [] for each in processes}

    def turn(process: Process, count: int) -> list[float]:
        if said[process]["event"] != "finished":
            process.send(count)
            said[process] = process.receive("time", "finished")
        return said[process].get("seconds", [1.0, 0.0])

    if timed and not unused:
        rounds = {each: said[each]["rounds"] for each in processes}
        if fixed := [count for count in rounds.values() if count]:
            count = min(*fixed, MOST_TURNS)
            calls = {each: (rounds[each] or count) // count for each in processes}
        else:
            rough = max(sum(turn(each, 1)) for each in processes)
            batch = math.ceil(TURN_SECONDS / 4 / rough)
            if batch > 1:  # one short call is mostly the clock's own cost
                rough = max(sum(turn(each, batch)) for each in processes)
            count = max(FEWEST_TURNS, min(MOST_TURNS, int(BENCHMARK_SECONDS / rough)))
            calls = dict.fromkeys(processes, math.ceil(TURN_SECONDS / rough))
        for _ in range(count):
            for each in processes:
                turns[each.side].append(turn(each, calls[each]))
    for each in processes:
        turn(each, 0)
        problem = said[each]["problem"] or "never used its `benchmark` fixture" * (each in unused)
        if problem:
            findings[each.side].problems[name] = problem
            turns = {}
    for each in processes:
        each.send("go on")
    return turns if timed else {}


def _sample(old: list[list[float]], new: list[list[float]]) -> Sample:
    before, after = _costs(old), _costs(new)
    ratio = statistics.median(math.log(b / a) for a, b in zip(before, after, strict=True))
    return Sample((statistics.median(before), statistics.median(after)), math.exp(ratio))


def _costs(turns: list[list[float]]) -> list[float]:
    """CPU time, plus the waiting that every turn had: that is the code's own, not the machine's."""
    waiting = min(wait for _, wait in turns)
    return [cpu + waiting for cpu, _ in turns]


def _proven(process: Process) -> list[str]:
    proof = process.receive("proof")
    if proof["foreign"]:
        raise InputError(
            f"the benchmarks of {process.side.label} used {proof['foreign'][0]}, which is outside "
            "that side's own copy, so the two sides can't be told apart. Remove the absolute "
            "path, link or cache setting that leads there."
        )
    return proof["own"]
