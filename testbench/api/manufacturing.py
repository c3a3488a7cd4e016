"""`tb.mms`."""

import warnings
from collections.abc import Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any, overload

from testbench.api.arguments import CaseLike, load_any_case
from testbench.base.errors import InputError
from testbench.base.orders import Orders, orders_by_name, require_known_orders
from testbench.contracts import Choices
from testbench.experiments.field.subject import cautions_for
from testbench.problems.field.case import FieldCase
from testbench.problems.field.listing import listing
from testbench.problems.field.waves import WavePattern, cell_averages


@overload
def mms(
    case: CaseLike, emit: str, *, order: Orders = ..., parameters: Mapping[str, float] | None = ...
) -> str: ...


@overload
def mms(
    case: CaseLike,
    emit: None = ...,
    *,
    order: Orders = ...,
    parameters: Mapping[str, float] | None = ...,
) -> SimpleNamespace: ...


def mms(
    case: CaseLike,
    emit: str | None = None,
    *,
    order: Orders = None,
    parameters: Mapping[str, float] | None = None,
) -> str | SimpleNamespace:
    """Derive the source terms that make a field case's solution exact, for use in your own code.

    This is the method of manufactured solutions.

    Parameters
    ----------
    case : str, path or case
        A field case: a built-in one's name, a case file's path, or what `load` returns.
    emit : {"python", "c", "fortran", "matlab", "julia"}, optional
        The language in which to write the functions. Without it they are returned ready to call.
        MATLAB's are the static methods of a class, to be saved as ``mms.m``.
    order : float or dict, optional
        The order that you will claim. A warning is given if the solution is too simple to show a
        fault at that order.
    parameters : dict, optional
        New values for the case's parameters.

    Returns
    -------
    str or namespace
        The source code or, without `emit`, the functions `source_NAME` and `exact_NAME` of each
        field, and the exact solution's derivatives. They take the coordinates, and then the time.
        A solution with jumps along one axis also has `average_NAME(faces, t)`.

    Examples
    --------
    >>> import testbench as tb
    >>> "exact_u" in tb.mms("poisson", "c")
    True
    >>> tb.mms("poisson").source_u(0.5, 0.5).shape
    ()
    """
    loaded = load_any_case(case, parameters)
    if not isinstance(loaded, FieldCase):
        raise InputError(
            f"{loaded.name} is not a field case. Give one with [domain] and [equations], such as "
            "heat."
        )
    require_known_orders(orders_by_name(order), [*loaded.fields, "space", "time"])
    source = listing(loaded, emit or "python")
    for caution in cautions_for(loaded, Choices(order=orders_by_name(order))):
        warnings.warn(caution, stacklevel=2)
    if emit:
        return source
    names: dict[str, Any] = {}
    exec(source, names)
    averages = {}
    if loaded.is_discontinuous and WavePattern(loaded, 0.0).axis:
        averages = {f"average_{f}": partial(cell_averages, loaded, f) for f in loaded.fields}
    return SimpleNamespace(
        **averages,
        **{name: value for name, value in names.items() if name.startswith(("source_", "exact_"))},
    )
