"""The report that `verify` and `gci` write if they are given a folder."""

import os
from collections.abc import Sequence
from pathlib import Path

from testbench.api.command_line import command_line
from testbench.base.progress import Progress, sub_progress
from testbench.results.records import CaseResult, Results

FileName = str | os.PathLike[str]
STUDY_FRACTION = 0.7
"""The part of the progress bar that the runs take, if a report is written after them."""


def check_report_folder(out: FileName | None) -> None:
    """Refuse a folder that can't take the report now, and not after a long study."""
    if out is not None:
        from testbench.reporting.report import check_writable  # slow to import

        check_writable(Path(out))


def write_report_of(
    title: str,
    cases: list[CaseResult],
    arguments: Sequence[object],
    out: FileName,
    progress: Progress,
    export: bool = False,
) -> None:
    """Write a report on these results. `arguments` are those of the command that repeats them."""
    from testbench.api.reports import publish  # it imports every kind of experiment
    from testbench.studies.provenance import provenance

    results = Results(title, cases, provenance(command_line(*arguments)))
    publish(results, Path(out), export, sub_progress(progress, STUDY_FRACTION, 1))
