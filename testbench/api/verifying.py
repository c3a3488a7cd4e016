"""`tb.verify` and `tb.assert_order`."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence, Set, ValuesView
from typing import Any

import numpy as np

from testbench.api.arguments import CaseLike, load_any_case
from testbench.api.command_line import options_given, order_options, timeout_option
from testbench.api.publishing import (
    STUDY_FRACTION,
    FileName,
    check_report_folder,
    verification_title,
    write_report_of,
)
from testbench.api.results import VerificationResult
from testbench.base.errors import InputError, require_positive
from testbench.base.orders import Orders, orders_by_name
from testbench.base.progress import Progress, no_progress, showing_progress, sub_progress
from testbench.base.time_limit import DEFAULT_TIMEOUT
from testbench.contracts import Choices, Request
from testbench.experiments.ode.choice import require_python_for_form
from testbench.experiments.ode.subject import resolve_solver
from testbench.methods.rules import Method
from testbench.problems.field.case import FieldCase
from testbench.problems.sde.case import checked_calculus
from testbench.problems.sph.case import SphCase
from testbench.readers.in_memory import split_runs
from testbench.results.exhibits import METHOD, remark
from testbench.solvers.ode.first_use import interpreting_short_runs
from testbench.solvers.sde.paths import checked_seed
from testbench.studies.battery import verify_stepper
from testbench.studies.execute import UNCACHED_WORKERS
from testbench.studies.harness import run_studies
from testbench.studies.stochastic_battery import read_if_stochastic, verify_stochastic
from testbench.studies.subjects import build_subjects
from testbench.usercode.loading import Loaded, is_python, load_object
from testbench.usercode.program import Command, Program
from testbench.usercode.run_function import load_run_function

StepperLike = Callable[..., Any] | FileName
_SAVED_RUN = re.compile(r"\.(csv|tsv|dat|txt|out|xy|xlsx|np[yz]|p?vt[a-z]|pvd)$", re.IGNORECASE)
_NO_CASE = (
    "no case is given. Name the case that your solver solves. With no exact solution, use "
    "`testbench gci`, which compares the runs with each other."
)


@showing_progress
@interpreting_short_runs()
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
    norm: str | Sequence[str] = (),
    calculus: str | None = None,
    seed: int | None = None,
    until: float | None = None,
    parameters: Mapping[str, float] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    out: FileName | None = None,
    progress: Progress = no_progress,
) -> VerificationResult:
    """Check your own solver, or its results, and say where it is wrong.

    There are six ways to call it:

    - `verify(step, order=4)` tries a Python step, loop or class on a battery of problems.
    - `verify(case, run, order=2)` calls `run(steps)`, `run(dt)` or `run(tol)`, which runs your
      solver on the case and returns the solution, at ever smaller steps or tolerances.
    - `verify(case, command="./solver {dt}", order=2)` runs a program at ever smaller steps.
    - `verify(case, "a.csv", "b.csv", "c.csv", order=2)` reads runs saved at several step sizes.
    - `verify(case, solution, within=1e-3)` judges one run by its error.
    - `verify(field_case, solve, order=2)` refines the grid of a PDE code, `solve(n, steps)`.

    Parameters
    ----------
    case : str, path, case or callable, optional
        The problem that your solver solves. A Python solver may stand here in place of a case.
    *tables : path, DataFrame, result of SciPy or Diffrax, `(t, y)` or callable
        Saved runs of the case, or a function (or "FILE.py:NAME") that returns one. For a field
        case, a file or a dict of arrays for each grid, or the function that solves it.
    stepper : callable or str, optional
        A Python solver, or "FILE.py:NAME", to try on the battery.
    command : str or list of str, optional
        A program that prints a table. Its arguments may hold `{dt}`, `{steps}`, `{tol}`, `{n}`,
        `{until}` and `{out}`.
    form : str, optional
        How the Python solver is called, if that can't be worked out, as in
        "f(y, t), y0, t0, t1, n -> t, y".
    order : float or dict, optional
        The order that you claim, or several by name, as in `{"space": 2, "time": 1}`. Without it
        the order is only measured.
    within : float, optional
        The largest error that a single run may have, as a fraction of the solution's size. For an
        adaptive solver, the most that its error may be as a multiple of its tolerance.
    skip : str or list of str, optional
        Conditions of the battery, or states of a table, to leave out. They are listed in `limits`.
    averages : bool, default False
        Whether a field's values are cell averages, and not point values.
    norm : str or list of str, optional
        The norms in which to judge a field, of "L1", "L2", "Linf" and "H1". By default, all that
        its data allow.
    calculus : {"ito", "stratonovich"}, optional
        The equation that a stochastic solver is claimed to solve. By default this is found out.
    seed : int, optional
        Chooses the Brownian paths for a stochastic solver. By default, 0.
    until : float, optional
        The end of the span, in place of the case's own.
    parameters : dict, optional
        New values for the case's parameters or, by the name of a state, its initial values.
    timeout : float, default 60
        The time limit on each run of your code, in seconds.
    out : path, optional
        A folder in which to write an HTML and a PDF report.
    progress : callable, optional
        Called as `progress(label, fraction_done)` while the work goes on. By default, work that
        takes more than a few seconds shows its progress on standard error.

    Returns
    -------
    VerificationResult
        The findings. The result is true only if something was checked and every check holds.

    Examples
    --------
    >>> import testbench as tb
    >>> def heun(f, t, y, h):
    ...     slope = f(t, y)
    ...     return y + h / 2 * (slope + f(t + h, y + h * slope))
    >>> tb.verify(heun, order=2).verdict
    'confirmed'

    >>> from scipy.integrate import solve_ivp
    >>> decay = lambda t, y: -y
    >>> run = solve_ivp(decay, (0, 5), [1.0])
    >>> tb.verify(tb.Case(decay, (0, 5), [1.0]), run, within=1e-6).verdict
    'outside'

    >>> import numpy as np
    >>> def run(steps):  # the trapezoidal rule on the same decay
    ...     h, k = 5 / steps, np.arange(steps + 1)
    ...     return k * h, ((2 - h) / (2 + h)) ** k
    >>> tb.verify(tb.Case(decay, (0, 5), [1.0]), run, order=2).verdict
    'confirmed'
    """
    require_positive("timeout", timeout)
    require_positive("within", within)
    skip = [skip] if isinstance(skip, str) else list(skip)
    norms = [norm] if isinstance(norm, str) else list(norm)
    choices = Choices(
        studies=["convergence"],
        order=orders_by_name(order),
        within=within,
        averages=averages,
        norm=norms,
        skip=skip,
        seed=checked_seed(seed),
        calculus=checked_calculus(calculus),
    )
    if stepper is None and is_python(case) and (callable(case) or not (tables or command)):
        case, stepper = None, case
    if tables and isinstance(case, str | os.PathLike) and _SAVED_RUN.search(os.fspath(case)):
        raise InputError(_NO_CASE)
    loaded = None if case is None or callable(case) else load_any_case(case, parameters, until)
    solves_for_fields = isinstance(loaded, FieldCase | SphCase)
    if norms and not solves_for_fields:
        raise InputError("norm: is for a code that solves for fields. Leave it out.")
    runs = _one_item_for_each_grid(tables) if solves_for_fields else split_runs(tables)
    mixes_runs = not solves_for_fields and len(runs) > 1 and any(map(_is_code, runs))
    if [stepper is not None, command is not None, bool(runs)].count(True) != 1 or mixes_runs:
        raise InputError(
            "give one thing to verify: a stepper, or a case with a command, with a function that "
            "runs it, or with its tables."
        )
    require_python_for_form([stepper], form)
    check_report_folder(out)
    illustrated = out is not None
    study_progress = sub_progress(progress, 0, STUDY_FRACTION if illustrated else 1)

    arguments: list[object]
    if stepper is not None and not solves_for_fields:
        if case is not None or until is not None or parameters:
            raise InputError(
                "a stepper is verified on a battery of its own, so it takes no case. To try it on "
                "one, use `testbench converge CASE --method FILE.py:FUNCTION`. A function "
                "of the steps goes after the case: `testbench verify CASE FILE.py:run`."
            )
        solver = Loaded(*load_object(stepper, timeout))
        if stochastic := read_if_stochastic(solver, form, choices, timeout):
            cases = verify_stochastic(stochastic, choices, study_progress, illustrated)
        else:
            method = _battery_method(solver, form, timeout)
            cases = verify_stepper(method, choices, study_progress, illustrated)
        arguments = ["--stepper", stepper]
    elif loaded is None:
        raise InputError(_NO_CASE)
    else:
        program = None if command is None else Program.from_command(command, timeout)
        codes = [each for each in (stepper, *runs) if _is_code(each)]
        saved = [each for each in runs if not _is_code(each)]
        solvers = codes if solves_for_fields else [load_run_function(x, timeout) for x in codes]
        request = Request(loaded, choices, solvers, program, saved, timeout=timeout)
        cases = run_studies(
            build_subjects([request]), UNCACHED_WORKERS, study_progress, illustrated
        )
        arguments = [case, *(["--command", shlex.join(program.argv)] if program else [])]
        arguments += [*codes, *saved]

    result = VerificationResult(finding for each in cases for finding in each.convergence)
    if out is not None:
        if result.passed is not False:  # page one explains only failures, unless it has a remark
            summary = remark(f"{METHOD}: {result.verdict}", result.message).of(result.method)
            cases[0].exhibits.insert(0, summary)
        arguments += options_given(form=form, averages=averages, calculus=calculus, seed=seed)
        arguments += [f"--norm={name}" for name in norms]
        arguments += [f"--set={name}={value}" for name, value in (parameters or {}).items()]
        arguments += [*options_given(until=until), *order_options(order), *timeout_option(timeout)]
        arguments += [*options_given(within=within), *(f"--skip={name}" for name in skip)]
        title = verification_title(cases[0], [each for each in runs if not _is_code(each)])
        write_report_of(title, cases, "verify", arguments, out, progress)
    return result


def _battery_method(stepper: Loaded, form: str | None, timeout: float) -> Method:
    """Return a user's stepper as a method, or refuse a run function, which has lost its case."""
    solver = resolve_solver(stepper, form, timeout)
    if isinstance(solver, Method):
        return solver
    raise InputError(
        f"{solver.name} runs a problem of its own, so it needs that problem's case. Write "
        f"verify(case, {solver.name}), where case is tb.Case(f, t_span, y0) or a case file."
    )


