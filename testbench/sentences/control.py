"""Sentences about an adaptive solver's error estimate, step control and interpolant."""


def with_fixed_steps(message: str) -> str:
    """Quote the finding on the same solver's runs with fixed steps."""
    return f"With fixed steps: {message}"


def too_few_steps(advice: str) -> str:
    """Say that checking an order needs counts of steps. `advice` says how to give them."""
    return f"But the solver's order shows only against the number of its steps. {advice}"


def estimate_order(
    order: float, needed: float, tight: tuple[float, int], loose: tuple[float, int]
) -> str:
    """Give the order of an estimate, from the tolerance and the steps of each of two runs."""
    tight_tolerance, tight_steps = tight
    loose_tolerance, loose_steps = loose
    return (
        f"The solver's error estimate has order {order:.1f}, not {needed:g}: it takes "
        f"{tight_steps:,} steps at a tolerance of {tight_tolerance:.0e}, against {loose_steps:,} "
        f"at {loose_tolerance:.0e}. Check the stages and the weights that make up the estimate, or "
        "if that is meant, claim it as estimate=Q."
    )


def below_claim(order: float, claimed: float) -> str:
    """Give the order that the error shows against the number of steps."""
    return (
        f"Against the number of its steps, the solver's error has order {order:.1f}, not "
        f"{claimed:g}."
    )


def interpolant_ends(gap: float) -> str:
    """Say by how many tolerances the interpolant misses an end of a step."""
    return f"The solver's interpolant misses an end of its step by {gap:.2g} times the tolerance."


def error_over_tolerance(local_error: float) -> str:
    """Say that accepted steps have a local error of this many tolerances."""
    return (
        f"The solver's step control accepts steps whose own error is {local_error:.2g} times the "
        "tolerance. Check the scale of the error estimate, and that a bad step is taken again."
    )


def interpolant_order(order: float, needed: float) -> str:
    """Give the order of the interpolant's error, and the order that it needs."""
    return f"Between the steps the solver's interpolant has order {order:.1f}; it needs {needed:g}."
