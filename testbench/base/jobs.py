"""The unit of work of a study."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Job:
    """`function(*args)` gives a part of one case's result.

    A job may run in another process or on another machine, so the function is at module level,
    the arguments can be pickled, and the result depends on nothing else.
    """

    label: str
    seconds: float
    """A rough guess at its duration, for the progress bar and for sharing out the work."""
    function: Callable[..., Any]
    args: tuple[Any, ...]

    @property
    def portable(self) -> bool:
        """False if it runs a user's code, which may have changed and can't travel."""
        return all(
            getattr(argument, "fingerprint", True) and getattr(argument, "portable", True)
            for argument in self.args
        )