def _is_code(given: object) -> bool:
    """Return whether this is a user's code, and not a result that has a method such as `solve`."""
    is_result = hasattr(given, "shape") or (hasattr(given, "t") and hasattr(given, "y"))
    return is_python(given) and not is_result


def _one_item_for_each_grid(given: Sequence[Any]) -> list[Any]:
    """Flatten lists of grids, but leave a tuple that holds a single grid's arrays as it is."""

    def holds_several(item: Any) -> bool:
        if isinstance(item, tuple | list):
            return not any(isinstance(part, np.ndarray) and not part.dtype.names for part in item)
        return isinstance(item, Iterator | Set | ValuesView)

    return [grid for item in given for grid in (item if holds_several(item) else [item])]


def assert_order(stepper: StepperLike, order: float, *, form: str | None = None) -> None:
    """Fail a test, with the diagnosis, unless a Python solver has at least this order.

    Parameters
    ----------
    stepper : callable or str
        A Python step, loop or class, or "FILE.py:NAME".
    order : float
        The order that you claim for the solver.
    form : str, optional
        How the solver is called, if that can't be worked out. See `verify`.

    Returns
    -------
    None
        Nothing is returned if the order is confirmed.

    Raises
    ------
    AssertionError
        If the solver fails the battery of `verify`, or the battery can't decide.

    Examples
    --------
    >>> import testbench as tb
    >>> tb.assert_order(lambda f, t, y, h: y + h * f(t, y), 1)
    """
    __tracebackhide__ = True
    result = verify(stepper=stepper, order=order, form=form)
    if not result.passed:
        raise AssertionError(f"order {order:g} is not confirmed for {result.method}.\n{result!r}")
