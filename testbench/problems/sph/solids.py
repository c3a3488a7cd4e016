"""This module defines tanks and bodies, and how they move."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from testbench.base.arrays import Complexes, Floats
from testbench.base.errors import InputError, prefix_errors
from testbench.expressions.calculus import differentiate
from testbench.expressions.graph import ONE, Expr, symbols
from testbench.problems.sph.formulas import Formulas
from testbench.problems.sph.schema import BodyTable, ShapeTable, SolidTable, TankTable
from testbench.problems.sph.shapes import Circle, Rectangle, Shape

SIDES = ("left", "right", "bottom", "top")
POSE_SIZE = 9
"""A pose is the pivot's x and y and the angle, then their rates, and then their accelerations."""


@dataclass(frozen=True)
class Motion:
    """A motion is a rotation about `pivot`, followed by a translation."""

    formulas: Formulas
    pivot: complex
    texts: tuple[str, str, str]
    """These are the translation in x and in y and the angle, as formulas in t."""

    @property
    def moves(self) -> bool:
        """Return whether the pose changes with time."""
        return "t" in symbols(_pose_formulas(self)[:3])

    def poses(self, t: Floats | float) -> Floats:
        """Return the pose at each time, with its `POSE_SIZE` numbers along the last axis."""
        poses = np.moveaxis(self.formulas.values(_pose_formulas(self), {"t": t}), 0, -1)
        poses[..., :2] += (self.pivot.real, self.pivot.imag)
        return poses

    def place(self, points: Complexes, pose: Floats) -> Complexes:
        """Return where points of the shape, as it is written, are in this pose."""
        return complex(*pose[:2]) + (points - self.pivot) * np.exp(1j * pose[2])

    def to_rest_frame(self, points: Complexes, pose: Floats) -> Complexes:
        """Return the points in the frame in which the shape is written. This reverses `place`."""
        return self.pivot + (points - complex(*pose[:2])) * np.exp(-1j * pose[2])


@lru_cache(maxsize=128)
def _pose_formulas(motion: Motion) -> list[Expr]:
    """Return the motion's three formulas, then their first and their second derivatives."""
    pose = [motion.formulas.read(text, ["t"]) for text in motion.texts]
    velocity = differentiate(pose, {"t": ONE})
    return [*pose, *velocity, *differentiate(velocity, {"t": ONE})]


@dataclass(frozen=True)
class Solid:
    """A solid is the tank or a body."""

    key: str
    """This is the solid's key in the file, such as "bodies[1]"."""
    shape: Shape
    motion: Motion
    slip: bool
    hollow: bool = False
    """A hollow solid is a tank: the fluid is inside the shape, and the wall is outside."""
    submerged: bool = False
    open: tuple[str, ...] = ()
    sliding: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)
    """This is the speed at which each of `SIDES` slides along itself."""

    @property
    def driven(self) -> bool:
        """Return whether the solid moves or slides, so that it can do work on the fluid."""
        return self.motion.moves or any(self.sliding)

    def face(self, thickness: float) -> Shape:
        """Return the shape whose outline the fluid touches, with open sides moved away."""
        return self._grown(self.open, 4 * thickness) if self.open else self.shape

    def back(self, thickness: float) -> Shape:
        """Return the outer shape of a tank whose walls have this `thickness`."""
        return self._grown(tuple(side for side in SIDES if side not in self.open), thickness)

    def depth(self, points: Complexes, pose: Floats, thickness: float) -> Floats:
        """Return how far inside the solid each point is. A tank's walls have this `thickness`."""
        points = self.motion.to_rest_frame(points, pose)
        if not self.hollow:
            return -self.shape.distance(points)
        behind_face = self.face(thickness).distance(points)
        return np.minimum(behind_face, -self.back(thickness).distance(points))

    def velocity(self, points: Complexes, pose: Floats) -> Complexes:
        """Return the velocity of the solid's surface at `points`."""
        rigid = complex(*pose[3:5]) + 1j * pose[5] * (points - complex(*pose[:2]))
        return rigid + self.slide(self.motion.to_rest_frame(points, pose)) * np.exp(1j * pose[2])

    def slide(self, points: Complexes) -> Complexes:
        """Return the sliding velocity of the side nearest to each point. Corners stand still."""
        if not isinstance(self.shape, Rectangle) or not any(self.sliding):
            return np.zeros_like(points)
        (left, right), (bottom, top) = self.shape.x, self.shape.y
        x, y = points.real, points.imag
        beyond = np.array([left - x, x - right, bottom - y, y - top])
        along = np.array(self.sliding) * np.array([1j, 1j, 1, 1])
        return np.where((beyond > 0).sum(axis=0) < 2, along[beyond.argmax(axis=0)], 0)

    def _grown(self, sides: tuple[str, ...], distance: float) -> Shape:
        """Return the shape with these `sides`, or a circle's radius, moved out by `distance`."""
        if isinstance(self.shape, Circle):
            return replace(self.shape, radius=self.shape.radius + distance)
        left, right, bottom, top = (distance if side in sides else 0.0 for side in SIDES)
        x, y = self.shape.x, self.shape.y
        return Rectangle((x[0] - left, x[1] + right), (y[0] - bottom, y[1] + top))


