"""Takes a pair of fresh processes, one for each side, through a suite."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from testbench.base.errors import InputError
from testbench.gate.timing.cores import usable_cores
from testbench.gate.timing.pair_timing import PairTiming, pair_timing
from testbench.gate.timing.participant import Participant
from testbench.gate.timing.probe.figures import Figure
from testbench.gate.timing.process import (
    START_GRACE_SECONDS,
    Fault,
    Process,
    ProcessLost,
    reported_fault,
)
from testbench.gate.timing.sides import Side
from testbench.gate.timing.suites import Suite
from testbench.gate.timing.turns import take_turns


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
    memory_only: Collection[str] = ()
    """The benchmarks that measure memory and no time, which are asv's `peakmem_*`."""
    peaks: dict[str, int] = field(default_factory=dict)
    """The bytes of each benchmark's peak memory, where that was measured."""
    figures: dict[str, Mapping[str, Figure]] = field(default_factory=dict)
    """The benchmarks for which each command gives figures of its own."""
    fixed_time: set[str] = field(default_factory=set)
    """The commands that seem to fit their work to a fixed time."""

    def add(self, name: str, participant: Participant) -> None:
        """Record how a benchmark ended."""
        if participant.fault:
            self.faults[name] = participant.fault
            return
        self.figures[name] = participant.figures
        if (peak := participant.last_message.get("peak_bytes")) is not None:
            self.peaks[name] = peak
        if participant.last_message.get("fixed_time"):
            self.fixed_time.add(name)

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
    timed: bool = True
    """Whether the benchmarks are timed. Memory is measured if they are not, and in a first pair."""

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
            started = [stack.enter_context(closing(self._start(side))) for side in sides]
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

    def _start(self, side: Side) -> Process:
        is_first = self.index == 0
        return Process(
            side,
            self.suite,
            self.index,
            self.timeout,
            measures_memory=len(self.sides) == 2 and (is_first or not self.timed),
            examines_commands=is_first and side is self.sides[-1],
        )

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
            record.memory_only = message["memory_only"]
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
        memory_only = name in self.records[self.sides[-1]].memory_only
        timed = self.timed and len(participants) == 2 and not memory_only
        take_turns(participants, _core(self.index // 2), timed=timed, memory_only=memory_only)
        self.timings.pop(name, None)
        for side, participant in by_side.items():
            self.records[side].add(name, participant)
        if timed and not any(participant.fault for participant in participants):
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


def _core(offset: int) -> list[int]:
    """Return one of the cores that we may use, or none where processes can't be pinned."""
    cores = usable_cores()
    return [cores[(os.getpid() + offset) % len(cores)]] if cores else []
