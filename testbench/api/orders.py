"""`tb.observed_order`."""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from testbench.analysis.judge import SpectralClaim
from testbench.api.results import ConvergenceResult
from testbench.base.errors import InputError, require_positive, suggest
from testbench.base.orders import UNNAMED, as_order_mapping
from testbench.base.progress import Progress, no_progress, showing_progress
from testbench.base.time_limit import DEFAULT_TIMEOUT
from testbench.contracts import OrderClaim
from testbench.studies.sequences import Claims, Errors, findings
from testbench.studies.sizes import MAX_DOUBLINGS, run_ladder
from testbench.usercode.error_function import (
    Call,
    Variable,
    as_error,
    by_name,
    call_at,
    function_name,
    variable_of,
)

Order = float | Literal["spectral"]
Sequences = ArrayLike | Mapping[str, ArrayLike] | Sequence[Mapping[str, float]]
MAX_SIZES = 1000
"""A longer sequence is a solution or a history, and not a list of errors at several sizes."""


@showing_progress
def observed_order(
    error: Callable[..., object] | Sequences,
    order: Order | Mapping[str, Order] | None = None,
    *,
    h: ArrayLike | None = None,
    n: ArrayLike | None = None,
    stderr: Sequences | None = None,
    name: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = no_progress,
) -> ConvergenceResult:
    """Measure the order at which an error of your own falls, and hold it against your claim.

    The error may be that of anything: a stencil, a quadrature rule, a spectral or a PDE code.

    Parameters
    ----------
    error : callable, sequence or dict of sequences
        A function `error(h)` of a step, or `error(n)` of a count, that returns the size of the
        error, or a dict of several. It is called at ever finer sizes, until the order has settled
        or round-off is reached. Or give the errors themselves, with their sizes in `h` or `n`.
    order : float, "spectral" or dict, optional
        The order that you claim, for all errors or by name. "spectral" claims that the error falls
        faster than any power, until round-off. Without a claim the order is only measured.
    h, n : float or sequence, optional
        The steps, or the counts, at which the errors are taken. For a function, a single number is
        the coarsest size to start from.
    stderr : sequence or dict of sequences, optional
        The standard error of each error in a sequence, if they are estimated by sampling.
    name : str, optional
        What the findings are called. By default, the function's name.
    timeout : float, default 60
        The time limit on each call, in seconds. If a size that is needed would take longer, the
        finding is undecided.
    progress : callable, optional
        Called as `progress(label, fraction_done)` before each call. By default, work that takes
        more than a few seconds shows its progress on standard error.

    Returns
    -------
    ConvergenceResult
        A finding for each error, with its name in `field`. The result is true only if an order was
        claimed and every claim holds.

    Raises
    ------
    InputError
        If an error is negative or not a number, or the function gives none at any size.

    Examples
    --------
    >>> import math
    >>> import testbench as tb
    >>> def error(h):
    ...     return abs((math.sin(1 + h) - math.sin(1 - h)) / (2 * h) - math.cos(1))
    >>> result = tb.observed_order(error, order=2)
    >>> bool(result), round(result.order, 1)
    (True, 2.0)
    >>> tb.observed_order([0.4, 0.2, 0.1, 0.05], n=[10, 20, 40, 80], order=2).verdict
    'lower'
    """
    require_positive("timeout", timeout)
    claims = _claims(order)
    if h is not None and n is not None:
        raise InputError("both h and n are given. Give the sizes as steps or as counts.")
    variable: Variable = "h" if n is None else "n"
    given_sizes = h if n is None else n
    sizes = None if given_sizes is None else _sizes(variable, given_sizes)

    if callable(error):
        if stderr is not None:
            raise InputError("stderr goes with a sequence of errors, and a function is given.")
        if sizes is None:
            variable = variable_of(error)
        errors = Errors(name or function_name(error), variable, claims)
        call = partial(call_at, error, variable, timeout=timeout)
        _call_function(errors, call, sizes, timeout, progress)
    elif sizes is None:
        raise InputError("the errors have no sizes. Give their steps in h, or their counts in n.")
    else:
        errors = Errors(name or "error", variable, claims)
        _read_sequences(errors, sizes, error, stderr)

    for claimed in claims.keys() - {UNNAMED, *errors.names}:
        known = suggest(claimed, filter(None, errors.names))
        raise InputError(f"order: no error is called '{claimed}'. {known}")
    return ConvergenceResult(findings(errors))


