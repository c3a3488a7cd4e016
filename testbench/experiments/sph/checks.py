"""What a tank claims besides its orders: its targets, its published data, and sound walls."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from testbench.analysis.distances import from_distances
from testbench.analysis.judge import decide
from testbench.contracts import Bound, Check, Claim, MeasureOnly, Note, Sample, Setting, Study
from testbench.experiments.sph import budget, validation
from testbench.experiments.sph.distances import history_gap
from testbench.problems.sph.case import SphCase
from testbench.problems.sph.evidence import Measured, error_name
from testbench.results.exhibits import finite
from testbench.results.findings import Why
from testbench.results.records import Level
from testbench.solvers.sph.run import SphRun

OVERRUN = 1.25
"""Runs go this far past an experiment's last point, so that the clocks can be aligned."""
THROUGH_A_SOLID = 1
"""In spacings. A solid is at least two thick, so a particle that is deeper may be half way."""
_UNSETTLED = Why("not-asymptotic", "the slopes have not settled. Add a finer spacing")
_UNREACHED = Why("run-failed", "the run does not reach every published point")


@dataclass(frozen=True)
class TankChecks:
    case: SphCase
    scheme: str
    whole: Setting
    """The case's own run, over its whole span."""
    ladder: Sequence[Setting]
    """The runs that give the order in space, coarsest first."""
    samples: Callable[[Sequence[SphRun]], list[Sample]]
    """Their errors."""
    claim: Claim
    """What is claimed for those."""
    published_spacings: Sequence[float]

    def __iter__(self) -> Iterator[Check]:
        case = self.case
        if case.geometry.solids:
            yield Check(
                "No particle passes through a solid",
                Bound(THROUGH_A_SOLID, "The deepest that a particle enters a solid, in spacings,"),
                [self.whole],
                partial(_of_last, lambda run: run.final["penetration"] / run.spacing),
                "energy",
            )
        # Another scheme's order is measured by the study itself.
        own = self.scheme == case.target_scheme
        yield from (self._target(name) for name in case.targets if own or name != "order")
        for title, measured in validation.published(case).items():
            yield self._published(title, measured)
        for name in dict.fromkeys(each.quantity for each in case.measured if each.t):
            changes = partial(_changes_in, case, name)
            # The flow as a whole is judged. One quantity's changes may cancel, so they are not.
            yield Check(f"Self-convergence of {name}", MeasureOnly(), self.ladder, changes)

    def _target(self, name: str) -> Check:
        case, words = self.case, name.replace("_", " ")
        title, limit = words.capitalize(), case.targets[name]
        if name == "order":
            bound = Bound(limit, "The order in space", at_least=True)
            return self._held(Check(title, bound, self.ladder, self._order))
        if name in map(error_name, case.exact.entries):
            bound = Bound(limit, f"The {words} at spacing {self.ladder[-1].spacing:.3g}")
            error = partial(_of_last, lambda run: run.errors.get(name))
            return self._held(Check(title, bound, self.ladder[-1:], error))

        def value(run: SphRun) -> float:
            if name == "budget_error":
                return float(np.abs(budget.deviation(case, run).values).max())
            return abs(run.final[name])

        bound = Bound(limit, f"The {words} at spacing {case.spacing:.3g}")
        return self._held(Check(title, bound, [self.whole], partial(_of_last, value), "energy"))

    def _published(self, title: str, measured: Measured) -> Check:
        case, settings = self.case, [self.whole]
        shares: Study = "energy"
        if measured.t:
            until, shares = min(case.until, OVERRUN * measured.t[-1]), "convergence"
            settings = [Setting(spacing=dx, until=until) for dx in self.published_spacings]

        def largest(run: SphRun) -> float | None:
            return validation.deviation(measured, validation.filled(case, measured.quantity, run))

        kind = "relative deviation" if measured.t else "deviation"
        quantity = f"The largest {kind} at spacing {settings[-1].spacing or case.spacing:.3g}"
        measure = partial(_of_last, largest, missing=_UNREACHED)
        return self._held(
            Check(title, Bound(measured.tolerance, quantity), settings, measure, shares)
        )

    def _held(self, check: Check) -> Check:
        """A target is set for one scheme. For any other the value is only measured."""
        bound, owner = check.claim, self.case.target_scheme
        if self.scheme == owner or not (isinstance(bound, Bound) and bound.limit):
            return check
        note = Note(f"The target of {bound.limit:.3g} is set for {owner}.")
        return replace(check, claim=replace(bound, limit=None), evidence=[note])

    def _order(self, runs: Sequence[SphRun]) -> list[Sample]:
        order = decide(self.samples(runs), self.claim).order
        return [
            Sample(Level(runs[-1].spacing, order), unusable=_UNSETTLED if order is None else None)
        ]


def _of_last(
    value: Callable[[SphRun], float | None], runs: Sequence[SphRun], missing: Why | None = None
) -> list[Sample]:
    run = runs[-1]
    sample = Sample.of(
        run, run.spacing, finite(value(run)) if run.status == "finished" else None, 0
    )
    lacking = sample.level.error is None and not sample.unusable
    return [replace(sample, unusable=missing) if lacking else sample]


def _changes_in(case: SphCase, name: str, runs: Sequence[SphRun]) -> list[Sample]:
    finished = [run for run in runs if run.status == "finished"]
    gaps = [
        history_gap(case, coarse, fine, name)
        / (np.abs(case.filled(name, fine.quantities[name])).max() or 1)
        for coarse, fine in pairwise(finished)
    ]
    return from_distances([Sample.of(run, run.spacing, None, 0) for run in finished], gaps)
