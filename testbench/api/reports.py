"""`tb.report`."""

import os
import shlex
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from testbench.api.arguments import CaseLike
from testbench.api.findings import Findings
from testbench.api.verdicts import Methods, listed
from testbench.base.progress import Progress, portion, silent
from testbench.reporting.report import check_writable, write_report
from testbench.results import store
from testbench.results.exhibits import Finding
from testbench.results.records import Convergence, Drift, Results, Stability
from testbench.studies.execute import Workers
from testbench.studies.harness import run_study
from testbench.studies.recipe import gather

DEFAULT_FOLDER = "reports/out"


@dataclass(frozen=True)
class Report:
    html: Path
    pdf: Path
    results: Path
    """The folder of stored results."""
    passed: bool
    """Whether every verdict holds."""
    convergence: Findings[Convergence] = field(repr=False)
    stability: Findings[Stability] = field(repr=False)
    energy: Findings[Drift] = field(repr=False)

    def _repr_html_(self) -> str:
        parts = self.convergence, self.stability, self.energy
        return "\n".join(part._repr_html_() for part in parts if part)


def report(
    *cases: CaseLike | Sequence[CaseLike],
    method: Methods = None,
    out: str | os.PathLike[str] = DEFAULT_FOLDER,
    full: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    fresh: bool = False,
    export: bool = False,
    progress: Progress = silent,
) -> Report:
    """Study some cases or recipes, by default the five core scenarios, and write the report."""
    names = [name for given in cases for name in listed(given)]
    recipe, workers = gather(names, full), Workers(jobs, scheduler, fresh)
    check_writable(Path(out))
    command = command_for(names, listed(method), full)
    results = run_study(recipe, listed(method), full, workers, command, portion(progress, 0, 0.75))
    return publish(results, Path(out), export, portion(progress, 0.75, 1))


def redraw(stored: Path, out: Path | None, export: bool, progress: Progress) -> Report:
    """Draw stored results again, by default where they are."""
    results = store.load(stored)
    if out is None:
        record = stored.resolve()
        folder = record.parent if record.is_file() else record
        out = (
            folder.parent if folder.name == store.FOLDER and store.holds_results(folder) else folder
        )
    return publish(results, out, export, progress)


def command_for(cases: Sequence[object], methods: Sequence[object], full: bool) -> str:
    """The command that gives the same results."""

    def word(given: object) -> str:
        return str(given if isinstance(given, str | os.PathLike) else getattr(given, "name", given))

    options = [part for method in methods for part in ("--method", word(method))]
    return shlex.join(["testbench", "report", *map(word, cases), *options, *["--full"] * full])


def publish(
    results: Results, out: Path, export: bool = False, progress: Progress = silent
) -> Report:
    for warning in write_report(results, out, export=export, progress=progress):
        warnings.warn(warning, stacklevel=3)
    convergence = Findings(each for case in results.cases for each in case.convergence)
    stability = Findings(each for case in results.cases for each in case.stability)
    energy = Findings(each for case in results.cases for each in case.energy)
    exhibits = [each for case in results.cases for each in (*case.solution, *case.exhibits)]
    passed = all(part.passed for part in (convergence, stability, energy) if part) and not any(
        isinstance(each, Finding) and each.passed is False for each in exhibits
    )
    files = out / "report.html", out / "report.pdf", out / "results"
    return Report(*files, passed, convergence, stability, energy)
