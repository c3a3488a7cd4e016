"""The `testbench advise` command."""

from typing import Any

import click

from testbench.cli import options
from testbench.cli.loading import loading_command
from testbench.cli.output import print_json, progress_bar


@click.command()
@options.case
@click.option(
    "--target", type=options.NUMBER, default=1e-6, show_default=True, metavar="ERROR",
    help="The largest error allowed, as a fraction of the solution's size.",
)  # fmt: skip
@options.until
@options.parameters
@options.as_json
def advise(case: str, as_json: bool, **settings: Any) -> None:
    """List the cheapest methods and settings that reach an error.

    The candidates are run on CASE, which is an ODE. The output says whether the case is stiff, and
    gives a line of Python that makes each run.
    """
    with progress_bar() as progress:
        with loading_command():
            from testbench.api import advising

        found = advising.advise(case, **settings, progress=progress)
    if as_json:
        print_json(list(found))
    if not (as_json and found):
        click.echo(repr(found), err=as_json)
    raise SystemExit(0 if found else 1)
