"""Recovering a position-and-velocity step's kicks and drifts, and saying where they go wrong."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.diagnosis.differences import (
    ROUNDED_TOLERANCE,
    are_only_rounded,
    coefficient_table,
    could_be_slips,
    mistyped,
    remoteness,
    significant,
    simplest_within,
)
from testbench.diagnosis.probing import (
    SAME_STEP_TOLERANCE,
    impulse_responses,
    oscillator_rhs,
    oscillator_start,
    steps_agree,
    trace_calls,
)
from testbench.methods.known import KNOWN_METHODS, KnownMethod
from testbench.methods.nystrom import Nystrom
from testbench.methods.rules import Splitting, Tableau
from testbench.results.exhibits import Table
from testbench.sentences import coefficients as coefficient_sentences
from testbench.sentences import slips as slip_sentences
from testbench.sentences.coefficients import Difference, Label
from testbench.sentences.phrases import paragraph
from testbench.solvers.ode.user_code import Step, StepFailed

DRIFT_PRECISION = 1e-14
"""Drifts are known only this well, since they are found from their sums, which round."""


@dataclass(frozen=True)
class KicksAndDrifts:
    """A position-and-velocity stepper's own coefficients, as a Runge–Kutta–Nyström method."""

    rule: Nystrom
    repeats_force: bool
    """Whether the stepper takes the force twice at one position, and uses both."""
    unused_forces: tuple[int, ...] = ()
    """The calls of the force that have no effect, counted from 1."""
    timing_fault: str | None = None
    """A sentence about a force that is taken at the wrong time, if there is one."""

    @cached_property
    def order(self) -> int:
        return self.rule.order(ROUNDED_TOLERANCE)

    @cached_property
    def nearest(self) -> tuple[KnownMethod, list[Difference]] | None:
        """The known method that the fewest edits would give, and those edits."""
        candidates = [
            (known, _comparisons(self.rule, other))
            for known, other in _known_as_nystrom().items()
            if len(other.b) == len(self.rule.b)
        ]
        if self.order == 0:
            longer = list(_matches_without_one_substep(self.rule))
            # A force that is taken and not used speaks for a lost kick, so that wins a tie.
            candidates = longer + candidates if self.unused_forces else candidates + longer
        if not candidates:
            return None
        known, comparisons = min(candidates, key=lambda candidate: remoteness(candidate[1]))
        return known, significant(comparisons)

    @property
    def _has_misplaced_kick(self) -> bool:
        """Nobody takes the force twice for a method of order 1, which needs it once."""
        return self.repeats_force and self.order == 1

    @property
    def intended(self) -> KnownMethod | None:
        """The known method that the stepper is evidently meant to be, if there is one."""
        if not self.nearest or self._has_misplaced_kick:
            return None
        known, differences = self.nearest
        return known if len(mistyped(differences)) <= min(2, len(self.rule.b)) else None

    def _is_slip_from_nearest(self, expected: float) -> bool:
        """Return whether to blame a lost order on the differences from the nearest known method."""
        if not self.nearest or self.order >= expected:
            return False
        known, _ = self.nearest
        other = _known_as_nystrom()[known]
        if len(other.b) != len(self.rule.b):  # it is that method without one substep
            return True
        comparisons = _comparisons(self.rule, other)
        # With no claim, order 1 is expected, which tells no method from another.
        has_expected_order = expected in (1, known.order)
        return known.order > self.order and could_be_slips(comparisons, has_expected_order)

    def explain(self, expected: float) -> str:
        """Say which method this is and, if it lacks the expected order, what is at fault."""
        known, differences = self.nearest or (None, [])
        if known and not differences:
            sentences = [
                coefficient_sentences.same_steps_with_order(known.title, self.order, expected)
            ]
            if self._has_misplaced_kick:
                sentences.append(coefficient_sentences.repeated_force())
            else:
                sentences.append(known.remark)
        elif known and are_only_rounded(differences):
            sentences = [coefficient_sentences.rounded(known.title, differences[0])]
        else:
            sentences = [
                coefficient_sentences.other_nystrom(self.rule.is_splitting, len(self.rule.b))
            ]
            if self.order >= expected:
                sentences.append(coefficient_sentences.meets_conditions(self.order))
            else:
                if known and self._is_slip_from_nearest(expected):
                    sentences.append(coefficient_sentences.nearest_but(known.title, differences))
                failure = self.rule.failure(ROUNDED_TOLERANCE)
                sentences.append(coefficient_sentences.nystrom_fails(str(failure)))
                if self.unused_forces:
                    sentences.append(coefficient_sentences.unused_forces(self.unused_forces))
        return paragraph([*sentences, self.timing_fault])

    def table(self, expected: float) -> Table:
        """Return the coefficients, with the wrong ones marked if the expected order is missed."""
        known, differences = self.nearest or (None, [])
        other = _known_as_nystrom()[known] if known else None
        has_as_many_forces = other is not None and len(other.b) == len(self.rule.b)
        if not (has_as_many_forces and self._is_slip_from_nearest(expected)):
            differences = []
        numbered_like = other if differences else None
        coefficients = _coefficients(self.rule, self.rule.is_splitting, numbered_like=numbered_like)
        names = {coefficient.label.name for coefficient in coefficients}
        if not all(difference.label.name in names for difference in differences):
            coefficients = _coefficients(self.rule, as_splitting=False)
        compared_with = known.title if known and differences else None
        caption = coefficient_sentences.table_caption("nystrom", compared_with)
        return coefficient_table(caption, coefficients, differences)


