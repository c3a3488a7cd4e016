"""This module finds the structure of a function f(t, y) from its values at scattered points."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.problems.ode.case import Dependence

CENTRAL_DIFFERENCE_STEP = 2.0**-17
"""At this relative step, near ε^⅓, a central difference's truncation and round-off balance."""
PROBE_DISTANCES = (1e-3, 0.3, 3)
"""The points lie this far from the initial state, relative to its size.

Only far ones show a contact or a limiter.
"""
MAX_STORED_VALUES = 2**21
"""A large case gets fewer points, to keep their states to about this many numbers in all."""
LINEARITY_TOLERANCE = 1e-10
"""Increments that agree to this fraction differ only by round-off."""
ROUNDING_MARGIN = 30
"""Increments of a coarsely rounded function may differ by this many times its rounding."""


def typical_sizes(initial: Floats) -> Floats:
    """Return a size for each state, also for one that starts at zero."""
    return np.maximum(np.abs(initial), np.abs(initial).mean() or 1)


def central_difference_step(rounding: float) -> float:
    """Return the relative step of a central difference, given any coarse rounding of the values."""
    return max(CENTRAL_DIFFERENCE_STEP, rounding ** (1 / 3))


class Probe:
    """A probe calls `f` at random points round the initial state.

    A point at which `f` is not finite is outside its domain, and is left out. `rounding` is
    that of `f`, if it is coarser than a double's.
    """

    def __init__(
        self,
        f: Callable[[float, Floats], Floats],
        span: tuple[float, float],
        initial: Floats,
        rounding: float = 0,
    ) -> None:
        self.f = f
        self.span = span
        self.initial = initial
        self.rounding = rounding
        self.sizes = typical_sizes(initial)
        self.count = int(np.clip(MAX_STORED_VALUES // len(initial), 12, 48))

    @cached_property
    def points(self) -> list[tuple[float, Floats, Floats]]:
        """Return the points, each as a time, a state and the derivatives there."""
        rng = np.random.default_rng(0)
        points = []
        for k in range(self.count):
            t = float(self.span[0] + rng.random() * (self.span[1] - self.span[0]))
            displacement = PROBE_DISTANCES[k % 3] * self.sizes * rng.normal(size=len(self.sizes))
            if k % 4 == 0:  # the states may be concentrations, which must stay positive
                displacement = np.abs(displacement)
            y = self.initial + displacement
            if self.rounding:  # so that a velocity comes back unchanged as a derivative
                y = y.astype(np.float32).astype(float)
            dydt = self.f(t, y)
            if np.isfinite(dydt).all():
                points.append((t, y, dydt))
        return points

    def velocities(self) -> dict[int, int]:
        """Return, for each state whose derivative is another state, that one's index."""
        if len(self.points) < 2:
            return {}
        _, y, dydt = self.points[0]
        index = {value: j for j, value in enumerate(y.tolist())}
        partners = np.array([index.get(value, i) for i, value in enumerate(dydt.tolist())])
        always_equal = np.all([dydt == y[partners] for _, y, dydt in self.points], axis=0)
        pairs: dict[int, int] = {}
        taken = set()
        for i in np.flatnonzero(always_equal).tolist():
            j = int(partners[i])
            if j != i and j not in pairs and i not in taken:
                pairs[i] = j
                taken.add(j)
        return pairs

    def velocity_in_forces(self, velocity_of: Mapping[int, int]) -> int | None:
        """Return a changing state, other than a position, on which some force depends, if any.

        All candidates are perturbed at once, and then narrowed down by bisection.
        """
        not_position = np.ones(len(self.initial), bool)
        not_position[list(velocity_of)] = False
        changing = np.any([dydt != 0 for _, _, dydt in self.points], axis=0)

        def affects_forces(t: float, y: Floats, dydt: Floats, indices: Ints) -> bool:
            perturbed = y.copy()
            perturbed[indices] += 0.01 * self.sizes[indices] * np.cos(indices)
            return bool((self.f(t, perturbed) != dydt)[not_position].any())

        for point in self.points:
            candidates = np.flatnonzero(not_position & changing)
            if affects_forces(*point, candidates):
                while len(candidates) > 1:
                    first, second = np.array_split(candidates, 2)
                    candidates = first if affects_forces(*point, first) else second
                return int(candidates[0])
        return None

    def dependence(self) -> Dependence:
        """Return how f depends on t and y.

        If f is linear, the increment f(t, y + d) − f(t, y) is the same for every y.
        """
        start = self.span[0]
        y = self.initial
        displacement = self.sizes * np.random.default_rng(1).uniform(0.5, 1, len(y))

        tolerance = max(LINEARITY_TOLERANCE, ROUNDING_MARGIN * self.rounding)

        def increments_differ(one: tuple[float, Floats], other: tuple[float, Floats]) -> bool:
            values = np.array(
                [self.f(t, state + k * displacement) for t, state in (one, other) for k in (0, 1)]
            )
            with np.errstate(all="ignore"):
                difference = np.abs(values[1] - values[0] - values[3] + values[2])
                size = np.abs(values).max(axis=0)
                return not (difference <= tolerance * (size + 1e-3 * size.mean())).all()

        # Multiples of the golden ratio spread the times evenly, but with no period.
        times = start + np.arange(1, 5 * self.count) * 0.6180339887 % 1 * (self.span[1] - start)
        at_start = self.f(start, y + displacement)
        changed_at = [
            t
            for t in times.tolist()
            if not np.array_equal(self.f(t, y + displacement), at_start, equal_nan=True)
        ]
        forced = bool(changed_at) or any(
            (self.f(start, state) != f).any() for _, state, f in self.points
        )
        # A linear function is finite everywhere, so it loses no point.
        nonlinear = len(self.points) < self.count or any(
            increments_differ((t, state), (t, y)) for t, state, _ in self.points
        )
        jacobian_varies = any(increments_differ((t, y), (start, y)) for t in changed_at)
        return Dependence(forced, nonlinear, jacobian_varies)
