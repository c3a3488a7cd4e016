"""The `testbench demo` command."""

from pathlib import Path

import click

from testbench.cli.output import print_paragraph, print_table, progress_bar


@click.command()
@click.argument("case", required=False)
@click.option(
    "--out",
    type=Path,
    default="reports/out/demo",
    show_default=True,
    metavar="DIR",
    help="Where to write the pages and the handout.",
)
def demo(case: str | None, out: Path) -> None:
    """Write live lessons for a browser, or one live page for a CASE.

    Each page is one file that needs no network. A handout is written beside them, as a PDF.
    """
    with progress_bar() as progress:
        from testbench.api.arguments import as_case
        from testbench.teaching.site import HANDOUT, write_site

        loaded = None if case is None else as_case(case)
        comparison = write_site(loaded, out, progress)
    click.echo(f"{loaded.title if loaded else 'Euler diverges: the hanging spring'}\n")
    print_table(comparison.columns, comparison.rows)
    print_paragraph(
        f"\n{comparison.note}\nOpen {out / 'index.html'}. The handout is {out / HANDOUT}."
    )
