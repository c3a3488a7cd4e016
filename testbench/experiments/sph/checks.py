"""What an SPH case claims besides its orders: its targets, published data and leakproof walls."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from testbench.analysis.distances import samples_from_distances
from testbench.analysis.judge import decide
from testbench.contracts import Bound, Check, Claim, MeasureOnly, Note, Sample, Setting, Study
from testbench.experiments.sph import validation
from testbench.experiments.sph.budget import energy_deviation
from testbench.experiments.sph.distances import history_gap
from testbench.experiments.sph.spacings import spacing_ladder
from testbench.problems.sph.case import SphCase
from testbench.problems.sph.quantities import Measured, error_name
from testbench.results.exhibits import finite
from testbench.results.findings import Why
from testbench.results.records import Level
from testbench.sentences import tanks as tank_sentences
from testbench.solvers.sph.run import SphRun

PUBLISHED_OVERRUN = 1.25
"""Runs go on to this times the last published time, so that a shift in time can be fitted."""
MAX_PENETRATION = 1
"""In particle spacings. A wall is at least two thick, so any deeper may be half way through."""
_UNSETTLED = Why("not-asymptotic", tank_sentences.slopes_unsettled_clause())
_UNREACHED = Why("run-failed", tank_sentences.published_points_unreached_clause())


@dataclass(frozen=True)
class TankChecks:
    """The checks of one scheme on a tank, which iterating gives."""

    case: SphCase
    scheme: str
    full_run: Setting
    """The case's own run, over all of its span."""
    ladder: Sequence[Setting]
    """The runs that give the order in space, coarsest first."""
    measure_ladder: Callable[[Sequence[SphRun]], list[Sample]]
    """Returns the errors of those runs."""
    ladder_claim: Claim
    """What is claimed for those errors."""
    published_spacings: Sequence[float]

    def __iter__(self) -> Iterator[Check]:
        case = self.case
        if case.geometry.solids:
            yield Check(
                "No particle passes through a solid",
                Bound(MAX_PENETRATION, tank_sentences.deepest_penetration()),
                [self.full_run],
                partial(_sample_last_run, lambda run: run.final["penetration"] / run.spacing),
                "energy",
            )
        for name in case.targets:
            # Another scheme's order is measured by the study itself.
            if name != "order" or self.scheme == case.target_scheme:
                yield self._for_this_scheme(self._target_check(name))
        for title, measured in validation.published_by_title(case).items():
            yield self._for_this_scheme(self._published_check(title, measured))
        for name in dict.fromkeys(measured.quantity for measured in case.measured if measured.t):
            changes = partial(_self_convergence_samples, case, name)
            # This is only measured: errors of opposite sign may cancel in a single quantity.
            yield Check(f"Self-convergence of {name}", MeasureOnly(), self.ladder, changes)

    def _target_check(self, name: str) -> Check:
        """Return the check of one of the case's targets: its order, an error, or a final value."""
        case = self.case
        title, limit = name.replace("_", " ").capitalize(), case.targets[name]
        if name == "order":
            bound = Bound(limit, tank_sentences.order_in_space(), at_least=True)
            return Check(title, bound, self.ladder, self._sample_order)
        if name in map(error_name, case.exact.entries):
            spacing = self.ladder[-1].spacing or case.spacing
            # The target is for the case's own finest spacing, and says nothing of a coarser one.
            applies = spacing <= spacing_ladder(case, case.scheme)[-1]
            quantity = tank_sentences.quantity_at_spacing(name, spacing)
            bound = Bound(limit if applies else None, quantity)
            error = partial(_sample_last_run, lambda run: run.errors.get(name))
            return Check(title, bound, self.ladder[-1:], error)

        def value(run: SphRun) -> float:
            if name == "budget_error":
                return float(np.abs(energy_deviation(case, run).values).max())
            return abs(run.final[name])

        bound = Bound(limit, tank_sentences.quantity_at_spacing(name, case.spacing))
        return Check(title, bound, [self.full_run], partial(_sample_last_run, value), "energy")

    def _published_check(self, title: str, measured: Measured) -> Check:
        """Return the check of a published series in time, or of a final profile."""
        case = self.case
        study: Study
        if measured.t:
            until = min(case.until, PUBLISHED_OVERRUN * measured.t[-1])
            settings = [Setting(spacing=dx, until=until) for dx in self.published_spacings]
            study = "convergence"
        else:
            settings = [self.full_run]
            study = "energy"

        def deviation(run: SphRun) -> float | None:
            wet_run = validation.fill_dry_gauge(case, measured.quantity, run)
            return validation.largest_deviation(measured, wet_run)

        spacing = settings[-1].spacing or case.spacing
        quantity = tank_sentences.largest_deviation(spacing, relative=bool(measured.t))
        measure = partial(_sample_last_run, deviation, why_missing=_UNREACHED)
        return Check(title, Bound(measured.tolerance, quantity), settings, measure, study)

    def _for_this_scheme(self, check: Check) -> Check:
        """Drop a check's limit if that was set for another scheme, so that it only measures."""
        bound, target_scheme = check.claim, self.case.target_scheme
        if self.scheme == target_scheme or not (isinstance(bound, Bound) and bound.limit):
            return check
        note = Note(tank_sentences.target_is_for(target_scheme, bound.limit))
        return replace(check, claim=replace(bound, limit=None), evidence=[note])

    def _sample_order(self, runs: Sequence[SphRun]) -> list[Sample]:
        """Return one sample whose value is the order in space."""
        order = decide(self.measure_ladder(runs), self.ladder_claim).order
        level = Level(runs[-1].spacing, order)
        return [Sample(level, unusable=_UNSETTLED if order is None else None)]


def _sample_last_run(
    value_of: Callable[[SphRun], float | None],
    runs: Sequence[SphRun],
    why_missing: Why | None = None,
) -> list[Sample]:
    """Return one sample, whose value is taken from the last of the runs."""
    run = runs[-1]
    value = finite(value_of(run)) if run.status == "finished" else None
    sample = Sample.from_run(run, run.spacing, value, 0)
    is_missing = sample.level.error is None and not sample.unusable
    return [replace(sample, unusable=why_missing) if is_missing else sample]


def _self_convergence_samples(case: SphCase, name: str, runs: Sequence[SphRun]) -> list[Sample]:
    """Return the relative change in one quantity's history from each spacing to the next."""
    finished = [run for run in runs if run.status == "finished"]
    gaps = []
    for coarse, fine in pairwise(finished):
        size = np.abs(case.fill_dry_readings(name, fine.quantities[name])).max() or 1
        gaps.append(history_gap(case, coarse, fine, name) / size)
    return samples_from_distances(
        [Sample.from_run(run, run.spacing, None, 0) for run in finished], gaps
    )
