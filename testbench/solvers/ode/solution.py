"""What an integration leaves behind."""

from dataclasses import dataclass, field
from typing import NamedTuple

from testbench.base.arrays import Floats, Ints
from testbench.results.records import COMPLETED, Status


class Occurrence(NamedTuple):
    name: str
    t: float
    y: Floats
    """The state just before the event."""


@dataclass(slots=True, eq=False)
class Solution:
    status: Status
    message: str
    t: Floats = field(repr=False)
    y: Floats = field(repr=False)
    """A row for each state and a column for each time. A reset has a column on either side."""
    arcs: Ints = field(repr=False)
    """For each time, how many resets came before it."""
    events: list[Occurrence] = field(repr=False)
    accumulation_time: float | None
    steps: int
    rejected: int
    evaluations: int
    jacobians: int
    seconds: float
    """Stepping only, without compiling."""
    hit_limit: bool
    lengths: Floats = field(repr=False)
    dense: Floats = field(repr=False)
    """If kept: for each time, the length and the interpolant of the step that led to it."""

    @property
    def completed(self) -> bool:
        return self.status in COMPLETED
