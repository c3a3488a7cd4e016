"""A chaotic flow's averages over turns and perturbed runs, and their spread."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from testbench.adapters.sph.tables import table
from testbench.adapters.sph.units import labelled, unit_of
from testbench.base.arrays import Floats
from testbench.problems.sph.case import SphCase
from testbench.results.exhibits import Chart, Exhibit, Panel, check, remark, series
from testbench.solvers.sph.run import SphRun
from testbench.solvers.sph.settings import Settings
from testbench.solvers.sph.solve import simulate

RUNS = 3
SAMPLES = 120


def windows(case: SphCase) -> tuple[Floats, str]:
    """The edges of whole turns of a body that turns steadily, or else of thirds of the span.

    The first is left out, as the start-up.
    """
    for solid in case.geometry.solids:
        rates = solid.motion.poses(np.linspace(0, case.until, 7))[:, 5]
        turns = math.floor(abs(rates[0]) * case.until / (2 * math.pi) + 1e-9)
        if np.ptp(rates) == 0 and 2 <= turns <= SAMPLES / 4:
            return np.arange(1, turns + 1) * 2 * math.pi / abs(rates[0]), "turn"
    return np.arange(1, 4) * case.until / 3, "third of the run"


def window_means(run: SphRun, name: str, edges: Floats) -> Floats:
    values = run.quantities[name]
    integral = np.append(0, np.cumsum(np.diff(run.t) * (values[1:] + values[:-1]) / 2))
    if name == "torque":
        integral = run.impulse
    elif name == "power":
        integral = run.quantities["work"]
    return np.diff(np.interp(edges, run.t, integral)) / np.diff(edges)


def average_exhibits(ladder: Sequence[Settings], runs: int = RUNS) -> list[Exhibit]:
    case, scheme = ladder[0].case, ladder[0].scheme.name
    names, (edges, window) = case.file.study.averages, windows(case)
    exhibits: list[Exhibit] = []
    means: dict[float, Floats] = {}  # by spacing: a row for each name
    for settings in ladder:
        made = [simulate(settings, threads=1, seed=seed, samples=SAMPLES) for seed in range(runs)]
        if failed := next((run for run in made if run.status != "finished"), None):
            title = f"Averages at spacing {settings.spacing:.3g} ({scheme})"
            exhibits.append(check(title, failed.message, False))
        else:
            means[settings.spacing] = np.array(
                [np.concatenate([window_means(run, name, edges) for run in made]) for name in names]
            )
    if not means:
        return exhibits

    spacings, samples = list(means), np.array(list(means.values()))
    mean, spread = samples.mean(axis=2), samples.std(axis=2, ddof=1)
    caption = (
        f"Averages by {scheme} over each {window} after the first, in {runs} runs from slightly "
        f"different starts. The spread is the standard deviation of those {samples.shape[2]}."
    )
    across, labels = labelled(case, "spacing"), [labelled(case, name) for name in names]
    panels = [
        Panel(across, label, [series(scheme, spacings, mean[:, i], spread=spread[:, i])])
        for i, label in enumerate(labels)
    ]
    columns = [across, *(heading for label in labels for heading in (label, "spread"))]
    rows = np.column_stack([spacings, np.stack([mean, spread], axis=2).reshape(len(mean), -1)])
    exhibits += [
        Chart(caption, panels),
        table(caption, columns, rows),
    ]
    for i, name in enumerate(names):
        message = compare_spacings(spacings, mean[:, i], spread[:, i], unit_of(case, name))
        exhibits.append(remark(f"Average {name.replace('_', ' ')} ({scheme})", message))
    return exhibits


def compare_spacings(
    spacings: Sequence[float], mean: Floats, spread: Floats, unit: str = ""
) -> str:
    finest = f"{mean[-1]:.3g} ± {spread[-1]:.2g} {unit}".strip()
    message = f"{finest} at spacing {spacings[-1]:.3g}."
    exceeding = [
        f"from {spacings[a]:.3g} to {spacings[b]:.3g}"
        for a, b in pairwise(range(len(spacings)))
        if abs(mean[a] - mean[b]) > math.hypot(spread[a], spread[b])
    ]
    if exceeding:
        changes = " and ".join(exceeding)
        return f"{message} The change {changes} exceeds the spread: the spacing still matters."
    if len(spacings) > 1:
        return f"{message} No change from one spacing to the next exceeds the spread."
    return message
