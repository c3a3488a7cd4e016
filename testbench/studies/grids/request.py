"""What is asked of a grid study, and the one function that makes any such study."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from testbench.analysis.extrapolation import Extrapolation
from testbench.base.errors import InputError
from testbench.base.progress import Progress
from testbench.readers.grids import MAX_GRIDS, read_grid_studies, table_from_columns
from testbench.readers.runs.reader import read_run
from testbench.sentences import grids as grid_sentences
from testbench.sentences.phrases import listed, paragraph
from testbench.studies.grids.options import GridOptions
from testbench.studies.grids.runs import study_runs
from testbench.studies.grids.tables import study_tables

ROUND_CELLS_DIGITS = 2
"""The cells of a grid that is only predicted are given to this many digits."""


def study_saved(given: Any, options: GridOptions, progress: Progress) -> list[Extrapolation]:
    """Return the findings on a table, or on a list with one result for each run."""
    items = as_runs(given)
    if len(items) == 1:
        return conclude(_study_table(items[0], options), options)
    if not 0 < len(items) <= MAX_GRIDS:
        raise InputError(f"{len(items)} runs are given. Give from 2 to {MAX_GRIDS}, or one table.")
    runs = []
    for i, item in enumerate(items):
        source = os.fspath(item) if isinstance(item, str | os.PathLike) else f"run {i + 1}"
        progress(f"reading {source}", i / len(items))
        runs.append(read_run(item, source, options.column, options.first_axis))
    return conclude(study_runs(runs, options), options)


def as_runs(given: Any) -> list[Any]:
    """Return a list of runs as it is, and anything else as a list of one table."""
    is_single = isinstance(given, str | bytes | os.PathLike | Mapping) or hasattr(given, "columns")
    return [given] if is_single or not hasattr(given, "__iter__") else list(given)


def name_of_runs(items: Sequence[object]) -> str:
    """Return what a report calls a study of these files."""
    names = [Path(item).name for item in items if isinstance(item, str | os.PathLike)]
    if len(items) == 1:
        return names[0] if names else "the table"
    return listed(names, 3) if len(set(names)) == len(items) else "the runs"


def _study_table(table: Any, options: GridOptions) -> list[Extrapolation]:
    for name in ("size", "along", "averages", "kind"):
        if getattr(options, name):
            raise InputError(
                f"{name}: is for a study with a file for each run, and only one is given. Give the "
                "others, or for a table with a row for each grid leave it out."
            )
    source = Path(table) if isinstance(table, str | os.PathLike) else table_from_columns(table)
    zones = read_grid_studies(source, options.dimensions, options.column, bool(options.orders))
    return study_tables(zones, options)


def conclude(findings: Sequence[Extrapolation], options: GridOptions) -> list[Extrapolation]:
    """Add to each finding what a pass does not show, and the grid for any target."""
    concluded = []
    for finding in findings:
        sentences = [finding.message]
        if finding.outcome == "pass" and not finding.is_error:
            sentences.append(grid_sentences.agreement_only())
        target_h = None
        if options.target and not finding.is_error:
            target_h, advice = _grid_for_target(finding, options.target)
            sentences.append(advice)
        concluded.append(replace(finding, message=paragraph(sentences), target_h=target_h))
    return concluded


def _grid_for_target(finding: Extrapolation, target: float) -> tuple[float | None, str]:
    """Return the h at which the band would meet a target, and a sentence on it."""
    gci, order, h = finding.gci, finding.band_order, finding.h
    has_order = finding.order or len(h) == 2
    if not (gci and order and has_order):
        return None, grid_sentences.target_needs_order(target)
    own_error = finding.run_errors[0] / abs(finding.values[0]) if finding.run_errors else 0
    if own_error >= target:
        return None, grid_sentences.target_under_run_error(target)
    if finding.unconverged_in and gci > target:
        return None, grid_sentences.target_needs_convergence(target)
    refinement = ((gci - own_error) / (target - own_error)) ** (1 / order)
    if refinement <= 1:
        return h[0] / refinement if refinement else None, grid_sentences.target_met(target)
    cells = None
    if len(finding.cells) > 1 and finding.cells[0] > finding.cells[1]:
        dimensions = round(math.log(finding.cells[0] / finding.cells[1], h[1] / h[0]))
        cells = int(float(f"{finding.cells[0] * refinement**dimensions:.{ROUND_CELLS_DIGITS}g}"))
    advice = grid_sentences.grid_for_target(target, h[0] / refinement, refinement, cells)
    return h[0] / refinement, advice
