"""`tb.gci`."""

import numbers
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from testbench.api.command_line import options_given, order_options, timeout_option
from testbench.api.publishing import (
    STUDY_FRACTION,
    FileName,
    check_report_folder,
    grid_study_title,
    write_report_of,
)
from testbench.api.results import GciResult
from testbench.base.errors import InputError, require_positive
from testbench.base.orders import Orders, orders_by_name
from testbench.base.progress import Progress, no_progress, showing_progress, sub_progress
from testbench.base.time_limit import DEFAULT_TIMEOUT
from testbench.exhibits.grids.report import grid_result
from testbench.studies.grids.band_table import check_band_table, write_band_table
from testbench.studies.grids.options import GridOptions, ReadAs, parse_along, parse_size
from testbench.studies.grids.request import as_runs, name_of_runs, study_saved
from testbench.usercode.program import Command, Program


@showing_progress
def gci(
    table: FileName | Mapping[str, Any] | Sequence[Any] | Callable[..., Any] | None = None,
    dimensions: int | None = None,
    *,
    command: Command | None = None,
    order: Orders = None,
    size: Mapping[str, Sequence[float]] | str | None = None,
    along: Mapping[str, float] | str | None = None,
    averages: bool = False,
    kind: ReadAs | None = None,
    column: Mapping[str, str] | None = None,
    target: float | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    csv: FileName | None = None,
    out: FileName | None = None,
    export: bool = False,
    progress: Progress = no_progress,
) -> GciResult:
    """Estimate the discretisation error of a simulation, from its results on several grids.

    The band is Roache's grid convergence index (GCI). No case and no exact solution are needed.

    Parameters
    ----------
    table : path, DataFrame, dict of columns, a list of those, or callable
        One table has a row for each grid, and a column `h`, `dt`, `dx`, `N` or `cells` for its
        size. A list has one field, profile, time series or history for each grid. A function, such
        as `solve(n)`, `solve(steps)` or `solve(dt)`, is run to get those.
    dimensions : {1, 2, 3}, optional
        The number of space dimensions, if the grid's size is given as a count of cells.
    command : str or list of str, optional
        A program to run in place of `table`. Its arguments may hold `{n}`, `{h}`, `{steps}`, `{dt}`
        and `{out}`.
    order : float or dict, optional
        The order that you claim, for all quantities or by name. Without it the order is only
        measured. With two grids it is assumed.
    size : dict, optional
        Each run's size, where its points don't tell, as in `{"cells": [1152, 4608, 18432]}`. For a
        function or a program, the sizes to run it at.
    along : str or dict, optional
        A line through a field, such as "x=0.5", to study in place of the whole field.
    averages : bool, default False
        Whether a field's values are cell averages, and not point values.
    kind : {"series", "history"}, optional
        Whether rows against time get a band at each time, or give their final value or their mean.
        By default that is worked out from them.
    column : dict, optional
        How to read any column whose name misleads: as a "quantity", an "error" or the "size", or
        "ignore".
    target : float, optional
        A GCI to aim for, as a fraction. Each finding's `target_h` is the grid that would give it.
    timeout : float, default 60
        The time limit on each run of your code, in seconds.
    csv : path, optional
        A file for the finest run's coordinates, and each quantity with half its band.
    out : path, optional
        A folder in which to write an HTML and a PDF report.
    export : bool, default False
        Whether also to write each of the report's figures and tables as files for a paper.
    progress : callable, optional
        Called as `progress(label, fraction_done)` while the work goes on.

    Returns
    -------
    GciResult
        A finding for each quantity, with its `order`, `extrapolated` value and `gci`.

    Examples
    --------
    >>> import testbench as tb
    >>> result = tb.gci({"h": [0.1, 0.15, 0.4], "drag": [1.01, 1.0225, 1.16]})
    >>> print(f"order {result.order:.2f}, limit {result.extrapolated:.3f}, GCI {result.gci:.2%}")
    order 2.00, limit 1.000, GCI 1.24%

    >>> import numpy as np
    >>> def solve(n):
    ...     x = np.linspace(0, 1, n + 1)
    ...     return {"x": x, "u": (1 + 1 / n) ** (n * x)}  # Euler's method for u' = u
    >>> result = tb.gci(solve, order=1)
    >>> band = result.pointwise
    >>> bool(result), all(abs(band.values - np.exp(band.coordinates["x"])) <= band.uncertainty)
    (True, True)
    """
    if not isinstance(dimensions, numbers.Real | None):
        raise InputError("dimensions: is not a number. Put runs in a list, as in gci([a, b, c]).")
    options = GridOptions(
        orders_by_name(order),
        dimensions,
        column or {},
        parse_size(size),
        parse_along(along),
        averages,
        kind,
        target,
    )
    require_positive("timeout", timeout)
    if (table is None) == (command is None):
        raise InputError("give one thing to study: a table, a file for each grid, or a command.")
    if export and out is None:
        raise InputError("export: needs the report's folder. Add --out DIR.")
    check_report_folder(out)
    if csv is not None:
        check_band_table(Path(csv))

    study_progress = sub_progress(progress, 0, 1 if out is None else STUDY_FRACTION)
    items = [] if table is None else as_runs(table)
    arguments = list(items)
    if command is not None or (len(items) == 1 and _is_function(items[0])):
        # Loading a user's code imports the engines, which saved results need not wait for.
        from testbench.studies.grids.code import study_code
        from testbench.usercode.refined import refined_function, refined_program

        if command is None:
            code = refined_function(items[0], timeout)
        else:
            program = Program.from_command(command, timeout)
            code, arguments = refined_program(program), ["--command", shlex.join(program.argv)]
        name, result = code.name, GciResult(study_code(code, options, study_progress))
    else:
        name, result = name_of_runs(items), GciResult(study_saved(items, options, study_progress))

    if csv is not None:
        write_band_table(Path(csv), result)
    if out is not None:
        arguments += [*_as_arguments(options), *order_options(order), *timeout_option(timeout)]
        cases = [grid_result(result, name)]
        title = grid_study_title(result, name)
        write_report_of(title, cases, "gci", arguments, out, progress, export)
    return result


def _is_function(given: object) -> bool:
    """Return whether this is a function, or names one as FILE.py:NAME."""
    is_name = isinstance(given, str | os.PathLike) and re.search(r"\.py(:|$)", os.fspath(given))
    return callable(given) or bool(is_name)


def _as_arguments(options: GridOptions) -> list[str]:
    """Return the command's options that say the same."""
    sizes = {name: ",".join(f"{x:.15g}" for x in each) for name, each in options.size.items()}
    along = ",".join(f"{name}={value:.15g}" for name, value in options.along.items())
    return [
        *(f"--column={name}={role}" for name, role in options.column.items()),
        *(f"--size={name}={text}" for name, text in sizes.items()),
        *options_given(dimensions=options.dimensions, along=along, averages=options.averages),
        *options_given(kind=options.kind, target=options.target),
    ]
