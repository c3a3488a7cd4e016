"""Sentences about codes that solve for fields, and about their saved files."""

import re
from collections.abc import Iterable, Sequence

from testbench.sentences.phrases import paragraph, slopes

# How the output was read


def layout(count: int, shape: Sequence[int] | None, even: bool) -> str:
    """Describe the points of a field. `shape` is None unless they form a grid."""
    if shape is None:
        return f"{count:,} scattered points"
    return f"{' × '.join(map(str, shape))} points of {'an even' if even else 'a stretched'} grid"


def each_sentence_once(readings: Iterable[str]) -> str:
    """Join the readings of several fields and norms, without repeating what they share."""
    # A sentence may start with a field's name, in lower case.
    sentences = (part for text in readings for part in re.split(r"(?<=\.) ", text))
    return paragraph(dict.fromkeys(sentences))


def ghosts_left_out(count: int, what: str) -> str:
    """Say how many of a VTK file's points or cells, as `what` calls them, were not judged."""
    return f"Ghost and hidden {what} were left out: {count:,} in all."


def own_time_preferred(own: float, listed: float) -> str:
    """Say which time was used, where a VTK file and the series that lists it disagree."""
    return f"The file's own time, {own:g}, was used, and not the {listed:g} that its series lists."


def capital_t(name: str, *, is_time: bool) -> str:
    """Say whether an array called T, which may be a temperature, was taken for the time."""
    if is_time:
        return f"'{name}' was taken for the time, since the field fits the solution then."
    return f"'{name}' was not taken for the time. If it is the time, call it t."


def reading_in_space(
    name: str, points: str, t: float | None, size: float, *, averages: bool, free: bool
) -> str:
    """Say what the finest field is. `points` is its `layout`; `free` means up to a constant."""
    values = "cell averages" if averages else "values"
    when = "" if t is None else f", at t = {t:g}"
    sentences = [
        f"The finest {name} is {values} at {points}{when}.",
        f"The errors are fractions of {size:.3g}, the size of the exact {name}.",
    ]
    if free:
        sentences.append(f"The mean error is taken off, since {name} is free up to a constant.")
    return paragraph(sentences)


def reading_in_time(points: str) -> str:
    return f"In time, errors are from the change when the step is halved, on {points}."


def reading_in_time_with_grid() -> str:
    return (
        "In time, errors are the change when the step is halved. The grid is refined with the "
        "step, since on one grid a part of that change is the grid's."
    )


def extrapolated_in_time() -> str:
    return "In space, each grid's runs are extrapolated to a step of zero."


def step_tied_to_grid() -> str:
    return (
        "The step is refined with the grid, since on one grid the error grows as the step shrinks."
    )


def particles_in_solids(fraction: float) -> str:
    return f"Particles inside the solids were left out, {fraction:.0%} of them all."


def order_claimed_for_step() -> str:
    return "The order is claimed for time as well as space. To claim them apart, give time=P."


# Why the runs prove nothing


def too_few_files() -> str:
    return "Give a file for each of three grids or more."


def ignores_step() -> str:
    return "The code gives the same fields whatever the step. Check that it reads its arguments."


def ignores_grid() -> str:
    return "The code's grid is not refined as n grows. Check that it reads its arguments."


def too_coarse(error: float) -> str:
    return f"Even in the finest run the error is as large as the solution ({error:.2g})."


def solution_shows_no_order() -> str:
    return "So this solution can't show the order."


def coupled_errors(fails_in_space: bool) -> str:
    sentence = "What falls too slowly may be the grid's error, which changes with the step."
    if fails_in_space:
        sentence += " Fix the fault in space first."
    return sentence


def errors_not_separated() -> str:
    return (
        "These runs can't tell the grid's error from the step's: refine the step with the grid, "
        "or give a command with {steps}."
    )


def step_may_set_floor(error: float) -> str:
    return f"The error stalls at {error:.1e}, which the time step may set. {errors_not_separated()}"


# Where and why the order is lost


def order_lost(axis: str | None, place: str | None) -> str:
    """Say where the order is lost.

    `axis` is "space" or "time", and `place` is "throughout" or such as "face x = 1". Either is
    None if it is not known.
    """
    parts = []
    if axis:
        parts.append(f"in {axis}")
    if place:
        parts.append("throughout the domain" if place == "throughout" else f"at the {place}")
    return f"The order is lost {', '.join(parts)}."


def what_to_check_in_time(at_a_place: bool) -> str:
    if at_a_place:
        return "Check the time at which the boundary values are taken."
    return "Check the stepper, and the time at which the source is taken."


def may_be_averages() -> str:
    return "If the values are cell averages, say so with --averages."


def error_is_constant(name: str) -> str:
    return f'The error is a constant. If that is free, add up_to_constant = ["{name}"].'


def converges_elsewhere() -> str:
    return "The code converges to something else."


def loose_iteration() -> str:
    return "If the code iterates, its tolerance may be too loose for the finest grids."


def weakly_compressible() -> str:
    return "A weakly compressible scheme stalls at about the Mach number squared."


def smaller_step_does_not_help() -> str:
    return "A smaller step does not help: check the terms, the start and the end time."


def wrong_term(fault: str, rivals: Sequence[str], equation: str | None) -> str:
    """Name a wrong term, and any `rivals` that fit as well. `equation` is None if there is one."""
    where = "In the code" if equation is None else f"In the equation for {equation}"
    alternatives = "".join(f"; or, which fits as well, {rival}" for rival in rivals)
    return f"{where}, {fault}{alternatives}."


def wrong_terms(faults: Sequence[str]) -> str:
    """Introduce the sentences that `wrong_term` made."""
    return paragraph(["The code converges to something else, throughout the domain.", *faults])


# Constant errors


def nonzero_limit(limit: float) -> str:
    return (
        f"Extrapolated to a spacing of zero, the error tends to {limit:.2g} and not to 0. Either "
        "the code converges to something else, or a time step or a tolerance that was not refined "
        "leaves that much."
    )


def least_visible(error: float) -> str:
    return f"A constant error under {error:.1e} could not have been seen."


# The grid and the step refined together, up to `cells` a side


def joint_last_slope(cells: int, rate: float) -> str:
    return f"{_refined_jointly(cells)}, the last slope is {rate:.2f}."


def joint_slopes_fall_short(cells: int, rates: Sequence[float], claimed: float) -> str:
    return f"{_joint_slopes(cells, rates)}, which fall short of {claimed:g}."


def joint_error_stalls(cells: int, rates: Sequence[float]) -> str:
    return f"{_joint_slopes(cells, rates)}: it has a term in dt/h, which does not vanish."


def order_reduction(cells: int, rates: Sequence[float], claimed: float) -> str:
    return (
        f"{_joint_slopes(cells, rates)}, below order {claimed:g}. The order that the step shows "
        "on one coarse grid is lost on fine ones, as it is where stages or split steps do not "
        "meet the boundary conditions."
    )


def _refined_jointly(cells: int) -> str:
    return f"With the grid refined along with the step, to {cells} cells a side"


def _joint_slopes(cells: int, rates: Sequence[float]) -> str:
    return f"{_refined_jointly(cells)}, the step's error has slopes {slopes(rates, at_most=4)}"
