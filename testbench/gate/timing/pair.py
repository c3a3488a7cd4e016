"""A pair of fresh processes, one a side, taken through a suite."""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from testbench.base.errors import InputError
from testbench.gate.timing.process import START_SECONDS, Problem, Process, Stopped
from testbench.gate.timing.sides import Side
from testbench.gate.timing.suites import Suite
from testbench.gate.timing.turns import Runner, Sample, sample_of, take_turns


@dataclass(frozen=True)
class Proof:
    """What a process ran, by its own account at its end."""

    own: Sequence[str] = ()
    """Python modules from its side's copy."""
    foreign: Sequence[str] = ()
    """The project's modules and compiled caches from anywhere else."""
    binaries: Sequence[str] = ()
    starts_programs: bool = False
    sees_into_programs: bool = False
    start: float = 0
    """The CPU seconds of importing, setting up and compiling."""
    compiles: bool = False


@dataclass
class Findings:
    """What one side said of itself."""

    places: dict[str, str] = field(default_factory=dict)
    """Its benchmarks, with the file and line of each."""
    problems: dict[str, Problem] = field(default_factory=dict)
    broken: Problem | None = None
    """Why the suite as a whole can't be run."""
    proof: Proof = Proof()


@dataclass
class Pair:
    """The last of the `sides` leads: only what it has is run. With one side, nothing is timed."""

    sides: Sequence[Side]
    suite: Suite
    number: int
    timeout: float
    announce: Callable[[str], None] = lambda name: None

    def run(self, wanted: Collection[str] | None) -> tuple[dict[str, Sample], list[Findings]]:
        self.findings = {side: Findings() for side in self.sides}
        self.samples: dict[str, Sample] = {}
        self.stoppers: set[str] = set()
        while not self._attempt(wanted):
            pass
        return self.samples, list(self.findings.values())

    def _attempt(self, wanted: Collection[str] | None) -> bool:
        """False if a benchmark ended a process. Nothing is proven then, so the rest run again."""
        sides = [side for side in self.sides if self.suite.on(side)]
        with ExitStack() as stack:
            # Until their turns, which is mostly importing and compiling, each has its own core.
            processes = [
                stack.enter_context(
                    closing(Process(side, self.suite, _core(i), self.number, self.timeout))
                )
                for i, side in enumerate(sides[::-1] if self.number % 2 else sides)
            ]
            processes = list(filter(self._collect, processes))
            names = [
                name
                for name in self.findings[self.sides[-1]].places
                if name not in self.stoppers and (wanted is None or name in wanted)
            ]
            names.sort(key=self.samples.__contains__)  # any other stopper is among the untried
            for each in processes:
                each.send([name for name in names if name in self.findings[each.side].places])
            if not all(self._benchmark(name, processes) for name in names):
                return False
            for each in processes:
                self._prove(each)
        return True

    def _collect(self, process: Process) -> bool:
        found = self.findings[process.side]
        try:
            said = process.receive("collected", grace=START_SECONDS)
        except Stopped as error:
            found.broken = error.problem
        else:
            found.broken = said["problem"] and Problem(**said["problem"])
            found.places = {} if found.broken else said["places"]
        return not found.broken

    def _benchmark(self, name: str, processes: list[Process]) -> bool:
        self.announce(name)
        runners = {x.side: Runner(x) for x in processes if name in self.findings[x.side].places}
        take_turns(list(runners.values()), _core(self.number // 2), timed=len(runners) == 2)
        self.samples.pop(name, None)
        for side, each in runners.items():
            if each.problem:
                self.findings[side].problems[name] = each.problem
        if len(runners) == 2 and not any(each.problem for each in runners.values()):
            self.samples[name] = sample_of(*(runners[side] for side in self.sides))
        if any(each.stopped for each in runners.values()):
            self.stoppers.add(name)
        return name not in self.stoppers

    def _prove(self, process: Process) -> None:
        found = self.findings[process.side]
        try:
            said = process.receive("proof", grace=START_SECONDS)
        except Stopped as error:
            found.broken, self.samples = error.problem, {}
            return
        found.proof = Proof(**{key: value for key, value in said.items() if key != "event"})
        if found.proof.foreign:
            raise InputError(
                f"the benchmarks of {process.side.label} used {found.proof.foreign[0]}, which is "
                "outside that side's own copy, so the two sides can't be told apart. Remove the "
                "absolute path, link or cache setting that leads there."
            )


def _core(number: int) -> int | None:
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    return cores[(os.getpid() + number) % len(cores)] if cores else None
