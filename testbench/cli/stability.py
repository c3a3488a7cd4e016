"""The `testbench stability` command."""

from typing import Any

import click

from testbench.cli import options
from testbench.cli.loading import loading_command
from testbench.cli.output import print_json, print_table, progress_bar


@click.command()
@options.case
@options.methods
@options.form
@options.schemes
@options.command
@options.timeout
@options.parameters
@options.as_json
def stability(
    case: str, methods: tuple[str, ...], schemes: tuple[str, ...], as_json: bool, **settings: Any
) -> None:
    """Find the largest stable dt, measured and predicted.

    For each method, the step at which its runs on CASE stop being bounded is held against the limit
    that theory gives. The "accurate dt" is the largest stable step with an error of 1% or less.
    """
    with progress_bar() as progress:
        with loading_command():
            from testbench.api import verdicts

        found = verdicts.stability(case, methods, scheme=schemes, **settings, progress=progress)
    if as_json:
        print_json(found, leave_out=["growth", "boundary", "eigenvalues"])
    else:
        print_table(
            ["method", "verdict", "outcome", "stable dt", "predicted dt", "accurate dt", "why"],
            (
                (
                    finding.method,
                    finding.verdict,
                    finding.outcome,
                    finding.critical_dt,
                    finding.predicted_dt,
                    finding.accurate_dt,
                    finding.message,
                )
                for finding in found
            ),
        )
    raise SystemExit(1 if found.passed is False else 0)
