"""Sentences about a single value, such as the error of one run, and the bound on it.

`quantity` is the subject of the sentence, as in "The order in space". None means the error of a
run, as a fraction of the solution's size. A `cause` is a lower-case phrase.
"""


def measured(quantity: str | None, value: float, floor_cause: str | None) -> str:
    """Give a value that has no bound. `floor_cause` names its floor, if the value is at one."""
    if floor_cause is None:
        return f"{_statement(quantity, value)}."
    return f"{_statement(quantity, value)}, {floor_cause}."


def meets_target(quantity: str | None, value: float, limit: float, at_least: bool = False) -> str:
    if at_least:
        return f"{_statement(quantity, value)}, which reaches the {limit:g} required."
    return f"{_statement(quantity, value)}, within the {limit:g} allowed."


def misses_target(quantity: str | None, value: float, limit: float, at_least: bool = False) -> str:
    if at_least:
        return f"{_statement(quantity, value)}, under the {limit:g} required."
    return f"{_statement(quantity, value)}, over the {limit:g} allowed."


def too_close_to_tell(quantity: str | None, value: float, limit: float, cause: str) -> str:
    return (
        f"{_statement(quantity, value)}. That is too close to the limit of {limit:g} to judge: "
        f"the difference is {cause}."
    )


def unbounded(quantity: str | None, cause: str) -> str:
    return f"{quantity or 'The error'} has no bound: {cause.rstrip('.')}."


def unmeasurable(quantity: str | None, cause: str) -> str:
    return f"{quantity or 'The error'} can't be measured: {cause.rstrip('.')}."


def value_not_finite() -> str:
    """Return the `cause` for a value that is infinite or NaN."""
    return "the value is not finite"


def _statement(quantity: str | None, value: float) -> str:
    if quantity:
        return f"{quantity} is {value:.3g}"
    return f"The error is {value:.3g} of the solution's size"
