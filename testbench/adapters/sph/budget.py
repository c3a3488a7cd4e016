"""Where a run's energy went. What no term accounts for is the drift."""

import numpy as np

from testbench.adapters.sph.tables import table
from testbench.adapters.sph.units import amount, labelled
from testbench.analysis.drift import Deviation
from testbench.analysis.floor import round_off
from testbench.problems.sph.case import SphCase
from testbench.results.exhibits import Chart, Exhibit, Panel, series
from testbench.solvers.sph.run import SphRun

TERMS = {
    "work": "work done on the fluid",
    "kinetic_energy": "kinetic",
    "potential_energy": "potential",
    "elastic_energy": "elastic",
    "viscous_loss": "viscosity",
    "artificial_loss": "artificial viscosity",
    "diffusion_loss": "density diffusion",
    "wall_loss": "wall pressure",
    "lost_energy": "lost particles",
    "residual": "residual",
}


def energy_scale(case: SphCase, run: SphRun) -> tuple[float, str]:
    """What the residual is a fraction of, and its name."""
    values = run.quantities
    mass = case.fluid.density * run.spacing**2 * run.particles
    work, kinetic = np.abs(values["work"]).max(), values["kinetic_energy"].max()
    released = values["potential_energy"][0] - values["potential_energy"].min()
    scale, name = max(
        (work, "the work done on the fluid"),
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


def budget_exhibits(case: SphCase, run: SphRun) -> list[Exhibit]:
    changes = {
        label: run.quantities[name] - run.quantities[name][0] for name, label in TERMS.items()
    }
    scale, name = energy_scale(case, run)
    curves = [series(label, run.t, y) for label, y in changes.items() if np.abs(y).max() > 0]
    held = [curve for curve in curves if curve.label in list(changes)[:4]]
    caption = f"The energy budget of {run.scheme}, for a unit of depth"
    t, energy = (labelled(case, name) for name in ("t", "energy"))
    end = amount(case, "t", run.t[-1])
    return [
        Chart(
            f"{caption}: changes since the start.",
            [
                Panel(t, energy, held, "Given and held"),
                Panel(t, energy, curves[len(held) :], "Lost, and unaccounted for"),
            ],
        ),
        table(
            f"{caption}, at t = {end}. The residual is the other terms less the work.",
            ["term", labelled(case, "energy", "change"), f"% of {name}"],
            [[label, y[-1], 100 * y[-1] / scale] for label, y in changes.items()],
        ),
    ]
