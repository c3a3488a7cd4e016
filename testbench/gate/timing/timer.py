"""Runs pairs of processes until each benchmark is decided, or the limit on pairs is reached."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from testbench.base.progress import Progress
from testbench.gate.checks import Check
from testbench.gate.timing import peak_memory, ratio
from testbench.gate.timing.binaries import Audit, audit_binaries
from testbench.gate.timing.pair import Pair, SideRecord
from testbench.gate.timing.pair_timing import PairTiming
from testbench.gate.timing.process import Fault
from testbench.gate.timing.sides import Side
from testbench.gate.timing.suites import Suite
from testbench.gate.timing.time_check import judge_time
from testbench.sentences import timing as timing_sentences


@dataclass
class Timings:
    """The result of timing one version of a suite on two sides."""

    before: SideRecord
    after: SideRecord
    audit: Audit | None = None
    checks: dict[str, list[Check]] = field(default_factory=dict)
    """The checks of each benchmark that was measured: its time or its parts', and its memory."""


@dataclass(frozen=True)
class Timer:
    """Runs one suite on the sides that it is given."""

    suite: Suite
    threshold: float
    timeout: float
    progress: Progress
    memory_threshold: float

    def run_untimed(self, side: Side) -> SideRecord:
        """Run each benchmark once on one side, to see which of them work."""

        def announce(name: str) -> None:
            self.progress(f"trying {name}", 0)

        _, (record,) = Pair([side], self.suite, 0, self.timeout, announce).run(None)
        return record

    def list_benchmarks(self, side: Side) -> SideRecord:
        """Collect a side's benchmarks without running any."""
        _, (record,) = Pair([side], self.suite, 0, self.timeout).run(())
        return record

    def time(
        self, sides: Sequence[Side], wanted: Collection[str] | None, untimed: Collection[str] = ()
    ) -> Timings:
        """Time the `wanted` benchmarks on the old side and the new. None means all of the new's.

        Those in `untimed` are run in the first pair only, to see whether they work.
        """
        latest, records = self._run_pair(sides, 0, wanted)
        timings = Timings(records[0], records[1])
        if not any(record.suite_fault for record in records):
            provenances = [record.provenance for record in records]
            timings.audit = audit_binaries(sides, provenances, self.suite)
        timed = {name: timing for name, timing in latest.items() if name not in untimed}
        self._time_until_decided(sides, timings, timed)
        for name in timings.after.places:
            is_wanted = (wanted is None or name in wanted) and name not in untimed
            runs = name in timings.before.places and not any(r.fault_of(name) for r in records)
            if is_wanted and runs and (check := self._compare_memory(sides, timings, name)):
                timings.checks.setdefault(name, []).append(check)
        return timings

    def _time_until_decided(
        self, sides: Sequence[Side], timings: Timings, latest: dict[str, PairTiming]
    ) -> None:
        """Add pairs to the first, whose timings are `latest`, and put the checks in `timings`."""
        records = [timings.before, timings.after]
        histories = {name: _History(name, timing) for name, timing in latest.items()}
        benchmarks = sum(len(history.pairs) for history in histories.values())
        undecided = list(histories)
        pairs_run = 1
        while True:
            slow_start = any(map(_has_slow_start, records))
            if slow_start:
                pairs_to_fail = ratio.slow_start_pairs_to_fail(benchmarks)
                max_pairs = ratio.MAX_SLOW_START_PAIRS
            else:
                pairs_to_fail = ratio.MIN_PAIRS_TO_FAIL
                max_pairs = ratio.MAX_PAIRS
            for name in list(undecided):
                if name not in latest:
                    _record_late_fault(timings, name, records)
                    undecided.remove(name)
                    continue
                history = histories[name]
                history.add(latest[name])
                if slow_start or pairs_run >= ratio.MIN_PAIRS:
                    if history.decide(self.threshold, pairs_to_fail):
                        undecided.remove(name)
                    timings.checks[name] = _time_checks(history, timings)
            if not undecided or pairs_run >= max_pairs:
                return
            latest, records = self._run_pair(sides, pairs_run, undecided)
            pairs_run += 1

    def _compare_memory(self, sides: Sequence[Side], timings: Timings, name: str) -> Check | None:
        """Return the check on a benchmark's peak memory, or None if the system can't measure it.

        Other benchmarks leave their traces in a process, so a rise is confirmed without them.
        asv's `peakmem_*` are the peak of a whole process, and are always measured in that way.
        """
        memory_only = name in timings.after.memory_only
        title = name if memory_only else f"{name}: peak memory"
        if not (name in timings.before.peaks and name in timings.after.peaks):
            message = timing_sentences.memory_not_measured()
            return Check("memory", title, "inconclusive", message) if memory_only else None
        first = timings.before.peaks[name], timings.after.peaks[name]
        check = peak_memory.judge_peaks(title, [first], self.memory_threshold)
        peaks: list[peak_memory.Peaks] = []
        while len(peaks) < peak_memory.PAIRS_TO_FAIL:
            if check.result != "inconclusive" and (peaks or not memory_only):
                break
            self.progress(f"measuring the memory of {name}", 1)
            pair = Pair(sides, self.suite, len(peaks) + 1, self.timeout, timed=False)
            _, (old, new) = pair.run([name])
            if not (name in old.peaks and name in new.peaks):
                return Check("memory", title, "inconclusive", timing_sentences.not_run_alone())
            peaks.append((old.peaks[name], new.peaks[name]))
            check = peak_memory.judge_peaks(title, peaks, self.memory_threshold)
        return check

    def _run_pair(
        self, sides: Sequence[Side], index: int, wanted: Collection[str] | None
    ) -> tuple[dict[str, PairTiming], list[SideRecord]]:
        label = f"timing against {sides[0].label}, pair {index + 1}"
        done = index / max(index + 1, ratio.MIN_PAIRS_TO_FAIL)

        def announce(name: str) -> None:
            self.progress(f"{label}: {name}", done)

        announce("starting")
        return Pair(sides, self.suite, index, self.timeout, announce).run(wanted)


