"""Sentences about SPH schemes on a tank. An argument `when` is a time with its unit."""

import math

# How errors are measured


def norm_against_exact(quantity: str, when: str) -> str:
    return f"Relative error of the {quantity} up to t = {when}, against the exact solution."


def norm_of_velocity_change(when: str) -> str:
    return f"Relative RMS change in the velocity at t = {when}, from one spacing to the next."


def norm_of_history_change(when: str) -> str:
    return (
        "Relative RMS change in the kinetic energy, the centre of mass and the front up to "
        f"t = {when}, from one spacing to the next (self-convergence: there is no exact solution)."
    )


def norm_in_time(stepper: str, until: float, spacing: float) -> str:
    return (
        f"Relative RMS change in the particles' velocities at t = {until:.3g} when the step of "
        f"{stepper} is halved, at spacing {spacing:g}."
    )


# Why no order is claimed in space


def not_known_to_be_smooth() -> str:
    return (
        "A scheme's order is that of smooth flows with an exact solution, and nothing shows that "
        "this flow is smooth."
    )


def scheme_has_no_order(reach: float, density_ratio: float) -> str:
    """Explain the classic scheme. `density_ratio` is its starting density over the true one."""
    return (
        f"Nobody claims an order for the lecture's scheme. The kernel reaches {reach:g} spacings "
        "however fine they are, so its sums never gain neighbours: the density starts "
        f"{abs(density_ratio - 1):.1%} {'low' if density_ratio < 1 else 'high'} at every spacing, "
        "and the pressure stays noisy."
    )


def solid_too_thin(solid: str) -> str:
    return (
        f"These spacings are for a quick comparison. At the first, {solid} is thinner than the "
        "kernel reaches, so they are not held to an order; --full has finer ones."
    )


# Stability


def trials(steps: int, stepper: str, spacing: float, usual_dt: float) -> str:
    return (
        f"Trials are {steps} steps of {stepper} at spacing {spacing:g}, where the usual step is "
        f"{usual_dt:.3g}."
    )


def step_limits(acoustic: float, viscous: float, combined: float) -> str:
    """Give the limits from theory. The viscous limit of an inviscid fluid is infinite."""
    sentence = f"The acoustic limit is {acoustic:.3g}"
    if viscous < math.inf:
        sentence += f" and the viscous limit {viscous:.3g}; together they allow {combined:.3g}"
    return f"{sentence}."


# Checks. The first four are the subjects of the judge's sentences.


def deepest_penetration() -> str:
    return "The deepest that a particle enters a solid, in spacings,"


def order_in_space() -> str:
    return "The order in space"


def quantity_at_spacing(name: str, spacing: float) -> str:
    return f"The {name.replace('_', ' ')} at spacing {spacing:.3g}"


def largest_deviation(spacing: float, relative: bool) -> str:
    return (
        f"The largest {'relative deviation' if relative else 'deviation'} at spacing {spacing:.3g}"
    )


def target_is_for(scheme: str, target: float) -> str:
    return f"The target of {target:.3g} is set for {scheme}."


def slopes_unsettled_clause() -> str:
    return "the slopes have not settled. Add a finer spacing"


def published_points_unreached_clause() -> str:
    return "the run does not reach every published point"


# Averages and other remarks in a report


def averaging_window(start: float, when: str, over_turns: bool) -> str:
    """Describe the part of a run that is averaged, from `start` to `when`."""
    part = "the whole turns after the first" if over_turns else "the last two thirds of the run"
    return f"{part}, from t = {start:.3g} to {when}"


def average_estimate(window: str, spacing: float, from_spacing: float, from_scatter: float) -> str:
    return (
        f"The mean over {window}, at spacing {spacing:.3g}. The uncertainty is "
        f"{from_spacing:.2g} for the spacing and {from_scatter:.2g} for the chaos, in quadrature."
    )


def value_with_uncertainty(value: float, uncertainty: float, unit: str) -> str:
    return f"{value:.3g} ± {uncertainty:.2g} {unit}".strip()


def average_without_estimate(value: str, spacing: float, has_order: bool) -> str:
    needed = "runs at three spacings" if has_order else "an order in the spacing"
    return (
        f"{value} at spacing {spacing:.3g}, where ± is only how far runs scatter at the spacings "
        f"that have several. To allow for the spacing as well would take {needed}."
    )


def shares_of_work(spacings: list[float], viscosity: list[float], numerics: list[float]) -> str:
    """Say how the percentages of the work change from the first spacing to the last."""
    return (
        f"From spacing {spacings[0]:.3g} to {spacings[-1]:.3g}, the share that the fluid's own "
        f"viscosity takes goes from {viscosity[0]:.0f}% to {viscosity[-1]:.0f}%, and that of the "
        f"numerics from {numerics[0]:.0f}% to {numerics[-1]:.0f}%. Viscosity's share includes "
        "whatever it takes from jitter among the particles."
    )


def particles_lost(lost: int, total: int, open_sides: list[str]) -> str:
    """Count the lost particles, which left over `open_sides` if any are given."""
    way = f"splashed over the open {' or '.join(open_sides)} and out of" if open_sides else "left"
    return f"{lost} of {total} particles {way} the bounds."


def operator_verdicts(operator: str, verdicts: list[str], finest_errors: list[float]) -> str:
    """Sum up one operator of the kernel study, given a verdict and an error for each kernel."""
    distinct = " or ".join(dict.fromkeys(verdicts))
    return (
        f"{operator} {distinct} (errors from {min(finest_errors):.2g} to {max(finest_errors):.2g})"
    )


def kernel_summary(finest_spacing: float, operators: list[str]) -> str:
    """Join the phrases that `operator_verdicts` made."""
    return f"Down to dx = 1/{1 / finest_spacing:g}, over the kernels: {'; '.join(operators)}."
