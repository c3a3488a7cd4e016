"""Sentences about a solver's recovered coefficients, and how they differ from a known method's.

A `title` is the name of a known method. A `failure` is a clause about an order condition that does
not hold, such as "the order-3 condition b·(A·c) = 1/6 fails: it gives 0.25".
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

from testbench.sentences.phrases import counted, listed

MAX_LISTED = 8
"""A sentence names at most this many coefficients of one kind, and counts the rest."""
MAX_DENOMINATOR = 200_000
"""Fractions up to this denominator are recognised, which covers those in textbooks' tableaus."""

FormulaRole = Literal["sole", "predictor", "corrector"]
"""The part that a formula has in a multistep method."""


class Label(NamedTuple):
    """What a coefficient is called in sentences and tables."""

    name: str
    meaning: str
    kind: str
    """A plural noun, under which several coefficients are listed together."""


@dataclass(frozen=True)
class Difference:
    """One coefficient's value in a solver, beside its value in a known method."""

    label: Label
    actual: float
    expected: float

    @property
    def size(self) -> float:
        return abs(self.actual - self.expected)


# Numbers and lists


def format_coefficient(value: float) -> str:
    """Return the value as it was probably typed: a simple or textbook fraction, or a decimal."""
    fraction = Fraction(value).limit_denominator(MAX_DENOMINATOR)
    is_exact = abs(fraction - value) <= 1e-15 * max(1, abs(value))
    decimal = f"{value + 0:.12g}"  # adding 0 turns -0.0 into 0.0
    is_simple = fraction.denominator < 20 or len(str(fraction)) < len(decimal)
    return str(fraction) if is_exact and is_simple else decimal


def describe_difference(difference: Difference) -> str:
    """Return a clause such as "b3 (the weight of k3) is 0 and should be 1/3"."""
    name, meaning, _ = difference.label
    actual = format_coefficient(difference.actual)
    expected = format_coefficient(difference.expected)
    return f"{name} ({meaning}) is {actual} and should be {expected}"


def list_differences(differences: Sequence[Difference]) -> str:
    """Return a clause for each difference, or one for each kind that has more than two."""
    by_kind: dict[str, list[Difference]] = {}
    for difference in differences:
        by_kind.setdefault(difference.label.kind, []).append(difference)
    clauses: list[str] = []
    for kind, group in by_kind.items():
        if len(group) <= 2:
            clauses += map(describe_difference, group)
            continue
        shown = group[:MAX_LISTED]
        names = ", ".join(difference.label.name for difference in shown)
        actual = _format_all(difference.actual for difference in shown)
        expected = _format_all(difference.expected for difference in shown)
        clause = f"the {kind} {names} are {actual} and should be {expected}"
        if len(group) > MAX_LISTED:
            clause += f" ({len(group) - MAX_LISTED} more differ)"
        clauses.append(clause)
    return "; ".join(clauses)


def _format_all(values: Iterable[float]) -> str:
    return ", ".join(map(format_coefficient, values))


def table_cell(name: str, value: float, differences: Sequence[Difference]) -> str:
    """Return a coefficient's value, followed by the right one if it is among the differences."""
    cell = format_coefficient(value)
    for difference in differences:
        if difference.label.name == name:
            cell += f", not {format_coefficient(difference.expected)}"
    return cell


def _title_with_shortfall(title: str, order: int, expected: float) -> str:
    if order < expected:
        return f"{title}, which has order {order}, not {expected:g}"
    return title


# Any family of methods


def wrong_coefficients(order: int, expected: float) -> str:
    """Say that the coefficients give too low an order, or none."""
    if not order:
        return "The solver's coefficients are inconsistent, so no step is small enough."
    return f"The solver's coefficients give it order {order}, below the {expected:g} expected."


def same_steps(title: str) -> str:
    """Name the known method whose steps the solver takes."""
    return f"The solver's steps are those of {title}."


