"""Finding where in its box a code makes an error of too low an order.

An error that is made at a face spreads through the whole box, so the local order alone can't say
where it comes from. The energy identity can. For -div(A grad e) + b.grad e = r,

    ∫ A |grad e|²  =  ∮ (A e ∂e/∂n - b.n e²/2)  +  ∫ e r,

and none diffuses in at a face whose condition is met, whether Dirichlet's, Neumann's or Robin's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

import numpy as np

from testbench.analysis.local_fit import LocalFit
from testbench.analysis.mesh import Mesh
from testbench.analysis.surface import Surface
from testbench.base.arrays import Floats
from testbench.expressions.calculus import differentiate
from testbench.expressions.graph import ONE
from testbench.expressions.partials import jet
from testbench.problems.field.case import FieldCase
from testbench.sentences import regions as region_sentences
from testbench.sentences import terms as term_sentences

PEAK_FRACTION = 0.5
"""The points with this fraction of the largest error, or more, are the error's peak."""
MAX_PEAK_CELLS = 2.6
"""A peak within this many cells of a place is confined to it, however fine the grid."""
MAX_PEAK_WIDTH = 0.2
"""A confined peak also reaches no further than this fraction of the box."""
PERIODIC_TOLERANCE = 0.2
"""Opposite faces are taken as periodic if their errors agree to this fraction of the largest."""
MIN_INFLOW_FRACTION = 0.2
"""If the faces bring in more than this fraction of the error's energy, the error is made there."""
MIN_ADVECTED_INFLOW_FRACTION = 0.01
"""This is the same bound for one field that is only advected.

A right inflow has no error at all, and a wrong one may have little just at the last time.
"""
MIN_FACE_FRACTION = 0.04
"""A face that brings in less than this fraction of what another does is not named."""
MAX_DIFFUSIVE_PECLET = 5
"""Under this Péclet number a code may well be given the flux where the flow enters.

Its error is then carried in through no fault of that face. Over it, the value must be given there.
"""
POINTS_PER_AXIS = 24
"""The integrals use the midpoint rule with this many points along each axis."""
CORNER_MARGIN = 2
"""This many points are left out at each end of a face: at a corner, faces can't be told apart."""

Face = tuple[int, int]
"""An axis, and 0 for its lower end or 1 for its upper."""
Position = Mapping[str, float]
"""The coordinates that a place fixes: one for a face, and all of them for a point."""
Kind = Literal["face", "wall", "corner", "point", "interface", "throughout"]
Smooth = TypeVar("Smooth", Surface, LocalFit)
"""A smooth function. A surface is evaluated on a grid, and a local fit at any points."""


@dataclass(frozen=True)
class Place:
    """The part of the box in which an error is made."""

    kind: Kind
    names: tuple[str, ...] = ()
    """A name for each, such as "x = 1" for a face, and "x = 1, y = 0" for a corner.

    Walls differ in kind, so each has its whole name, such as "outer wall".
    """
    is_curved: bool = False
    positions: tuple[Position, ...] = field(default=(), compare=False)
    """The position of each that is a point, or that lies across an axis."""

    def __str__(self) -> str:
        if self.kind == "wall":
            return region_sentences.several_walls(self.names)
        return term_sentences.place(self.kind, self.names)


def place_at(kind: Kind, positions: Sequence[Position]) -> Place:
    """Return faces, corners or points, which are named by their coordinates."""
    return Place(kind, tuple(map(position_name, positions)), positions=tuple(positions))


def position_name(position: Position) -> str:
    return ", ".join(f"{axis} = {value:g}" for axis, value in position.items())


@dataclass(frozen=True, eq=False)
class Remainder(Generic[Smooth]):
    """What two runs leave of a field's error, once the part of the right order is taken off."""

    coarse: Smooth
    fine: Smooth
    ratio: float
    """The factor by which that part falls from the coarse run to the fine one."""

    def at(self, lines: Sequence[Floats], by: Sequence[int] = (), degree: int = 3) -> Floats:
        """Return the Richardson extrapolation, differentiated along the axes in `by`."""
        fine = self.fine.at(lines, by, degree)
        coarse = self.coarse.at(lines, by, degree)
        return fine + (fine - coarse) / (self.ratio - 1)


def locate_peak(mesh: Mesh, error: Floats, axes: Sequence[str]) -> Place | None:
    """Return the place of the error's peak, or None unless it is only a few cells wide."""
    size = np.abs(error)
    dimensions = len(axes)
    in_peak = size >= PEAK_FRACTION * size.max()
    peak = mesh.fractions[:, in_peak]
    mean_side = float(np.diff(mesh.box).prod()) ** (1 / dimensions)
    reach = min(MAX_PEAK_WIDTH, MAX_PEAK_CELLS * mesh.h / mean_side)
    if not mesh.even and mesh.weights[in_peak].sum() > 2 * dimensions * reach:
        return None
    near_face = np.abs(peak - 0.5) >= 0.5 - reach
    if dimensions > 1 and near_face.all():
        low, high = mesh.box.T
        corners = np.where(np.unique(peak.T > 0.5, axis=0), high, low).tolist()
        return place_at("corner", [dict(zip(axes, corner, strict=True)) for corner in corners])
    if near_face.any(axis=0).all():
        near_one_face = near_face & (near_face.sum(axis=0) == 1)
        # An edge of a cube belongs to two faces.
        counted = near_one_face if near_one_face.any() else near_face
        faces = [
            (axis, end)
            for axis in range(dimensions)
            for end in (0, 1)
            if (counted[axis] & ((peak[axis] > 0.5) == end)).any()
        ]
        return _faces_place(mesh.box, axes, faces)
    if dimensions > 1 and np.ptp(peak, axis=1).max() <= min(MAX_PEAK_WIDTH, 2 * reach):
        worst = zip(axes, mesh.points[:, size.argmax()], strict=True)
        return place_at("point", [{axis: float(f"{value:.3g}") for axis, value in worst}])
    return None


