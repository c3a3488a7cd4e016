"""A chaotic flow's averages against the spacing, and the best value of each."""

import numpy as np

from testbench.analysis.estimate import estimate, pooled_scatter
from testbench.base.arrays import Floats
from testbench.exhibits.sph.budget import work_exhibits
from testbench.exhibits.sph.tables import table
from testbench.exhibits.statements import unfinished
from testbench.experiments.sph.averages import Sampling, mean_between, window
from testbench.experiments.sph.units import amount, labelled, unit_of
from testbench.problems.sph.case import SphCase
from testbench.results.exhibits import Chart, Exhibit, Panel, remark, series
from testbench.results.records import CaseResult, Estimate
from testbench.solvers.sph.run import SphRun
from testbench.solvers.sph.solve import simulate


def averages(plan: Sampling, made: SphRun | None = None) -> CaseResult:
    """A run that was `made` already, over the whole span, is not made again."""
    case = plan.runs[0][0].case
    runs = [
        made
        if made
        and seed is None
        and (made.spacing, made.dt, made.t[-1]) == (x.spacing, x.dt, x.until)
        else simulate(x, threads=1, seed=seed)
        for x, seed in plan.runs
    ]
    failures = {run.spacing: run for run in runs if run.status != "finished"}
    exhibits: list[Exhibit] = [
        unfinished(f"Averages at spacing {dx:.3g} ({run.scheme})", run.message)
        for dx, run in failures.items()
    ]
    if not (runs := [run for run in runs if run.spacing not in failures]):
        return CaseResult(case.name, exhibits=exhibits)

    start, end, words = window(case)
    scheme, h = runs[0].scheme, np.array([run.spacing for run in runs])
    over = f"{words}, from t = {start:.3g} to {amount(case, 't', end)}"
    means = {
        name: np.array([mean_between(case, run, name, start, end) for run in runs])
        for name in case.file.study.averages
    }
    exhibits += _by_spacing(case, scheme, h, means, over)
    estimates = []
    for name, values in means.items():
        title, unit = f"Average {name.replace('_', ' ')} ({scheme})", unit_of(case, name)
        if band := plan.order and estimate(h, values, plan.order):
            message = (
                f"The mean over {over}, at spacing {h.min():.3g}. The uncertainty is "
                f"{band.from_spacing:.2g} for the spacing and {band.from_scatter:.2g} for the "
                "chaos, in quadrature."
            )
            estimates.append(Estimate(scheme, name, band.value, band.uncertainty, unit, message))
            best = f"{band.value:.3g} ± {band.uncertainty:.2g} {unit}".strip()
            exhibits.append(remark(title, f"{best}. {message}"))
        else:
            lacking = "runs at three spacings" if plan.order else "an order in the spacing"
            mean, scatter = values[h == h.min()].mean(), pooled_scatter(h, values)[0]
            finest = f"{mean:.3g} ± {scatter:.2g} {unit}".strip()
            message = (
                f"{finest} at spacing {h.min():.3g}, where ± is only how far runs scatter. To "
                f"allow for the spacing as well would take {lacking}."
            )
            exhibits.append(remark(title, message))
    return CaseResult(case.name, exhibits=exhibits + work_exhibits(case, runs), estimates=estimates)


def _by_spacing(
    case: SphCase, scheme: str, h: Floats, means: dict[str, Floats], over: str
) -> list[Exhibit]:
    spacings, across = np.unique(h)[::-1], labelled(case, "spacing")
    columns, panels = (
        {across: spacings.tolist(), "runs": [int((h == x).sum()) for x in spacings]},
        [],
    )
    for name, values in means.items():
        label, (scatter, _) = labelled(case, name), pooled_scatter(h, values)
        columns[label] = [float(values[h == dx].mean()) for dx in spacings]
        curve = series(scheme, spacings, columns[label], spread=[scatter] * len(spacings))
        panels.append(Panel(across, label, [curve]))
    caption = f"Averages by {scheme} over {over}."
    bars = "Bars show the standard deviation among runs from slightly different starts."
    rows = list(zip(*columns.values(), strict=True))
    return [Chart(f"{caption} {bars}", panels), table(caption, list(columns), rows)]
