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
    help="A built-in method, a tableau file, or a Python solver as FILE.py:NAME. May repeat.  "
    "[default: all that suit]",
)  # fmt: skip
schemes = click.option(
    "--scheme", "schemes", multiple=True, metavar="S",
    help="An SPH scheme: classic, delta or corrected. May repeat.",
)  # fmt: skip
form = click.option(
    "--form", metavar="ROLES",
    help="The arguments and the result of a Python solver, if they can't be worked out, as in "
    '"f(y, t), y0, t0, t1, n -> t, y".',
)  # fmt: skip
dt = click.option(
    "--dt", type=NUMBER, metavar="H", help="The fixed step, in place of the case's own."
)
until = click.option(
    "--until", type=NUMBER, metavar="T", help="The end of the span, in place of the case's own."
)
spacing = click.option("--spacing", type=NUMBER, metavar="DX", help="SPH: the particle spacing.")
parameters = click.option(
    "--set", "parameters", multiple=True, metavar="NAME=VALUE", callback=_assignments,
    help="Change one of the case's parameters, or a state's initial value. May repeat.",
)  # fmt: skip
order = click.option(
    "--order", multiple=True, metavar="[NAME=]P", callback=_orders,
    help="The order that you claim. NAME confines the claim to one method, column, field, variable "
    "or norm, or to space, time, strong or weak. May repeat.",
)  # fmt: skip
command = click.option(
    "--command", metavar="COMMAND",
    help="A program that solves the case and prints a table. In its arguments, {dt}, {steps}, "
    "{tol} and {n} become the step, the number of steps, the tolerance and the cells a side. "
    "{until} becomes the end of the span, and {out} a file to write the table to.",
)  # fmt: skip
timeout = click.option(
    "--timeout", type=NUMBER, default=60, show_default=True, metavar="SECONDS",
    help="The time limit on each run of the solver.",
)  # fmt: skip
seed = click.option(
    "--seed", type=int, metavar="N", help="With noise: the seed of the paths.  [default: 0]"
)
as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print strict JSON and nothing else."
)
