"""Sentences about which method reaches a target error most cheaply."""

from collections.abc import Sequence

from testbench.results.records import Cost
from testbench.sentences.phrases import listed


def none_reached(target: float) -> str:
    return f"No method was seen to reach an error of {target:g}."


def fastest(target: float, cost: Cost) -> str:
    return (
        f"For an error of {target:g} the fastest method is {cost.method}: "
        f"{duration(cost.seconds)} and {cost.evaluations:,.0f} evaluations{_at_most(cost)}."
    )


def ties(method: str, others: Sequence[str]) -> str:
    return f"Within the spread of the timings, {method} ties with {', '.join(others)}."


def too_short_to_time(target: float, methods: Sequence[str], seconds: float) -> str:
    """Name the methods that take less than `seconds`, and say why their times are not compared."""
    return (
        f"An error of {target:g} takes under {duration(seconds)} with {listed(methods)}. In so "
        "short a run, the cost of starting hides that of the method."
    )


def timed_separately() -> str:
    return "The times come from separate studies."


def duration(seconds: float) -> str:
    """Return a time with three digits and a convenient unit, as in "2.5 ms"."""
    if seconds < 1e-3:
        return f"{seconds / 1e-6:.3g} µs"
    if seconds < 1:
        return f"{seconds / 1e-3:.3g} ms"
    return f"{seconds:.3g} s"


def _at_most(cost: Cost) -> str:
    return " at most" if cost.bound else ""
