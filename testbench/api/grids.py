"""`tb.gci`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from testbench.api.command_line import options_given, order_options
from testbench.api.publishing import FileName, check_report_folder, write_report_of
from testbench.api.results import GciResult
from testbench.base.errors import InputError
from testbench.base.orders import Orders, orders_by_name
from testbench.base.progress import Progress, no_progress, showing_progress
from testbench.readers.grids import read_grid_studies, table_from_columns
from testbench.studies.grids import grid_result, study_grids


@showing_progress
def gci(
    table: FileName | Mapping[str, Sequence[float]],
    dimensions: int | None = None,
    *,
    order: Orders = None,
    column: Mapping[str, str] | None = None,
    out: FileName | None = None,
    progress: Progress = no_progress,
) -> GciResult:
    """Extrapolate each quantity of a grid study to a spacing of zero, and give its error band.

    The band is Roache's grid convergence index (GCI). No case and no exact solution are needed.

    Parameters
    ----------
    table : path, DataFrame or dict of columns
        A row for each grid. One column is the grid's size, named `h`, `dt`, `dx`, `N` or `cells`.
        Each other column is a quantity, or an error if its name says so.
    dimensions : {1, 2, 3}, optional
        The number of space dimensions, if the grid's size is given as a count of cells.
    order : float or dict, optional
        The order that you claim, for all columns or by name. Without it the order is only measured.
    column : dict, optional
        How to read any column whose name misleads: as a "quantity", an "error" or the "size", or
        "ignore".
    out : path, optional
        A folder in which to write an HTML and a PDF report.
    progress : callable, optional
        Called as `progress(label, fraction_done)` while the report is written.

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
    """
    if dimensions not in (None, 1, 2, 3):
        raise InputError(f"dimensions is {dimensions}; give 1, 2 or 3.")
    check_report_folder(out)
    source = Path(table) if isinstance(table, str | os.PathLike) else table_from_columns(table)
    result = GciResult(
        study_grids(read_grid_studies(source, dimensions, column), orders_by_name(order))
    )
    if out is not None:
        name = str(source) if isinstance(source, Path) else source.source
        roles = [f"--column={title}={role}" for title, role in (column or {}).items()]
        arguments = ["gci", name, *roles, *options_given(dimensions=dimensions)]
        cases = [grid_result(result, Path(name).name)]
        write_report_of("Grid convergence", cases, arguments + order_options(order), out, progress)
    return result
