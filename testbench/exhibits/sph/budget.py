"""A run's energy budget, and where the work goes at each spacing."""

from collections.abc import Sequence

import numpy as np

from testbench.exhibits.sph.tables import table
from testbench.experiments.sph.budget import WORK, energy_scale
from testbench.experiments.sph.units import amount, labelled
from testbench.problems.sph.case import SphCase
from testbench.results.exhibits import Chart, Exhibit, Panel, remark, series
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
    "shifting_loss": "shifting",
    "venting_loss": "venting",
    "lost_energy": "lost particles",
    "residual": "residual",
}
NUMERICAL = ("artificial_loss", "diffusion_loss", "wall_loss", "shifting_loss", "venting_loss")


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


def work_exhibits(case: SphCase, runs: Sequence[SphRun]) -> list[Exhibit]:
    """Against the spacing, the shares of the work that viscosity and the numerics take."""
    if not all(energy_scale(case, run)[1] == WORK for run in runs):
        return []
    scheme, spacings = runs[0].scheme, sorted({run.spacing for run in runs}, reverse=True)

    def share(names: Sequence[str]) -> list[float]:
        each = [100 * sum(x.final[name] for name in names) / x.final["work"] for x in runs]
        at = np.array([run.spacing for run in runs])
        return [float(np.mean(each, where=at == dx)) for dx in spacings]

    # What no term accounts for has gone by the scheme's doing as well.
    numerics = np.subtract(share(NUMERICAL), share(["residual"])).tolist()
    real, across = share(["viscous_loss"]), labelled(case, "spacing")
    curves = [series("viscosity", spacings, real), series("the numerics", spacings, numerics)]
    parts = {TERMS[name]: share([name]) for name in NUMERICAL if any(share([name]))}
    columns = {across: spacings, "viscosity": real, "the numerics": numerics, **parts}
    caption = f"What becomes of the work done on the fluid by the end, with {scheme}"
    rest = "The rest is held in the fluid, or has left with it. A share below 0 is energy made."
    message = (
        f"From spacing {spacings[0]:.3g} to {spacings[-1]:.3g}, the share that the fluid's own "
        f"viscosity takes goes from {real[0]:.0f}% to {real[-1]:.0f}%, and that of the numerics "
        f"from {numerics[0]:.0f}% to {numerics[-1]:.0f}%. Viscosity's share includes whatever it "
        "takes from jitter among the particles."
    )
    return [
        Chart(f"{caption}. {rest}", [Panel(across, "% of the work", curves)]),
        table(
            f"{caption}, in %. The numerics are the columns after them, less the residual.",
            list(columns),
            np.column_stack([spacings, *np.round(list(columns.values())[1:], 1)]),
        ),
        remark(f"Where the work goes ({scheme})", message),
    ]
