"""Finding which Runge–Kutta method a recovered tableau is, and where it goes wrong."""

from dataclasses import dataclass

import numpy as np

from testbench.analysis.judge.thresholds import HIGH_ORDER
from testbench.base.arrays import Ints
from testbench.diagnosis.differences import (
    EQUAL_TOLERANCE,
    ROUNDED_TOLERANCE,
    are_only_rounded,
    edit_distance,
    mistyped,
    significant,
)
from testbench.methods.known import KNOWN_METHODS, KnownMethod, drop_unused_stages, used_stages
from testbench.methods.rules import Tableau
from testbench.methods.trees import MAX_ORDER, attained_order, first_failure
from testbench.results.exhibits import Table
from testbench.sentences import coefficients as coefficient_sentences
from testbench.sentences.coefficients import (
    Difference,
    format_coefficient,
    stage_share_label,
    stage_time_label,
    weight_label,
)
from testbench.sentences.phrases import paragraph


@dataclass(frozen=True)
class RecoveredTableau:
    """An explicit Runge–Kutta stepper's own coefficients."""

    tableau: Tableau

    @property
    def order(self) -> int:
        return order_of(self.tableau)

    @property
    def intended(self) -> KnownMethod | None:
        """The known method that the stepper is evidently meant to be, if there is one."""
        return _intended_method(self.tableau)

    def explain(self, expected: float) -> str:
        """Say which method this is and, if it lacks the expected order, what is at fault."""
        return _explain_tableau(self.tableau, expected)

    def describe_failure(self) -> str:
        """Give the weights and the first order condition that fails, and name no known method."""
        tableau = drop_unused_stages(self.tableau)
        failure = first_failure(tableau.a, tableau.b, tableau.c, tolerance=ROUNDED_TOLERANCE)
        return coefficient_sentences.explicit_tableau_fails(tableau.b.tolist(), str(failure))

    def table(self, expected: float) -> Table:
        """Return the Butcher tableau, with the wrong cells marked if the order is missed."""
        return _butcher_table(self.tableau, expected)


def order_of(tableau: Tableau) -> int:
    """Return a tableau's order, allowing for coefficients that were typed with too few digits."""
    return attained_order(tableau.a, tableau.b, tableau.c, ROUNDED_TOLERANCE)


def order_condition_residual(tableau: Tableau) -> float:
    """Return how far a tableau misses its order conditions, as a power of ten.

    Return 0 if it meets them to round-off, or misses by more than ten published digits would.
    """
    order = attained_order(tableau.a, tableau.b, tableau.c)
    for tolerance in 10.0 ** np.arange(-13, -8):
        if attained_order(tableau.a, tableau.b, tableau.c, tolerance) >= order:
            return float(tolerance) if tolerance > 2 * EQUAL_TOLERANCE else 0.0
    return 0


def _linear_order(tableau: Tableau) -> int:
    """Return the order on y' = λy, which is all that a spring can show.

    It is the largest p for which b·A^(k−1)·1 = 1/k! holds for every k up to p.
    """
    stages = np.ones(len(tableau.b))
    order = 0
    factorial = 1
    while order < MAX_ORDER and abs(tableau.b @ stages * factorial - 1) <= ROUNDED_TOLERANCE:
        order += 1
        stages = tableau.a @ stages
        factorial *= order + 1
    return order


def differences_from(tableau: Tableau, known: KnownMethod) -> list[Difference]:
    """Return the entries of b, A and c, in that order, that differ from a known method's."""
    other = known.rule
    assert isinstance(other, Tableau)
    stages = len(tableau.b)
    weights = [
        Difference(weight_label(stage), *values)
        for stage, values in enumerate(zip(tableau.b, other.b, strict=True), 1)
    ]
    shares = [
        Difference(stage_share_label(i + 1, j + 1, stages), tableau.a[i, j], other.a[i, j])
        for i in range(stages)
        for j in range(i)
    ]
    times = [
        Difference(stage_time_label(stage), *values)
        for stage, values in enumerate(zip(tableau.c, other.c, strict=True), 1)
    ]
    return significant([*weights, *shares, *times])


def nearest_method(tableau: Tableau) -> tuple[KnownMethod | None, list[Difference]]:
    """Return the known method with as many stages that the fewest edits give, and those edits."""
    # A stage without effect is either there for an error estimate, or was meant to have one.
    candidates = [
        (known, differences_from(form, known))
        for form in (drop_unused_stages(tableau), tableau)
        for known in KNOWN_METHODS
        if isinstance(known.rule, Tableau)
        and not known.rule.implicit
        and len(known.rule.b) == len(form.b)
    ]
    if not candidates:
        return None, []
    return min(candidates, key=lambda candidate: edit_distance(candidate[1]))


def _intended_method(tableau: Tableau) -> KnownMethod | None:
    """Return the nearest known method, if the differences from it look like slips."""
    known, differences = nearest_method(tableau)
    if not known:
        return None
    order = order_of(tableau)
    slips = mistyped(differences)
    if len(slips) <= 2:
        return known
    # One slip may run through a kind of coefficient, unless the order is too good for an accident.
    if len({slip.label.kind for slip in slips}) == 1 and order < HIGH_ORDER:
        return known
    # The tableau is at odds with its own stage times, yet on a spring it is the known method.
    if mistimed_stages(tableau).size and _linear_order(tableau) == known.order > order:
        return known
    return None


