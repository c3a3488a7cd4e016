"""`tb.verify`, `tb.assert_order` and `tb.gci`."""

import os
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence, Set, ValuesView
from pathlib import Path
from typing import Any

import numpy as np

from testbench.analysis.gci import Extrapolation
from testbench.api.arguments import CaseLike, any_case, command_line, order_words
from testbench.api.findings import Findings
from testbench.api.reports import publish
from testbench.base.errors import InputError, require_positive
from testbench.base.orders import Orders, orders_of
from testbench.base.progress import Progress, portion, silent
from testbench.base.time_limit import DEFAULT_TIMEOUT
from testbench.contracts import Choices, Request
from testbench.experiments.ode.choice import require_python
from testbench.problems.field.case import FieldCase
from testbench.problems.sph.case import SphCase
from testbench.readers.grids import table_of, zones_in
from testbench.readers.in_memory import runs_given
from testbench.reporting.report import check_writable
from testbench.results.exhibits import remark
from testbench.results.findings import gravest
from testbench.results.records import CaseResult, Convergence, Results
from testbench.studies.battery import verify_stepper
from testbench.studies.execute import AFRESH
from testbench.studies.grids import exhibits, grid_result, study_grids
from testbench.studies.harness import run_studies
from testbench.studies.provenance import provenance
from testbench.studies.subjects import subjects_of
from testbench.usercode.loading import is_python
from testbench.usercode.program import Command, Program
from testbench.usercode.steppers.methods import user_method

FileName = str | os.PathLike[str]
StepperLike = Callable[..., Any] | FileName


class Verification(Findings[Convergence]):
    """One finding speaks for all, and its fields can be read from the list.

    That is the first, or for a code that solves for fields the one that came out worst.
    """

    def __getattr__(self, name: str) -> Any:
        return getattr(Findings([gravest(self)] if len(self) and self[0].part else self[:1]), name)


class GridStudy(Findings[Extrapolation]):
    def _repr_html_(self) -> str:
        from testbench.reporting.notebook import to_html

        return to_html(exhibits(self))


def verify(
    case: CaseLike | StepperLike | None = None,
    *tables: Any,
    stepper: StepperLike | None = None,
    command: Command | None = None,
    form: str | None = None,
    order: Orders = None,
    within: float | None = None,
    skip: str | Sequence[str] = (),
    averages: bool = False,
    until: float | None = None,
    parameters: Mapping[str, float] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    out: FileName | None = None,
    progress: Progress = silent,
) -> Findings[Convergence]:
    """The order of your own solver, held against the `order` that you claim for it.

    `verify(step)` tries a Python step, loop or class on a battery of problems. `form` says how
    it is called, if that can't be worked out.
    `verify(case, command="./solver {dt}")` runs a program, for up to `timeout` seconds a run.
    `verify(case, "a.csv", "b.csv", "c.csv")` reads saved runs, one for each step size.
    `verify(case, "run.csv", within=1e-3)` judges one run by its error. The run may also be
    `solve_ivp`'s result, a DataFrame or `(t, y)`. For an adaptive solver, `within` is the most
    that its error may be, as a multiple of its tolerance.
    `verify(field_case, solve)` refines a `solve(n, steps)`; a command or files will do as well.
    `skip` names conditions of the battery, or states of a saved run, to leave out.
    With `out`, a report is written to that folder.
    """
    require_positive("timeout", timeout)
    require_positive("within", within)
    skip = [skip] if isinstance(skip, str) else list(skip)
    choices = Choices(
        studies=["convergence"], order=orders_of(order), within=within, averages=averages, skip=skip
    )
    if stepper is None and is_python(case) and (callable(case) or not (tables or command)):
        case, stepper = None, case
    loaded = None if case is None or callable(case) else any_case(case, parameters, until)
    on_fields = isinstance(loaded, FieldCase | SphCase)
    paths = _fields_in(tables) if on_fields else runs_given(tables)
    if [stepper is not None, command is not None, bool(paths)].count(True) != 1:
        raise InputError(
            "give one thing to verify: a stepper, a case with a command, or a case with its tables."
        )
    require_python([stepper], form)
    if out is not None:
        check_writable(Path(out))
    studying, illustrated = portion(progress, 0, 0.7 if out else 1), out is not None
    words: list[object]
    if stepper is not None and not on_fields:
        if case is not None or until is not None or parameters:
            raise InputError(
                "a stepper is verified on a battery of its own, so it takes no case. To try it on "
                "one, use `testbench converge CASE --method FILE.py:FUNCTION`."
            )
        method = user_method(stepper, form, timeout)
        results = verify_stepper(method, choices, studying, illustrated)
        words = ["--stepper", stepper if isinstance(stepper, str) else method]
        words += [f"--form={form}"] * bool(form)
    elif loaded is None:
        raise InputError("no case is given. Name the one that the solver solves.")
    else:
        program = None if command is None else Program.of(command, timeout)
        codes = [x for x in (stepper, *paths) if on_fields and is_python(x)]
        saved = [x for x in paths if not (on_fields and is_python(x))]
        request = Request(loaded, choices, codes, program, saved, timeout=timeout)
        results = run_studies(subjects_of([request]), AFRESH, studying, illustrated)
        words = [case, *(["--command", shlex.join(program.words)] if program else codes)]
        words += [x if isinstance(x, str | os.PathLike) else "TABLE" for x in saved]
        words += ["--averages"] * averages
        words += [f"--set={name}={value}" for name, value in (parameters or {}).items()]
        words += [f"--until={until}"] * (until is not None)
    found = Verification(each for result in results for each in result.convergence)
    if found.passed is not False:  # page one explains only failures unless it is given a remark
        results[0].exhibits.insert(0, remark(f"{found.method}: {found.verdict}", found.message))
    words = ["verify", *words, *order_words(order), *[f"--within={within}"] * bool(within)]
    words += [f"--skip={each}" for each in skip]
    _publish(f"Verification of {found[0].method}", results, words, out, progress)
    return found


