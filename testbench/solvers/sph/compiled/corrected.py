"""These are the loops of `corrected`, a second-order scheme with mirrored walls.

It follows Negi and Ramachandran (arXiv 2107.11859). Gradients are exact for linear fields, and a
Laplacian is the gradient taken twice. That can't see a field that alternates from one particle to
the next, which a wall excites, so a second-order term is added to damp it. A wall particle takes
the reflection of a linear fit at its mirror point.
"""

import math

from testbench.base.jit import compiled
from testbench.solvers.sph.compiled.layout import (
    BLOCK_ROWS,
    DIFFUSION,
    POWER,
    TORQUE,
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
)

SHIFT_FRACTION = 0.5
"""This is the scale of one shift, in smoothing lengths."""


@inlined
def _inverse(xx: float, xy: float, yy: float) -> tuple[float, float, float]:
    """Return the inverse of a symmetric 2×2 matrix, or zero if it is nearly singular.

    That happens when the neighbours that it is summed over lie nearly on one line.
    """
    determinant = xx * yy - xy * xy
    if determinant > 1e-3 * (xx + yy) ** 2:
        return yy / determinant, -xy / determinant, xx / determinant
    return 0.0, 0.0, 0.0


@for_each_kernel
def compute_volumes(
    first: int,
    last: int,
    particles: Records,
    constants: Records,
    neighbours: Records,
    counts: Records,
    gradients: Records,
) -> None:
    """Set V = 1/Σ W for the fluid, and copy its velocity to where the gradients read it."""
    const = constants[0]
    self_w, _ = kernel(KERNEL, 0.0, const.support)
    for i in range(first, last):
        sum_w = self_w
        for n in range(counts[i, 1]):
            sum_w += pair(KERNEL, particles[i], particles[neighbours[i, n]], const)[3]
        particles[i].volume = 1 / sum_w
        gradients[i].u, gradients[i].v = particles[i].u, particles[i].v


@for_each_kernel
def compute_wall_states(
    first: int,
    last: int,
    particles: Records,
    constants: Records,
    neighbours: Records,
    counts: Records,
    walls: Records,
    gradients: Records,
) -> None:
    """Give each wall particle a velocity and a density, from a linear fit at its mirror point."""
    const = constants[0]
    for row in range(first, last):
        i = const.n_fluid + const.n_solid + row
        ghost, mirror = particles[const.n_fluid + row], particles[i]
        wall, image = walls[row], walls[const.n_solid + row]
        sum_w = x = y = xx = xy = yy = 0.0
        for n in range(counts[i, 0]):
            dx, dy, _, w, _ = pair(KERNEL, mirror, particles[neighbours[i, n]], const)
            sum_w, x, y = sum_w + w, x + w * dx, y + w * dy
            xx, xy, yy = xx + w * dx * dx, xy + w * dx * dy, yy + w * dy * dy
        # The fit is a weighted mean: the kernel's weights, tilted to put their centre on the point.
        x, y = x / sum_w, y / sum_w
        lxx, lxy, lyy = _inverse(xx - sum_w * x * x, xy - sum_w * x * y, yy - sum_w * y * y)
        tilt_x, tilt_y = lxx * x + lxy * y, lxy * x + lyy * y
        u = v = rho = 0.0
        for n in range(counts[i, 0] if sum_w > 0 else 0):
            b = particles[neighbours[i, n]]
            dx, dy, _, w, _ = pair(KERNEL, mirror, b, const)
            w *= 1 / sum_w - tilt_x * (dx - x) - tilt_y * (dy - y)
            u = u + w * (b.u - image.surface_u)
            v = v + w * (b.v - image.surface_v)
            rho = rho + w * b.rho
        rho = rho if sum_w > 0 else const.density

        nx, ny = wall.arm_x - image.arm_x, wall.arm_y - image.arm_y
        # (u, v) is relative to the solid. To slip, only its normal part is reversed.
        normal = 2 * (u * nx + v * ny) / (nx * nx + ny * ny)
        slip_u, slip_v = (-u, -v) if wall.corner else (u - normal * nx, v - normal * ny)
        wall.ghost_u, wall.ghost_v = wall.surface_u + slip_u, wall.surface_v + slip_v
        gradients[const.n_fluid + row].u = wall.ghost_u if wall.slip else wall.surface_u - u
        gradients[const.n_fluid + row].v = wall.ghost_v if wall.slip else wall.surface_v - v
        gx, gy = gravity(ghost, const)
        hydrostatic = (gx - (wall.ax + image.ax) / 2) * nx + (gy - (wall.ay + image.ay) / 2) * ny
        ghost.rho = rho * (1 + hydrostatic / const.stiffness)
        ghost.p = const.stiffness * (ghost.rho - const.density)


