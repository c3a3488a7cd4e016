"""Brownian paths, which can be coarsened so that runs at several steps share them."""

import numbers
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError

MAX_BLOCK_VALUES = 2**21
"""Paths are made in blocks of about this many increments, which bounds the memory."""


@dataclass(frozen=True)
class Paths:
    """What some Brownian paths do in each step. Every array has steps first and paths last."""

    h: float
    increments: Floats
    """The increment of each noise."""
    areas: Floats | None = None
    """The Lévy area ½∫(Wⱼ·dWₖ − Wₖ·dWⱼ) of each pair of noises, from the start of the step."""
    integrals: Floats | None = None
    """The integral ∫W·dt of each noise, from the start of the step."""

    @property
    def steps(self) -> int:
        return len(self.increments)

    @property
    def count(self) -> int:
        return self.increments.shape[-1]

    def __getitem__(self, chosen: slice) -> "Paths":
        """Return some of the paths."""
        extras = (None if x is None else x[..., chosen] for x in (self.areas, self.integrals))
        return Paths(self.h, self.increments[..., chosen], *extras)

    def until(self, steps: int) -> "Paths":
        """Return the first steps of the paths."""
        extras = (None if x is None else x[:steps] for x in (self.areas, self.integrals))
        return Paths(self.h, self.increments[:steps], *extras)

    def after_quiet_step(self) -> "Paths":
        """Return the paths with a step before them in which the noises stay at zero."""

        def padded(x: Floats) -> Floats:
            return np.insert(x, 0, 0, axis=0)

        extras = (None if x is None else padded(x) for x in (self.areas, self.integrals))
        return Paths(self.h, padded(self.increments), *extras)

    def coarsened(self) -> "Paths":
        """Return the same paths at twice the step."""
        first, second = self.increments[::2], self.increments[1::2]
        areas = integrals = None
        if self.areas is not None:
            products = first[:, :, None] * second[:, None]
            areas = self.areas[::2] + self.areas[1::2] + (products - products.swapaxes(1, 2)) / 2
        if self.integrals is not None:
            integrals = self.integrals[::2] + self.integrals[1::2] + self.h * first
        return Paths(2 * self.h, first + second, areas, integrals)

    def total_area(self) -> Floats:
        """Return the Lévy area of the first two noises over the whole span."""
        assert self.areas is not None
        w, dw = self.increments.cumsum(axis=0), self.increments
        return (self.areas[:, 0, 1] + (w[:, 0] * dw[:, 1] - w[:, 1] * dw[:, 0]) / 2).sum(axis=0)


def checked_seed(seed: object) -> int:
    """Return the seed that a user gave, or 0 for None."""
    if seed is not None and not (isinstance(seed, numbers.Integral) and int(seed) >= 0):
        raise InputError(f"seed is {seed!r:.60}; give a whole number, 0 or more.")
    return 0 if seed is None else int(seed)


def draw_paths(
    seed: int, duration: float, steps: int, noises: int, count: int, with_integrals: bool = False
) -> Iterator[Paths]:
    """Yield `count` paths in blocks. The increments are the same with or without the integrals."""
    h = duration / steps
    main, extra = (np.random.Generator(np.random.SFC64([seed, stream])) for stream in range(2))
    block = max(1, MAX_BLOCK_VALUES // (steps * noises))
    for start in range(0, count, block):
        increments = main.standard_normal((steps, noises, min(block, count - start)))
        increments *= h**0.5
        if not with_integrals:
            yield Paths(h, increments)
            continue
        # The areas have their true covariance, given the increments and the integrals. They are
        # normal only within the finest step, which changes no order.
        bridge = (h / 12) ** 0.5 * extra.standard_normal(increments.shape)
        products = bridge[:, :, None] * increments[:, None]
        products += h / 24**0.5 * extra.standard_normal(products.shape)
        areas = products - products.swapaxes(1, 2)
        yield Paths(h, increments, areas, h * (increments / 2 + bridge))
