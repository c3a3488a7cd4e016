"""The paragraph of method for a grid study, in the voice of a paper."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

from testbench.sentences.phrases import listed


def grids(h: Sequence[float], cells: Sequence[int], counted: str = "cells") -> str:
    if cells:
        sizes = f"of {listed([f'{count:,}' for count in cells])} {counted}"
    else:
        sizes = f"with h = {listed([f'{size:.4g}' for size in h])}"
    ratios = list(dict.fromkeys(f"{coarse / fine:.3g}" for fine, coarse in pairwise(h)))
    refinement = "a refinement ratio" if len(ratios) == 1 else "refinement ratios"
    return (
        "The discretisation error was estimated by the grid convergence index (GCI), after Celik "
        f"et al. (J. Fluids Eng. 130, 078001, 2008), from {len(h)} grids {sizes}, and "
        f"{refinement} of {listed(ratios)}."
    )


def cut(along: Mapping[str, float]) -> str:
    place = ", ".join(f"{axis} = {value:g}" for axis, value in along.items())
    return f"The solutions were compared at {place}."


def pointwise(interpolation: str, count: int, is_scattered: bool) -> str:
    transfer = f"Each solution was brought to the points of the next coarser grid {interpolation}."
    nearby = "root mean square around it" if is_scattered else "largest value at it or beside it"
    if count == 2:
        return f"{transfer} The band at a point is from the difference's {nearby}."
    return (
        f"{transfer} One order was found from the mean absolute differences between the solutions. "
        "The error was estimated from each of the two finest differences, and the larger estimate "
        f"was kept. The band at a point is from that estimate's {nearby}, and includes the "
        "estimated error of any interpolation."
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


def band(
    name: str, median: float, largest: float, order: float | None, safety_factor: float | None
) -> str:
    return (
        f"The uncertainty of {name} is ± {median:.2g} at the median point and ± {largest:.2g} at "
        f"the worst, {_basis(order, safety_factor)}."
    )


def unrefined(axes: Sequence[str]) -> str:
    return f"That leaves out the error along {listed(axes)}, where the grids were not refined."


def value(
    name: str,
    finest: float,
    band: float,
    gci: float | None,
    order: float | None,
    safety_factor: float | None,
) -> str:
    """State a value to its band's second digit. One that may be 0 has no relative error."""
    index = f" (a GCI of {100 * gci:.3g}%)" if gci and gci < 1 else ""
    if band:
        finest = round(finest, 1 - math.floor(math.log10(band))) + 0.0
    return (
        f"On the finest grid {name} is {finest:.15g} ± {band:.2g}{index}, "
        f"{_basis(order, safety_factor)}."
    )


def unconverged(fraction: float) -> str:
    return (
        f"At {100 * fraction:.2g}% of the points the runs do not converge, and the band may fail."
    )


def parting(t: float) -> str:
    return f"That holds until t = {t:.4g}, when the two finest runs part."


def scope() -> str:
    return "The estimate compares the runs with each other, and does not cover errors in the model."
