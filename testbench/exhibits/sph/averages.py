"""A chaotic flow's averages against the spacing, and the best value of each."""

from dataclasses import replace

import numpy as np

from testbench.analysis.estimate import estimate, pooled_scatter
from testbench.base.arrays import Floats
from testbench.exhibits.sph.budget import work_exhibits
from testbench.exhibits.sph.tables import rounded_table
from testbench.exhibits.statements import unfinished_run_statement
from testbench.experiments.sph.averages import AveragingPlan, averaging_window, mean_between
from testbench.experiments.sph.units import label_with_unit, unit_of, with_unit
from testbench.problems.sph.case import SphCase
from testbench.results.exhibits import METHOD, Chart, Exhibit, Panel, remark, series
from testbench.results.records import CaseResult, Estimate
from testbench.sentences import tanks as tank_sentences
from testbench.solvers.sph.run import SphRun
from testbench.solvers.sph.settings import Settings
from testbench.solvers.sph.solve import simulate


def averages_section(plan: AveragingPlan, existing_run: SphRun | None = None) -> CaseResult:
    """Make the plan's runs, other than an existing one, and estimate each average from them."""
    case = plan.runs[0][0].case
    runs = [_run_or_reuse(settings, seed, existing_run) for settings, seed in plan.runs]
    failures = {run.spacing: run for run in runs if run.status != "finished"}
    scheme = runs[0].scheme
    exhibits: list[Exhibit] = [
        unfinished_run_statement(f"Averages at spacing {dx:.3g} ({METHOD})", run.message).of(scheme)
        for dx, run in failures.items()
    ]
    runs = [run for run in runs if run.spacing not in failures]
    if not runs:
        return CaseResult(case.name, exhibits=exhibits)

    start, end, over_turns = averaging_window(case)
    window = tank_sentences.averaging_window(start, with_unit(case, "t", end), over_turns)
    h = np.array([run.spacing for run in runs])
    finest = float(h.min())
    means = {
        name: np.array([mean_between(case, run, name, start, end) for run in runs])
        for name in case.file.study.averages
    }
    estimates = []
    for name, values in means.items():
        title = f"Average {name.replace('_', ' ')} ({METHOD})"
        unit = unit_of(case, name)
        band = estimate(h, values, plan.order) if plan.order else None
        if band:
            message = tank_sentences.average_estimate(
                window, finest, band.from_spacing, band.from_scatter
            )
            estimates.append(Estimate(scheme, name, band.value, band.uncertainty, unit, message))
            value = tank_sentences.value_with_uncertainty(band.value, band.uncertainty, unit)
            message = f"{value}. {message}"
        else:
            scatter, _ = pooled_scatter(h, values)
            value = tank_sentences.value_with_uncertainty(values[h == finest].mean(), scatter, unit)
            message = tank_sentences.average_without_estimate(value, finest, bool(plan.order))
        exhibits.append(replace(remark(title, message), quantity=name).of(scheme))
    exhibits += _exhibits_by_spacing(case, scheme, h, means, window)
    return CaseResult(case.name, exhibits=exhibits + work_exhibits(case, runs), estimates=estimates)


def _run_or_reuse(settings: Settings, seed: int | None, existing: SphRun | None) -> SphRun:
    wanted = settings.spacing, settings.dt, settings.until
    if existing and seed is None and (existing.spacing, existing.dt, existing.t[-1]) == wanted:
        return existing
    return simulate(settings, threads=1, seed=seed)


def _exhibits_by_spacing(
    case: SphCase, scheme: str, h: Floats, means: dict[str, Floats], window: str
) -> list[Exhibit]:
    """Return a chart and a table of each average, given each run's spacing `h` and its means."""
    spacings = np.unique(h)[::-1]
    spacing_label = label_with_unit(case, "spacing")
    columns = {spacing_label: spacings.tolist(), "runs": [int((h == dx).sum()) for dx in spacings]}
    panels = []
    for name, values in means.items():
        label = label_with_unit(case, name)
        scatters = [values[h == dx].std(ddof=1) if (h == dx).sum() > 1 else None for dx in spacings]
        columns[label] = [float(values[h == dx].mean()) for dx in spacings]
        curve = series(METHOD, spacings, columns[label], spread=scatters).of(scheme)
        panels.append(Panel(spacing_label, label, [curve]))
    caption = f"Averages by {METHOD} over {window}."
    bars = (
        "A bar shows the standard deviation among runs from slightly different starts. A spacing "
        "with one run has none."
    )
    rows = list(zip(*columns.values(), strict=True))
    table = rounded_table(caption, list(columns), rows)
    return [Chart(f"{caption} {bars}", panels).of(scheme), table.of(scheme)]
