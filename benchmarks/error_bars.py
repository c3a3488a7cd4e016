"""Measures how well the bands of `gci` hold, and what a large field costs.

python benchmarks/error_bars.py [bands size] [HOW_MANY]
"""

import sys
import tempfile
import time
import tracemalloc
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from corpus.simulations import STRUCTURED, UNSTRUCTURED

import testbench as tb
from testbench.readers.fields.arrays import read_arrays


class Trial(NamedTuple):
    held: float
    """The fraction of the points at which the band holds the true solution."""
    width: float
    """The median of half the band over the true error."""
    outcome: str


def trials(family: Callable, seed: int) -> list[Trial]:
    """Solve a random problem on three grids, and try its band with its order claimed and not."""
    random = np.random.default_rng(seed)
    simulation = family(random)
    ratios = [2, 2] if seed % 3 == 0 else random.uniform(1.4, 2, 2)
    runs = [simulation.solve(round(n)) for n in simulation.coarsest * np.cumprod([1, *ratios])]
    error = np.abs(runs[-1]["u"] - simulation.truth(runs[-1]))
    has_error = error > 1e-13  # A boundary's value is given, and no band can be in proportion.
    found = []
    for order in (simulation.order, None):
        result = tb.gci(runs, order=order, averages=simulation.averages)
        band = result.pointwise.uncertainty[has_error]
        width = np.median(band / error[has_error])
        found.append(Trial(np.mean(band >= error[has_error]), width, result.outcome))
    return found


def bands(count: int) -> None:
    print("family, claim: points held (worst problem); median band over error (worst); outcomes")
    for name, family in (STRUCTURED | UNSTRUCTURED).items():
        found = [trials(family, seed) for seed in range(count)]
        for claim, group in zip(("claimed", "no claim"), zip(*found, strict=True), strict=True):
            held, width, outcomes = zip(*group, strict=True)
            print(
                f"{name}, {claim}: {np.mean(held):.1%} ({min(held):.1%}); "
                f"{np.median(width):.2f} ({max(width):.2f}); {dict(Counter(outcomes))}"
            )


def write_field(path: Path, n: int, scattered: bool) -> Path:
    x, y = (np.indices((n, n)).reshape(2, -1) + 0.5) / n
    if scattered:
        x, y = [x, y] + np.random.default_rng(n).uniform(-0.3, 0.3, (2, n * n)) / n
    u = np.sin(3 * x + y) + 100 * np.cos(x - 4 * y) / n**2
    if path.suffix == ".npz":
        np.savez(path, x=x, y=y, u=u)
    else:
        np.savetxt(path, np.transpose([x, y, u]), "%.15g", ",", header="x,y,u", comments="")
    return path


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def size(_: int) -> None:
    """Three fields that share no points, the finest of a million."""
    for suffix, scattered in ((".csv", False), (".csv", True), (".npz", False)):
        with tempfile.TemporaryDirectory() as folder:
            sizes = (62, 125, 250, 500, 1000)
            files = [write_field(Path(folder, f"{n}{suffix}"), n, scattered) for n in sizes]
            tb.gci(files[:3])  # so that no import is timed
            large = files[2:]
            reading = cpu_seconds(lambda f=large: [read_arrays(x, "", "xy", "u") for x in f])
            total = cpu_seconds(lambda f=large: tb.gci(f))
            layout = "scattered" if scattered else "grid"
            print(f"{layout}, {suffix}: {total:.2f} s, {total / reading:.1f} times the reading")
            if suffix == ".npz":
                for first in (1, 2):
                    runs = [dict(np.load(file)) for file in files[first : first + 3]]
                    tracemalloc.start()
                    tb.gci(runs)
                    peak = tracemalloc.get_traced_memory()[1] / sizes[first + 2] ** 2
                    tracemalloc.stop()
                    print(f"  {sizes[first + 2] ** 2:,} points: at most {peak:.0f} bytes a point")


if __name__ == "__main__":
    how_many = next((int(word) for word in sys.argv[1:] if word.isdigit()), 30)
    chosen = [each for each in (bands, size) if each.__name__ in sys.argv]
    for measure in chosen or (bands, size):
        measure(how_many)
