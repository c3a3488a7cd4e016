"""How time and memory grow with the size of a run.

    python benchmarks/scale.py [growth million long]

Each measurement is a fresh process on one thread. It makes a small run, then the real one twice.
"Added" memory is what the first adds to the small run's peak. Time is the CPU time of the second,
so compiling is left out. The exit status is 1 if a target is missed.
"""

import math
import multiprocessing
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

LINEAR = 15
"""Ten times the work may take this many times as much. n^1.5 would take 32."""
SLACK = 20
"""In MB. Less than this is lost among the allocator's and the compiler's own habits."""
MOST_MEMORY = 1000


class Cost(NamedTuple):
    seconds: float
    peak: float
    added: float
    note: str


def spring(steps):
    """A hundred seconds of the hanging spring."""
    import testbench as tb

    settings = {"method": "symplectic-euler", "dt": 100 / steps, "until": 100}
    run, [drift] = tb.solve("hanging-spring", **settings), tb.energy("hanging-spring", **settings)
    assert run.steps == steps and run.error is not None, run.message
    return f"error {run.error:.2e}, energy {drift.verdict} within {drift.max_deviation:.2e}"


def orbit(turns):
    import testbench as tb

    run = tb.solve("kepler", "dopri5", rtol=1e-10, until=2 * math.pi * turns)
    assert run.status == "finished", run.message
    return f"{run.steps:,} steps"


def tank(particles, steps=40):
    import testbench as tb

    dx = 0.2 / math.ceil(math.sqrt(particles / 2))
    run = tb.solve("dam-break", scheme="delta", spacing=dx, dt=dx / 40, until=steps * dx / 40)
    assert run.status == "finished", run.message
    return f"{run.particles:,} particles, {run.steps} steps"


def peak_memory():
    """In MB."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measured(work, small, *size):
    work(small)
    before = peak_memory()
    work(*size)
    peak, started = peak_memory(), time.process_time()
    note = work(*size)
    return Cost(time.process_time() - started, peak, peak - before, note)


def fresh(work, small, *size):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        cost = pool.submit(measured, work, small, *size).result()
    memory = f"peak {cost.peak:4.0f} MB, added {cost.added:4.0f} MB"
    print(f"  {size[0]:11,} {cost.seconds:7.2f} s, {memory}; {cost.note}", flush=True)
    return cost


def tenfold(title, work, small, usual, most_memory=LINEAR):
    print(f"\n{title}")
    one, ten = fresh(work, small, usual), fresh(work, small, 10 * usual)
    added = f", added memory {ten.added / one.added:.1f}×" if one.added >= 1 else ""
    print(f"  time {ten.seconds / one.seconds:.1f}×, peak {ten.peak / one.peak:.2f}×{added}")
    return ten.seconds <= LINEAR * one.seconds and ten.added <= most_memory * one.added + SLACK


def growth():
    return all(
        [
            tenfold("symplectic-euler on the spring, by steps", spring, 10**4, 10**5),
            tenfold("dopri5 on Kepler's problem, by orbits", orbit, 100, 1000),
            tenfold("delta on the dam break, by particles", tank, 200, 30_000),
        ]
    )


def million():
    print(f"\na million particles, in under {MOST_MEMORY} MB")
    return fresh(tank, 200, 10**6, 5).peak < MOST_MEMORY


def long():
    title = "long runs in the same memory, with their error and drift, by steps"
    return tenfold(title, spring, 10**4, 10**7, most_memory=1)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (growth, million, long)}
    if set(sys.argv[1:]) - set(parts):
        sys.exit(__doc__)
    os.environ.update(NUMBA_NUM_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    missed = [name for name in sys.argv[1:] or parts if not parts[name]()]
    sys.exit(f"\nmissed: {', '.join(missed)}" if missed else 0)