@cache
def _known_as_nystrom() -> dict[KnownMethod, Nystrom]:
    """Return the known explicit methods in Nyström's form. Splittings come first, to win a tie."""
    methods = [
        (known, Nystrom.from_rule(known.rule))
        for known in KNOWN_METHODS
        if isinstance(known.rule, Splitting | Tableau) and not known.rule.implicit
    ]
    return dict(sorted(methods, key=lambda method: isinstance(method[0].rule, Tableau)))


def _matches_without_one_substep(rule: Nystrom) -> Iterator[tuple[KnownMethod, list[Difference]]]:
    """Yield each longer splitting that becomes this rule when it loses one kick or drift.

    The substeps on either side of the lost one then run together.
    """
    for known, longer in _known_as_nystrom().items():
        if not isinstance(known.rule, Splitting) or len(longer.b) <= len(rule.b):
            continue
        substeps = _coefficients(longer, as_splitting=True)  # drifts and kicks in turn
        for lost in substeps:
            values = [0.0, *(0.0 if substep is lost else substep.value for substep in substeps)]
            shortened = Nystrom.from_rule(Splitting(values[::2], values[1::2]))
            if len(shortened.b) == len(rule.b) and not _differences(rule, shortened):
                yield known, [Difference(lost.label, 0, lost.value)]


def _ends_with_force(rule: Nystrom) -> bool:
    """Return whether the last force is taken at the new position."""
    last_two_positions = np.column_stack([rule.c, rule.a])[-2:]
    return bool(np.ptp(last_two_positions, axis=0).max() <= SAME_STEP_TOLERANCE)


class _Coefficient(NamedTuple):
    label: Label
    value: float


def _coefficients(
    rule: Nystrom,
    as_splitting: bool,
    ends_with_force: bool = False,
    numbered_like: Nystrom | None = None,
) -> list[_Coefficient]:
    """Return a rule's coefficients in the order in which a step uses them.

    With `ends_with_force`, the position of the last force is left out, as it is the new position.
    """
    forces = len(rule.b)
    # A method that kicks first has a drift 0 of nothing.
    first_drift = 0 if (numbered_like or rule).c[0] == 0 else 1
    labelled: list[tuple[Label, float]] = []
    for i, force in enumerate([*range(1, forces + 1), None]):
        if as_splitting:
            label = coefficient_sentences.drift_label(first_drift + i, force)
            labelled.append((label, rule.drifts[i]))
        elif not (ends_with_force and force == forces):
            labelled.append((coefficient_sentences.velocity_share_label(force), rule.c[i]))
            for earlier, share in enumerate(rule.a[i, :i], 1):
                labelled.append((coefficient_sentences.force_share_label(force, earlier), share))
        if force is not None:
            labelled.append((coefficient_sentences.kick_label(force), rule.b[i]))
    return [
        _Coefficient(label, simplest_within(value, DRIFT_PRECISION)) for label, value in labelled
    ]