def _could_be_slips(tableau: Tableau, known: KnownMethod, differences: list[Difference]) -> bool:
    """Return whether so few coefficients differ from a known method's that they could be slips."""
    if known.order <= order_of(tableau) and not are_only_rounded(differences):
        return False  # To change them would gain nothing.
    kinds = {slip.label.kind for slip in mistyped(differences)}
    if kinds - {stage_time_label(1).kind} and _only_times_are_wrong(tableau):
        return False  # It is another method of that order, whose weights are not to blame.
    if _intended_method(tableau):
        return True
    return edit_distance(differences) <= max(2, len(tableau.b) / 2)


def _only_times_are_wrong(tableau: Tableau) -> bool:
    """Return whether times that fit the rows of A would give the nearest known method's order."""
    known, _ = nearest_method(tableau)
    retimed = attained_order(tableau.a, tableau.b, tableau.a.sum(axis=1), ROUNDED_TOLERANCE)
    return known is not None and retimed >= known.order > order_of(tableau)


def _butcher_table(tableau: Tableau, expected: float) -> Table:
    stages = len(tableau.b)
    rows: list[list[str | int | float | None]] = []
    cell_of: dict[str, list[int]] = {}
    for i, (time, shares) in enumerate(zip(tableau.c, tableau.a, strict=True)):
        stage = i + 1
        blanks = [""] * (stages - i)
        rows.append([f"k{stage}", *map(format_coefficient, [time, *shares[:i]]), *blanks])
        cell_of[stage_time_label(stage).name] = [i, 1]
        cell_of[weight_label(stage).name] = [stages, i + 2]
        for j in range(i):
            cell_of[stage_share_label(stage, j + 1, stages).name] = [i, j + 2]
    rows.append(["weights b", "", *map(format_coefficient, tableau.b)])

    known, differences = nearest_method(tableau)
    compared_with = None
    wrong_cells = []
    if (
        known
        and differences
        and isinstance(known.rule, Tableau)
        and len(known.rule.b) == stages
        and attained_order(tableau.a, tableau.b, tableau.c, EQUAL_TOLERANCE) < expected
        and _could_be_slips(tableau, known, differences)
    ):
        compared_with = known.title
        for difference in differences:
            name = difference.label.name
            row, column = cell_of[name]
            wrong_cells.append([row, column])
            rows[row][column] = coefficient_sentences.table_cell(
                name, difference.actual, [difference]
            )
    caption = coefficient_sentences.table_caption("tableau", compared_with)
    columns = ["stage", "time c", *(f"share of k{stage}" for stage in range(1, stages + 1))]
    return Table(caption, columns, rows, wrong_cells)


def _explain_tableau(tableau: Tableau, expected: float) -> str:
    order = order_of(tableau)
    known, differences = nearest_method(tableau)
    stages = len(drop_unused_stages(tableau).b)
    unused = None
    if order < expected and stages < len(tableau.b):
        unused = coefficient_sentences.unused_stages(len(tableau.b), stages)
    if known and not differences:
        return paragraph([coefficient_sentences.same_tableau(known.title, order, expected), unused])
    if known and are_only_rounded(differences):
        return coefficient_sentences.rounded_tableau(known.title, differences[0])

    sentences: list[str | None] = [coefficient_sentences.explicit_runge_kutta(stages)]
    if order >= expected:
        sentences.append(coefficient_sentences.meets_conditions(order))
        if known:
            sentences.append(coefficient_sentences.nearest_method(known.title))
        return paragraph(sentences)

    # A call that takes no slope and has no effect is a check of the user's, and not a stage.
    is_stage = used_stages(tableau) | tableau.a.any(axis=1)
    if known and _could_be_slips(tableau, known, differences):
        sentences = [coefficient_sentences.nearest_but(known.title, differences)]
        assert isinstance(known.rule, Tableau)
        is_stage = used_stages(tableau) | (len(known.rule.b) == len(tableau.b))
    failure = first_failure(tableau.a, tableau.b, tableau.c, tolerance=ROUNDED_TOLERANCE)
    sentences.append(coefficient_sentences.tableau_fails(str(failure)))
    sentences += [_stage_time_fault(tableau, np.cumsum(is_stage)), unused]
    if order == 0:
        sentences.append(coefficient_sentences.inconsistent_weights())
    elif _linear_order(tableau) >= expected:
        sentences.append(coefficient_sentences.hidden_on_linear_problems())
    return paragraph(sentences)


def mistimed_stages(tableau: Tableau) -> Ints:
    """Return the indices of the stages that affect the result, and whose c is not their row sum."""
    gaps = np.abs(tableau.c - tableau.a.sum(axis=1))
    return np.flatnonzero(used_stages(tableau) & (gaps > ROUNDED_TOLERANCE))


def _stage_time_fault(tableau: Tableau, numbers: Ints) -> str | None:
    """Return a sentence about any mistimed stages. `numbers` has the number of each call's k."""
    mistimed = mistimed_stages(tableau)
    if not mistimed.size:
        return None
    if not tableau.c.any():
        return coefficient_sentences.frozen_stage_times()
    first = mistimed[0]
    stage, *others = numbers[mistimed].tolist()
    return coefficient_sentences.stage_time_mismatch(
        stage, tableau.a[first].sum(), tableau.c[first], others
    )
