"""Sentences about a user's own errors, which come from a function or as a sequence.

`variable` is "h" for a step or "n" for a count, and a size is a value of that variable.
"""

from collections.abc import Sequence

from testbench.sentences.phrases import listed

MAX_LISTED_SIZES = 4
"""A sentence names this many sizes, and counts the others."""


def size(variable: str, value: float) -> str:
    return sizes(variable, [value])


def sizes(variable: str, values: Sequence[float]) -> str:
    """Return a phrase such as "n = 4, 8 and 16"."""
    shown = [f"{value:.0f}" if variable == "n" else f"{value:.10g}" for value in values]
    return f"{variable} = {listed(shown, MAX_LISTED_SIZES)}"


# Phrases for what a function did in place of giving an error


def raised(exception: str) -> str:
    return f"raised {exception}"


def timed_out(seconds: float) -> str:
    return f"ran for more than the timeout of {seconds:g} s"


def returned_not_finite(value: float) -> str:
    return f"returned {'infinity' if value > 0 else 'NaN'}"


def run_failed(failure: str) -> str:
    return f"the run failed: the function {failure}"


# Sentences for a finding


def left_out(place: str, failure: str) -> str:
    return f"The function {failure} at {place}, which is left out."


def fails_when_refined(place: str, failure: str) -> str:
    return (
        f"The function {failure} at {place}, though it worked at a coarser size. Mend that or, if "
        "it is not meant for that size, list the sizes to use."
    )


def exactly_zero(place: str) -> str:
    return f"The error is exactly zero at {place}, which gives no slope."


def always_zero() -> str:
    return (
        "Not even round-off shows, so the result may be being compared with itself. If the method "
        "is exact on this problem, choose a harder one."
    )


def floor_from(place: str, cause: str) -> str:
    return f"From {place} on the error is {cause}, and is left out."


def may_be_own_reference(place: str) -> str:
    return (
        f"If the run with {place} is the reference, it makes the last slopes too steep. Give the "
        "difference between each run and the next finer one instead."
    )


def stopped_for_effort(place: str) -> str:
    return f"A run finer than {place} is tried only with a longer `timeout`, or if it is listed."


def finer_sizes_are_costly() -> str:
    return "Finer sizes are costly, and were not tried."


def beyond_this_machine(place: str, variable: str, finished: Sequence[float]) -> str:
    shown = ", ".join(f"{value:.10g}" for value in finished)
    return (
        f"This machine lacks the time or the memory for {place}, which could change the verdict. "
        f"Raise the `timeout`, or give {variable}=[{shown}] to judge those sizes alone."
    )


def needs_more_samples() -> str:
    return "More samples would lower the standard errors."


def covered(variable: str, coarsest: float, finest: float, finest_error: float) -> str:
    statement = (
        f"The sizes go from {size(variable, coarsest)} to {size(variable, finest)}, where the "
        f"error is {finest_error:.2g}"
    )
    return f"{statement}; h is 1/n." if variable == "n" else f"{statement}."


def next_size(place: str) -> str:
    return f"To settle the verdict, add a run with {place}."
