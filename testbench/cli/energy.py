"""The `testbench energy` command."""

from typing import TYPE_CHECKING, Any

import click

from testbench.cli import options
from testbench.cli.loading import loading_command
from testbench.cli.output import print_json, print_paragraph, print_table, progress_bar

if TYPE_CHECKING:
    from testbench.api.results import EnergyResult


def _steps(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> list[float]:
    """Return the steps, which may be listed with commas if there are several files."""
    is_list = len(ctx.params["case"]) > 1
    texts = [part for text in given for part in (text.split(",") if is_list else [text])]
    return [options.NUMBER.convert(text, param, ctx) for text in texts]


@click.command()
@click.argument("case", nargs=-1, required=True, is_eager=True, metavar="CASE | FILE...")
@options.methods
@options.form
@options.schemes
@options.command
@options.timeout
@click.option(
    "--dt", multiple=True, callback=_steps, metavar="H",
    help="The step. For several files, one for each, as in 0.004,0.002,0.001.",
)  # fmt: skip
@options.until
@options.parameters
@options.spacing
@click.option(
    "--column", multiple=True, metavar="NAME",
    help="Files: the column to judge, by name or number. May repeat.  [default: the energy]",
)  # fmt: skip
@click.option(
    "--order", type=options.NUMBER, metavar="P",
    help="Files: the order at which you claim that the fluctuation falls with dt.",
)  # fmt: skip
@click.option(
    "--within", type=options.NUMBER, metavar="X",
    help="Files: the largest change allowed, as a fraction of the starting value.",
)  # fmt: skip
@options.as_json
def energy(
    case: tuple[str, ...],
    methods: tuple[str, ...],
    schemes: tuple[str, ...],
    dt: list[float],
    as_json: bool,
    **settings: Any,
) -> None:
    """Measure the drift of energy and other invariants, on a case or in your code's logs.

    Give a CASE to run methods on it; physical gains and losses are taken off first. Or give a FILE
    in which your own code saved its energy, or one for each of several steps, to learn whether the
    energy is bounded or drifts, and where it jumps.
    """
    subject = case[0] if len(case) == 1 else list(case)
    steps = dt[0] if len(dt) == 1 else dt or None
    with progress_bar() as progress:
        with loading_command():
            from testbench.api import verdicts

        found = verdicts.energy(
            subject, methods, scheme=schemes, dt=steps, **settings, progress=progress
        )
    if as_json:
        print_json(found, leave_out=["deviation"])
    elif any(finding.reading for finding in found):
        _show_series(found)
    else:
        print_table(
            ["method", "invariant", "verdict", "outcome", "drift per unit time", "why"],
            (
                (
                    finding.method,
                    finding.invariant,
                    finding.verdict,
                    finding.outcome,
                    finding.rate,
                    finding.message,
                )
                for finding in found
            ),
        )
        swings = {
            finding.method: (finding.phase_error, finding.amplitude_error)
            for finding in found
            if finding.phase_error is not None
        }
        if swings:
            click.echo()
            print_table(
                ["method", "phase gained in a period (rad)", "amplitude gained in a period"],
                ((method, *errors) for method, errors in swings.items()),
            )
    raise SystemExit(1 if found.passed is False else 0)


def _show_series(found: "EnergyResult") -> None:
    """Print the findings on saved series, and how each was read."""
    columns = ["file", "column", "dt", "verdict", "outcome", "fluctuation", "drift per unit time"]
    rows = [
        (
            finding.case,
            finding.invariant,
            finding.dt,
            finding.verdict,
            finding.outcome,
            f"{finding.fluctuation:.3g}",
            None if finding.rate is None else f"{finding.rate:.2g} ± {finding.uncertainty:.2g}",
            finding.message,
        )
        for finding in found
    ]
    print_table([*columns, "why"], rows)
    click.echo()
    for finding in found:
        print_paragraph(f"{finding.case}: {finding.reading}", indent="  ")
