"""`tb.report`."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from testbench.api.arguments import CaseLike, Methods, command_line, listed, order_words
from testbench.api.findings import Findings, require_true
from testbench.base.errors import InputError
from testbench.base.orders import Orders, orders_of
from testbench.base.progress import Progress, portion, silent
from testbench.contracts import Request
from testbench.experiments.ode.choice import resolve_method
from testbench.reporting.report import check_writable, write_report
from testbench.results import store
from testbench.results.exhibits import Statement
from testbench.results.findings import Finding, all_hold
from testbench.results.records import Convergence, Drift, Results, Stability
from testbench.solvers.sph.schemes import SCHEMES
from testbench.studies.dossier import combined
from testbench.studies.execute import Workers
from testbench.studies.harness import run_studies
from testbench.studies.provenance import provenance
from testbench.studies.recipe import gather
from testbench.studies.subjects import subjects_of

DEFAULT_FOLDER = "reports/out"


@dataclass(frozen=True)
class Report:
    html: Path
    pdf: Path
    results: Path
    """The folder of stored results."""
    convergence: Findings[Convergence] = field(repr=False)
    stability: Findings[Stability] = field(repr=False)
    energy: Findings[Drift] = field(repr=False)
    checks: Findings[Statement] = field(repr=False)
    """The other findings, such as a tank's targets and a grid study's quantities."""

    @property
    def _findings(self) -> list[Finding]:
        return [*self.convergence, *self.stability, *self.energy, *self.checks]

    @property
    def passed(self) -> bool | None:
        """True if something was checked and every check holds; None with only measurements."""
        return all_hold(self._findings)

    def __bool__(self) -> bool:
        return bool(self.passed)

    def require(self) -> None:
        """Raise `AssertionError`, with the diagnosis, unless the report is true."""
        __tracebackhide__ = True
        require_true(self._findings)

    def _repr_html_(self) -> str:
        parts = self.convergence, self.stability, self.energy
        return "\n".join(part._repr_html_() for part in parts if len(part))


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
    progress: Progress = silent,
) -> Report:
    """Study some cases or recipes, by default the five core scenarios, and write the report.

    It uses up to `jobs` cores, or with None all that it can keep busy.
    """
    names = [name for given in cases for name in listed(given)]
    recipe, workers = gather(names, full), Workers(jobs, scheduler, fresh)
    if recipe.apart and orders_of(order):
        raise InputError(
            f"order: can't reach {recipe.apart[0].name}, which has no case. Put it in the recipe."
        )
    check_writable(Path(out))
    # Here, so that a mistyped name is an error even if no case would use it.
    methods = [name if name in SCHEMES else resolve_method(name) for name in listed(method)]
    requests = [_overridden(each, methods, full, orders_of(order)) for each in recipe.requests]
    subjects = subjects_of(requests)
    ends = np.linspace(0, 0.75, len(recipe.apart) + 2).tolist()
    first, *rest = (portion(progress, *each) for each in pairwise(ends))
    found = [run_studies(subjects, workers, first, illustrated=True)]
    found += [each.study(shown) for each, shown in zip(recipe.apart, rest, strict=True)]

    words = [
        *names,
        *(x for each in listed(method) for x in ("--method", each)),
        *["--full"] * full,
    ]
    facts = provenance(command_line("report", *words, *order_words(order)))
    versions = [f"{_solver(x)} {x.version}" for x in requests if x.version]
    if versions := versions + [f"{x.name} {x.version}" for x in recipe.apart if x.version]:
        facts["solvers"] = ", ".join(dict.fromkeys(versions))
    families = {x.name: x.family for each in subjects for x in each.experiments if x.family}
    parts = [
        Results(title or recipe.title, x, facts, families, author or recipe.author) for x in found
    ]
    results = combined(parts)
    return publish(results, Path(out), export, portion(progress, 0.75, 1), jobs)


def _overridden(
    request: Request, methods: Sequence[object], full: bool, orders: dict[str, float]
) -> Request:
    choices = request.choices
    changes = {"full": full or choices.full, "order": choices.order | orders}
    kept = request.name or (request.joins and not choices.methods)
    return replace(
        request, choices=choices.model_copy(update=changes), methods=() if kept else methods
    )


def _solver(request: Request) -> str:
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
    """Draw stored results again as one report; if there is one set, by default where it is."""
    results = combined([store.load(each) for each in stored])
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
    progress: Progress = silent,
    jobs: int | None = 1,
) -> Report:
    for warning in write_report(results, out, export=export, jobs=jobs, progress=progress):
        warnings.warn(warning, stacklevel=3)
    convergence = Findings(each for case in results.cases for each in case.convergence)
    stability = Findings(each for case in results.cases for each in case.stability)
    energy = Findings(each for case in results.cases for each in case.energy)
    exhibits = [each for case in results.cases for each in (*case.solution, *case.evidence)]
    checks = Findings(x for x in exhibits if isinstance(x, Statement) and x.reason != "remark")
    files = out / "report.html", out / "report.pdf", out / "results"
    return Report(*files, convergence, stability, energy, checks)
