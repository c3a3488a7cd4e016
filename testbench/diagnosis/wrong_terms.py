"""Which term of a steady equation a code has wrong, from the answer that it converges to.

If the code has c times the term T, then its answer leaves a residual of (1 - c) T in the true
equation. Every term is tried, and so is the source.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from testbench.base.arrays import Floats
from testbench.diagnosis.places import Remainder
from testbench.expressions.graph import Expr, symbol
from testbench.expressions.partials import expanded, jet, jets_in
from testbench.problems.field.case import FieldCase
from testbench.problems.field.terms import is_of_one_kind, suspects, text_of

INNER = (0.25, 0.75)
"""The part of the box that is used. Nearer the faces there may be layers and singular corners."""
PROBES = 12
DEGREE = 5
"""Of the splines that differentiate the error."""
UNEXPLAINED = 0.05
"""The most of the residual that a term may leave, if it is to be named."""
TIE = 1.5
"""Terms that leave within this factor of the least can't be told from the best."""
STEADY = 0.2
"""Of the fault's size, from one pair of grids to the next. An error that vanishes would halve."""
VANISHING = 1e-6
"""A term that is this much smaller on the exact solution than on the answer is zero there."""
ROUND = 0.02
"""A factor this near 0 or -1 is that."""
SOURCE = "the source"


@dataclass(frozen=True)
class WrongTerm:
    equation: str
    term: str
    factor: float
    """What the code has, over what it should have."""
    rivals: tuple["WrongTerm", ...] = ()
    """Others that explain it as well."""

    def __str__(self) -> str:
        name = self.term if self.term == SOURCE else f"the term {self.term}"
        if abs(self.factor) < ROUND:
            return f"{name} is dropped (a factor of 0)"
        if abs(self.factor + 1) < ROUND:
            return f"{name} has the wrong sign (a factor of -1)"
        digits = 2 + max(1, -int(np.floor(np.log10(abs(self.factor - 1)))))
        return f"{name} is scaled by {self.factor:.{digits}g}"


class _Fits(NamedTuple):
    """All but the residual have an entry for each term, and then one for the source."""

    residual: Floats
    shapes: Floats
    changes: Floats
    """The best c - 1."""
    left: Floats
    """The fraction of the residual that this leaves."""


def wrong_terms(
    case: FieldCase, pairs: Sequence[Mapping[str, Remainder]], ratio: float
) -> list[WrongTerm]:
    """One at most for each equation.

    `pairs` has each field's error from two pairs of grids, which are refined by `ratio` or more.
    """
    lines = [a + (b - a) * np.linspace(*INNER, PROBES) for a, b in case.box.values()]
    earlier, last = (_answer(case, errors, lines) for errors in pairs)
    exact, found = _answer(case, None, lines), []
    for equation in case.fields:
        terms = suspects(case, equation)
        names = [*(text_of(case, term) for term in terms), SOURCE]
        roots = [expanded(term, case.fields) for term in terms]
        coarse, fine = (_fits(case, equation, roots, x) for x in (earlier, last))
        changes, left, margin = fine.changes, fine.left, STEADY * min(1, ratio - 1)
        # The coarser grids must predict the finer ones' residual, which so is not going to zero.
        misses = np.linalg.norm(fine.residual + coarse.changes[:, None] * coarse.shapes, axis=1)
        steady = misses < (margin + UNEXPLAINED) * np.linalg.norm(fine.residual)
        steady &= np.abs(changes - coarse.changes) < margin * np.abs(changes)
        # A term that is zero on the exact solution can be scaled without changing the answer.
        steady &= np.linalg.norm(_fits(case, equation, roots, exact).shapes, axis=1) > (
            VANISHING * np.linalg.norm(fine.shapes, axis=1)
        )
        good = steady & (left < min(UNEXPLAINED, TIE * left.min() + np.finfo(float).eps ** 0.5))
        alike = [terms.index(case.equations[equation]), len(terms)]
        good[alike] |= good[alike].any() & steady[alike] & (left[alike] < UNEXPLAINED)
        # A term is there in several spellings, which all have one factor.
        chosen = sorted({f"{changes[i]:.6e}": i for i in np.flatnonzero(good[:-1])[::-1]}.values())
        # Scaling the source is the same as scaling all the rest, and is likelier if that is mixed.
        source = [len(roots)] * bool(good[-1])
        chosen = chosen + source if is_of_one_kind(case, equation) else source + chosen
        faults = [WrongTerm(equation, names[i], float(1 + changes[i])) for i in chosen]
        if faults:
            first, *others = faults
            found.append(WrongTerm(equation, first.term, first.factor, tuple(others[:2])))
    return found


def _answer(
    case: FieldCase, errors: Mapping[str, Remainder] | None, lines: Sequence[Floats]
) -> dict[str, Floats]:
    """The coordinates, and each jet variable of the code's answer; or of the exact one."""
    axes = list(case.box)
    at = dict(zip(axes, np.meshgrid(*lines, indexing="ij"), strict=True))
    every = [expanded(x, case.fields) for name in case.fields for x in suspects(case, name)]
    jets = jets_in(every, case.fields)
    exact = case.values(case.applied([symbol(jet(*each)) for each in jets]), at)
    for (field, by), values in zip(jets, exact, strict=True):
        error = errors[field].at(lines, [*map(axes.index, by)], DEGREE) if errors else 0
        at[jet(field, by)] = values + error
    return {name: values.ravel() for name, values in at.items()}


def _fits(
    case: FieldCase, equation: str, terms: Sequence[Expr], answer: Mapping[str, Floats]
) -> _Fits:
    roots = [case.operators[equation], *terms, case.sources[equation]]
    values = np.nan_to_num(case.values(roots, answer))
    residual, shapes = values[0] - values[-1], np.vstack([values[1:-1], -values[-1]])
    tiny = np.finfo(float).tiny
    with np.errstate(all="ignore"):
        changes = -(shapes @ residual) / ((shapes**2).sum(axis=1) + tiny)
        left = np.linalg.norm(residual + changes[:, None] * shapes, axis=1)
        left = np.nan_to_num(left / np.linalg.norm(residual), nan=1.0)
    return _Fits(residual, shapes, changes, left)
