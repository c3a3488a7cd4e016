"""Divides the boundary of a region into the walls that a user would name."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from testbench.analysis.region import Region, place_keys
from testbench.base.arrays import Bools, Floats, Ints
from testbench.diagnosis.places import (
    MIN_FACE_FRACTION,
    Kind,
    Place,
    Position,
    place_at,
    position_name,
)
from testbench.sentences import regions as region_sentences

PLANE_TOLERANCE = 1e-5
"""Facets are in one plane to this fraction of the box, as six digits leave them."""
MIN_WALL_FRACTION = 0.02
"""A piece with less of the boundary's area is no wall of its own, unless it is a hole's."""
MAX_STEP_CELLS = 1.5
"""Two parallel planes within so many cells of each other are steps of a staircase."""
MIN_STEP_FRACTION = 0.2
"""That is so if the other has this much of the plane's area. Round a circle it has 0.4."""
MAX_FACE_GAP = 2
"""Without cells, a ragged wall within so many cells of a face of the box may be that face."""
MIN_FACE_COVER = 0.8
"""It is, if it runs along this much of the face."""
MIN_STRAIGHTNESS = 0.99
"""A wall is straight if the mean of its unit normals is this long."""
SMOOTHED_FACETS = {1: 1, 2: 7, 3: 40}
"""Normals are averaged over so many facets, by the number of dimensions: about 3 cells each way."""
MAX_CORNER_STRAIGHTNESS = 0.96
"""The mean of such normals is shorter than this round a corner of 60° or more."""
MAX_CORNER_FRACTION = 0.3
"""If more of the facets seem to be at corners, they are too few to tell corners from curves."""
MAX_NAMED_WALLS = 8
"""No more walls than this are named, as a porous plate has hundreds."""
JUNCTION_CELLS = 5
"""Within so many cells of where two walls meet, a smooth fit can't tell them apart."""
MIN_KEPT_BLAME = 0.1
"""If less of the blame than this lies away from junctions, the mesh is too coarse to leave any."""


class _FlatWall(NamedTuple):
    position: Position
    is_face: bool
    """Whether it lies on a face of the box."""

    @property
    def name(self) -> str:
        return region_sentences.flat_wall(position_name(self.position), self.is_face)


def name_walls(region: Region, box: Floats, axes: Sequence[str], blame: Floats) -> Place:
    """Return the walls that bear a fair share of the `blame`, which is given for each facet."""
    in_hole = _find_holes(region, box)
    walls, flats = _label_walls(region, box, axes, in_hole)
    shares = np.bincount(walls + 1, _away_from_junctions(region, walls, blame))[1:]
    if not shares.any():
        return point_place("point", region, axes, region.centres[:, blame.argmax()])

    count = min(MAX_NAMED_WALLS, np.sum(shares >= MIN_FACE_FRACTION * shares.max()))
    blamed = sorted(np.argsort(-shares)[:count].tolist())
    positions = tuple(flats[wall].position for wall in blamed if wall < len(flats))
    if all(wall < len(flats) and flats[wall].is_face for wall in blamed):
        return place_at("face", positions)
    names = [
        flats[wall].name if wall < len(flats) else _name_piece(region, axes, walls == wall, in_hole)
        for wall in blamed
    ]
    return Place("wall", tuple(names), is_curved=blamed[-1] >= len(flats), positions=positions)


def facets_of_walls(region: Region, box: Floats, axes: Sequence[str]) -> dict[str, Bools]:
    """Return which facets each wall has, under the name that `name_walls` gives it."""
    in_hole = _find_holes(region, box)
    walls, flats = _label_walls(region, box, axes, in_hole)
    named = {flat.name: walls == wall for wall, flat in enumerate(flats)}
    for wall in np.unique(walls[walls >= len(flats)]):
        named[_name_piece(region, axes, walls == wall, in_hole)] = walls == wall
    return named


def _find_holes(region: Region, box: Floats) -> Bools:
    """Return the facets that are on the wall of a hole."""
    loops = _connected_pieces(region, np.ones(len(region.areas), bool))
    heights = ((region.centres - box.mean(axis=1, keepdims=True)) * region.normals).sum(axis=0)
    # By the divergence theorem, the wall of a hole encloses a negative volume.
    return (np.bincount(loops, heights * region.areas)[loops] < 0) & (len(box) > 1)


def _label_walls(
    region: Region, box: Floats, axes: Sequence[str], in_hole: Bools
) -> tuple[Ints, list[_FlatWall]]:
    """Return the number of each facet's wall, or -1, and the flat walls, which come first."""
    walls = np.full(len(in_hole), -1)
    flats: list[_FlatWall] = []
    for flat, facets in _flat_walls(region, box, axes, ~in_hole):
        if flat not in flats:
            flats.append(flat)
        walls[facets & (walls < 0)] = flats.index(flat)
    pieces = _connected_pieces(region, (walls < 0) & (in_hole | ~_find_corners(region)))
    is_large = np.bincount(pieces, region.areas)[pieces] >= MIN_WALL_FRACTION * region.areas.sum()
    return np.where((walls < 0) & (in_hole | is_large), len(flats) + pieces, walls), flats


def _find_corners(region: Region) -> Bools:
    """Return the facets at which the wall turns sharply, once any steps in it are smoothed out."""
    count = min(SMOOTHED_FACETS[len(region.centres)], len(region.areas))
    _, near = region.tree.query(region.centres.T, range(1, count + 1))
    smoothed = (region.normals * region.areas)[:, near].sum(axis=2)
    smoothed /= np.linalg.norm(smoothed, axis=0) + np.finfo(float).tiny
    is_corner = np.linalg.norm(smoothed[:, near].mean(axis=2), axis=0) < MAX_CORNER_STRAIGHTNESS
    return is_corner & (is_corner.mean() < MAX_CORNER_FRACTION)


