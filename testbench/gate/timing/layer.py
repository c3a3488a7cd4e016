"""The gate's third layer: the working tree's time against that of each commit in turn."""

from dataclasses import dataclass, replace
from pathlib import Path

from testbench.base.progress import Progress, portion, silent
from testbench.gate.build import BuildFailed, require_contained
from testbench.gate.checks import Check, Outcome
from testbench.gate.settings import DEFAULT_THRESHOLD, DEFAULT_TIMEOUT, Settings
from testbench.gate.timing import git
from testbench.gate.timing.contest import Contest
from testbench.gate.timing.ratio import CONFIDENCE
from testbench.gate.timing.sources import Source
from testbench.gate.timing.suites import Suite, suites_of
from testbench.gate.timing.trial import Timer
from testbench.gate.timing.workshop import Workshop, workshop


@dataclass(frozen=True)
class Base:
    ref: str
    commit: str
    suites: list[Suite]

    @property
    def label(self) -> str:
        return self.ref if self.commit.startswith(self.ref) else f"{self.ref} ({self.commit[:8]})"


class Comparison:
    """Making one checks the request, so that a mistake is known before any long work."""

    def __init__(self, settings: Settings) -> None:
        self.repository, self.build = git.repository(Path.cwd()), settings.build
        self.threshold = settings.threshold or DEFAULT_THRESHOLD
        self.timeout = settings.timeout or DEFAULT_TIMEOUT
        refs: dict[str, str] = {}
        for ref in settings.against:  # just after a release, its tag is also the parent
            refs.setdefault(git.resolve(self.repository, ref), ref)
        self.bases = [Base(y, x, suites_of(settings, self.repository, x)) for x, y in refs.items()]
        if self.build:
            require_contained(self.build, self.repository)

    def run(self, progress: Progress = silent) -> Outcome:
        progress("copying the sides", 0)
        with workshop(self.repository, self.build) as shop:
            commits = [shop.commit(base.commit, base.label) for base in self.bases]
            tree, outcome = shop.working_tree(), Outcome([])
            try:
                if self.build:  # first, so that any later failure to build is a commit's
                    shop.side(tree, progress=progress)
            except BuildFailed as error:
                return Outcome([error.check("time")])
            for i, (base, commit) in enumerate(zip(self.bases, commits, strict=True)):
                part = portion(progress, i / len(commits), (i + 1) / len(commits))
                found = self._against(base, shop, commit, tree, part)
                outcome += Outcome(
                    [replace(x, against=base.ref) for x in found.checks], found.notes
                )
        return outcome

    def _against(
        self, base: Base, shop: Workshop, commit: Source, tree: Source, progress: Progress
    ) -> Outcome:
        found = Outcome([])
        for suite in base.suites:
            timer = Timer(suite, self.threshold, self.timeout, progress)
            try:
                found += Contest(shop, commit, tree, timer).run()
            except BuildFailed as error:
                cause = f"Nothing was timed: {error}"
                return Outcome([Check("time", "build", "inconclusive", cause, log=error.log)])
        sentences = [
            f"Time: the working tree against {base.label}, with a limit of "
            f"+{100 * self.threshold:g}% and {CONFIDENCE:.0%} confidence intervals.",
            *["The two hold the same files."] * (commit.files == tree.files),
            *[f"The build of {base.ref} was kept from an earlier run."] * (base.label in shop.kept),
            *found.notes,
        ]
        return Outcome(found.checks, [" ".join(dict.fromkeys(sentences))])
