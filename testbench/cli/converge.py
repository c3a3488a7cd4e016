from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from testbench.cli import options
from testbench.cli.options import NUMBER
from testbench.cli.output import print_json, print_table, progress_bar

if TYPE_CHECKING:
    from testbench.results.records import Convergence, Level


@click.command()
@options.case
@options.methods
@options.schemes
@options.until
@options.parameters
@click.option(
    "--target", type=NUMBER, default=1e-6, show_default=True, metavar="ERROR",
    help="Say which method is cheapest for this error.",
)  # fmt: skip
@options.as_json
def converge(
    case: str,
    methods: tuple[str, ...],
    schemes: tuple[str, ...],
    until: float | None,
    parameters: dict[str, float],
    target: float,
    as_json: bool,
) -> None:
    """Measure error and observed order, and hold them against theory."""
    from testbench.analysis.cost import cheapest
    from testbench.api import verdicts
    from testbench.base.errors import require_positive

    require_positive("target", target)
    with progress_bar() as progress:
        found = verdicts.converge(
            case, methods, scheme=schemes, until=until, parameters=parameters, progress=progress
        )
    if as_json:
        print_json(found)
    else:
        show_convergence(found)
        if not any(each.refined == "spacing" for each in found):
            click.echo(f"\n{cheapest(found, target).message}")
    raise SystemExit(0 if found.passed else 1)


def show_convergence(found: Sequence["Convergence"]) -> None:
    """The verdicts, and if there are few of them their ladders too."""
    for each in found if len(found) <= 2 else ():
        click.echo(f"{each.method} on {each.case}. The error is {each.norm}.\n")
        _show_ladder(each.refined, each.levels)
        if each.tolerances and each.refined != "tolerance":
            _show_ladder("tolerance", each.tolerances)
    print_table(
        ["method", "verdict", "order", "expected", "why"],
        (
            (
                e.method,
                e.verdict,
                None if e.order is None else f"{e.order:.2f}",
                e.expected_order,
                e.message,
            )
            for e in found
        ),
    )


def _show_ladder(refined: str, levels: Sequence["Level"]) -> None:
    print_table(
        [refined, "error", "steps", "evaluations", "in the fit"],
        (
            (
                each.h,
                None if each.error is None else f"{each.error:.3e}",
                each.steps,
                each.evaluations,
                "yes" if each.used else f"no: {each.reason.partition(':')[0]}",
            )
            for each in levels
        ),
    )
    click.echo()
