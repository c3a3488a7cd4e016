"""The `testbench solve` command."""

import math
from pathlib import Path
from typing import Any

import click

from testbench.cli import options
from testbench.cli.loading import loading_command
from testbench.cli.options import NUMBER
from testbench.cli.output import Cell, print_json, print_paragraph, print_table, progress_bar

MAX_EVENTS_SHOWN = 12
MAX_STATES_SHOWN = 50


@click.command()
@options.case
@click.option(
    "--method", metavar="M", help="A built-in method, a tableau file, or a solver as FILE.py:NAME."
)
@options.form
@options.dt
@click.option("--rtol", type=NUMBER, metavar="R", help="An adaptive method's relative tolerance.")
@click.option("--atol", type=NUMBER, metavar="A", help="An adaptive method's absolute tolerance.")
@options.until
@options.parameters
@click.option("--max-steps", type=NUMBER, metavar="N", help="The most steps that the run may take.")
@click.option(
    "--csv",
    type=Path,
    metavar="FILE",
    help="Write the solution to this CSV file. Only an earlier such table is replaced.",
)
@click.option("--paths", type=int, metavar="N", help="With noise: how many paths to take.")
@options.seed
@click.option("--scheme", metavar="S", help="SPH: classic, delta or corrected.")
@options.spacing
@click.option(
    "--smoothing", type=NUMBER, metavar="H_OVER_DX", help="SPH: the smoothing length, in spacings."
)
@click.option("--kernel", metavar="K", help="SPH: the kernel, such as cubic or wendland-c2.")
@click.option("--stepper", metavar="S", help="SPH: the time stepper, such as midpoint or rk4.")
@click.option("--threads", type=int, metavar="N", help="SPH: how many threads to use.")
@click.option("--vtk", type=Path, metavar="DIR", help="SPH: write a time series for ParaView here.")
@options.as_json
def solve(case: str, csv: Path | None, as_json: bool, **settings: Any) -> None:
    """Run a case once, by default with its own method and step.

    It prints the final state, the events, the work and the error against the case's reference.
    """
    from testbench.api.ahead import compiling_ahead

    click.get_current_context().with_resource(compiling_ahead(case))

    with progress_bar() as progress:
        with loading_command():
            from testbench.api import solving
            from testbench.api.summary import check_csv, summary, write_csv
            from testbench.results.records import COMPLETED

        if csv:
            check_csv(csv)
        run = solving.solve(case, **settings, progress=progress)
        if csv:
            write_csv(run, csv)
        facts = summary(run)
    if as_json:
        print_json(facts)
    else:
        _show_run(facts)
    raise SystemExit(0 if facts["status"] in COMPLETED else 1)


def _show_run(facts: dict[str, Any]) -> None:
    print_paragraph(f"{facts['status']}: {facts['message']}\n")
    rows: list[tuple[str, Cell]] = [
        (name, "" if math.isnan(value) and "particles" in facts else f"{value:.15g}")  # a dry gauge
        for name, value in facts["final"].items()
    ]
    if len(rows) > MAX_STATES_SHOWN:
        values, half = facts["final"].values(), MAX_STATES_SHOWN // 10
        note = f"{len(rows):,} states, from {min(values):.6g} to {max(values):.6g}; --csv has all"
        rows[half:-half] = [("...", note)]
    events = facts["events"]
    rows += [
        (f"event {each['name']}", f"t = {each['t']:.15g}") for each in events[:MAX_EVENTS_SHOWN]
    ]
    if len(events) > MAX_EVENTS_SHOWN:
        rows.append(("", f"and {len(events) - MAX_EVENTS_SHOWN:,} more"))
    if facts.get("index"):
        rows += [("", ""), ("index", facts["index"])]
    counts = ("method", "particles", "lost", "steps", "rejected", "evaluations", "seconds", "error")
    print_table(["", ""], [*rows, ("", ""), *((key, facts[key]) for key in counts if key in facts)])
