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
@click.option("--stepper", metavar="FILE.py:FUNCTION", help="A Python step, loop or class.")
@options.form
@options.command
@options.order
@click.option(
    "--within", type=options.NUMBER, metavar="E",
    help="The largest error of one saved run, or of an adaptive solver over its tolerance.",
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
@click.option("--calculus", metavar="NAME", help="A stochastic solver's: ito or stratonovich.")
@options.seed
@options.until
@options.parameters
@options.timeout
@out
@options.as_json
def verify(case: str | None, tables: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Check the order of your own solver, and say where it is wrong.

    Give --stepper, or a CASE with one of: FILE.py:FUNCTION, a function of the steps, the step or
    the tolerance that runs your solver on it; --command; or saved runs, one TABLE for its error or
    one for each step size for their order. On a field case, give a file for each grid, or
    --command, or FILE.py:FUNCTION.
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
