"""Calls a user's function that returns an error, or several by name, for a step or a count."""

import inspect
import math
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from testbench.base.effort import effort, processor_seconds
from testbench.base.errors import InputError
from testbench.base.orders import UNNAMED
from testbench.base.time_limit import TimeLimitExceeded, time_limit
from testbench.base.tracebacks import format_user_exception, silencing_user_code
from testbench.sentences import sequences as sequence_sentences

Variable = Literal["h", "n"]
"""What sets the resolution: a step h that shrinks, or a count n that grows."""

_STEP_NAME = re.compile(
    r"h[xyzt]?|d[xyztrs]|(?:delta|δ)[xyzt]?|tau|τ|eps(?:ilon)?|ε|(?:time)?step"
    r"|(?:grid|mesh)?spacing|(?:step|mesh|cell|element)(?:size|width|length)"
)
_COUNTED = (
    "steps|points|pts|cells|nodes|elements|elems|intervals|subintervals|panels|modes|terms|samples"
    "|segments|divisions"
)
_COUNT_NAME = re.compile(
    rf"[nm][xyzt]?|(?:n|num|numberof)?(?:{_COUNTED})|n(?:step|cell|elem|el|grid)|num|count"
    r"|deg(?:ree)?|resolution"
)


@dataclass(frozen=True)
class Call:
    """What the function gave at one size."""

    errors: Mapping[str, float] = field(default_factory=dict)
    """The errors by name. A lone error has the name `UNNAMED`."""
    seconds: float = 0
    single: bool = False
    """Whether any error came as a 32-bit float."""
    failure: str = ""
    """What the function did in place of returning, such as "raised ValueError (…)"."""
    exception: BaseException | None = None
    effort: float = 0
    """The seconds that the call would take on a standard machine with nothing else to do."""

    @property
    def is_too_costly(self) -> bool:
        """Whether the call ran out of time or memory, which is no fault of the method."""
        return isinstance(self.exception, TimeLimitExceeded | MemoryError)


def function_name(function: object) -> str:
    """Return the name of a function, or of the one inside a `partial`. A lambda is "error"."""
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    return "error" if name == "<lambda>" else name


def variable_of(function: Callable[..., object]) -> Variable:
    """Return whether a function takes a step or a count, by its parameter's name."""
    parameter = _size_parameter(function)
    key = parameter.name.replace("_", "").lower() if parameter else ""
    if _STEP_NAME.fullmatch(key):
        return "h"
    if _COUNT_NAME.fullmatch(key):
        return "n"
    called = f", which is called '{parameter.name}'," if parameter else ""
    raise InputError(
        f"the parameter of {function_name(function)}{called} may be a step or a count. Call it h "
        "or n, or give the coarsest size, as in h=0.25 or n=4."
    )


def _size_parameter(function: Callable[..., object]) -> inspect.Parameter | None:
    """Return the only parameter that needs a value, or else the first. None if it is unknown."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return None
    named = [
        each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    required = [each for each in named if each.default is each.empty]
    if len(required) > 1 or not parameters:
        names = ", ".join(each.name for each in required) or "no argument"
        raise InputError(
            f"{function_name(function)} takes {names}. Give a function of the size alone, as in "
            "`lambda n: error(n, ...)`."
        )
    return next(iter(required or named), None)


def call_at(
    function: Callable[..., object], variable: Variable, size: float, timeout: float
) -> Call:
    """Call the function at one size. A result that can't be an error raises InputError."""
    argument = round(size) if variable == "n" else float(size)
    parameter = _size_parameter(function)
    start, processor_start = time.perf_counter(), processor_seconds()
    try:
        with silencing_user_code(), time_limit(timeout):
            if parameter and parameter.kind == parameter.KEYWORD_ONLY:
                returned = function(**{parameter.name: argument})
            else:
                returned = function(argument)
    except TimeLimitExceeded as error:
        return Call(failure=sequence_sentences.timed_out(timeout), exception=error)
    except Exception as error:
        failure = sequence_sentences.raised(format_user_exception(error))
        return Call(failure=failure, exception=error)
    seconds = time.perf_counter() - start
    # Threads that wait for work use processor time too, so no more than the time passed counts.
    busy_seconds = min(seconds, processor_seconds() - processor_start)

    values = by_name(returned)
    place = sequence_sentences.size(variable, size)
    if not values:
        raise InputError(f"{function_name(function)} returned no errors at {place}.")
    errors = {
        name: as_error(value, f"{function_name(function)} returned", name, place)
        for name, value in values.items()
    }
    single = any("float32" in str(getattr(value, "dtype", "")) for value in values.values())
    return Call(errors, seconds, single, effort=effort(busy_seconds))


def by_name(given: object) -> dict[str, object]:
    """Return the entries of a dict or a named tuple, or else the thing itself as `UNNAMED`."""
    if hasattr(given, "_asdict"):
        given = given._asdict()
    # A pandas Series has items too, but they are names only if its index is text.
    is_labelled = hasattr(given, "items") and all(isinstance(key, str) for key, _ in given.items())
    if isinstance(given, Mapping) or is_labelled:
        return {str(name): value for name, value in given.items()}  # type: ignore[attr-defined]
    return {UNNAMED: given}


def as_error(value: object, source: str, name: str, place: str) -> float:
    """Return one error as a float, which may be NaN. `source` begins a message that refuses it."""
    where = f"for '{name}' at {place}" if name else f"at {place}"
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    try:
        if isinstance(value, str | bool | np.bool_ | complex | np.complexfloating):
            raise TypeError
        error = float(value)  # type: ignore[arg-type]
    except OverflowError:
        return math.inf
    except (TypeError, ValueError, RuntimeError):
        raise InputError(
            f"{source} {value!r:.60} {where}, which is not a real number. Give the norm of the "
            'error, or several by name, as in {"L2": …, "max": …}.'
        ) from None
    if error < 0:
        raise InputError(
            f"{source} a negative error, {error:.3g}, {where}. Give its absolute value or norm."
        )
    return error
