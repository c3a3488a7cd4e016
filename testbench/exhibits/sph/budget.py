"""A run's energy budget, and where the work goes at each spacing."""

from collections.abc import Sequence

import numpy as np

from testbench.exhibits.sph.tables import rounded_table
from testbench.experiments.sph.budget import energy_scale
from testbench.experiments.sph.units import label_with_unit, with_unit
from testbench.problems.sph.case import SphCase
from testbench.results.exhibits import METHOD, Chart, Exhibit, Panel, remark, series
from testbench.sentences import tanks as tank_sentences
from testbench.sentences.invariants import energy_scale_name
from testbench.solvers.sph.run import SphRun

HELD_TERM_LABELS = {
    "work": "work done on the fluid",
    "kinetic_energy": "kinetic",
    "potential_energy": "potential",
    "elastic_energy": "elastic",
}
"""The energy that the fluid is given, and the forms in which it holds it."""
TERM_LABELS = {
    **HELD_TERM_LABELS,
    "viscous_loss": "viscosity",
    "artificial_loss": "artificial viscosity",
    "diffusion_loss": "density diffusion",
    "wall_loss": "wall pressure",
    "shifting_loss": "shifting",
    "venting_loss": "venting",
    "lost_energy": "lost particles",
    "residual": "residual",
}
"""All the terms of the budget, in the order in which they are shown."""
NUMERICAL_LOSSES = (
    "artificial_loss",
    "diffusion_loss",
    "wall_loss",
    "shifting_loss",
    "venting_loss",
)
"""The losses that belong to the scheme, and not to the fluid."""


def budget_exhibits(case: SphCase, run: SphRun) -> list[Exhibit]:
    """Return a chart of each term's change along a run, and a table of the final changes."""
    changes = {
        label: run.quantities[name] - run.quantities[name][0] for name, label in TERM_LABELS.items()
    }
    scale, kind = energy_scale(case, run)
    curves = [series(label, run.t, y) for label, y in changes.items() if np.abs(y).max() > 0]
    held = [curve for curve in curves if curve.label in HELD_TERM_LABELS.values()]
    lost = curves[len(held) :]
    caption = f"The energy budget of {METHOD}, for a unit of depth"
    time_label, energy_label = label_with_unit(case, "t"), label_with_unit(case, "energy")
    end = with_unit(case, "t", run.t[-1])
    return [
        Chart(
            f"{caption}: changes since the start.",
            [
                Panel(time_label, energy_label, held, "Given and held"),
                Panel(time_label, energy_label, lost, "Lost, and unaccounted for"),
            ],
        ).of(run.scheme),
        rounded_table(
            f"{caption}, at t = {end}. The residual is the other terms less the work.",
            ["term", label_with_unit(case, "energy", "change"), f"% of {energy_scale_name(kind)}"],
            [[label, y[-1], 100 * y[-1] / scale] for label, y in changes.items()],
        ).of(run.scheme),
    ]


def work_exhibits(case: SphCase, runs: Sequence[SphRun]) -> list[Exhibit]:
    """Return the shares of the work that viscosity and the numerics take, against the spacing.

    There are none unless the work done on the fluid is the largest energy in every run.
    """
    if not all(energy_scale(case, run)[1] == "work" for run in runs):
        return []
    scheme = runs[0].scheme
    run_spacings = np.array([run.spacing for run in runs])
    spacings = sorted({run.spacing for run in runs}, reverse=True)

    def percent(names: Sequence[str]) -> list[float]:
        """Return the mean percentage of the work that these terms take, at each spacing."""
        by_run = [100 * sum(run.final[name] for name in names) / run.final["work"] for run in runs]
        return [float(np.mean(by_run, where=run_spacings == dx)) for dx in spacings]

    # What no term accounts for has gone by the scheme's doing as well.
    numerics = np.subtract(percent(NUMERICAL_LOSSES), percent(["residual"])).tolist()
    viscosity = percent(["viscous_loss"])
    spacing_label = label_with_unit(case, "spacing")
    curves = [series("viscosity", spacings, viscosity), series("the numerics", spacings, numerics)]
    columns = {"viscosity": viscosity, "the numerics": numerics}
    for name in NUMERICAL_LOSSES:
        if any(percent([name])):
            columns[TERM_LABELS[name]] = percent([name])
    caption = f"What becomes of the work done on the fluid by the end, with {METHOD}"
    rest = "The rest is held in the fluid, or has left with it. A share below 0 is energy made."
    parts = "what the budget leaves unaccounted for"
    if len(columns) > 2:
        parts = f"the sum of the later columns, and {parts}"
    message = tank_sentences.shares_of_work(spacings, viscosity, numerics)
    return [
        Chart(f"{caption}. {rest}", [Panel(spacing_label, "% of the work", curves)]).of(scheme),
        rounded_table(
            f"{caption}, in %. The numerics take {parts}.",
            [spacing_label, *columns],
            np.column_stack([spacings, *np.round(list(columns.values()), 1)]),
        ).of(scheme),
        remark(f"Where the work goes ({METHOD})", message).of(scheme),
    ]
