"""These are the exceptions that users are meant to see, with functions that help to word them."""

import difflib
import math
import numbers
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

MAX_LISTED_NAMES = 40
"""A message that offers names to choose from lists at most this many."""


class InputError(ValueError):
    """The error that bad input raises. The command line then exits with status 2.

    It is a `ValueError`.

    Attributes
    ----------
    args : tuple of str
        The message, which names the cause and says how to mend it.

    Examples
    --------
    >>> import testbench as tb
    >>> try:
    ...     tb.load("pendulun")
    ... except tb.InputError as error:
    ...     print("'pendulum'" in str(error))
    True
    """


class WorkerLost(RuntimeError):
    """A process died in the middle of a job; the command line exits with 1."""


@contextmanager
def prefix_errors(location: object) -> Iterator[None]:
    """Put a file's path or a key in front of the message of any `InputError` from the block."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{location}: {error}") from None


def suggest(name: str, known: Iterable[str]) -> str:
    """Return the sentence that follows "unknown ...": the nearest known name, or else a list."""
    names = list(known)
    by_lower_case = {candidate.lower(): candidate for candidate in names}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    if not names:
        return "There are none to choose from."
    if len(names) > MAX_LISTED_NAMES:
        names = [*names[:MAX_LISTED_NAMES], "..."]
    return f"Choose from: {', '.join(names)}."


def require_number(name: str, value: object) -> None:
    """Refuse a setting that is not a real number."""
    if not isinstance(value, float | int | numbers.Real):
        raise InputError(f"{name} is {value!r}; give a number.")


def require_positive(name: str, value: float | None) -> None:
    """Refuse a setting that is given but is zero, negative or not finite."""
    if value is None:
        return
    require_number(name, value)
    if not (math.isfinite(value) and value > 0):
        raise InputError(f"{name} is {value:g}; give a finite number greater than 0.")
