"""The `testbench list` command."""

import click

from testbench.cli import options
from testbench.cli.loading import loading_command
from testbench.cli.output import print_json, print_table


@click.command("list")
@options.as_json
def listing(as_json: bool) -> None:
    """List the built-in cases, recipes, methods and SPH schemes."""
    with loading_command():
        from testbench.base.toml import read_toml
        from testbench.methods.catalogue import ALIASES, METHODS
        from testbench.problems.catalogue import built_in_cases, is_field
        from testbench.solvers.sde.built_in import SOLVERS
        from testbench.solvers.sph.schemes import SCHEMES
        from testbench.studies.recipe import built_in_recipes

    def about(name: str) -> str:
        method = METHODS[name]
        aliases = "".join(f"; also {alias}" for alias, meant in ALIASES.items() if meant == name)
        return f"{method.family}, order {method.order or 'varies'}: {method.summary}{aliases}"

    cases = {name: read_toml(path)["title"] for name, path in built_in_cases().items()}
    sections = {
        "case": {name: title for name, title in cases.items() if not is_field(name)},
        "field": {name: title for name, title in cases.items() if is_field(name)},
        "recipe": {name: read_toml(path)["title"] for name, path in built_in_recipes().items()},
        "method": {name: about(name) for name in METHODS}
        | {name: f"stochastic: {solver.summary}" for name, solver in SOLVERS.items()},
        "scheme": {name: scheme.summary for name, scheme in SCHEMES.items()},
    }
    rows = [(kind, *line) for kind, lines in sections.items() for line in lines.items()]
    if as_json:
        print_json([dict(zip(("kind", "name", "summary"), row, strict=True)) for row in rows])
    else:
        print_table(["kind", "name", "summary"], rows)
