"""What an integration leaves behind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.base.errors import InputError
from testbench.results.records import COMPLETED, Status

_NOT_KEPT = partial(np.empty, 0)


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
    events: Sequence[Occurrence] = field(repr=False)
    until: float
    """The end that it was to reach."""
    accumulation_time: float | None = None
    steps: int = 0
    rejected: int = 0
    evaluations: int = 0
    jacobians: int = 0
    seconds: float = 0
    """Stepping only, without compiling."""
    hit_limit: bool = False
    """It was ended for its number of steps or events."""
    refusal: InputError | None = None
    """The error in the input that ended it, such as a function that raised."""
    stride: int = 1
    """Over 1 if the path was thinned, to about one step in so many."""
    gap: float = 0
    """The most that a solver's own interpolant missed an end of its step by, in tolerances."""
    lengths: Floats = field(default_factory=_NOT_KEPT, repr=False)
    dense: Floats = field(default_factory=_NOT_KEPT, repr=False)
    """If kept: for each time, the length and the interpolant of the step that led to it."""

    @property
    def completed(self) -> bool:
        return self.status in COMPLETED


Watch = Callable[[Solution], Floats]
"""From a stretch of a path, a row for each quantity whose extremes thinning must not lose."""


def extreme_rows(watch: Watch, stretch: Solution) -> Ints:
    with np.errstate(all="ignore"):
        values = np.nan_to_num(watch(stretch))
    return np.append(values.argmin(axis=1), values.argmax(axis=1))
