"""Sentences about how the stability limit on an ODE case was found."""

from testbench.sentences.phrases import paragraph


def jacobian_not_finite() -> str:
    return "The Jacobian is not finite anywhere on the path."


def nothing_limits() -> str:
    return (
        "Only a disturbance that decays or mainly oscillates can limit the step, and this case has "
        "none."
    )


def frozen_at(t: float) -> str:
    return f"The equations were frozen at t = {t:.4g}."


def from_recurrence() -> str:
    return "That is from the growth of the solver's own runs, step by step."


def holds_for_span_only(max_size_ratio: float) -> str:
    return (
        f"A run holds while it stays within {max_size_ratio} times the true solution's size, so a "
        "longer span may need a smaller step."
    )


def no_run_can_confirm(theory: str, breakdown: str) -> str:
    """Add to the sentences on the `theory` that the true solution breaks down."""
    return paragraph([theory, "No run can confirm that.", breakdown])


def map_contradicts(wrong: int, points: int, parameter: str) -> str:
    return f"{wrong} of the {_map_points(points, parameter)} contradict the predicted limit."


def map_agrees(points: int, parameter: str) -> str:
    return f"All {_map_points(points, parameter)} agree with the predicted limit."


def _map_points(points: int, parameter: str) -> str:
    return f"{points} points of the stability map over dt and {parameter}"
