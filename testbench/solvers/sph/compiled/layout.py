"""This module defines how particles lie in memory.

One array holds the fluid, then the particles of the solids, then any mirror points of those.
"""

from typing import Any

import numpy as np

Records = Any
"""This marks an array of one of the record types below, or one record of it.

In compiled code its fields are attributes, which no static type describes.
"""


def _record(float_fields: str, **other_fields: type) -> np.dtype:
    """Return a record type with the space-separated `float_fields`, and then the others."""
    return np.dtype(
        [*((name, float) for name in float_fields.split()), *other_fields.items()], align=True
    )


PARTICLE = _record("x y u v rho volume p mass")
"""This is all that a neighbour needs to know of a particle, in one cache line.

The fields that `delta`'s first pass reads come first.
"""
RATE = _record("u v rho x y diffusion overlap_x overlap_y")
"""These are du/dt, dv/dt and dρ/dt, and in x and y the velocity of the shift.

The rest are sums that `delta` hands from its first pass to its second.
"""
FLUX = _record("x y xx xy yx yy rhox rhoy")
"""This is a position, and the volume times the renormalised stress and the density's gradient."""
VELOCITY_GRADIENT = _record("ux uy vx vy xx xy yx yy")
"""This is the velocity's gradient, and the viscous part of the renormalised stress."""
FREE_SURFACE = _record("xx xy yy completeness")
"""This is V·n⊗n at a free surface with the normal n, and the kernel's completeness."""
FACE = _record("normal_x normal_y slip compression face_u face_v u v arm_x arm_y depth driven")
"""This is what the fluid needs to know of a wall particle in `delta`, besides its ghost.

`face` is the velocity of the nearest point of the solid's surface, and (u, v) is the particle's
own. `compression` is the particle's rate of compression, over Σ W. The rest are as in `WALL`.
"""
HISTORY = _record("x y u v rho dx dy du dv drho")
"""This is the state at the start of a step, and the weighted sum of its stages' rates."""
GRADIENT = _record("u v ux uy vx vy rhox rhoy lxx lxy lyy")
"""This is the velocity that neighbours see, gradients, and the matrix L that corrects them."""
WALL = _record(
    "rest_x rest_y slide_x slide_y arm_x arm_y ax ay surface_u surface_v ghost_u ghost_v "
    "compression rest_normal_x rest_normal_y normal_x normal_y depth omega submerged_sum",
    solid=np.int32,
    slip=np.bool_,
    driven=np.bool_,
    corner=np.bool_,
)
"""This is what a solid's particle has besides its `PARTICLE` record.

`rest` and `arm` are its offsets from the pivot, before and after turning, and `omega` is the
angular velocity. `surface` is its velocity plus that of any sliding, and `ghost` is the fluid's
velocity mirrored in it. The solid's surface is `depth` away along `normal`, which is `rest_normal`
before turning. `submerged_sum` is Σ V·W over the fluid when the solid is under water.
"""
CONSTANTS = _record(
    "spacing h support density viscosity stiffness diffusion gx gy attraction "
    "period_x period_y per_period_x per_period_y left right bottom top "
    "shift_speed shift_strain packing flat_deficit renormaliser",
    n_fluid=np.int32,
    n_solid=np.int32,
    periodic=np.bool_,
    free_surface=np.bool_,
)
"""These are the numbers that stay fixed in a run, and the counts of its particles."""
GRID = _record("x y per_width per_height radius", columns=np.int64, rows=np.int64)
"""This is the search grid: its corner, its cells per unit length, and the search radius."""
BOX = _record("left right bottom top")
"""This is the least box that holds some points. With none, its left is beyond its right."""
OUTLINE = _record("x y half_width half_height radius outward")
"""This is a solid's surface, as a rectangle grown by `radius`, with its centre from the pivot.

`outward` is 1 if the solid is outside the shape, as a tank's wall is, and otherwise −1.
"""

CACHE_LINE_BYTES = 64
"""Memory reaches the processor in pieces of this size."""
BLOCK_ROWS = 128
"""Sums are kept for each block of this many rows, so that threads don't change their order."""
SUM_NAMES = ("viscous", "diffusion", "wall", "shifting", "venting", "power", "torque", "contact")
"""These name the block sums: rates of loss and of work, the torque, and the energy of contact."""
VISCOUS, DIFFUSION, WALL_LOSS, SHIFTING, VENTING, POWER, TORQUE, CONTACT = range(len(SUM_NAMES))

FASTMATH_FLAGS = {"contract", "reassoc", "nsz", "arcp"}
"""These are not all of fastmath's flags, which would assume that nothing is NaN."""


def aligned_zeros(count: int, dtype: np.dtype) -> Records:
    """Return zeroed records that start on a cache line, so that none lies across two."""
    size = count * dtype.itemsize
    buffer = np.zeros(size + CACHE_LINE_BYTES, np.uint8)
    start = -buffer.ctypes.data % CACHE_LINE_BYTES
    return buffer[start : start + size].view(dtype)
