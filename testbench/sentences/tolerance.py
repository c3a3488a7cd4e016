"""Sentences about how an adaptive solver's error follows its tolerance.

`power` is the fitted q in error ∝ tolerance^q, and `bound` is the largest ratio of the error to the
tolerance that the user allows.
"""


def follows_tolerance(power: float, uncertainty: float) -> str:
    return f"{_power_law(power, uncertainty)}."


def near_tolerance() -> str:
    return "The error is within ten times the tolerance."


def error_stalls() -> str:
    return "A tighter tolerance no longer reduces the error."


def too_scattered(power: float, uncertainty: float, runs: int) -> str:
    return (
        f"{_power_law(power, uncertainty)}, from {runs} runs. The errors scatter too much to show "
        "that they follow the tolerance."
    )


def borderline_power(power: float, uncertainty: float) -> str:
    return f"{_power_law(power, uncertainty)}, which may or may not be enough."


def ignores_tolerance(power: float, uncertainty: float) -> str:
    return f"{_power_law(power, uncertainty)}, well below the 1 that step control aims at."


def worst_ratio(ratio: float) -> str:
    return f"At worst the error is {ratio:.2g} times the tolerance."


def ratio_within_bound(bound: float) -> str:
    return f"The error is at most {bound:g} times the tolerance, as claimed."


def ratio_over_bound(bound: float) -> str:
    return f"The error was claimed to be at most {bound:g} times the tolerance, and is larger."


def ratio_within_bound_at_floor(bound: float, tightest: float) -> str:
    """Say down to which tolerance errors at their floor are known to be within the bound."""
    return f"The error is within {bound:g} times the tolerance, as far down as {tightest:.0e}."


def ratio_unknown(bound: float) -> str:
    return f"These runs can't show whether the error is within {bound:g} times the tolerance."


def with_fixed_steps(message: str) -> str:
    return f"With fixed steps: {message}"


def with_tolerances(message: str) -> str:
    return f"With tolerances: {message}"


def no_order_with_fixed_steps(message: str) -> str:
    return f"The solver's order can't be measured here with fixed steps. {message}"


def _power_law(power: float, uncertainty: float) -> str:
    return f"The error goes as the tolerance to the power {power:.2f} ± {uncertainty:.2f}"
