"""`tb.verify`, `tb.assert_order` and `tb.gci`."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from testbench.adapters.grids import grids_in, table_of
from testbench.adapters.program import Program
from testbench.adapters.steppers.calling import Stepper
from testbench.adapters.steppers.loading import is_python
from testbench.adapters.steppers.methods import user_method
from testbench.adapters.tables.reader import read_table
from testbench.analysis.gci import Extrapolation
from testbench.api.arguments import CaseLike, as_case
from testbench.api.findings import Findings
from testbench.base.errors import InputError, require_positive
from testbench.base.progress import Progress, portion, silent
from testbench.methods.rules import StepFunction
from testbench.problems.ode.case import OdeCase
from testbench.results.exhibits import Finding
from testbench.results.records import CaseResult, Convergence, Results
from testbench.studies.provenance import provenance
from testbench.studies.verify.grids import exhibits, study_grids
from testbench.studies.verify.stepper import verify_stepper

DEFAULT_TIMEOUT = 60.0

FileName = str | os.PathLike[str]
StepperLike = Callable[..., Any] | FileName


class Verification(Findings[Convergence]):
    """The first finding speaks for all, and its fields can be read from the list."""

    def __getattr__(self, name: str) -> Any:
        return getattr(Findings(self[:1]), name)


class GridStudy(Findings[Extrapolation]):
    def _repr_html_(self) -> str:
        return Findings(exhibits(self))._repr_html_()


def verify(
    case: CaseLike | StepperLike | None = None,
    *tables: FileName | Sequence[FileName],
    stepper: StepperLike | None = None,
    command: str | Sequence[FileName] | None = None,
    order: float | None = None,
    until: float | None = None,
    parameters: Mapping[str, float] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    out: FileName | None = None,
    progress: Progress = silent,
) -> Findings[Convergence]:
    """The order of your own solver, held against the `order` that you claim for it.

    `verify(step)` tries a `step(f, t, y, h)` on a battery of problems.
    `verify(case, command="./solver {dt}")` runs a program, for up to `timeout` seconds a run.
    `verify(case, "a.csv", "b.csv", "c.csv")` reads saved runs, one for each step size.
    With `out`, a report is written to that folder.
    """
    require_positive("order", order)
    require_positive("timeout", timeout)
    if stepper is None and is_python(case):
        case, stepper = None, case
    paths = [
        Path(x)
        for given in tables
        for x in ([given] if isinstance(given, str | os.PathLike) else given)
    ]
    if [stepper is not None, command is not None, bool(paths)].count(True) != 1:
        raise InputError(
            "give one thing to verify: a stepper, a case with a command, or a case with its tables."
        )
    _check_folder(out)
    studying = portion(progress, 0, 0.7 if out else 1)
    if stepper is not None:
        if case is not None or until is not None or parameters:
            raise InputError(
                "a stepper is verified on a battery of its own, so it takes no case. To try it on "
                "one, use `testbench converge CASE --method FILE.py:FUNCTION`."
            )
        results = verify_stepper(_as_stepper(stepper), order, studying)
        words = [
            "--stepper",
            stepper if isinstance(stepper, str) else results[0].convergence[0].method,
        ]
    else:
        from testbench.studies.verify import solver  # a stepper need not wait for the compiler

        ode = _as_ode(case, parameters, until)
        if command is None:
            results, words = (
                [solver.verify_tables(ode, paths, order, studying)],
                list(map(str, paths)),
            )
        else:
            program = Program.of(command, timeout)
            results = [solver.verify_program(ode, program, order, studying)]
            words = [
                "--command",
                command if isinstance(command, str) else shlex.join(program.words),
            ]
        words = [str(case) if isinstance(case, str | os.PathLike) else ode.name, *words]
        words += [f"--set={name}={value}" for name, value in (parameters or {}).items()]
        words += [f"--until={until}"] * (until is not None)
        results = [solver.described(ode, results[0])] if out else results
    found = Verification(each for result in results for each in result.convergence)
    if found.passed:  # page one explains only failures unless it is given a remark
        remark = Finding(f"{found.method}: {found.verdict}", found.message)
        results[0].exhibits.insert(0, remark)
    words += [f"--order={order:g}"] if order else []
    _publish(f"Verification of {found[0].method}", results, ["verify", *words], out, progress)
    return found


def assert_order(stepper: StepperLike, order: float) -> None:
    """For a test suite: fail, with the diagnosis, unless `stepper` has at least this order."""
    __tracebackhide__ = True
    found = verify(stepper=stepper, order=order)
    if not found.passed:
        raise AssertionError(f"order {order:g} is not confirmed for {found[0].method}.\n{found!r}")


def gci(
    table: FileName | Mapping[str, Sequence[float]],
    dimensions: int | None = None,
    *,
    out: FileName | None = None,
    progress: Progress = silent,
) -> Findings[Extrapolation]:
    """Richardson extrapolation and the grid convergence index of each quantity in a table.

    `table` is a file, a DataFrame or a dict of columns. One column is h, dt, dx, N or cells.
    """
    if dimensions not in (None, 1, 2, 3):
        raise InputError(f"dimensions is {dimensions}; give 1, 2 or 3.")
    _check_folder(out)
    read = read_table(Path(table)) if isinstance(table, str | os.PathLike) else table_of(table)
    found = GridStudy(study_grids(grids_in(read, dimensions)))
    name = Path(read.source).name
    result = CaseResult(name, f"The grids of {name}", "external", exhibits=exhibits(found))
    words = ["gci", read.source] + [f"--dimensions={dimensions}"] * bool(dimensions)
    _publish("Grid convergence", [result], words, out, progress)
    return found


def _as_stepper(given: StepperLike) -> Stepper:
    method = user_method(given)
    if not isinstance(method.rule, StepFunction):
        raise InputError(
            f"{method.name} can't be held to one fixed step at a time. See whether its error "
            f"follows the tolerance with `testbench converge CASE --method FILE.py:{method.name}`."
        )
    assert isinstance(method.rule.step, Stepper)
    return method.rule.step


def _as_ode(case: Any, parameters: Mapping[str, float] | None, until: float | None) -> OdeCase:
    if case is None:
        raise InputError("no case is given. Name the one that the solver solves.")
    loaded = as_case(case, parameters)
    if not isinstance(loaded, OdeCase):
        raise InputError(
            f"{loaded.name} is an SPH case, which has no path to compare with. Give an ODE case, "
            "or use `testbench gci` on a quantity at several spacings."
        )
    return loaded.ending_at(until)


def _check_folder(out: FileName | None) -> None:
    if out is not None:
        from testbench.reporting.report import check_writable

        check_writable(Path(out))


def _publish(
    title: str, cases: list[CaseResult], words: list[str], out: FileName | None, progress: Progress
) -> None:
    if out is not None:
        from testbench.api.reports import publish

        results = Results(title, cases, provenance(shlex.join(["testbench", *words])))
        publish(results, Path(out), progress=portion(progress, 0.7, 1))