def same_steps_with_order(title: str, order: int, expected: float) -> str:
    """Name that method, and give its order if that is below the expected one."""
    return same_steps(_title_with_shortfall(title, order, expected))


def rounded(title: str, example: Difference) -> str:
    """Say that the coefficients are a known method's with too few digits."""
    return (
        f"The solver's coefficients are those of {title}, but rounded: "
        f"{describe_difference(example)}."
    )


def nearest_but(title: str, differences: Sequence[Difference]) -> str:
    """Name the nearest known method, and the coefficients that differ from it."""
    return f"The solver is nearest to {title}, but {list_differences(differences)}."


def meets_conditions(order: int) -> str:
    """Say up to which order the order conditions hold."""
    return f"The coefficients meet every order condition up to order {order}."


def table_caption(family: Literal["tableau", "multistep", "nystrom"], title: str | None) -> str:
    """Return the caption of a table of coefficients, which marks any differences from `title`."""
    caption = {
        "tableau": "The Butcher tableau, recovered from how the stepper calls f.",
        "multistep": "The coefficients of the solver's formulas, recovered from a run after its "
        "start.",
        "nystrom": "The coefficients of the solver's step, recovered from how it asks for the "
        "force.",
    }[family]
    return f"{caption} Marked cells differ from {title}." if title else caption


# Runge–Kutta methods. Stages are numbered from 1.


def stage_share_label(row: int, column: int, stages: int) -> Label:
    """Label an entry of A. A comma parts its indices if they can have two digits."""
    name = f"a{row},{column}" if stages > 9 else f"a{row}{column}"
    meaning = f"the share of k{column} in the state for k{row}"
    return Label(name, meaning, "shares of earlier stages")


def weight_label(stage: int) -> Label:
    """Label an entry of b."""
    return Label(f"b{stage}", f"the weight of k{stage}", "weights")


def stage_time_label(stage: int) -> Label:
    """Label an entry of c."""
    return Label(f"c{stage}", f"the time of k{stage}, in steps after t", "times")


def embedded_weight_label(stage: int) -> Label:
    """Label a weight of the embedded method."""
    return Label(f"b̂{stage}", f"the embedded weight of k{stage}", "embedded weights")


def same_tableau(title: str, order: int, expected: float) -> str:
    """Name the known method whose tableau it is, with its order if that is too low."""
    method = _title_with_shortfall(title, order, expected)
    return f"The solver's coefficients are those of {method}."


def rounded_tableau(title: str, example: Difference) -> str:
    """Say that a known tableau was typed with too few digits, and how to type it."""
    return f"{rounded(title, example)} Write them as fractions, or with 16 digits."


def explicit_runge_kutta(stages: int) -> str:
    """Describe a tableau that is no known one."""
    return f"The solver is an explicit Runge–Kutta method with {counted(stages, 'stage')}."


def nearest_method(title: str) -> str:
    """Name the nearest known method, without blaming any coefficient."""
    return f"The nearest known method is {title}."


def unused_stages(calls: int, used: int) -> str:
    """Say that some calls of f have no effect."""
    return f"The solver calls f {calls} times, and only {used} affect the result."


def tableau_fails(failure: str) -> str:
    """Give the first order condition that a tableau misses."""
    return f"In its tableau {failure}."


def explicit_tableau_fails(weights: Sequence[float], failure: str) -> str:
    """Describe an explicit tableau by its weights, and give the first condition that it misses."""
    return (
        f"The solver is an explicit Runge–Kutta method with the weights {_format_all(weights)}. "
        f"{tableau_fails(failure)}"
    )


def inconsistent_weights() -> str:
    """Explain a tableau of order 0."""
    return "The weights must add up to 1, or the solver solves another equation."


def hidden_on_linear_problems() -> str:
    """Explain why a test on a linear problem missed the fault."""
    return "A linear problem without forcing, such as a spring, can't show this."


