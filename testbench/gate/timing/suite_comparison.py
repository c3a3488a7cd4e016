"""Compares one suite in the working tree and in one commit. Both sides run the same benchmarks."""

from dataclasses import dataclass, replace

from testbench.base.errors import InputError
from testbench.gate.build import BuildFailed
from testbench.gate.checks import Check, GateReport
from testbench.gate.timing.binaries import Audit
from testbench.gate.timing.pair import SideRecord
from testbench.gate.timing.process import Fault
from testbench.gate.timing.sides import Side
from testbench.gate.timing.sources import Source, differing_files
from testbench.gate.timing.staging import StagingArea
from testbench.gate.timing.suites import SUITE_ADVICE
from testbench.gate.timing.timer import Timer, Timings, part_name
from testbench.sentences import timing as timing_sentences

_WHAT_A_SUITE_HOLDS = {
    "pytest": "test that uses the `benchmark` fixture",
    "asv": "`time_*` or `peakmem_*` benchmark",
}


@dataclass(frozen=True)
class SuiteComparison:
    """The comparison of the timer's suite between a commit and the working tree."""

    staging: StagingArea
    commit: Source
    tree: Source
    timer: Timer

    def run(self) -> GateReport:
        """Return a check for each benchmark. The caller must catch `BuildFailed`."""
        changes = differing_files(self.commit.files, self.tree.files)
        edited = list(filter(self.timer.suite.owns_file, changes))
        new_side = self._make_side(self.tree)
        if edited:
            return self._compare_edited_suite(new_side, edited[0])
        timings = self.timer.time([self._make_side(self.commit), new_side], None)
        return self._report(timings.before, timings.after, timings.checks, timings.audit)

    def _make_side(self, source: Source, benchmarks_from: Source | None = None) -> Side:
        """Make a side of one version's code, with its own benchmarks or with another's."""
        files = None
        if benchmarks_from:
            files = self.timer.suite.combine(benchmarks_from.files, source.files)
        return self.staging.make_side(source, files, self.timer.progress)

    def _compare_edited_suite(self, new_side: Side, edited_file: str) -> GateReport:
        """Time the commit's benchmarks on both sides, and the working tree's where those fail.

        The commit's come first, so that a change can't weaken its own test.
        """
        current = self.timer.run_untimed(new_side)
        if current.suite_fault:
            return self._report(SideRecord(), current, {}, None)
        skipped = [name for name, fault in current.faults.items() if fault.kind == "skipped"]
        runnable = [name for name in current.places if name not in current.faults]

        old_suite = self._time_suite_of(self.commit, runnable + skipped, skipped)
        checks = old_suite.checks
        attempts = [old_suite]
        for name, fault in old_suite.after.faults.items():
            if fault.kind == "hung":
                current.faults[name] = fault
        settled = {*checks, *current.faults, *old_suite.before.faults}
        remaining = [
            name for name in runnable if name in old_suite.before.places and name not in settled
        ]
        if remaining:
            new_suite = self._time_suite_of(self.tree, remaining, [])
            attempts.append(new_suite)
            for name in remaining:
                checks[name] = _fallback_checks(name, old_suite, new_suite)

        audit = next(
            (timings.audit for timings in attempts if timings.checks and timings.audit), None
        )
        notes = []
        if audit and not audit.ran_project_code:
            message = timing_sentences.edited_with_no_project_code(edited_file)
            checks = {name: [Check("time", name, "inconclusive", message)] for name in checks}
        elif any(name not in remaining for name in checks):
            notes.append(timing_sentences.ran_commits_suite(edited_file, self.commit.label))
        return GateReport([], notes) + self._report(old_suite.before, current, checks, audit)

    def _time_suite_of(self, owner: Source, wanted: list[str], untimed: list[str]) -> Timings:
        """Time one version's benchmarks on the code of both."""
        own_side = self._make_side(owner)
        try:
            if owner is self.commit:
                sides = [own_side, self._make_side(self.tree, owner)]
            else:
                sides = [self._make_side(self.commit, owner), own_side]
        except BuildFailed:
            unbuilt = SideRecord(suite_fault=Fault("failed", timing_sentences.does_not_build()))
            if owner is self.commit:
                return Timings(self.timer.list_benchmarks(own_side), unbuilt)
            return Timings(unbuilt, SideRecord())
        return self.timer.time(sides, wanted, untimed)

    def _report(
        self,
        before: SideRecord,
        after: SideRecord,
        timed: dict[str, list[Check]],
        audit: Audit | None,
    ) -> GateReport:
        """Add to the `timed` checks those for other benchmarks, and any for the suite itself."""
        suite, label = self.timer.suite, self.commit.label
        if after.suite_fault:
            message = self._suite_cannot_run(self.tree.label, after.suite_fault)
            return GateReport([Check("time", suite.name, "fail", message, broken=True)])
        if not (before.places or after.places or before.suite_fault):
            raise InputError(
                f"{suite.name}: holds no {_WHAT_A_SUITE_HOLDS[suite.kind]} and that git does not "
                f"ignore. {SUITE_ADVICE}"
            )
        checks = []
        for name in sorted({*before.places, *after.places}):
            if check := self._unpaired_check(name, before, after):
                checks.append(check)
            elif name in timed:
                checks += self._with_untimed_parts(name, before, after, timed[name])
        checks = [replace(c, name=c.name.removeprefix(f"{suite.name}/")) for c in checks]

        caveat = audit.caveat if audit and timed else None
        if before.suite_fault:
            caveat = self._suite_cannot_run(label, before.suite_fault)
        elif all(check.result in ("new", "pass") for check in checks) and not timed:
            caveat = timing_sentences.nothing_in_common(label)
        if caveat:
            checks.insert(0, Check("time", suite.name, "inconclusive", caveat))
        checks = [
            replace(check, layer="memory")
            if check.name in (*before.memory_only, *after.memory_only)
            else check
            for check in checks
        ]
        return GateReport(checks, [audit.note] if audit and audit.note and timed else [])

    def _with_untimed_parts(
        self, name: str, before: SideRecord, after: SideRecord, timed: list[Check]
    ) -> list[Check]:
        """Add to a command's checks those for its own benchmarks that were not timed."""
        old, new = _parts_record(name, before), _parts_record(name, after)
        checks = {check.name: check for check in timed}
        for part in sorted({*old.places, *new.places}):
            unread = Check("time", part, "inconclusive", timing_sentences.no_figure())
            checks[part] = self._unpaired_check(part, old, new) or checks.get(part, unread)
        return list(checks.values())

    def _unpaired_check(self, name: str, before: SideRecord, after: SideRecord) -> Check | None:
        """Return the check for a benchmark that does not run on both sides, or None if it does."""
        label = self.commit.label
        old_fault, new_fault = before.faults.get(name), after.faults.get(name)
        if name not in after.places:
            return Check("time", name, "fail", timing_sentences.vanished(label))
        if new_fault:
            broken = new_fault.kind != "skipped"
            if broken or (name in before.places and not old_fault):
                advice = self._advice(new_fault, after.places[name])
                message = timing_sentences.faulty_in_working_tree(new_fault.description, advice)
                return Check("time", name, "fail", message, broken=broken)
            return Check("time", name, "pass", timing_sentences.not_timed(new_fault.description))
        if old_fault:
            advice = self._advice(old_fault, before.places[name])
            message = timing_sentences.faulty_in_commit(label, old_fault.description, advice)
            return Check("time", name, "inconclusive", message)
        if name not in before.places and not before.suite_fault:
            return Check("time", name, "new", timing_sentences.not_in_commit(label))
        return None

    def _suite_cannot_run(self, label: str, fault: Fault) -> str:
        return timing_sentences.suite_cannot_run(label, fault.description, self._advice(fault))

    def _advice(self, fault: Fault, place: str | None = None) -> str:
        return timing_sentences.fault_advice(
            None if fault.kind == "skipped" else place,
            lacks_file=fault.kind == "missing",
            has_build=self.staging.build is not None,
        )


def _parts_record(command: str, record: SideRecord) -> SideRecord:
    """Return the record of a command's own benchmarks, as if they were a suite."""
    parts = SideRecord()
    for part, figure in record.figures.get(command, {}).items():
        name = part_name(command, part)
        parts.places[name] = ""
        if figure.skipped is not None:
            parts.faults[name] = Fault("skipped", timing_sentences.skipped(figure.skipped))
    return parts


def _fallback_checks(name: str, old_suite: Timings, new_suite: Timings) -> list[Check]:
    """Return the checks for a benchmark whose old version does not run on the new code."""
    if checks := new_suite.checks.get(name):
        remark = timing_sentences.ran_working_trees_benchmark()
        return [replace(check, message=f"{check.message} {remark}") for check in checks]
    old_fault = old_suite.after.fault_of(name)
    new_fault = new_suite.before.fault_of(name) or new_suite.after.fault_of(name)
    message = timing_sentences.neither_version_runs(
        old_fault.description if old_fault else None, new_fault.description if new_fault else None
    )
    return [Check("time", name, "inconclusive", message)]
