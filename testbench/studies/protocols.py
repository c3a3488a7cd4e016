"""The types of the experiments that each study takes.

Python has no way to write "an `Experiment` that also `HasInvariants`". So `Runnable` restates the
part of `Experiment` that such studies use, and a protocol for each study adds what that needs.
"""

from collections.abc import Sequence
from typing import Protocol

from testbench.contracts import (
    HasInvariants,
    HasStabilityLimit,
    Obstacle,
    Problem,
    Run,
    Sample,
    Setting,
)


class Runnable(Protocol):
    """An experiment that can be run and measured. Every `Experiment` is one."""

    @property
    def problem(self) -> Problem: ...

    @property
    def name(self) -> str: ...

    @property
    def obstacles(self) -> Sequence[Obstacle]: ...

    def run(self, setting: Setting, /) -> Run: ...

    def measure(self, run: Run, h: float, /) -> Sample: ...

    def work(self, run: Run, setting: Setting, /) -> float: ...


class StabilityExperiment(Runnable, HasStabilityLimit, Protocol):
    """An experiment whose largest stable step can be found."""


class DriftExperiment(Runnable, HasInvariants, Protocol):
    """An experiment whose invariants can be followed."""
