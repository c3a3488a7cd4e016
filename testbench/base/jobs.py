"""A job is the unit of work of a study."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Job:
    """A call, `function(*args)`, that gives a part of one case's result.

    A job may run in another process or on another machine, so the function is at module level,
    the arguments can be pickled, and the result depends on nothing else.
    """

    label: str
    seconds: float
    """A rough guess at the job's duration, for the progress bar and for sharing out the work."""
    function: Callable[..., Any]
    args: tuple[Any, ...]

    @property
    def portable(self) -> bool:
        """Whether the job can be cached or sent to another process.

        A job that runs a user's code can't, since that code may have changed and can't be sent.
        """
        return all(
            getattr(argument, "fingerprint", True) and getattr(argument, "portable", True)
            for argument in self.args
        )
