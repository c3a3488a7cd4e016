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
            mend = " Write decimals with a point." if "," in text else ""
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


def _orders(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    pairs = [text.rpartition("=")[::2] for text in given]
    orders = {name.strip(): NUMBER.convert(value, param, ctx) for name, value in pairs}
    if len(orders) < len(pairs):
        raise click.BadParameter("two orders are claimed for one thing. Write each as NAME=P.")
    return orders


case = click.argument("case")
methods = click.option(
    "--method", "methods", multiple=True, metavar="M",
    help="A name, a tableau's path or FILE.py:NAME. May repeat.  [default: all that suit]",
)  # fmt: skip
schemes = click.option(
    "--scheme", "schemes", multiple=True, metavar="S", help="An SPH scheme. May repeat."
)
form = click.option(
    "--form", metavar="ROLES",
    help='How a Python solver is called, if that is in doubt: "f(y, t), y0, t0, t1, n -> t, y".',
)  # fmt: skip
dt = click.option("--dt", type=NUMBER, metavar="H", help="The step.")
until = click.option("--until", type=NUMBER, metavar="T", help="The end of the span.")
spacing = click.option("--spacing", type=NUMBER, metavar="DX", help="SPH: the particle spacing.")
parameters = click.option(
    "--set", "parameters", multiple=True, metavar="NAME=VALUE", callback=_assignments,
    help="Change a parameter or an initial value. May repeat.",
)  # fmt: skip
order = click.option(
    "--order", multiple=True, metavar="[NAME=]P", callback=_orders,
    help="The order that you claim; NAME is a method, a column, space, time, strong "
    "or weak. May repeat.",
)  # fmt: skip
command = click.option(
    "--command", metavar="COMMAND",
    help="A program that prints a table. It is given {dt}, {steps}, {tol}, {n}, {until}, {out}.",
)  # fmt: skip
timeout = click.option(
    "--timeout", type=NUMBER, default=60, show_default=True, metavar="SECONDS",
    help="The time limit on each run of the solver.",
)  # fmt: skip
seed = click.option("--seed", type=int, metavar="N", help="Chooses the Brownian paths, with noise.")
as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print strict JSON and nothing else."
)
