"""What the gate finds. Every output is drawn from these records."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

Layer = Literal["accuracy", "work", "time"]
Result = Literal["fail", "inconclusive", "improved", "new", "pass"]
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


@dataclass(frozen=True)
class Outcome:
    checks: list[Check]
    notes: list[str] = field(default_factory=list)
    """What was compared with what."""

    @property
    def result(self) -> Result:
        found = {check.result for check in self.checks}
        return "fail" if "fail" in found else "inconclusive" if "inconclusive" in found else "pass"

    @property
    def notable(self) -> list[Check]:
        """All but the accuracy and work that stayed put, worst first."""
        order = ["fail", "inconclusive", "improved", "new", "pass"]
        shown = [each for each in self.checks if each.result != "pass" or each.layer == "time"]
        return sorted(shown, key=lambda check: order.index(check.result))

    def tally(self, layer: Layer) -> Counter[Result]:
        return Counter(check.result for check in self.checks if check.layer == layer)