def _fields_in(given: Sequence[Any]) -> list[Any]:
    """Lists are opened, unless one is a single grid's arrays."""

    def several(each: Any) -> bool:
        if isinstance(each, tuple | list):
            return not any(isinstance(x, np.ndarray) and not x.dtype.names for x in each)
        return isinstance(each, Iterator | Set | ValuesView)

    return [x for each in given for x in (each if several(each) else [each])]


def assert_order(stepper: StepperLike, order: float, *, form: str | None = None) -> None:
    """For a test suite: fail, with the diagnosis, unless `stepper` has at least this order."""
    __tracebackhide__ = True
    found = verify(stepper=stepper, order=order, form=form)
    if not found.passed:
        raise AssertionError(f"order {order:g} is not confirmed for {found[0].method}.\n{found!r}")


def gci(
    table: FileName | Mapping[str, Sequence[float]],
    dimensions: int | None = None,
    *,
    order: Orders = None,
    column: Mapping[str, str] | None = None,
    out: FileName | None = None,
    progress: Progress = silent,
) -> Findings[Extrapolation]:
    """Richardson extrapolation and the grid convergence index of each quantity in a table.

    `table` is a file, a DataFrame or a dict of columns. One column is h, dt, dx, N or cells.
    `column` says what any of them is: a quantity, an error, the size, or one to ignore.
    """
    if dimensions not in (None, 1, 2, 3):
        raise InputError(f"dimensions is {dimensions}; give 1, 2 or 3.")
    if out is not None:
        check_writable(Path(out))
    read = Path(table) if isinstance(table, str | os.PathLike) else table_of(table)
    found = GridStudy(study_grids(zones_in(read, dimensions, column), orders_of(order)))
    source = str(read) if isinstance(read, Path) else read.source
    result = grid_result(found, Path(source).name)
    words = (
        ["gci", source]
        + [f"--column={name}={role}" for name, role in (column or {}).items()]
        + [f"--dimensions={dimensions}"] * bool(dimensions)
        + order_words(order)
    )
    _publish("Grid convergence", [result], words, out, progress)
    return found


def _publish(
    title: str,
    cases: list[CaseResult],
    words: Sequence[object],
    out: FileName | None,
    progress: Progress,
) -> None:
    if out is not None:
        results = Results(title, cases, provenance(command_line(*words)))
        publish(results, Path(out), progress=portion(progress, 0.7, 1))
