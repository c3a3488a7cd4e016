"""What is behind a verdict on a field: the axis, the place, the term, or the test itself."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from testbench.analysis.cells import bricks_around
from testbench.analysis.judge.thresholds import MAX_USABLE_ERROR, MIN_RUNS, order_tolerance
from testbench.contracts import Axis, Bound, Defect, Evidence, Fact, Judgement, Note, Obstacle
from testbench.diagnosis.multiples import describe_multiple
from testbench.diagnosis.places import Place
from testbench.diagnosis.wrong_terms import WrongTerm, wrong_terms
from testbench.experiments.field.constant_error import constant_error_evidence, richardson_remainder
from testbench.experiments.field.errors import FieldError, FieldRun
from testbench.experiments.field.norms import (
    SEMINORM,
    describe_norm,
    element_limit_evidence,
    nodal_evidence,
    uneven_refinement_evidence,
)
from testbench.experiments.field.reference import FieldReference
from testbench.experiments.field.regions import (
    deep_points,
    local_remainder,
    locate_in_space,
    locate_in_time,
    require_same_region,
)
from testbench.problems.field.cautions import ASSUMED_ORDER
from testbench.sentences import fields as field_sentences
from testbench.sentences import regions as region_sentences
from testbench.sentences.phrases import paragraph

MAX_RESOLVED_CHANGE = 0.25
"""A grid resolves a field that changes by less than this much of its size across a cell."""
MIN_MIXED_TERM_RATE = 1.7
"""With the grid tied to the step, a slope above this may be that of a term such as dt·h."""
MAX_FLAT_RATE = 0.5
"""A slope under this is nearer to none than to first order."""
TYPICAL_STEP_ERROR = 5e-3
"""A step that anyone would use for a convergence study leaves no more error than this."""
MAX_STEP_ERROR = 0.1
"""No larger error is blamed on the step, even if the grid's error was seen to fall until then."""
MAX_OFFSET_VARIATION = 0.1
"""An error that varies by less than this fraction of its size is a constant offset."""
MIN_WRONG_TERM_FRACTION = 0.05
"""A wrong term must be behind this much of the error, to overturn what the slopes say."""


