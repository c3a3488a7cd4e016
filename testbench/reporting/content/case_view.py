"""A case as the sections of a report see it: its results, anchors and styles."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from testbench.reporting.style import Style, styles_of
from testbench.reporting.wording import format_number, with_unit
from testbench.results.exhibits import Attributable
from testbench.results.records import CaseResult, Convergence, Drift, Results, Stability

MAX_CURVES_PER_PANEL = 6
"""A reader can't follow more curves than this in one panel."""
BOUND_PRECISION = 1e-6
"""A limit is measured no closer than this fraction, so one as near to a round number is that."""

MethodFinding = Convergence | Stability | Drift
"""A finding about one method on one case."""
FindingT = TypeVar("FindingT", bound=MethodFinding)
ItemT = TypeVar("ItemT")
KeyT = TypeVar("KeyT")


@dataclass(frozen=True)
class CaseView:
    """The results of one case, with what the report needs to link to them and to draw them."""

    case: CaseResult
    slug: str
    """A name that is unique in the report, and safe as a file name or an anchor."""
    styles: dict[str, Style]
    """The style of every method in the report."""
    families: dict[str, str]
    """The family of every method in the report, such as "explicit"."""
    others: Sequence[tuple[str, CaseResult]] = ()
    """The slug and the results of each other case in the report."""

    @property
    def findings(self) -> list[MethodFinding]:
        return _method_findings(self.case)

    @property
    def step_label(self) -> str:
        return with_unit("step dt", self.case.time_unit)

    def format_step(self, dt: float, digits: int = 3) -> str:
        """Return a step with its unit, as in "0.01 s" or "1 frame"."""
        unit = self.case.time_unit
        if dt == 1 and re.fullmatch("[a-z]{3,}s", unit):
            unit = unit.removesuffix("s")
        return f"{format_number(dt, digits)}\u00a0{unit}".strip()

    def format_limit(self, dt: float, digits: int = 3) -> str:
        """Return a limit on the step, rounded down so that every step below it is within it."""
        return self.format_step(round_bound(dt, digits, math.floor), digits)

    def finding_anchor(self, finding: MethodFinding) -> str:
        """Return the anchor of the finding's row in its table."""
        index = next(i for i, other in enumerate(self.findings) if other is finding)
        return f"{self.slug}-verdict-{index}"

    def method_anchor(self, method: str) -> str:
        """Return the anchor of the block that holds all the findings of a method."""
        return f"{self.slug}-method-{self.case.methods.index(method) + 1}"

    def method_of(self, item: Attributable) -> str | None:
        """Return the method of an exhibit or of a part of one, if it was studied on this case."""
        return item.method if item.method in self.case.methods else None

    def is_constraint(self, invariant: str) -> bool:
        """Return whether an invariant is a DAE's constraint, which has its unknown's name."""
        return any(finding.variable == invariant for finding in self.case.convergence)

    def invariant_label(self, invariant: str) -> str:
        """Return an invariant's name, in words that can't be taken for a variable of a DAE."""
        return f"the constraint for {invariant}" if self.is_constraint(invariant) else invariant

    def source_of_runs(self, finding: Convergence) -> tuple[str, CaseResult] | None:
        """Return the case whose runs a finding only quotes, as the whole battery's does."""
        if not (is_summary(self.case) and finding.levels):
            return None
        for slug, case in self.others:
            own = for_method(case.convergence, finding.method)
            if not is_summary(case) and any(other.levels == finding.levels for other in own):
                return slug, case
        return None

    def own_method_first(self, findings: Sequence[FindingT]) -> list[FindingT]:
        """Return the findings with those of the case's own method moved to the front."""
        return sorted(findings, key=lambda finding: finding.method != self.case.method)

    def split_into_panels(self, findings: Sequence[FindingT]) -> list[tuple[str, list[FindingT]]]:
        """Return titled groups that are small enough to draw, with each family kept together."""
        if len(findings) <= MAX_CURVES_PER_PANEL:
            return [("", list(findings))] if findings else []
        by_family = group_by(findings, lambda finding: self.families.get(finding.method, ""))
        panels: list[tuple[list[str], list[FindingT]]] = []
        for family, members in by_family.items():
            for start in range(0, len(members), MAX_CURVES_PER_PANEL):
                batch = members[start : start + MAX_CURVES_PER_PANEL]
                for panel_families, panel_findings in panels:
                    if len(panel_findings) + len(batch) <= MAX_CURVES_PER_PANEL:
                        panel_families.append(family)
                        panel_findings.extend(batch)
                        break
                else:
                    panels.append(([family], batch))
        return [(", ".join(filter(None, families)), members) for families, members in panels]


def round_bound(value: float, digits: int, direction: Callable[[float], int]) -> float:
    """Round a bound that is not negative, by `math.floor` or `math.ceil`, so that it stays true."""
    nearest = float(f"{value:.{digits - 1}e}")
    if math.isclose(nearest, value, rel_tol=BOUND_PRECISION):
        return nearest
    unit = 10.0 ** (math.floor(math.log10(value)) + 1 - digits)
    return direction(value / unit) * unit


def case_views(results: Results) -> list[CaseView]:
    """Return a view of each case. A method has the same style in all of them."""
    styles = styles_of(*(case.methods for case in results.cases))
    cases = []
    for position, case in enumerate(results.cases, 1):
        name = re.sub("[^a-z0-9]+", "-", case.name.lower())[:40].strip("-")
        # With its number in front, no name can clash with another or with the report's own.
        cases.append((f"{position}-{name or 'case'}", case))
    return [
        CaseView(case, slug, styles, results.families, cases[:i] + cases[i + 1 :])
        for i, (slug, case) in enumerate(cases)
    ]


def _method_findings(case: CaseResult) -> list[MethodFinding]:
    return [*case.convergence, *case.stability, *case.energy]


def is_summary(case: CaseResult) -> bool:
    """Return whether a case has no problem of its own, like the battery as a whole."""
    return case.kind == "external" and not (case.equations or case.span)


def for_method(findings: Sequence[FindingT], method: str) -> list[FindingT]:
    """Return the findings that are about one method."""
    return [finding for finding in findings if finding.method == method]


def is_field_norm(finding: MethodFinding) -> bool:
    """Return whether the finding is about one norm of one field, and so is one of several."""
    return isinstance(finding, Convergence) and bool(finding.part)


def group_by(items: Iterable[ItemT], key: Callable[[ItemT], KeyT]) -> dict[KeyT, list[ItemT]]:
    """Return the items in groups, in the order in which their keys first appear."""
    groups: dict[KeyT, list[ItemT]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