def locate_by_inflow(
    case: FieldCase, field: str, error: Remainder | Surface, t: float | None
) -> Place | None:
    """Return the faces that bring in the error's energy, or "throughout" if they bring in little.

    Return None if the field's own equation neither diffuses nor advects it, as with a pressure.
    """
    box = np.array(list(case.box.values()))
    axes = list(case.box)
    sides = np.diff(box)[:, 0]
    midpoints = (np.arange(POINTS_PER_AXIS) + 0.5) / POINTS_PER_AXIS
    interior = [low + midpoints * (high - low) for low, high in box]
    diffusion, advection = transport_coefficients(case, field, _grid(interior), t)
    if not (diffusion.any() or advection.any()):
        return None
    in_box = sum((diffusion[i] * error.at(interior, [i]) ** 2).mean() for i in range(len(axes)))
    if case.span and t is not None:  # some of the energy is still there at the end
        in_box += (error.at(interior) ** 2).mean() / 2 / (t - case.span[0])

    to_explain = in_box
    inflow: dict[Face, float] = {}
    for axis, side in enumerate(sides):
        lines = [line[CORNER_MARGIN:-CORNER_MARGIN] for line in interior]
        lines[axis] = box[axis]
        a, b = (
            _split_by_face(coefficient[axis], axis)
            for coefficient in transport_coefficients(case, field, _grid(lines), t)
        )
        value = _split_by_face(error.at(lines), axis)
        gradient = _split_by_face(error.at(lines, [axis]), axis)
        # The rows are the diffusive and the advective flux inwards, and the columns are the faces.
        fluxes = np.array([a * value * gradient, -b * value**2 / 2]).mean(axis=2) * [-1, 1] / side
        if np.abs(value[0] - value[1]).max() < PERIODIC_TOLERANCE * np.abs(value).max():
            # What leaves a periodic box comes back in.
            fluxes[:] = fluxes.mean(axis=1, keepdims=True)
        is_diffusive = np.abs(b).mean(axis=1) * side < MAX_DIFFUSIVE_PECLET * a.mean(axis=1)
        blameless = np.maximum(fluxes[1], 0) * is_diffusive
        net_flux = fluxes.sum(axis=0) - blameless
        to_explain -= blameless.sum()
        to_explain += np.maximum(-net_flux, 0).sum()
        inflow |= {(axis, end): max(net_flux[end], 0.0) for end in (0, 1)}

    is_only_advected = len(case.fields) == 1 and not diffusion.any()
    fraction = MIN_ADVECTED_INFLOW_FRACTION if is_only_advected else MIN_INFLOW_FRACTION
    if sum(inflow.values()) <= fraction * max(to_explain, in_box / 2):
        return Place("throughout")
    largest = max(inflow.values())
    faces = [face for face, flux in inflow.items() if flux >= MIN_FACE_FRACTION * largest]
    return _faces_place(box, axes, faces)


def _split_by_face(values: Floats, axis: int) -> Floats:
    """Return the values on an axis's two faces as two rows."""
    return np.moveaxis(values, axis, 0).reshape(2, -1)


def _grid(lines: Sequence[Floats]) -> Sequence[Floats]:
    return np.meshgrid(*lines, indexing="ij")


def transport_coefficients(
    case: FieldCase, field: str, points: Sequence[Floats], t: float | None
) -> tuple[Floats, Floats]:
    """Return A and b along each axis, for the field's equation linearised about the solution."""
    derivatives = [["t"], *([axis] * 2 for axis in case.box), *([axis] for axis in case.box)]
    partials = [
        differentiate([case.operators[field]], {jet(field, *derivative): ONE})[0]
        for derivative in derivatives
    ]
    coordinates = dict(zip(case.box, points, strict=True))
    in_time, *in_space = case.values(
        case.substitute_exact(partials), {**coordinates, "t": t or 0.0}
    )
    second_order, first_order = np.split(np.array(in_space), 2)
    # An equation may be written with either sign, and may be scaled by a density.
    sign = np.sign(-second_order.sum()) or np.sign(in_time.sum()) or 1
    scale = sign * (np.abs(in_time).mean() or 1)
    return np.abs(second_order / scale), first_order / scale


def _faces_place(box: Floats, axes: Sequence[str], faces: Sequence[Face]) -> Place:
    return place_at("face", [{axes[axis]: float(box[axis, end])} for axis, end in faces])
