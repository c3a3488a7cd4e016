"""The ways in which a known method's coefficients are written down, and so can be mistyped."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from testbench.base.arrays import Floats
from testbench.diagnosis.differences import simplest_within
from testbench.diagnosis.implicit.fitting import Coefficients
from testbench.methods.known import KnownMethod
from testbench.methods.known_implicit import FAMILIES, Family, KnownRosenbrock, from_transformed
from testbench.methods.rules import Tableau
from testbench.sentences import coefficients as coefficient_sentences
from testbench.sentences import implicit as sentences
from testbench.sentences.coefficients import Label

CONVERSION_ERROR = 1e-13
"""Coefficients that have been converted from one notation to another are this far off."""


@dataclass(frozen=True, eq=False)
class Notation:
    """Some numbers that a user types, and the method that follows from any values of them."""

    labels: Sequence[Label]
    values: Floats
    """The values in the known method."""
    build: Callable[[Floats], Coefficients]

    @property
    def method(self) -> Coefficients:
        return self.build(self.values)

    def with_values(self, indices: Sequence[int] | np.ndarray, values: Floats | float) -> Floats:
        """Return the known values, with some replaced."""
        changed = self.values.copy()
        changed[indices] = values
        return changed


def notations_of(known: KnownMethod | KnownRosenbrock) -> list[Notation]:
    """Return a method's notations. The first can describe any method of the same shape."""
    if isinstance(known, KnownRosenbrock):
        scale = known.published_scale
        if scale is None:
            return [_standard_rosenbrock(known), _transformed_rosenbrock(known, 1)]
        return [_transformed_rosenbrock(known, scale), _standard_rosenbrock(known)]
    assert isinstance(known.rule, Tableau)
    family = FAMILIES.get(known.title)
    return [*_tableau_notations(known.rule), *([_family_notation(family)] if family else [])]


def tableau_notation(
    tableau: Tableau, own_weights: bool = True, own_times: bool = True, one_diagonal: bool = False
) -> Notation:
    """Return a notation of A, b and c, in which b may be the last row and c the row sums.

    With `one_diagonal`, one number stands for all of the diagonal's entries that are not 0.
    """
    stages = len(tableau.b)
    shared = np.diag(np.diag(tableau.a) != 0) & one_diagonal
    is_lower_triangular = not np.triu(tableau.a, 1).any()
    typed = (np.tri(stages, dtype=bool) | (not is_lower_triangular)) & ~shared
    labels = [
        coefficient_sentences.stage_share_label(i + 1, j + 1, stages) for i, j in np.argwhere(typed)
    ]
    values = [*tableau.a[typed]]
    count = len(values)
    if own_weights:
        labels += map(coefficient_sentences.weight_label, range(1, stages + 1))
        values += [*tableau.b]
    if own_times:
        labels += map(coefficient_sentences.stage_time_label, range(1, stages + 1))
        values += [*tableau.c]
    if one_diagonal:
        labels.append(sentences.diagonal_label())
        values.append(tableau.a[-1, -1])

    def build(values: Floats) -> Coefficients:
        a = shared * values[-1]
        a[typed] = values[:count]
        b = values[count : count + stages] if own_weights else a[-1]
        c = values[count + stages * own_weights :][:stages] if own_times else a.sum(axis=1)
        return Coefficients(a, b, c)

    return Notation(labels, np.array(values), build)


def _tableau_notations(tableau: Tableau) -> Iterator[Notation]:
    diagonal = np.diag(tableau.a)[np.diag(tableau.a) != 0]
    is_singly_implicit = len(diagonal) > 1 and not (np.ptp(diagonal) or np.triu(tableau.a, 1).any())
    weights = [True, False] if np.array_equal(tableau.a[-1], tableau.b) else [True]
    diagonals = [False, True] if is_singly_implicit else [False]
    for one_diagonal, own_weights, own_times in product(diagonals, weights, [True, False]):
        yield tableau_notation(tableau, own_weights, own_times, one_diagonal)


def _family_notation(family: Family) -> Notation:
    def build(values: Floats) -> Coefficients:
        tableau = family.tableau(values[0])
        return Coefficients(tableau.a, tableau.b, tableau.c)

    return Notation([sentences.family_label(family.symbol)], np.array([family.value]), build)


def _rosenbrock_notation(
    symbols: tuple[str, str, str],
    arrays: tuple[Floats, Floats, Floats],
    gamma: float,
    to_standard: Callable[[Floats, Floats, Floats, float], tuple[Floats, Floats, Floats]],
) -> Notation:
    """Return the notation of two strictly lower triangles, the weights and γ."""
    shares, couplings, weights = arrays
    stages = len(weights)
    lower = np.tri(stages, k=-1, dtype=bool)
    places = np.argwhere(lower) + 1
    labels = [
        *(sentences.rosenbrock_share_label(symbols[0], i, j) for i, j in places),
        *(sentences.rosenbrock_coupling_label(symbols[1], i, j) for i, j in places),
        *(sentences.rosenbrock_weight_label(symbols[2], i + 1) for i in range(stages)),
        sentences.rosenbrock_gamma_label(),
    ]

    def build(values: Floats) -> Coefficients:
        triangles = np.zeros((2, stages, stages))
        triangles[:, lower] = values[: 2 * len(places)].reshape(2, -1)
        alpha, matrix, b = to_standard(
            triangles[0], triangles[1], values[2 * len(places) : -1], values[-1]
        )
        return Coefficients(alpha, b, alpha.sum(axis=1), matrix)

    values = [*shares[lower], *couplings[lower], *weights, gamma]
    return Notation(
        labels,
        np.array([simplest_within(float(value), CONVERSION_ERROR) for value in values]),
        build,
    )


def _standard_rosenbrock(known: KnownRosenbrock) -> Notation:
    return _rosenbrock_notation(
        ("α", "γ", "b"),
        (known.alpha, known.gamma, known.b),
        known.gamma[0, 0],
        lambda alpha, lower, b, gamma: (alpha, lower + gamma * np.eye(len(b)), b),
    )


def _transformed_rosenbrock(known: KnownRosenbrock, scale: float) -> Notation:
    """Return the notation in the variables Γ·k / scale, where `scale` is 1 or else γ."""

    def to_standard(a: Floats, c: Floats, m: Floats, gamma: float) -> tuple[Floats, Floats, Floats]:
        divisor = 1 if scale == 1 else gamma
        return from_transformed(a / divisor, c / divisor, m / divisor, gamma)

    inverse = scale * np.linalg.inv(known.gamma)
    arrays = known.alpha @ inverse, -inverse, known.b @ inverse
    return _rosenbrock_notation(("a", "c", "m"), arrays, known.gamma[0, 0], to_standard)
