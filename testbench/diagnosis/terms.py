"""Which kinds of term a solver's leading error is made of, and so which problems can show it.

A step's error is a sum of elementary differentials, one for each rooted tree. Only the tree without
forks is left on a linear problem without forcing; one with a leaf of time needs forcing.
"""

from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from testbench.base.arrays import Floats
from testbench.diagnosis.local_errors import Intervals, typical_size
from testbench.methods.trees import TIME, Tree, trees
from testbench.sentences import terms as term_sentences

MAX_ANALYSED_ORDER = 3
"""Beyond this order the finite differences lose their digits."""
DIFFERENCE_FRACTION = 3e-3
"""Differences up to the third move by this fraction of the solution's size or its time scale."""
MIN_SIGNAL_TO_NOISE = 1e3
"""Local errors must be this many times the rows' rounding, to be split into terms."""
MAX_EXPLAINED_RESIDUAL = 0.05
"""The terms that make the errors leave less than this fraction of them."""
MIN_UNEXPLAINED_RESIDUAL = 0.2
"""The terms that do not make the errors leave more than this fraction of them."""

TermKind = Literal["linear", "forcing", "nonlinearity"]
"""What a problem must have for a term not to vanish."""


def is_above_noise(intervals: Intervals) -> bool:
    """Return whether the local errors are large enough to be split into terms."""
    return typical_size(intervals.local_errors) > MIN_SIGNAL_TO_NOISE * intervals.rows.noise


@np.errstate(all="ignore")
def explain_leading_error(intervals: Intervals, order: int) -> str | None:
    """Say what a problem needs to show an error of this order, or None if the rows don't tell."""
    dependence = intervals.rows.case.dependence
    if not (dependence.forced or dependence.nonlinear):
        return term_sentences.shows_on_this_linear_case()
    if not 1 <= order <= MAX_ANALYSED_ORDER or not is_above_noise(intervals):
        return None
    terms: dict[TermKind, list[Floats]] = {"linear": [], "forcing": [], "nonlinearity": []}
    for tree in trees(order + 1, timed=True):
        differential = _elementary_differential(intervals, tree) / intervals.rows.scale_column
        terms[_term_kind(tree)].append(differential.ravel())
    errors = (intervals.local_errors / intervals.lengths ** (order + 1)).ravel()
    if not np.isfinite([errors, *(term for group in terms.values() for term in group)]).all():
        return None

    def residual(*kinds: TermKind) -> float:
        """Return the fraction of the errors that a least-squares fit of these terms leaves."""
        matrix = np.array([0 * errors, *(term for kind in kinds for term in terms[kind])]).T
        weights = np.linalg.lstsq(matrix, errors, rcond=1e-3)[0]
        return float(np.linalg.norm(matrix @ weights - errors) / np.linalg.norm(errors))

    def suffice(*kinds: TermKind) -> bool:
        return residual(*kinds) < MAX_EXPLAINED_RESIDUAL

    def fall_short(*kinds: TermKind) -> bool:
        return residual(*kinds) > MIN_UNEXPLAINED_RESIDUAL

    if suffice(*terms) and fall_short("forcing", "nonlinearity"):
        return term_sentences.shows_on_linear_problems()
    if suffice("forcing") and fall_short("linear", "nonlinearity"):
        return term_sentences.needs_forcing(order)
    if suffice("nonlinearity") and fall_short("linear", "forcing"):
        return term_sentences.needs_nonlinearity(order)
    if suffice("forcing", "nonlinearity") and fall_short("linear"):
        return term_sentences.needs_forcing_or_nonlinearity(order)
    return None


def _term_kind(tree: Tree) -> TermKind:
    """Return "forcing" for a tree with a leaf of time, or else "nonlinearity" if it forks."""
    kinds = ["forcing" if branch == TIME else _term_kind(branch) for branch in tree]
    if "forcing" in kinds:
        return "forcing"
    if len(tree) > 1 or "nonlinearity" in kinds:
        return "nonlinearity"
    return "linear"


class _Displacement(NamedTuple):
    """Half of a central difference: `length` times a direction in t and y."""

    length: float
    dt: float
    dy: Floats


def _elementary_differential(intervals: Intervals, tree: Tree) -> Floats:
    """Return a tree's elementary differential at the start of each interval.

    It is the derivative of f along those of the tree's branches, by central differences.
    """
    displacements = [_displacement_along(intervals, branch) for branch in tree]
    total = 0 * intervals.y
    for signs in product([1, -1], repeat=len(displacements)):
        signed = list(zip(signs, displacements, strict=True))
        time = intervals.t + sum(sign * displacement.dt for sign, displacement in signed)
        state = intervals.y + sum(sign * displacement.dy for sign, displacement in signed)
        total += np.prod(signs) * intervals.rows.case.rhs(time, state)
    return total / np.prod([2 * displacement.length for displacement in displacements])


def _displacement_along(intervals: Intervals, branch: Tree) -> _Displacement:
    reference = intervals.rows.reference
    if branch == TIME:
        length = DIFFERENCE_FRACTION * min(reference.time_scale, reference.case.duration)
        return _Displacement(length, length, 0 * intervals.y)
    direction = _elementary_differential(intervals, branch)
    length = DIFFERENCE_FRACTION / (np.abs(direction / intervals.rows.scale_column).max() or 1)
    return _Displacement(length, 0.0, length * direction)