@for_each_kernel
def compute_gradients(
    first: int,
    last: int,
    particles: Records,
    constants: Records,
    neighbours: Records,
    counts: Records,
    gradients: Records,
) -> None:
    """Set the corrected gradients ∇f = L·Σ V(f_b − f_a)∇W of u, v and ρ.

    L is the inverse of −Σ V(x_a − x_b)⊗∇W, which makes them exact for a linear field.
    """
    const = constants[0]
    for i in range(first, last):
        a, grad_a = particles[i], gradients[i]
        xx = xy = yy = ux = uy = vx = vy = rhox = rhoy = 0.0
        for n in range(counts[i, 1]):
            b, grad_b = particles[neighbours[i, n]], gradients[neighbours[i, n]]
            dx, dy, _, _, f = pair(KERNEL, a, b, const)
            wx, wy = b.volume * f * dx, b.volume * f * dy
            du, dv, drho = grad_b.u - grad_a.u, grad_b.v - grad_a.v, b.rho - a.rho
            xx, xy, yy = xx - wx * dx, xy - wx * dy, yy - wy * dy
            ux, uy, vx, vy = ux + du * wx, uy + du * wy, vx + dv * wx, vy + dv * wy
            rhox, rhoy = rhox + drho * wx, rhoy + drho * wy
        lxx, lxy, lyy = _inverse(xx, xy, yy)
        grad_a.lxx, grad_a.lxy, grad_a.lyy = lxx, lxy, lyy
        grad_a.ux, grad_a.uy = lxx * ux + lxy * uy, lxy * ux + lyy * uy
        grad_a.vx, grad_a.vy = lxx * vx + lxy * vy, lxy * vx + lyy * vy
        grad_a.rhox, grad_a.rhoy = lxx * rhox + lxy * rhoy, lxy * rhox + lyy * rhoy


@inlined
def _pair_terms(
    kind: int, a: Records, b: Records, grad_a: Records, grad_b: Records, const: Records
) -> tuple[float, ...]:
    """Return V_b·L·∇W, and the residuals of u, v and ρ.

    The residual of a field f is V_b·F·[2(f_a − f_b) − (∇f_a + ∇f_b)·(x_a − x_b)]. The bracket is
    what the two gradients miss of the difference, and is of third order if f is smooth.
    """
    dx, dy, _, _, f = pair(kind, a, b, const)
    f *= b.volume
    return (
        f * (grad_a.lxx * dx + grad_a.lxy * dy),
        f * (grad_a.lxy * dx + grad_a.lyy * dy),
        f
        * (2 * (grad_a.u - grad_b.u) - (grad_a.ux + grad_b.ux) * dx - (grad_a.uy + grad_b.uy) * dy),
        f
        * (2 * (grad_a.v - grad_b.v) - (grad_a.vx + grad_b.vx) * dx - (grad_a.vy + grad_b.vy) * dy),
        f
        * (
            2 * (a.rho - b.rho)
            - (grad_a.rhox + grad_b.rhox) * dx
            - (grad_a.rhoy + grad_b.rhoy) * dy
        ),
    )


