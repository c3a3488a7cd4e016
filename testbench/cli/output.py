"""Printing for people and for programs."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import click

from testbench.base.progress import Progress, silent

Cell = str | int | float | None


def print_json(data: object, leave_out: Sequence[str] = ()) -> None:
    """`leave_out` names fields of a list's records that only a figure would want."""
    from testbench.results.store import to_data

    plain = to_data(data)
    if leave_out:
        plain = [
            {key: value for key, value in row.items() if key not in leave_out} for row in plain
        ]
    click.echo(json.dumps(plain, allow_nan=False, indent=2))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Aligned, and wrapped to a terminal's width. Text is never read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_header=any(columns), show_edge=False, pad_edge=False)
    for i, column in enumerate(columns):
        table.add_column(Text(column), overflow="fold", no_wrap=i < len(columns) - 1)
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _cell(value: Cell) -> str:
    if isinstance(value, float):
        return f"{value:.5g}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else value


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """On standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress
    from rich.console import Console

    label = progress.TextColumn("{task.description}", markup=False)
    columns = (
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        label,
    )
    with progress.Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("starting (the first run compiles)", total=1)
        yield lambda text, done: bar.update(task, description=text, completed=min(done, 0.999))
