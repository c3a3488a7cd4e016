"""Sentences about discontinuous solutions: their order, totals, plateaus and waves."""

import math
from collections.abc import Mapping, Sequence

from testbench.results.findings import Reason
from testbench.sentences.phrases import listed, paragraph

USES_OF_GAMMA = ("the starting energy", "the fluxes", "the pressure that it returns")
"""The three places in which a code for the Euler equations needs γ."""

# The order


def fitted_order(
    reason: Reason, order: float, runs: int, finest: float, claimed: float | None, raised: bool
) -> str:
    """Say what the lines through all the errors and through the `finest` three show."""
    fit = f"Order {order:.2f}, fitted over {runs} grids"
    both = f"a slope of {order:.2f} over {runs} grids"
    if runs > 3:
        both += f", and {finest:.2f} over the finest three"
    expected = f"the {claimed or 0:.3g} expected"
    sentences: dict[Reason, str] = {
        "as-claimed": f"{fit}, which meets {expected}.",
        "unclaimed": f"{fit}.",
        "below-claim": f"{fit}, below {expected}.",
        "error-stalls": f"Refining no longer reduces the error ({both}).",
        "error-grows": f"The error grows as the grid is refined ({both}).",
        "not-asymptotic": f"The errors ({both}) neither show {expected} nor rule it out.",
    }
    if reason == "as-claimed" and order < (claimed or 0) - 0.1:
        sentences[reason] = f"The errors ({both}) are in keeping with {expected}."
    note = "An error under that of a jump half a cell out of place counts as that much."
    return paragraph([sentences[reason], note if raised else None])


def order_by_theory(kinds: Sequence[str], is_sharp: bool, is_flat: bool) -> str:
    """Say why theory claims its order.

    `is_sharp` means that there are only strong shocks, and `is_flat` only plateaus between them.
    """
    if is_sharp:
        return "A shock allows order 1 in L1, whatever the scheme."
    slowest = next((kind for kind in ("contact", "fan") if kind in kinds), None)
    cause = slowest or ("weak shock" if "shock" in kinds else "jump")
    if not (slowest or is_flat):
        cause = "jump and a state that varies"
    return f"With a {cause}, theory promises a first-order scheme only order 1/2 in L1."


def order_out_of_reach(claimed: float, highest: float, norm: str) -> str:
    return (
        f"No scheme has an order above {highest:g} in {norm} across a jump, so this case can't "
        f"show order {claimed:g}. Claim no order here, and verify that one on a smooth case."
    )


def linf_not_judged() -> str:
    return "Linf is not judged across a jump, where it stays about as large as the jump."


def waves_unresolved() -> str:
    return "On the finest grid a scheme may still smear neighbouring waves into each other."


def still_changing() -> str:
    return (
        "The error falls more slowly than theory promises, but the finest runs still differ by "
        "much of it, as a very diffusive scheme's do on coarse grids."
    )


def wave_may_reflect() -> str:
    return (
        "A wave has left the box, and an outflow condition may reflect a part of it, which the "
        "exact solution does not have. End the span sooner, or make the box longer."
    )


# How the output was read


def from_conserved(derived: Sequence[str], given: Sequence[str]) -> str:
    verb = "was" if len(derived) == 1 else "were"
    return f"{listed(derived)} {verb} worked out from {listed([repr(name) for name in given])}."


def velocity_weighted(density: str) -> str:
    return f"The error of u is weighted by the exact {density}, since a vacuum has no velocity."


def step_from_courant_number(courant: float) -> str:
    return f"The step is refined with the grid, at a Courant number of {courant:.2g}."


# What is wrong


def wrong_total(name: str, value: float, exact: float) -> str:
    return f"The total of {name} is {_against(value, exact)}."


def wrong_plateau(
    axis: str, place: tuple[float, float], fields: Mapping[str, tuple[float, float]]
) -> str:
    """Give each wrong field's value and exact value, on the plateau between two places."""
    clauses = [f"{name} is {_against(*values)}" for name, values in fields.items()]
    return f"On the plateau from {axis} = {place[0]:.3g} to {place[1]:.3g}, {'; '.join(clauses)}."


def wrong_position(wave: str, axis: str, value: float, exact: float) -> str:
    subject = f"The middle of the {wave}" if wave.endswith("fan") else f"The {wave}"
    return f"{subject} is at {axis} = {_against(value, exact)}."


def stays_wide(wave: str, width: float) -> str:
    return f"The {wave} is still {width:.2g} wide."


def centroid(name: str, axis: str) -> str:
    """Return a phrase for where a field's mass is, which stands in for its waves' positions."""
    return f"centroid of {name} along {axis}"


def wrong_centroid(subject: str, value: float, exact: float) -> str:
    return f"The {subject} is {_against(value, exact)}."


def false_shock(name: str, axis: str, x: float, step: float) -> str:
    return f"{name} keeps a jump of {step:.2g} at the sonic point {axis} = {x:.3g}, inside a fan."


