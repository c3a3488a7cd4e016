"""Grid studies of a quantity whose limit is known: smooth ones, and rough ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

import testbench as tb


@dataclass(frozen=True)
class GridStudy:
    h: np.ndarray
    values: np.ndarray
    limit: float
    order: float
    """What its author would claim."""

    def band_over_error(self, claimed: bool) -> float | None:
        """None if `gci` gives no band."""
        found = tb.gci({"h": self.h, "q": self.values}, order=self.order if claimed else None)
        finest = self.values[-1]
        return found.gci and found.gci * abs(finest) / abs(finest - self.limit)


def smooth(rng: np.random.Generator) -> GridStudy:
    """1 + a·h^p, with higher and lower terms."""
    h = rng.uniform(0.1, 0.5) / rng.uniform(1.3, 2) ** np.arange(rng.integers(4, 7))
    p, (a, higher, lower) = rng.choice([1, 2, 2, 3, 4]), rng.normal(size=3)
    lower *= 10 ** rng.uniform(-3, -1) * rng.integers(2)
    return GridStudy(h, 1 + a * h**p * (1 + higher * h + lower * h ** -min(1, p / 2)), 1, p)


def _on_grids(rng: np.random.Generator, value: Callable[[int], float], limit: float) -> GridStudy:
    ratio = rng.choice([1.5, 2, 2])
    cells = np.round(rng.integers(8, 25) * ratio ** np.arange(rng.integers(4, 7))).astype(int)
    return GridStudy(1 / cells, np.array([value(n) for n in cells]), limit, 2)


def probe(rng: np.random.Generator) -> GridStudy:
    """A second-order solution, interpolated linearly to a point between its nodes."""
    at, wave, own_error = rng.uniform(0.1, 0.9), rng.uniform(2, 6), rng.normal() * rng.integers(2)

    def value(n: int) -> float:
        x = np.linspace(0, 1, n + 1)
        return np.interp(at, x, 2 + np.sin(wave * x) * (1 + own_error / n**2))

    return _on_grids(rng, value, 2 + np.sin(wave * at))


def peak(rng: np.random.Generator) -> GridStudy:
    """The largest nodal value of a second-order solution."""
    at, width, own_error = rng.uniform(0.3, 0.7), rng.uniform(0.1, 0.3), 3 * rng.normal()

    def value(n: int) -> float:
        x = (np.arange(n) + 0.5) / n
        return np.exp(-(((x - at) / width) ** 2)).max() * (1 + own_error / n**2)

    return _on_grids(rng, value, 1)


def staircase(rng: np.random.Generator) -> GridStudy:
    """The area of the cells whose centres are inside a circle."""
    centre, radius = rng.uniform(0.45, 0.55, 2), rng.uniform(0.2, 0.4)

    def value(n: int) -> float:
        x, y = ((np.arange(n) + 0.5) / n - middle for middle in centre)
        return np.mean(x[:, None] ** 2 + y**2 < radius**2)

    return _on_grids(rng, value, np.pi * radius**2)


ROUGH = (probe, peak, staircase)


def studies(kind: Callable[[np.random.Generator], GridStudy], seed: int) -> Iterator[GridStudy]:
    rng = np.random.default_rng(seed)
    while True:
        yield kind(rng)
