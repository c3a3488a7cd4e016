"""What a report shows of a field case: its equations, and maps of its error and local order."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from testbench.analysis.surface import largest_in_bins
from testbench.base.arrays import Floats
from testbench.base.jobs import Job
from testbench.contracts import Subject
from testbench.experiments.field.errors import Error, FieldRun
from testbench.experiments.field.experiment import FieldExperiment
from testbench.problems.field.case import FieldCase
from testbench.results.exhibits import Chart, Exhibit, Panel, Particles, Snapshot, series
from testbench.results.findings import Finding
from testbench.results.records import CaseResult, Convergence, Equation

MOST_GRIDS = 6
BINS = {1: (256, 32), 2: (33, 16), 3: (33, 8)}
"""A side, by the number of dimensions: of a map of the error, and of one of the order."""
DECADES = 2
"""How far under a grid's largest error its colours go. A boundary value may have none at all."""


def jobs(subject: Subject) -> list[Job]:
    return [Job(subject.problem.name, 0.0, describe, (subject.problem,))]


def of_finding(
    experiment: FieldExperiment, finding: Finding, runs: Sequence[FieldRun]
) -> list[CaseResult]:
    if not (isinstance(finding, Convergence) and finding.norm == "Linf"):
        return []
    shown = maps(finding, runs, experiment.reference.axes)
    return [CaseResult(experiment.problem.name, solution=shown)]


def describe(case: FieldCase) -> CaseResult:
    file, whose = case.file, "made up here" if case.made_up else "the case's own"
    ranges = {**case.box, **({"t": case.span} if case.span else {})}
    where = ", ".join(f"{axis} from {low:g} to {high:g}" for axis, (low, high) in ranges.items())
    return CaseResult(
        case.name,
        case.title,
        "external",
        description=case.description,
        credit=file.credit,
        equations=[
            *(Equation("definition", name, text) for name, text in file.definitions.items()),
            *(
                Equation("other", f"S_{name}", text, "the source")
                for name, text in file.equations.items()
            ),
            *(
                Equation("other", name, text, "exact")
                for name, text in (file.exact | case.made_up).items()
            ),
        ],
        parameters=case.parameters,
        span=[end for ends in ranges.values() for end in ends],
        reference=f"A manufactured solution, {whose}, for {where}. The sources make it exact.",
    )


def maps(found: Convergence, runs: Sequence[FieldRun], axes: Sequence[str]) -> list[Exhibit]:
    name = found.field or ""
    errors = [run.errors[name] for run in runs if name in run.errors][-MOST_GRIDS:]
    what, dimensions = f"{name} from {found.method}", len(axes)
    if found.refined == "dt":
        if found.passed or len(errors) < 2:
            return []
        caption = f"The change in {what} when its step is last halved, on one grid."
        return [_errors(caption, [errors[-2].minus(errors[-1])], axes)]
    errors = [x for x in errors if x.norms["Linf"] > x.floor]
    if not errors:
        return []
    shown = [_errors(f"The error of {what} on each grid, as a fraction of its size.", errors, axes)]
    if len(errors) > 1:
        coarse, fine = errors[-2:]
        bins = max(2, min(BINS[dimensions][1], _across(coarse) // 2))
        before, after = (_binned(x, bins) for x in (coarse, fine))
        orders = np.log(before / after) / math.log(coarse.mesh.h / fine.mesh.h)
        limits = [0.0, 1 + round(max(found.expected_order or 0, found.order or 0, 1))]
        caption = (
            f"The local order of {what}, from the largest error in each patch on the two finest "
            "grids. It is ragged where the error changes sign."
        )
        shown.append(
            _drawn(caption, "local order", [("", fine, orders.clip(0, limits[1]))], axes, limits)
        )
    return shown


def _across(error: Error) -> int:
    """So many bins a side that few are empty."""
    if (grid := error.mesh.grid) and error.mesh.even:
        return min(map(len, grid.lines))
    if grid:
        widest = max(
            np.diff(x).max(initial=0) / np.ptp(ends)
            for x, ends in zip(grid.lines, error.mesh.box, strict=True)
        )
        return max(2, int(1 / (widest or 1) + 1e-6))
    return max(2, int(len(error.values) ** (1 / len(error.mesh.box)) / 1.5))


def _binned(error: Error, bins: int) -> Floats:
    """In three dimensions, the largest along z."""
    largest = largest_in_bins(error.mesh, error.values, bins)
    largest = np.fmax.reduce(largest, axis=2) if largest.ndim == 3 else largest
    return np.maximum(largest, error.floor)


def _errors(caption: str, errors: Sequence[Error], axes: Sequence[str]) -> Exhibit:
    panels = []
    for error in errors:
        sizes = _binned(error, min(BINS[len(axes)][0], _across(error)))
        sizes = np.maximum(sizes, error.norms["Linf"] / 10**DECADES)
        panels.append((f"h = {error.mesh.h:.3g}", error, np.log10(sizes)))
    limits = [float(f([f(sizes) for *_, sizes in panels])) for f in (np.nanmin, np.nanmax)]
    return _drawn(caption, "log₁₀ of the error", panels, axes, limits)


def _drawn(
    caption: str,
    quantity: str,
    panels: Sequence[tuple[str, Error, Floats]],
    axes: Sequence[str],
    limits: list[float],
) -> Exhibit:
    def centres(error: Error, values: Floats) -> list[Floats]:
        middles = (np.arange(len(values)) + 0.5) / len(values)
        return [low + middles * (high - low) for low, high in error.mesh.box[:2]]

    if len(axes) == 1:
        curves = [series(title or quantity, centres(x, y)[0], y) for title, x, y in panels]
        return Chart(caption, [Panel(axes[0], quantity, curves)])
    snapshots = []
    for title, error, values in panels:
        there = np.isfinite(values)
        x, y = (
            each[there].tolist() for each in np.meshgrid(*centres(error, values), indexing="ij")
        )
        width, height = (np.diff(error.mesh.box[:2])[:, 0] / len(values)).tolist()
        shades = values[there].round(3).tolist()
        snapshots.append(Snapshot(title, 0.0, x, y, shades, cell=[width, height]))
    finest = min(max(each.cell) for each in snapshots)
    snapshots = [replace(each, spacing=finest) for each in snapshots]
    said = f" Each patch has the largest along {axes[2]}." if len(axes) == 3 else ""
    named = f" {axes[0]} is across and {axes[1]} is up." * (list(axes[:2]) != ["x", "y"])
    return Particles(caption + said + named, quantity, snapshots, limits=limits)
