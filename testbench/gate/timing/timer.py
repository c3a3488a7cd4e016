"""Runs pairs of processes until each benchmark is decided, or the limit on pairs is reached."""

import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from testbench.base.progress import Progress
from testbench.gate.checks import Check
from testbench.gate.timing import ratio
from testbench.gate.timing.binaries import Audit, audit_binaries
from testbench.gate.timing.pair import Pair, SideRecord
from testbench.gate.timing.process import Fault
from testbench.gate.timing.sides import Side
from testbench.gate.timing.suites import Suite
from testbench.gate.timing.turns import PairTiming
from testbench.sentences import timing as timing_sentences


@dataclass
class Timings:
    """The result of timing one version of a suite on two sides."""

    before: SideRecord
    after: SideRecord
    audit: Audit | None = None
    checks: dict[str, Check] = field(default_factory=dict)
    """A check for each benchmark that was timed."""


@dataclass(frozen=True)
class Timer:
    """Runs one suite on the sides that it is given."""

    suite: Suite
    threshold: float
    timeout: float
    progress: Progress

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
        history: dict[str, list[PairTiming]] = {name: [] for name in latest if name not in untimed}
        undecided = list(history)
        pairs_run = 1
        while True:
            slow_start = any(map(_has_slow_start, records))
            if slow_start:
                pairs_to_fail = ratio.slow_start_pairs_to_fail(len(history))
                max_pairs = ratio.MAX_SLOW_START_PAIRS
            else:
                pairs_to_fail = ratio.MIN_PAIRS_TO_FAIL
                max_pairs = ratio.MAX_PAIRS
            for name in list(undecided):
                if name not in latest:
                    _record_late_fault(timings, name, records)
                    undecided.remove(name)
                    continue
                history[name].append(latest[name])
                if slow_start or pairs_run >= ratio.MIN_PAIRS:
                    timings.checks[name] = self._judge(name, history[name], pairs_to_fail)
                    if timings.checks[name].result != "inconclusive":
                        undecided.remove(name)
            if not undecided or pairs_run >= max_pairs:
                return timings
            latest, records = self._run_pair(sides, pairs_run, undecided)
            pairs_run += 1

    def _run_pair(
        self, sides: Sequence[Side], index: int, wanted: Collection[str] | None
    ) -> tuple[dict[str, PairTiming], list[SideRecord]]:
        label = f"timing against {sides[0].label}, pair {index + 1}"
        done = index / max(index + 1, ratio.MIN_PAIRS_TO_FAIL)

        def announce(name: str) -> None:
            self.progress(f"{label}: {name}", done)

        announce("starting")
        return Pair(sides, self.suite, index, self.timeout, announce).run(wanted)

    def _judge(self, name: str, pairs: list[PairTiming], pairs_to_fail: int) -> Check:
        """Return a benchmark's check, from the pairs that have timed it so far."""
        ratios = [pair.ratio for pair in pairs]
        if len(ratios) < ratio.MIN_PAIRS:
            change = ratio.estimate_from_few_pairs(ratios, pairs[0].standard_error)
        else:
            change = ratio.estimate_ratio(ratios)
        result = change.decide(self.threshold, pairs_to_fail)
        before = statistics.median(pair.seconds[0] for pair in pairs)
        after = before * change.estimate
        interval = change.low, change.high
        message = timing_sentences.timed(result, before, change.estimate, interval, change.pairs)
        return Check("time", name, result, message, before, after, interval, change.pairs)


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
