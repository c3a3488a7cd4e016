"""Sentences for `advise`: whether a case is stiff, and why a target or a method is given up."""

# Why a method is dropped. Scripts read these in `Advice.dropped`, so their wording is fixed.
TOO_SLOW = "too slow"
LIMITED_BY_STABILITY = "held back by stability"
TARGET_NOT_REACHED = "did not reach it"
HIDDEN_BY_ROUND_OFF = "round-off would hide it"


def not_stiff() -> str:
    return "The case is not stiff: stability does not force many steps on an explicit method."


def stiff(time_scale: float | None, span: float) -> str:
    """Say that a case is stiff. `time_scale` is 1/|λ| of its fastest mode, if that is known."""
    sentence = (
        "The case is stiff: stability, and not accuracy, sets the steps of an explicit method."
    )
    if time_scale is None:
        return sentence
    return (
        f"{sentence} The fastest mode has a time scale of {time_scale:.2g}, in a span of {span:g}."
    )


def no_reference(explanation: str) -> str:
    return f"No error can be measured, because there is no reference solution. {explanation}"


def chaotic(target: float, amplification: float) -> str:
    return (
        f"An error of {target:g} can't be confirmed, since errors grow {amplification:.0e} times "
        "over the span. Shorten the span with until."
    )


def beyond_reference(target: float, smallest_error: float) -> str:
    return (
        f"An error of {target:g} can't be confirmed, since the reference is accurate to "
        f"{smallest_error:.0e} at best. Give a larger target."
    )
