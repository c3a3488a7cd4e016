import signal
from pathlib import Path
from typing import TYPE_CHECKING

import click

from testbench.cli import options
from testbench.cli.output import print_json, print_table, progress_bar

if TYPE_CHECKING:
    from testbench.gate.checks import Outcome


@click.command()
@click.argument("recipe", required=False)
@click.option("--update", is_flag=True, help="Write the baseline anew, and say what changed.")
@click.option("--against", metavar="GIT_REF", help="Time the working tree against this commit.")
@click.option(
    "--benchmarks", type=Path, metavar="PATH",
    help="The pytest-benchmark suite to time.  [default: tests/benchmarks, or benchmarks]",
)  # fmt: skip
@click.option(
    "--threshold", type=options.NUMBER, metavar="FRACTION",
    help="The slowdown that fails.  [default: 0.05]",
)  # fmt: skip
@click.option("--strict", is_flag=True, help="Exit with 1 if the result is inconclusive.")
@click.option("--junit", type=Path, metavar="FILE", help="Also write JUnit XML.")
@click.option("--markdown", type=Path, metavar="FILE", help="Also write a pull request's summary.")
@options.as_json
def gate(
    recipe: str | None,
    update: bool,
    against: str | None,
    benchmarks: Path | None,
    threshold: float | None,
    strict: bool,
    junit: Path | None,
    markdown: Path | None,
    as_json: bool,
) -> None:
    """Fail if accuracy, work or time has regressed.

    Accuracy and work are held against the baseline beside RECIPE, by default reports/gate.toml.
    Time is measured against another commit, and needs no recipe.
    """
    from testbench.base.files import check_replaceable, write_text
    from testbench.gate import output, run

    if against is None and (benchmarks or threshold is not None):
        raise click.UsageError("Times are compared with a commit's. Add --against GIT_REF.")
    if update and (against is not None or junit or markdown):
        raise click.UsageError("--update only writes the baseline. Run the gate itself afterwards.")
    for path in filter(None, (junit, markdown)):
        check_replaceable(path)
    # A cancelled CI job must clean up as Ctrl-C does.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress_bar() as progress:
            if update:
                outcome = run.update(recipe, progress)
            else:
                outcome = run.check(recipe, against, benchmarks, threshold, progress)
    finally:
        signal.signal(signal.SIGTERM, previous)

    if as_json:
        print_json(output.as_data(outcome))
    else:
        _show(outcome, update)
    if update:
        return
    if not as_json:
        click.echo(f"{output.headline(outcome)} ({'; '.join(output.tallies(outcome))}).")
    if junit:
        write_text(junit, output.as_junit(outcome, strict))
    if markdown:
        write_text(markdown, output.as_markdown(outcome))
    if outcome.result == "inconclusive" and not strict:
        click.echo("Warning: the gate could not decide; --strict makes that a failure.", err=True)
    raise SystemExit(int(outcome.result == "fail" or (strict and outcome.result != "pass")))


def _show(outcome: "Outcome", update: bool) -> None:
    words = {"fail": "worse", "pass": "slight"} if update else {}
    if checks := outcome.checks if update else outcome.notable:
        rows = ((words.get(c.result, c.result), c.layer, c.name, c.message) for c in checks)
        print_table(["result", "layer", "check", "change"], rows)
        click.echo()
    for note in outcome.notes:
        click.echo(note)
