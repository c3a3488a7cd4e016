"""Sentences about a grid study: Richardson extrapolation, its band, and tables of errors.

A *change* is the difference between the values on two successive grids.
"""

import math
from collections.abc import Sequence

from testbench.sentences.phrases import slopes

MAX_LISTED_ORDERS = 6
"""A sentence lists the orders of this many triples of grids, at the fine end."""
MAX_LISTED_SLOPES = 8
"""A sentence lists this many of a table's slopes, at the fine end."""


# A quantity that converges


def order_from_grids(order: float, grids: int) -> str:
    if grids == 3:
        return f"Order {order:.4g} from 3 grids."
    return f"Order {order:.4g} from a least-squares fit to {grids} grids."


def order_from_finest_three(order: float) -> str:
    return f"Order {order:.4g} from the 3 finest grids."


def _with_band(value: float, half_width: float) -> str:
    """Return a value and its band, both to the place of the band's third digit."""
    if 0 < half_width < math.inf:
        value = round(value, 2 - math.floor(math.log10(half_width))) + 0.0
    return f"{value:.12g} ± {half_width:.3g}"


def band(value: float, half_width: float) -> str:
    return f"The finest value is {_with_band(value, half_width)}."


def band_from_scatter(value: float, half_width: float) -> str:
    return f"From the scatter of the changes, the finest value is {_with_band(value, half_width)}."


def no_band() -> str:
    return "The changes do not shrink, so the finest value has no error band."


def order_not_trusted(band_order: float) -> str:
    return f"So high an order is not trusted: the band is for order {band_order:g}."


def coarsest_left_out(count: int) -> str:
    if count == 1:
        return "The coarsest grid is off the trend, and was left out of the order."
    return f"The coarsest {count} grids are off the trend, and were left out of the order."


def order_not_steady(orders: Sequence[float], safety_factor: float) -> str:
    """Explain the larger safety factor. `orders` are those of each three grids, coarsest first."""
    return (
        f"The order ({slopes(orders, MAX_LISTED_ORDERS)}) is not shown to be steady, so the safety "
        f"factor is {safety_factor:g}."
    )


def finest_three_alone(order: float, gci_percent: float) -> str:
    return f"The 3 finest grids alone would give order {order:.3f} and a GCI of {gci_percent:.4g}%."


def may_tend_to_zero() -> str:
    return "The quantity may tend to 0. If the column holds errors, say so with --column."


def implausible_order() -> str:
    return "Few methods have such an order: the grids may be too coarse to trust it."


def only_three_grids() -> str:
    return "Three grids can't show scatter, so on rough data add a fourth before trusting the band."


def grids_too_close() -> str:
    return "The finest grids are close; a ratio of 1.3 or more is advised."


def too_few_digits_for_order() -> str:
    return "If the values are rounded, the file has too few digits to fix the order."


def orders_allowed_by_digits(lowest: float, highest: float) -> str:
    return (
        f"If the values are rounded, the file's digits allow any order from {lowest:.2f} to "
        f"{highest:.2f}."
    )


def coarser_grids_scatter() -> str:
    return "The coarser grids scatter, so the finest three may agree by chance."


def as_claimed(claimed: float) -> str:
    return f"The order agrees with the {claimed:g} claimed."


def above_claim(claimed: float) -> str:
    return f"The order is steadily above the {claimed:g} claimed."


def below_claim(claimed: float) -> str:
    return f"The order is steadily short of the {claimed:g} claimed."


def far_from_claim(claimed: float) -> str:
    return (
        f"Warning: the order is far from the {claimed:g} claimed, or not steady at it, so the "
        "grids may be too coarse for the band to be trusted."
    )


def agreement_only() -> str:
    return (
        "The runs agree with each other, which does not show that they solve the right equations."
    )


def order_assumed() -> str:
    return "Two grids can't show an order, so none is checked."


