"""A chaotic flow's averages against the spacing, and the best value of each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from testbench.adapters.sph.budget import work_exhibits
from testbench.adapters.sph.spacings import resolves
from testbench.adapters.sph.tables import table
from testbench.adapters.sph.units import amount, labelled, unit_of
from testbench.analysis.estimate import estimate, pooled_scatter
from testbench.analysis.order import Claim
from testbench.base.arrays import Floats
from testbench.problems.sph.case import SphCase
from testbench.results.exhibits import Chart, Exhibit, Panel, check, remark, series
from testbench.results.records import CaseResult, Estimate
from testbench.solvers.sph.run import SphRun
from testbench.solvers.sph.settings import Settings, choose
from testbench.solvers.sph.solve import SAMPLES, simulate

QUICK = {2: 4, 4 / 3: 1, 1: 1}
FULL = {2: 4, 4 / 3: 3, 1: 4, 2 / 3: 1, 1 / 2: 3}
"""Spacings, in the case's own, and the runs at each. Chaos is sampled most where it is cheapest."""
GIVEN_RUNS = 3
"""At each spacing of a recipe's own."""


@dataclass(frozen=True)
class Sampling:
    runs: tuple[tuple[Settings, int | None], ...]
    """Coarsest first. All but the first at each spacing have a seed, which perturbs the start."""
    claim: Claim | None


def sampling(
    case: SphCase, scheme: str, claim: Claim | None, given: Sequence[float], full: bool
) -> Sampling:
    unit = case.spacing if resolves(case, scheme, 2 * case.spacing) else case.spacing / 2
    counts = {factor * unit: count for factor, count in (FULL if full else QUICK).items()}
    counts = dict.fromkeys(sorted(given, reverse=True), GIVEN_RUNS) or counts
    chosen = {dx: choose(case, scheme, spacing=dx) for dx in counts}
    return Sampling(
        tuple((chosen[dx], n or None) for dx in counts for n in range(counts[dx])), claim
    )


def window(case: SphCase) -> tuple[float, float, str]:
    """Where averages start and end, and that in words. The start-up is left out."""
    for solid in case.geometry.solids:
        rates = solid.motion.poses(np.linspace(0, case.until, 7))[:, 5]
        turns = math.floor(abs(rates[0]) * case.until / (2 * math.pi) + 1e-9)
        if np.ptp(rates) == 0 and 2 <= turns <= SAMPLES / 4:
            period = 2 * math.pi / abs(rates[0])
            return period, turns * period, "the whole turns after the first"
    return case.until / 3, case.until, "the last two thirds of the run"


def mean_between(case: SphCase, run: SphRun, name: str, start: float, end: float) -> float:
    values = case.filled(name, run.quantities[name])
    integral = np.append(0, np.cumsum(np.diff(run.t) * (values[1:] + values[:-1]) / 2))
    if name == "torque":
        integral = run.impulse
    elif name == "power":
        integral = run.quantities["work"]
    return float(np.diff(np.interp([start, end], run.t, integral))[0] / (end - start))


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
        check(f"Averages at spacing {dx:.3g} ({run.scheme})", run.message, False)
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
        if band := plan.claim and estimate(h, values, plan.claim.order):
            message = (
                f"The mean over {over}, at spacing {h.min():.3g}. The uncertainty is "
                f"{band.from_spacing:.2g} for the spacing and {band.from_scatter:.2g} for the "
                "chaos, in quadrature."
            )
            estimates.append(Estimate(scheme, name, band.value, band.uncertainty, unit, message))
            best = f"{band.value:.3g} ± {band.uncertainty:.2g} {unit}".strip()
            exhibits.append(remark(title, f"{best}. {message}"))
        else:
            lacking = "runs at three spacings" if plan.claim else "an order in the spacing"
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
