"""What a recovered tableau is, and where it goes wrong, in words."""

from dataclasses import dataclass

import numpy as np

from testbench.analysis.judge.thresholds import HIGH_ORDER
from testbench.diagnosis.differences import (
    EQUAL,
    MISTYPED,
    ROUNDED,
    Difference,
    differing,
    distance,
    listed,
    spelt,
)
from testbench.methods.known import KNOWN, Known, essential
from testbench.methods.rules import Tableau
from testbench.methods.trees import MAX_ORDER, attained_order, first_failure
from testbench.results.exhibits import Table


@dataclass(frozen=True)
class RungeKutta:
    tableau: Tableau

    @property
    def order(self) -> int:
        return order_of(self.tableau)

    @property
    def meant(self) -> Known | None:
        return resembled(self.tableau)

    def explain(self, expected: float) -> str:
        return explain(self.tableau, expected)

    def table(self, expected: float) -> Table:
        return butcher_table(self.tableau, expected)


def order_of(tableau: Tableau) -> int:
    return attained_order(tableau.a, tableau.b, tableau.c, ROUNDED)


def inexactness(tableau: Tableau) -> float:
    """How far it misses its order conditions, if that is as little as for ten published digits."""
    order = attained_order(tableau.a, tableau.b, tableau.c)
    for tolerance in 10.0 ** np.arange(-13, -8):
        if attained_order(tableau.a, tableau.b, tableau.c, tolerance) >= order:
            return float(tolerance) * (tolerance > 2 * EQUAL)
    return 0


def linear_order(tableau: Tableau) -> int:
    """Its order on y' = λy, which is all that a spring can show."""
    order, stages, factorial = 0, np.ones(len(tableau.b)), 1
    while order < MAX_ORDER and abs(tableau.b @ stages * factorial - 1) <= ROUNDED:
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
            "shares of earlier stages",
        )
        for i in stages
        for j in range(1, i)
    ]
    for letter, meaning, kind in [
        ("b", "the weight of k{}", "weights"),
        ("c", "the time of k{}, in steps after t", "times"),
    ]:
        pairs = zip(stages, getattr(tableau, letter), getattr(other, letter), strict=True)
        every += [Difference(f"{letter}{i}", meaning.format(i), x, y, kind) for i, x, y in pairs]
    return differing(sorted(every, key=lambda x: x.kind != "weights"))


def nearest(tableau: Tableau) -> tuple[Known, list[Difference]] | None:
    """Among the known methods with as many stages, the one that the fewest edits would give."""
    # A stage without effect is either there for an error estimate, or was meant to have one.
    candidates = [
        (known, differences(form, known))
        for form in (essential(tableau), tableau)
        for known in KNOWN
        if isinstance(known.rule, Tableau)
        and not known.rule.implicit
        and len(known.rule.b) == len(form.b)
    ]
    return min(candidates, key=lambda each: distance(each[1]), default=None)


def resembled(tableau: Tableau) -> Known | None:
    """The known method that it is evidently meant to be, if there is one."""
    if not (near := nearest(tableau)):
        return None
    known, order = near[0], order_of(tableau)
    edits = [x.name[0] for x in near[1] if x.size > MISTYPED]
    # A slip or two; or one slip throughout, unless the result is too good to be an accident.
    slipped = len(edits) <= 2 or (len({*edits}) == 1 and order < HIGH_ORDER)
    # At odds with its own stage times, yet on a spring it can't be told from the known method.
    disguised = bool(_stage_times(tableau)) and linear_order(tableau) == known.order > order
    return known if slipped or disguised else None


def _is_close(tableau: Tableau, changes: list[Difference]) -> bool:
    """Whether so few coefficients differ from a known method's that they could be slips."""
    return bool(resembled(tableau)) or distance(changes) <= max(3, len(tableau.b) / 2)


def butcher_table(tableau: Tableau, expected: float) -> Table:
    """If it misses its order, the cells that differ from the nearest known method are marked."""
    count, comma = len(tableau.b), "," * (len(tableau.b) > 9)
    stages, near = range(1, count + 1), nearest(tableau)
    rows: list[list[str | int | float | None]] = [
        [f"k{i}", spelt(c), *map(spelt, a[: i - 1]), *[""] * (count + 1 - i)]
        for i, c, a in zip(stages, tableau.c, tableau.a, strict=True)
    ]
    rows.append(["weights b", "", *map(spelt, tableau.b)])
    places = {f"a{i}{comma}{j}": [i - 1, j + 1] for i in stages for j in range(1, i)}
    places |= {f"b{i}": [count, i + 1] for i in stages} | {f"c{i}": [i - 1, 1] for i in stages}
    caption, wrong = "The Butcher tableau, recovered from how the stepper calls f.", []
    exact = attained_order(tableau.a, tableau.b, tableau.c, EQUAL)
    close = near and near[1] and _is_close(tableau, near[1])
    if near and close and exact < expected and len(getattr(near[0].rule, "b", ())) == count:
        caption += f" Marked cells differ from {near[0].title}."
        for each in near[1]:
            wrong.append(places[each.name])
            rows[wrong[-1][0]][wrong[-1][1]] = f"{spelt(each.found)}, not {spelt(each.wanted)}"
    return Table(caption, ["stage", "time c", *(f"share of k{j}" for j in stages)], rows, wrong)


def explain(tableau: Tableau, expected: float) -> str:
    order, near = order_of(tableau), nearest(tableau)
    stages = len(essential(tableau).b)
    unused = []
    if order < expected and stages < len(tableau.b):
        unused = [f"It calls f {len(tableau.b)} times, and only {stages} affect the result."]
    if near and not near[1]:
        short = f", which has order {order}, not {expected:g}" * (order < expected)
        return " ".join([f"Its coefficients are those of {near[0].title}{short}.", *unused])
    if near and all(x.size <= ROUNDED for x in near[1]):
        return (
            f"Its coefficients are those of {near[0].title}, but rounded: {near[1][0]}. "
            "Write them as fractions, or with 16 digits."
        )
    words = [f"It is an explicit Runge–Kutta method with {stages} stage{'s' * (stages > 1)}."]
    if order >= expected:
        words.append(f"It meets every order condition up to order {order}.")
        words += [f"The nearest known method is {near[0].title}."] if near else []
        return " ".join(words)

    if near and _is_close(tableau, near[1]):
        words = [f"It is nearest to {near[0].title}, but {listed(near[1])}."]
    failure = first_failure(tableau.a, tableau.b, tableau.c, tolerance=ROUNDED)
    words += [f"In its tableau {failure}.", *_stage_times(tableau), *unused]
    if order == 0:
        words.append("The weights must add up to 1, or it solves another equation.")
    elif linear_order(tableau) >= expected:
        words.append("A linear problem without forcing, such as a spring, can't show this.")
    return " ".join(words)


def _stage_times(tableau: Tableau) -> list[str]:
    sums = tableau.a.sum(axis=1)
    if np.allclose(tableau.c, sums, rtol=0, atol=ROUNDED):
        return []
    if not tableau.c.any():
        return ["Every stage is evaluated at t: give f each stage's own time, t + c·h."]
    i = int(np.argmax(np.abs(tableau.c - sums) > ROUNDED))
    return [
        f"The state for k{i + 1} moves on by h times {spelt(sums[i])}, but its time by h times "
        f"{spelt(tableau.c[i])}: the two must agree."
    ]
