"""Sentences about a transient that is faster than a ladder's steps."""


def unresolved_layer(witness_order: int, rate: float, time_scale: float) -> str:
    """Say that a method of high order falls short too, at steps over the fastest `time_scale`."""
    return (
        f"These steps can't show the solver's order: Radau IIA of order {witness_order} has a "
        f"slope of {rate:.2f} at them too. The case has transients as short as {time_scale:.2g}, "
        "as when initial values do not fit the boundary conditions."
    )
