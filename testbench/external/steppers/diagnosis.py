"""What a recovered tableau is, and where it goes wrong, in words."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from testbench.analysis.trees import MAX_ORDER, attained_order, first_failure
from testbench.external.steppers.known import KNOWN, Known
from testbench.ode.methods.rules import Tableau

EQUAL = 1e-13
ROUNDED = 1e-7
"""Coefficients this close to the right ones were cut short, not mistyped."""
MOST_LISTED = 4


@dataclass(frozen=True)
class Difference:
    name: str
    meaning: str
    found: float
    wanted: float

    def __str__(self) -> str:
        return f"{self.name} ({self.meaning}) is {spelt(self.found)} and should be {spelt(self.wanted)}"


def spelt(value: float) -> str:
    """As a fraction, if it is a simple one or a textbook's; as it was typed, if a decimal."""
    fraction = Fraction(value).limit_denominator(200_000)
    exact = abs(fraction - value) <= 1e-15 * max(1, abs(value))
    decimal = f"{value + 0:.12g}"
    simple = fraction.denominator < 20 or len(str(fraction)) < len(decimal)
    return str(fraction) if exact and simple else decimal


def order_of(tableau: Tableau) -> int:
    return attained_order(tableau.a, tableau.b, tableau.c, ROUNDED)


def linear_order(tableau: Tableau) -> int:
    """Its order on y' = λy, which is all that a spring can show."""
    order, stages, factorial = 0, np.ones(len(tableau.b)), 1
    while order < MAX_ORDER and abs(tableau.b @ stages * factorial - 1) <= 100 * ROUNDED:
        order += 1
        stages, factorial = tableau.a @ stages, factorial * (order + 1)
    return order


def differences(tableau: Tableau, known: Known) -> list[Difference]:
    other = known.rule
    assert isinstance(other, Tableau)
    stages = range(1, len(tableau.b) + 1)
    comma = "," * (len(stages) > 9)
    every = [
        Difference(
            f"a{i}{comma}{j}",
            f"the share of k{j} in the state for k{i}",
            tableau.a[i - 1, j - 1],
            other.a[i - 1, j - 1],
        )
        for i in stages
        for j in range(1, i)
    ]
    for letter, meaning in [("b", "the weight of k{}"), ("c", "the time of k{}, in steps after t")]:
        pairs = zip(stages, getattr(tableau, letter), getattr(other, letter), strict=True)
        every += [Difference(f"{letter}{i}", meaning.format(i), *pair) for i, *pair in pairs]
    return [x for x in every if abs(x.found - x.wanted) > EQUAL * max(1, abs(x.wanted))]


def nearest(tableau: Tableau) -> tuple[Known, list[Difference]] | None:
    """Among the known methods with as many stages, the one that the fewest edits would give."""
    candidates = [
        (known, differences(tableau, known))
        for known in KNOWN
        if isinstance(known.rule, Tableau)
        and not known.rule.implicit
        and len(known.rule.b) == len(tableau.b)
    ]

    def distance(candidate: tuple[Known, list[Difference]]) -> float:
        return sum(min(1, 20 * abs(x.found - x.wanted)) for x in candidate[1])

    return min(candidates, key=distance, default=None)


def intended_order(tableau: Tableau) -> int:
    """The order that its author was after, as far as the coefficients tell."""
    order = max(1, linear_order(tableau))
    if near := nearest(tableau):
        known, changes = near
        edits = [x for x in changes if abs(x.found - x.wanted) > 0.01]
        if len({x.name[0] for x in edits}) < 2 or len(edits) <= 2:
            return max(order, known.order)
    return order


def explain(tableau: Tableau, expected: float) -> str:
    order, stages, near = order_of(tableau), len(tableau.b), nearest(tableau)
    if near and not near[1]:
        short = f", which has order {order}, not {expected:g}" * (order < expected)
        return f"Its coefficients are those of {near[0].title}{short}."
    if near and all(abs(x.found - x.wanted) <= ROUNDED for x in near[1]):
        return (
            f"Its coefficients are those of {near[0].title}, but rounded: {near[1][0]}. "
            "Write them as fractions, or with 16 digits."
        )
    words = [f"It is an explicit Runge–Kutta method with {stages} stage{'s' * (stages > 1)}."]
    if order >= expected:
        words.append(f"It meets every order condition up to order {order}.")
        words += [f"The nearest known method is {near[0].title}."] if near else []
        return " ".join(words)

    if near:
        known, changes = near
        more = len(changes) - MOST_LISTED
        listed = "; ".join(map(str, changes[:MOST_LISTED])) + f"; and {more} more" * (more > 0)
        words = [f"It is nearest to {known.title}, but {listed}."]
    words += _stage_times(tableau)
    failure = first_failure(tableau.a, tableau.b, tableau.c, tolerance=ROUNDED)
    words.append(f"So {failure}." if near else f"In its tableau {failure}.")
    if order == 0:
        words.append("The weights must add up to 1, or it solves another equation.")
    if stages < expected:
        words.append(
            f"Order {expected:g} needs at least {expected:g} stages: see that every k is used."
        )
    elif linear_order(tableau) >= expected and not _stage_times(tableau):
        words.append("Linear problems, such as a spring, can't show this.")
    return " ".join(words)


def _stage_times(tableau: Tableau) -> list[str]:
    sums = tableau.a.sum(axis=1)
    if np.allclose(tableau.c, sums, rtol=0, atol=ROUNDED):
        return []
    if not tableau.c.any():
        return [f"Every stage is evaluated at t: pass f the times t + c·h, with c = {_row(sums)}."]
    return [
        f"The stage times c = {_row(tableau.c)} should equal the sums of the rows of A, which are "
        f"{_row(sums)}."
    ]


def _row(values: np.ndarray) -> str:
    return ", ".join(spelt(value) for value in values)
