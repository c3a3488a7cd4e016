"""Sentences that tell a user how a Python solver's arguments and result were understood."""

from collections.abc import Sequence


def read_as(signature: str, form: str, *, loop: bool, adaptive: bool, mechanical: bool) -> str:
    """Say what kind of solver it was taken for, with the form that the user can give back."""
    kind = "a whole loop" if loop else "one step"
    if adaptive:
        kind += " that chooses its own steps"
    if mechanical:
        kind += " of a position and a velocity"
    return f"{signature} was read as {kind}, with the form '{form}'."


def split_into(parts: Sequence[str]) -> str:
    """Say how a problem's f is shared between a split solver's two functions."""
    return (
        f"Each equation is shared between {' and '.join(parts)} in a different proportion, so that "
        "the parts do not commute."
    )


def global_rhs_replaced(name: str) -> str:
    """Say that a function in the solver's file stands for f."""
    return f"The function {name} in the solver's file is replaced with each problem's."


def works_in_place() -> str:
    """Say that the result is read from the arguments."""
    return "The solver changes its arguments in place."


def result_fields(names: Sequence[str]) -> str:
    """Name the attributes or keys that hold the result."""
    return f"The solver's result is read from {' and '.join(names)}."


def control_disabled() -> str:
    """Say how an adaptive step is made to take fixed steps."""
    return "The solver's order is measured with a tolerance that no step fails."


def iteration_tolerance(tolerance: float) -> str:
    """Say what is done with the tolerance of a solver that takes fixed steps."""
    return (
        "The solver's steps are fixed, so its tolerance is taken to be an iteration's, and set to "
        f"{tolerance:g}. To verify the value that you use, put it in the form."
    )