def frozen_stage_times() -> str:
    """Say that c is all zeros."""
    return "Every stage is evaluated at t: give f each stage's own time, t + c·h."


def stage_time_mismatch(stage: int, row_sum: float, time: float, others: Sequence[int] = ()) -> str:
    """Say that an entry of c is not the sum of its row of A, and name any others that are not."""
    sentence = (
        f"The state for k{stage} moves on by h times {format_coefficient(row_sum)}, but its time "
        f"by h times {format_coefficient(time)}: the two must agree."
    )
    if not others:
        return sentence
    return f"{sentence} They also differ for {listed([f'k{other}' for other in others])}."


# Error estimates of embedded pairs


def same_estimate(title: str) -> str:
    """Name the known pair whose error estimate it is."""
    return f"The error estimate is that of {title}."


def estimate_differs(
    order: int, needed: float, title: str, differences: Sequence[Difference]
) -> str:
    """Blame the low order of an estimate on the weights that differ from a known pair's."""
    return (
        f"{_low_estimate(order, needed)}: it is nearest to {title}, but "
        f"{list_differences(differences)}."
    )


def estimate_misses(order: int, needed: float, formula: str | None) -> str:
    """Give the low order of an estimate, and the condition that it misses if that is known."""
    if formula is None:
        return f"{_low_estimate(order, needed)}."
    return f"{_low_estimate(order, needed)}: the embedded method misses {formula}."


def _low_estimate(order: int, needed: float) -> str:
    return f"The weights of the error estimate give it order {order}, not {needed:g}"


def estimate_order(explanation: str) -> str:
    """Add to the explanation of a low estimate how to claim its order."""
    return f"{explanation} If that is meant, claim it as estimate=Q."


# Multistep methods. A `lag` of j is the row n−j.


def past_state_label(role: FormulaRole, lag: int) -> Label:
    """Label an α."""
    meaning = f"the share of y[{_row(lag)}]"
    return Label(f"{_possessive(role)}α{lag}", meaning, "shares of earlier states")


def past_slope_label(role: FormulaRole, lag: int) -> Label:
    """Label a β."""
    return Label(f"{_possessive(role)}β{lag}", f"the weight of f[{_row(lag)}]", "weights")


def new_slope_label(role: FormulaRole) -> Label:
    """Label the γ."""
    return Label(f"{_possessive(role)}γ", "the weight of f[n+1]", "weights")


def _row(lag: int) -> str:
    return f"n−{lag}" if lag else "n"


def _possessive(role: FormulaRole) -> str:
    return "" if role == "sole" else f"the {role}'s "


def multistep_title(titles: Sequence[str]) -> str:
    """Name a method from the titles of its first formula and of any correctors."""
    first, *correctors = titles
    if not correctors:
        return first
    title = f"{first}, corrected by {correctors[-1]}"
    return f"{title}, {len(correctors)} times" if len(correctors) > 1 else title


def same_formulas(title: str, order: int, expected: float) -> str:
    """Name the known multistep method, with its order if that is too low."""
    return f"After its start the solver is {_title_with_shortfall(title, order, expected)}."


def history_unused() -> str:
    """Say that a solver with a memory takes a one-step method's steps."""
    return "No earlier step has any effect: check how the solver's history is passed on."


def rounded_formulas(title: str, example: Difference) -> str:
    """Say that a known multistep method was typed with too few digits."""
    return f"After its start the solver is {title}, but rounded: {describe_difference(example)}."


def other_formulas(steps: int, order: int) -> str:
    """Describe a multistep method that is no known one."""
    return f"After its start the solver is a {steps}-step method of order {order}."


def nearest_formulas_but(title: str, differences: Sequence[Difference]) -> str:
    """Name the nearest known multistep method, and the coefficients that differ from it."""
    return f"After its start the solver is nearest to {title}, but {list_differences(differences)}."


