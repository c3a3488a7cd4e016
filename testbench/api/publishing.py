"""The report that `verify` and `gci` write if they are given a folder."""

import os
from collections.abc import Sequence
from pathlib import Path

from testbench.analysis.extrapolation import Extrapolation
from testbench.base.progress import Progress, sub_progress
from testbench.results.records import CaseResult, Results
from testbench.sentences.phrases import listed
from testbench.studies.combining import MAX_NAMES_IN_TITLE

FileName = str | os.PathLike[str]
STUDY_FRACTION = 0.7
"""The part of the progress bar that the runs take, if a report is written after them."""


def check_report_folder(out: FileName | None) -> None:
    """Refuse a folder that can't take the report now, and not after a long study."""
    if out is not None:
        from testbench.reporting.report import check_writable  # slow to import

        check_writable(Path(out))


def verification_title(case: CaseResult, saved_runs: Sequence[object]) -> str:
    """Return a title that names the case, and the solver or else the runs that were saved."""
    names = [Path(run).name for run in saved_runs if isinstance(run, str | os.PathLike)]
    if not saved_runs:
        subject = case.methods[0]
    elif len(set(names)) == len(saved_runs):
        subject = listed(names, MAX_NAMES_IN_TITLE)
    else:
        subject = f"{len(saved_runs)} saved runs" if len(saved_runs) > 1 else "a saved run"
    problem = "the battery" if case.name == "battery" else case.name
    return f"Verification of {subject} on {problem}"


def grid_study_title(findings: Sequence[Extrapolation], source: str) -> str:
    """Return a title that names the quantities, and the files or the code that they come from."""
    names = dict.fromkeys(x.pointwise.name if x.pointwise else x.quantity for x in findings)
    return f"Grid convergence of {listed(list(names), MAX_NAMES_IN_TITLE)} from {source}"


def write_report_of(
    title: str,
    cases: list[CaseResult],
    command: str,
    arguments: Sequence[object],
    out: FileName,
    progress: Progress,
    export: bool = False,
) -> None:
    """Write a report on these results. The command with these arguments would repeat them."""
    from testbench.api.recorded_command import recorded_command
    from testbench.api.reports import publish  # it imports every kind of experiment
    from testbench.studies.provenance import provenance

    results = Results(title, cases, provenance(recorded_command(command, *arguments)))
    publish(results, Path(out), export, sub_progress(progress, STUDY_FRACTION, 1))