def part_name(command: str, part: str) -> str:
    """Return the name of the check on one of a command's own benchmarks."""
    return f"{command}: {part}"


class _History:
    """The pairs that have timed a benchmark, or each part of it, and the checks so far."""

    def __init__(self, name: str, first: PairTiming) -> None:
        self.name = name
        self.has_parts = bool(first.parts)
        self.pairs: dict[str, list[PairTiming]] = {title: [] for title in self._by_title(first)}
        self.checks: dict[str, Check] = {}

    def _by_title(self, timing: PairTiming) -> dict[str, PairTiming]:
        if not self.has_parts:
            return {self.name: timing}
        return {part_name(self.name, part): each for part, each in timing.parts.items()}

    def add(self, timing: PairTiming) -> None:
        for title, each in self._by_title(timing).items():
            if title in self.pairs:
                self.pairs[title].append(each)

    def decide(self, threshold: float, pairs_to_fail: int) -> bool:
        """Judge what is still undecided, and return whether all is now decided."""
        for title, pairs in self.pairs.items():
            if title not in self.checks or self.checks[title].result == "inconclusive":
                self.checks[title] = judge_time(title, pairs, threshold, pairs_to_fail)
        return all(check.result != "inconclusive" for check in self.checks.values())


def _time_checks(history: _History, timings: Timings) -> list[Check]:
    """Return a benchmark's checks. The whole time of a harness proves no pass."""
    name, checks = history.name, list(history.checks.values())
    gives_figures = timings.before.figures.get(name) or timings.after.figures.get(name)
    if history.has_parts or not (gives_figures or name in timings.after.fixed_time):
        return checks
    message = timing_sentences.fixed_time()
    return [
        check if check.result == "fail" else replace(check, result="inconclusive", message=message)
        for check in checks
    ]


def _has_slow_start(record: SideRecord) -> bool:
    return record.provenance.compiled or record.provenance.start_seconds > ratio.SLOW_START_SECONDS


def _record_late_fault(timings: Timings, name: str, records: Sequence[SideRecord]) -> None:
    """Replace with its fault the check of a benchmark that ran at first, and now does not."""
    timings.checks.pop(name, None)
    old_fault, new_fault = (record.fault_of(name) for record in records)
    if old_fault:
        timings.before.faults[name] = old_fault
    if new_fault or not old_fault:
        timings.after.faults[name] = new_fault or Fault("failed", timing_sentences.unstable_name())
