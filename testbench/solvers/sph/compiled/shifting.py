"""These functions give the small velocity that keeps `delta`'s particles evenly spread.

It follows Sun, Colagrossi, Marrone and Zhang (2017): δu = −k·support·U·Σ V[1 + 0.2(W/W(dx))⁴]∇W, at
most U/2, and only along a free surface when near one. Two things are added. It fades where the
fluid is neither strained nor in tension, so that still water is left alone. And particles that
overlap are separated in any direction, which a surface or a sheet of spray needs too.
"""

import math

from testbench.solvers.sph.compiled.lanes import Lanes
from testbench.solvers.sph.compiled.layout import Records
from testbench.solvers.sph.compiled.pairs import inlined, ramp

SHIFT_STRENGTH = 2.0
"""This is k. At twice this, the shift would need a shorter step than sound does."""
OVERLAP_DISTANCE = 0.9
"""Particles overlap within this many spacings.

It is short of a lattice's nearest neighbours, so that a flat surface is not pushed out.
"""
SEPARATION_RATE = 6.0
"""Overlaps are undone at this rate in U/h, about as fast as the shift damps its shortest waves."""
SPRAY_COMPLETENESS_RANGE = (0.4, 0.55)
"""The shift fades out over this range of completeness.

Below a flat surface's 0.6, a particle has no surface to slide along.
"""
NEAR_SURFACE_FRACTION = 0.1
"""With this much of its kernel at a surface, a particle moves only along that surface."""
MAX_NORMAL_DETERMINANT = 0.1
"""At this determinant of the mean of n⊗n, normals disagree too much (by ±20°) to be used."""
MIN_NORMAL_GRADIENT = 0.01
"""A gradient of Σ V·W under this, in units of 1/h, comes from disorder and gives no normal."""


@inlined
def crowding(w_ratio: Lanes) -> Lanes:
    """Return the extra weight 0.2(W/W(dx))⁴ of a close neighbour, given W/W(dx)."""
    return 0.2 * w_ratio**4


@inlined
def overlap(r2: Lanes, const: Records) -> Lanes:
    """Return (1 − r²/d²)³ within the distance d at which particles overlap, and 0 beyond it."""
    return max(1 - r2 * (1 / (OVERLAP_DISTANCE * const.spacing) ** 2), 0.0) ** 3


@inlined
def surface_tensor(
    weight: Lanes, cx: Lanes, cy: Lanes, const: Records
) -> tuple[Lanes, Lanes, Lanes]:
    """Return `weight`·n⊗n, for the unit vector n along (cx, cy).

    Unlike the normals themselves, these don't cancel between the two faces of a sheet.
    """
    weight /= cx * cx + cy * cy + (MIN_NORMAL_GRADIENT / const.h) ** 2
    return weight * cx * cx, weight * cx * cy, weight * cy * cy


@inlined
def shift_velocity(
    p: Lanes,
    sums: Records,
    gradient: Records,
    normals: tuple[Lanes, Lanes, Lanes],
    completeness: Lanes,
    const: Records,
) -> tuple[Lanes, Lanes]:
    """Return δu. `normals` is the sum of the `surface_tensor`s within the kernel."""
    xx, xy, yy = normals
    scale = ramp(xx + yy, 0.0, NEAR_SURFACE_FRACTION) / max(xx + yy, 1e-30)
    xx, xy, yy, x, y = scale * xx, scale * xy, scale * yy, sums.x, sums.y
    for _ in range(2):  # on a curved surface, one projection leaves enough to swell the fluid
        x, y = x - xx * x - xy * y, y - xy * x - yy * y
    surface_quality = ramp(completeness, *SPRAY_COMPLETENESS_RANGE) * (
        1 - ramp(xx * yy - xy * xy, 0.0, MAX_NORMAL_DETERMINANT)
    )
    shift_factor = -SHIFT_STRENGTH * const.support * surface_quality
    separation_factor = SEPARATION_RATE / (const.h * const.spacing**2)
    x = shift_factor * x + separation_factor * sums.overlap_x
    y = shift_factor * y + separation_factor * sums.overlap_y
    strain = (gradient.ux - gradient.vy) ** 2 + (gradient.uy + gradient.vx) ** 2
    activation = strain / const.shift_strain**2 + ramp(
        -p, 0.0, const.density * const.shift_speed**2 / 2
    )
    fade = activation**2 / (1 + activation**2)  # steep, so that a gentle wave keeps its lattice
    speed = const.shift_speed * fade / math.sqrt(1 + 4 * fade**2 * (x * x + y * y))
    return speed * x, speed * y
