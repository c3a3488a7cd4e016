"""A dam break in the testbench and in PySPH, by the force evaluation.

Both get the same fluid, tank, kernel, support and threads. The water starts out spreading, as it
is in mid-collapse: from rest, the testbench would hardly ever have to renew its neighbour lists.
Times are of stepping alone, the neighbour search included. PySPH runs its plain weakly compressible
scheme, which is quicker than its δ-SPH, and has only the three layers of wall that it needs.
On a processor with AVX-512, the testbench is also timed as compiled for AVX2 alone.
"""

import hashlib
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
AVX2_ONLY = {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": "+avx2,+fma"}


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


def in_own_process(solver, dx, threads, settings):
    """PySPH fixes its threads when it starts, and numba its instructions."""
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads), **settings}
    command = [sys.executable, __file__, solver, str(dx)]
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True, text=True)
    return done.stdout.splitlines()[-1].split()


def instruction_sets():
    """The environment variables that select each set of instructions to be timed."""
    from llvmlite.binding import get_host_cpu_features

    features = get_host_cpu_features()
    if features.get("avx512f"):
        return {"AVX-512": {}, "AVX2": AVX2_ONLY}
    return {"AVX2" if features.get("avx2") else "native": {}}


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
    targets = instruction_sets()
    for wanted in (5000, 30_000):
        dx = WIDTH / round(math.sqrt(wanted * WIDTH / HEIGHT))
        ends = {name: set() for name in targets}
        for threads in (1, 2):
            ours, theirs = dict.fromkeys(targets, 0.0), 0.0
            for _ in range(ROUNDS):
                for name, settings in targets.items():
                    rate, particles, end = in_own_process("testbench", dx, threads, settings)
                    ours[name] = max(ours[name], float(rate))
                    ends[name].add(end)
                theirs = max(theirs, float(in_own_process("pysph", dx, threads, {})[0]))
            for name, rate in ours.items():
                print(
                    f"  {int(particles):6,} particles, {threads} thread(s), {name:7}:"
                    f" testbench {rate / 1e6:5.2f}, PySPH {theirs / 1e6:4.2f},"
                    f" {rate / theirs:4.1f}×",
                    flush=True,
                )
        for end in ends.values():
            assert len(end) == 1, "the testbench's result depends on the number of threads"


if __name__ == "__main__":
    solver, spacing = sys.argv[1], float(sys.argv[2])
    if solver == "pysph":
        # With its cache of neighbours or without, whichever is quicker.
        print(max(pysph_rate(spacing, cache) for cache in (False, True)))
    else:
        run = our_run(spacing, int(os.environ["OMP_NUM_THREADS"]))
        end = hashlib.sha256(np.array([run.last.x, run.last.y, run.last.p])).hexdigest()
        print(run.particles * run.evaluations / run.seconds, run.particles, end)
