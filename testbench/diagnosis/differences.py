"""Comparing a solver's recovered coefficients with a known method's."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import combinations

from testbench.results.exhibits import Table
from testbench.sentences.coefficients import Difference, Label, table_cell

EQUAL_TOLERANCE = 1e-13
"""Coefficients that differ by no more than this are equal but for round-off."""
ROUNDED_TOLERANCE = 1e-7
"""Coefficients this close to the right ones were cut short, not mistyped."""
MIN_MISTYPED_SIZE = 0.01
"""A smaller difference is no sign that another method was meant."""


def significant(
    comparisons: Iterable[Difference], tolerance: float = EQUAL_TOLERANCE
) -> list[Difference]:
    """Return the comparisons in which |actual − expected| > tolerance·max(1, |expected|)."""
    return [
        difference
        for difference in comparisons
        if difference.size > tolerance * max(1, abs(difference.expected))
    ]


def are_only_rounded(differences: Iterable[Difference]) -> bool:
    """Return whether every difference could come from typing too few digits."""
    return all(difference.size <= ROUNDED_TOLERANCE for difference in differences)


def mistyped(differences: Iterable[Difference]) -> list[Difference]:
    """Return the differences that are large enough to count as slips."""
    return [difference for difference in differences if difference.size > MIN_MISTYPED_SIZE]


def edit_distance(differences: Sequence[Difference]) -> float:
    """Return the number of differences, in which one under 0.05 counts in proportion."""
    return sum(min(1, 20 * difference.size) for difference in differences)


def could_be_slips(comparisons: Sequence[Difference], has_expected_order: bool) -> bool:
    """Return whether slips could have made a solver's coefficients out of a known method's.

    `comparisons` holds every coefficient, and most must agree. But one wrong constant may run
    through them all. It leaves zeros as zeros and equal coefficients equal, and is suspected only
    if the known method has just the order that is expected of the solver.
    """
    nonzero = sum(comparison.expected != 0 for comparison in comparisons)
    if edit_distance(significant(comparisons)) <= max(2, nonzero / 2):
        return True
    keeps_zeros = all(
        abs(each.actual) <= ROUNDED_TOLERANCE for each in comparisons if each.expected == 0
    )
    keeps_ties = all(
        abs(one.actual - other.actual) <= ROUNDED_TOLERANCE
        for one, other in combinations(comparisons, 2)
        if one.label.kind == other.label.kind
        and abs(one.expected - other.expected) <= EQUAL_TOLERANCE
    )
    return has_expected_order and keeps_zeros and keeps_ties


def remoteness(comparisons: Sequence[Difference]) -> tuple[bool, float]:
    """Return a key that puts first the methods that slips could have changed, by fewest edits."""
    is_unlike = not could_be_slips(comparisons, has_expected_order=True)
    return is_unlike, edit_distance(significant(comparisons))


def simplest_within(value: float, precision: float) -> float:
    """Return the simple fraction or short decimal that was probably typed for a measured value."""
    # Fractions with denominators up to d lie about 1/d² apart, so few are this near by chance.
    fraction = Fraction(value).limit_denominator(max(1, int(0.1 / precision**0.5)))
    if abs(fraction - value) <= precision:
        return float(fraction)
    for decimals in range(17):
        rounded = round(value, decimals)
        if abs(rounded - value) <= precision:
            return rounded
    return round(value, 17)


def coefficient_table(
    caption: str, coefficients: Sequence[tuple[Label, float]], differences: Sequence[Difference]
) -> Table:
    """Return a table with a row for each coefficient, in which those that differ are marked."""
    wrong_names = {difference.label.name for difference in differences}
    rows: list[list[str | int | float | None]] = [
        [label.name, label.meaning, table_cell(label.name, value, differences)]
        for label, value in coefficients
    ]
    wrong_cells = [[i, 2] for i, (label, _) in enumerate(coefficients) if label.name in wrong_names]
    return Table(caption, ["coefficient", "is", "value"], rows, wrong_cells)
