"""Which samples of a ladder can be used, and what to say when too few can."""

import math
from collections.abc import Sequence
from dataclasses import replace

from testbench.analysis.judge.thresholds import (
    CLOSEST,
    EXACT,
    EXACT_WITH_DIFFERENCES,
    MIN_RUNS,
    TOO_COARSE,
)
from testbench.contracts import DIFFERENCES, Judgement, Sample
from testbench.results.findings import Reason, Why
from testbench.results.records import Level, OrderVerdict


def exclusion(sample: Sample) -> Why | None:
    """Why a sample says nothing about order; None if it does."""
    if sample.unusable or sample.at_floor:
        return sample.unusable or sample.floored_by
    if not math.isfinite(sample.error):
        return Why("run-failed", "the error is not finite")
    if sample.saturates and sample.error > TOO_COARSE:
        return Why("too-coarse", "the error is as large as the solution")
    return None


def finest_usable(samples: Sequence[Sample]) -> list[int]:
    """The last unbroken row of usable samples, provided that only the floor comes after it."""
    end = len(samples)
    while end and samples[end - 1].at_floor:
        end -= 1
    start = end
    while start and not exclusion(samples[start - 1]):
        start -= 1
    return list(range(start, end))


def marked(samples: Sequence[Sample], used: Sequence[int], otherwise: Why) -> list[Level]:
    """The samples as they are stored: each is used, or has the reason why not."""
    levels = []
    for i, sample in enumerate(samples):
        code, words = (None, "") if i in used else exclusion(sample) or otherwise
        error, floor = (x if math.isfinite(x) else None for x in (sample.error, sample.floor))
        level = replace(sample.level, error=error, floor=floor, trusted=not sample.at_floor)
        levels.append(replace(level, used=i in used, code=code, reason=words))
    return levels


def next_run(levels: Sequence[Level], refinement: float = 2) -> float | None:
    """The h that would add most to these runs.

    That is a finer one, unless the finest is at the floor. Then it is a coarser one if the others
    are all usable, and otherwise one between those that are.
    """
    if not levels:
        return None
    if levels[-1].trusted:
        # Runs that are closer than a halving are refined as they were, so that a grid stays whole.
        ratio = levels[-2].h / levels[-1].h if len(levels) > 1 else refinement
        return levels[-1].h / (ratio if CLOSEST <= ratio < refinement else refinement)
    above = [level for level in levels if level.trusted]
    if len(above) < MIN_RUNS and all(level.code == "too-few-runs" for level in above):
        return refinement * levels[0].h
    below = next(level for level in levels if level.h < above[-1].h)
    return math.sqrt(above[-1].h * (above[-2] if len(above) >= MIN_RUNS else below).h)


def without_a_range(samples: Sequence[Sample], claimed: bool) -> Judgement:
    """The judgement on samples, coarsest first, of which too few are usable for a fit."""

    def found(reason: Reason, message: str, verdict: OrderVerdict = "unresolved") -> Judgement:
        levels = marked(samples, [], Why("too-few-runs", "too few to fit"))
        settled = verdict == "exact"
        return Judgement(
            verdict=verdict, reason=reason, message=message, levels=levels, settled=settled
        )

    last, errors = exclusion(samples[-1]) if samples else None, [each.error for each in samples]
    if len(samples) < MIN_RUNS:
        cause = f" At the last, {last.words.rstrip('.')}." if last else ""
        return found("too-few-runs", f"An order needs {MIN_RUNS} runs, not {len(samples)}.{cause}")
    if last and all(sample.at_floor for sample in samples):
        printed = [x.floor for x in samples if x.floored_by.reason == "too-few-digits"]
        if max(errors + printed) > (EXACT_WITH_DIFFERENCES if last == DIFFERENCES else EXACT):
            return found(last.reason, f"Every error is {last.words}, so no order can be measured.")
        message = f"Even the coarsest run is exact but for round-off ({max(*errors, 1e-16):.0e})."
        return found("exact" if claimed else "unclaimed", message, "exact")
    if last and not math.isfinite(errors[-1]):
        message = f"Even the finest run has no finite error: {last.words.rstrip('.')}."
        return found("error-grows", message, "diverged")
    if last and last.reason == "too-coarse":
        if errors[-1] > 2 * errors[-2] > 4 * errors[-3]:
            message = f"The error grows as the run is refined, to {errors[-1]:.2g}."
            return found("error-grows", message, "diverged")
        return found(last.reason, f"Even in the finest run {last.words} ({errors[-1]:.2g}).")
    usable = len(finest_usable(samples))
    if last and samples[-1].at_floor and not usable:
        return found(last.reason, f"As soon as a run is usable, its error is {last.words}.")
    others = {why.reason: why.words.partition(":")[0] for x in samples if (why := exclusion(x))}
    return found(
        last.reason if last else "too-few-runs",
        f"An order needs {MIN_RUNS} usable runs in a row at the fine end, and there "
        f"{'is' if usable == 1 else 'are'} {usable}. The others: {'; '.join(others.values())}.",
    )
