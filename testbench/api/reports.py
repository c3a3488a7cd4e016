"""`tb.report`."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from testbench.api.arguments import CaseLike, Methods, as_list
from testbench.api.command_line import options_given, order_options
from testbench.api.findings import FindingField, Findings, frame_of, require_all_hold
from testbench.api.recorded_command import recorded_command
from testbench.api.results import ConvergenceResult, EnergyResult, StabilityResult
from testbench.base.errors import InputError
from testbench.base.orders import Orders, orders_by_name
from testbench.base.progress import Progress, no_progress, showing_progress, sub_progress
from testbench.contracts import Request
from testbench.problems.sph.case import SphCase
from testbench.reporting.report import check_writable, write_report
from testbench.results import store
from testbench.results.exhibits import Statement
from testbench.results.findings import Finding, all_hold
from testbench.results.records import Results
from testbench.studies.combining import combine_results, title_of
from testbench.studies.execute import Workers
from testbench.studies.harness import run_studies
from testbench.studies.named_solvers import solvers_for
from testbench.studies.provenance import provenance
from testbench.studies.recipe import gather_recipe
from testbench.studies.subjects import build_subjects

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_FOLDER = "reports/out"


class Checks(Findings[Statement]):
    """A report's findings that are not about an order, a stability limit or a drift."""

    title = FindingField[str]()


@dataclass(frozen=True)
class Report:
    """The result of `report`: the files that were written, and the findings in them.

    The result is true only if something was checked and every check holds.

    Attributes
    ----------
    html, pdf : Path
        The two forms of the report.
    results : Path
        The folder of stored results, as JSON and CSV.
    convergence : ConvergenceResult
        The findings on orders.
    stability : StabilityResult
        The findings on the largest stable step.
    energy : EnergyResult
        The findings on the drift of invariants.
    checks : list
        The other findings, such as a tank's targets and a grid study's quantities.
    passed : bool or None
        Whether every check holds, or None if there are only measurements.

    Examples
    --------
    >>> import testbench as tb
    >>> written = tb.report("free-fall", method="heun", out="free-fall-report")
    >>> written.pdf.name, written.passed
    ('report.pdf', True)
    """

    html: Path
    pdf: Path
    results: Path
    convergence: ConvergenceResult = field(repr=False)
    stability: StabilityResult = field(repr=False)
    energy: EnergyResult = field(repr=False)
    checks: Checks = field(repr=False)

    @property
    def _findings(self) -> list[Finding]:
        return [*self.convergence, *self.stability, *self.energy, *self.checks]

    @property
    def passed(self) -> bool | None:
        """Whether every check holds, or None if there are only measurements."""
        return all_hold(self._findings)

    def __bool__(self) -> bool:
        return bool(self.passed)

    def require(self) -> None:
        """Raise `AssertionError`, with the diagnosis, unless the report is true."""
        __tracebackhide__ = True
        require_all_hold(self._findings)

    def to_frame(self) -> "pd.DataFrame":
        """Return a table with a row for each of the report's findings."""
        return frame_of(self._findings)

    def _repr_html_(self) -> str:
        parts = self.convergence, self.stability, self.energy
        return "\n".join(part._repr_html_() for part in parts if len(part))


