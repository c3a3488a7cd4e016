"""When a step is worth writing out in full for one method and one case."""

from abc import ABC, abstractmethod
from typing import Any

LONG_RUN, OFTEN = 0.2, 2
"""Seconds, which is about what compiling takes; and earlier runs, which promise more to come."""


class Usage(ABC):
    runs = 0

    def pays(self, seconds: float) -> bool:
        return seconds > LONG_RUN or self.runs >= OFTEN

    @abstractmethod
    def install(self, march: Any) -> None:
        """From now on, `march` takes its steps with the code that is written out."""
