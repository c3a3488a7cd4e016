"""The `testbench converge` command."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from testbench.cli import options
from testbench.cli.loading import loading_command
from testbench.cli.options import NUMBER
from testbench.cli.output import print_json, print_paragraph, print_table, progress_bar

if TYPE_CHECKING:
    from testbench.results.records import Convergence, Level


@click.command()
@options.case
@options.methods
@options.form
@options.schemes
@options.order
@options.until
@options.parameters
@options.seed
@click.option(
    "--target", type=NUMBER, default=1e-6, show_default=True, metavar="ERROR",
    help="Say which method is cheapest for this error.",
)  # fmt: skip
@options.as_json
def converge(
    case: str,
    methods: tuple[str, ...],
    schemes: tuple[str, ...],
    target: float,
    as_json: bool,
    **settings: Any,
) -> None:
    """Measure error and observed order, and hold them against theory.

    Each method is run on CASE at ever smaller steps, or tighter tolerances, until its order has
    settled or round-off is reached. An SPH scheme is refined in its particle spacing too.
    """
    with progress_bar() as progress:
        with loading_command():
            from testbench.analysis.cost import cheapest
            from testbench.api import verdicts
            from testbench.base.errors import require_positive

        require_positive("target", target)
        found = verdicts.converge(case, methods, scheme=schemes, **settings, progress=progress)
    if as_json:
        print_json(found)
    else:
        show_convergence(found)
        if not any(each.refined == "spacing" or each.component for each in found):
            print_paragraph(f"\n{cheapest(found, target).message}")
    raise SystemExit(1 if found.passed is False else 0)


def show_convergence(found: Sequence["Convergence"]) -> None:
    """Print the verdicts, and the runs behind them too if there are only one or two."""
    orders = [each for each in found if not each.title]
    for each in orders if len(orders) <= 2 else ():
        show_ladders(each)
    print_table(
        ["method", "verdict", "outcome", "order", "expected", "why"],
        (
            (
                ": ".join(filter(None, [finding.method, finding.title or finding.component])),
                finding.verdict,
                finding.outcome,
                None if finding.order is None else f"{finding.order:.2f}",
                finding.expected_order,
                finding.message,
            )
            for finding in found
        ),
    )
    for reading in dict.fromkeys(each.reading for each in found if each.reading):
        print_paragraph(reading)


def show_stochastic_battery(found: Sequence["Convergence"]) -> None:
    """Print the orders on each problem, and then the verdicts on them all."""
    overall = [each for each in found if each.case == found[0].case]
    print_table(
        ["problem", "error", "paths", "verdict", "why"],
        ((x.case, x.sense, x.paths, x.verdict, x.message) for x in found[len(overall) :]),
    )
    for each in overall:
        print_paragraph(f"\n{each.method}, {each.measured}: {each.verdict}. {each.message}")
    print_paragraph(f"\n{found[0].reading}")


def show_ladders(found: "Convergence") -> None:
    subject = ": ".join(filter(None, [found.method, found.variable]))
    norm = f"the {found.sense} one, from {found.paths:,} paths" if found.sense else found.norm
    print_paragraph(f"{subject} on {found.case}. The error is {norm}.\n")
    _show_ladder(found.refined, found.levels)
    if found.tolerances and found.refined != "tolerance":
        _show_ladder("tolerance", found.tolerances)


def _show_ladder(refined: str, levels: Sequence["Level"]) -> None:
    print_table(
        [refined, "error", "steps", "evaluations", "in the fit"],
        (
            (
                each.h,
                None if each.error is None else f"{each.error:.3e}",
                each.steps,
                each.evaluations or None,
                "yes" if each.used else f"no: {each.brief}",
            )
            for each in levels
        ),
    )
    click.echo()
