"""Where a run's energy went. What no term of the budget accounts for is the drift."""

import numpy as np

from testbench.analysis.floor import round_off
from testbench.contracts import Deviation
from testbench.problems.sph.case import SphCase
from testbench.sentences.invariants import EnergyScale, energy_scale_name
from testbench.solvers.sph.run import SphRun

MIN_ENERGY_FRACTION = 1e-3
"""The fluid is at rest if every energy is under this fraction of its typical kinetic energy."""


def energy_scale(case: SphCase, run: SphRun) -> tuple[float, EnergyScale]:
    """Return the energy that the residual is a fraction of, and which energy that is."""
    quantities = run.quantities
    potential = quantities["potential_energy"]
    candidates: list[tuple[float, EnergyScale]] = [
        (np.abs(quantities["work"]).max(), "work"),
        (quantities["kinetic_energy"].max(), "kinetic"),
        (potential[0] - potential.min(), "potential"),
    ]
    scale, kind = max(candidates)
    mass = case.fluid.density * run.spacing**2 * run.particles
    typical = mass * case.fluid.speed**2 / 2
    if not scale > MIN_ENERGY_FRACTION * typical:
        return typical, "typical"
    return float(scale), kind


def energy_deviation(case: SphCase, run: SphRun) -> Deviation:
    """Return the budget's residual along a run, as a fraction of the energy's scale."""
    scale, kind = energy_scale(case, run)
    noise = round_off(run.steps, run.particles)  # of sums over all the particles
    residual = run.quantities["residual"] / scale
    return Deviation(run.t, residual, noise, scale, energy_scale_name(kind))
