"""These are the loops of δ⁺-SPH between particles of fluid, in two passes over neighbours.

With r = x_a − x_b, the sum M = −Σ V r⊗∇W is the identity only where the neighbours are all there
and evenly spread. The harmonic mean of M's eigenvalues is called the completeness. The inverse
L = M⁻¹ renormalises: ∇u = B·L, with B = Σ V (u_b − u_a)⊗∇W, is the least-squares fit of a linear
field. A stress σ acts through the adjoint of that gradient, ρ du/dt = Σ V (σL|a + σL|b)·∇W, so it
conserves momentum and does exactly the work σ:∇u (Bonet and Lok, 1999).

Viscosity is the pairwise form of Morris, Fox and Zhu (1997), with σ = μ(∇u + ∇uᵀ − B) added. That
trades what the pairs dissipate in the fitted field for the true 2μD:D. The density diffuses only by
what the fit misses (Antuono, Colagrossi, Marrone and Molteni, 2010), so still water stays still.

With sums over the neighbours b, and δu the velocity of the shift, the rates are

    dx/dt = u + δu
    du/dt = [Σ V (σL|a + σL|b)·∇W + 2μ Σ V F (u_a − u_b)]/ρ + g + ∇u·δu
    dρ/dt = −ρ P:B + δhc Σ V [2F (ρ_a − ρ_b) − (∇ρ_a + ∇ρ_b)·∇W] − venting + ∇ρ·δu

Here σL = μ(∇u + ∇uᵀ − B)L − pP, and P is L, relaxed towards the identity at a free surface. The
first pass sums all that needs only the neighbours' states, and the second adds their σL and ∇ρ.
"""

import math

from testbench.solvers.sph.compiled.lanes import LANES, Lanes
from testbench.solvers.sph.compiled.layout import (
    BLOCK_ROWS,
    DIFFUSION,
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
    MIN_NORMAL_GRADIENT,
    crowding,
    overlap,
    shift_velocity,
    surface_tensor,
)
from testbench.solvers.sph.compiled.simd import (
    align_stack,
    gather,
    local_copy,
    positive_mask,
    prefetch,
    rows_at,
    rows_from,
    scatter,
    sum_lanes,
    where,
    zeros,
)

SURFACE_COMPLETENESS_RANGE = (0.6, 0.9)
"""These are the completeness of the top row under a flat surface, and about that of the next."""
MIN_FIT_COMPLETENESS = 0.5
"""Below this there are too few neighbours for a fit, and L falls back to the identity."""
SURFACE_CORRECTION_FRACTION = 0.25
"""The pressure takes this fraction of L's correction at a free surface.

There the sum lacks only the air, which has no pressure. With all of the correction, the top row of
still water is pushed up by 1.2 times its weight, and with none by 0.9.
"""
MAX_SURFACE_DEFICIT_RATIO = 1.15
"""Σ V·W may lack this many times what it does at a flat surface, before venting starts."""
FULL_VENTING_DEFICIT = 0.07
"""If Σ V·W lacks this much more, venting is at its full rate. Disorder alone gives 0.01."""

Matrix = tuple[Lanes, Lanes, Lanes, Lanes]
"""A 2×2 matrix is the tuple of its entries xx, xy, yx and yy."""


@inlined
def _matmul(m: Matrix, n: Matrix) -> Matrix:
    return (
        m[0] * n[0] + m[1] * n[2], m[0] * n[1] + m[1] * n[3],
        m[2] * n[0] + m[3] * n[2], m[2] * n[1] + m[3] * n[3],
    )  # fmt: skip


@inlined
def _double_dot(m: Matrix, n: Matrix) -> Lanes:
    """Return m:n, the sum of the products of corresponding entries."""
    return m[0] * n[0] + m[1] * n[1] + m[2] * n[2] + m[3] * n[3]