@for_each_kernel
def compute_forces(
    first: int,
    last: int,
    particles: Records,
    constants: Records,
    neighbours: Records,
    counts: Records,
    walls: Records,
    gradients: Records,
    rates: Records,
    block_sums: Records,
) -> None:
    """Set du/dt = g + (μ∇²u − c²∇ρ)/ρ and dρ/dt = δhc·∇²ρ − ρ∇·u, and add to the budget."""
    const = constants[0]
    for i in range(first, last):
        a, grad_a, block, mu = particles[i], gradients[i], i // BLOCK_ROWS, const.viscosity
        laplacian_u = laplacian_v = laplacian_rho = 0.0
        dissipation = 2 * grad_a.ux**2 + 2 * grad_a.vy**2 + (grad_a.uy + grad_a.vx) ** 2
        for n in range(counts[i, 1]):
            grad_b = gradients[neighbours[i, n]]
            wx, wy, residual_u, residual_v, residual_rho = _pair_terms(
                KERNEL, a, particles[neighbours[i, n]], grad_a, grad_b, const
            )
            laplacian_u += (grad_b.ux - grad_a.ux) * wx + (grad_b.uy - grad_a.uy) * wy + residual_u
            laplacian_v += (grad_b.vx - grad_a.vx) * wx + (grad_b.vy - grad_a.vy) * wy + residual_v
            laplacian_rho += (
                (grad_b.rhox - grad_a.rhox) * wx + (grad_b.rhoy - grad_a.rhoy) * wy + residual_rho
            )
            dissipation += (
                residual_u * (grad_b.u - grad_a.u) + residual_v * (grad_b.v - grad_a.v)
            ) / 2

        divergence = grad_a.ux + grad_a.vy
        for n in range(counts[i, 0], counts[i, 1]):
            b = particles[neighbours[i, n]]
            grad_b = gradients[neighbours[i, n]]
            row = neighbours[i, n] - const.n_fluid
            wx, wy, residual_u, residual_v, _ = _pair_terms(KERNEL, a, b, grad_a, grad_b, const)
            # The continuity equation treats every wall as free-slip, since a sliding one would
            # otherwise pump mass through the corners.
            divergence += (walls[row].ghost_u - grad_b.u) * wx + (
                walls[row].ghost_v - grad_b.v
            ) * wy
            if walls[row].driven:
                # The load on a solid is the flux of momentum across its surface, pair by pair.
                xx = 2 * mu * (grad_a.ux + grad_b.ux) - a.p - b.p
                yy = 2 * mu * (grad_a.vy + grad_b.vy) - a.p - b.p
                xy = mu * (grad_a.uy + grad_a.vx + grad_b.uy + grad_b.vx)
                fx = a.volume * (xx * wx + xy * wy + mu * residual_u)
                fy = a.volume * (xy * wx + yy * wy + mu * residual_v)
                # It acts on the surface, half way from the wall particle to its mirror point.
                for end in (row, row + const.n_solid):
                    wall = walls[end]
                    block_sums[block, POWER] += (fx * wall.surface_u + fy * wall.surface_v) / 2
                    block_sums[block, TORQUE] += (wall.arm_x * fy - wall.arm_y * fx) / 2

        gx, gy = gravity(a, const)
        rates[i].u = gx + (mu * laplacian_u - const.stiffness * grad_a.rhox) / a.rho
        rates[i].v = gy + (mu * laplacian_v - const.stiffness * grad_a.rhoy) / a.rho
        rates[i].rho = const.diffusion * laplacian_rho - a.rho * divergence
        block_sums[block, VISCOUS] += a.volume * mu * dissipation
        block_sums[block, DIFFUSION] -= a.volume * a.p / a.rho * const.diffusion * laplacian_rho


@for_each_kernel
def compute_shifts(
    first: int,
    last: int,
    particles: Records,
    constants: Records,
    neighbours: Records,
    counts: Records,
    displacements: Records,
) -> None:
    """Set how far to move each particle, away from where its neighbours crowd it.

    The displacement is `SHIFT_FRACTION`·h·Σ (m_b/ρ₀)·W·(x_a − x_b)/r.
    """
    const = constants[0]
    for i in range(first, last):
        x = y = 0.0
        for n in range(counts[i, 1]):
            b = particles[neighbours[i, n]]
            dx, dy, r2, w, _ = pair(KERNEL, particles[i], b, const)
            w *= b.mass / math.sqrt(r2 + 1e-12 * const.h**2)
            x, y = x + w * dx, y + w * dy
        displacements[i, 0], displacements[i, 1] = (
            SHIFT_FRACTION * const.h / const.density * x,
            SHIFT_FRACTION * const.h / const.density * y,
        )


@compiled()
def apply_shifts(
    first: int,
    last: int,
    particles: Records,
    constants: Records,
    gradients: Records,
    displacements: Records,
) -> None:
    """Shift the particles, and update their fields to first order so that the flow is unchanged."""
    const = constants[0]
    for i in range(first, last):
        a, grad_a, dx, dy = particles[i], gradients[i], displacements[i, 0], displacements[i, 1]
        a.x, a.y = a.x + dx, a.y + dy
        a.u, a.v = a.u + grad_a.ux * dx + grad_a.uy * dy, a.v + grad_a.vx * dx + grad_a.vy * dy
        a.rho += grad_a.rhox * dx + grad_a.rhoy * dy
        a.p = const.stiffness * (a.rho - const.density)
