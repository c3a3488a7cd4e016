"""Options that several commands share."""

from typing import Any

import click


class _Number(click.ParamType):
    name = "number"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        text = str(value).replace("−", "-")
        top, slash, bottom = text.partition("/")
        try:
            return float(top) / float(bottom) if slash else float(text)
        except (ValueError, ZeroDivisionError):
            mend = " Write decimals with a point." * ("," in text)
            self.fail(f"'{value}' is not a number.{mend}", param, ctx)


NUMBER = _Number()


def _assignments(
    ctx: click.Context, param: click.Parameter, given: tuple[str, ...]
) -> dict[str, float]:
    values = {}
    for text in given:
        name, equals, value = text.partition("=")
        if not equals:
            raise click.BadParameter(f"'{text}' has no value. Write NAME=VALUE, as in k=50.")
        values[name.strip()] = NUMBER.convert(value, param, ctx)
    return values


case = click.argument("case")
methods = click.option(
    "--method", "methods", multiple=True, metavar="M",
    help="A name, a tableau's path or FILE.py:NAME. May repeat.  [default: all that suit]",
)  # fmt: skip
schemes = click.option(
    "--scheme", "schemes", multiple=True, metavar="S", help="An SPH scheme. May repeat."
)
dt = click.option("--dt", type=NUMBER, metavar="H", help="The step.")
until = click.option("--until", type=NUMBER, metavar="T", help="The end of the span.")
spacing = click.option("--spacing", type=NUMBER, metavar="DX", help="SPH: the particle spacing.")
parameters = click.option(
    "--set", "parameters", multiple=True, metavar="NAME=VALUE", callback=_assignments,
    help="Change a parameter or an initial value. May repeat.",
)  # fmt: skip
as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print strict JSON and nothing else."
)
