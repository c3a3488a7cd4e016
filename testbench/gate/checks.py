"""What the gate finds. Every output is drawn from these records."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, get_args

Layer = Literal["accuracy", "work", "time"]
Result = Literal["fail", "inconclusive", "accepted", "improved", "new", "pass"]
"""Worst first."""
Value = str | int | float | None


@dataclass(frozen=True)
class Check:
    layer: Layer
    name: str
    result: Result
    message: str
    """What changed and by how much."""
    before: Value = None
    after: Value = None
    interval: tuple[float, float] | None = None
    """For a time, the confidence interval on after/before."""
    pairs: int | None = None
    """For a time, the pairs of processes that were measured."""
    against: str | None = None
    """For a time, the ref that it was compared with."""
    broken: bool = False
    """Something crashed, hung or did not build, which is never a change that was meant."""
    log: str | None = None
    """The end of what a failed build printed."""


@dataclass(frozen=True)
class Outcome:
    checks: list[Check]
    notes: list[str] = field(default_factory=list)
    """What was compared with what."""

    def __add__(self, other: "Outcome") -> "Outcome":
        return Outcome(self.checks + other.checks, self.notes + other.notes)

    @cached_property
    def _refs(self) -> set[str | None]:
        return {each.against for each in self.checks} - {None}

    def title(self, check: Check) -> str:
        """Its name, with its ref if there are several."""
        several = check.against and len(self._refs) > 1
        return f"{check.name} against {check.against}" if several else check.name

    @property
    def result(self) -> Result:
        found = {check.result for check in self.checks}
        return "fail" if "fail" in found else "inconclusive" if "inconclusive" in found else "pass"

    @property
    def notable(self) -> list[Check]:
        """All but the accuracy and work that stayed put, worst first."""
        shown = [each for each in self.checks if each.result != "pass" or each.layer == "time"]
        return sorted(shown, key=lambda check: get_args(Result).index(check.result))

    def tally(self, layer: Layer) -> Counter[Result]:
        return Counter(check.result for check in self.checks if check.layer == layer)
