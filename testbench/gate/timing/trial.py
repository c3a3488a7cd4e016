"""Pairs are run until each benchmark is decided, or too many have been."""

import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from testbench.base.progress import Progress
from testbench.gate.checks import Check
from testbench.gate.timing import ratio
from testbench.gate.timing.binaries import Audit, audit
from testbench.gate.timing.pair import Findings, Pair
from testbench.gate.timing.process import Problem
from testbench.gate.timing.sides import Side
from testbench.gate.timing.suites import Suite
from testbench.gate.timing.turns import Sample

UNSTEADY = Problem("failed", "has a name that changes from run to run. Give it a fixed id")
_OPENING = {"fail": "Slower: ", "improved": "Faster: ", "inconclusive": "Too close to call: "}


@dataclass
class Trial:
    before: Findings
    after: Findings
    audit: Audit | None = None
    checks: dict[str, Check] = field(default_factory=dict)
    """For the benchmarks that were timed."""


@dataclass(frozen=True)
class Timer:
    suite: Suite
    threshold: float
    timeout: float
    progress: Progress

    def alone(self, side: Side) -> Findings:
        """Run each benchmark once, untimed."""

        def announce(name: str) -> None:
            self.progress(f"trying {name}", 0)

        return Pair([side], self.suite, 0, self.timeout, announce).run(None)[1][0]

    def listed(self, side: Side) -> Findings:
        return Pair([side], self.suite, 0, self.timeout).run(())[1][0]

    def trial(
        self, sides: Sequence[Side], wanted: Collection[str] | None, untimed: Collection[str] = ()
    ) -> Trial:
        """`untimed` are only tried. None stands for all that the new side has."""
        found, findings = self._pair(sides, 0, wanted)
        trial = Trial(findings[0], findings[1])
        if not any(each.broken for each in findings):
            trial.audit = audit(sides, [each.proof for each in findings], self.suite)
        samples: dict[str, list[Sample]] = {name: [] for name in found if name not in untimed}
        undecided, number = list(samples), 0
        while True:
            number += 1
            dear = any(x.proof.compiles or x.proof.start > ratio.DEAR_SECONDS for x in findings)
            for name in list(undecided):
                if name not in found:
                    _note_trouble(trial, name, findings)
                    undecided.remove(name)
                    continue
                samples[name].append(found[name])
                if dear or number >= ratio.FEWEST_PAIRS:
                    needed = ratio.dear_pairs_to_fail(len(samples)) if dear else ratio.PAIRS_TO_FAIL
                    trial.checks[name] = self._judged(name, samples[name], needed)
                    if trial.checks[name].result != "inconclusive":
                        undecided.remove(name)
            if not undecided or number >= (ratio.MOST_DEAR_PAIRS if dear else ratio.MOST_PAIRS):
                return trial
            found, findings = self._pair(sides, number, undecided)

    def _pair(
        self, sides: Sequence[Side], number: int, wanted: Collection[str] | None
    ) -> tuple[dict[str, Sample], list[Findings]]:
        label = f"timing against {sides[0].label}, pair {number + 1}"
        done = number / max(number + 1, ratio.PAIRS_TO_FAIL)

        def announce(name: str) -> None:
            self.progress(f"{label}: {name}", done)

        announce("starting")
        return Pair(sides, self.suite, number, self.timeout, announce).run(wanted)

    def _judged(self, name: str, samples: list[Sample], pairs_to_fail: int) -> Check:
        ratios = [sample.ratio for sample in samples]
        if len(ratios) < ratio.FEWEST_PAIRS:
            found = ratio.early_ratio(ratios, max(sample.error for sample in samples))
        else:
            found = ratio.estimate_ratio(ratios)
        result = found.decision(self.threshold, pairs_to_fail)
        before = statistics.median(sample.seconds[0] for sample in samples)
        after = before * found.estimate
        message = (
            f"{_OPENING.get(result, '')}{_duration(before)} to {_duration(after)}, "
            f"{found.estimate - 1:+.1%} ({found.low - 1:+.1%} to {found.high - 1:+.1%}, "
            f"{found.pairs} pair{'s' * (found.pairs > 1)})."
        )
        interval = found.low, found.high
        return Check("time", name, result, message, before, after, interval, found.pairs)


def _note_trouble(trial: Trial, name: str, findings: Sequence[Findings]) -> None:
    """For a benchmark that ran at first, and now does not."""
    trial.checks.pop(name, None)
    old, new = (each.problems.get(name) or each.broken for each in findings)
    if old:
        trial.before.problems[name] = old
    if new or not old:
        trial.after.problems[name] = new or UNSTEADY


def _duration(seconds: float) -> str:
    units = [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)]
    unit, size = next((each for each in units if seconds >= 0.9995 * each[1]), units[-1])
    return f"{seconds / size:.3g} {unit}"