def _away_from_junctions(region: Region, walls: Ints, blame: Floats) -> Floats:
    """Return the blame without that near another wall, from which it may have spread."""
    kept = blame * (walls >= 0)
    blamed = np.flatnonzero(kept)
    nearby = region.tree.query_ball_point(region.centres.T[blamed], JUNCTION_CELLS * region.spacing)
    for facet, near in zip(blamed, nearby, strict=True):
        if ((walls[near] != walls[facet]) & (walls[near] >= 0)).any():
            kept[facet] = 0
    return kept if kept.sum() > MIN_KEPT_BLAME * blame.sum() else blame


def point_place(kind: Kind, region: Region, axes: Sequence[str], point: Floats) -> Place:
    """Return a "corner" or a "point", with no more digits than the mesh can tell."""
    tolerance = region.spacing / (10 if region.from_cells else 1)
    return place_at(kind, [_rounded(axes, point, tolerance)])


def _name_piece(region: Region, axes: Sequence[str], facets: Bools, in_hole: Bools) -> str:
    """Name a wall that does not lie along the axes."""
    is_hole = in_hole[facets].all()
    if not is_hole and facets[~in_hole].mean() > 1 - MAX_CORNER_FRACTION / 3:
        return region_sentences.outer_wall()
    centres, areas = region.centres[:, facets], region.areas[facets]
    middle = np.average(centres, axis=1, weights=areas)
    tolerance = region.spacing / 2
    if is_hole:
        return region_sentences.wall_of_hole(position_name(_rounded(axes, middle, tolerance)))
    distances = np.linalg.norm(centres - middle[:, None], axis=0)
    on_wall = position_name(_rounded(axes, centres[:, distances.argmin()], tolerance))
    mean_normal = np.average(region.normals[:, facets], axis=1, weights=areas)
    is_straight = bool(np.linalg.norm(mean_normal) >= MIN_STRAIGHTNESS)
    return region_sentences.wall_through(on_wall, is_straight)


def _flat_walls(
    region: Region, box: Floats, axes: Sequence[str], candidates: Bools
) -> Iterator[tuple[_FlatWall, Bools]]:
    """Yield each wall that lies along the axes, with its facets."""
    sides = np.diff(box)[:, 0]
    for axis, name in enumerate(axes):
        exactness = PLANE_TOLERANCE * sides[axis]
        tolerance = exactness if region.from_cells else MAX_STEP_CELLS * region.spacing
        for end, direction in enumerate((-1, 1)):
            face, outwards = box[axis, end], direction * region.normals[axis]
            facing = candidates & (outwards > 0)
            if not region.from_cells:
                gaps = np.abs(region.centres[axis] - face)
                near = facing & (gaps <= MAX_FACE_GAP * region.spacing)
                cover = (region.areas * outwards)[near].sum() * sides[axis] / sides.prod()
                if cover >= MIN_FACE_COVER:
                    # Round a corner of the box, a facet belongs to the face that it turns to.
                    turns_to_it = outwards >= np.abs(region.normals).max(axis=0)
                    yield _FlatWall({name: face}, True), near & turns_to_it
            is_level = np.ptp(region.corners[:, axis], axis=0) <= exactness / 10
            for position, facets in _planes(region, axis, facing & is_level, exactness):
                is_face = abs(position - face) <= tolerance
                shown = face if is_face else _shortest(position, tolerance)
                yield _FlatWall({name: shown}, is_face), facets


def _planes(
    region: Region, axis: int, is_level: Bools, exactness: float
) -> Iterator[tuple[float, Bools]]:
    """Yield the position and the facets of each large plane that is not a step of a staircase."""
    steps = np.rint(region.centres[axis] / exactness)
    levels, level_of = np.unique(steps[is_level], return_inverse=True)
    areas = np.bincount(level_of, region.areas[is_level])
    for level, area in zip(levels, areas, strict=True):
        if area < MIN_WALL_FRACTION * region.areas.sum():
            continue
        gaps = np.abs(levels - level) * exactness
        next_steps = (gaps > 0) & (gaps <= MAX_STEP_CELLS * region.spacing)
        facets = is_level & (steps == level)
        is_one_chord = len(region.centres) > 1 and facets.sum() == 1
        if areas[next_steps].sum() < MIN_STEP_FRACTION * area and not is_one_chord:
            yield float(region.centres[axis, facets].mean()), facets


def _connected_pieces(region: Region, included: Bools) -> Ints:
    """Return a label for each facet, which the included facets that are joined to it share."""
    from scipy.sparse import coo_array  # slow to import
    from scipy.sparse.csgraph import connected_components

    count = len(included)
    _, corners = np.unique(place_keys(np.hstack(list(region.corners))), return_inverse=True)
    facets = np.arange(len(corners)) % count
    kept = included[facets]
    size = count + corners.max() + 1
    links = coo_array((np.ones(kept.sum()), (facets[kept], count + corners[kept])), (size, size))
    return connected_components(links, directed=False)[1][:count]


def _rounded(axes: Sequence[str], point: Floats, tolerance: float) -> Position:
    pairs = zip(axes, point.tolist(), strict=True)
    return {axis: _shortest(value, tolerance) for axis, value in pairs}


def _shortest(value: float, tolerance: float) -> float:
    """Return the number with the fewest decimals that is within `tolerance` of a value."""
    candidates = (round(value, decimals) + 0.0 for decimals in range(17))
    return next((number for number in candidates if abs(number - value) <= tolerance), value)
