"""The gate's third layer: pairs are run until each benchmark is decided, or too many have been."""

import importlib.util
import statistics
from dataclasses import replace
from pathlib import Path

from testbench.base.errors import InputError
from testbench.base.progress import Progress, silent
from testbench.gate.checks import Check, Outcome
from testbench.gate.timing import git
from testbench.gate.timing.pair import Findings, Sample, run_pair
from testbench.gate.timing.process import Broken
from testbench.gate.timing.ratio import CONFIDENCE, FEWEST_PAIRS, MOST_PAIRS, estimate_ratio
from testbench.gate.timing.sides import Side, two_sides

DEFAULT_THRESHOLD = 0.05
USUAL_PLACES = ("tests/benchmarks", "benchmarks")
_IGNORED_FILES = "Each side runs in a copy that lacks the files git ignores, built ones included."


class Comparison:
    """Making one checks the request, so that a mistake is known before any long work."""

    def __init__(self, ref: str, suite: Path | None, threshold: float) -> None:
        if not all(map(importlib.util.find_spec, ("pytest", "pytest_benchmark"))):
            raise InputError(
                "--against runs a pytest-benchmark suite. Run `pip install pytest-benchmark`."
            )
        self.repository = git.repository(Path.cwd())
        self.commit = git.resolve(self.repository, ref)
        self.label = ref if self.commit.startswith(ref) else f"{ref} ({self.commit[:8]})"
        usual = [self.repository / place for place in USUAL_PLACES]
        self.suite = (suite or next(filter(self._exists, usual), usual[0])).resolve()
        if not self.suite.is_relative_to(self.repository):
            raise InputError(f"{suite}: is outside {self.repository}. Run the gate where it is.")
        self.name = self.suite.relative_to(self.repository).as_posix()
        if not self._exists(self.suite):
            raise InputError(
                f"{suite or self.name}: does not exist. Give --benchmarks the folder or file of a "
                "pytest-benchmark suite."
            )
        self.threshold = threshold

    def _exists(self, path: Path) -> bool:
        """On either side: a suite that has been deleted is a failure, not a mistyped name."""
        name = path.relative_to(self.repository).as_posix()
        return path.exists() or bool(git.git(self.repository, "ls-tree", self.commit, "--", name))

    def run(self, progress: Progress = silent) -> Outcome:
        progress("copying both sides", 0)
        with two_sides(self.repository, self.commit, self.label) as (old, new):
            try:
                return self._compare(old, new, progress)
            except Broken as error:
                return Outcome([self._broken(error, new)])

    def _broken(self, error: Broken, new: Side) -> Check:
        cause = _said(f"Can't be run in {error.side.label}: {error}")
        return Check("time", self.name, "fail" if error.side is new else "inconclusive", cause)

    def _compare(self, old: Side, new: Side, progress: Progress) -> Outcome:
        progress("a first run of each side, which may compile", 0)
        before, after = self._rehearse(old, new)
        if not (before.names or after.names):
            raise InputError(
                f"{self.name}: holds no test that uses the `benchmark` fixture and that git does "
                "not ignore. Give --benchmarks the folder or file of a pytest-benchmark suite."
            )
        checks = self._unpaired(before, after)
        samples: dict[str, list[Sample]] = {name: [] for name in after.names if name not in checks}
        undecided = list(samples)
        for number in range(1, MOST_PAIRS + 1):
            if not undecided:
                break
            progress(f"timing, pair {number}", number / max(number + 1, FEWEST_PAIRS + 1))
            try:
                found, findings = run_pair((old, new), self.suite, number, undecided)
            except Broken as error:  # what has been decided still stands
                checks[self.name] = self._broken(error, new)
                break
            troubles = self._unpaired(*findings)
            for name in list(undecided):
                if name in found:
                    samples[name].append(found[name])
                    if number < FEWEST_PAIRS:
                        continue
                    checks[name] = self._judged(name, samples[name])
                    if checks[name].result == "inconclusive":
                        continue
                else:
                    unsteady = "Its name changes from run to run. Give it a fixed id."
                    checks[name] = troubles.get(name, Check("time", name, "fail", unsteady))
                undecided.remove(name)
        if not samples:
            nothing = f"Nothing was timed: no benchmark runs in both {self.label} and {new.label}."
            checks[self.name] = Check("time", self.name, "inconclusive", nothing)
        same = " The two hold the same files." * (old.content == new.content)
        note = (
            f"Time: the working tree against {self.label}, with a limit of "
            f"+{100 * self.threshold:g}% and {CONFIDENCE:.0%} confidence intervals.{same} Each "
            f"side ran from its own copy ({len(after.files)} and {len(before.files)} modules) "
            "and its own compiled cache."
        )
        return Outcome([self._shortened(checks[name]) for name in sorted(checks)], [note])

    def _rehearse(self, old: Side, new: Side) -> tuple[Findings, Findings]:
        present = [side for side in (old, new) if side.copy_of(self.suite).exists()]
        try:
            found = run_pair(present, self.suite, 0)[1] if present else []
        except Broken as error:
            # The commit's trouble must not hide any that the working tree has.
            if error.side is old and new in present:
                alone = run_pair([new], self.suite, 0)[1][0]
                for name, problem in alone.problems.items():
                    if not problem.startswith("skipped"):
                        raise Broken(new, f"{name} {problem}") from None
            raise
        by_side = dict(zip(present, found, strict=True))
        return by_side.get(old, Findings()), by_side.get(new, Findings())

    def _unpaired(self, before: Findings, after: Findings) -> dict[str, Check]:
        """A check for each benchmark that does not run on both sides."""
        checks = {}
        for name in {*before.names, *after.names}:
            was, now = before.problems.get(name, ""), after.problems.get(name, "")
            ran = name in before.names and not was
            if name not in after.names:
                gone = f"Vanished: it is in {self.label}, but has been removed or renamed."
                checks[name] = Check("time", name, "fail", gone)
            elif now and (ran or now.startswith("failed")):
                checks[name] = Check("time", name, "fail", f"In the working tree it {_said(now)}")
            elif now:
                checks[name] = Check("time", name, "pass", f"Not timed: it {_said(now)}")
            elif was:
                cause = f"Not timed: in {self.label} it {_said(was)}"
                checks[name] = Check("time", name, "inconclusive", cause)
            elif not ran:
                checks[name] = Check("time", name, "new", f"Not in {self.label}, so not timed.")
        return checks

    def _judged(self, name: str, samples: list[Sample]) -> Check:
        ratio = estimate_ratio([sample.ratio for sample in samples])
        result = ratio.decision(self.threshold)
        before = statistics.median(sample.seconds[0] for sample in samples)
        after = before * ratio.estimate
        opening = {
            "fail": "Slower: ",
            "improved": "Faster: ",
            "inconclusive": "Too close to call: ",
        }
        message = (
            f"{opening.get(result, '')}{_duration(before)} to {_duration(after)}, "
            f"{ratio.estimate - 1:+.1%} ({ratio.low - 1:+.1%} to {ratio.high - 1:+.1%}, "
            f"{len(samples)} pairs)."
        )
        interval = ratio.low, ratio.high
        return Check("time", name, result, message, before, after, interval, len(samples))

    def _shortened(self, check: Check) -> Check:
        return replace(check, name=check.name.removeprefix(f"{self.name}/"))


def _said(problem: str) -> str:
    hint = f" {_IGNORED_FILES}" * ("No module" in problem or "No such file" in problem)
    return f"{'was ' * problem.startswith('skipped')}{problem.rstrip('.')}.{hint}"


def _duration(seconds: float) -> str:
    units = [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)]
    unit, size = next((each for each in units if seconds >= 0.9995 * each[1]), units[-1])
    return f"{seconds / size:.3g} {unit}"