def _differences(rule: Nystrom, other: Nystrom) -> list[Difference]:
    """Return the coefficients in which a rule differs from another with as many forces."""
    return significant(_comparisons(rule, other))


def _comparisons(rule: Nystrom, other: Nystrom) -> list[Difference]:
    """Return each coefficient of a rule beside that of another with as many forces."""
    as_splitting = rule.is_splitting and other.is_splitting
    # Verlet takes its last force at the new position, and one slip there is not two.
    ends_with_force = _ends_with_force(rule) and _ends_with_force(other)
    ours = _coefficients(rule, as_splitting, ends_with_force, numbered_like=other)
    theirs = _coefficients(other, as_splitting, ends_with_force)
    return [
        Difference(actual.label, actual.value, expected.value)
        for actual, expected in zip(ours, theirs, strict=True)
    ]


class _ProbedStep(NamedTuple):
    """The coefficients that one step shows, with a stage for every call of the force."""

    rule: Nystrom
    force_times: Floats
    """The time of each call, in steps after t."""


def _probe_step(step: Step, h: float) -> _ProbedStep | None:
    """Trace a step of free motion, and a step from rest with each force in turn set to 1."""
    drifting = trace_calls(
        lambda f: step(f, 0, np.array([0.0, 1]), h), lambda call, y: y[::-1] * [1, 0]
    )
    kicked = impulse_responses(
        lambda f: step(f, 0, np.zeros(2), h), lambda impulse, y: np.array([y[1], impulse])
    )
    if not drifting or kicked is None or len(kicked) != len(drifting.states):
        return None
    rule = Nystrom(drifting.states[:, 0] / h, kicked[:, 0] / h**2, kicked[-1, 1] / h)
    return _ProbedStep(rule, drifting.times / h)


def recover_kicks(step: Step, uses_time: bool) -> KicksAndDrifts | None:
    """Return a step's coefficients, or None unless they reproduce it on a nonlinear problem."""
    probed = _probe_step(step, 1)
    if not (probed and steps_agree(step, probed.rule.step, oscillator_rhs, oscillator_start())):
        return None
    rule = probed.rule.condensed()
    if not len(rule.b):
        return None
    is_used = np.abs(np.vstack([probed.rule.a, probed.rule.b])).max(axis=0) > 0
    fault = _find_timing_fault(probed, is_used) if uses_time and rule.order() > 1 else None
    unused = tuple((np.flatnonzero(~is_used) + 1).tolist())
    return KicksAndDrifts(rule, is_used.sum() > len(rule.b), unused, fault)


def _find_timing_fault(probed: _ProbedStep, is_used: np.ndarray) -> str | None:
    """Return a sentence about the forces whose times are not those of their positions."""
    drifted = probed.rule.c[:-1]
    mistimed = np.flatnonzero(is_used & (np.abs(probed.force_times - drifted) > ROUNDED_TOLERANCE))
    if not len(mistimed):
        return None
    call = mistimed[0]
    force, *others = np.cumsum(is_used)[mistimed].tolist()
    return coefficient_sentences.mistimed_force(
        force, probed.force_times[call], simplest_within(drifted[call], DRIFT_PRECISION), others
    )


def wrong_powers_of_h(step: Step) -> list[str]:
    """Return a sentence for each term of a step that has the wrong power of h."""
    unit = _probe_step(step, 1)
    halved = _probe_step(step, 0.5)
    if not (unit and halved and len(unit.force_times) == len(halved.force_times)):
        return []
    try:  # the coefficients found must give that step on a nonlinear problem
        actual = step(oscillator_rhs, 0, oscillator_start(), 0.5)
        predicted = halved.rule.step(oscillator_rhs, 0, oscillator_start(), 0.5)
    except (StepFailed, InputError):
        return []
    if not np.abs(actual - predicted).max() <= SAME_STEP_TOLERANCE:
        return []
    at_unit_step = _coefficients(unit.rule, as_splitting=False)
    at_half_step = _coefficients(halved.rule, as_splitting=False)
    return [
        slip_sentences.wrong_power_of_h(one.label.meaning)
        for one, other in zip(at_unit_step, at_half_step, strict=True)
        if abs(one.value - other.value) > SAME_STEP_TOLERANCE
    ]
