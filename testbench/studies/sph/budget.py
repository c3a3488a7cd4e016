"""Where a run's energy went. What no term accounts for is the drift."""

import math
from dataclasses import replace

import numpy as np

from testbench.analysis.drift import judge_drift
from testbench.analysis.order import STALLED
from testbench.base.progress import Progress, portion, silent
from testbench.results.exhibits import Chart, Exhibit, Panel, finite, series
from testbench.results.records import Drift
from testbench.solvers.sph.run import SphRun
from testbench.solvers.sph.settings import Settings
from testbench.solvers.sph.solve import simulate
from testbench.studies.sph.tables import table
from testbench.studies.sph.units import amount, labelled

INVARIANT = "energy"
NOISE = 1e-9
"""Round-off, in sums over all particles of energies that may be far larger than the scale."""
HALVING_STEPS = 1000
"""The effect of halving dt is measured over at most this many steps."""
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


def energy_scale(settings: Settings, run: SphRun) -> tuple[float, str]:
    """What the residual is a fraction of, and its name."""
    values, case = run.quantities, settings.case
    mass = case.fluid.density * settings.spacing**2 * run.particles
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


def budget_error(settings: Settings, run: SphRun) -> float:
    return float(np.abs(run.quantities["residual"]).max()) / energy_scale(settings, run)[0]


def judge_budget(settings: Settings, run: SphRun, progress: Progress = silent) -> Drift:
    scale, name = energy_scale(settings, run)
    deviation = run.quantities["residual"] / scale
    fit = judge_drift(run.t, deviation, NOISE)
    verdict, exponent = fit.verdict, None
    message = f"The budget closes to {100 * fit.max_deviation:.2g}% of {name}."
    if run.status != "finished":
        verdict, message = "growing" if run.status == "diverged" else "unresolved", run.message
    elif verdict == "unresolved":
        message += f" {run.steps} steps are too few to show a trend."
    elif verdict != "conserved":
        exponent = _dt_exponent(settings, run, progress)
        if exponent is not None and abs(exponent) < STALLED:
            message += " Halving dt leaves the residual as it is, so it comes from the spacing."
        elif exponent is not None:
            message += f" Halving dt multiplies the residual by {2**-exponent:.2g}."
    return Drift(
        run.case,
        run.scheme,
        INVARIANT,
        verdict,
        finite(fit.max_deviation),
        finite(fit.drift),
        message,
        rate=finite(fit.drift / run.t[-1]) if run.t[-1] else None,
        scale=scale,
        dt=run.dt,
        dt_exponent=exponent,
        deviation=series(run.scheme, run.t, deviation),
    )


def budget_exhibits(settings: Settings, run: SphRun) -> list[Exhibit]:
    changes = {
        label: run.quantities[name] - run.quantities[name][0] for name, label in TERMS.items()
    }
    scale, name = energy_scale(settings, run)
    curves = [series(label, run.t, y) for label, y in changes.items() if np.abs(y).max() > 0]
    held = [curve for curve in curves if curve.label in list(changes)[:4]]
    caption = f"The energy budget of {run.scheme}, for a unit of depth"
    t, energy = (labelled(settings.case, name) for name in ("t", "energy"))
    end = amount(settings.case, "t", run.t[-1])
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
            ["term", labelled(settings.case, "energy", "change"), f"% of {name}"],
            [[label, y[-1], 100 * y[-1] / scale] for label, y in changes.items()],
        ),
    ]


def _dt_exponent(settings: Settings, run: SphRun, progress: Progress) -> float | None:
    short = replace(settings, until=min(settings.until, HALVING_STEPS * settings.dt))
    if short.until < settings.until:
        run = simulate(short, threads=1, progress=portion(progress, 0, 1 / 3))
    halved = simulate(
        replace(short, dt=short.dt / 2), threads=1, progress=portion(progress, 1 / 3, 1)
    )
    coarse, fine = (float(np.abs(each.quantities["residual"]).max()) for each in (run, halved))
    return math.log2(coarse / fine) if halved.status == "finished" and coarse and fine else None
