"""The `testbench report` command."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from testbench.base.collector import garbage_collection_paused
from testbench.cli import options
from testbench.cli.output import print_json, progress_bar

if TYPE_CHECKING:
    from testbench.api.reports import Report


@click.command()
@click.argument("cases", nargs=-1, metavar="[CASE or RECIPE]...")
@options.methods
@options.order
@click.option(
    "--out", type=Path, metavar="DIR", help="The report's folder.  [default: reports/out]"
)
@click.option(
    "--from",
    "stored",
    type=Path,
    multiple=True,
    metavar="DIR",
    help="Draw an earlier report's results again. Repeat it to merge several.",
)
@click.option("--title", default="", metavar="TEXT", help="The report's title.")
@click.option("--author", default="", metavar="TEXT", help="The report's author.")
@click.option(
    "--full",
    is_flag=True,
    help="Add the long studies and SciPy's methods; with no CASE, every case.",
)
@click.option("--jobs", type=int, metavar="N", help="Use up to N cores.  [default: all]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--fresh", is_flag=True, help="Run again even what an earlier report finished.")
@click.option(
    "--export", is_flag=True, help="Also write each figure and table as files for papers."
)
@click.option("--strict", is_flag=True, help="Exit with 1 if a check fails or is undecided.")
@options.as_json
def report(
    cases: tuple[str, ...],
    methods: tuple[str, ...],
    out: Path | None,
    stored: tuple[Path, ...],
    export: bool,
    strict: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Write an HTML and a PDF report.

    The report gives each method's order, stability limit, drift and cost on each case. A RECIPE is
    a built-in name or a TOML file that lists cases and methods. With no CASE or RECIPE, the report
    is on the five core scenarios.
    """
    if stored and (
        cases or methods or any(settings[x] for x in ("full", "scheduler", "fresh", "order"))
    ):
        raise click.UsageError("--from runs nothing, so it takes no cases, methods or run options.")
    with progress_bar() as progress:
        with garbage_collection_paused():
            from testbench.api import reports

            gc.freeze()  # The modules stay, so no collection need go through them, even at exit.

        if stored:
            written = reports.redraw(
                stored,
                out,
                export,
                settings["title"],
                settings["author"],
                settings["jobs"],
                progress,
            )
        else:
            out = out or Path(reports.DEFAULT_FOLDER)
            written = reports.report(
                *cases, method=methods, out=out, export=export, progress=progress, **settings
            )
    if as_json:
        files = {name: str(getattr(written, name)) for name in ("html", "pdf", "results")}
        print_json({**files, "passed": written.passed})
    else:
        show_report(written)
    raise SystemExit(1 if strict and written.passed is False else 0)


def show_report(written: "Report") -> None:
    summaries = {
        True: "Every check holds.",
        False: "Some checks did not pass; page one says why.",
        None: "Nothing was claimed, so nothing was checked.",
    }
    click.echo(summaries[written.passed])
    click.echo(f"Wrote {written.html}, {written.pdf} and {written.results}")
