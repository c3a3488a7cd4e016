"""The `testbench mms` command."""

from typing import Any

import click

from testbench.cli import options
from testbench.cli.output import progress_bar


@click.command()
@options.case
@click.option(
    "--emit", default="python", show_default=True, metavar="LANGUAGE",
    help="The language to print: python, c, fortran, matlab (save it as mms.m) or julia.",
)  # fmt: skip
@options.order
@options.parameters
def mms(case: str, **settings: Any) -> None:
    """Print a field case's sources and solution, for your own code.

    This is the method of manufactured solutions. Add the printed sources to your PDE code, take its
    boundary and initial values from the printed solution, and then run `testbench verify`.
    """
    with progress_bar() as progress:
        from testbench.api import manufacturing

        progress("deriving the sources", 0)
        listing = manufacturing.mms(case, **settings)
    click.echo(listing, nl=False)
