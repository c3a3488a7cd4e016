"""Sentences about a grid study in which each run gives a field, a time series or a history.

A *difference* is that between two successive runs, at the same points.
"""

from collections.abc import Mapping, Sequence

from testbench.sentences.phrases import counted, listed, slopes

# How the runs were read

_KINDS = {
    "values": "single values",
    "series": "a time series",
    "history": "a solver's history",
}


def runs_read(count: int, kind: str, axes: Sequence[str]) -> str:
    shape = "profile along" if len(axes) == 1 else "field in"
    return f"Each of the {count} runs is read as {_KINDS.get(kind) or f'a {shape} {listed(axes)}'}."


def how_to_read_otherwise(kind: str) -> str:
    if kind == "series":
        return "For final values or means instead, use --kind history."
    return "For a band at each time instead, use --kind series."


def sizes_from_points(dimensions: int) -> str:
    measure = "spacing of the points" if dimensions == 1 else "size of a cell, from the points"
    return f"The grid's size h is the mean {measure}."


def sizes_given(name: str, dimensions: int | None) -> str:
    """Say how h follows from the sizes called `name`, which are counts if they have dimensions."""
    if dimensions is None:
        return f"The grid's size h is the {name} that is given."
    formula = f"1/{name}" if dimensions == 1 else f"{name}^(−1/{dimensions})"
    return f"The grid's size h is {formula}."


def not_refined_along(axes: Sequence[str]) -> str:
    return f"The grids are not refined along {listed(axes)}, so the band leaves out that error."


def refine_along(axes: Sequence[str]) -> str:
    return (
        f"The solution varies along {listed(axes)}, where the grids are not refined, so its error "
        "may be far outside the band. Refine along every axis, or to check only the others give "
        "the runs' files with --size."
    )


def runs_identical() -> str:
    return "The runs are identical, so the band means nothing. Check that the code uses its size."


def not_quantities(names: Sequence[str]) -> str:
    return f"Not read as quantities: {listed([repr(name) for name in names], 12)}."


def cut_along(along: Mapping[str, float]) -> str:
    return f"The runs are cut at {_place(along)}."


def code_run_at(code: str, sizes: Sequence[str]) -> str:
    return f"{code} was run from {sizes[0]} to {sizes[-1]}."


def runs_left_out(sizes: Sequence[str]) -> str:
    return f"The runs with {listed(sizes)} failed, and were left out."


def by_splines(degree: int, averages: bool, shares_points: bool) -> str:
    if averages:
        return "by conservative restriction of its cell averages"
    if shares_points:
        return "without interpolation, since it shares them"
    return f"by splines of degree up to {degree}"


def by_local_fits(degree: int, averages: bool) -> str:
    fitted = ", fitted to its cell averages and averaged over the coarser cells" if averages else ""
    return f"by local least-squares polynomials of degree up to {degree}{fitted}"


def _place(coordinates: Mapping[str, float]) -> str:
    return ", ".join(f"{axis} = {value:.4g}" for axis, value in coordinates.items())


# A field, a profile or a time series


def order_of_differences(orders: Sequence[float], runs: int) -> str:
    """State the order. `orders` are those of each three runs, coarsest first."""
    if len(orders) == 1:
        return f"Order {orders[0]:.3g} from the mean differences between 3 runs."
    return f"The mean differences between {runs} runs give the orders {slopes(orders)}."


def pointwise_band(median: float, largest: float, place: Mapping[str, float]) -> str:
    return (
        f"The finest run's band is ± {median:.2g} at the median point, and at most ± "
        f"{largest:.2g}, near {_place(place)}."
    )


def band_made_with(order: float, safety_factor: float) -> str:
    return f"The band is for order {order:.3g}, with a safety factor of {safety_factor:g}."


def does_not_converge(fraction: float, region: Mapping[str, Sequence[float]]) -> str:
    ranges = [f"{axis} from {low:.4g} to {high:.4g}" for axis, (low, high) in region.items()]
    return (
        f"The runs do not converge at {100 * fraction:.2g}% of the points, within "
        f"{listed(ranges)}, so the band there is only a guess. Look for a singularity or a front."
    )


def runs_part(t: float) -> str:
    return (
        f"The two finest runs part at t = {t:.4g}, as those of a chaotic model do. The order and "
        "the band are for earlier times; later, the band is the whole range of the values. To "
        "compare their means, use --kind history."
    )


def floor_in_band(fraction: float) -> str:
    return (
        f"Interpolation and rounding may make up {fraction:.0%} of the finest difference, and are "
        "included in the band."
    )


def differences_do_not_shrink(coarse: float, fine: float) -> str:
    return (
        f"The runs do not converge: they differ by {coarse:.3g} on average, and then by "
        f"{fine:.3g}. So the band is only a guess."
    )


def differences_alternate() -> str:
    return "The differences change sign from one pair of runs to the next, so they give no order."


def too_coarse() -> str:
    return "The runs differ by much of the solution itself, so they may be too coarse to trust."


def finest_at_floor(count: int) -> str:
    return (
        f"The order leaves out the finest {counted(count, 'difference')}, as too small to measure."
    )


def hidden_by_interpolation(difference: float, floor: float) -> str:
    return (
        f"The runs differ by {difference:.2g} on average, and interpolating between them may err "
        f"by {floor:.2g}, so they show no order. Save more points, or the same points in each run."
    )


def hidden_by_digits(difference: float) -> str:
    return (
        f"The runs differ by {difference:.2g} on average, which may be only their rounding. Save "
        "more digits."
    )


# A history


def value_of_history(axis: str, averaged_from: float | None, error: float) -> str:
    if averaged_from is None:
        return f"The finest run's final value has an iterative error of about {error:.2g}."
    return (
        f"The finest run keeps oscillating, so its value is the mean after the start-up, from "
        f"{axis} = {averaged_from:.6g}, with a sampling error of {error:.2g} (95%)."
    )


def errors_in_band(is_mean: bool, error: float, change: float) -> str:
    kind, advice = ("sampling", "Average") if is_mean else ("iterative", "Iterate")
    return (
        f"The {kind} error, up to {error:.2g} for a pair of runs, is not well below the difference "
        f"between the grids ({change:.2g}), so it is included in the band. {advice} for longer."
    )


def orders_within_errors(orders: tuple[float, float] | None) -> str:
    if orders is None:
        return "Within those errors the runs show no order."
    return f"Within those errors the order is from {orders[0]:.2f} to {orders[1]:.2f}."
