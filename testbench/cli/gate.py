"""The `testbench gate` command."""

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

FIRST_PROGRESS_SECONDS = 1
"""A log gets its first line of progress this soon, to show that the gate has started."""
PROGRESS_INTERVAL_SECONDS = 15
"""After that a log gets a line this often, which is enough to show where a run is stuck."""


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
    help="A command to time, as a whole or by the figures that it prints. May repeat.",
)  # fmt: skip
@click.option(
    "--build", metavar="COMMAND",
    help="The command that builds the project. It runs in a copy of each version that is timed, "
    "and in the working tree before the accuracy checks.",
)  # fmt: skip
@click.option(
    "--threshold", type=options.NUMBER, metavar="FRACTION",
    help="The largest slowdown that passes.  [default: 0.05]",
)  # fmt: skip
@click.option(
    "--timeout", type=options.NUMBER, metavar="SECONDS",
    help="The time limit on each benchmark.  [default: 900]",
)  # fmt: skip
@click.option(
    "--accept", multiple=True, metavar="NAME",
    help="Accept an intended change to this check, and record that. May repeat.",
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
    """Fail if accuracy, work, time or memory has regressed.

    Accuracy and work are compared with the baseline beside RECIPE, by default reports/gate.toml.
    Time and peak memory are measured against another commit, and need no recipe.
    """
    from testbench.base.redaction import Redactor
    from testbench.gate import destinations, output, run
    from testbench.gate.settings import Command, Settings

    if update and any([against, benchmarks, commands, threshold, timeout, accept, junit, markdown]):
        raise click.UsageError("--update only writes the baseline. Run the gate itself afterwards.")
    if any(text is not None and not text.strip() for text in (build, *commands, *accept)):
        raise click.UsageError("--build, --command or --accept is empty. Fill it in, or remove it.")
    if junit and markdown and junit.resolve() == markdown.resolve() and not junit.is_char_device():
        raise click.UsageError("--junit and --markdown name the same file. Give each its own.")
    if junit:
        destinations.require_writable(junit, destinations.JUNIT_MARK)
    if markdown:
        destinations.require_writable(markdown, destinations.MARKDOWN_MARK)
    here = Path.cwd().resolve()
    settings = Settings(
        against=against,
        benchmarks=benchmarks,
        commands={text: Command(text, here) for text in commands},
        build=Command(build, here) if build else None,
        threshold=threshold,
        timeout=timeout,
        accept=accept,
    )

    def warn(text: object, *_: object) -> None:
        shown = Redactor(settings.command_lines).text(str(text))
        click.echo(output.wrap(f"Warning: {shown}", _output_width()), err=True)

    # A cancelled CI job must clean up as Ctrl-C does.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings(), _show_progress() as progress:
            warnings.showwarning = warn  # type: ignore[assignment]
            if update:
                report = run.update(recipe, settings, progress)
            else:
                report = run.check(recipe, settings, progress)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)

    if as_json:
        print_json(output.as_data(report))
    elif update:
        click.echo(output.as_text(report, _output_width(), update=True))
    else:
        summary = f"{output.headline(report)} ({'; '.join(output.tallies(report))})."
        with_summary = replace(report, notes=[*report.notes, summary])
        click.echo(output.as_text(with_summary, _output_width()))
    if update:
        return
    if junit:
        destinations.write(junit, output.as_junit(report, strict), destinations.JUNIT_MARK)
    if markdown:
        destinations.write(markdown, output.as_markdown(report), destinations.MARKDOWN_MARK)
    if report.result == "inconclusive" and not strict:
        warn("the gate could not decide; --strict makes that a failure.")
    failed = report.result == "fail" or (strict and report.result != "pass")
    raise SystemExit(1 if failed else 0)


def _output_width() -> int | None:
    """Return the width to wrap at, or None for a log, which has none unless COLUMNS is set."""
    if sys.stdout.isatty():
        return shutil.get_terminal_size().columns
    columns = os.environ.get("COLUMNS", "").strip()
    if columns.isdecimal() and int(columns) > 0:
        return int(columns)
    return None


@contextmanager
def _show_progress() -> Iterator[Progress]:
    """Show a bar in a terminal. In a log, print a line at intervals, even while nothing moves."""
    if sys.stderr.isatty():
        with progress_bar() as progress:
            yield progress
        return
    current_task = "starting"
    finished = threading.Event()
    stream = sys.stderr
    start_time = time.monotonic()

    def record_task(label: str, done: float) -> None:
        nonlocal current_task
        current_task = label

    def print_lines() -> None:
        pause = FIRST_PROGRESS_SECONDS
        while not finished.wait(pause):
            line = f"[{time.monotonic() - start_time:.0f} s] {current_task}"
            print(line[: _output_width()], file=stream, flush=True)
            pause = PROGRESS_INTERVAL_SECONDS

    printer = threading.Thread(target=print_lines, daemon=True)
    printer.start()
    try:
        yield record_task
    finally:
        finished.set()
        printer.join()
