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
RATE = _record("u v rho")
HISTORY = _record("x y u v rho dx dy du dv drho")
"""The state at the start of a step, and the weighted sum of its stages' rates."""
GRADIENT = _record("u v ux uy vx vy rhox rhoy lxx lxy lyy")
"""The velocity that neighbours see, gradients, and the symmetric matrix L that corrects them."""
WALL = _record(
    "rest_x rest_y slide_x slide_y arm_x arm_y ax ay skin_u skin_v ghost_u ghost_v squeeze",
    solid=np.int32,
    slip=np.bool_,
    driven=np.bool_,
    corner=np.bool_,
)
"""More on a solid's particle. `rest` and `arm` are from the pivot, before and after turning.

`skin` is its velocity plus that of any sliding, and `ghost` the fluid's velocity mirrored in it.
"""
CONSTANTS = _record(
    "spacing h support density viscosity stiffness diffusion gx gy attraction "
    "period_x period_y per_period_x per_period_y left right bottom top",
    fluid=np.int32,
    solids=np.int32,
    periodic=np.bool_,
    free_surface=np.bool_,
)
GRID = _record("x y per_width per_height radius", columns=np.int64, rows=np.int64)

BLOCK = 128
"""Sums are kept for each block of this many rows, so their order is the same for any threads."""
TALLIES = ("viscous", "diffusion", "wall", "power", "torque", "contact")
"""The columns of the ledger: rates of loss and of work, the torque, and the energy of contact."""
VISCOUS, DIFFUSION, WALL_LOSS, POWER, TORQUE, CONTACT = range(len(TALLIES))

FAST = {"contract", "reassoc", "nsz", "arcp"}
"""Not all of fastmath, which would assume that nothing is NaN."""
