"""The gate's third layer, which holds the working tree's time and memory to each commit's."""

from dataclasses import dataclass, replace
from pathlib import Path

from testbench.base.progress import Progress, no_progress, sub_progress
from testbench.gate.build import BuildFailed, require_contained
from testbench.gate.checks import Check, GateReport
from testbench.gate.settings import (
    DEFAULT_MEMORY_THRESHOLD,
    DEFAULT_TIME_THRESHOLD,
    DEFAULT_TIMEOUT_SECONDS,
    Settings,
)
from testbench.gate.timing import git
from testbench.gate.timing.ratio import CONFIDENCE
from testbench.gate.timing.sources import Source
from testbench.gate.timing.staging import StagingArea, staging_area
from testbench.gate.timing.suite_comparison import SuiteComparison
from testbench.gate.timing.suites import Suite, find_suites
from testbench.gate.timing.timer import Timer
from testbench.sentences import timing as timing_sentences


@dataclass(frozen=True)
class BaseCommit:
    """A commit that --against names, with the suites to time against it."""

    ref: str
    commit: str
    suites: list[Suite]

    @property
    def label(self) -> str:
        """The ref, followed by the commit's short hash unless the ref is itself a hash."""
        return self.ref if self.commit.startswith(self.ref) else f"{self.ref} ({self.commit[:8]})"


class TimeLayer:
    """A request for times. Making one validates it, so that a mistake shows before long work."""

    def __init__(self, settings: Settings) -> None:
        self.repository = git.repository_root(Path.cwd())
        self.build = settings.build
        self.threshold = settings.threshold or DEFAULT_TIME_THRESHOLD
        memory = settings.memory_threshold
        self.memory_threshold = DEFAULT_MEMORY_THRESHOLD if memory is None else memory
        self.timeout = settings.timeout or DEFAULT_TIMEOUT_SECONDS
        # Two refs may name one commit: just after a release, its tag is also the parent.
        refs_by_commit: dict[str, str] = {}
        for ref in settings.against:
            refs_by_commit.setdefault(git.resolve(self.repository, ref), ref)
        self.bases = [
            BaseCommit(ref, commit, find_suites(settings, self.repository, commit))
            for commit, ref in refs_by_commit.items()
        ]
        if self.build:
            require_contained(self.build, self.repository)

    def run(self, progress: Progress = no_progress) -> GateReport:
        """Time every suite against every commit."""
        progress("copying the sides", 0)
        report = GateReport([])
        with staging_area(self.repository, self.build) as staging:
            commits = [staging.copy_commit(base.commit, base.label) for base in self.bases]
            tree = staging.copy_working_tree()
            if self.build:
                try:  # This comes first, so that any later failure to build is a commit's.
                    staging.make_side(tree, progress=progress)
                except BuildFailed as error:
                    return GateReport([error.as_check("time")])
            for i, (base, commit) in enumerate(zip(self.bases, commits, strict=True)):
                base_progress = sub_progress(progress, i / len(commits), (i + 1) / len(commits))
                part = self._time_against(base, staging, commit, tree, base_progress)
                checks = [replace(check, against=base.ref) for check in part.checks]
                report += GateReport(checks, part.notes)
        return report

    def _time_against(
        self,
        base: BaseCommit,
        staging: StagingArea,
        commit: Source,
        tree: Source,
        progress: Progress,
    ) -> GateReport:
        """Time every suite against one commit, and gather the notes into one paragraph."""
        report = GateReport([])
        for suite in base.suites:
            timer = Timer(suite, self.threshold, self.timeout, progress, self.memory_threshold)
            try:
                report += SuiteComparison(staging, commit, tree, timer).run()
            except BuildFailed as error:
                message = timing_sentences.commit_does_not_build(str(error))
                return GateReport([Check("time", "build", "inconclusive", message, log=error.log)])
        sentences = [timing_sentences.compared_with_commit(base.label, self.threshold, CONFIDENCE)]
        if commit.files == tree.files:
            sentences.append(timing_sentences.same_files())
        if base.label in staging.reused_builds:
            sentences.append(timing_sentences.build_reused(base.ref))
        return GateReport(report.checks, [" ".join(dict.fromkeys(sentences + report.notes))])