def converges_elsewhere(cause: str, faults: Sequence[str]) -> str:
    """Give the cause, and then the `faults`, which are sentences on what is wrong."""
    return paragraph(["The code converges to another solution.", cause, *faults])


def not_settled(faults: Sequence[str]) -> str:
    return paragraph([*faults, "That is neither falling nor steady as the grid is refined."])


def _against(value: float, exact: float) -> str:
    """Return a value and the right one, with enough digits to tell them apart."""
    digits = 3
    if value != exact and exact:
        digits = max(3, 2 + math.ceil(math.log10(abs(exact / (value - exact)))))
    return f"{value:.{digits}g} and should be {exact:.{digits}g}"


# Why it is wrong


def no_entropy_fix() -> str:
    return (
        "The scheme keeps an expansion shock, which breaks the entropy condition: its flux needs "
        "an entropy fix."
    )


def not_conservative(names: Sequence[str], is_only_clue: bool) -> str:
    """Name the totals that are off. With one wave for a clue, other faults would look the same."""
    sentence = (
        f"The scheme does not conserve {listed(names)}: check that it is in conservation form"
    )
    if is_only_clue:
        return f"{sentence}. With a single wave, a wrong flux, start or end time looks the same."
    return f"{sentence}, with the case's fluxes and variables."


def wrong_constant(symbol: str, right: float, uses: Sequence[bool], value: float) -> str:
    """Give the γ or g that a code has. `uses` says in which of `USES_OF_GAMMA` it has that γ."""
    name = "γ (gamma)" if symbol == "γ" else symbol
    where = ""
    if not all(uses):
        used = [use for use, is_used in zip(USES_OF_GAMMA, uses, strict=True) if is_used]
        where = f", in {listed(used)}"
    return f"The code has the wrong {name}{where}: that is about {_against(value, right)}."


def wrong_end_time(right: float, value: float) -> str:
    return (
        f"The solution is that of another time: t is about {_against(value, right)}. Check the end "
        "time, and the factor dt/dx."
    )


def wrong_start_position(axis: str, right: float, value: float) -> str:
    return f"The jump starts in the wrong place: {axis} is about {_against(value, right)}."


def fixed_diffusion() -> str:
    return (
        "A jump keeps its width as the grid is refined: check for a viscosity or a smoothing that "
        "does not shrink with the cells."
    )


def wrong_variable(expected: str, given: str) -> str:
    return f"What the code returns as the {expected} is the {given}. Convert it, or rename it."


def not_planar(axis: str) -> str:
    return (
        f"The exact solution depends on {axis} alone, but the code's varies across it: check the "
        "boundary conditions at the sides, and the range of each loop."
    )


def either(cause: str, rival: str) -> str:
    return (
        f"Two causes fit equally well, and finer grids would tell them apart. {cause} Or: {rival}"
    )


def wrong_end_state() -> str:
    return (
        "The state is wrong at an end of the box, where no wave should be: check the initial "
        "values, the boundary conditions, which variables are returned, and any term that "
        "adds to a conserved quantity or takes from it."
    )


def totals_are_right() -> str:
    return "The totals are right, so check the fluxes."


# What is right


def agreement(largest: Mapping[str, float]) -> str:
    """Give the largest deviations: of a "total" or a "plateau" by size, and of a "position"."""
    forms = {
        "total": "the totals are right to {:.0e} of their size",
        "plateau": "the plateaus to {:.0e}"
        if "total" in largest
        else "the plateaus are right to {:.0e}",
        "position": "each wave is within {:.1f} cells of its place",
    }
    clauses = [
        form.format(max(largest[kind], 1e-16)) for kind, form in forms.items() if kind in largest
    ]
    return f"On the finest grid {listed(clauses)}." if clauses else ""


def jump_shape(wave: str, overshoot: float, width: float | None) -> str:
    spread = "runs into its neighbours" if width is None else f"is {width:.1f} cells wide"
    return f"The {wave} {spread}, and overshoots by {overshoot:.1%}."


def waves_not_followed() -> str:
    return "The solution varies along several axes, so only totals and centroids are checked."


def quantity(kind: str, subject: str, axis: str, place: tuple[float, float] | None) -> str:
    """Return a phrase for a "total", "position", "width", "centroid", "plateau" or "sonic"."""
    if kind == "centroid":
        return f"the {subject}"
    if not place:
        return f"the total of {subject}" if kind == "total" else f"the {kind} of the {subject}"
    if kind == "sonic":
        return f"the step in {subject} at the sonic point {axis} = {place[0]:.3g}"
    return f"{subject} on the plateau from {axis} = {place[0]:.3g} to {place[1]:.3g}"


def not_read(quantities: Sequence[str]) -> str:
    return f"The grid is too coarse to check {listed(quantities, 3)}." if quantities else ""


def without_claim(message: str) -> str:
    """Introduce what the finding would say if no order were claimed."""
    return f"With no claim the finding would be this. {message}"
