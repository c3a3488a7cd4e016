"""`tb.mms`."""

import warnings
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from testbench.api.arguments import CaseLike, any_case
from testbench.base.errors import InputError
from testbench.base.orders import Orders, orders_of, require_known
from testbench.contracts import Choices
from testbench.experiments.field.subject import cautions_for
from testbench.problems.field.case import FieldCase
from testbench.problems.field.listing import listing


def mms(
    case: CaseLike,
    emit: str | None = None,
    *,
    order: Orders = None,
    parameters: Mapping[str, float] | None = None,
) -> Any:
    """The sources, the exact solution and its derivatives for a field case.

    With `emit` they are source code in that language. Without, they are Python functions, as in
    `mms(case).source_u(x, y, t)`. It warns if the solution could hide a fault at this `order`.
    """
    loaded = any_case(case, parameters)
    if not isinstance(loaded, FieldCase):
        raise InputError(
            f"{loaded.name} is not a field case. Give one with [domain] and [equations], such as "
            "heat."
        )
    require_known(orders_of(order), [*loaded.fields, "space", "time"])
    source = listing(loaded, emit or "python")
    for said in cautions_for(loaded, Choices(order=orders_of(order))):
        warnings.warn(said, stacklevel=2)
    if emit:
        return source
    names: dict[str, Any] = {}
    exec(source, names)
    return SimpleNamespace(
        **{x: f for x, f in names.items() if x.startswith(("source_", "exact_"))}
    )
