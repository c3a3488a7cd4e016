"""The records of what the gate finds, from which every output is made."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, get_args

from testbench.base.names import unique
from testbench.base.redaction import Redactor

Layer = Literal["accuracy", "work", "time", "memory"]
Result = Literal["fail", "inconclusive", "accepted", "improved", "new", "pass"]
"""The result of a check. Results are listed from worst to best, which is how they are shown."""
Value = str | int | float | None


@dataclass(frozen=True)
class Check:
    """The comparison of one value with the baseline's, or of a time or a peak with a commit's."""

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
    """For a time or a peak of memory, the number of pairs of processes that were measured."""
    against: str | None = None
    """For a time or a peak of memory, the git ref that it was compared with."""
    broken: bool = False
    """Whether something crashed, hung or did not build, which can't be accepted as intended."""
    log: str | None = None
    """The end of what a failed build printed."""


@dataclass(frozen=True)
class GateReport:
    """The checks that the gate, or a part of it, has made."""

    checks: list[Check]
    notes: list[str] = field(default_factory=list)
    """Sentences that say what was compared with what."""

    def __add__(self, other: "GateReport") -> "GateReport":
        return GateReport(self.checks + other.checks, self.notes + other.notes)

    def redacted(self, redactor: Redactor) -> "GateReport":
        """Return the report as it may be shown. Names that become alike are numbered."""
        names: dict[str, str] = {}
        for name in dict.fromkeys(check.name for check in self.checks):
            names[name] = unique(redactor.text(name), names.values(), "{} ({})")
        checks = [
            replace(
                check,
                name=names[check.name],
                message=redactor.text(check.message),
                log=check.log and redactor.text(check.log),
            )
            for check in self.checks
        ]
        return GateReport(checks, [redactor.text(note) for note in self.notes])

    @cached_property
    def _refs(self) -> set[str | None]:
        return {check.against for check in self.checks} - {None}

    def title(self, check: Check) -> str:
        """Return a check's name, with its git ref if the report covers several."""
        if check.against and len(self._refs) > 1:
            return f"{check.name} against {check.against}"
        return check.name

    @property
    def result(self) -> Result:
        """The overall result, which is "fail", "inconclusive" or "pass"."""
        results = {check.result for check in self.checks}
        if "fail" in results:
            return "fail"
        return "inconclusive" if "inconclusive" in results else "pass"

    @property
    def notable(self) -> list[Check]:
        """The checks to show, worst first: every time, and any other that did not simply pass."""
        shown = [check for check in self.checks if check.result != "pass" or check.layer == "time"]
        return sorted(shown, key=lambda check: get_args(Result).index(check.result))

    def tally(self, layer: Layer) -> Counter[Result]:
        """Count the checks of a layer by their result."""
        return Counter(check.result for check in self.checks if check.layer == layer)
