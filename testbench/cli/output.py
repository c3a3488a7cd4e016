"""Printing for people and for programs."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

import click

from testbench.base.progress import Progress, compile_watchers, silent

Cell = str | int | float | None
COMPILING = "compiling for first use"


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
    """On standard error, if that is a terminal. If not, a line there tells of any compiling."""
    with _bar() if sys.stderr.isatty() else nullcontext((silent, _log_line())) as (shown, watcher):
        compile_watchers.append(watcher)
        try:
            yield shown
        finally:
            compile_watchers.remove(watcher)


def _log_line() -> Callable[[int], None]:
    context = click.get_current_context(silent=True)
    said = bool(context and context.params.get("as_json"))  # which promises nothing else

    def watcher(change: int) -> None:
        nonlocal said
        if not said:
            said = True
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
            bar.update(task, note=f"{COMPILING}; " * (compiles > 0), refresh=change > 0)

        yield show, watcher
