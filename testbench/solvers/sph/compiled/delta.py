"""δ⁺-SPH between particles of fluid, in two passes over their neighbours.

With r = x_a − x_b, the sum M = −Σ V r⊗∇W is the identity only where the neighbours are all there
and evenly spread. Its inverse L renormalises: ∇u = B·L, with B = Σ V (u_b − u_a)⊗∇W, is the least
squares fit of a linear field. A stress σ acts through the adjoint of that gradient,
ρ du/dt = Σ V (σL|a + σL|b)·∇W, so it conserves momentum and does exactly the work σ:∇u (Bonet and
Lok, 1999).

Viscosity is the pairwise form of Morris, Fox and Zhu (1997), with σ = μ(∇u + ∇uᵀ − B) added. That
trades what the pairs dissipate in the fitted field for the true 2μD:D. The density diffuses only
by what the fit misses (Antuono, Colagrossi, Marrone and Molteni, 2010), so still water stays still.
"""

import math

from testbench.solvers.sph.compiled.lanes import Lanes
from testbench.solvers.sph.compiled.layout import (
    BLOCK,
    DIFFUSION,
    LANES,
    SHIFTING,
    VENTING,
    VISCOUS,
    Records,
)
from testbench.solvers.sph.compiled.pairs import (
    KERNEL,
    for_each_kernel,
    gravity,
    inlined,
    kernel,
    pair,
    ramp,
)
from testbench.solvers.sph.compiled.shifting import (
    NO_SLOPE,
    crowding,
    overlap,
    shift_velocity,
    surface_tensor,
)
from testbench.solvers.sph.compiled.simd import (
    gather,
    positive,
    prefetch,
    rows_at,
    rows_from,
    scatter,
    total,
)

SURFACE = (0.6, 0.9)
"""The fullness of the top row under a flat surface, and about that of the row beneath it."""
TRUSTED = 0.5
"""Below this fullness there are too few neighbours for a fit, and L falls back to the identity."""
SURFACE_SHARE = 0.25
"""How much of L's correction the pressure takes at a surface. There the sum lacks only the air,
which has no pressure: with all of it the top row of still water is pushed up by 1.2 times its
weight, and with none by 0.9."""
FLAT_MARGIN = 1.15
"""A surface may lack this many times what a flat one does, before it counts as sparse."""
SPARSE = 0.07
"""A kernel that lacks this much more is vented at the full rate. Disorder alone gives 0.01."""

Matrix = tuple[Lanes, Lanes, Lanes, Lanes]
"""xx, xy, yx and yy."""


@inlined
def _times(m: Matrix, n: Matrix) -> Matrix:
    return (
        m[0] * n[0] + m[1] * n[2], m[0] * n[1] + m[1] * n[3],
        m[2] * n[0] + m[3] * n[2], m[2] * n[1] + m[3] * n[3],
    )  # fmt: skip


@inlined
def _contracted(m: Matrix, n: Matrix) -> Lanes:
    return m[0] * n[0] + m[1] * n[1] + m[2] * n[2] + m[3] * n[3]


@inlined
def _renormaliser(xx: Lanes, xy: Lanes, yy: Lanes) -> tuple[Matrix, Lanes]:
    """L, and the fullness: the harmonic mean of M's eigenvalues, smooth even where they cross."""
    fullness = 2 * (xx * yy - xy * xy) / max(xx + yy, 1e-30)
    pad = 1 - ramp(fullness, 0.0, TRUSTED)
    per = 1 / ((xx + pad) * (yy + pad) - xy * xy)
    return ((yy + pad) * per, -xy * per, -xy * per, (xx + pad) * per), fullness


@inlined
def _venting(a: Records, cover: Lanes, cx: Lanes, cy: Lanes, k: Records) -> Lanes:
    """How fast the density relaxes where there is air between the particles.

    Two surfaces feel each other a kernel apart, and would keep that gap as a void under pressure.
    It shows as a `cover` Σ V·W that is short by more than its slope (cx, cy) explains.
    """
    slope = math.sqrt(cx * cx + cy * cy + (NO_SLOPE / k.h) ** 2)
    sparse = ramp(k.packing - cover - FLAT_MARGIN * k.flat_shortfall * slope, 0.0, SPARSE)
    return k.free_surface * math.sqrt(k.stiffness) / k.support * sparse * (a.rho - k.density)


