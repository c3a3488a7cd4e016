"""The `testbench gci` command."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from testbench.cli import options
from testbench.cli.loading import loading_command
from testbench.cli.output import print_json, print_paragraph, print_table, progress_bar
from testbench.cli.verify import out, show_folder


def _roles(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    for text in (text for text in given if "=" not in text):
        raise click.BadParameter(f"'{text}' has no role. Write NAME=ROLE, as in H1=quantity.")
    return {name.strip(): role.strip() for name, _, role in (x.rpartition("=") for x in given)}


@click.command()
@click.argument("table", nargs=-1, metavar="[FILE]...")
@click.option(
    "--command", metavar="COMMAND",
    help="A program to run for each grid. In its arguments, {n} and {h} become the cells a side "
    "and their width, {steps} and {dt} the number of steps and the step, and {out} a file's name.",
)  # fmt: skip
@click.option(
    "--size", multiple=True, metavar="NAME=A,B,C",
    help="The runs' sizes, in the order of the files, or the sizes at which to run a code. NAME is "
    "cells, n, h, steps or dt.",
)  # fmt: skip
@click.option(
    "--dimensions", type=int, metavar="D", help="The grid's dimensions, if it counts cells."
)
@click.option("--along", metavar="x=0.5", help="Study a profile through a field.")
@click.option("--averages", is_flag=True, help="A field's values are cell averages.")
@click.option(
    "--kind", type=click.Choice(["series", "history"]),
    help="How to read rows against time. A series gets an error bar at each time, and a history "
    "gives its final value or its mean.",
)  # fmt: skip
@click.option(
    "--column", multiple=True, metavar="NAME=ROLE", callback=_roles,
    help="How to read a column: as a quantity, an error or the size, or ignore. May repeat.",
)  # fmt: skip
@options.order
@click.option(
    "--target", type=options.NUMBER, metavar="ERROR",
    help="Say which grid would give an error bar of this size, as a fraction of the value.",
)  # fmt: skip
@options.timeout
@click.option("--csv", type=Path, metavar="FILE", help="Write the finest run and its error bars.")
@out
@click.option(
    "--export", is_flag=True, help="Also write each figure and table as files for papers."
)
@options.as_json
def gci(
    table: tuple[str, ...], size: tuple[str, ...], out: Path | None, as_json: bool, **settings: Any
) -> None:
    """Estimate the error from several grids, with no exact solution.

    Give one FILE for each grid, with a field, a profile, a time series or a solver's history. Or
    give one table, with a column h, dt, dx, N or cells and a column for each quantity or error. Or
    give --command, or FILE.py:FUNCTION, to have the runs made.
    """
    with progress_bar() as progress:
        with loading_command():
            from testbench.api import grids
            from testbench.studies.grids.options import parse_size

        sizes = {name: values for text in size for name, values in parse_size(text).items()}
        found = grids.gci(table or None, **settings, size=sizes, out=out, progress=progress)
    if as_json:
        without_arrays = [replace(each, pointwise=None, histories=[]) for each in found]
        print_json(without_arrays, leave_out=["pointwise", "histories"])
    else:
        print_paragraph("\n".join(dict.fromkeys(each.reading for each in found)) + "\n")
        print_table(
            ["quantity", "verdict", "outcome", "order", "extrapolated", "GCI", "why"],
            (
                (
                    finding.label,
                    finding.verdict,
                    finding.outcome,
                    None if finding.order is None else f"{finding.order:.4f}",
                    None if finding.extrapolated is None else f"{finding.extrapolated:#.8g}",
                    None if finding.gci is None else f"{100 * finding.gci:#.4g}%",
                    finding.message,
                )
                for finding in found
            ),
        )
        show_folder(out)
    raise SystemExit(1 if found.passed is False else 0)
