"""Printing for people and for programs."""

import json
import os
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import click

from testbench.base.progress import COMPILING, Progress, ticking_line, watching_compiles

Cell = str | int | float | None
MAX_WIDTH = 100
"""The columns that output may take. Longer lines of prose are hard to read."""
EXPLANATION_COLUMNS = ("why", "message")


def print_json(data: object, leave_out: Sequence[str] = ()) -> None:
    """Print strict JSON. `leave_out` names fields of a list's records that only a figure needs."""
    from testbench.results.store import to_data

    plain = to_data(data)
    if leave_out:
        plain = [
            {key: value for key, value in row.items() if key not in leave_out} for row in plain
        ]
    click.echo(json.dumps(plain, allow_nan=False, indent=2))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Print a table that fits the terminal. Text is never read as markup.

    A last column of explanations is printed under the table, each after its row's first cell.
    """
    table_rows = [[_format_cell(value) for value in row] for row in rows]
    if columns[-1] not in EXPLANATION_COLUMNS:
        _print_aligned(columns, table_rows)
        return
    _print_aligned(columns[:-1], [row[:-1] for row in table_rows])
    explained = [row for row in table_rows if row[-1]]
    first_cells = [row[0] for row in table_rows]
    label_cells = 1 if len(set(first_cells)) == len(first_cells) else 2
    if explained:
        click.echo()
    for row in explained:
        print_paragraph(f"{', '.join(row[:label_cells])}: {row[-1]}", indent="  ")


def print_paragraph(text: str, indent: str = "") -> None:
    """Print text that is wrapped to the width of the output. Its own line breaks are kept."""
    for line in text.split("\n"):
        click.echo(
            textwrap.fill(
                line,
                _output_width(),
                subsequent_indent=indent,
                break_long_words=False,
                break_on_hyphens=False,
            )
        )


def _output_width() -> int:
    if sys.stdout.isatty():
        return min(MAX_WIDTH, shutil.get_terminal_size().columns)
    return MAX_WIDTH


def _print_aligned(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_header=any(columns), show_edge=False, pad_edge=False)
    for column in columns:
        table.add_column(Text(column), overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console(width=_output_width())
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _format_cell(value: Cell) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.5g}"
    return f"{value:,}" if isinstance(value, int) else value


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show a progress bar if standard error is a terminal. Otherwise, print lines at intervals.

    A command enters this before its imports, which can take seconds on a slow disk.
    """
    if sys.stderr.isatty():
        with _bar() as (show, watcher), watching_compiles(watcher):
            yield show
    elif _prints_json() and not _has_separate_streams():
        with watching_compiles(lambda change: None):
            yield lambda label, done: None
    else:
        with ticking_line() as line, watching_compiles(_compile_notice()):
            yield line


def _prints_json() -> bool:
    context = click.get_current_context(silent=True)
    return bool(context and context.params.get("as_json"))


def _has_separate_streams() -> bool:
    """Return whether standard error is known to go elsewhere than standard output does."""
    try:
        return not os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except (OSError, ValueError):
        return False


def _compile_notice() -> Callable[[int], None]:
    """Return a watcher that says once that compiling has begun, unless the output is JSON."""
    stay_quiet = _prints_json()

    def watcher(change: int) -> None:
        nonlocal stay_quiet
        if not stay_quiet:
            stay_quiet = True
            click.echo(f"{COMPILING.capitalize()}.", err=True)

    return watcher


@contextmanager
def _bar() -> Iterator[tuple[Progress, Callable[[int], None]]]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[note]}{task.description}", markup=False),
    )
    with progress.Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    ) as bar:
        task, compiles = bar.add_task("starting", total=1, note=""), 0

        def show(text: str, done: float) -> None:
            bar.update(task, description=text, completed=min(done, 0.999))

        def watcher(change: int) -> None:
            nonlocal compiles
            compiles += change
            bar.update(task, note=f"{COMPILING}; " if compiles > 0 else "", refresh=change > 0)

        yield show, watcher