@inlined
def _look_ahead(records: Records, starts: Records, lines: Records, at: int) -> None:
    """Fetch the next group's lists, and the records that it will be the first to need."""
    for line in range(starts[at + 2], 2 * starts[at + 2] - starts[at], LANES):  # if as long
        prefetch(lines, line)
    if starts[at + 1] > starts[at]:
        prefetch(records, max(rows_at(lines, starts[at + 1] - 1)) + LANES)


@for_each_kernel
def stresses(
    first: int, last: int, particles: Records, constants: Records, starts: Records, lines: Records,
    ghosts: Records, fluxes: Records, slopes: Records, edges: Records, shallow: Records,
    rates: Records, ledger: Records,
) -> None:  # fmt: skip
    """Gradients and stresses, and the part of each rate that needs no neighbour's stress."""
    k = constants[0]
    mu, own_w = k.viscosity, kernel(KERNEL, 0.0, k.support)[0]
    per_usual_w = 1 / kernel(KERNEL, k.spacing**2, k.support)[0]
    for i in range(first, last, LANES):
        rows, at = rows_from(i, last), 2 * (i // LANES)
        _look_ahead(particles, starts, lines, at)
        prefetch(fluxes, i)
        prefetch(slopes, i)
        prefetch(edges, i)
        prefetch(rates, i)
        a = gather(particles, rows)
        xx = xy = yy = ux = uy = vx = vy = rhox = rhoy = rough_u = rough_v = rough_rho = 0.0
        cx = cy = crowd_x = crowd_y = clump_x = clump_y = 0.0
        cover = a.volume * own_w
        # Walls count in the gradients, but their forces are left to `delta_walls`.
        for solid in range(2):
            among_fluid = ux, uy, vx, vy, cx, cy, rough_u, rough_v, rough_rho
            others = ghosts if solid else particles
            for line in range(starts[at + solid], starts[at + solid + 1]):
                b = gather(others, rows_at(lines, line))
                dx, dy, r2, w, f = pair(KERNEL, a, b, k)
                f *= b.volume
                wx, wy, du, dv, drho = f * dx, f * dy, b.u - a.u, b.v - a.v, b.rho - a.rho
                xx, xy, yy = xx - wx * dx, xy - wx * dy, yy - wy * dy
                ux, uy, vx, vy = ux + du * wx, uy + du * wy, vx + dv * wx, vy + dv * wy
                rhox, rhoy, cx, cy = rhox + drho * wx, rhoy + drho * wy, cx + wx, cy + wy
                rough_u, rough_v = rough_u - f * du, rough_v - f * dv
                rough_rho -= f * drho
                cover += w * min(b.volume, 1e30 * r2)  # not the particle itself, which pads lists
                close, deep = crowding(w * per_usual_w), overlap(r2, k) * b.volume
                crowd_x, crowd_y = crowd_x + close * wx, crowd_y + close * wy
                clump_x, clump_y = clump_x + deep * dx, clump_y + deep * dy

        inverse, fullness = _renormaliser(xx, xy, yy)
        lxx, lxy, _, lyy = inverse
        grad = _times((ux, uy, vx, vy), inverse)
        rhox, rhoy = lxx * rhox + lxy * rhoy, lxy * rhox + lyy * rhoy
        shear = grad[1] + grad[2]
        viscous = _times(
            (
                mu * (2 * grad[0] - ux),
                mu * (shear - uy),
                mu * (shear - vx),
                mu * (2 * grad[3] - vy),
            ),
            inverse,
        )
        edge = 1 - ramp(fullness, *SURFACE)
        share = 1 - (1 - SURFACE_SHARE) * edge
        pushing = 1 + share * (lxx - 1), share * lxy, share * lxy, 1 + share * (lyy - 1)
        sxx, sxy = viscous[0] - a.p * pushing[0], viscous[1] - a.p * pushing[1]
        syx, syy = viscous[2] - a.p * pushing[2], viscous[3] - a.p * pushing[3]
        size = a.volume
        flux = size * sxx, size * sxy, size * syx, size * syy, size * rhox, size * rhoy
        scatter(fluxes, rows, (a.x, a.y, *flux))
        scatter(slopes, rows, (*grad, *viscous))

        edge *= 1.0 * k.free_surface
        scatter(edges, rows, (*surface_tensor(size * edge, cx, cy, k), fullness, 0, 0, 0, 0))
        if positive(edge):
            shallow[i // LANES] = True
            for line in range(starts[at], starts[at + 1]):
                for j in rows_at(lines, line):
                    shallow[j // LANES] = True

        vented = _venting(a, cover, cx, cy, k)
        crowd_x, crowd_y = crowd_x + cx, crowd_y + cy
        ux, uy, vx, vy, cx, cy, rough_u, rough_v, rough_rho = among_fluid
        fx, fy = sxx * cx + sxy * cy + 2 * mu * rough_u, syx * cx + syy * cy + 2 * mu * rough_v
        squeezed = -a.rho * _contracted(pushing, (ux, uy, vx, vy)) - vented
        spread = 2 * rough_rho - rhox * cx - rhoy * cy
        scatter(rates, rows, (fx, fy, squeezed, crowd_x, crowd_y, spread, clump_x, clump_y))
        heat = _contracted(viscous, (ux, uy, vx, vy)) - 2 * mu * (a.u * rough_u + a.v * rough_v)
        ledger[i // BLOCK, VISCOUS] += total(size * heat, last - i)
        ledger[i // BLOCK, VENTING] += total(size * a.p / a.rho * vented, last - i)


@for_each_kernel
def forces(
    first: int, last: int, particles: Records, constants: Records, starts: Records, lines: Records,
    fluxes: Records, slopes: Records, edges: Records, shallow: Records, rates: Records,
    ledger: Records,
) -> None:  # fmt: skip
    """Add the neighbours' stresses, and shift."""
    k = constants[0]
    for i in range(first, last, LANES):
        rows, at = rows_from(i, last), 2 * (i // LANES)
        _look_ahead(fluxes, starts, lines, at)
        prefetch(slopes, i)
        prefetch(particles, i + LANES)
        prefetch(rates, i + LANES)
        prefetch(edges, i + LANES)
        a, sums, edge = gather(particles, rows), gather(rates, rows), gather(edges, rows)
        fx, fy, spread, per_volume = sums.u, sums.v, sums.spread, 1 / a.volume
        nxx, nxy, nyy = edge.xx * per_volume, edge.xy * per_volume, edge.yy * per_volume
        near_surface = shallow[i // LANES]
        for line in range(starts[at], starts[at + 1]):
            others = rows_at(lines, line)
            b = gather(fluxes, others)
            dx, dy, r2, _, f = pair(KERNEL, a, b, k)
            wx, wy = f * dx, f * dy
            fx, fy = fx + b.xx * wx + b.xy * wy, fy + b.yx * wx + b.yy * wy
            spread -= b.rhox * wx + b.rhoy * wy
            if near_surface:
                e = gather(edges, others)
                nxx, nxy, nyy = nxx - f * r2 * e.xx, nxy - f * r2 * e.xy, nyy - f * r2 * e.yy

        s, own = gather(slopes, rows), gather(fluxes, rows)
        sx, sy = shift_velocity(a.p, sums, s, (nxx, nxy, nyy), edge.fullness, k)
        # The fields are carried along, so that the flow stays as it was.
        du, dv = s.ux * sx + s.uy * sy, s.vx * sx + s.vy * sy
        drho = (own.rhox * sx + own.rhoy * sy) * per_volume
        (gx, gy), per_rho = gravity(a, k), 1 / a.rho
        spread *= k.diffusion
        ax, ay = fx * per_rho + gx + du, fy * per_rho + gy + dv
        scatter(rates, rows, (ax, ay, sums.rho + spread + drho, sx, sy, 0, 0, 0))
        stored = a.volume * a.p * per_rho  # for each unit of density
        gained = a.mass * (a.u * du + a.v * dv - gx * sx - gy * sy) + stored * drho
        ledger[i // BLOCK, DIFFUSION] -= total(stored * spread, last - i)
        ledger[i // BLOCK, SHIFTING] -= total(gained, last - i)
