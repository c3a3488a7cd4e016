"""Sentences about the terms that make an error, its place, and its likeness to the solution."""

import math
from collections.abc import Sequence

from testbench.sentences.phrases import listed

SOURCE = "the source"
"""What stands for an equation's source where the text of a term is expected."""
FACTOR_TOLERANCE = 0.02
"""A factor this near to 0 or to -1 is reported as a dropped term or a wrong sign."""


def shows_on_this_linear_case() -> str:
    """Say that the fault shows on a case that is linear and autonomous."""
    return "The fault needs neither forcing nor nonlinearity to show: this case has none."


def shows_on_linear_problems() -> str:
    """Say that the leading error has a term that linear autonomous problems keep."""
    return "The fault needs neither forcing nor nonlinearity to show."


def needs_forcing(order: int) -> str:
    """Say that the leading error vanishes on autonomous problems."""
    return f"The solver's error of order {order} needs forcing to show: check the stage times."


def needs_nonlinearity(order: int) -> str:
    """Say that the leading error vanishes on linear problems."""
    return (
        f"The solver's error of order {order} needs nonlinearity to show: check the stages' states."
    )


def needs_forcing_or_nonlinearity(order: int) -> str:
    """Say that the leading error vanishes on problems that are both linear and autonomous."""
    return f"The solver's error of order {order} needs forcing or nonlinearity to show."


def multiple_of_solution(name: str, factor: float, earlier_factor: float | None = None) -> str:
    """Give the finest run's factor on the exact solution, and the run before's if it differs."""
    decimals = max(2, 1 - math.floor(math.log10(abs(factor - 1))))
    sentence = (
        f"The error is a multiple of the exact solution: {name} is {factor:.{decimals}f} times the "
        f"exact {name}"
    )
    if earlier_factor is not None:
        sentence += f" in the finest run, and {earlier_factor:.{decimals}f} in the one before"
    return f"{sentence}."


def wrong_term(term: str, factor: float, is_partial: bool = False) -> str:
    """Return a clause that says what a code has done to a term of its equation."""
    subject = term if term == SOURCE else f"the term {term}"
    if is_partial:
        subject += ", in the materials that are thick enough to check,"
    if abs(factor) < FACTOR_TOLERANCE:
        return f"{subject} is dropped (a factor of 0)"
    if abs(factor + 1) < FACTOR_TOLERANCE:
        return f"{subject} has the wrong sign (a factor of -1)"
    digits = 2 + max(1, -math.floor(math.log10(abs(factor - 1))))
    return f"{subject} is scaled by {factor:.{digits}g}"


def place(kind: str, names: Sequence[str]) -> str:
    """Return a phrase such as "faces x = 0 and x = 1" or "corner (x = 1, y = 0)"."""
    if not names:
        return kind
    if kind not in ("face", "interface"):
        names = [f"({name})" for name in names]
    noun = f"{kind}s" if len(names) > 1 else kind
    return f"{noun} {listed(names, at_most=len(names))}"
