"""How particles lie in memory.

One array holds the fluid, then the particles of the solids, then any mirror points of those.
"""

from typing import Any

import numpy as np

Records = Any
"""An array of one of the record types below."""


def _record(names: str, **others: type) -> np.dtype:
    return np.dtype([*((name, float) for name in names.split()), *others.items()], align=True)


PARTICLE = _record("x y u v rho p volume mass")
"""All that a neighbour needs to know, in one cache line."""
LANES = PARTICLE.itemsize // 8
"""`delta` works on this many particles at once, and on records of this many numbers."""
RATE = _record("u v rho x y spread clump_x clump_y")
"""x and y are the shift's velocity. The rest are sums that `delta` hands from pass to pass."""
FLUX = _record("x y xx xy yx yy rhox rhoy")
"""A place, and the volume there times the renormalised stress and times the density's gradient."""
SLOPE = _record("ux uy vx vy xx xy yx yy")
"""The velocity's gradient, and the viscous part of the renormalised stress."""
EDGE = _record("xx xy yy fullness spare1 spare2 spare3 spare4")
"""n⊗n times the volume at a free surface with the normal n, and how whole the kernel is."""
HISTORY = _record("x y u v rho dx dy du dv drho")
"""The state at the start of a step, and the weighted sum of its stages' rates."""
GRADIENT = _record("u v ux uy vx vy rhox rhoy lxx lxy lyy")
"""The velocity that neighbours see, gradients, and the symmetric matrix L that corrects them."""
WALL = _record(
    "rest_x rest_y slide_x slide_y arm_x arm_y ax ay skin_u skin_v ghost_u ghost_v squeeze "
    "facing_x facing_y normal_x normal_y depth spin exposure",
    solid=np.int32,
    slip=np.bool_,
    driven=np.bool_,
    corner=np.bool_,
)
"""More on a solid's particle. `rest` and `arm` are from the pivot, before and after turning.

`skin` is its velocity plus that of any sliding, and `ghost` the fluid's velocity mirrored in it.
The surface is `depth` away along `normal`, which is `facing` before turning. `exposure` is the
kernel's sum over the fluid when the solid is under water.
"""
CONSTANTS = _record(
    "spacing h support density viscosity stiffness diffusion gx gy attraction "
    "period_x period_y per_period_x per_period_y left right bottom top "
    "shift_speed shift_strain packing flat_shortfall renormaliser",
    fluid=np.int32,
    solids=np.int32,
    periodic=np.bool_,
    free_surface=np.bool_,
)
GRID = _record("x y per_width per_height radius", columns=np.int64, rows=np.int64)

BLOCK = 128
"""Sums are kept for each block of this many rows, so their order is the same for any threads."""
TALLIES = ("viscous", "diffusion", "wall", "shifting", "venting", "power", "torque", "contact")
"""The columns of the ledger: rates of loss and of work, the torque, and the energy of contact."""
VISCOUS, DIFFUSION, WALL_LOSS, SHIFTING, VENTING, POWER, TORQUE, CONTACT = range(len(TALLIES))

FAST = {"contract", "reassoc", "nsz", "arcp"}
"""Not all of fastmath, which would assume that nothing is NaN."""


def aligned(count: int, kind: np.dtype) -> Records:
    """Zeroed records that start on a cache line, so that none lies across two."""
    room = np.zeros(count * kind.itemsize + PARTICLE.itemsize, np.uint8)
    return room[-room.ctypes.data % PARTICLE.itemsize :][: count * kind.itemsize].view(kind)
