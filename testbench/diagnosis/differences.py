"""How a solver's coefficients differ from a known method's, in words."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

EQUAL = 1e-13
ROUNDED = 1e-7
"""Coefficients this close to the right ones were cut short, not mistyped."""
MISTYPED = 0.01
"""A smaller difference is no sign that another method was meant."""
MOST_LISTED = 8


@dataclass(frozen=True)
class Difference:
    name: str
    meaning: str
    found: float
    wanted: float
    kind: str = ""
    """In the plural, for listing several together."""

    @property
    def size(self) -> float:
        return abs(self.found - self.wanted)

    def __str__(self) -> str:
        found, wanted = spelt(self.found), spelt(self.wanted)
        return f"{self.name} ({self.meaning}) is {found} and should be {wanted}"


def differing(pairs: Iterable[Difference], precision: float = EQUAL) -> list[Difference]:
    return [x for x in pairs if x.size > precision * max(1, abs(x.wanted))]


def distance(changes: Sequence[Difference]) -> float:
    """The number of edits, in which a slight one counts for less."""
    return sum(min(1, 20 * x.size) for x in changes)


def spelt(value: float) -> str:
    """As a fraction, if it is a simple one or a textbook's; as it was typed, if a decimal."""
    fraction = Fraction(value).limit_denominator(200_000)
    exact = abs(fraction - value) <= 1e-15 * max(1, abs(value))
    decimal = f"{value + 0:.12g}"
    simple = fraction.denominator < 20 or len(str(fraction)) < len(decimal)
    return str(fraction) if exact and simple else decimal


def tidied(value: float, precision: float) -> float:
    """What was probably typed, for a value that was measured only so well."""
    # Fractions with denominators up to d lie about 1/d² apart, so few are this near by chance.
    fraction = Fraction(value).limit_denominator(max(1, int(0.1 / precision**0.5)))
    if abs(fraction - value) <= precision:
        return float(fraction)
    return next(x for n in range(18) if abs((x := round(value, n)) - value) <= precision or n > 16)


def listed(changes: Sequence[Difference]) -> str:
    groups: Mapping[str, list[Difference]] = {x.kind: [] for x in changes}
    for each in changes:
        groups[each.kind].append(each)
    parts: list[str] = []
    for kind, group in groups.items():
        if len(group) <= 2:
            parts += map(str, group)
            continue
        shown, more = group[:MOST_LISTED], len(group) - MOST_LISTED
        found, wanted = in_a_row(x.found for x in shown), in_a_row(x.wanted for x in shown)
        names = ", ".join(x.name for x in shown)
        rest = f" ({more} more differ)" * (more > 0)
        parts.append(f"the {kind} {names} are {found} and should be {wanted}{rest}")
    return "; ".join(parts)


def in_a_row(values: Iterable[float]) -> str:
    return ", ".join(map(spelt, values))


def cell(value: float, changes: Sequence[Difference], name: str) -> str:
    """For a table of coefficients."""
    return spelt(value) + "".join(f", not {spelt(x.wanted)}" for x in changes if x.name == name)
