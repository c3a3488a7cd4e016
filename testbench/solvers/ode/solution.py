"""The result of one integration."""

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
    """One firing of an event."""

    name: str
    t: float
    y: Floats
    """The state just before the event."""


@dataclass(slots=True, eq=False)
class Solution:
    """The path of one run, how it ended, and the work that it took."""

    status: Status
    message: str
    t: Floats = field(repr=False)
    y: Floats = field(repr=False)
    """A row for each state and a column for each time. A reset has a column on either side."""
    segments: Ints = field(repr=False)
    """For each time, the number of its segment: how many resets came before it."""
    events: Sequence[Occurrence] = field(repr=False)
    until: float
    """The time that the run was meant to reach."""
    accumulation_time: float | None = None
    steps: int = 0
    rejected: int = 0
    evaluations: int = 0
    jacobians: int = 0
    seconds: float = 0
    """The time spent stepping, without compiling."""
    hit_limit: bool = False
    """Whether the run was ended by a limit on its steps, events or time."""
    refusal: InputError | None = None
    """The error in the input that ended the run, such as a function that raised."""
    stride: int = 1
    """About one step in this many was kept. It is over 1 if the path was thinned."""
    interpolant_gap: float = 0
    """The most that a solver's own interpolant missed an end of its step by, in tolerances."""
    step_sizes: Floats = field(default_factory=_NOT_KEPT, repr=False)
    """If interpolants were kept: for each time, the signed size of the step that led to it."""
    dense: Floats = field(default_factory=_NOT_KEPT, repr=False)
    """If interpolants were kept: for each time, that of the step that led to it."""

    @property
    def completed(self) -> bool:
        return self.status in COMPLETED


Watch = Callable[[Solution], Floats]
"""Maps a part of a path to a row for each quantity whose extremes thinning must not lose."""


def extreme_rows(watch: Watch, part: Solution) -> Ints:
    """Return the indices of the times at which each watched quantity is least and greatest."""
    with np.errstate(all="ignore"):
        values = np.nan_to_num(watch(part))
    return np.append(values.argmin(axis=1), values.argmax(axis=1))
