"""Compares what was measured with the baseline."""

from collections.abc import Iterator
from typing import NamedTuple

from testbench.gate.baseline import CHAOTIC, ROUND_OFF, Baseline, Stored, round_for_storage
from testbench.gate.checks import Check, Layer, Result, Value
from testbench.gate.measures import (
    WORK_COUNTS,
    GatedStep,
    Measures,
    Quantity,
    Verdict,
    is_gated_step,
)
from testbench.results.records import COMPLETED
from testbench.sentences import gate as gate_sentences


class _Comparison(NamedTuple):
    """The result of comparing one value."""

    result: Result
    message: str
    before: Value = None
    """The one value that it was compared with, where the baseline may store several."""


def compare(baseline: Baseline, measured: dict[str, Measures]) -> list[Check]:
    """Return a check for each gated value, and for each subject that only one of the two has."""
    checks = []
    for subject in baseline | measured:
        if subject not in measured:
            checks.append(Check("accuracy", subject, "fail", gate_sentences.vanished()))
        elif subject not in baseline:
            checks.append(Check("accuracy", subject, "new", gate_sentences.not_in_baseline()))
        else:
            checks += _compare_subject(subject, baseline[subject], measured[subject])
    return checks


def layer_of(name: str) -> Layer:
    """Return the layer to which the value with this name belongs."""
    return "work" if name in WORK_COUNTS else "accuracy"


def _compare_subject(
    subject: str, stored: dict[str, Stored], measures: Measures
) -> Iterator[Check]:
    """Yield a check for each value of one subject, such as "spring: rk4"."""
    status = measures.get("status")
    broke_off = status is not None and status.value not in COMPLETED
    status_changed = status is not None and stored.get("status", status.value) != status.value
    improved: set[str] = set()
    for name in measures | stored:
        before, measure = stored.get(name), measures.get(name)
        if isinstance(measure, GatedStep) or is_gated_step(name):
            continue
        if measure is None and name in WORK_COUNTS and (broke_off or before == 0):
            continue  # An older baseline may store a count that is unknown as 0.
        if measure is None:
            comparison = _Comparison("fail", gate_sentences.vanished())
        elif before == CHAOTIC or (before is None and measure.value is None):
            continue
        elif before is None and isinstance(measure, Verdict) and measure.has_own_target:
            comparison = _Comparison("pass" if measure.passed else "fail", measure.explanation)
        elif before is None:
            comparison = _Comparison("new", gate_sentences.not_in_baseline())
        elif isinstance(measure, Verdict):
            comparison = _compare_verdict(name, before, measure)
        elif measure.value is not None:
            comparison = _compare_quantity(before, measure, measure.value)
        elif measure.verdict_name in improved:
            continue
        else:
            comparison = _Comparison("fail", gate_sentences.no_longer_finite(before))
        if comparison.result == "improved":
            improved.add(name)
            # A run that ends sooner has less work and less drift, which is no improvement.
            if broke_off or status_changed:
                continue
        after = measure.value if measure else None
        yield Check(layer_of(name), f"{subject}: {name}", *comparison, after=after)


def _compare_verdict(name: str, before: Stored, verdict: Verdict) -> _Comparison:
    """Compare a verdict by its rank with the one, or the several, that the baseline has."""
    subject = "status" if name == "status" else "verdict"
    stored = [str(item) for item in before] if isinstance(before, list) else [str(before)]
    if verdict.value in stored:
        message = gate_sentences.verdict_unchanged(subject, verdict.value)
        return _Comparison("pass", message, verdict.value)
    ranks = verdict.ranks or {}
    rank = ranks.get(verdict.value, 0)
    stored_ranks = [ranks.get(value, 0) for value in stored]
    message = gate_sentences.verdict_changed(subject, before, verdict.value)
    if rank > max(stored_ranks):
        return _Comparison("improved", message, stored[0])
    # Two good verdicts of one rank differ in name only, but a drift that turns round is a change.
    if rank > min(stored_ranks) or (rank == min(stored_ranks) and rank > 1):
        return _Comparison("pass", message, stored[0])
    message = gate_sentences.verdict_changed(subject, before, verdict.value, verdict.explanation)
    return _Comparison("fail", message, stored[0])


def _compare_quantity(before: Stored, quantity: Quantity, value: float) -> _Comparison:
    """Compare a finite number with the number, the range or the "round-off" that is stored."""
    ends = before if isinstance(before, list) else [before]
    numbers = [quantity.floor if isinstance(end, str) else end for end in ends]
    fall_is_worse = value < min(numbers) if quantity.two_sided else quantity.more_is_better
    best, worst = sorted([numbers[0], numbers[-1]], reverse=fall_is_worse)
    worsening_sign = -1 if fall_is_worse else 1
    # A floor is itself an estimate, which another machine makes a little differently.
    allowance = quantity.fraction * abs(worst) + quantity.slack + 2 * quantity.floor
    value = round_for_storage(value)

    after: str | float = ROUND_OFF if quantity.floor and value <= quantity.floor else value
    ratio = value / worst if worst and ROUND_OFF not in (before, after) else None
    compared_with: Value = ROUND_OFF if before == ROUND_OFF else worst
    if worsening_sign * (value - worst) > allowance:
        is_count = isinstance(value, int)
        limit = int(worst + allowance) if is_count else worst + worsening_sign * allowance
        message = gate_sentences.value_regressed(
            before, after, ratio, limit, rose=not fall_is_worse
        )
        return _Comparison("fail", message, compared_with)
    if worsening_sign * (best - value) > allowance and before != ROUND_OFF:
        message = gate_sentences.value_improved(before, after, ratio, rose=quantity.more_is_better)
        return _Comparison("improved", message, compared_with)
    return _Comparison("pass", gate_sentences.value_compared(before, after, ratio), compared_with)
