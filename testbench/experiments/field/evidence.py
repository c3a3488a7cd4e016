"""What a verdict on a field is down to: the axis, the place, the term, or the test itself."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from testbench.analysis.cells import bricks_around
from testbench.analysis.judge.thresholds import MIN_RUNS, TOO_COARSE, tolerance_for
from testbench.analysis.surface import surface_of
from testbench.contracts import Axis, Bound, Defect, Evidence, Judgement, Note, Obstacle
from testbench.diagnosis.multiples import as_multiple
from testbench.diagnosis.places import Place, by_inflow, confined
from testbench.diagnosis.wrong_terms import WrongTerm, wrong_terms
from testbench.experiments.field.errors import Error, FieldRun
from testbench.experiments.field.limits import of_constant_error, remainder
from testbench.experiments.field.reference import Reference
from testbench.problems.field.cautions import USUAL_ORDER

RESOLVED = 0.25
"""A grid resolves a field that changes by less than this much of its size across a cell."""
MIXED_ORDER = 1.7
"""With the grid tied to the step, a slope above this may be that of a term such as dt·h."""
STALLING = 0.5
"""A slope under this is nearer to none than to first order."""
STEP_SIZED = 5e-3
"""A step that anyone would use for a convergence study leaves no more error than this."""
STEP_AT_MOST = 0.1
"""Nor more than this, even where the grid's error has been seen to fall until it is reached."""
CONSTANT = 0.1
"""An error that varies by less than this fraction of its size is an offset."""
TELLING = 0.05
"""A wrong term must be behind this much of the error, to overturn what the slopes say."""


