"""The paragraph of method for a grid study, in the voice of a paper."""

from collections.abc import Sequence
from itertools import pairwise

from testbench.sentences.phrases import listed


def grids(h: Sequence[float], cells: Sequence[int]) -> str:
    if cells:
        sizes = f"of {listed([f'{count:,}' for count in cells])} cells"
    else:
        sizes = f"with h = {listed([f'{size:.4g}' for size in h])}"
    ratios = list(dict.fromkeys(f"{coarse / fine:.3g}" for fine, coarse in pairwise(h)))
    refinement = "a refinement ratio" if len(ratios) == 1 else "refinement ratios"
    return (
        "The discretisation error was estimated by the grid convergence index (GCI), after Celik "
        f"et al. (J. Fluids Eng. 130, 078001, 2008), from {len(h)} grids {sizes}, and "
        f"{refinement} of {listed(ratios)}."
    )


def pointwise(interpolation: str, count: int) -> str:
    transfer = f"Each solution was brought to the points of the next coarser grid {interpolation}."
    if count == 2:
        return f"{transfer} The band at a point is from the largest difference at it or beside it."
    return (
        f"{transfer} One order was found from the mean absolute differences between the solutions. "
        "The band at a point is from the largest error that either of the two finest differences "
        "implies at it or beside it, and includes the estimated error of any interpolation."
    )


def final_values() -> str:
    return (
        "The iterative error of each final value was estimated from the decay of its last changes, "
        "and is included in the band."
    )


def means() -> str:
    return (
        "Quantities that keep oscillating were averaged after the start-up with a Hann window. "
        "Their 95% sampling error, from overlapping batch means, is included in the band."
    )


def least_squares() -> str:
    return "More than three grids were fitted by least squares, after Eça and Hoekstra (2014)."


def order(name: str, observed: float | None, claimed: float | None, outcome: str) -> str:
    if observed is None:
        return f"No order of convergence could be observed for {name}."
    sentence = f"The observed order for {name} is {observed:.2f}"
    if claimed is None:
        return f"{sentence}."
    relation = {"pass": "bears out", "fail": "falls short of"}.get(outcome, "does not confirm")
    return f"{sentence}, which {relation} the formal order of {claimed:g}."


def _basis(order: float | None, safety_factor: float | None) -> str:
    if order is None or safety_factor is None:
        return "from the scatter of the changes"
    return f"for order {order:.3g} and a safety factor of {safety_factor:g}"


def largest_band(band: float, order: float | None, safety_factor: float | None) -> str:
    return f"Its uncertainty is at most ± {band:.2g}, {_basis(order, safety_factor)}."


def value(
    finest: float, band: float, gci: float | None, order: float | None, safety_factor: float | None
) -> str:
    index = f" (a GCI of {100 * gci:.3g}%)" if gci else ""
    return f"Its finest value is {finest:.6g} ± {band:.2g}{index}, {_basis(order, safety_factor)}."


def unconverged(fraction: float) -> str:
    return (
        f"At {100 * fraction:.2g}% of the points it does not converge, and the band may not hold."
    )


def parting(t: float) -> str:
    return f"That holds until t = {t:.4g}, when the two finest runs part."


def scope() -> str:
    return "The estimate compares the runs with each other, and does not cover errors in the model."
