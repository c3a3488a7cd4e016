import os
import shutil
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import click

from testbench.base.progress import Progress
from testbench.cli import options
from testbench.cli.output import print_json, progress_bar

FIRST_LINE_SECONDS, LINE_SECONDS = 1, 15
"""Of progress in a log: soon, and then often enough to show where a run is stuck."""


@click.command()
@click.argument("recipe", required=False)
@click.option("--update", is_flag=True, help="Write the baseline anew, and say what changed.")
@click.option(
    "--against", multiple=True, metavar="GIT_REF",
    help="Time the working tree against this commit. May repeat.",
)  # fmt: skip
@click.option(
    "--benchmarks", type=Path, metavar="PATH",
    help="The pytest-benchmark or asv suite to time.  [default: tests/benchmarks, or benchmarks]",
)  # fmt: skip
@click.option(
    "--command", "commands", multiple=True, metavar="COMMAND",
    help="A command to time as a whole. May repeat.",
)  # fmt: skip
@click.option(
    "--build", metavar="COMMAND",
    help="Builds each side in its own copy, and the working tree before the accuracy checks.",
)  # fmt: skip
@click.option(
    "--threshold", type=options.NUMBER, metavar="FRACTION",
    help="The slowdown that fails.  [default: 0.05]",
)  # fmt: skip
@click.option(
    "--timeout", type=options.NUMBER, metavar="SECONDS",
    help="The time limit on each benchmark.  [default: 900]",
)  # fmt: skip
@click.option(
    "--accept", multiple=True, metavar="NAME",
    help="Let an intended change to this check through, and say so. May repeat.",
)  # fmt: skip
@click.option("--strict", is_flag=True, help="Exit with 1 if the result is inconclusive.")
@click.option("--junit", type=Path, metavar="FILE", help="Also write JUnit XML.")
@click.option("--markdown", type=Path, metavar="FILE", help="Also write a pull request's summary.")
@options.as_json
def gate(
    recipe: str | None,
    update: bool,
    against: tuple[str, ...],
    benchmarks: Path | None,
    commands: tuple[str, ...],
    build: str | None,
    threshold: float | None,
    timeout: float | None,
    accept: tuple[str, ...],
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
    from testbench.gate.settings import Command, Settings

    if update and any([against, benchmarks, commands, threshold, timeout, accept, junit, markdown]):
        raise click.UsageError("--update only writes the baseline. Run the gate itself afterwards.")
    if any(text is not None and not text.strip() for text in (build, *commands, *accept)):
        raise click.UsageError("--build, --command or --accept is empty. Fill it in, or remove it.")
    for path in filter(None, (junit, markdown)):
        check_replaceable(path)
    here = Path.cwd().resolve()
    timed = {text: Command(text, here) for text in commands}
    built = Command(build, here) if build else None
    given = Settings(against, benchmarks, timed, built, threshold, timeout, accept)

    def warn(text: object, *_: object) -> None:
        click.echo(output.wrapped(f"Warning: {text}", _width()), err=True)

    # A cancelled CI job must clean up as Ctrl-C does.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings(), _progress() as progress:
            warnings.showwarning = warn  # type: ignore[assignment]
            outcome = (run.update if update else run.check)(recipe, given, progress)
    finally:
        signal.signal(signal.SIGTERM, previous)

    if as_json:
        print_json(output.as_data(outcome))
    elif update:
        click.echo(output.as_text(outcome, _width(), update=True))
    else:
        verdict = f"{output.headline(outcome)} ({'; '.join(output.tallies(outcome))})."
        shown = replace(outcome, notes=[*outcome.notes, verdict])
        click.echo(output.as_text(shown, _width()))
    if update:
        return
    if junit:
        write_text(junit, output.as_junit(outcome, strict))
    if markdown:
        write_text(markdown, output.as_markdown(outcome))
    if outcome.result == "inconclusive" and not strict:
        warn("the gate could not decide; --strict makes that a failure.")
    raise SystemExit(int(outcome.result == "fail" or (strict and outcome.result != "pass")))


def _width() -> int | None:
    """A log's lines may be of any length, unless COLUMNS is set."""
    if sys.stdout.isatty():
        return shutil.get_terminal_size().columns
    columns = os.environ.get("COLUMNS", "").strip()
    return int(columns) or None if columns.isdecimal() else None


@contextmanager
def _progress() -> Iterator[Progress]:
    """A bar in a terminal. In a log, a line now and then, also while nothing moves."""
    if sys.stderr.isatty():
        with progress_bar() as progress:
            yield progress
        return
    doing, over, stream, started = "starting", threading.Event(), sys.stderr, time.monotonic()

    def note(label: str, done: float) -> None:
        nonlocal doing
        doing = label

    def report() -> None:
        pause = FIRST_LINE_SECONDS
        while not over.wait(pause):
            line = f"[{time.monotonic() - started:.0f} s] {doing}"
            print(line[: _width()], file=stream, flush=True)
            pause = LINE_SECONDS

    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield note
    finally:
        over.set()
        reporter.join()
