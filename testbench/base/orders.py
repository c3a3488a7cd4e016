"""A user may claim one order for everything, or an order for each name."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from testbench.base.errors import InputError, require_positive, suggest

Orders = float | Mapping[str, float] | None
UNNAMED = ""
"""An order that is claimed without a name has this key."""


def as_order_mapping(order: Any) -> Any:
    """Return a lone order or None as a mapping, leaving the values to be validated later."""
    if isinstance(order, Mapping):
        return order
    if order is None:
        return {}
    return {UNNAMED: order}


def orders_by_name(order: Orders) -> dict[str, float]:
    """Check the claimed orders, and return them by name.

    A user's stepper may be named as it was given, FILE.py:NAME, which becomes NAME.
    """
    orders = as_order_mapping(order)
    for value in orders.values():
        require_positive("order", value)
    return {os.fspath(name).rpartition(".py:")[2]: value for name, value in orders.items()}


def require_known_orders(orders: Mapping[str, float], names: Sequence[str]) -> None:
    """Refuse an order that is claimed for anything other than one of `names`."""
    unknown = orders.keys() - {UNNAMED, *names}
    if unknown:
        name = next(iter(unknown))
        raise InputError(f"order: nothing here is called '{name}'. {suggest(name, names)}")
