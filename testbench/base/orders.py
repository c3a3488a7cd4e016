"""Orders that a user claims, by the name of what each is claimed for."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from testbench.base.errors import InputError, require_positive, suggest

Orders = float | Mapping[str, float] | None
UNNAMED = ""
"""The key of an order that is claimed without saying for what."""


def by_name(order: Any) -> Any:
    """A lone order as a mapping. Anything else is left as it is, to be validated."""
    return order if isinstance(order, Mapping) else {} if order is None else {UNNAMED: order}


def orders_of(order: Orders) -> dict[str, float]:
    """The orders by name. A user's stepper may be named as it was given, with its file."""
    for value in by_name(order).values():
        require_positive("order", value)
    return {os.fspath(name).rpartition(".py:")[2]: x for name, x in by_name(order).items()}


def require_known(orders: Mapping[str, float], names: Sequence[str]) -> None:
    for name in orders.keys() - {UNNAMED, *names}:
        raise InputError(f"order: nothing here is called '{name}'. {suggest(name, names)}")
