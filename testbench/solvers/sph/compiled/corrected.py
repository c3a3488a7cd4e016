"""The second-order scheme of Negi and Ramachandran (arXiv 2107.11859), with mirrored walls.

Gradients are exact for linear fields, and a Laplacian is the gradient taken twice. That can't see
a field that alternates from one particle to the next, which a wall excites, so a second-order term
is added to damp it. A wall particle takes the reflection of a linear fit at its mirror point.
"""

import math

from testbench.base.jit import compiled
from testbench.solvers.sph.compiled.layout import (
    BLOCK,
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

SHIFT = 0.5
"""In smoothing lengths."""


@inlined
def _inverse(xx: float, xy: float, yy: float) -> tuple[float, float, float]:
    """Of a symmetric matrix; zero if the neighbours behind it lie nearly on one line."""
    determinant = xx * yy - xy * xy
    if determinant > 1e-3 * (xx + yy) ** 2:
        return yy / determinant, -xy / determinant, xx / determinant
    return 0.0, 0.0, 0.0


@for_each_kernel
def volumes(
    first: int, last: int, particles: Records, constants: Records, near: Records, counts: Records,
    slopes: Records,
) -> None:  # fmt: skip
    k = constants[0]
    own, _ = kernel(KERNEL, 0.0, k.support)
    for i in range(first, last):
        total = own
        for n in range(counts[i, 1]):
            total += pair(KERNEL, particles[i], particles[near[i, n]], k)[3]
        particles[i].volume = 1 / total
        slopes[i].u, slopes[i].v = particles[i].u, particles[i].v


@for_each_kernel
def wall_states(
    first: int, last: int, particles: Records, constants: Records, near: Records, counts: Records,
    walls: Records, slopes: Records,
) -> None:  # fmt: skip
    k = constants[0]
    for row in range(first, last):
        i = k.fluid + k.solids + row
        ghost, mirror = particles[k.fluid + row], particles[i]
        wall, image = walls[row], walls[k.solids + row]
        total = x = y = xx = xy = yy = 0.0
        for n in range(counts[i, 0]):
            dx, dy, _, w, _ = pair(KERNEL, mirror, particles[near[i, n]], k)
            total, x, y = total + w, x + w * dx, y + w * dy
            xx, xy, yy = xx + w * dx * dx, xy + w * dx * dy, yy + w * dy * dy
        # The fit is a weighted mean: the kernel's weights, tilted to put their centre on the point.
        x, y = x / total, y / total
        lxx, lxy, lyy = _inverse(xx - total * x * x, xy - total * x * y, yy - total * y * y)
        tilt_x, tilt_y = lxx * x + lxy * y, lxy * x + lyy * y
        u = v = rho = 0.0
        for n in range(counts[i, 0] if total > 0 else 0):
            b = particles[near[i, n]]
            dx, dy, _, w, _ = pair(KERNEL, mirror, b, k)
            w *= 1 / total - tilt_x * (dx - x) - tilt_y * (dy - y)
            u, v, rho = u + w * (b.u - image.skin_u), v + w * (b.v - image.skin_v), rho + w * b.rho
        rho = rho if total > 0 else k.density

        nx, ny = wall.arm_x - image.arm_x, wall.arm_y - image.arm_y
        # (u, v) is relative to the solid. To slip, only its normal part is reversed.
        normal = 2 * (u * nx + v * ny) / (nx * nx + ny * ny)
        slip_u, slip_v = (-u, -v) if wall.corner else (u - normal * nx, v - normal * ny)
        wall.ghost_u, wall.ghost_v = wall.skin_u + slip_u, wall.skin_v + slip_v
        slopes[k.fluid + row].u = wall.ghost_u if wall.slip else wall.skin_u - u
        slopes[k.fluid + row].v = wall.ghost_v if wall.slip else wall.skin_v - v
        gx, gy = gravity(ghost, k)
        head = (gx - (wall.ax + image.ax) / 2) * nx + (gy - (wall.ay + image.ay) / 2) * ny
        ghost.rho = rho * (1 + head / k.stiffness)
        ghost.p = k.stiffness * (ghost.rho - k.density)


@for_each_kernel
def gradients(
    first: int, last: int, particles: Records, constants: Records, near: Records, counts: Records,
    slopes: Records,
) -> None:  # fmt: skip
    k = constants[0]
    for i in range(first, last):
        a, s = particles[i], slopes[i]
        xx = xy = yy = ux = uy = vx = vy = rhox = rhoy = 0.0
        for n in range(counts[i, 1]):
            b, t = particles[near[i, n]], slopes[near[i, n]]
            dx, dy, _, _, f = pair(KERNEL, a, b, k)
            wx, wy = b.volume * f * dx, b.volume * f * dy
            du, dv, drho = t.u - s.u, t.v - s.v, b.rho - a.rho
            xx, xy, yy = xx - wx * dx, xy - wx * dy, yy - wy * dy
            ux, uy, vx, vy = ux + du * wx, uy + du * wy, vx + dv * wx, vy + dv * wy
            rhox, rhoy = rhox + drho * wx, rhoy + drho * wy
        lxx, lxy, lyy = _inverse(xx, xy, yy)
        s.lxx, s.lxy, s.lyy = lxx, lxy, lyy
        s.ux, s.uy = lxx * ux + lxy * uy, lxy * ux + lyy * uy
        s.vx, s.vy = lxx * vx + lxy * vy, lxy * vx + lyy * vy
        s.rhox, s.rhoy = lxx * rhox + lxy * rhoy, lxy * rhox + lyy * rhoy


@inlined
def _link(
    kind: int, a: Records, b: Records, s: Records, t: Records, k: Records
) -> tuple[float, ...]:
    """The corrected gradient of the kernel times b's volume, and the roughness of u, v and ρ.

    Roughness is what the two gradients miss of the difference: of third order if it is smooth.
    """
    dx, dy, _, _, f = pair(kind, a, b, k)
    f *= b.volume
    return (
        f * (s.lxx * dx + s.lxy * dy),
        f * (s.lxy * dx + s.lyy * dy),
        f * (2 * (s.u - t.u) - (s.ux + t.ux) * dx - (s.uy + t.uy) * dy),
        f * (2 * (s.v - t.v) - (s.vx + t.vx) * dx - (s.vy + t.vy) * dy),
        f * (2 * (a.rho - b.rho) - (s.rhox + t.rhox) * dx - (s.rhoy + t.rhoy) * dy),
    )


@for_each_kernel
def forces(
    first: int, last: int, particles: Records, constants: Records, near: Records, counts: Records,
    walls: Records, slopes: Records, rates: Records, ledger: Records,
) -> None:  # fmt: skip
    k = constants[0]
    for i in range(first, last):
        a, s, block, mu = particles[i], slopes[i], i // BLOCK, k.viscosity
        curve_u = curve_v = curve_rho = 0.0
        straining = 2 * s.ux**2 + 2 * s.vy**2 + (s.uy + s.vx) ** 2
        for n in range(counts[i, 1]):
            t = slopes[near[i, n]]
            wx, wy, rough_u, rough_v, rough_rho = _link(KERNEL, a, particles[near[i, n]], s, t, k)
            curve_u += (t.ux - s.ux) * wx + (t.uy - s.uy) * wy + rough_u
            curve_v += (t.vx - s.vx) * wx + (t.vy - s.vy) * wy + rough_v
            curve_rho += (t.rhox - s.rhox) * wx + (t.rhoy - s.rhoy) * wy + rough_rho
            straining += (rough_u * (t.u - s.u) + rough_v * (t.v - s.v)) / 2

        expansion = s.ux + s.vy
        for n in range(counts[i, 0], counts[i, 1]):
            b, t, row = particles[near[i, n]], slopes[near[i, n]], near[i, n] - k.fluid
            wx, wy, rough_u, rough_v, _ = _link(KERNEL, a, b, s, t, k)
            # Mass sees a wall that slips: else a sliding one would pump it through the corners.
            expansion += (walls[row].ghost_u - t.u) * wx + (walls[row].ghost_v - t.v) * wy
            if walls[row].driven:
                # The load on a solid is the flux of momentum across its surface, pair by pair.
                xx, yy = 2 * mu * (s.ux + t.ux) - a.p - b.p, 2 * mu * (s.vy + t.vy) - a.p - b.p
                xy = mu * (s.uy + s.vx + t.uy + t.vx)
                fx = a.volume * (xx * wx + xy * wy + mu * rough_u)
                fy = a.volume * (xy * wx + yy * wy + mu * rough_v)
                # It acts on the surface, half way from the wall particle to its mirror point.
                for end in (row, row + k.solids):
                    wall = walls[end]
                    ledger[block, POWER] += (fx * wall.skin_u + fy * wall.skin_v) / 2
                    ledger[block, TORQUE] += (wall.arm_x * fy - wall.arm_y * fx) / 2

        gx, gy = gravity(a, k)
        rates[i].u = gx + (mu * curve_u - k.stiffness * s.rhox) / a.rho
        rates[i].v = gy + (mu * curve_v - k.stiffness * s.rhoy) / a.rho
        rates[i].rho = k.diffusion * curve_rho - a.rho * expansion
        ledger[block, VISCOUS] += a.volume * mu * straining
        ledger[block, DIFFUSION] -= a.volume * a.p / a.rho * k.diffusion * curve_rho


@for_each_kernel
def shifts(
    first: int, last: int, particles: Records, constants: Records, near: Records, counts: Records,
    moves: Records,
) -> None:  # fmt: skip
    """How far to move each particle, away from where its neighbours crowd it."""
    k = constants[0]
    for i in range(first, last):
        x = y = 0.0
        for n in range(counts[i, 1]):
            b = particles[near[i, n]]
            dx, dy, r2, w, _ = pair(KERNEL, particles[i], b, k)
            w *= b.mass / math.sqrt(r2 + 1e-12 * k.h**2)
            x, y = x + w * dx, y + w * dy
        moves[i, 0], moves[i, 1] = SHIFT * k.h / k.density * x, SHIFT * k.h / k.density * y


@compiled()
def carry(
    first: int, last: int, particles: Records, constants: Records, slopes: Records, moves: Records
) -> None:
    """Shift the particles, and take their fields along so that the flow stays as it was."""
    k = constants[0]
    for i in range(first, last):
        a, s, dx, dy = particles[i], slopes[i], moves[i, 0], moves[i, 1]
        a.x, a.y = a.x + dx, a.y + dy
        a.u, a.v = a.u + s.ux * dx + s.uy * dy, a.v + s.vx * dx + s.vy * dy
        a.rho += s.rhox * dx + s.rhoy * dy
        a.p = k.stiffness * (a.rho - k.density)
