"""Finding which term of a steady equation a code has wrong, from the answer that it converges to.

If the code has c times the term T, then its answer leaves a residual of (1 - c) T in the true
equation. Every term is tried, and so is the source.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from testbench.base.arrays import Floats
from testbench.diagnosis.interfaces import misses_a_material, near_interfaces
from testbench.diagnosis.places import Remainder
from testbench.expressions.graph import Expr, symbol
from testbench.expressions.partials import expand_derivatives, jet, jets_in
from testbench.problems.field.case import FieldCase
from testbench.problems.field.terms import candidate_terms, format_term, has_one_derivative_order
from testbench.sentences import terms as term_sentences

INTERIOR_FRACTIONS = (0.25, 0.75)
"""Only this part of each axis is used. Near the faces there may be layers and singular corners."""
INTERIOR_FRACTIONS_WITH_INTERFACE = (0.12, 0.88)
"""More is used if an interface takes some away."""
INTERFACE_MARGIN = 0.15
"""Splines ring near a kink, so points within this fraction of the box of one are left out."""
MIN_CLEAR_POINTS = 8
"""With fewer points than this away from the interfaces, some term might fit by chance."""
POINTS_PER_AXIS = 12
"""The residual is evaluated at this many points along each axis."""
SPLINE_DEGREE = 5
"""The error is differentiated with splines of this degree."""
MAX_UNEXPLAINED_FRACTION = 0.05
"""A term is named only if it leaves less than this fraction of the residual."""
TIE_FACTOR = 1.5
"""Terms that leave within this factor of the least can't be told from the best."""
MAX_FAULT_CHANGE = 0.2
"""A fault's size changes by less than this fraction from one pair of grids to the next.

An error that vanishes would halve.
"""
VANISHING_FRACTION = 1e-6
"""A term that is this much smaller on the exact solution than on the answer is zero there."""
MAX_RIVALS = 2
"""At most this many other terms are named that fit as well."""

Answer = Mapping[str, Floats]
"""The coordinates of some points, and a solution's fields and their derivatives there, by name."""


@dataclass(frozen=True)
class WrongTerm:
    """A term of an equation that a code has with the wrong factor."""

    equation: str
    term: str
    factor: float
    """What the code has, over what it should have."""
    rivals: tuple["WrongTerm", ...] = ()
    """Other terms that explain the residual as well."""
    is_partial: bool = False
    """Whether some material is too thin for the term to be checked in it."""

    def __str__(self) -> str:
        return term_sentences.wrong_term(self.term, self.factor, self.is_partial)


class _TermFits(NamedTuple):
    """The least-squares fit of each term to an answer's residual.

    All but the residual have an entry for each term, and then one for the source.
    """

    residual: Floats
    terms: Floats
    """The values of the term at the points."""
    excesses: Floats
    """The best c - 1."""
    unexplained: Floats
    """The fraction of the residual that this leaves."""


def wrong_terms(
    case: FieldCase,
    pairs: Sequence[Mapping[str, Remainder]],
    ratio: float,
    points: Floats | None = None,
) -> list[WrongTerm]:
    """Return the wrong term of each equation that has one.

    `pairs` has each field's error from two pairs of grids, which are refined by `ratio` or more.
    The residual is taken at `points` if the errors are local fits, and else on a grid.
    """
    interior = INTERIOR_FRACTIONS_WITH_INTERFACE if case.interfaces else INTERIOR_FRACTIONS
    fractions = np.linspace(*interior, POINTS_PER_AXIS * (2 if case.interfaces else 1))
    lines = [low + (high - low) * fractions for low, high in case.box.values()]
    is_grid = points is None
    lines = lines if points is None else list(points)
    coarse, fine = (_evaluate_answer(case, errors, lines, is_grid) for errors in pairs)
    exact = _evaluate_answer(case, None, lines, is_grid)
    is_partial = False
    if case.interfaces:
        sites = np.array([exact[axis] for axis in case.box])
        reach = INTERFACE_MARGIN * np.array([high - low for low, high in case.box.values()])
        is_clear = ~near_interfaces(case, sites, None, reach).any(axis=0)
        if is_clear.sum() < MIN_CLEAR_POINTS:
            return []
        is_partial = misses_a_material(case, sites[:, is_clear])
        coarse, fine, exact = (
            {name: values[is_clear] for name, values in answer.items()}
            for answer in (coarse, fine, exact)
        )
    max_change = MAX_FAULT_CHANGE * min(1, ratio - 1)
    faults = []
    for equation in case.fields:
        if fitting := _fitting_terms(case, equation, (coarse, fine, exact), max_change):
            best, *rivals = fitting
            faults.append(replace(best, rivals=tuple(rivals[:MAX_RIVALS]), is_partial=is_partial))
    return faults


