"""What a verdict on a field is down to: the axis, the place, the term, or the test itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from testbench.adapters.fields.errors import Error, FieldRun
from testbench.adapters.fields.reference import Reference
from testbench.analysis.cells import bricks_around
from testbench.analysis.few_grids import WITHIN_REACH, by_heading, however_large, slopes_of
from testbench.analysis.floor import SINGLE_EPSILON, round_off
from testbench.analysis.order import (
    MIN_POINTS,
    SINGLE,
    OrderFit,
    tolerance_for,
)
from testbench.analysis.surface import surface_of
from testbench.contracts import Axis
from testbench.diagnosis.places import Place, Remainder, by_inflow, confined
from testbench.diagnosis.wrong_terms import WrongTerm, wrong_terms
from testbench.problems.field.case import FieldCase
from testbench.problems.field.cautions import USUAL_ORDER
from testbench.results.findings import Reason

RESOLVED = 0.25
"""A grid resolves a field that changes by less than this much of its size across a cell."""
MIXED_ORDER = 1.7
"""With the grid tied to the step, a slope above this may be that of a term such as dt·h."""
STALLING = 0.5
"""A slope under this is nearer to none than to first order."""
STEP_SIZED = 5e-3
"""A step that anyone would use for a convergence study leaves no more error than this."""
CONSTANT = 0.1
"""An error that varies by less than this fraction of its size is an offset."""
CONDITIONING = 8
"""Errors of round-off in a second difference on n cells grow by at most n² over this."""
TELLING = 0.05
"""A wrong term must be behind this much of the error, to overturn what the slopes say."""


@dataclass(frozen=True, eq=False)
class Explainer:
    reference: Reference
    averages: bool
    cautions: Sequence[str]
    apart: bool
    terms: dict[tuple[float, ...], list[WrongTerm]] = field(default_factory=dict)
    """By the spacings that they were sought on. All fields and norms ask for the same."""
    faults: set[Reason] = field(default_factory=set)
    """What has been found wrong in space, which is studied first."""

    def explain(self, fit: OrderFit, axis: Axis, runs: Mapping[float, FieldRun]) -> OrderFit:
        name, last = axis.field or "", runs[min(runs)]
        if last.refusal:
            raise last.refusal
        runs = {h: run for h, run in runs.items() if name in run.errors}
        errors = [run.errors[name] for run in runs.values()]
        shown = (
            [coarse.minus(fine) for coarse, fine in pairwise(errors)] if axis.distance else errors
        )
        if shown:
            worst_at = dict(zip(self.reference.axes, shown[-1].worst_at, strict=True))
            reading = self._reading(name, shown[-1], axis)
            fit = replace(fit, reading=reading, details={"worst_at": worst_at})
        if last.status == "failed":
            return fit.withdrawn("crashed", last.message)
        if len(errors) < MIN_POINTS:
            few = not (axis.single or self.apart) and 0 < len(axis.given) < MIN_POINTS
            return fit.noted("Give a file for each of three grids or more." * few)
        if fit.failed and _rounded_away(shown[-1], axis.norm, last.steps):
            return fit.doubted(SINGLE.reason, "Single precision may leave that much. Use double.")
        if axis.name == "dt":
            return self._in_time(fit, axis, shown, errors[-1], list(runs.values()))
        fit = self._in_space(fit, axis, runs)
        self.faults.update([fit.reason] * fit.failed)
        return fit

    def _reading(self, name: str, error: Error, axis: Axis) -> str:
        grid, size = error.mesh.grid, self.reference.sizes[name].largest
        points = f"{len(error.values):,} scattered points"
        if grid:
            shape = " × ".join(str(len(line)) for line in grid.lines)
            points = f"{shape} points of {'an even' if error.mesh.even else 'a stretched'} grid"
        if axis.distance:
            return f"In time, errors are from the change when the step is halved, on {points}."
        if axis.name == "dt":
            return (
                "In time, errors are the change when the step is halved. The grid is refined with "
                "it, since on one grid a part of that change is the grid's."
            )
        values = "cell averages" if self.averages else "values"
        said = [
            f"The finest {name} is {values} at {points}"
            + ("." if error.t is None else f", at t = {error.t:g}."),
            f"Its errors are fractions of {size:.3g}, the size of the exact {name}.",
            "Their mean is taken off, since it is free up to a constant."
            * (name in self.reference.free),
            (_TIED if axis.base.dt else _EXTRAPOLATED) * self.apart,
        ]
        return " ".join(filter(None, [*said, *error.notes]))

    def _in_time(
        self, fit: OrderFit, axis: Axis, changes: list[Error], error: Error, runs: list[FieldRun]
    ) -> OrderFit:
        ends = [run.errors.values() for run in (runs[0], runs[-1])]
        gaps = [a.minus(b) if axis.distance else b for a, b in zip(*ends, strict=True)]
        if not any(gap.values.any() for gap in gaps):
            said = "It gives the same fields whatever the step. See that it reads its arguments."
            return fit.withdrawn("ignores-step", said)
        if fit.verdict == "exact" and fit.claim and all(x.norms["Linf"] <= x.floor for x in gaps):
            return self._untested(fit)
        usable = [x for x in changes if x.norms["Linf"] > x.floor]
        if not (fit.failed and usable):
            return fit
        # The grid's error itself changes with the step, by about a step's share of the span.
        slight = changes[-1].norms["L2"] * runs[-1].steps < error.norms["L2"]
        if (self.faults and slight) if axis.distance else slopes_of(fit)[-1] > MIXED_ORDER:
            said = "What falls too slowly may be the grid's error, which changes with the step."
            return fit.doubted("coupled-errors", said + " Mend that first." * bool(self.faults))
        change, case = usable[-1], self.reference.case
        place = confined(change.mesh, change.values, self.reference.axes)
        if isinstance(case, FieldCase) and not place:
            surface = surface_of(change.mesh, change.values)
            place = by_inflow(case, axis.field or "", surface, change.t)
        hint = "Check the time at which the boundary values are taken."
        if not (place and place.names):
            hint = "Check the stepper, and the time at which the source is taken."
        return _located(fit, "in time", place).noted(hint)

    def _in_space(self, fit: OrderFit, axis: Axis, runs: Mapping[float, FieldRun]) -> OrderFit:
        name = axis.field or ""
        errors = {h: run.errors[name] for h, run in runs.items()}
        coarse, finest = list(errors.values())[-2:]
        if len(finest.values) <= len(coarse.values) and finest.mesh.h >= coarse.mesh.h:
            said = "Its grid is not refined as n grows. See that it reads its arguments."
            return fit.withdrawn("ignores-step", said)
        if fit.verdict == "exact":
            others = [x for x in runs[min(runs)].errors.values() if x.norms["Linf"] > x.floor]
            return self._untested(fit) if fit.claim and not others else fit
        resolved = self.reference.sizes[name].slopes.max() * finest.mesh.h < RESOLVED
        if fit.reason == "too-coarse" and resolved:
            fit = however_large(fit)
        fit = by_heading(fit, axis.scatter)
        trusted = [level.h for level in fit.levels if level.trusted and level.error]
        if len(trusted) < MIN_POINTS:
            return fit
        order = fit.claim.order if fit.claim else max(1, round(fit.order or USUAL_ORDER))
        chosen = {h: runs[h] for h in trusted[-MIN_POINTS:]}
        if terms := self._wrong_terms(fit, name, chosen, order):
            return _with_terms(fit, terms, len(self.reference.fields) > 1)
        if not fit.failed:
            return fit.noted(*self.cautions) if fit.passed else fit
        return self._lost(fit, name, [errors[h] for h in chosen][-2:], order)

    def _untested(self, fit: OrderFit) -> OrderFit:
        said = f"{fit.message} So this solution can't show the order."
        return fit.withdrawn("round-off", said).noted(*self.cautions)

    def _wrong_terms(
        self, fit: OrderFit, name: str, runs: Mapping[float, FieldRun], order: float
    ) -> list[WrongTerm]:
        case = self.reference.case
        if not isinstance(case, FieldCase) or case.span:
            return []
        errors = {x: [run.errors.get(x) for run in runs.values()] for x in case.fields}
        if not all(all(each) for each in errors.values()):
            return []
        coarse, fine = (run.errors[name] for run in list(runs.values())[-2:])
        if fit.passed and not fine.mesh.regular:
            return []
        sizes = self.reference.sizes
        if (key := (order, *runs)) not in self.terms:
            pairs = [
                {
                    x: _remainder(a.errors[x], b.errors[x], order, sizes[x].largest)
                    for x in case.fields
                }
                for a, b in pairwise(runs.values())
            ]
            self.terms[key] = wrong_terms(case, pairs, min(a / b for a, b in pairwise(runs)))
        if fit.failed or not self.terms[key]:
            return self.terms[key]
        rest = _remainder(coarse, fine, order)
        behind = np.abs(rest.at(rest.coarse.lines)).max() > TELLING * fine.norms["Linf"]
        return self.terms[key] if behind else []

    def _lost(self, fit: OrderFit, name: str, errors: list[Error], order: float) -> OrderFit:
        case, finest = self.reference.case, errors[-1]
        place = confined(finest.mesh, finest.values, self.reference.axes)
        if isinstance(case, FieldCase):
            place = place or by_inflow(case, name, _remainder(errors[0], finest, order), finest.t)
        place = place or Place("throughout")
        together = bool(self.reference.span) and not self.apart
        slopes, claim = slopes_of(fit), fit.claim.order if fit.claim else USUAL_ORDER
        stalls = len(slopes) > 0 and slopes[-1] < STALLING
        low = stalls and (slopes.max() > claim / 2 or finest.norms["L2"] < STEP_SIZED)
        if together and low and place.kind == "throughout":
            said = f"The error stalls at {finest.norms['L2']:.1e}, which the time step may set."
            return fit.doubted("other-floor", f"{said} {_TOGETHER}")
        hints = [_TOGETHER] * together
        if stalls and np.ptp(finest.values) < CONSTANT * finest.norms["Linf"]:
            hints.append(
                f'The error is a constant. If that is free, add up_to_constant = ["{name}"].'
            )
        elif stalls and not together:
            hints.append("The code converges to something else.")
        if stalls and place.kind == "throughout" and slopes.max() > claim - WITHIN_REACH:
            hints.append("If it iterates, its tolerance may be too loose for the finest grids.")
        centred = not self.averages and bricks_around(finest.mesh)
        if centred and claim > 2 and abs(slopes[-1:].sum() - 2) < tolerance_for(2):
            hints.append("If the values are cell averages, say so with --averages.")
        if not isinstance(case, FieldCase) and stalls:
            hints.append("A weakly compressible scheme stalls at about the Mach number squared.")
        if stalls and self.apart and place.kind == "throughout":
            hints.append(
                "A smaller step does not help: check the terms, the start and the end time."
            )
        return _located(fit, "" if together else "in space", place).noted(*hints)


_EXTRAPOLATED = "In space, each grid's runs are extrapolated to a step of zero."
_TIED = "The step is refined with the grid, since on one grid the error grows as the step shrinks."
_TOGETHER = (
    "These runs can't tell the grid's error from the step's: refine the step with the grid, or "
    "give a command with {steps}."
)


def _rounded_away(error: Error, norm: str, steps: int) -> bool:
    """The floor allows for saving in single precision. Solving in it may lose much more."""
    lost = round_off(steps, single=True) + SINGLE_EPSILON * error.mesh.across**2 / CONDITIONING
    return error.floored_by == SINGLE and error.norms[norm] < lost


def _remainder(coarse: Error, fine: Error, order: float, size: float = 1) -> Remainder:
    first, second = (surface_of(x.mesh, size * x.values) for x in (coarse, fine))
    return Remainder(first, second, (coarse.mesh.h / fine.mesh.h) ** order)


def _located(fit: OrderFit, axis: str, place: Place | None) -> OrderFit:
    where = "" if not place else f"at the {place}" if place.names else "throughout the box"
    said = f"The order is lost {', '.join(filter(None, [axis, where]))}."
    return replace(fit.noted(said), details={**fit.details, "lost_at": place and str(place)})


def _with_terms(fit: OrderFit, terms: Sequence[WrongTerm], several: bool) -> OrderFit:
    said = ["The code converges to something else, throughout the box."]
    for term in terms:
        lead = f"In the equation for {term.equation}" if several else "In the code"
        rivals = "".join(f"; or, which fits as well, {rival}" for rival in term.rivals)
        said.append(f"{lead}, {term}{rivals}.")
    if not fit.failed:
        fit = replace(fit, verdict="stalled", reason="wrong-term")
    details = {"lost_at": "throughout", "term": terms[0].term, "factor": terms[0].factor}
    return replace(fit.noted(*said), details={**fit.details, **details})
