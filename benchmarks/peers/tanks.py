"""A dam break in the testbench and in PySPH, by the force evaluation.

PySPH runs plain weakly compressible SPH, which is less work for each pair than `delta`. It fixes
its threads when it starts, so each of its runs is a process of its own.
"""

import math
import os
import subprocess
import sys
import time

import numpy as np

SMOOTHING = 1.3
EVALUATIONS = 200
WATER = 0.2, 0.4


def pysph_rate(dx):
    from compyle.config import get_config
    from pysph.base.kernels import WendlandQuintic
    from pysph.base.nnps import LinkedListNNPS
    from pysph.base.utils import get_particle_array
    from pysph.sph.integrator import PECIntegrator
    from pysph.sph.scheme import WCSPHScheme

    get_config().use_openmp = os.environ["OMP_NUM_THREADS"] != "1"
    x, y = (np.mgrid[-3 : round(0.6 / dx) + 3, -3 : round(0.4 / dx)] + 0.5) * dx
    solid = (x < 0) | (x > 0.6) | (y < 0)
    parts = {"fluid": ~solid & (x < WATER[0]), "wall": solid}
    h, sound, kernel = SMOOTHING * dx, 28.0, WendlandQuintic(dim=2)
    arrays = [
        get_particle_array(name=name, x=x[part], y=y[part], h=h, m=1000 * dx * dx, rho=1000.0)
        for name, part in parts.items()
    ]
    scheme = WCSPHScheme(
        ["fluid"], ["wall"], 2, 1000.0, sound, h, SMOOTHING, gy=-9.8, hg_correction=True
    )
    scheme.setup_properties(arrays)
    dt = 0.2 * h / sound
    scheme.configure_solver(kernel=kernel, integrator_cls=PECIntegrator, dt=dt, tf=EVALUATIONS * dt)
    solver = scheme.get_solver()
    neighbours = LinkedListNNPS(
        dim=2, particles=arrays, radius_scale=kernel.radius_scale, cache=True
    )
    solver.setup(arrays, scheme.get_equations(), neighbours, kernel)
    solver.set_disable_output(True)
    started = time.perf_counter()
    solver.solve(show_progress=False)
    return parts["fluid"].sum() * solver.count / (time.perf_counter() - started)


def our_rate(dx, threads):
    import testbench as tb

    settings = {"scheme": "delta", "spacing": dx, "smoothing": SMOOTHING, "threads": threads}
    dt = tb.solve("dam-break", until=1e-6, **settings).dt
    run = tb.solve("dam-break", until=EVALUATIONS / 4 * max(dt, dx / 15), **settings)
    return run.particles * run.evaluations / run.seconds


def their_rate(dx, threads):
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    done = subprocess.run(
        [sys.executable, __file__, str(dx)],
        env=environment,
        capture_output=True,
        text=True,
        check=True,
    )
    return float(done.stdout.split()[-1])


def main():
    print("\ndam break, in millions of fluid particles a second for each force evaluation")
    for particles in (5000, 30_000):
        dx = WATER[0] / round(math.sqrt(particles / 2))
        for threads in (1, 2):
            ours, theirs = np.max(
                [(our_rate(dx, threads), their_rate(dx, threads)) for _ in range(2)], axis=0
            )
            print(
                f"  {particles:6,} particles, {threads} thread(s): testbench {ours / 1e6:5.2f}, "
                f"PySPH {theirs / 1e6:4.2f}, {ours / theirs:.1f}×",
                flush=True,
            )


if __name__ == "__main__":
    print(pysph_rate(float(sys.argv[1])))