def _fitting_terms(
    case: FieldCase, equation: str, answers: tuple[Answer, Answer, Answer], max_change: float
) -> list[WrongTerm]:
    """Return the terms whose scaling explains one equation's residual, the likeliest first.

    `answers` are those of the coarser grids, of the finer grids, and the exact one.
    """
    terms = candidate_terms(case, equation)
    names = [*(format_term(case, term) for term in terms), term_sentences.SOURCE]
    source = len(terms)
    expressions = [expand_derivatives(term, case.fields) for term in terms]
    coarse, fine, exact = (_fit_terms(case, equation, expressions, answer) for answer in answers)

    # The coarser grids must predict the finer ones' residual, which so is not going to zero.
    mispredicted = np.linalg.norm(fine.residual + coarse.excesses[:, None] * coarse.terms, axis=1)
    allowed = (max_change + MAX_UNEXPLAINED_FRACTION) * np.linalg.norm(fine.residual)
    is_steady = mispredicted < allowed
    is_steady &= np.abs(fine.excesses - coarse.excesses) < max_change * np.abs(fine.excesses)
    # A term that is zero on the exact solution can be scaled without changing the answer.
    negligible = VANISHING_FRACTION * np.linalg.norm(fine.terms, axis=1)
    is_steady &= np.linalg.norm(exact.terms, axis=1) > negligible

    tied_with_best = TIE_FACTOR * fine.unexplained.min() + np.finfo(float).eps ** 0.5
    fits = is_steady & (fine.unexplained < min(MAX_UNEXPLAINED_FRACTION, tied_with_best))
    # Scaling the source is the same as scaling all the rest, and is likelier if that is mixed.
    both_sides = [terms.index(case.equations[equation]), source]
    if fits[both_sides].any():
        is_explained = fine.unexplained[both_sides] < MAX_UNEXPLAINED_FRACTION
        fits[both_sides] |= is_steady[both_sides] & is_explained

    # A term is there in several spellings, which all have one factor.
    first_with_factor: dict[str, int] = {}
    for i in np.flatnonzero(fits[:source]).tolist():
        first_with_factor.setdefault(f"{fine.excesses[i]:.6e}", i)
    chosen = list(first_with_factor.values())
    if fits[source]:
        chosen = (
            [*chosen, source] if has_one_derivative_order(case, equation) else [source, *chosen]
        )
    return [WrongTerm(equation, names[i], float(1 + fine.excesses[i])) for i in chosen]


def _evaluate_answer(
    case: FieldCase, errors: Mapping[str, Remainder] | None, lines: Sequence[Floats], is_grid: bool
) -> Answer:
    """Return the code's answer on a grid, or the exact one if there are no `errors`."""
    axes = list(case.box)
    values = dict(zip(axes, np.meshgrid(*lines, indexing="ij") if is_grid else lines, strict=True))
    terms = [
        expand_derivatives(term, case.fields)
        for name in case.fields
        for term in candidate_terms(case, name)
    ]
    jets = jets_in(terms, case.fields)
    exact = case.values(
        case.substitute_exact([symbol(jet(field, *by)) for field, by in jets]), values
    )
    for (field, by), exact_values in zip(jets, exact, strict=True):
        error = errors[field].at(lines, [*map(axes.index, by)], SPLINE_DEGREE) if errors else 0
        values[jet(field, *by)] = exact_values + error
    return {name: array.ravel() for name, array in values.items()}


def _fit_terms(case: FieldCase, equation: str, terms: Sequence[Expr], answer: Answer) -> _TermFits:
    """Fit each term, and the source, to the residual that an answer leaves in an equation."""
    expressions = [case.operators[equation], *terms, case.sources[equation]]
    operator, *term_values, source = np.nan_to_num(case.values(expressions, answer))
    residual = operator - source
    values = np.vstack([*term_values, -source])
    with np.errstate(all="ignore"):
        excesses = -(values @ residual) / ((values**2).sum(axis=1) + np.finfo(float).tiny)
        remaining = np.linalg.norm(residual + excesses[:, None] * values, axis=1)
        unexplained = np.nan_to_num(remaining / np.linalg.norm(residual), nan=1.0)
    return _TermFits(residual, values, excesses, unexplained)
