"""The `testbench animate` command."""

from pathlib import Path

import click

from testbench.cli import options
from testbench.cli.output import progress_bar


@click.command()
@options.case
@click.option(
    "--out", type=Path, required=True, metavar="FILE", help="The .gif or .mp4 file to write."
)
@click.option(
    "--method", "methods", multiple=True, metavar="M",
    help="A method's name or a tableau's path. May repeat.  [default: the case's own]",
)  # fmt: skip
@options.dt
@options.until
@options.parameters
@options.schemes
@click.option(
    "--spacing", "spacings", type=options.NUMBER, multiple=True, metavar="DX",
    help="SPH: a particle spacing. May repeat.",
)  # fmt: skip
def animate(
    case: str,
    out: Path,
    methods: tuple[str, ...],
    dt: float | None,
    until: float | None,
    parameters: dict[str, float],
    schemes: tuple[str, ...],
    spacings: tuple[float, ...],
) -> None:
    """Animate methods or spacings side by side, for slides."""
    with progress_bar() as progress:
        from testbench.api.arguments import as_case, refuse_inapplicable
        from testbench.problems.ode.case import OdeCase
        from testbench.problems.sph.case import SphCase
        from testbench.teaching.animation.animate import animate_ode, animate_sph
        from testbench.teaching.animation.film import check_film_path

        check_film_path(out)
        loaded = as_case(case, parameters)
        if isinstance(loaded, OdeCase):
            refuse_inapplicable(loaded, scheme=schemes or None, spacing=spacings or None)
            endings = animate_ode(loaded.ending_at(until), out, methods, dt, progress)
        elif not isinstance(loaded, SphCase):
            raise click.UsageError(f"{loaded.name} has noise, and can't be animated.")
        else:
            endings = animate_sph(loaded, out, methods + schemes, spacings, dt, until, progress)
    click.echo("\n".join([*endings, f"Wrote {out}"]))
