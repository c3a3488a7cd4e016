"""Finds the thermodynamic output of each run in a LAMMPS log, and joins the runs into one table."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from testbench.base.errors import InputError
from testbench.readers.tables.numbers import is_number
from testbench.sentences import columns as column_sentences

RUN_STARTS = ("Per MPI rank memory allocation", "Memory usage per processor")
RUN_END = "Loop time of"


@dataclass
class _Run:
    header_line: int
    names: list[str]
    rows: list[int] = field(default_factory=list)
    """The line of each row."""
    other_lines: list[int] = field(default_factory=list)
    """The lines among the rows that hold something else, such as a warning."""


def is_lammps_log(lines: Sequence[str]) -> bool:
    """Return whether some line is one that LAMMPS prints before or after each run."""
    marks = (*RUN_STARTS, RUN_END)
    return any(line.startswith(marks) for line in lines)


def thermo_lines(lines: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the log with all but one header and the rows left blank, and notes on what is lost.

    The columns are those of the last run that took a step. A run that lacks any is left out.
    """
    runs = _find_runs(lines)
    if not runs:
        raise InputError(
            "is a LAMMPS log with no columns of output. Use `thermo_style custom` or `one`."
        )
    names = next((run for run in reversed(runs) if len(run.rows) > 1), runs[-1]).names
    joined = [run for run in runs if set(names) <= set(run.names)]
    table = [""] * len(lines)
    table[joined[0].header_line - 1] = "\t".join(names)
    last_line, last_step = None, None
    for run in joined:
        columns = [run.names.index(name) for name in names]
        for line_number in run.rows:
            cells = lines[line_number - 1].split()
            table[line_number - 1] = "\t".join(cells[j] for j in columns)
        # A run begins by printing again the step at which the one before it ended.
        if last_line and len(run.rows) > 1 and _step(lines, run, run.rows[0]) == last_step:
            table[last_line - 1] = ""
        last_line, last_step = run.rows[-1], _step(lines, run, run.rows[-1])
    notes = []
    if len(runs) > 1:
        left_out = [run.header_line for run in runs if run not in joined]
        notes.append(column_sentences.runs_joined(len(joined), left_out))
    if skipped := [line_number for run in joined for line_number in run.other_lines]:
        notes.append(column_sentences.text_skipped(skipped[0], len(skipped)))
    return table, notes


def _step(lines: Sequence[str], run: _Run, line_number: int) -> str:
    """Return the cell that says how far a row is: its step, or its time, or else its first."""
    column = next((run.names.index(name) for name in ("Step", "Time") if name in run.names), 0)
    return lines[line_number - 1].split()[column]


def _find_runs(lines: Sequence[str]) -> list[_Run]:
    """Return the runs that have rows. The last may have been cut short."""
    runs = []
    run = None
    awaits_header = False
    for line_number, line in enumerate(lines, 1):
        cells = line.split()
        if not cells:
            continue
        if line.startswith((*RUN_STARTS, RUN_END)):
            run, awaits_header = None, line.startswith(RUN_STARTS)
        elif (awaits_header or cells[0] == "Step") and _are_keywords(cells):
            run, awaits_header = _Run(line_number, cells), False
            runs.append(run)
        elif run and len(cells) == len(run.names) and is_number(cells[0]):
            run.rows.append(line_number)
        elif run:
            run.other_lines.append(line_number)
    return [run for run in runs if run.rows]


def _are_keywords(cells: Sequence[str]) -> bool:
    """Return whether the words of a line may be names of columns, unlike those of a warning."""
    return all(cell[0].isalpha() and not cell.endswith(":") for cell in cells)