@showing_progress
def report(
    *cases: CaseLike | Sequence[CaseLike],
    method: Methods = None,
    order: Orders = None,
    out: str | os.PathLike[str] = DEFAULT_FOLDER,
    full: bool = False,
    jobs: int | None = 1,
    scheduler: str | None = None,
    fresh: bool = False,
    export: bool = False,
    title: str = "",
    author: str = "",
    progress: Progress = no_progress,
) -> Report:
    """Study the order, stability, drift and cost of methods, and write an HTML and a PDF report.

    Parameters
    ----------
    *cases : str, path, case or a list of those
        Cases or recipes, by name or by path. By default, the five core scenarios.
    method : str, path, callable or a list of those, optional
        The methods or SPH schemes to study, in place of the default ones or a recipe's own.
    order : float or dict, optional
        The order that you claim, for your own solvers or by name.
    out : path, default "reports/out"
        The folder in which to write the report.
    full : bool, default False
        Whether to add the long studies and SciPy's methods. With no case, every built-in case is
        then studied.
    jobs : int or None, default 1
        The most cores to use. None uses all that can be kept busy.
    scheduler : str, optional
        The address of a Dask cluster to run on.
    fresh : bool, default False
        Whether to run again what an earlier report has finished.
    export : bool, default False
        Whether also to write each figure and table as files for a paper.
    title, author : str, optional
        What to show at the top of the report.
    progress : callable, optional
        Called as `progress(label, fraction_done)` while the work goes on.

    Returns
    -------
    Report
        The paths of the files, and the findings.

    Examples
    --------
    >>> import testbench as tb
    >>> written = tb.report("free-fall", method="heun", out="free-fall-report")
    >>> written.html.exists()
    True
    """
    names = [name for given in cases for name in as_list(given)]
    recipe, workers = gather_recipe(names, full), Workers(jobs, scheduler, fresh)
    if recipe.standalone and orders_by_name(order):
        raise InputError(
            f"order: can't reach {recipe.standalone[0].name}, which has no case. Put the "
            "order in the recipe."
        )
    check_writable(Path(out), export)
    requests = [
        _with_overrides(each, solvers, full, orders_by_name(order))
        for each, solvers in zip(
            recipe.requests, solvers_for(recipe.requests, as_list(method)), strict=True
        )
    ]
    subjects = build_subjects(requests)
    ends = np.linspace(0, 0.75, len(recipe.standalone) + 2).tolist()
    first, *rest = (sub_progress(progress, *each) for each in pairwise(ends))
    found = [run_studies(subjects, workers, first, illustrated=True)]
    found += [each.study(shown) for each, shown in zip(recipe.standalone, rest, strict=True)]

    arguments = [
        *names,
        *(x for each in as_list(method) for x in ("--method", each)),
        *options_given(full=full),
    ]
    facts = provenance(recorded_command("report", *arguments, *order_options(order)))
    versions = [f"{_solver_name(each)} {each.version}" for each in requests if each.version]
    versions += [f"{each.name} {each.version}" for each in recipe.standalone if each.version]
    if versions:
        facts["solvers"] = ", ".join(dict.fromkeys(versions))
    families = {x.name: x.family for each in subjects for x in each.experiments if x.family}
    parts = [
        Results(title or recipe.title, x, facts, families, author or recipe.author) for x in found
    ]
    results = combine_results(parts)
    results = replace(results, title=results.title or title_of(results.cases))
    return publish(results, Path(out), export, sub_progress(progress, 0.75, 1), jobs)


def _with_overrides(
    request: Request, methods: Sequence[object], full: bool, orders: dict[str, float]
) -> Request:
    """Return a recipe's request with the call's own methods and claims put in.

    An entry that stands for one particular solver keeps that solver.
    """
    choices = request.choices
    changes: dict[str, object] = {"full": full or choices.full, "order": choices.order | orders}
    case = request.case
    if isinstance(case, SphCase) and not (choices.schemes or changes["full"]):
        # A tank's answer comes from the scheme that is held to its targets, if that is another.
        changes["schemes"] = [case.scheme, case.target_scheme]
    kept = request.name or (request.is_single_solver and not choices.methods)
    return replace(
        request, choices=choices.model_copy(update=changes), methods=() if kept else methods
    )


def _solver_name(request: Request) -> str:
    given = [request.program.name] if request.program else request.choices.methods or ["tables"]
    return request.name or ", ".join(Path(name).name for name in given)


def redraw(
    stored: Sequence[Path],
    out: Path | None,
    export: bool,
    title: str,
    author: str,
    jobs: int | None,
    progress: Progress,
) -> Report:
    """Draw stored results again as one report. A single set is by default redrawn where it is."""
    results = combine_results([store.load(each) for each in stored])
    results = replace(results, title=title or results.title, author=author or results.author)
    if out is None and len(stored) > 1:
        out = Path(DEFAULT_FOLDER)
    elif out is None:
        record = stored[0].resolve()
        folder = record.parent if record.is_file() else record
        out = (
            folder.parent if folder.name == store.FOLDER and store.holds_results(folder) else folder
        )
    return publish(results, out, export, progress, Workers(jobs).jobs)


def publish(
    results: Results,
    out: Path,
    export: bool = False,
    progress: Progress = no_progress,
    jobs: int | None = 1,
) -> Report:
    """Write the report on these results, and return its files and findings."""
    for warning in write_report(results, out, export=export, jobs=jobs, progress=progress):
        warnings.warn(warning, stacklevel=3)
    convergence = ConvergenceResult(each for case in results.cases for each in case.convergence)
    stability = StabilityResult(each for case in results.cases for each in case.stability)
    energy = EnergyResult(each for case in results.cases for each in case.energy)
    exhibits = [each for case in results.cases for each in (*case.solution, *case.evidence)]
    checks = Checks(x for x in exhibits if isinstance(x, Statement) and x.reason != "remark")
    files = out / "report.html", out / "report.pdf", out / "results"
    return Report(*files, convergence, stability, energy, checks)