@inlined
def _renormaliser(xx: Lanes, xy: Lanes, yy: Lanes) -> tuple[Matrix, Lanes]:
    """Return L, and the completeness 2·det(M)/tr(M).

    That is the harmonic mean of M's eigenvalues, which is smooth even where they cross.
    """
    completeness = 2 * (xx * yy - xy * xy) / max(xx + yy, 1e-30)
    regulariser = 1 - ramp(completeness, 0.0, MIN_FIT_COMPLETENESS)
    per_determinant = 1 / ((xx + regulariser) * (yy + regulariser) - xy * xy)
    return (
        (yy + regulariser) * per_determinant,
        -xy * per_determinant,
        -xy * per_determinant,
        (xx + regulariser) * per_determinant,
    ), completeness


@inlined
def _viscous_stress(grad: Matrix, raw_grad: Matrix, mu: float) -> Matrix:
    """Return μ(∇u + ∇uᵀ − B), given ∇u and B."""
    shear = grad[1] + grad[2]
    return (
        mu * (2 * grad[0] - raw_grad[0]), mu * (shear - raw_grad[1]),
        mu * (shear - raw_grad[2]), mu * (2 * grad[3] - raw_grad[3]),
    )  # fmt: skip


@inlined
def _pressure_matrix(inverse: Matrix, surface_weight: Lanes) -> Matrix:
    """Return P, which is L within the fluid, and has only a part of its correction at a surface."""
    correction = 1 - (1 - SURFACE_CORRECTION_FRACTION) * surface_weight
    return (
        1 + correction * (inverse[0] - 1), correction * inverse[1],
        correction * inverse[2], 1 + correction * (inverse[3] - 1),
    )  # fmt: skip


@inlined
def _venting(a: Records, kernel_sum: Lanes, cx: Lanes, cy: Lanes, const: Records) -> Lanes:
    """Return how fast the density relaxes where there is air between the particles.

    Two surfaces feel each other a kernel apart, and would keep that gap as a void under pressure. A
    void shows as a `kernel_sum` Σ V·W that is short by more than its gradient (cx, cy) explains.
    The full rate is c(ρ − ρ₀)/support.
    """
    gradient_norm = math.sqrt(cx * cx + cy * cy + (MIN_NORMAL_GRADIENT / const.h) ** 2)
    void_fraction = ramp(
        const.packing - kernel_sum - MAX_SURFACE_DEFICIT_RATIO * const.flat_deficit * gradient_norm,
        0.0,
        FULL_VENTING_DEFICIT,
    )
    return (
        const.free_surface
        * math.sqrt(const.stiffness)
        / const.support
        * void_fraction
        * (a.rho - const.density)
    )


@inlined
def _prefetch_next_group(
    records: Records, starts: Records, interleaved: Records, slot: int
) -> None:
    """Prefetch the records that the next group will be the first to need.

    This group's lists start at `starts[slot]`; see `search.interleave`.
    """
    if starts[slot + 1] > starts[slot]:
        prefetch(records, max(rows_at(interleaved, starts[slot + 1] - 1)) + LANES)


