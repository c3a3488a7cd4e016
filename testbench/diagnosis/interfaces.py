"""Finding whether a code makes its error at an interface, where a coefficient jumps.

For -div(A grad e) = r on each side, the energy identity gains a term from the interface:

    ∫ A |grad e|²  =  -∮ [e A ∂e/∂n]  +  what the faces and r bring in.

The bracket is zero for an error that is made elsewhere, since e and its flux are then continuous.
An error may also be little but a jump, with no energy, as when a whole inclusion is offset.
Slopes come from fits to points on one side only, so any mesh will do.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING

import numpy as np

from testbench.analysis.mesh import Mesh
from testbench.base.arrays import Bools, Floats, Ints
from testbench.diagnosis.places import PEAK_FRACTION, Place
from testbench.expressions.calculus import differentiate
from testbench.expressions.graph import ONE, ZERO, add
from testbench.expressions.partials import expand_derivatives, jet
from testbench.problems.field.case import FieldCase
from testbench.problems.field.fluxes import fluxes_in
from testbench.problems.field.switches import cross

if TYPE_CHECKING:
    from scipy.spatial import KDTree

BAND_CELLS = 1.6
"""Points within this many cells of an interface have its noise, and are left out of the fits."""
MAX_PEAK_CELLS = 3
"""An error whose peak lies within this many cells of an interface is made there."""
POINTS_PER_TERM = 4
"""A local fit uses this many points for each of its coefficients."""
MAX_ENERGY_POINTS = 2000
"""The error's energy is estimated at this many points."""
MIN_INTERFACE_SHARE = 0.5
"""The interfaces are to blame if they bring in more than this fraction of the error's energy."""
MIN_JUMP_FRACTION = 0.25
"""They are also to blame if the error jumps by this fraction of its largest value."""
MIN_NAMED_SHARE = 0.1
"""An interface that brings in less than this fraction of what another does is not named."""


def locate_at_interface(
    case: FieldCase, field: str, mesh: Mesh, error: Floats, t: float | None
) -> Place | None:
    """Return the interfaces at which a field's error is made, or None if it is made elsewhere."""
    if not case.interfaces:
        return None
    size = np.abs(error)
    peak = mesh.points[:, size >= PEAK_FRACTION * size.max()]
    near = near_interfaces(case, peak, t, MAX_PEAK_CELLS * mesh.h)
    on_face = (np.abs(peak[:, None] - mesh.box[:, :, None]) < MAX_PEAK_CELLS * mesh.h).any((0, 1))
    if near.any(axis=0).all() and not on_face.all():
        shares = near.mean(axis=1)
    else:
        energies, jumps = _energies_and_jumps(case, field, mesh, error, t)
        if not (energies.sum() > MIN_INTERFACE_SHARE or jumps.max() > MIN_JUMP_FRACTION):
            return None
        shares = np.maximum(energies, jumps)
    named = [case.interfaces[i] for i in np.flatnonzero(shares >= MIN_NAMED_SHARE * shares.max())]
    positions = tuple(interface.position for interface in named if interface.position)
    return Place("interface", tuple(interface.name for interface in named), positions=positions)


def near_interfaces(
    case: FieldCase, points: Floats, t: float | None, reach: float | Floats
) -> Bools:
    """Return, in a row for each interface, which points are within `reach` of it along an axis."""
    signs = _signs(case, points, t)
    steps = np.eye(len(points)) * reach
    moved = [_signs(case, points + step[:, None], t) for step in (*steps, *-steps)]
    return np.any([other != signs for other in moved], axis=0)


def misses_a_material(case: FieldCase, points: Floats) -> bool:
    """Return whether all the points are on one side of some interface of a steady case."""
    signs = _signs(case, points, None)
    return bool((signs == signs[:, :1]).all(axis=1).any())


def _coordinates(case: FieldCase, points: Floats, t: float | None) -> Mapping[str, Floats | float]:
    return {**dict(zip(case.box, points, strict=True)), "t": t or 0.0}


def _signs(case: FieldCase, points: Floats, t: float | None) -> Bools:
    levels = [interface.crossings.level for interface in case.interfaces]
    return case.values(levels, _coordinates(case, points, t)) > 0