def band_for_assumed_order(value: float, half_width: float, order: float) -> str:
    return (
        f"If the order is {order:g}, the finest value is {_with_band(value, half_width)}, with a "
        "safety factor of 3."
    )


def point_of_profile(profile: str) -> str:
    return f"The order and the band are those of the whole profile of {profile}."


# The grid for a target error


def target_met(target: float) -> str:
    return f"That meets the target of {100 * target:.3g}%."


def grid_for_target(target: float, h: float, refinement: float, cells: int | None) -> str:
    count = f", with about {cells:,} cells" if cells else ""
    return (
        f"A GCI of {100 * target:.3g}% needs h = {h:.3g}, which is {refinement:.3g} times finer "
        f"than the finest grid{count}."
    )


def target_needs_order(target: float) -> str:
    return f"With no order, the grid for a GCI of {100 * target:.3g}% can't be predicted."


def target_needs_convergence(target: float) -> str:
    return (
        f"No grid gives a GCI of {100 * target:.3g}% where the runs do not converge. Choose a line "
        "away from there with --along."
    )


def target_under_run_error(target: float) -> str:
    return (
        f"No grid gives a GCI of {100 * target:.3g}% until the runs are longer, since their own "
        "error is larger."
    )


# A quantity that does not converge monotonically


def flat() -> str:
    return (
        "The two finest grids give the same value, so there is no order to measure. Either the "
        "quantity has converged, or the file has too few digits."
    )


def oscillatory(coarse_change: float, fine_change: float, spread: float) -> str:
    return (
        f"The quantity oscillates as the grid is refined ({_changes(coarse_change, fine_change)}), "
        f"so it has no order. The finest three values span {spread:.3g}."
    )


def diverging(coarse_change: float, fine_change: float) -> str:
    return (
        "The quantity does not settle as the grid is refined "
        f"({_changes(coarse_change, fine_change)}), so it has no limit yet."
    )


def changes_within_rounding() -> str:
    return "The changes may be only the file's rounding: print more digits."


def changes_are_round_off() -> str:
    return "Changes so small are round-off, so the quantity has converged."


def add_finer_grids() -> str:
    return "Add finer grids, or look for a singularity."


def _changes(coarse: float, fine: float) -> str:
    # Adding 0 turns −0.0 into 0.0.
    return f"it changes by {coarse:+.3g}, then by {fine + 0:+.3g}"


# A column of errors


def pairwise_slopes(rates: Sequence[float]) -> str:
    return f"From pair to pair the slopes are {slopes(rates, MAX_LISTED_SLOPES)}."


def finest_left_out(count: int, cause: str) -> str:
    if count == 1:
        return f"The finest error is {cause}, and was left out."
    return f"The finest {count} errors are {cause}, and were left out."


def errors_level_off(plateau: float) -> str:
    return (
        f"The errors level off at {plateau:.2g}. Either the code converges to a wrong answer, or "
        "something that was not refined sets that floor: the time step, the grid in space or an "
        "iteration's tolerance. If so, refine that too."
    )


def other_floor(plateau: float) -> str:
    return f"The errors level off at {plateau:.2g}, which may have another cause than the grid."


def one_digit_errors() -> str:
    return "Errors with one digit are too rough to show the order. Print more digits."


def too_coarse(finest_error: float) -> str:
    return (
        f"The finest error, {finest_error:.2g}, may be as large as the solution, and such errors "
        "need not fall at any order."
    )


def may_be_round_off(smallest_error: float) -> str:
    return (
        f"Errors near {smallest_error:.0e} may be round-off. Repeat the finest run in a higher "
        "precision, or with a tighter tolerance for any iteration."
    )


def hidden_by_grid() -> str:
    """Return the phrase for a row whose error in time is smaller than the error in space."""
    return "hidden by the error of the grid in space"


def hidden_by_printing() -> str:
    """Return the phrase for a row whose error is lost in a fixed number of decimals."""
    return "0, or too small for the digits printed"
