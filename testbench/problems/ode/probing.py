"""The structure of a function f(t, y), from its values at scattered points."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.problems.ode.case import Dependence

CENTRAL = 2.0**-17
"""The relative step of a central difference, where truncation and round-off are both least."""
REACHES = (1e-3, 0.3, 3)
"""How far from the start the points lie, in its size. Only far ones show a contact or a limiter."""
MOST_VALUES = 2**21
"""For all the points together."""
LINEAR = 1e-10
"""Differences that agree this well differ by round-off."""


class Probe:
    """A point at which `f` is not finite is outside its domain, and says nothing."""

    def __init__(
        self, f: Callable[[float, Floats], Floats], span: tuple[float, float], initial: Floats
    ) -> None:
        self.f, self.span, self.initial = f, span, initial
        self.sizes = np.maximum(np.abs(initial), np.abs(initial).mean() or 1)
        self.count = int(np.clip(MOST_VALUES // len(initial), 12, 48))

    @cached_property
    def points(self) -> list[tuple[float, Floats, Floats]]:
        """Each a time, a state and the derivatives there."""
        random, found = np.random.default_rng(0), []
        for k in range(self.count):
            t = float(self.span[0] + random.random() * (self.span[1] - self.span[0]))
            move = REACHES[k % 3] * self.sizes * random.normal(size=len(self.sizes))
            y = self.initial + (np.abs(move) if k % 4 == 0 else move)  # some may be concentrations
            if np.isfinite(slope := self.f(t, y)).all():
                found.append((t, y, slope))
        return found

    def velocities(self) -> dict[int, int]:
        """For each state whose derivative is another state, that one's index."""
        if len(self.points) < 2:
            return {}
        _, y, slope = self.points[0]
        index = {value: j for j, value in enumerate(y.tolist())}
        partners = np.array([index.get(value, i) for i, value in enumerate(slope.tolist())])
        always = np.all([slope == y[partners] for _, y, slope in self.points], axis=0)
        pairs: dict[int, int] = {}
        taken = set()
        for i in np.flatnonzero(always).tolist():
            j = int(partners[i])
            if j != i and j not in pairs and i not in taken:
                pairs[i] = j
                taken.add(j)
        return pairs

    def velocity_in_forces(self, velocity_of: Mapping[int, int]) -> int | None:
        """A changing state, other than a position, on which some force depends."""
        others = np.ones(len(self.initial), bool)
        others[list(velocity_of)] = False
        changing = np.any([slope != 0 for _, _, slope in self.points], axis=0)

        def felt(t: float, y: Floats, slope: Floats, which: Ints) -> bool:
            moved = y.copy()
            moved[which] += 0.01 * self.sizes[which] * np.cos(which)
            return bool((self.f(t, moved) != slope)[others].any())

        for point in self.points:
            suspects = np.flatnonzero(others & changing)
            if felt(*point, suspects):
                while len(suspects) > 1:
                    first, second = np.array_split(suspects, 2)
                    suspects = first if felt(*point, first) else second
                return int(suspects[0])
        return None

    def dependence(self) -> Dependence:
        """If f is linear, the change that one displacement makes is the same from anywhere."""
        start, y = self.span[0], self.initial
        move = self.sizes * np.random.default_rng(1).uniform(0.5, 1, len(y))

        def differ(one: tuple[float, Floats], other: tuple[float, Floats]) -> bool:
            ends = np.array([self.f(t, x + k * move) for t, x in (one, other) for k in (0, 1)])
            with np.errstate(all="ignore"):
                gap = np.abs(ends[1] - ends[0] - ends[3] + ends[2])
                size = np.abs(ends).max(axis=0)
                return not (gap <= LINEAR * (size + 1e-3 * size.mean())).all()

        times = start + np.arange(1, 5 * self.count) * 0.6180339887 % 1 * (self.span[1] - start)
        first = self.f(start, y + move)
        changed = [
            t for t in times.tolist() if not np.array_equal(self.f(t, y + move), first, True)
        ]
        forced = bool(changed) or any((self.f(start, x) != f).any() for _, x, f in self.points)
        nonlinear = len(self.points) < self.count or any(
            differ((t, x), (t, y)) for t, x, _ in self.points
        )
        return Dependence(forced, nonlinear, any(differ((t, y), (start, y)) for t in changed))
