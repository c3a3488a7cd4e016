"""Where in its box a code makes an error of too low an order.

An error that is made at a face spreads through the whole box, so the local order alone can't say
where it comes from. The energy identity can. For -div(A grad e) + b.grad e = r,

    ∫ A |grad e|²  =  ∮ (A e ∂e/∂n - b.n e²/2)  +  ∫ e r,

and none diffuses in at a face whose condition is met, whether Dirichlet's, Neumann's or Robin's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from testbench.analysis.mesh import Mesh
from testbench.analysis.surface import Surface
from testbench.base.arrays import Floats
from testbench.expressions.calculus import differentiate
from testbench.expressions.graph import ONE
from testbench.expressions.partials import jet
from testbench.problems.field.case import FieldCase

PEAK = 0.5
"""Points with this fraction of the largest error, or more, are its peak."""
CELLS = 2.6
"""A peak within so many cells of a place is confined to it, however fine the grid."""
NEAR = 0.2
"""But no further than this fraction of the box."""
INFLOW = 0.2
"""If the faces bring in this share of the error's energy, the error is made there."""
CARRIED = 0.01
"""The same for one field that is only advected. A right inflow has no error at all, and a wrong one
may have little just at the last time."""
MINOR = 0.04
"""A face that brings in less than this share of what another does is not named."""
PECLET = 5
"""Under this a code may well be given the flux where the flow enters, and its error is then carried
in through no fault of that face. Over it, the value must be given there."""
PROBES = 24
MARGIN = 2
"""Probes at each end of a face that are left out: at a corner, two faces can't be told apart."""

Face = tuple[int, int]
"""An axis, and 0 for its lower end or 1 for its upper."""


@dataclass(frozen=True)
class Place:
    kind: Literal["face", "corner", "point", "throughout"]
    names: tuple[str, ...] = ()
    """Such as "x = 1" for a face, and "x = 1, y = 0" for a corner."""

    def __str__(self) -> str:
        if not self.names:
            return self.kind
        names = self.names if self.kind == "face" else [f"({name})" for name in self.names]
        listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
        return f"{self.kind}{'s' * (len(names) > 1)} {listed}"


@dataclass(frozen=True, eq=False)
class Remainder:
    """Of a field's error, what two runs leave once the part of the right order is taken off."""

    coarse: Surface
    fine: Surface
    ratio: float
    """By which that part falls from one to the other."""

    def at(self, lines: Sequence[Floats], by: Sequence[int] = (), degree: int = 3) -> Floats:
        fine, coarse = (each.at(lines, by, degree) for each in (self.fine, self.coarse))
        return fine + (fine - coarse) / (self.ratio - 1)


def confined(mesh: Mesh, error: Floats, axes: Sequence[str]) -> Place | None:
    """The place, if the error's peak is only a few cells wide."""
    size, dimensions = np.abs(error), len(axes)
    peak = mesh.fractions[:, size >= PEAK * size.max()]
    reach = min(NEAR, CELLS * mesh.h / float(np.diff(mesh.box).prod()) ** (1 / dimensions))
    if not mesh.even and mesh.weights[size >= PEAK * size.max()].sum() > 2 * dimensions * reach:
        return None
    near = np.abs(peak - 0.5) >= 0.5 - reach
    if dimensions > 1 and near.all():
        corners = np.unique(peak.T > 0.5, axis=0)
        names = [_named(mesh.box, axes, list(enumerate(map(int, x)))) for x in corners]
        return Place("corner", tuple(", ".join(x) for x in names))
    if near.any(axis=0).all():
        clear = near & (near.sum(axis=0) == 1)
        clear = clear if clear.any() else near  # an edge of a cube belongs to two faces
        faces = [
            (axis, end)
            for axis in range(dimensions)
            for end in (0, 1)
            if (clear[axis] & ((peak[axis] > 0.5) == end)).any()
        ]
        return Place("face", tuple(_named(mesh.box, axes, faces)))
    if dimensions > 1 and np.ptp(peak, axis=1).max() <= min(NEAR, 2 * reach):
        worst = zip(axes, mesh.points[:, size.argmax()], strict=True)
        return Place("point", (", ".join(f"{axis} = {x:.3g}" for axis, x in worst),))
    return None


def by_inflow(
    case: FieldCase, field: str, error: Remainder | Surface, t: float | None
) -> Place | None:
    """None if the field's own equation does not carry it, as with a pressure."""
    box, axes = np.array(list(case.box.values())), list(case.box)
    sides = np.diff(box)[:, 0]
    inner = [low + (np.arange(PROBES) + 0.5) / PROBES * (high - low) for low, high in box]
    diffusion, advection = _coefficients(case, field, inner, t)
    if not (diffusion.any() or advection.any()):
        return None
    spent = sum((diffusion[i] * error.at(inner, [i]) ** 2).mean() for i in range(len(axes)))
    if case.span and t is not None:  # some is still there at the end
        spent += (error.at(inner) ** 2).mean() / 2 / (t - case.span[0])
    whole = spent
    inflow: dict[Face, float] = {}
    for axis in range(len(axes)):
        lines = [box[axis] if i == axis else x[MARGIN:-MARGIN] for i, x in enumerate(inner)]
        a, b = (_by_end(x[axis], axis) for x in _coefficients(case, field, lines, t))
        value, slope = _by_end(error.at(lines), axis), _by_end(error.at(lines, [axis]), axis)
        both = np.array([a * value * slope, -b * value**2 / 2]).mean(axis=2) * [-1, 1] / sides[axis]
        if np.abs(value[0] - value[1]).max() < NEAR * np.abs(value).max():
            both[:] = both.mean(axis=1, keepdims=True)  # what leaves a periodic box comes back in
        diffusive = np.abs(b).mean(axis=1) * sides[axis] < PECLET * a.mean(axis=1)
        innocent = np.maximum(both[1], 0) * diffusive
        flux = both.sum(axis=0) - innocent
        spent -= innocent.sum()
        spent += np.maximum(-flux, 0).sum()
        inflow |= {(axis, end): max(flux[end], 0.0) for end in (0, 1)}
    carried = len(case.fields) == 1 and not diffusion.any()
    if sum(inflow.values()) <= (CARRIED if carried else INFLOW) * max(spent, whole / 2):
        return Place("throughout")
    faces = [face for face, x in inflow.items() if x >= MINOR * max(inflow.values())]
    return Place("face", tuple(_named(box, axes, faces)))


def _by_end(values: Floats, axis: int) -> Floats:
    return np.moveaxis(values, axis, 0).reshape(2, -1)


def _coefficients(
    case: FieldCase, field: str, lines: Sequence[Floats], t: float | None
) -> tuple[Floats, Floats]:
    """A and b along each axis, of the field's own equation linearised about the solution."""
    names = [jet(field, by) for by in ("t", *(2 * x for x in case.box), *case.box)]
    partials = [differentiate([case.operators[field]], {name: ONE})[0] for name in names]
    at = dict(zip(case.box, np.meshgrid(*lines, indexing="ij"), strict=True))
    rate, *rest = case.values(case.applied(partials), {**at, "t": t or 0.0})
    second, first = np.split(np.array(rest), 2)
    # An equation may be written with either sign, and may be scaled by a density.
    sign = np.sign(-second.sum()) or np.sign(rate.sum()) or 1
    scale = sign * (np.abs(rate).mean() or 1)
    return np.abs(second / scale), first / scale


def _named(box: Floats, axes: Sequence[str], faces: Sequence[Face]) -> list[str]:
    return [f"{axes[axis]} = {box[axis, end]:g}" for axis, end in faces]
