"""Sentences about a mesh: the region that it covers, its walls, and the norms that it allows."""

from collections.abc import Mapping

from testbench.sentences.phrases import listed

_VOLUME_NOUNS = {1: "a length", 2: "an area", 3: "a volume"}
_DEGREE_NAMES = {1: "Linear", 2: "Quadratic"}

# The region


def extent(volume: float, dimensions: int) -> str:
    """Return a phrase such as "an area of 3.14"."""
    return f"{_VOLUME_NOUNS[dimensions]} of {volume:.4g}"


def covered(volume: float, fraction: float, dimensions: int, from_cells: bool) -> str:
    """Say how much of the box the finest mesh covers."""
    what = "cells" if from_cells else "points"
    return f"The {what} cover {extent(volume, dimensions)}, which is {fraction:.1%} of the box."


def same_region() -> str:
    return "Every grid covers the same region, to within its spacing."


# Walls


def flat_wall(equation: str, is_face: bool) -> str:
    """Name a wall that lies along the axes, and may be a face of the box."""
    return f"face {equation}" if is_face else f"wall {equation}"


def outer_wall() -> str:
    return "outer wall"


def wall_of_hole(centre: str) -> str:
    return f"inner wall of the hole at ({centre})"


def wall_through(point: str, is_straight: bool) -> str:
    return f"wall through ({point})" if is_straight else f"curved wall through ({point})"


def several_walls(names: tuple[str, ...]) -> str:
    """Join the names of walls, for a sentence that puts "the" before the first."""
    return listed([names[0], *(f"the {name}" for name in names[1:])], at_most=len(names))


def wall_may_be_polygon() -> str:
    return (
        "Quadratic cells need curved sides on a curved wall: with straight ones, and the wall's "
        "own values on them, the order is 2."
    )


# Norms


def nodes_of_cells(count: int, cells: Mapping[str, int]) -> str:
    """Describe the points of a field that has so many cells of each kind."""
    kinds = listed([f"{number:,} {kind}" for kind, number in cells.items()])
    return f"the {count:,} nodes of {kinds} cells"


def integrated_norms() -> str:
    return "The norms are integrals over the cells, by quadrature."


def nodal_norms() -> str:
    return (
        "The norms are nodal: they weight the error at each point by its volume, and leave out the "
        "error between the points."
    )


def order_is_nodal() -> str:
    return "That is the order of the error at the grid's points, and not between them."


def seminorm_scale(name: str, slope: float, from_cells: bool) -> str:
    """Say where the gradient comes from, and by what its error is divided."""
    origin = "within the cells" if from_cells else "as it is given at the points"
    return (
        f"H1 is the error in the gradient of {name}, {origin}, as a fraction of {slope:.3g}, the "
        "size of the exact gradient."
    )


def claimed_for_seminorm() -> str:
    return "H1 is held to one less than the order that is claimed for the values."


def unused_points(count: int) -> str:
    return f"Points that no cell has were left out: {count:,} in all."


def cells_not_integrated(kind: str) -> str:
    return f"The error can't be integrated over cells of {kind}, so only the points were used."


def cells_limit_order(degree: int, highest: int, norm: str, nodal_rate: float | None) -> str:
    """Say that a claim is beyond the cells. `nodal_rate` is the last slope at the nodes alone."""
    sentence = f"{_DEGREE_NAMES[degree]} cells allow no order above {highest} in {norm}."
    if nodal_rate is None:
        return sentence
    return f"{sentence} At the nodes alone, the last slope is {nodal_rate:.2f}."


def cells_shrink_slowly(power: float, rate: float) -> str:
    """Say that the cells' diameters fall only as h to a `power`, which explains the last `rate`."""
    return (
        f"The cells' diameters fall only as h^{power:.2f}, which is enough to explain the slope of "
        f"{rate:.2f}. Refine the whole mesh, in a way that keeps the cells' shapes."
    )


def cells_may_be_for_drawing() -> str:
    return (
        "If the file's cells are not the code's own elements, save it with those, or save the "
        "points as a table."
    )
