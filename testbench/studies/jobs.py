"""The unit of work of a study."""

from collections.abc import Callable, Sequence
from dataclasses import MISSING, dataclass, fields
from typing import Any

from testbench.results.records import CaseResult


@dataclass(frozen=True)
class Job:
    """`function(*args)` gives a part of one case's result.

    A job may run in another process or on another machine, so the function is at module level,
    the arguments can be pickled, and the result depends on nothing else.
    """

    label: str
    seconds: float
    """A rough guess at its duration, for the progress bar."""
    function: Callable[..., CaseResult]
    args: tuple[Any, ...]
    timed: bool = False
    """It reports run times, so nothing may run beside it."""

    @property
    def portable(self) -> bool:
        """False if it runs a user's Python, which can't travel or be known to be unchanged."""
        return all(getattr(argument, "portable", True) for argument in self.args)


def merge(parts: Sequence[CaseResult]) -> CaseResult:
    """Lists and tables are joined in order; for any other field the first part to set it wins."""
    merged: dict[str, Any] = {}
    for field in fields(CaseResult):
        values = [getattr(part, field.name) for part in parts]
        if isinstance(values[0], list):
            merged[field.name] = [item for value in values for item in value]
        elif isinstance(values[0], dict):
            merged[field.name] = {key: item for value in values for key, item in value.items()}
        else:
            unset = None if field.default is MISSING else field.default
            merged[field.name] = next((value for value in values if value != unset), unset)
    return CaseResult(**merged)
