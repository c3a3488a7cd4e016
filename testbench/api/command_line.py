"""The options of a command that say the same as a call's arguments."""

from testbench.base.orders import Orders, orders_by_name
from testbench.base.time_limit import DEFAULT_TIMEOUT


def order_options(order: Orders) -> list[str]:
    """Return an `--order` option for each claim."""
    return [
        f"--order={name}={value:g}" if name else f"--order={value:g}"
        for name, value in orders_by_name(order).items()
    ]


def options_given(**values: object) -> list[str]:
    """Return an option for each value that is not None, False or empty. True makes a bare flag."""
    return [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, value in values.items()
        if value is not None and value is not False and value != ""
    ]


def timeout_option(timeout: float) -> list[str]:
    """Return `--timeout` unless it has its default, since a slow code can't run without it."""
    return [] if timeout == DEFAULT_TIMEOUT else [f"--timeout={timeout:g}"]
