from pathlib import Path

import click

from testbench.cli import options
from testbench.cli.output import print_json, print_table, progress_bar
from testbench.cli.verify import out, show_folder


@click.command()
@click.argument("table")
@click.option("--dimensions", type=int, metavar="D", help="Of the grid, if its cells are counted.")
@options.order
@out
@options.as_json
def gci(
    table: str, dimensions: int | None, order: dict[str, float], out: Path | None, as_json: bool
) -> None:
    """Extrapolate results from several grids, and give the grid convergence index.

    TABLE has a column h, dt, dx, N or cells, and a column for each quantity or error.
    """
    from testbench.api import verifying

    with progress_bar() as progress:
        found = verifying.gci(table, dimensions, order=order, out=out, progress=progress)
    if as_json:
        print_json(found)
    else:
        click.echo(f"{found[0].reading}\n")
        print_table(
            ["quantity", "verdict", "outcome", "order", "extrapolated", "GCI", "why"],
            (
                (
                    e.quantity,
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
    raise SystemExit(0 if found.passed else 1)
