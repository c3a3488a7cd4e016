"""This module defines rectangles and circles: their extent, distance and particles.

Points are complex numbers x + iy here, so that turning a shape is one multiplication.
"""

import math
from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Complexes, Floats

OUTLINE_POINTS = 512
"""An outline is sampled at this many points."""


@dataclass(frozen=True)
class Rectangle:
    """A rectangle has its sides along the axes, and covers an interval of each."""

    x: tuple[float, float]
    y: tuple[float, float]

    @property
    def centre(self) -> complex:
        return complex(sum(self.x), sum(self.y)) / 2

    @property
    def width(self) -> float:
        return self.x[1] - self.x[0]

    @property
    def height(self) -> float:
        return self.y[1] - self.y[0]

    @property
    def thickness(self) -> float:
        return min(self.width, self.height)

    @property
    def area(self) -> float:
        return self.width * self.height

    def distance(self, points: Complexes) -> Floats:
        """Return each point's signed distance to the outline, which is negative inside."""
        beyond_x = np.maximum(self.x[0] - points.real, points.real - self.x[1])
        beyond_y = np.maximum(self.y[0] - points.imag, points.imag - self.y[1])
        outside = np.sqrt(np.maximum(beyond_x, 0) ** 2 + np.maximum(beyond_y, 0) ** 2)
        return outside + np.minimum(np.maximum(beyond_x, beyond_y), 0)

    def nearest(self, points: Complexes) -> Complexes:
        """Return the point of the outline that is nearest to each of `points`."""
        x, y = np.clip(points.real, *self.x), np.clip(points.imag, *self.y)
        sides = np.array(
            [self.x[0] + 1j * y, self.x[1] + 1j * y, x + 1j * self.y[0], x + 1j * self.y[1]]
        )
        return sides[np.abs(sides - points).argmin(axis=0), np.arange(len(points))]

    def outline(self) -> Complexes:
        """Return points round the outline, anticlockwise from the bottom left corner."""
        (left, right), (bottom, top) = self.x, self.y
        corners = np.array([left, right, right, left]) + 1j * np.array([bottom, bottom, top, top])
        return np.linspace(
            corners, np.roll(corners, -1), OUTLINE_POINTS // 4, endpoint=False
        ).T.ravel()

    def fill(self, spacing: float) -> tuple[Complexes, Floats]:
        """Return the centres and areas of its cells, stretched if `spacing` does not divide it."""
        columns, rows = (max(1, round(side / spacing)) for side in (self.width, self.height))
        x = self.x[0] + (np.arange(columns) + 0.5) * (self.width / columns)
        y = self.y[0] + (np.arange(rows) + 0.5) * (self.height / rows)
        points = (x + 1j * y[:, None]).ravel()
        return points, np.full(len(points), self.area / len(points))


@dataclass(frozen=True)
class Circle:
    """A circle has the same methods as a `Rectangle`."""

    centre: complex
    radius: float

    @property
    def thickness(self) -> float:
        return 2 * self.radius

    @property
    def area(self) -> float:
        return math.pi * self.radius**2

    def distance(self, points: Complexes) -> Floats:
        return np.abs(points - self.centre) - self.radius

    def nearest(self, points: Complexes) -> Complexes:
        return self.centre + self.radius * np.exp(1j * np.angle(points - self.centre))

    def outline(self) -> Complexes:
        turn = np.arange(OUTLINE_POINTS) / OUTLINE_POINTS
        return self.centre + self.radius * np.exp(2j * np.pi * turn)

    def fill(self, spacing: float, inner_radius: float = 0.0) -> tuple[Complexes, Floats]:
        """Return the centres and areas of cells on rings, from `inner_radius` outwards.

        A square lattice would leave a jagged edge.
        """
        rings = max(1, round((self.radius - inner_radius) / spacing))
        width = (self.radius - inner_radius) / rings
        points, areas = [], []
        for radius in inner_radius + (np.arange(rings) + 0.5) * width:
            count = 2 * max(2, round(math.pi * radius * width / spacing**2))
            turn = (np.arange(count) + 0.5) / count
            points.append(self.centre + radius * np.exp(2j * np.pi * turn))
            areas.append(np.full(count, 2 * math.pi * radius * width / count))
        return np.concatenate(points), np.concatenate(areas)


Shape = Rectangle | Circle


def box_around(points: Complexes) -> Rectangle:
    """Return the bounding box of the points."""
    x, y = points.real, points.imag
    return Rectangle((float(x.min()), float(x.max())), (float(y.min()), float(y.max())))