def _energies_and_jumps(
    case: FieldCase, field: str, mesh: Mesh, error: Floats, t: float | None
) -> tuple[Floats, Floats]:
    """Return each interface's share of the error's energy, and the error's relative jump there."""
    from scipy.spatial import KDTree  # slow to import

    is_clear = ~near_interfaces(case, mesh.points, t, BAND_CELLS * mesh.h).any(axis=0)
    points, values, weights = mesh.points[:, is_clear], error[is_clear], mesh.weights[is_clear]
    shares, jumps = np.zeros((2, len(case.interfaces)))
    if not values.any():
        return shares, jumps
    tree = KDTree(mesh.points.T)
    clear_tree = KDTree(_apart(case, points, t, mesh))

    def fit(at: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the error, its gradient and its flux at points, from their own side."""
        value, gradient = _local_fit(points, values, at, _neighbours(clear_tree, case, at, t, mesh))
        return value, gradient, _conductivities(case, field, at, t) * gradient

    stride = len(values) // MAX_ENERGY_POINTS + 1
    chosen = np.random.default_rng(0).permutation(len(values))[::stride]
    _, gradient, flux = fit(points[:, chosen])
    energy = np.average((gradient * flux).sum(axis=0), weights=weights[chosen] + 1e-300)
    constants, sides = {**case.parameters, "t": t or 0.0}, np.diff(mesh.box)[:, 0]
    for i, interface in enumerate(case.interfaces):
        crossings = cross(interface.crossings.level, case.box, constants, {})
        if len(crossings.along):
            at = np.array([crossings.at[axis] for axis in case.box])
            offsets = 1e3 * np.array([crossings.offsets[axis] for axis in case.box])
            in_mesh = tree.query(at.T)[0] < MAX_PEAK_CELLS * mesh.h
            along = (crossings.along, np.arange(len(crossings.along)))
            (before, _, inflow), (after, _, outflow) = fit(at - offsets), fit(at + offsets)
            brought_in = (before * inflow[along] - after * outflow[along]) / sides[crossings.along]
            shares[i] += brought_in[in_mesh].sum() / crossings.lines
            # A straight interface may be continued past the corner of an inclusion.
            steps = np.abs(after - before)[in_mesh]
            jumps[i] = np.quantile(steps, 0.75) / np.abs(values).max() if len(steps) else 0
    return (np.maximum(shares, 0) / energy if energy > 0 else 0 * shares), jumps


def _apart(case: FieldCase, points: Floats, t: float | None, mesh: Mesh) -> Floats:
    """Return a row for each point, with further coordinates that put the materials far apart."""
    return np.vstack([points, 10 * np.ptp(mesh.box) * _signs(case, points, t)]).T


def _neighbours(tree: "KDTree", case: FieldCase, at: Floats, t: float | None, mesh: Mesh) -> Ints:
    terms = (len(at) + 1) * (len(at) + 2) // 2
    count = min(POINTS_PER_TERM * terms * (len(at) + 1) // 2, tree.n)
    return tree.query(_apart(case, at, t, mesh), list(range(1, count + 1)))[1]


def _local_fit(
    points: Floats, values: Floats, at: Floats, neighbours: Ints
) -> tuple[Floats, Floats]:
    """Return the value and the gradient of a quadratic through each point's neighbours."""
    offsets = points[:, neighbours] - at[:, :, None]
    radius = np.abs(offsets).max(axis=(0, 2))[:, None] + np.finfo(float).tiny
    linear: Sequence[Floats] = list(offsets / radius)
    quadratic = [a * b for a, b in combinations_with_replacement(linear, 2)]
    basis = np.stack([np.ones_like(linear[0]), *linear, *quadratic], axis=-1)
    coefficients = (np.linalg.pinv(basis, 1e-8) @ values[neighbours][..., None])[..., 0]
    return coefficients[:, 0], (coefficients[:, 1 : len(at) + 1] / radius).T


def _conductivities(case: FieldCase, field: str, points: Floats, t: float | None) -> Floats:
    """Return the size of the factor of the field's slope in its own flux, along each axis."""
    fluxes = fluxes_in(case.equations[field])
    factors = []
    for axis in case.box:
        inners = [expand_derivatives(flux.inner, case.fields) for flux in fluxes if flux.by == axis]
        factors.append(reduce(add, differentiate(inners, {jet(field, axis): ONE}), ZERO))
    values = case.values(case.substitute_exact(factors), _coordinates(case, points, t))
    return np.abs(np.nan_to_num(values))
