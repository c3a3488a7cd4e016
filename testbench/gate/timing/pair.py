"""Takes a pair of fresh processes, one for each side, through a suite."""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from testbench.base.errors import InputError
from testbench.gate.timing.process import (
    START_GRACE_SECONDS,
    Fault,
    Process,
    ProcessLost,
    reported_fault,
)
from testbench.gate.timing.sides import Side
from testbench.gate.timing.suites import Suite
from testbench.gate.timing.turns import PairTiming, Participant, pair_timing, take_turns


@dataclass(frozen=True)
class Provenance:
    """The code that a process ran, as its probe reports at the end."""

    own_modules: Sequence[str] = ()
    """The Python modules from its side's copy."""
    foreign_files: Sequence[str] = ()
    """The project's modules and compiled caches from anywhere else."""
    binaries: Sequence[str] = ()
    """The programs and shared libraries that it, or a process under it, was seen to use."""
    starts_programs: bool = False
    sees_into_programs: bool = False
    """Whether `binaries` includes what those programs went on to load or start."""
    start_seconds: float = 0
    """The CPU time of importing, setting up and compiling."""
    compiled: bool = False
    """Whether numba compiled any of the project's functions."""


@dataclass
class SideRecord:
    """What one side's process reported about its suite."""

    places: dict[str, str] = field(default_factory=dict)
    """The file and line of each benchmark, by name."""
    faults: dict[str, Fault] = field(default_factory=dict)
    """Why a benchmark could not be timed, by name."""
    suite_fault: Fault | None = None
    """Why the suite can't be run at all."""
    provenance: Provenance = Provenance()

    def fault_of(self, name: str) -> Fault | None:
        """Return a benchmark's own fault, or else the suite's."""
        return self.faults.get(name) or self.suite_fault


@dataclass
class Pair:
    """A process for each of `sides`, which run the benchmarks that the last side has.

    With only one side, nothing is timed.
    """

    sides: Sequence[Side]
    suite: Suite
    index: int
    """How many pairs came before it. The order of starting and the core change with this."""
    timeout: float
    announce: Callable[[str], None] = lambda name: None
    """This is called with each benchmark's name before it runs."""

    def run(self, wanted: Collection[str] | None) -> tuple[dict[str, PairTiming], list[SideRecord]]:
        """Run the `wanted` benchmarks, or all. Return their timings and each side's record."""
        self.records = {side: SideRecord() for side in self.sides}
        self.timings: dict[str, PairTiming] = {}
        self.fatal_benchmarks: set[str] = set()
        while not self._attempt(wanted):
            pass
        return self.timings, list(self.records.values())

    def _attempt(self, wanted: Collection[str] | None) -> bool:
        """Start the processes and run the benchmarks. Return False if one of them ended a process.

        That process can't report its provenance, so the other benchmarks have to be run again.
        """
        sides = [side for side in self.sides if self.suite.target_on(side)]
        if self.index % 2:
            sides.reverse()
        with ExitStack() as stack:
            # Until their turns, which is mostly importing and compiling, each has its own core.
            started = [
                stack.enter_context(
                    closing(Process(side, self.suite, _core(i), self.index, self.timeout))
                )
                for i, side in enumerate(sides)
            ]
            processes = [process for process in started if self._collect(process)]
            names = [
                name
                for name in self.records[self.sides[-1]].places
                if name not in self.fatal_benchmarks and (wanted is None or name in wanted)
            ]
            # Those not yet timed go first, since any other fatal benchmark is among them.
            names.sort(key=lambda name: name in self.timings)
            for process in processes:
                process.send([name for name in names if name in self.records[process.side].places])
            if not all(self._run_benchmark(name, processes) for name in names):
                return False
            for process in processes:
                self._check_provenance(process)
        return True

    def _collect(self, process: Process) -> bool:
        """Receive a process's list of benchmarks, and return whether its suite can be run."""
        record = self.records[process.side]
        try:
            message = process.receive("collected", grace=START_GRACE_SECONDS)
        except ProcessLost as error:
            record.suite_fault = error.fault
        else:
            record.suite_fault = reported_fault(message)
            record.places = {} if record.suite_fault else message["places"]
        return not record.suite_fault

    def _run_benchmark(self, name: str, processes: list[Process]) -> bool:
        """Run a benchmark in the processes that have it, and return whether they all survived."""
        self.announce(name)
        by_side = {
            process.side: Participant(process)
            for process in processes
            if name in self.records[process.side].places
        }
        participants = list(by_side.values())
        on_both_sides = len(participants) == 2
        take_turns(participants, _core(self.index // 2), timed=on_both_sides)
        self.timings.pop(name, None)
        for side, participant in by_side.items():
            if participant.fault:
                self.records[side].faults[name] = participant.fault
        if on_both_sides and not any(participant.fault for participant in participants):
            self.timings[name] = pair_timing(*(by_side[side] for side in self.sides))
        if any(participant.lost for participant in participants):
            self.fatal_benchmarks.add(name)
        return name not in self.fatal_benchmarks

    def _check_provenance(self, process: Process) -> None:
        """Receive a process's provenance, and refuse any code from outside its side."""
        record = self.records[process.side]
        try:
            message = process.receive("provenance", grace=START_GRACE_SECONDS)
        except ProcessLost as error:
            record.suite_fault = error.fault
            self.timings = {}
            return
        record.provenance = Provenance(**message["provenance"])
        if foreign := record.provenance.foreign_files:
            raise InputError(
                f"the benchmarks of {process.side.label} used {foreign[0]}, which is outside that "
                "side's own copy, so the two sides can't be told apart. Remove the absolute path, "
                "link or cache setting that leads there."
            )


def _core(offset: int) -> int | None:
    """Return one of the cores that we may use, or None where processes can't be pinned."""
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    return cores[(os.getpid() + offset) % len(cores)] if cores else None