@for_each_kernel
def compute_stresses(
    first: int,
    last: int,
    particles: Records,
    constants: Records,
    starts: Records,
    interleaved: Records,
    ghosts: Records,
    fluxes: Records,
    gradients: Records,
    surfaces: Records,
    near_surface: Records,
    rates: Records,
    block_sums: Records,
) -> None:
    """Compute gradients, stresses, and the part of each rate that needs no neighbour's stress."""
    align_stack()
    const = local_copy(constants)
    mu, self_w = const.viscosity, kernel(KERNEL, zeros(), const.support)[0]
    per_spacing_w = 1 / kernel(KERNEL, zeros() + const.spacing**2, const.support)[0]
    for group in range(first // LANES, -(-last // LANES)):
        i, slot = group * LANES, 2 * group
        rows = rows_from(i, last)
        _prefetch_next_group(particles, starts, interleaved, slot)
        prefetch(fluxes, i)
        prefetch(gradients, i)
        prefetch(surfaces, i)
        prefetch(rates, i)
        a = gather(particles, rows)
        # (xx, xy, yy) is M, (ux, uy, vx, vy) is B, and (cx, cy) is Σ V·∇W.
        xx = xy = yy = ux = uy = vx = vy = rhox = rhoy = zeros()
        pairwise_u = pairwise_v = pairwise_rho = zeros()
        cx = cy = crowd_x = crowd_y = overlap_x = overlap_y = zeros()
        kernel_sum = a.volume * self_w
        # Walls count in the gradients, but their forces are left to `delta_walls`.
        for is_solid in range(2):
            fluid_sums = ux, uy, vx, vy, cx, cy, pairwise_u, pairwise_v, pairwise_rho
            others = ghosts if is_solid else particles
            for line in range(starts[slot + is_solid], starts[slot + is_solid + 1]):
                b = gather(others, rows_at(interleaved, line))
                dx, dy, r2, w, f = pair(KERNEL, a, b, const)
                f *= b.volume
                wx, wy, du, dv, drho = f * dx, f * dy, b.u - a.u, b.v - a.v, b.rho - a.rho
                xx, xy, yy = xx - wx * dx, xy - wx * dy, yy - wy * dy
                ux, uy, vx, vy = ux + du * wx, uy + du * wy, vx + dv * wx, vy + dv * wy
                rhox, rhoy, cx, cy = rhox + drho * wx, rhoy + drho * wy, cx + wx, cy + wy
                pairwise_u, pairwise_v = pairwise_u - f * du, pairwise_v - f * dv
                pairwise_rho -= f * drho
                # Short lists are padded with the particle itself, which is counted already.
                kernel_sum += w * where(r2 > 0, b.volume, 0.0)
                repulsion = crowding(w * per_spacing_w)
                overlap_weight = overlap(r2, const) * b.volume
                crowd_x, crowd_y = crowd_x + repulsion * wx, crowd_y + repulsion * wy
                overlap_x = overlap_x + overlap_weight * dx
                overlap_y = overlap_y + overlap_weight * dy

        inverse, completeness = _renormaliser(xx, xy, yy)
        lxx, lxy, _, lyy = inverse
        grad = _matmul((ux, uy, vx, vy), inverse)
        rhox, rhoy = lxx * rhox + lxy * rhoy, lxy * rhox + lyy * rhoy
        viscous = _matmul(_viscous_stress(grad, (ux, uy, vx, vy), mu), inverse)
        surface_weight = 1 - ramp(completeness, *SURFACE_COMPLETENESS_RANGE)
        pressure_matrix = _pressure_matrix(inverse, surface_weight)
        sxx, sxy = viscous[0] - a.p * pressure_matrix[0], viscous[1] - a.p * pressure_matrix[1]
        syx, syy = viscous[2] - a.p * pressure_matrix[2], viscous[3] - a.p * pressure_matrix[3]
        volume = a.volume
        flux = volume * sxx, volume * sxy, volume * syx, volume * syy, volume * rhox, volume * rhoy
        scatter(fluxes, rows, (a.x, a.y, *flux))
        scatter(gradients, rows, (*grad, *viscous))

        surface_weight = where(const.free_surface, surface_weight, 0.0)
        scatter(
            surfaces,
            rows,
            (*surface_tensor(volume * surface_weight, cx, cy, const), completeness),
        )
        if positive_mask(surface_weight):
            near_surface[group] = True
            for line in range(starts[slot], starts[slot + 1]):
                for j in rows_at(interleaved, line):
                    near_surface[j // LANES] = True

        vented = _venting(a, kernel_sum, cx, cy, const)
        crowd_x, crowd_y = crowd_x + cx, crowd_y + cy
        ux, uy, vx, vy, cx, cy, pairwise_u, pairwise_v, pairwise_rho = fluid_sums
        fx = sxx * cx + sxy * cy + 2 * mu * pairwise_u
        fy = syx * cx + syy * cy + 2 * mu * pairwise_v
        continuity = -a.rho * _double_dot(pressure_matrix, (ux, uy, vx, vy)) - vented
        diffusion = 2 * pairwise_rho - rhox * cx - rhoy * cy
        scatter(
            rates, rows, (fx, fy, continuity, crowd_x, crowd_y, diffusion, overlap_x, overlap_y)
        )
        dissipation = _double_dot(viscous, (ux, uy, vx, vy)) - 2 * mu * (
            a.u * pairwise_u + a.v * pairwise_v
        )
        block_sums[i // BLOCK_ROWS, VISCOUS] += sum_lanes(volume * dissipation, last - i)
        block_sums[i // BLOCK_ROWS, VENTING] += sum_lanes(volume * a.p / a.rho * vented, last - i)


@for_each_kernel
def compute_forces(
    first: int,
    last: int,
    particles: Records,
    constants: Records,
    starts: Records,
    interleaved: Records,
    fluxes: Records,
    gradients: Records,
    surfaces: Records,
    near_surface: Records,
    rates: Records,
    block_sums: Records,
) -> None:
    """Complete the rates with the neighbours' stresses, density diffusion and shifting."""
    align_stack()
    const = local_copy(constants)
    for group in range(first // LANES, -(-last // LANES)):
        i, slot = group * LANES, 2 * group
        rows = rows_from(i, last)
        _prefetch_next_group(fluxes, starts, interleaved, slot)
        prefetch(gradients, i)
        prefetch(particles, i + LANES)
        prefetch(rates, i + LANES)
        prefetch(surfaces, i + LANES)
        a, sums, surface = gather(particles, rows), gather(rates, rows), gather(surfaces, rows)
        fx, fy, diffusion, per_volume = sums.u, sums.v, sums.diffusion, 1 / a.volume
        nxx, nxy, nyy = surface.xx * per_volume, surface.xy * per_volume, surface.yy * per_volume
        has_surface = near_surface[group]
        for line in range(starts[slot], starts[slot + 1]):
            others = rows_at(interleaved, line)
            b = gather(fluxes, others)
            dx, dy, r2, _, f = pair(KERNEL, a, b, const)
            wx, wy = f * dx, f * dy
            fx, fy = fx + b.xx * wx + b.xy * wy, fy + b.yx * wx + b.yy * wy
            diffusion -= b.rhox * wx + b.rhoy * wy
            if has_surface:
                surface_b = gather(surfaces, others)
                nxx = nxx - f * r2 * surface_b.xx
                nxy = nxy - f * r2 * surface_b.xy
                nyy = nyy - f * r2 * surface_b.yy

        gradient, own_flux = gather(gradients, rows), gather(fluxes, rows)
        sx, sy = shift_velocity(a.p, sums, gradient, (nxx, nxy, nyy), surface.completeness, const)
        # The fields are carried along, so that the flow stays as it was.
        du, dv = gradient.ux * sx + gradient.uy * sy, gradient.vx * sx + gradient.vy * sy
        drho = (own_flux.rhox * sx + own_flux.rhoy * sy) * per_volume
        (gx, gy), per_rho = gravity(a, const), 1 / a.rho
        diffusion *= const.diffusion
        ax, ay = fx * per_rho + gx + du, fy * per_rho + gy + dv
        scatter(rates, rows, (ax, ay, sums.rho + diffusion + drho, sx, sy, 0, 0, 0))
        de_drho = a.volume * a.p * per_rho  # dE/dρ of the elastic energy
        energy_gain = a.mass * (a.u * du + a.v * dv - gx * sx - gy * sy) + de_drho * drho
        block_sums[i // BLOCK_ROWS, DIFFUSION] -= sum_lanes(de_drho * diffusion, last - i)
        block_sums[i // BLOCK_ROWS, SHIFTING] -= sum_lanes(energy_gain, last - i)
