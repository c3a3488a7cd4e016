"""Holding what was measured against the baseline."""

from collections.abc import Iterator

from testbench.gate.baseline import CHAOTIC, DIGITS, ROUND_OFF, Baseline, Stored, rounded
from testbench.gate.checks import Check, Layer, Result, Value
from testbench.gate.measures import COUNTS, Measures, Quantity, Rung, Verdict, is_rung
from testbench.results.records import COMPLETED

VANISHED = "Vanished: it is in the baseline, but has been removed or renamed."
UNGATED = "Not in the baseline, so not gated until --update."


def compare(baseline: Baseline, measured: dict[str, Measures]) -> list[Check]:
    checks = []
    for subject in baseline | measured:
        if subject not in measured:
            checks.append(Check("accuracy", subject, "fail", VANISHED))
        elif subject not in baseline:
            checks.append(Check("accuracy", subject, "new", UNGATED))
        else:
            checks += _subject(subject, baseline[subject], measured[subject])
    return checks


def layer_of(name: str) -> Layer:
    return "work" if name in COUNTS else "accuracy"


def shown(value: Stored | None) -> str:
    if isinstance(value, list):
        return (" or " if isinstance(value[0], str) else " … ").join(map(shown, value))
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.{DIGITS}g}"
    return value or "nothing"


def _subject(subject: str, stored: dict[str, Stored], found: Measures) -> Iterator[Check]:
    improved, status = set(), found.get("status")
    broke_off = status is not None and status.value not in COMPLETED
    # A run that ends sooner has less work and less drift, and is none the better for it.
    ends_alike = not broke_off and (
        not status or stored.get("status", status.value) == status.value
    )
    for name in found | stored:
        before, measure = stored.get(name), found.get(name)
        result: Result
        held: Value = None
        if isinstance(measure, Rung) or is_rung(name):
            continue
        if measure is None and name in COUNTS and (broke_off or before == 0):
            continue  # a stored baseline may hold a count that is unknown as 0
        if measure is None:
            result, message = "fail", VANISHED
        elif before == CHAOTIC or (before is None and measure.value is None):
            continue
        elif before is None and isinstance(measure, Verdict) and measure.absolute:
            result, message = "pass" if measure.sound else "fail", measure.why
        elif before is None:
            result, message = "new", UNGATED
        elif isinstance(measure, Verdict):
            result, message, held = _verdict(before, measure)
        elif measure.value is not None:
            result, message, held = _quantity(before, measure, measure.value)
        elif measure.verdict in improved:
            continue
        else:
            result, message = "fail", f"Was {shown(before)}, and has no finite value now."
        if result == "improved":
            improved.add(name)
            if not ends_alike:
                continue
        after = measure.value if measure else None
        yield Check(layer_of(name), f"{subject}: {name}", result, message, held, after)


def _verdict(before: Stored, now: Verdict) -> tuple[Result, str, Value]:
    known = [str(each) for each in before] if isinstance(before, list) else [str(before)]
    if now.value in known:
        return "pass", f"Still {now.value}.", now.value
    ranks = now.ranks or {}
    rank, earlier = ranks.get(now.value, 0), [ranks.get(each, 0) for each in known]
    change = f"Was {shown(before)}, now {now.value}."
    if rank > max(earlier):
        return "improved", change, known[0]
    # Two sound verdicts of one rank differ in name only, but a drift that turns round is a change.
    if rank > min(earlier) or (rank == min(earlier) and rank > 1):
        return "pass", change, known[0]
    return "fail", f"{change} {now.why}", known[0]


def _quantity(before: Stored, now: Quantity, value: float) -> tuple[Result, str, Value]:
    ends = before if isinstance(before, list) else [before]
    numbers = [now.floor if isinstance(end, str) else end for end in ends]
    sign = -1 if now.more_is_better else 1
    best, worst = sorted([numbers[0], numbers[-1]], reverse=now.more_is_better)
    # A floor is itself an estimate, which another machine makes a little differently.
    room = now.fraction * abs(worst) + now.slack + 2 * now.floor
    value = rounded(value)

    after = ROUND_OFF if now.floor and value <= now.floor else shown(value)
    message = f"{shown(before)} to {after}"
    if worst and ROUND_OFF not in (before, after):
        ratio = value / worst
        by = f"{ratio:.3g} times" if ratio >= 10 else f"{100 * (ratio - 1):+.3g}%"
        message += f" ({by})"
    held: Value = ROUND_OFF if before == ROUND_OFF else worst
    if sign * (value - worst) > room:
        limit = shown(int(worst + room) if isinstance(value, int) else worst + sign * room)
        return (
            "fail",
            f"{'Fell' if sign < 0 else 'Rose'} from {message}; the limit is {limit}.",
            held,
        )
    if sign * (best - value) > room and before != ROUND_OFF:
        return "improved", f"{'Rose' if sign < 0 else 'Fell'} from {message}.", held
    return "pass", f"From {message}.", held
