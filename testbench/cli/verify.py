"""The `testbench verify` command."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from testbench.cli import options
from testbench.cli.converge import show_convergence, show_ladders, show_stochastic_battery
from testbench.cli.fields import show_fields
from testbench.cli.loading import loading_command
from testbench.cli.output import print_json, print_paragraph, print_table, progress_bar

if TYPE_CHECKING:
    from testbench.results.records import Convergence

out = click.option("--out", type=Path, metavar="DIR", help="Also write an HTML and a PDF report.")


@click.command()
@click.argument("case", required=False)
@click.argument("tables", nargs=-1, metavar="[FILE.py:FUNCTION | TABLE...]")
@click.option(
    "--stepper", metavar="FILE.py:FUNCTION",
    help="A Python step, loop or class, to try on a battery of problems.",
)  # fmt: skip
@options.form
@options.command
@options.order
@click.option(
    "--within", type=options.NUMBER, metavar="E",
    help="The largest error allowed: for one saved run as a fraction of the solution's size, and "
    "for an adaptive solver as a multiple of its tolerance.",
)  # fmt: skip
@click.option(
    "--skip", multiple=True, metavar="NAME",
    help="Leave out a condition of the battery, or a state that a table lacks. May repeat.",
)  # fmt: skip
@click.option("--averages", is_flag=True, help="A field's values are cell averages.")
@click.option(
    "--norm", multiple=True, metavar="NAME",
    help="A norm in which to judge a field: L1, L2, Linf or H1. May repeat.",
)  # fmt: skip
@click.option(
    "--calculus", metavar="NAME",
    help="The equation that a stochastic solver is claimed to solve: ito or stratonovich.",
)  # fmt: skip
@options.seed
@options.until
@options.parameters
@options.timeout
@out
@options.as_json
def verify(case: str | None, tables: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Check the order of your own solver, and say where it is wrong.

    To check a Python solver that takes any right-hand side, give --stepper and no CASE.

    Otherwise name the CASE that your code solves, and give the code in one of three ways.
    FILE.py:FUNCTION is a function that runs it, given the number of steps, the step or the
    tolerance. --command is a program. A TABLE is a saved run: one is judged by its error, and one
    for each of several steps gives the order.

    For a PDE code, CASE is a field case, and the function, the program or the files give the
    solution on each grid.
    """
    with progress_bar() as progress:
        with loading_command():
            from testbench.api import verifying

        found = verifying.verify(case, *tables, **settings, progress=progress)
    if as_json:
        print_json(found)
    elif found[0].sense:
        show_stochastic_battery(found)
        show_folder(settings["out"])
    else:
        (show_fields if found[0].part else _show_verification)(found)
        show_folder(settings["out"])
    raise SystemExit(1 if found.passed is False else 0)


def _show_verification(findings: Sequence["Convergence"]) -> None:
    """Print the battery's problems or a ladder of runs, and then the verdict on them all."""
    overall, *problems = findings
    if overall.variable:
        show_convergence(findings)
        return
    if problems:
        rows = ((each.case, each.verdict, each.message) for each in problems)
        print_table(["problem", "verdict", "why"], rows)
    elif len(overall.levels) > 1:
        show_ladders(overall)
    click.echo()
    print_paragraph(f"{overall.method}: {overall.verdict}. {overall.message}")
    if overall.reading:
        print_paragraph(overall.reading)


def show_folder(folder: Path | None) -> None:
    if folder:
        click.echo(f"\nWrote {folder / 'report.html'} and {folder / 'report.pdf'}")