def formula_fails(role: FormulaRole, failure: str) -> str:
    """Give the first order condition that a multistep formula misses."""
    owner = "solver" if role == "sole" else role
    return f"In the {owner}'s formula {failure}."


def not_zero_stable() -> str:
    """Say that the formula fails the root condition."""
    return "The method is not zero-stable, so its errors grow however small the step."


def starter(title: str) -> str:
    """Name the method of the first step."""
    return f"The first step is that of {title}."


def starter_limits_order(title: str, order: int, needed: int) -> str:
    """Say that the starter holds the run to `order`, and which order a starter needs."""
    return (
        f"But the first step is that of {title}, which limits the whole run to order {order}. "
        f"Start with a method of order {needed} or more."
    )


def mistimed_history(offset: float) -> str:
    """Say that f gets an earlier row with a time that is off by `offset` steps."""
    direction = "later" if offset > 0 else "earlier"
    return (
        f"The solver gives f one row's state with a time {format_coefficient(abs(offset))}·h "
        f"{direction}."
    )


def mistimed_prediction(offset: float) -> str:
    """Say that f gets the predicted state `offset` steps after t."""
    return (
        f"The solver gives f the predicted state with the time t + {format_coefficient(offset)}·h, "
        "not t + h."
    )


# Splittings and Runge–Kutta–Nyström methods. A `force` is the number of an evaluation of the
# force, from 1, and None stands for the end of the step.


def kick_label(force: int) -> Label:
    """Label the weight of a force in the new velocity."""
    return Label(f"kick {force}", f"the share of h·force {force} in the velocity", "kicks")


def drift_label(number: int, force: int | None) -> Label:
    """Label the drift that leads up to a force."""
    when = "after the last kick" if force is None else f"before kick {force}"
    return Label(f"drift {number}", f"the share of h·v {when}", "drifts")


def velocity_share_label(force: int | None) -> Label:
    """Label the coefficient of h·v in a position."""
    name = "c" if force is None else f"c{force}"
    return Label(name, f"the share of h·v in {_position(force)}", "shares of h·v")


def force_share_label(force: int | None, earlier_force: int) -> Label:
    """Label the coefficient of an earlier force in a position."""
    name = f"b̄{earlier_force}" if force is None else f"a{force}{earlier_force}"
    meaning = f"the share of h²·force {earlier_force} in {_position(force)}"
    return Label(name, meaning, "shares of forces")


def _position(force: int | None) -> str:
    return "the new position" if force is None else f"the position for force {force}"


def substep_label(substep: Literal["kick", "drift"], number: int) -> Label:
    """Label a kick or a drift of a known splitting."""
    return Label(f"{substep} {number}", "as a share of h", f"{substep}s")


def repeated_force() -> str:
    """Explain how a step that was meant as Verlet's came to have order 1."""
    return (
        "The solver takes the force twice at one position, so its second kick comes before the "
        "drift, or its first one after. Verlet has the drift between the two."
    )


def other_nystrom(is_splitting: bool, forces: int) -> str:
    """Describe a step of positions and velocities that is no known one."""
    family = "splitting" if is_splitting else "Runge–Kutta–Nyström method"
    return f"The solver is a {family} that takes the force at {counted(forces, 'position')}."


def nystrom_fails(failure: str) -> str:
    """Give the first order condition that such a step misses."""
    return f"In its coefficients {failure}."


def mistimed_force(force: int, time: float, drifted: float, others: Sequence[int] = ()) -> str:
    """Say that a force's time does not match its position, and name any others like it."""
    sentence = (
        f"Force {force} is taken at the time t + {format_coefficient(time)}·h, but the position "
        f"has drifted for {format_coefficient(drifted)}·h."
    )
    if not others:
        return sentence
    return f"{sentence} The two also differ for {listed([f'force {other}' for other in others])}."


def unused_forces(calls: Sequence[int]) -> str:
    """Say which calls of the force have no effect."""
    return f"The step makes no use of {listed([f'call {call}' for call in calls])} of the force."
