"""The `testbench energy` command."""

from typing import Any

import click

from testbench.cli import options
from testbench.cli.output import print_json, print_table, progress_bar


@click.command()
@options.case
@options.methods
@options.form
@options.schemes
@options.command
@options.timeout
@options.dt
@options.until
@options.parameters
@options.spacing
@options.as_json
def energy(
    case: str, methods: tuple[str, ...], schemes: tuple[str, ...], as_json: bool, **settings: Any
) -> None:
    """Measure the drift of energy and other invariants."""
    from testbench.api import verdicts

    with progress_bar() as progress:
        found = verdicts.energy(case, methods, scheme=schemes, **settings, progress=progress)
    if as_json:
        print_json(found, leave_out=["deviation"])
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
