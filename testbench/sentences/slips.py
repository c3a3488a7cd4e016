"""Sentences about slips of programming in a user's stepper.

A `call` is the number of a call of f within a step, from 1. None stands for the step's result.
"""


def returns_y_unchanged() -> str:
    """Say that the state never moves."""
    return "The solver returns y unchanged: return the new y."


def returns_integers() -> str:
    """Say that the states are truncated to integers."""
    return "The solver returns whole numbers: see that its arrays hold floats."


def aliased_rows() -> str:
    """Say that every stored row is one and the same array."""
    return "The solver's rows are all the last state: `y += …` changes those that were stored too."


def overwrites_y() -> str:
    """Say that a stage is built in the array that holds y."""
    return "The solver changes y on the way: `z = y` makes no copy, so `z += …` changes both."


def off_by_one_step(behind: bool) -> str:
    """Say that the last state does not belong to the last time."""
    direction = "behind" if behind else "ahead of"
    return (
        f"The solver's last state is about one step {direction} its time: see whether n counts "
        "steps in one place and points in another, or the loop is off by one."
    )


def time_stands_still() -> str:
    """Say that a loop does not advance t."""
    return "The time that the solver gives f does not move on from one step to the next."


def right_on_one_equation(order: int) -> str:
    """Say that a step treats the states of a system in another way than a single one."""
    return (
        f"On one equation the solver is an explicit Runge–Kutta method of order {order}, but on a "
        "system it takes other steps. Each stage must move all the states, each by its own slope, "
        "before f is called again."
    )


def time_runs_apart() -> str:
    """Say that an adaptive loop's time and its state move on by different steps."""
    return (
        "On y′ = 1 the solver's time and its state move on by different amounts: see that t grows "
        "by the step that was taken, and only if that is accepted."
    )


def scaled_y(call: int | None, factor: float) -> str:
    """Say that a state does not start from y itself."""
    return f"In {_state(call)}, y is multiplied by {factor:.12g}: start from y."


def misscaled_slope(call: int | None, stage: int) -> str:
    """Say that a stage enters a state with the wrong power of h."""
    return f"In {_state(call)}, k{stage} is not multiplied by h exactly once."


def _state(call: int | None) -> str:
    return "the result" if call is None else f"the state given to call {call} of f"


def malformed_time(call: int) -> str:
    """Say that a stage's time is not of the form t + c·h."""
    return f"The time given to call {call} of f is not t plus a fixed fraction of h."


def wrong_power_of_h(meaning: str) -> str:
    """Say that the coefficient with this meaning is not a constant."""
    return f"{meaning.capitalize()} changes with h: check its power of h."


def keeps_state() -> str:
    """Say that runs can't be repeated."""
    return (
        "The same run gave two results, so the solver keeps something that can't be put back, or "
        "is random. Give a class or a factory that makes a new stepper."
    )
