"""Sentences about what the rows of a user's tables show of the solver that wrote them."""

from collections.abc import Sequence

from testbench.sentences.coefficients import Difference, list_differences


def describe_method(title: str, differences: Sequence[Difference]) -> str:
    """Name a known method, with any coefficients in which the solver differs from it."""
    return f"{title}, except that {list_differences(differences)}" if differences else title


def identified(
    method: str, *, multistep: bool, dt: float | None, steps_per_row: int, alternative: str | None
) -> str:
    """Name the method that leads from row to row, and any other that fits as well."""
    subject = "After its start the solver's" if multistep else "The solver's"
    sentence = f"{subject} steps are those of {method}"
    if dt:
        sentence += f", at dt = {dt:g}"
    if steps_per_row > 1:
        sentence += f", with one row for every {steps_per_row} steps"
    if alternative:
        sentence += f"; or of one that this case can't tell from it, such as {alternative}"
    return f"{sentence}."


def wrong_stage_times() -> str:
    """Advise on a method in which only c is wrong."""
    return "Check the stage times: each stage needs its own t + c·h."


def order_not_shown(order: int) -> str:
    """Say that the method has a lower order than the runs suggest."""
    return (
        f"The solver's method has order {order} only, which these steps or this case do not show."
    )


def lined_up_by_luck() -> str:
    """Say why three steady runs are too few on a case with events."""
    return (
        "Only the finest three runs fit one slope, which with events may be luck. Add a finer run."
    )


def too_few_digits() -> str:
    """Advise on a table that was printed with too few digits."""
    return (
        "The file is at fault, not the solver: it has too few digits. Print 17 significant digits, "
        "as %.17g does, or use larger steps."
    )


def single_precision() -> str:
    """Advise on a table whose errors are hidden by single precision."""
    return "Use double precision, or larger steps."


def wrong_start(state: str, value: float, initial: float) -> str:
    """Say that the first row is not the case's initial state."""
    return (
        f"The table starts with {state} = {value:.9g}, and the case with {initial:.9g}. Check the "
        "initial values, the units and the order of the columns, and that each row is printed with "
        "its own time."
    )


def unlocated_events() -> str:
    """Explain how events can cost a solver its order."""
    return (
        "The case has events. Unless each is located within its step, they leave an error of "
        "order 1 that scatters from run to run."
    )


def another_problem() -> str:
    """Explain an error that does not change with the step."""
    return "The solver seems to solve another problem: check its equations, parameters and columns."


def error_made_at_start(steps: int | None, later_order: float | None) -> str:
    """Blame the first steps. Their number, and the order of the rest, are None if not known."""
    if steps is None:
        where = "its first steps"
    elif steps == 1:
        where = "its first step"
    else:
        where = f"its first {steps} steps"
    sentence = f"The solver's error is made in {where}"
    if later_order is not None:
        sentence += f"; those that follow have order {later_order:.1f}"
    return f"{sentence}. Check how the solver is started."