def read_shape(table: ShapeTable, formulas: Formulas) -> Shape:
    """Return the rectangle or the circle that the table's keys describe."""
    if table.x and table.y and not (table.centre or table.radius):
        return Rectangle(formulas.interval("x", table.x), formulas.interval("y", table.y))
    if table.centre and table.radius and not (table.x or table.y):
        centre = complex(*formulas.pair("centre", table.centre))
        return Circle(centre, formulas.positive("radius", table.radius))
    raise InputError(
        "is not a shape. Give x = [left, right] and y = [bottom, top] for a rectangle, "
        "or centre = [x, y] and radius for a circle."
    )


def read_solid(key: str, table: TankTable | BodyTable, formulas: Formulas) -> Solid:
    """Return the tank or the body that is under `key` in the file."""
    with prefix_errors(key):
        shape = read_shape(table, formulas)
        solid = Solid(key, shape, _read_motion(table, shape, formulas), table.slip)
        if isinstance(table, BodyTable):
            return replace(solid, submerged=table.submerged)
        if isinstance(shape, Circle) and (table.open or table.sliding):
            raise InputError("a circle has no sides to be open or sliding. Use rpm to turn it.")
        if set(table.open) == set(SIDES):
            raise InputError("is open on every side. Leave [tank] out, or close a side.")
        both = set(table.open) & set(table.sliding)
        if both:
            raise InputError(f"the {min(both)} side is both open and sliding. Choose one.")
        speeds: dict[str, float] = {
            side: formulas.number(f"sliding.{side}", text) for side, text in table.sliding.items()
        }
        sliding = tuple(speeds.get(side, 0.0) for side in SIDES)
        return replace(solid, hollow=True, open=tuple(table.open), sliding=sliding)


def _read_motion(table: SolidTable, shape: Shape, formulas: Formulas) -> Motion:
    """Return a solid's motion, whose pivot is the shape's centre unless one is given."""
    if table.rpm and table.angle:
        raise InputError('has both rpm and angle. Keep one, as in angle = "0.5 + 2*pi*t".')
    angle = table.angle or "0"
    if table.rpm:
        angle = f"{formulas.number('rpm', table.rpm)!r}*(2*pi/60)*t"
    for key, text in (("angle", angle), ("shift", table.shift[0]), ("shift", table.shift[1])):
        with prefix_errors(key):
            formulas.read(text, ["t"])
    pivot = complex(*formulas.pair("pivot", table.pivot)) if table.pivot else shape.centre
    return Motion(formulas, pivot, (table.shift[0], table.shift[1], angle))