def _claims(order: object) -> Claims:
    """Check the claimed orders, and return them by the name of the error."""
    claims: dict[str, OrderClaim | SpectralClaim] = {}
    for name, value in as_order_mapping(order).items():
        if isinstance(value, str) and value.lower() in ("spectral", "exponential"):
            claims[str(name)] = SpectralClaim()
        elif isinstance(value, numbers.Real):
            require_positive("order", float(value))
            claims[str(name)] = OrderClaim(float(value))
        else:
            raise InputError(
                f'order is {value!r:.60}; give a number or "spectral". Sizes go in h or n.'
            )
    return claims


def _sizes(variable: Variable, given: ArrayLike) -> list[float]:
    """Check the steps or the counts that the user gave, and return them in the same order."""
    try:
        sizes = np.atleast_1d(np.asarray(given, float))
    except (TypeError, ValueError):
        raise InputError(f"{variable} is {given!r:.60}; give a list of numbers.") from None
    if sizes.ndim > 1 or not 0 < len(sizes) <= MAX_SIZES:
        raise InputError(f"{variable} has the shape {sizes.shape}; give 1 to {MAX_SIZES:,} sizes.")
    values = sizes.tolist()
    for size in values:
        require_positive(variable, size)
        if variable == "n" and size % 1:
            raise InputError(f"n has {size:g}, which is not a count. Give steps in h.")
        if sum(math.isclose(size, other) for other in values) > 1:
            raise InputError(f"{variable} has {size:g} twice. Give each size once.")
    return values


def _call_function(
    errors: Errors,
    call: Callable[[float], Call],
    sizes: list[float] | None,
    timeout: float,
    progress: Progress,
) -> None:
    """Call the function at the given sizes, or from the given size on, or at sizes that suit it."""
    planned = len(sizes) if sizes and len(sizes) > 1 else MAX_DOUBLINGS[errors.variable] + 1

    def checked_call(size: float) -> Call:
        done = len(errors.calls)
        progress(f"{errors.name} at {errors.place(size)}", done / max(planned, done + 1))
        result = call(size)
        if result.errors and errors.names and result.errors.keys() != set(errors.names):
            raise InputError(
                f"{errors.name} returned other errors at {errors.place(size)} than at "
                f"{errors.place(errors.sizes[0])}. Return the same names at every size."
            )
        return result

    if sizes and len(sizes) > 1:
        for size in sizes:
            errors.calls[size] = checked_call(size)
    else:
        run_ladder(errors, checked_call, sizes[0] if sizes else None, timeout)
    if not any(errors.sequence(name)[0] for name in errors.names):
        first, last = errors.sizes[0], errors.sizes[-1]
        failure = errors.failure(next(iter(errors.names), UNNAMED), first)
        others = f", and gave no error at any size up to {errors.place(last)}"
        raise InputError(
            f"{errors.name} {failure} at {errors.place(first)}{others if last != first else ''}. "
            f"Mend it or, if it needs other sizes, list them in {errors.variable}."
        ) from errors.calls[first].exception


def _read_sequences(errors: Errors, sizes: list[float], given: object, stderr: object) -> None:
    """Put the errors that were given as sequences into `errors`, with any standard errors."""
    columns = _columns("error", given, len(sizes))
    for i, size in enumerate(sizes):
        row = {
            name: as_error(values[i], "the sequence has", name, errors.place(size))
            for name, values in columns.items()
        }
        single = any(isinstance(values[i], np.float32) for values in columns.values())
        errors.calls[size] = Call(row, single=single)
    if stderr is None:
        return
    deviations = {}
    for name, values in _columns("stderr", stderr, len(sizes)).items():
        if name not in columns:
            raise InputError("stderr must have the form of the errors, with the same names.")
        for value in values:
            if not (isinstance(value, numbers.Real) and 0 <= float(value) < math.inf):
                raise InputError(f"stderr has {value!r:.60}; give finite numbers, 0 or more.")
        deviations[name] = dict(zip(sizes, np.array(values, float).tolist(), strict=True))
    errors.stderr = deviations


def _columns(argument: str, given: object, length: int) -> dict[str, list[object]]:
    """Return a sequence, several by name, or a list of dicts, as lists of this length by name."""
    if isinstance(given, Sequence) and given and all(UNNAMED not in by_name(x) for x in given):
        rows = [by_name(row) for row in given]
        given = {name: [row.get(name) for row in rows] for name in rows[0]}
    columns = {}
    for name, values in by_name(given).items():
        label = f"{argument} '{name}'" if name else argument
        try:
            columns[name] = list(values)  # type: ignore[call-overload]
        except TypeError:
            raise InputError(f"{label} is {values!r:.60}; give a value for each size.") from None
        if len(columns[name]) != length:
            raise InputError(
                f"{label} has {len(columns[name])} values for {length} sizes. Give one for each."
            )
    if not columns:
        raise InputError(f"{argument} is empty. Give a value for each size.")
    return columns
