"""One suite, in the working tree against one commit. Both sides always run the same benchmarks."""

from dataclasses import dataclass, replace

from testbench.base.errors import InputError
from testbench.gate.build import BuildFailed
from testbench.gate.checks import Check, Outcome
from testbench.gate.timing.pair import Findings
from testbench.gate.timing.process import Problem
from testbench.gate.timing.sides import Side
from testbench.gate.timing.sources import Source, differences
from testbench.gate.timing.suites import MEND
from testbench.gate.timing.trial import Timer, Trial
from testbench.gate.timing.workshop import Workshop

_LACKS = "Each side runs in a copy that lacks the files git ignores"
_EMPTY = {"pytest": "test that uses the `benchmark` fixture", "asv": "`time_*` benchmark"}


@dataclass(frozen=True)
class Contest:
    workshop: Workshop
    commit: Source
    tree: Source
    timer: Timer

    def run(self) -> Outcome:
        """A build that fails is the caller's to report."""
        suite, changes = self.timer.suite, differences(self.commit.files, self.tree.files)
        new = self._side(self.tree)
        if edited := list(filter(suite.holds, changes)):
            return self._edited(new, edited[0])
        trial = self.timer.trial([self._side(self.commit), new], None)
        return self._outcome(trial.before, trial.after, trial.checks, trial)

    def _side(self, source: Source, suite_of: Source | None = None) -> Side:
        files = self.timer.suite.moved(suite_of.files, source.files) if suite_of else None
        return self.workshop.side(source, files, self.timer.progress)

    def _edited(self, new: Side, file: str) -> Outcome:
        """The commit's suite comes first, since a change then can't soften its own test."""
        own = self.timer.alone(new)
        if own.broken:
            return self._outcome(Findings(), own, {}, None)
        skipped = [name for name, problem in own.problems.items() if problem.kind == "skipped"]
        sound = [name for name in own.places if name not in own.problems]
        first = self._crossed(self.commit, sound + skipped, skipped)
        checks, trials = first.checks, [first]
        own.problems |= {x: y for x, y in first.after.problems.items() if y.kind == "hung"}
        left = [
            name
            for name in sound
            if name in first.before.places
            and not any(name in each for each in (checks, own.problems, first.before.problems))
        ]
        if left:
            trials.append(second := self._crossed(self.tree, left, []))
            for name in left:
                checks[name] = self._second_choice(name, first, second)
        audited = next((each for each in trials if each.checks and each.audit), None)
        if audited and audited.audit and not audited.audit.has_code:
            unlike = (
                f"Can't be compared: {file} has been edited, and the benchmarks run no code of "
                "the project besides their own."
            )
            checks = {name: Check("time", name, "inconclusive", unlike) for name in checks}
            return self._outcome(first.before, own, checks, audited)
        note = f"{file} has been edited, so both sides ran the benchmarks of {self.commit.label}."
        notes = [note] * any(name not in left for name in checks)
        return Outcome([], notes) + self._outcome(first.before, own, checks, audited)

    def _crossed(self, owner: Source, wanted: list[str], untimed: list[str]) -> Trial:
        """A trial of one side's benchmarks on both."""
        sides = [self._side(owner)]
        try:
            if owner is self.commit:
                sides.append(self._side(self.tree, owner))
            else:
                sides.insert(0, self._side(self.commit, owner))
        except BuildFailed:
            unbuilt = Findings(broken=Problem("failed", "does not build"))
            if owner is self.commit:
                return Trial(self.timer.listed(sides[0]), unbuilt)
            return Trial(unbuilt, Findings())
        return self.timer.trial(sides, wanted, untimed)

    def _second_choice(self, name: str, first: Trial, second: Trial) -> Check:
        if check := second.checks.get(name):
            return replace(check, message=f"{check.message} Both ran the working tree's benchmark.")
        old, new = (
            next(
                (x.words for each in found if (x := each.problems.get(name) or each.broken)),
                "is absent",
            )
            for found in ([first.after], [second.before, second.after])
        )
        cause = (
            "Can't be compared: it has been edited, and neither version runs on both sides. The "
            f"old one on the new code {old.rstrip('.')}; the new one on the old code "
            f"{new.rstrip('.')}."
        )
        return Check("time", name, "inconclusive", cause)

    def _outcome(
        self, before: Findings, after: Findings, timed: dict[str, Check], trial: Trial | None
    ) -> Outcome:
        suite, label = self.timer.suite, self.commit.label
        if after.broken:
            cause = f"Can't be run in the working tree: it {self._said(after.broken)}"
            return Outcome([Check("time", suite.name, "fail", cause, broken=True)])
        if not (before.places or after.places or before.broken):
            raise InputError(
                f"{suite.name}: holds no {_EMPTY[suite.kind]} and that git does not ignore. {MEND}"
            )
        names = sorted({*before.places, *after.places})
        found = (self._unpaired(name, before, after) or timed.get(name) for name in names)
        checks = [replace(x, name=x.name.removeprefix(f"{suite.name}/")) for x in found if x]
        doubt = trial.audit.doubt if trial and trial.audit and timed else ""
        if before.broken:
            doubt = f"Can't be run in {label}: it {self._said(before.broken)}"
        elif all(each.result in ("new", "pass") for each in checks) and not timed:
            doubt = f"Nothing was timed: no benchmark runs in both {label} and the working tree."
        checks[:0] = [Check("time", suite.name, "inconclusive", doubt)] * bool(doubt)
        words = trial.audit.words if trial and trial.audit and timed else ""
        return Outcome(checks, [words] * bool(words))

    def _unpaired(self, name: str, before: Findings, after: Findings) -> Check | None:
        """The check for a benchmark that does not run on both sides."""
        label, was, now = self.commit.label, before.problems.get(name), after.problems.get(name)
        if name not in after.places:
            gone = f"Vanished: it is in {label}, but has been removed or renamed."
            return Check("time", name, "fail", gone)
        if now and now.kind != "skipped":
            cause = f"In the working tree it {self._said(now, after.places[name])}"
            return Check("time", name, "fail", cause, broken=True)
        if now and name in before.places and not was:
            return Check("time", name, "fail", f"In the working tree it {self._said(now)}")
        if now:
            return Check("time", name, "pass", f"Not timed: it {self._said(now)}")
        if was:
            cause = f"Not timed: in {label} it {self._said(was, before.places[name])}"
            return Check("time", name, "inconclusive", cause)
        if name not in before.places and not before.broken:
            return Check("time", name, "new", f"Not in {label}, so not timed.")
        return None

    def _said(self, problem: Problem, place: str = "") -> str:
        sentences = [f"{problem.words.rstrip('.')}."]
        if place and problem.kind != "skipped":
            sentences.append(f"The benchmark is at {place}.")
        if problem.kind == "missing":
            sentences.append(_LACKS + ("." if self.workshop.build else "; --build can make them."))
        return " ".join(sentences)
