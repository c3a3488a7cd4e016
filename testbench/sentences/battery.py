"""Sentences about a stepper's results on the battery as a whole.

An `order` is the one that is expected. An `observed` order is text, such as "2" or "1.5", or the
verdict where no order was measured.
"""

from collections.abc import Sequence
from typing import Literal

Feature = Literal["forcing", "nonlinearity", "nonlinearity-or-forcing", "damping", "systems"]
"""What the problems on which a stepper loses its order have in common."""
Groups = tuple[str, str]
"""Phrases for the problems on which a stepper keeps its order, and for the others."""

_GROUPS: dict[Feature, Groups] = {
    "forcing": ("on autonomous problems", "with forcing"),
    "nonlinearity": ("on linear problems", "on nonlinear ones"),
    "nonlinearity-or-forcing": ("on linear autonomous problems", "on nonlinear ones"),
    "damping": ("without damping", "when the force depends on the velocity"),
    "systems": ("on single equations", "on systems"),
}


def title(solver: str) -> str:
    """Return the title of the result on the battery."""
    return f"{solver} on the whole battery"


def description(problems: int) -> str:
    """Say how the result on the battery is decided, and where its numbers come from."""
    return (
        f"The solver's order is confirmed only if it holds on each of the {problems} problems. "
        "The numbers in the table are from one of them: one that it did not pass, if there is any."
    )


def on_every_problem(names: Sequence[str]) -> str:
    """Return a phrase for all of these problems, to be given to others as `where`."""
    return f"on all {len(names)} problems" if len(names) > 1 else f"on the {names[0]} problem"


def on_fixed_step_problems(count: int) -> str:
    """Return a phrase for only those problems that were run with fixed steps."""
    return f"on {count} problems with fixed steps"


def follows_tolerance(where: str) -> str:
    """Summarise an adaptive solver's pass."""
    return f"The solver's error follows the tolerance {where}."


def has_order(order: float, where: str) -> str:
    """Summarise a pass at the expected order."""
    return f"Order {order:g} {where}."


def above_order(order: float, where: str, lowest: str) -> str:
    """Summarise a pass above the expected order."""
    return f"Above order {order:g} {where}; the lowest is {lowest}."


def on_problem(problem: str, message: str) -> str:
    """Quote the finding on one problem."""
    return f"On the {problem} problem: {message}"


def error_stalls(problem: str, error: float) -> str:
    """Say that the error stops falling."""
    return (
        f"The solver does not converge to the solution: on the {problem} problem the error stays "
        f"at {error:.2g}, however small the step."
    )


def does_not_pass(failed: int, total: int, worst: str, message: str) -> str:
    """Count the problems that are not passed, and quote the finding on the worst."""
    return f"The solver does not pass on {failed} of {total} problems. {on_problem(worst, message)}"


def low_on_every_problem(order: float, names: Sequence[str], observed: Sequence[str]) -> str:
    """Give the order on each problem, or once if it is the same on all."""
    if len(set(observed)) == 1:
        return f"Order {observed[0]} {on_every_problem(names)}, not {order:g}."
    orders = ", ".join(f"{text} ({name})" for text, name in zip(observed, names, strict=True))
    return f"Order {orders}, not {order:g}."


def groups_by_feature(feature: Feature) -> Groups:
    """Describe the problems without a feature, and those with it."""
    return _GROUPS[feature]


def groups_by_name(passed: Sequence[str], failed: Sequence[str]) -> Groups:
    """List both groups of problems, where no feature parts them."""
    return f"on some problems ({', '.join(passed)})", f"on others ({', '.join(failed)})"


def low_on_some_problems(
    order: float,
    groups: Groups,
    observed: str,
    *,
    with_forcing: str | None = None,
    wrong_stage_times: bool = False,
) -> str:
    """Contrast the two groups. `with_forcing` is a further order that only forced problems show."""
    sentence = f"Order {order:g} {groups[0]} but {observed} {groups[1]}"
    if with_forcing is not None:
        sentence += f" and {with_forcing} with forcing"
    if wrong_stage_times:
        sentence += ": check the stage times"
    return f"{sentence}."


def worst_ratio(ratio: float) -> str:
    """Give the largest error, in tolerances."""
    return f"At worst the error is {ratio:.2g} times the tolerance."


def order_from_resemblance(order: float) -> str:
    """Say that the expected order is that of the method which the solver resembles."""
    return f"No order was claimed; the solver seems meant to have {order:g}."


def mixed_orders(summary: str) -> str:
    """Add to a summary of differing orders how to settle which one is meant."""
    return f"{summary} If the lower order is meant, claim it."


def no_claim() -> str:
    """Say that the order was only measured."""
    return "No order was claimed to hold the solver against."
