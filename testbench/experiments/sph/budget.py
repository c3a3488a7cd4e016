"""Where a run's energy went. What no term accounts for is the drift."""

import numpy as np

from testbench.analysis.floor import round_off
from testbench.contracts import Deviation
from testbench.problems.sph.case import SphCase
from testbench.solvers.sph.run import SphRun

WORK = "the work done on the fluid"


def energy_scale(case: SphCase, run: SphRun) -> tuple[float, str]:
    """What the residual is a fraction of, and its name."""
    values = run.quantities
    mass = case.fluid.density * run.spacing**2 * run.particles
    work, kinetic = np.abs(values["work"]).max(), values["kinetic_energy"].max()
    released = values["potential_energy"][0] - values["potential_energy"].min()
    scale, name = max(
        (work, WORK),
        (kinetic, "the largest kinetic energy"),
        (released, "the potential energy released"),
    )
    typical = mass * case.fluid.speed**2 / 2
    if not scale > 1e-3 * typical:  # the fluid stays at rest
        return typical, "the kinetic energy at the case's typical speed"
    return float(scale), name


def deviation(case: SphCase, run: SphRun) -> Deviation:
    scale, name = energy_scale(case, run)
    noise = round_off(run.steps, run.particles)  # of sums over all the particles
    return Deviation(run.t, run.quantities["residual"] / scale, noise, scale, name)