@dataclass(frozen=True, eq=False)
class FieldEvidence:
    """The source of the evidence on all of one code's ladders, which remembers what they share."""

    reference: FieldReference
    averages: bool
    cautions: Sequence[str]
    """Warnings about faults that the manufactured solution could not show."""
    separates_axes: bool
    """Whether space and time are refined separately."""
    wrong_term_cache: dict[tuple[float, ...], list[WrongTerm]] = field(default_factory=dict)
    """By the order and the spacings that were searched. All fields and norms ask for the same."""
    place_cache: dict[Hashable, Place | None] = field(default_factory=dict)
    """By the field and what it was held to. The norms of its values ask for the same."""
    faulty_in_space: set[str] = field(default_factory=set)
    """The fields that have failed in space, which is studied first."""

    def gather(
        self, axis: Axis, runs: Mapping[float, FieldRun], judgement: Judgement
    ) -> list[Evidence]:
        """Return the evidence on one ladder, given the judgement on its errors alone."""
        name = axis.field or ""
        finest_run = runs[min(runs)]
        if finest_run.refusal:
            raise finest_run.refusal
        runs = {h: run for h, run in runs.items() if name in run.errors}
        errors = [run.errors[name] for run in runs.values()]
        if axis.name == "spacing":
            require_same_region(errors, self.reference.axes)
        measured = errors
        if axis.distance:
            measured = [coarse.minus(fine) for coarse, fine in pairwise(errors)]
        evidence: list[Evidence] = []
        if measured:
            worst_at = dict(zip(self.reference.axes, measured[-1].worst_at, strict=True))
            reading = self._reading(name, measured[-1], axis, len(errors))
            evidence.append(Note(facts={"reading": reading, "worst_at": worst_at}))
        if errors and axis.name == "spacing":
            evidence += nodal_evidence(errors[-1], self.averages, has_order=len(errors) > 1)
        if finest_run.status == "failed":
            return [*evidence, Obstacle("crashed", finest_run.message)]
        if len(errors) < MIN_RUNS:
            needs_files = not (self.separates_axes or isinstance(axis.claim, Bound))
            if judgement.reason == "too-few-runs" and needs_files:
                evidence.append(Note(field_sentences.too_few_files()))
            return evidence
        if axis.name == "dt":
            return evidence + self._time_evidence(judgement, axis, measured, list(runs.values()))
        evidence += self._space_evidence(judgement, name, axis.norm, runs)
        if judgement.outcome == "fail" or any(isinstance(item, Defect) for item in evidence):
            self.faulty_in_space.add(name)
        return evidence

    def _reading(self, name: str, error: FieldError, axis: Axis, grids: int) -> str:
        """Return the sentences on how the finest run was read and measured."""
        grid = error.mesh.grid
        shape = [len(line) for line in grid.lines] if grid else None
        points = field_sentences.layout(len(error.values), shape, error.mesh.even)
        if elements := error.mesh.elements:
            points = region_sentences.nodes_of_cells(len(error.values), elements.counts)
        if axis.distance:
            return field_sentences.reading_in_time(points)
        if axis.name == "dt":
            return field_sentences.reading_in_time_with_grid()
        size = self.reference.sizes[name].largest
        is_free = name in self.reference.free
        sentences = [
            field_sentences.reading_in_space(
                name, points, error.t, size, averages=self.averages, free=is_free
            ),
            *describe_norm(name, axis.norm, error, size, self.averages),
        ]
        if error.mesh.region and grids > 1:
            sentences.append(region_sentences.same_region())
        if axis.base.step_tied_to_grid:
            sentences.append(field_sentences.step_tied_to_grid())
        elif self.separates_axes:
            sentences.append(field_sentences.extrapolated_in_time())
        return paragraph([*sentences, *error.notes])

    def _time_evidence(
        self, judgement: Judgement, axis: Axis, changes: list[FieldError], runs: list[FieldRun]
    ) -> list[Evidence]:
        """Explain a ladder of steps. `changes` are what each halving does to the axis's field."""
        name = axis.field or ""
        ends = zip(runs[0].errors.values(), runs[-1].errors.values(), strict=True)
        total_changes = [first.minus(last) if axis.distance else last for first, last in ends]
        if not any(change.values.any() for change in total_changes):
            return [Obstacle("ignores-step", field_sentences.ignores_step())]
        if judgement.reason == "exact" and not any(c.is_above_floor for c in total_changes):
            return self._no_order_shown()
        usable = [change for change in changes if change.is_above_floor]
        if not (judgement.outcome == "fail" and usable):
            return []

        fails_in_space = bool(self.faulty_in_space)
        if axis.distance:
            # The grid's error itself changes with the step, by about a step's share of the span.
            grid_error = runs[-1].errors[name].norms["L2"]
            is_coupled = fails_in_space and changes[-1].norms["L2"] * runs[-1].steps < grid_error
        else:
            is_coupled = bool(judgement.rates) and judgement.rates[-1] > MIN_MIXED_TERM_RATE
        if is_coupled:
            message = field_sentences.coupled_errors(fails_in_space)
            return [Obstacle("coupled-errors", message, blocks="failure")]

        place = locate_in_time(self.reference, name, usable[-1])
        hint = field_sentences.what_to_check_in_time(at_a_place=bool(place and place.names))
        return [_order_lost_note("time", place), Note(hint)]

    def _space_evidence(
        self, judgement: Judgement, name: str, norm: str, runs: Mapping[float, FieldRun]
    ) -> list[Evidence]:
        """Explain a ladder of grids, or look for a fault that its slopes hide."""
        errors = {h: run.errors[name] for h, run in runs.items()}
        coarse, finest = list(errors.values())[-2:]
        if len(finest.values) <= len(coarse.values) and finest.mesh.h >= coarse.mesh.h:
            return [Obstacle("ignores-step", field_sentences.ignores_grid())]
        if judgement.verdict == "exact":
            any_error = any(error.is_above_floor for error in runs[min(runs)].errors.values())
            return self._no_order_shown() if judgement.reason == "exact" and not any_error else []
        if obstacle := self._coarseness_obstacle(judgement, name, finest):
            return [obstacle]
        trusted = [level.h for level in judgement.levels if level.trusted and level.error]
        if len(trusted) < MIN_RUNS:
            return []

        order = judgement.expected_order or max(1, round(judgement.order or ASSUMED_ORDER))
        if norm == SEMINORM:
            order += 1  # what follows is worked out from the values
        finest_runs = {h: runs[h] for h in trusted[-MIN_RUNS:]}
        last_two = [errors[h] for h in finest_runs][-2:]
        multiple = describe_multiple(name, [(error.values, error.exact) for error in last_two])
        if terms := self._find_wrong_terms(judgement, name, finest_runs, order):
            return [*_wrong_term_evidence(terms, len(self.reference.fields) > 1), Note(multiple)]
        if limited := element_limit_evidence(judgement, norm, last_two):
            return limited
        if judgement.outcome == "fail":
            if uneven := uneven_refinement_evidence(
                judgement, {h: errors[h] for h in trusted[-2:]}
            ):
                return uneven
            return self._failure_evidence(judgement, name, norm, last_two, order, multiple)
        evidence = [] if norm == SEMINORM else constant_error_evidence(name, runs, judgement)
        if judgement.passed:
            evidence += [Note(caution, only_if=judgement.outcome) for caution in self.cautions]
        return evidence

    def _coarseness_obstacle(
        self, judgement: Judgement, name: str, finest: FieldError
    ) -> Obstacle | None:
        """Return an obstacle if the finest error is as large as the solution.

        On a grid that resolves the solution, a large error is no excuse for a failure.
        """
        level = judgement.levels[-1]
        error = level.error or 0
        resolved = self.reference.sizes[name].slopes.max() * finest.mesh.h < MAX_RESOLVED_CHANGE
        if error <= MAX_USABLE_ERROR or (resolved and not judgement.passed):
            return None
        return Obstacle("too-coarse", field_sentences.too_coarse(error), next_run=level.h / 2)

    def _no_order_shown(self) -> list[Evidence]:
        """Block the pass of a code that reproduces the solution exactly."""
        message = field_sentences.solution_shows_no_order()
        return [Obstacle("round-off", message, blocks="pass"), *map(Note, self.cautions)]

    def _find_wrong_terms(
        self, judgement: Judgement, name: str, runs: Mapping[float, FieldRun], order: float
    ) -> list[WrongTerm]:
        """Return the terms of a steady case that the code has wrong, if they affect this field."""
        case = self.reference.equations
        if not case or case.span:
            return []
        if not all(other in run.errors for other in case.fields for run in runs.values()):
            return []
        coarse, fine = (run.errors[name] for run in list(runs.values())[-2:])
        if judgement.passed and not fine.mesh.regular:
            return []
        meshes = [error.mesh for run in runs.values() for error in run.errors.values()]
        is_gridded = all(mesh.regular for mesh in meshes)
        find_remainder = richardson_remainder if is_gridded else local_remainder
        key = (order, *runs)
        if key not in self.wrong_term_cache:
            remainders = [
                {
                    other: find_remainder(
                        first.errors[other],
                        second.errors[other],
                        order,
                        self.reference.sizes[other].largest,
                    )
                    for other in case.fields
                }
                for first, second in pairwise(runs.values())
            ]
            refinement = min(h / finer_h for h, finer_h in pairwise(runs))
            points = None if is_gridded else deep_points(fine.mesh)
            self.wrong_term_cache[key] = wrong_terms(case, remainders, refinement, points)
        terms = self.wrong_term_cache[key]
        if judgement.outcome == "fail" or not terms:
            return terms
        if is_gridded:
            remainder = richardson_remainder(coarse, fine, order)
            unexplained = np.abs(remainder.at(remainder.coarse.lines)).max()
        else:
            inside = list(deep_points(fine.mesh))
            unexplained = np.abs(local_remainder(coarse, fine, order).at(inside)).max()
        return terms if unexplained > MIN_WRONG_TERM_FRACTION * fine.norms["Linf"] else []

    def _failure_evidence(
        self,
        judgement: Judgement,
        name: str,
        norm: str,
        errors: list[FieldError],
        order: float,
        multiple: str,
    ) -> list[Evidence]:
        """Say where the order in space is lost, unless the time step may be to blame.

        `multiple` is the sentence that the field is a multiple of the exact one, if it is.
        """
        finest = errors[-1]
        key = (name, norm == SEMINORM, order, *errors)
        if key not in self.place_cache:
            self.place_cache[key] = locate_in_space(
                self.reference, name, norm, errors, order, by_inflow=not multiple
            )
        place = self.place_cache[key] or Place("throughout")
        includes_step_error = bool(self.reference.span) and not self.separates_axes
        rates = judgement.rates or [0]
        expected = judgement.expected_order or ASSUMED_ORDER
        error = finest.norms["L2"]
        stalls = rates[-1] < MAX_FLAT_RATE
        fell_at_first = max(rates) > expected / 2
        step_sized = error < TYPICAL_STEP_ERROR or (fell_at_first and error < MAX_STEP_ERROR)
        if includes_step_error and stalls and step_sized and place.kind == "throughout":
            message = field_sentences.step_may_set_floor(error)
            return [Obstacle("other-floor", message, blocks="failure")]

        if self.reference.equations and not (self.place_cache[key] or multiple):
            place = self._shared_place() or place
        evidence: list[Evidence] = [
            _order_lost_note(None if includes_step_error else "space", place),
            Note(multiple),
        ]
        if multiple and stalls:
            return evidence
        if includes_step_error:
            evidence.append(Note(field_sentences.errors_not_separated()))
        return [*evidence, *map(Note, self._hints(judgement, name, finest, place))]

    def _shared_place(self) -> Place | None:
        """Return the one place at which the fields so far lose their order, if there is one.

        A pressure's own equation can't tell where its error comes from, but a velocity's can.
        """
        places = {place for place in self.place_cache.values() if place and place.names}
        return places.pop() if len(places) == 1 else None

    def _hints(
        self, judgement: Judgement, name: str, finest: FieldError, place: Place
    ) -> Iterator[str]:
        """Yield the common causes that fit a failure in space."""
        rates = judgement.rates or [0]
        expected = judgement.expected_order or ASSUMED_ORDER
        at_cell_centres = not self.averages and bricks_around(finest.mesh)
        is_held_to_second_order = expected > 2 and abs(rates[-1] - 2) < order_tolerance(2)
        if at_cell_centres and is_held_to_second_order:
            yield field_sentences.may_be_averages()
        elements = finest.mesh.elements
        if elements and elements.degree == 2 and place.is_curved and is_held_to_second_order:
            yield region_sentences.wall_may_be_polygon()
        if rates[-1] >= MAX_FLAT_RATE:
            return
        only_grid_error = self.separates_axes or not self.reference.span
        if np.ptp(finest.values) < MAX_OFFSET_VARIATION * finest.norms["Linf"]:
            yield field_sentences.error_is_constant(name)
        elif judgement.reason == "error-stalls" and only_grid_error:
            yield field_sentences.converges_elsewhere()
        if place.kind == "throughout" and max(rates) > expected - MAX_FLAT_RATE:
            yield field_sentences.loose_iteration()
        if self.reference.is_flow:
            yield field_sentences.weakly_compressible()
        if self.separates_axes and place.kind == "throughout":
            yield field_sentences.smaller_step_does_not_help()


def _order_lost_note(axis: str | None, place: Place | None) -> Note:
    lost_at = str(place) if place else None
    return Note(field_sentences.order_lost(axis, lost_at), {"lost_at": lost_at}, only_if="fail")


def _wrong_term_evidence(terms: Sequence[WrongTerm], name_equations: bool) -> list[Evidence]:
    faults = [
        field_sentences.wrong_term(
            str(term), list(map(str, term.rivals)), term.equation if name_equations else None
        )
        for term in terms
    ]
    first = terms[0]
    facts: dict[str, Fact] = {"lost_at": "throughout", "term": first.term, "factor": first.factor}
    defect = Defect("wrong-term", field_sentences.wrong_terms(faults))
    return [defect, Note(facts=facts, only_if="fail")]
