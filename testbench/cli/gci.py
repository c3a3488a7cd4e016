from pathlib import Path
from typing import Any

import click

from testbench.cli import options
from testbench.cli.output import print_json, print_table, progress_bar
from testbench.cli.verify import out, show_folder


def _roles(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    for text in (text for text in given if "=" not in text):
        raise click.BadParameter(f"'{text}' has no role. Write NAME=ROLE, as in H1=quantity.")
    return {name.strip(): role.strip() for name, _, role in (x.rpartition("=") for x in given)}


@click.command()
@click.argument("table")
@click.option("--dimensions", type=int, metavar="D", help="Of the grid, if its cells are counted.")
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
    from testbench.api import verifying

    with progress_bar() as progress:
        found = verifying.gci(table, **settings, out=out, progress=progress)
    if as_json:
        print_json(found)
    else:
        click.echo("\n".join(dict.fromkeys(each.reading for each in found)) + "\n")
        print_table(
            ["quantity", "verdict", "outcome", "order", "extrapolated", "GCI", "why"],
            (
                (
                    e.label,
                    e.verdict,
                    e.outcome,
                    None if e.order is None else f"{e.order:.4f}",
                    None if e.extrapolated is None else f"{e.extrapolated:#.8g}",
                    None if e.gci is None else f"{100 * e.gci:#.4g}%",
                    e.message,
                )
                for e in found
            ),
        )
        show_folder(out)
    raise SystemExit(1 if found.passed is False else 0)
