"""Decides when a step is worth writing out in full for one method and one case."""

from abc import ABC, abstractmethod
from typing import Any

MIN_SECONDS = 0.2
"""A run that has taken longer than this is specialised, since compiling takes about as long."""
MIN_EARLIER_RUNS = 2
"""After this many runs more are likely to come, so even a short one is specialised."""


class Specialiser(ABC):
    """Generates specialised code for one method on one case, and counts the runs that want it."""

    runs = 0

    def should_specialise(self, seconds: float) -> bool:
        """Return whether compiling is worth it, for a run that has taken `seconds` so far."""
        return seconds > MIN_SECONDS or self.runs >= MIN_EARLIER_RUNS

    @abstractmethod
    def install(self, march: Any) -> None:
        """Have the stepper `march` take its steps with the specialised code from now on."""
