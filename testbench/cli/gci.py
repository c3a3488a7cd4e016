"""The `testbench gci` command."""

from pathlib import Path
from typing import Any

import click

from testbench.cli import options
from testbench.cli.output import print_json, print_paragraph, print_table, progress_bar
from testbench.cli.verify import out, show_folder


def _roles(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    for text in (text for text in given if "=" not in text):
        raise click.BadParameter(f"'{text}' has no role. Write NAME=ROLE, as in H1=quantity.")
    return {name.strip(): role.strip() for name, _, role in (x.rpartition("=") for x in given)}


@click.command()
@click.argument("table")
@click.option(
    "--dimensions", type=int, metavar="D", help="The grid's dimensions, if it counts cells."
)
@click.option(
    "--column", multiple=True, metavar="NAME=ROLE", callback=_roles,
    help="How to read a column: as a quantity, an error or the size, or ignore. May repeat.",
)  # fmt: skip
@options.order
@out
@options.as_json
def gci(table: str, out: Path | None, as_json: bool, **settings: Any) -> None:
    """Extrapolate from several grids, with the convergence index.

    TABLE has a column h, dt, dx, N or cells, and a column for each quantity or error.
    """
    from testbench.api import grids

    with progress_bar() as progress:
        found = grids.gci(table, **settings, out=out, progress=progress)
    if as_json:
        print_json(found)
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
