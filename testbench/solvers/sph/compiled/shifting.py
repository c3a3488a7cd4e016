"""The small velocity that keeps `delta`'s particles evenly spread.

After Sun, Colagrossi, Marrone and Zhang (2017): δu = −k·support·U·Σ V[1 + 0.2(W/W(dx))⁴]∇W, at most
U/2, and only along a free surface when near one. Two things are added. It fades where the fluid is
neither strained nor in tension, so that still water is left alone. And particles that overlap are
parted in any direction, which a surface or a sheet of spray needs too.
"""

import math

from testbench.solvers.sph.compiled.lanes import Lanes
from testbench.solvers.sph.compiled.layout import Records
from testbench.solvers.sph.compiled.pairs import inlined, ramp

STRENGTH = 2.0
"""k. At twice this, it would need a shorter step than sound does."""
OVERLAP = 0.9
"""In spacings. Short of a lattice's nearest neighbours, so a flat surface is not pushed out."""
PARTING = 6.0
"""In U/h: how fast overlaps are undone. About as fast as the shift evens out its shortest waves."""
SPRAY = (0.4, 0.55)
"""Of fullness. Below a flat surface's 0.6, a particle has no surface to slide along."""
NEAR = 0.1
"""With this much of its kernel at a surface, a particle moves only along it."""
RAGGED = 0.1
"""The determinant of the mean of n⊗n, at which normals disagree too much (by ±20°) to be used."""
NO_SLOPE = 0.01
"""Over h. A slope of Σ V·W this small is disorder, and points nowhere."""


@inlined
def crowding(closeness: Lanes) -> Lanes:
    """The extra weight of a neighbour at which W is `closeness` times W(dx)."""
    return 0.2 * closeness**4


@inlined
def overlap(r2: Lanes, k: Records) -> Lanes:
    return max(1 - r2 * (1 / (OVERLAP * k.spacing) ** 2), 0.0) ** 3


@inlined
def surface_tensor(weight: Lanes, cx: Lanes, cy: Lanes, k: Records) -> tuple[Lanes, Lanes, Lanes]:
    """`weight`·n⊗n, for n along (cx, cy). Unlike normals, those of a sheet's faces don't cancel."""
    weight /= cx * cx + cy * cy + (NO_SLOPE / k.h) ** 2
    return weight * cx * cx, weight * cx * cy, weight * cy * cy


@inlined
def shift_velocity(
    p: Lanes, sums: Records, slope: Records, normals: tuple[Lanes, Lanes, Lanes], fullness: Lanes,
    k: Records,
) -> tuple[Lanes, Lanes]:  # fmt: skip
    """`normals` is the sum of the `surface_tensor`s within the kernel."""
    xx, xy, yy = normals
    scale = ramp(xx + yy, 0.0, NEAR) / max(xx + yy, 1e-30)
    xx, xy, yy, x, y = scale * xx, scale * xy, scale * yy, sums.x, sums.y
    for _ in range(2):  # on a curved surface, once leaves enough to swell the fluid
        x, y = x - xx * x - xy * y, y - xy * x - yy * y
    trust = ramp(fullness, *SPRAY) * (1 - ramp(xx * yy - xy * xy, 0.0, RAGGED))
    evening, parting = -STRENGTH * k.support * trust, PARTING / (k.h * k.spacing**2)
    x, y = evening * x + parting * sums.clump_x, evening * y + parting * sums.clump_y
    strain = (slope.ux - slope.vy) ** 2 + (slope.uy + slope.vx) ** 2
    need = strain / k.shift_strain**2 + ramp(-p, 0.0, k.density * k.shift_speed**2 / 2)
    fade = need**2 / (1 + need**2)  # steep, so that a gentle wave keeps its lattice
    speed = k.shift_speed * fade / math.sqrt(1 + 4 * fade**2 * (x * x + y * y))
    return speed * x, speed * y
