"""A dam break in the testbench and in PySPH, by the force evaluation.

Both get the same fluid, tank, kernel, support and threads. The water starts out spreading, as it
is in mid-collapse: from rest, the testbench would hardly ever have to renew its neighbour lists.
Times are of stepping alone, the neighbour search included. PySPH runs its plain weakly compressible
scheme, which is quicker than its δ-SPH, and has only the three layers of wall that it needs.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SMOOTHING = 1.3
WIDTH, HEIGHT, TANK = 0.2, 0.4, 0.6
SPREADING = 5.0
"""u = 5x and v = −5y, so the top of the column falls at 2 m/s."""
OUR_STEPS, THEIR_STEPS = 200, 40
ROUNDS = 3


def pysph_rate(dx, cache):
    from compyle.config import get_config
    from pysph.base.kernels import WendlandQuintic
    from pysph.base.nnps import LinkedListNNPS
    from pysph.base.utils import get_particle_array
    from pysph.sph.scheme import WCSPHScheme

    get_config().use_openmp = os.environ["OMP_NUM_THREADS"] != "1"
    x, y = (np.mgrid[-3 : round(TANK / dx) + 3, -3 : round(HEIGHT / dx)] + 0.5) * dx
    solid = (x < 0) | (x > TANK) | (y < 0)
    h, sound, kernel = SMOOTHING * dx, 40.0, WendlandQuintic(dim=2)
    fluid, _ = arrays = [
        get_particle_array(name=name, x=x[part], y=y[part], h=h, m=1000 * dx * dx, rho=1000.0)
        for name, part in {"fluid": ~solid & (x < WIDTH), "wall": solid}.items()
    ]
    fluid.u[:], fluid.v[:] = SPREADING * fluid.x, -SPREADING * fluid.y
    scheme = WCSPHScheme(
        ["fluid"], ["wall"], 2, 1000.0, sound, h, SMOOTHING, gy=-9.8, hg_correction=True
    )
    scheme.setup_properties(arrays)
    dt = 0.2 * h / sound
    scheme.configure_solver(kernel, dt=dt, tf=THEIR_STEPS * dt)  # one evaluation a step
    solver, ticks = scheme.get_solver(), []
    solver.set_parallel_manager(None)
    solver.set_disable_output(True)
    solver.add_post_step_callback(lambda _: ticks.append(time.perf_counter()))
    neighbours = LinkedListNNPS(2, arrays, radius_scale=kernel.radius_scale, cache=cache)
    solver.setup(arrays, scheme.get_equations(), neighbours, kernel)
    solver.solve(show_progress=False)
    assert np.abs(fluid.rho / 1000 - 1).max() < 0.2, "PySPH's run blew up"
    return len(fluid.x) * (len(ticks) - 1) / (ticks[-1] - ticks[0])


def their_rate(dx, threads):
    """PySPH fixes its threads when it starts, so it gets a process of its own."""
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    command = [sys.executable, __file__, str(dx)]
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    return float(done.stdout.split()[-1])


def our_run(dx, threads):
    import testbench as tb
    from testbench.problems.catalogue import built_in_cases

    text = built_in_cases()["dam-break"].read_text("utf-8")
    start = f'[initial]\nu = "{SPREADING}*x"\nv = "-{SPREADING}*y"'
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "spreading.toml")
        path.write_text(text.replace("[initial]", start), "utf-8")
        # With the usual step of about dx/30.
        settings = {"spacing": dx, "smoothing": SMOOTHING, "until": OUR_STEPS * dx / 30}
        run = tb.solve(path, scheme="delta", threads=threads, **settings)
    assert run.status == "finished", run.message
    return run


def main():
    print("\ndam break, in million fluid particles × force evaluations a second")
    for wanted in (5000, 30_000):
        dx = WIDTH / round(math.sqrt(wanted * WIDTH / HEIGHT))
        ends = set()
        for threads in (1, 2):
            ours = theirs = 0.0
            for _ in range(ROUNDS):
                run = our_run(dx, threads)
                ends.add(np.array([run.last.x, run.last.y, run.last.p]).tobytes())
                ours = max(ours, run.particles * run.evaluations / run.seconds)
                theirs = max(theirs, their_rate(dx, threads))
            print(
                f"  {run.particles:6,} particles, {threads} thread(s): testbench {ours / 1e6:5.2f},"
                f" PySPH {theirs / 1e6:4.2f}, {ours / theirs:4.1f}×",
                flush=True,
            )
        assert len(ends) == 1, "the testbench's result depends on the number of threads"


if __name__ == "__main__":
    # With its cache of neighbours or without, whichever is quicker.
    print(max(pysph_rate(float(sys.argv[1]), cache) for cache in (False, True)))