@dataclass(frozen=True, eq=False)
class FieldEvidence:
    reference: Reference
    averages: bool
    cautions: Sequence[str]
    apart: bool
    terms: dict[tuple[float, ...], list[WrongTerm]] = field(default_factory=dict)
    """By the spacings that they were sought on. All fields and norms ask for the same."""
    faulty_in_space: set[str] = field(default_factory=set)
    """The fields that have failed in space, which is studied first."""

    def on(self, axis: Axis, runs: Mapping[float, FieldRun], seen: Judgement) -> list[Evidence]:
        name, last = axis.field or "", runs[min(runs)]
        if last.refusal:
            raise last.refusal
        runs = {h: run for h, run in runs.items() if name in run.errors}
        errors = [run.errors[name] for run in runs.values()]
        shown = [a.minus(b) for a, b in pairwise(errors)] if axis.distance else errors
        evidence: list[Evidence] = []
        if shown:
            worst_at = dict(zip(self.reference.axes, shown[-1].worst_at, strict=True))
            reading = self._reading(name, shown[-1], axis)
            evidence.append(Note(facts={"reading": reading, "worst_at": worst_at}))
        if last.status == "failed":
            return [*evidence, Obstacle("crashed", last.message)]
        if len(errors) < MIN_RUNS:
            few = seen.reason == "too-few-runs" and not (
                self.apart or isinstance(axis.claim, Bound)
            )
            return (
                [*evidence, Note("Give a file for each of three grids or more.")]
                if few
                else evidence
            )
        if axis.name == "dt":
            return evidence + self._in_time(seen, axis, shown, errors[-1], list(runs.values()))
        evidence += self._in_space(seen, name, runs)
        if seen.outcome == "fail" or any(isinstance(each, Defect) for each in evidence):
            self.faulty_in_space.add(name)
        return evidence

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
        self, seen: Judgement, axis: Axis, changes: list[Error], error: Error, runs: list[FieldRun]
    ) -> list[Evidence]:
        ends = [run.errors.values() for run in (runs[0], runs[-1])]
        gaps = [a.minus(b) if axis.distance else b for a, b in zip(*ends, strict=True)]
        if not any(gap.values.any() for gap in gaps):
            said = "It gives the same fields whatever the step. See that it reads its arguments."
            return [Obstacle("ignores-step", said)]
        if seen.reason == "exact" and all(x.norms["Linf"] <= x.floor for x in gaps):
            return self._untested()
        usable = [x for x in changes if x.norms["Linf"] > x.floor]
        if not (seen.outcome == "fail" and usable):
            return []
        # The grid's error itself changes with the step, by about a step's share of the span.
        slight = changes[-1].norms["L2"] * runs[-1].steps < error.norms["L2"]
        mixed = max(seen.rates[-1:], default=0) > MIXED_ORDER
        if (self.faulty_in_space and slight) if axis.distance else mixed:
            said = "What falls too slowly may be the grid's error, which changes with the step."
            mend = " Mend that first." if self.faulty_in_space else ""
            return [Obstacle("coupled-errors", said + mend, blocks="failure")]
        change, case = usable[-1], self.reference.equations
        place = confined(change.mesh, change.values, self.reference.axes)
        if case and not place:
            place = by_inflow(
                case, axis.field or "", surface_of(change.mesh, change.values), change.t
            )
        hint = "Check the time at which the boundary values are taken."
        if not (place and place.names):
            hint = "Check the stepper, and the time at which the source is taken."
        return [_located("in time", place), Note(hint)]

    def _in_space(
        self, seen: Judgement, name: str, runs: Mapping[float, FieldRun]
    ) -> list[Evidence]:
        errors = {h: run.errors[name] for h, run in runs.items()}
        coarse, finest = list(errors.values())[-2:]
        if len(finest.values) <= len(coarse.values) and finest.mesh.h >= coarse.mesh.h:
            said = "Its grid is not refined as n grows. See that it reads its arguments."
            return [Obstacle("ignores-step", said)]
        if seen.verdict == "exact":
            others = [x for x in runs[min(runs)].errors.values() if x.norms["Linf"] > x.floor]
            return self._untested() if seen.reason == "exact" and not others else []
        if coarse_grid := self._too_coarse(seen, name, finest):
            return [coarse_grid]
        trusted = [level.h for level in seen.levels if level.trusted and level.error]
        if len(trusted) < MIN_RUNS:
            return []
        order = seen.expected_order or max(1, round(seen.order or USUAL_ORDER))
        chosen = {h: runs[h] for h in trusted[-MIN_RUNS:]}
        last_two = [errors[h] for h in chosen][-2:]
        multiple = as_multiple(name, [(x.values, x.exact) for x in last_two])
        if terms := self._wrong_terms(seen, name, chosen, order):
            return [*_of_terms(terms, len(self.reference.fields) > 1), Note(multiple)]
        if seen.outcome != "fail":
            cautions = [Note(x, only_if=seen.outcome) for x in self.cautions if seen.passed]
            return [*of_constant_error(name, runs, seen), *cautions]
        return self._lost(seen, name, last_two, order, multiple)

    def _too_coarse(self, seen: Judgement, name: str, finest: Error) -> Obstacle | None:
        """On a grid that resolves the solution, a large error is no excuse for a failure."""
        error = seen.levels[-1].error or 0
        resolved = self.reference.sizes[name].slopes.max() * finest.mesh.h < RESOLVED
        if error <= TOO_COARSE or (resolved and not seen.passed):
            return None
        said = f"Even in the finest run the error is as large as the solution ({error:.2g})."
        return Obstacle("too-coarse", said, next_run=seen.levels[-1].h / 2)

    def _untested(self) -> list[Evidence]:
        said = "So this solution can't show the order."
        return [Obstacle("round-off", said, blocks="pass"), *map(Note, self.cautions)]

    def _wrong_terms(
        self, seen: Judgement, name: str, runs: Mapping[float, FieldRun], order: float
    ) -> list[WrongTerm]:
        case = self.reference.equations
        if not case or case.span:
            return []
        errors = {x: [run.errors.get(x) for run in runs.values()] for x in case.fields}
        if not all(all(each) for each in errors.values()):
            return []
        coarse, fine = (run.errors[name] for run in list(runs.values())[-2:])
        if seen.passed and not fine.mesh.regular:
            return []
        sizes = self.reference.sizes
        if (key := (order, *runs)) not in self.terms:
            pairs = [
                {
                    x: remainder(a.errors[x], b.errors[x], order, sizes[x].largest)
                    for x in case.fields
                }
                for a, b in pairwise(runs.values())
            ]
            self.terms[key] = wrong_terms(case, pairs, min(a / b for a, b in pairwise(runs)))
        if seen.outcome == "fail" or not self.terms[key]:
            return self.terms[key]
        rest = remainder(coarse, fine, order)
        behind = np.abs(rest.at(rest.coarse.lines)).max() > TELLING * fine.norms["Linf"]
        return self.terms[key] if behind else []

    def _lost(
        self, seen: Judgement, name: str, errors: list[Error], order: float, multiple: str
    ) -> list[Evidence]:
        case, finest = self.reference.equations, errors[-1]
        place = confined(finest.mesh, finest.values, self.reference.axes)
        if case and not (place or multiple):
            place = by_inflow(case, name, remainder(errors[0], finest, order), finest.t)
        place = place or Place("throughout")
        together = bool(self.reference.span) and not self.apart
        rates, claim = seen.rates or [0], seen.expected_order or USUAL_ORDER
        stalls, small = rates[-1] < STALLING, finest.norms["L2"] < STEP_SIZED
        could_be_the_step = small or (max(rates) > claim / 2 and finest.norms["L2"] < STEP_AT_MOST)
        if together and stalls and could_be_the_step and place.kind == "throughout":
            said = f"The error stalls at {finest.norms['L2']:.1e}, which the time step may set."
            return [Obstacle("other-floor", f"{said} {_TOGETHER}", blocks="failure")]
        located = _located("" if together else "in space", place)
        if multiple and stalls:
            return [located, Note(multiple)]
        hints = [multiple, _TOGETHER if together else "", *self._hints(seen, name, finest, place)]
        return [located, *map(Note, hints)]

    def _hints(self, seen: Judgement, name: str, finest: Error, place: Place) -> Iterator[str]:
        rates, claim = seen.rates or [0], seen.expected_order or USUAL_ORDER
        centred = not self.averages and bricks_around(finest.mesh)
        if centred and claim > 2 and abs(rates[-1] - 2) < tolerance_for(2):
            yield "If the values are cell averages, say so with --averages."
        if rates[-1] >= STALLING:
            return
        if np.ptp(finest.values) < CONSTANT * finest.norms["Linf"]:
            yield f'The error is a constant. If that is free, add up_to_constant = ["{name}"].'
        elif seen.reason == "error-stalls" and (self.apart or not self.reference.span):
            yield "The code converges to something else."
        if place.kind == "throughout" and max(rates) > claim - STALLING:
            yield "If it iterates, its tolerance may be too loose for the finest grids."
        if self.reference.is_flow:
            yield "A weakly compressible scheme stalls at about the Mach number squared."
        if self.apart and place.kind == "throughout":
            yield "A smaller step does not help: check the terms, the start and the end time."


_EXTRAPOLATED = "In space, each grid's runs are extrapolated to a step of zero."
_TIED = "The step is refined with the grid, since on one grid the error grows as the step shrinks."
_TOGETHER = (
    "These runs can't tell the grid's error from the step's: refine the step with the grid, or "
    "give a command with {steps}."
)


def _located(axis: str, place: Place | None) -> Note:
    where = "" if not place else f"at the {place}" if place.names else "throughout the box"
    said = f"The order is lost {', '.join(filter(None, [axis, where]))}."
    return Note(said, {"lost_at": place and str(place)}, only_if="fail")


def _of_terms(terms: Sequence[WrongTerm], several: bool) -> list[Evidence]:
    said = ["The code converges to something else, throughout the box."]
    for term in terms:
        lead = f"In the equation for {term.equation}" if several else "In the code"
        rivals = "".join(f"; or, which fits as well, {rival}" for rival in term.rivals)
        said.append(f"{lead}, {term}{rivals}.")
    facts = {"lost_at": "throughout", "term": terms[0].term, "factor": terms[0].factor}
    return [Defect("wrong-term", " ".join(said)), Note(facts=facts, only_if="fail")]
